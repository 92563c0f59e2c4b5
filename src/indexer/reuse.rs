//! Keeps a data file's graphs when its row changes: as they are, or with its patches applied in place.

use valise_ingest::sink::Changes;
use valise_rdf::lint::Lint;
use valise_rdf::terms::Triples;

use crate::IndexerError;
use crate::entry::{Fingerprint, SinkData};
use crate::job::{JobContext, QUICK_FILE_BYTES};
use crate::source::Source;
use crate::writer::ParsedContent;

/// An index that is further behind loads the file again.
const MAX_PATCHES: u64 = 1_000;
const MAX_WARNINGS: usize = 20;

impl JobContext<'_> {
    /// Returns the previous load, brought up to date, if the file is still read by the same `method`.
    /// Loaded graphs survive a move or a new tag, unless their triples depend on the file's path.
    pub fn reuse(
        &self,
        source: &Source<'_>,
        method: Fingerprint,
    ) -> Result<Option<(SinkData, ParsedContent)>, IndexerError> {
        let earlier = self
            .job
            .earlier
            .as_ref()
            .filter(|earlier| !earlier.was_interrupted());
        let Some((earlier, data, outcome)) =
            earlier.and_then(|entry| Some((entry, entry.data.as_ref()?, entry.outcome.as_ref()?)))
        else {
            return Ok(None);
        };
        let (content, is_same_place) = (
            source.content,
            earlier.iri == Some(Fingerprint::of(self.iri.as_str())),
        );
        // Only a load drops the warnings about triples that have since been removed.
        let has_old_warnings = data.is_patched
            && !outcome.warnings.is_empty()
            && content.patches == 0
            && content.size <= QUICK_FILE_BYTES;
        if data.method != method || (data.uses_base && !is_same_place) || has_old_warnings {
            return Ok(None);
        }
        for context in &data.contexts {
            if !source.context_search().is_current(context)? {
                return Ok(None);
            }
        }
        let mut data = SinkData {
            setting: Fingerprint::setting(self.resource, &self.indexer.base),
            ..data.clone()
        };
        let mut reading = ParsedContent {
            family: data.family.clone(),
            rest: Triples::default(),
            removed: None,
            has_foreign_iris: earlier.has_foreign_iris,
            outcome: outcome.clone(),
        };
        let loaded = std::mem::replace(&mut data.version, Fingerprint::of(content.version()));
        if loaded == data.version {
            return Ok(Some((data, reading)));
        } else if content.tag.is_none() || outcome.is_incomplete() {
            return Ok(None);
        }
        let is_loaded = |version: &str| Fingerprint::of(version) == loaded;
        let changes = match self
            .indexer
            .drive
            .read(|reader| Changes::read(reader, content.version(), MAX_PATCHES, is_loaded))
        {
            // Writing the file out reports the damage.
            Err(valise_drive::DriveError::Damaged { .. }) => None,
            changes => changes?,
        };
        let Some(changes) = changes.filter(|changes| changes.were_made_at(self.iri.as_str()))
        else {
            return Ok(None);
        };
        let (removed, mut lint) = (reading.removed.insert(Triples::default()), Lint::default());
        changes
            .removed
            .iter()
            .for_each(|quad| removed.push_quad(quad.as_ref()));
        for quad in &changes.added {
            lint.check(quad.as_ref().into());
            reading.rest.push_quad(quad.as_ref());
        }
        let warnings = &mut reading.outcome.warnings;
        warnings.extend(
            lint.into_warnings()
                .into_iter()
                .take(MAX_WARNINGS.saturating_sub(warnings.len())),
        );
        reading.has_foreign_iris |= self.has_foreign_iris(&reading.rest);
        data.uses_base |= reading.rest.mentions(self.indexer.base.origin());
        data.is_patched = true;
        Ok(Some((data, reading)))
    }
}
