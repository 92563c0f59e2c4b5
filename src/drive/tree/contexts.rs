//! Keeps the JSON-LD contexts that were fetched for a file, for as long as its content is stored.

use crate::catalog::Writer;
use crate::sql::params;
use crate::{BlobId, Drive, Reader, Result};

/// A context is kept before its file is stored, which takes at most this long.
const UPLOAD_SECONDS: i64 = 24 * 3600;

#[derive(Clone)]
pub struct FetchedContext {
    /// The URL after redirects.
    pub source: String,
    pub document: String,
    pub fetched: i64,
}

impl Reader<'_> {
    /// Returns the copy that is kept for `blob`, or without one, the newest copy in the home.
    pub fn kept_context(
        &self,
        home: &str,
        url: &str,
        blob: Option<&BlobId>,
    ) -> Result<Option<FetchedContext>> {
        let (rest, values) = match blob {
            Some(blob) => ("AND blob = ?3", vec![home, url, blob.as_str()]),
            None => ("ORDER BY fetched DESC LIMIT 1", vec![home, url]),
        };
        let sql = format!(
            "SELECT source, (SELECT content FROM context_documents WHERE hash = document), fetched
             FROM contexts WHERE home = ?1 AND url = ?2 {rest}"
        );
        self.one(&sql, &values[..], |row| {
            Ok(FetchedContext {
                source: row.get(0)?,
                document: row.get(1)?,
                fetched: row.get(2)?,
            })
        })
    }
}

impl Drive {
    pub fn keep_context(
        &self,
        home: &str,
        url: &str,
        blob: &BlobId,
        context: &FetchedContext,
    ) -> Result<()> {
        let hash = blake3::hash(context.document.as_bytes()).to_hex();
        self.catalog.write(|writer| {
            let sql = "INSERT INTO context_documents VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            writer.execute(sql, [hash.as_str(), &context.document])?;
            writer.execute(
                "INSERT INTO contexts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING",
                params![home, url, blob.as_str(), context.source, hash.as_str(), context.fetched, writer.now],
            ).map(drop)
        })
    }
}

impl Writer<'_> {
    pub(crate) fn drop_contexts_of(&self, blob: &BlobId) -> Result<()> {
        self.execute("DELETE FROM contexts WHERE blob = ?1", [blob.as_str()])
            .map(drop)
    }

    pub(crate) fn trim_contexts(&self) -> Result<()> {
        self.execute(
            "DELETE FROM contexts WHERE kept < ?1
             AND NOT EXISTS (SELECT 1 FROM resources WHERE resources.blob = contexts.blob)
             AND NOT EXISTS (SELECT 1 FROM revisions WHERE revisions.blob = contexts.blob)",
            [self.now - UPLOAD_SECONDS],
        )?;
        self.execute(
            "DELETE FROM context_documents WHERE hash NOT IN (SELECT document FROM contexts)",
            (),
        )
        .map(drop)
    }
}
