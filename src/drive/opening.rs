//! Opening a drive, wherever its catalog and its content are kept.

use std::num::NonZeroUsize;
use std::path::Path;

use parking_lot::{Condvar, Mutex};

use super::blobs::Blobs;
use super::catalog::{Catalog, Database};
use super::{Drive, PostgresUrl, Result};

pub(super) const CATALOG: &str = "catalog.sqlite";

/// Where a drive is kept, if not in its data directory.
#[derive(Default)]
pub struct Storage<'a> {
    /// With the most connections for reading.
    pub catalog: Option<(PostgresUrl, NonZeroUsize)>,
    /// `s3://bucket/prefix`, or a folder.
    pub blobs: Option<&'a str>,
}

impl Drive {
    /// Creates the drive, or brings its format up to date, as needed.
    pub fn open(directory: &Path, storage: Storage<'_>) -> Result<Self> {
        let database = match storage.catalog {
            Some((url, connections)) => Database::Server(Box::new(url), connections),
            None => Database::File(directory.join(CATALOG)),
        };
        let drive = Self {
            directory: directory.to_owned(),
            blobs: Blobs::open(directory, storage.blobs)?,
            catalog: Catalog::open(database)?,
            written: Mutex::new(false),
            wake: Condvar::new(),
        };
        drive.pair_up().map(|()| drive)
    }

    pub fn is_in(directory: &Path) -> bool {
        directory.join(CATALOG).exists()
    }
}
