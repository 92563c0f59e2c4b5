//! Previews of a file's content for web pages: its text, a thumbnail, or the lines around an error.

use valise_drive::{BlobId, DriveError, Resource};
use valise_ingest::registry::thumbnails;
use valise_ingest::worker::{Preview, Task, TaskKind};
use valise_rdf::outcome::Outcome;

use crate::view::View;
use crate::{IndexEntry, Indexer, IndexerError};

/// The indexed text of a file.
#[derive(Default)]
pub struct Body {
    pub text: String,
    /// Why it is not indexed, if it is not.
    pub message: Option<String>,
}

impl Indexer {
    /// Returns a preview from the cache, or has a worker render it and caches it.
    pub fn preview(
        &self,
        blob: &BlobId,
        media_type: &str,
        product: Preview,
    ) -> Result<(Vec<u8>, Outcome), IndexerError> {
        let (recipe, version) = (
            self.tracker.lock().recipe.common,
            valise_extractors::versions(Some(media_type)),
        );
        self.pipeline
            .cached(recipe, blob, (media_type, version, product), || {
                Ok(match (self.drive.local_blob(blob), product) {
                    // The file's page must still open, because that is where the damage is reported.
                    (Err(DriveError::Damaged { cause, .. }), Preview::Excerpt(_)) => {
                        (Vec::new(), Outcome::interrupted(media_type, cause))
                    }
                    (file, Preview::Thumbnail) => {
                        thumbnails::make(self.workers(), &file?, media_type)?
                    }
                    (file, _) => self.workers().run_for_bytes(&Task::new(
                        &file?,
                        "",
                        TaskKind::Derive {
                            media_type: media_type.to_owned(),
                            product,
                        },
                    ))?,
                })
            })
    }

    /// Returns the indexed text of a file. The caller must be allowed to read the file.
    pub fn body(&self, view: &View, file: &Resource) -> Result<Option<Body>, IndexerError> {
        let source = IndexEntry::read(&view.snapshot, file.id)?.and_then(|entry| entry.body);
        let Some(source) = source.filter(|source| {
            file.content
                .as_ref()
                .is_some_and(|content| content.blob == source.blob)
        }) else {
            return Ok(None);
        };
        let message = self.tracker.lock().bodies.failed.get(&source.key).cloned();
        Ok(match message {
            Some(_) => Some(Body {
                message,
                ..Body::default()
            }),
            None => view.texts.body(source.key)?.map(|text| Body {
                text,
                message: None,
            }),
        })
    }
}
