//! Previews of a file's content for web pages: its text, a thumbnail, or the lines around an error.

use std::io;

use valise_drive::{BlobId, DriveError, Resource};
use valise_ingest::worker::{Preview, Task, TaskKind};
use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;
use valise_store::text::Body;

use crate::view::View;
use crate::{IndexEntry, Indexer, IndexerError};

impl Indexer {
    /// Returns a preview from the cache, or has a worker render it and caches it.
    pub fn preview(
        &self,
        blob: &BlobId,
        media_type: &str,
        product: Preview,
    ) -> Result<(Vec<u8>, Outcome), IndexerError> {
        let recipe = self.tracker.lock().recipe;
        let (slot, mut cached) = (
            self.pipeline
                .cache
                .slot(recipe, blob, (media_type, product)),
            Vec::new(),
        );
        if let Some(outcome) = slot.replay(append_to(&mut cached))? {
            return Ok((cached, outcome));
        }
        let ((bytes, outcome), mut recording) = (
            self.render_preview(blob, media_type, product)?,
            slot.record(),
        );
        recording.add(&Triples::from_bytes(bytes.clone()));
        recording.finish(&outcome);
        Ok((bytes, outcome))
    }

    /// Returns the indexed text of a file. The caller must be allowed to read the file.
    pub fn body(&self, view: &View, file: &Resource) -> Result<Option<Body>, IndexerError> {
        let source = IndexEntry::read(&view.snapshot, file.id)?.and_then(|entry| entry.body);
        let is_current = |blob| {
            file.content
                .as_ref()
                .is_some_and(|content| content.blob == blob)
        };
        let Some(source) = source.filter(|source| is_current(source.blob.clone())) else {
            return Ok(None);
        };
        let message = self.tracker.lock().bodies.failed.get(&source.key).cloned();
        Ok(match message {
            Some(_) => Some(Body {
                message,
                ..Body::default()
            }),
            None => view.texts.body(source.key)?,
        })
    }

    pub(crate) fn render_preview(
        &self,
        blob: &BlobId,
        media_type: &str,
        product: Preview,
    ) -> Result<(Vec<u8>, Outcome), IndexerError> {
        let (media_type, mut bytes) = (media_type.to_owned(), Vec::new());
        let file = match (self.drive.local_blob(blob), product) {
            // The file's page must still open, because that is where the damage is reported.
            (Err(DriveError::Damaged { cause, .. }), Preview::Excerpt(_)) => {
                return Ok((bytes, Outcome::interrupted(&media_type, cause)));
            }
            (file, _) => file?,
        };
        let task = Task::new(
            &file,
            "",
            TaskKind::Derive {
                media_type,
                product,
            },
        );
        let outcome = self.workers().run(&task, append_to(&mut bytes))?;
        Ok((bytes, outcome))
    }
}

fn append_to(bytes: &mut Vec<u8>) -> impl FnMut(Triples) -> io::Result<()> {
    |frame| {
        bytes.extend_from_slice(frame.as_bytes());
        Ok(())
    }
}
