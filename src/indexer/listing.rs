//! Lists the triples of any version of a file, for the change feed.

use rustc_hash::FxHashSet;
use valise_drive::{Caller, Content, DriveError, DrivePath, Uploaders};
use valise_ingest::sink::{self, Patch};
use valise_rdf::terms::Triples;

use crate::source::{Source, TripleReceiver, keeps_triples};
use crate::{Indexer, IndexerError};

/// The reason why a file's triples cannot be listed.
pub enum ListingError {
    TooMany,
    /// The content is no longer stored, or reading it was interrupted.
    Unreadable,
    Failed(IndexerError),
}

impl<E: Into<IndexerError>> From<E> for ListingError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

struct Listing {
    lines: FxHashSet<String>,
    bytes_left: usize,
}

impl TripleReceiver for Listing {
    type Error = ListingError;

    fn push(&mut self, triples: Triples, _: f64) -> Result<(), ListingError> {
        self.bytes_left =
            (self.bytes_left.checked_sub(triples.size())).ok_or(ListingError::TooMany)?;
        (self.lines).extend(triples.quads().map(|quad| format!("{quad} .")));
        Ok(())
    }

    fn discard(&mut self) {
        self.lines.clear();
    }
}

impl Indexer {
    /// Returns the N-Quads lines that `content` produces at `path`. The content need not still be
    /// at that path.
    pub fn list_quads(
        &self,
        path: &DrivePath,
        content: &Content,
        caller: &Caller,
        max_bytes: usize,
    ) -> Result<FxHashSet<String>, ListingError> {
        let content = match self.write_out(content) {
            Err(DriveError::Damaged { .. }) => return Err(ListingError::Unreadable),
            content => content?,
        };
        let mut source = Source::new(&self.pipeline, path, &content, Uploaders::of(caller))?;
        source.may_fetch = false;
        let mut listing = Listing {
            lines: FxHashSet::default(),
            bytes_left: max_bytes,
        };
        let loaded = source
            .load_task()?
            .map(|kind| source.load(kind, &mut listing));
        let recipe = self.tracker.lock().recipe.common;
        let loaded = loaded.transpose()?.flatten();
        let is_data = loaded.is_some();
        let outcome = match loaded {
            Some(outcome) => outcome,
            None => source.extract(recipe, None, &mut listing)?.0,
        };
        match keeps_triples(&outcome, is_data) {
            _ if outcome.interrupted => Err(ListingError::Unreadable),
            true => Ok(listing.lines),
            false => Ok(FxHashSet::default()),
        }
    }

    /// Returns the patch that turned one version of the file at `path` into another, if one did.
    pub fn patch_between(
        &self,
        path: &DrivePath,
        earlier: &Content,
        later: &Content,
    ) -> valise_drive::Result<Option<Patch>> {
        if later.tag.is_none() || !sink::is_in_sink(path) {
            return Ok(None);
        }
        let stored = self.drive.read(|reader| reader.patch(later.version()))?;
        let patch = stored
            .filter(|stored| stored.previous == earlier.version())
            .map(|stored| Patch::parse(&stored.text));
        Ok(patch
            .transpose()?
            .filter(|patch| patch.iri == self.base.iri_of_path(path, false).as_str()))
    }
}
