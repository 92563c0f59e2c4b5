//! Caches the extraction of each blob, so that a move or a copy does not extract it again. In a
//! cluster, extractions are also stored beside the blobs, for other nodes to use.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;
use valise_drive::{BlobId, Drive};
use valise_ingest::worker::frames;
use valise_rdf::outcome::Outcome;
use valise_rdf::terms::Triples;

use crate::entry::Fingerprint;

/// Replaces the file's IRI in cached triples, so that they are valid at any path.
pub const PLACEHOLDER_IRI: &str = "http://valise.invalid/file";

pub struct Cache {
    directory: PathBuf,
    shared: Option<Arc<Drive>>,
}

/// The location of one extraction in the cache.
pub struct CacheSlot<'a> {
    cache: &'a Cache,
    /// The path within the cache: `{recipe}/{blob}-{method}`.
    name: String,
}

/// Writes an extraction to the cache. A write error only means that it is not cached.
pub struct CacheWriter<'a> {
    slot: &'a CacheSlot<'a>,
    file: Option<io::Result<BufWriter<NamedTempFile>>>,
}

impl Cache {
    pub fn new(directory: PathBuf, shared: Option<Arc<Drive>>) -> Self {
        Self { directory, shared }
    }

    pub fn slot(
        &self,
        recipe: Fingerprint,
        blob: &BlobId,
        method: impl serde::Serialize,
    ) -> CacheSlot<'_> {
        let (recipe, method) = (recipe.to_hex(), Fingerprint::of(method).to_hex());
        CacheSlot {
            cache: self,
            name: format!("{recipe}/{}-{method}", blob.as_str()),
        }
    }

    /// Removes the extractions of other recipes and of blobs that are no longer stored.
    pub fn clean_up(
        &self,
        recipe: Fingerprint,
        is_stored: impl Fn(&BlobId) -> bool,
    ) -> io::Result<()> {
        let current = self.directory.join(recipe.to_hex());
        fs::create_dir_all(&current)?;
        for folder in fs::read_dir(&self.directory)? {
            let folder = folder?.path();
            if folder != current {
                fs::remove_dir_all(folder)?;
            }
        }
        for file in fs::read_dir(current)? {
            let file = file?;
            let name = file.file_name();
            let blob = name
                .to_str()
                .and_then(|name| name.split_once('-')?.0.parse().ok());
            if blob.is_some_and(|blob| !is_stored(&blob)) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }
}

impl CacheSlot<'_> {
    /// Passes the cached triples to `receive` and returns the outcome. Returns `None` if no
    /// complete extraction is cached, in which case `receive` may have been given part of one.
    pub fn replay<E>(
        &self,
        receive: impl FnMut(Triples) -> Result<(), E>,
    ) -> Result<Option<Outcome>, E> {
        let cached = File::open(self.path()).ok().or_else(|| self.fetch_shared());
        cached.map_or(Ok(None), |cached| frames::replay(cached, receive))
    }

    /// Returns what [`Self::keep_bytes`] stored.
    pub fn bytes(&self) -> Option<(Vec<u8>, Outcome)> {
        let mut bytes = Vec::new();
        let Ok(outcome) = self.replay(|frame| {
            bytes.extend_from_slice(frame.as_bytes());
            Ok::<_, std::convert::Infallible>(())
        });
        Some((bytes, outcome?))
    }

    pub fn keep_bytes(&self, bytes: &[u8], outcome: &Outcome) {
        let mut recording = self.record();
        recording.add(&Triples::from_bytes(bytes.to_vec()));
        recording.finish(outcome);
    }

    /// Returns a fingerprint that identifies this extraction.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&self.name)
    }

    pub fn record(&self) -> CacheWriter<'_> {
        CacheWriter {
            slot: self,
            file: None,
        }
    }

    fn path(&self) -> PathBuf {
        self.cache.directory.join(&self.name)
    }

    /// Downloads an extraction that another node has shared. On any error it returns `None`, and
    /// the file is extracted locally.
    fn fetch_shared(&self) -> Option<File> {
        let (drive, mut temp_file) = (self.cache.shared.as_ref()?, self.temp_file().ok()?);
        drive
            .shared_extraction(&self.name, &mut temp_file)
            .ok()?
            .then_some(())?;
        temp_file.into_inner().ok()?.persist(self.path()).ok()?;
        File::open(self.path()).ok()
    }

    fn persist(
        &self,
        mut temp_file: BufWriter<NamedTempFile>,
        outcome: &Outcome,
    ) -> valise_drive::Result<()> {
        frames::write_value(&mut temp_file, outcome)?;
        let temp_file = temp_file.into_inner().map_err(io::Error::from)?;
        temp_file.persist(self.path()).map_err(io::Error::from)?;
        match &self.cache.shared {
            Some(drive) => drive.share_extraction(&self.name, File::open(self.path())?),
            None => Ok(()),
        }
    }

    fn temp_file(&self) -> io::Result<BufWriter<NamedTempFile>> {
        let path = self.path();
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        NamedTempFile::new_in(folder).map(BufWriter::new)
    }
}

impl CacheWriter<'_> {
    pub fn add(&mut self, triples: &Triples) {
        let file = self.file.take().unwrap_or_else(|| self.slot.temp_file());
        self.file = Some(
            file.and_then(|mut file| frames::write_triples(&mut file, triples).map(|()| file)),
        );
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_none()
    }

    /// Stores the extraction. One with no triples is only written if other nodes can use it,
    /// because the index entry already records its outcome.
    pub fn finish(self, outcome: &Outcome) {
        let Self { slot, file } = self;
        let file = file.or_else(|| slot.cache.shared.as_ref().map(|_| slot.temp_file()));
        if let Some(file) = file.filter(|_| !outcome.interrupted)
            && let Err(error) = file
                .map_err(Into::into)
                .and_then(|file| slot.persist(file, outcome))
        {
            tracing::warn!("an extraction could not be cached: {error}");
        }
    }
}
