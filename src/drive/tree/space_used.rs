//! Reports on what takes up a folder's space, among the files that the caller may read.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::sql::params;
use crate::{Caller, DrivePath, Reader, Resource, Result};

const LARGEST_FILES: usize = 25;

pub struct SpaceUsed {
    pub bytes: u64,
    pub files: u64,
    /// The folder's children, largest first.
    pub parts: Vec<Part>,
    pub largest: Vec<Resource>,
    /// The bytes of earlier revisions, and of deleted files. Only the owner is told these.
    pub history: Option<(u64, u64)>,
}

pub struct Part {
    pub path: DrivePath,
    pub is_folder: bool,
    pub bytes: u64,
    pub files: u64,
}

/// Files with the same content.
pub struct Duplicates {
    pub size: u64,
    pub paths: Vec<DrivePath>,
}

impl Duplicates {
    /// Returns the bytes of quota that keeping only one would free.
    pub fn excess(&self) -> u64 {
        self.size * (self.paths.len() as u64 - 1)
    }
}

impl Reader<'_> {
    pub fn space_used(&self, caller: &Caller, path: &DrivePath) -> Result<SpaceUsed> {
        let (mut files, mut parts) = (self.readable_files(caller, path)?, HashMap::new());
        for file in &files {
            let child = path
                .child(file.path.names_beneath(path).next().unwrap_or_default())?
                .path;
            let part = parts.entry(child.clone()).or_insert(Part {
                is_folder: child != file.path,
                path: child,
                bytes: 0,
                files: 0,
            });
            (part.bytes, part.files) = (part.bytes + file.size(), part.files + 1);
        }
        let mut parts = Vec::from_iter(parts.into_values());
        parts.sort_by(|a, b| (b.bytes, &a.path).cmp(&(a.bytes, &b.path)));
        let (bytes, count) = (
            parts.iter().map(|part| part.bytes).sum(),
            files.len() as u64,
        );
        files.sort_by_key(|file| Reverse(file.size()));
        files.truncate(LARGEST_FILES);
        let (low, high) = path.range_beneath();
        let sum = |rows: &str| {
            let sql = format!(
                "SELECT CAST(COALESCE(SUM(v.size), 0) AS BIGINT) FROM {rows} AND r.path > ?1 AND r.path < ?2"
            );
            self.one(&sql, params![low, high], |row| row.get(0))
                .map(Option::unwrap_or_default)
        };
        // Live and deleted paths each have their own index.
        let versions = |deleted| {
            sum(&format!(
                "resources r JOIN revisions v ON v.lineage = r.lineage WHERE r.deleted IS {deleted}"
            ))
        };
        let history = match caller.owns(path) {
            true => Some((
                versions("NULL")? + versions("NOT NULL")?,
                sum("resources r JOIN resources v ON v.id = r.id WHERE r.deleted IS NOT NULL")?,
            )),
            false => None,
        };
        Ok(SpaceUsed {
            bytes,
            files: count,
            parts,
            largest: files,
            history,
        })
    }

    /// Returns the sets of identical files, those that take the most space first.
    pub fn duplicates(&self, caller: &Caller, path: &DrivePath) -> Result<Vec<Duplicates>> {
        let mut sets = HashMap::new();
        for file in self
            .readable_files(caller, path)?
            .into_iter()
            .filter(|file| file.size() > 0 && !file.scratch)
        {
            let Some(content) = file.content else {
                continue;
            };
            let key = content
                .if_written()
                .map_or(content.version(), |content| content.blob.as_str())
                .to_owned();
            sets.entry(key)
                .or_insert(Duplicates {
                    size: content.size,
                    paths: Vec::new(),
                })
                .paths
                .push(file.path);
        }
        let mut sets = Vec::from_iter(sets.into_values().filter(|set| set.paths.len() > 1));
        sets.sort_by(|a, b| (b.excess(), &a.paths).cmp(&(a.excess(), &b.paths)));
        Ok(sets)
    }

    fn readable_files(&self, caller: &Caller, folder: &DrivePath) -> Result<Vec<Resource>> {
        if !self.listable(caller, folder)?.is_folder() {
            return Err(crate::DriveError::IsFile(folder.clone()));
        }
        let mut files = self.descendants(folder)?;
        files.retain(|file| !file.is_folder() && file.readable_by(caller));
        Ok(files)
    }
}
