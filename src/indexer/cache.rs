//! What was extracted from each content, kept so that a move or a copy extracts nothing again.

use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::entry::Fingerprint;
use crate::drive::BlobId;
use crate::outcome::Outcome;
use crate::terms::Triples;
use crate::worker::frames;

/// Stands for the file's IRI in what is kept.
pub const ANY_FILE: &str = "http://valise.invalid/file";

pub struct Cache {
    directory: PathBuf,
}

/// The place of one extraction.
pub struct Slot(PathBuf);

/// An extraction on its way into the cache. If it cannot be written, it is only not kept.
pub struct Recording<'a> {
    slot: &'a Slot,
    file: Option<io::Result<BufWriter<NamedTempFile>>>,
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub fn slot(&self, recipe: Fingerprint, blob: &BlobId, method: impl Hash) -> Slot {
        let name = format!("{}-{}", blob.as_str(), Fingerprint::of(method).to_hex());
        Slot(self.directory.join(recipe.to_hex()).join(name))
    }

    /// Removes what other recipes made, and what came from content that is gone.
    pub fn tidy(&self, recipe: Fingerprint, is_stored: impl Fn(&BlobId) -> bool) -> io::Result<()> {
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

impl Slot {
    /// `None` if nothing whole is kept, by when `receive` may have been given a part.
    pub fn replay<E>(
        &self,
        receive: impl FnMut(Triples) -> Result<(), E>,
    ) -> Result<Option<Outcome>, E> {
        File::open(&self.0).map_or(Ok(None), |kept| frames::replay(kept, receive))
    }

    /// Tells this extraction from any other.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.0.iter().rev().take(2).collect::<Vec<_>>())
    }

    pub fn record(&self) -> Recording<'_> {
        Recording {
            slot: self,
            file: None,
        }
    }

    fn draft(&self) -> io::Result<BufWriter<NamedTempFile>> {
        let folder = self.0.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        NamedTempFile::new_in(folder).map(BufWriter::new)
    }
}

impl Recording<'_> {
    pub fn add(&mut self, triples: &Triples) {
        let file = self.file.take().unwrap_or_else(|| self.slot.draft());
        self.file = Some(
            file.and_then(|mut file| frames::write_triples(&mut file, triples).map(|()| file)),
        );
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_none()
    }

    /// What gave no triples takes no file here: its entry in the index tells all of it.
    pub fn finish(self, outcome: &Outcome) {
        let Some(file) = self.file.filter(|_| !outcome.interrupted) else {
            return;
        };
        let kept = file.and_then(|mut file| {
            frames::write_value(&mut file, outcome)?;
            Ok(file.into_inner()?.persist(&self.slot.0)?)
        });
        if let Err(error) = kept {
            tracing::warn!("an extraction could not be cached: {error}");
        }
    }
}
