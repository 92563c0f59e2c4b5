//! Everything other than a file's row that determines its triples. A change to one extractor outdates
//! only the entries that it had a part in.

use std::sync::Arc;

use valise_drive::DrivePath;
use valise_ingest::address::BaseUrl;
use valise_ingest::registry::{self, FileInfo, Ocr, Registry};
use valise_ingest::worker::WorkerSettings;

use crate::entry::{Fingerprint, IndexEntry};
use crate::sidecars;

/// Raise this to have every file read again: when descriptions, loads or the detection of types
/// change. Each extractor has a version of its own.
const READING_VERSION: u32 = 5;

pub struct Recipe {
    /// The fingerprint of what every file depends on.
    pub(crate) common: Fingerprint,
    /// The fingerprint of what any file depends on.
    pub(crate) whole: Fingerprint,
    pub(crate) registry: Arc<Registry>,
    ocr: Fingerprint,
    base: BaseUrl,
}

impl Recipe {
    pub(crate) fn new(
        settings: &WorkerSettings,
        registry: Registry,
        ocr: &Ocr,
        rebuilds: u64,
        base: BaseUrl,
    ) -> Self {
        let common = Fingerprint::of((READING_VERSION, settings.extraction_triples, rebuilds));
        Self {
            common,
            whole: Fingerprint::of((common, valise_extractors::versions(None), &registry, ocr)),
            registry: Arc::new(registry),
            ocr: Fingerprint::of(ocr),
            base,
        }
    }

    /// Returns a value that changes with any part of the recipe.
    pub fn to_hex(&self) -> String {
        self.whole.to_hex()
    }

    pub(crate) fn has_made(&self, entry: &IndexEntry) -> bool {
        entry.recipe == self.common && entry.readers == self.readers(entry)
    }

    /// Fingerprints the extractors that have a say in an entry.
    pub(crate) fn readers(&self, entry: &IndexEntry) -> Fingerprint {
        let Some(outcome) = &entry.outcome else {
            return Fingerprint::default();
        };
        let Some(named_type) = &entry.named_type else {
            return self.whole;
        };
        let sidecars = entry
            .sidecar
            .iter()
            .flat_map(|_| sidecars::places_for(&entry.path));
        Fingerprint::of((
            self.plan(&entry.path, named_type),
            entry
                .data
                .is_some()
                .then(|| self.plan(&entry.path, &outcome.media_type)),
            registry::built_in_versions(&outcome.media_type, &self.registry.switched_off),
            outcome.scan.is_some().then_some(self.ocr),
            Vec::from_iter(sidecars.map(|path| self.plan(&path, sidecars::MEDIA_TYPE))),
        ))
    }

    fn plan(&self, path: &DrivePath, media_type: &str) -> Fingerprint {
        let iri = self.base.iri_of_path(path, false);
        let file = FileInfo {
            media_type: media_type.to_owned(),
            url: iri.as_str(),
            transformations: &[],
        };
        Fingerprint::of(self.registry.plan(file, None).version())
    }
}
