//! The files themselves: a catalog in SQLite or PostgreSQL, and content in blobs named by their hash.
//!
//! This is the truth from which all else is derived. It knows nothing of HTTP or RDF.

mod access;
mod blobs;
mod catalog;
mod checksums;
mod commit;
mod contents;
mod copying;
mod dates;
mod delta;
mod error;
mod events;
mod feed;
mod files;
mod groups;
mod history;
mod hooks;
mod housekeeping;
mod imports;
mod locks;
mod log;
mod nodes;
mod opening;
mod passwords;
mod path;
mod policy;
mod pool;
mod properties;
mod quota;
mod resource;
mod restore;
mod retention;
mod rewrites;
mod safekeeping;
mod sessions;
pub mod sql;
mod succession;
mod tokens;
mod tree;
mod users;

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub use access::{
    Access, Action, Caller, Grant, Grantee, Mode, Permissions, SharingChange, SharingReport,
};
pub use blobs::{BlobId, HashCheck, LocalBlob, NewBlob, Opened};
pub use catalog::{KEYS_AT_ONCE, Reader, Writer};
pub use checksums::Checksums;
pub use error::{DriveError, Result};
pub use events::State;
pub use feed::{Change, Kind};
pub use files::{NewFile, Written};
pub use groups::Group;
pub use history::Version;
pub use hooks::PropertyHooks;
pub use imports::{ImportRecord, ImportWrite, Right, SourcePermissions, annotations_digest};
pub use locks::{Lock, LockTerms};
pub use log::{Counter, Position};
pub use nodes::{Claim, Duty};
pub use opening::{INDEX, Storage, check_owner};
pub use passwords::{Password, REALM, password_matches, random_secret};
pub use path::{DrivePath, Location};
pub use policy::{DEFAULT_SCRATCH, Policy, Scratch};
pub use properties::{Edit, Property, PropertyName, comma_list};
pub use quota::parse_quota;
pub use resource::{Content, Resource, ResourceId};
pub use rewrites::Rewrite;
pub use safekeeping::{BACKUP_MARK, Damage, Survey};
pub use sessions::SESSION_SECONDS;
pub use sql::PostgresUrl;
pub use tokens::{Token, is_like_a_token};
pub use tree::Transfer;
pub use users::{Proof, User};

use blobs::Blobs;
use catalog::Catalog;

pub struct Drive {
    directory: PathBuf,
    catalog: Catalog,
    blobs: Blobs,
    /// Whether a write is known to have come since [`Drive::wait_for_write`] last returned.
    written: Mutex<bool>,
    wake: Condvar,
}

impl Drive {
    /// Runs `work` on one consistent state of the catalog.
    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.catalog.read(work)
    }

    /// Runs `work` as one transaction, which is on disk when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let result = self.catalog.write(work)?;
        self.note_write();
        Ok(result)
    }

    fn note_write(&self) {
        *self.written.lock() = true;
        self.wake.notify_all();
    }

    /// Returns after a write, or after `timeout`. Of other processes, see [`Self::listen`].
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
