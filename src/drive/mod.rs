//! The files themselves: a catalog in SQLite, and content in blobs named by their hash.
//!
//! This is the truth from which all else is derived. It knows nothing of HTTP or RDF.

mod access;
mod adjustments;
mod blobs;
mod catalog;
mod commit;
mod crawls;
mod delta;
mod error;
mod events;
mod fetched;
mod files;
mod groups;
mod history;
mod housekeeping;
mod locks;
mod log;
mod mappings;
mod passwords;
mod path;
mod permissions;
mod policy;
mod properties;
mod quota;
mod resource;
mod rewrites;
mod safekeeping;
mod saves;
mod sessions;
mod sink_properties;
mod tokens;
mod tree;
mod users;

use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub use access::Action;
pub use adjustments::Adjustments;
pub use blobs::{BlobId, NewBlob};
pub use catalog::Reader;
pub use crawls::{Crawl, CrawlId, CrawlPage, CrawlTerms, Follow, PageState, Visit};
pub use error::{DriveError, Result};
pub use events::{Change, Kind, State};
pub use fetched::FetchRecord;
pub use files::{NewFile, Written};
pub use groups::Group;
pub use history::Version;
pub use locks::{Lock, LockTerms};
pub use log::{Counter, Position};
pub use passwords::{Password, REALM, password_matches, random_secret};
pub use path::{DrivePath, Location};
pub use permissions::{Caller, Mode, Permissions};
pub use policy::{DEFAULT_SCRATCH, Policy};
pub use properties::{Edit, Property, PropertyName, comma_list};
pub use quota::parse_quota;
pub use resource::{Content, Resource, ResourceId};
pub use rewrites::Rewrite;
pub use safekeeping::Damage;
pub use sessions::SESSION_SECONDS;
pub use sink_properties::{SinkProperty, VIRTUOSO};
pub use tokens::{Token, is_like_a_token};
pub use tree::Transfer;
pub use users::{Proof, User};

use blobs::Blobs;
use catalog::{Catalog, Writer};

const CATALOG: &str = "catalog.sqlite";

pub struct Drive {
    directory: PathBuf,
    catalog: Catalog,
    blobs: Blobs,
    /// Whether this process has written since [`Drive::wait_for_write`] last returned.
    written: Mutex<bool>,
    wake: Condvar,
}

impl Drive {
    /// Opens the drive in a data directory, creating or migrating it as needed.
    pub fn open(directory: &Path) -> Result<Self> {
        let blobs = Blobs::open(directory)?;
        Ok(Self {
            directory: directory.to_owned(),
            catalog: Catalog::open(&directory.join(CATALOG))?,
            blobs,
            written: Mutex::new(false),
            wake: Condvar::new(),
        })
    }

    pub fn is_in(directory: &Path) -> bool {
        directory.join(CATALOG).exists()
    }

    /// Runs `work` on one consistent state of the catalog.
    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.catalog.read(work)
    }

    /// Runs `work` as one transaction, which is on disk when this returns.
    fn write<T>(&self, work: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let result = self.catalog.write(work)?;
        *self.written.lock() = true;
        self.wake.notify_all();
        Ok(result)
    }

    /// Returns after a write by this process, or after `timeout`: other processes wake no one.
    pub fn wait_for_write(&self, timeout: Duration) {
        let mut written = self.written.lock();
        self.wake
            .wait_while_for(&mut written, |written| !*written, timeout);
        *written = false;
    }
}

/// Seconds since the Unix epoch.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
