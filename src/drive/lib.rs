//! File storage: a catalog in SQLite or PostgreSQL, and content in blobs named by their hash.
//!
//! This is the source of truth from which everything else is derived. It knows nothing of HTTP or
//! RDF.

mod access;
mod accounts;
mod blobs;
mod catalog;
mod changes;
mod error;
mod history;
mod hooks;
mod maintenance;
mod open;
mod path;
mod policy;
pub mod sql;
mod tree;

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub use access::links::{Link, NewLink, OpenedLink};
pub use access::{
    Access, Bounds, Caller, Grant, Grantee, Mode, Permissions, SharingChange, SharingReport,
    WriteAction,
};
pub use accounts::groups::Group;
pub use accounts::identities::Identity;
pub use accounts::passwords::{Password, REALM, password_matches, random_secret};
pub use accounts::quota::{Usage, format_quota, parse_quota};
pub use accounts::spaces::{NewSpace, Space, space_owner};
pub use accounts::tokens::{Token, looks_like_token};
pub use accounts::users::{Credential, User};
pub use blobs::checksums::Checksums;
pub use blobs::partial::PartialUpload;
pub use blobs::{BlobId, HashCheck, LocalBlob, NewBlob, OpenBlob};
pub use catalog::nodes::{NodeTask, TaskLock};
pub use catalog::{KEYS_PER_STATEMENT, Reader, Writer};
pub use changes::audit::{AuditAction, AuditEntry};
pub use changes::events::ResourceState;
pub use changes::feed::{EventKind, FeedChange};
pub use changes::log::{Counter, Position};
pub use error::{DriveError, Result};
pub use history::Version;
pub use history::edits::PastEdit;
pub use history::erasing::Erasure;
pub use hooks::PropertyHooks;
pub use maintenance::fixity::Fixity;
pub use maintenance::{BACKUP_MARKER, BackupRecord, CheckReport, Damage};
pub use open::{CATALOG, INDEX_FOLDER, Storage, check_owner};
pub use path::{DrivePath, Location, SPACES, owner_in};
pub use policy::{DEFAULT_SCRATCH, Policy, ScratchMatcher};
pub use sql::PostgresUrl;
pub use tree::content::Content;
pub use tree::contexts::FetchedContext;
pub use tree::files::{NewFile, PutCheck, WriteOutcome};
pub use tree::imports::{
    GrantedRight, ImportRecord, ImportWrite, SourcePermissions, annotations_digest,
};
pub use tree::locks::{Lock, LockOptions};
pub use tree::operations::Transfer;
pub use tree::patches::{NewPatch, StoredPatch};
pub use tree::properties::{Edit, Property, PropertyName, parse_comma_list};
pub use tree::resource::{Resource, ResourceId, Uploaders};
pub use tree::rewrites::{NewContent, Rewrite};
pub use tree::space_used::{Duplicates, SpaceUsed};

use blobs::BlobStore;
use catalog::Catalog;

/// An open drive: its catalog and its blob store.
pub struct Drive {
    directory: PathBuf,
    catalog: Catalog,
    blobs: BlobStore,
    /// Whether a write has been seen since [`Drive::wait_for_write`] last returned.
    written: Mutex<bool>,
    wake: Condvar,
}

impl Drive {
    /// Returns the file of an embedded catalog.
    pub fn catalog_file(&self) -> Option<PathBuf> {
        match &self.catalog.database {
            catalog::Database::File(path) => Some(path.clone()),
            catalog::Database::Server(..) => None,
        }
    }

    /// Runs `work` on a consistent snapshot of the catalog.
    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> Result<T>) -> Result<T> {
        self.catalog.read(work)
    }

    /// Runs `work` as one transaction, which is on disk when this returns.
    pub fn write<T>(&self, work: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let result = self.catalog.write(work)?;
        self.notify_write();
        Ok(result)
    }

    fn notify_write(&self) {
        *self.written.lock() = true;
        self.wake.notify_all();
    }

    /// Blocks until a write or the timeout. For writes by other processes, see [`Self::listen`].
    pub fn wait_for_write(&self, timeout: Duration) {
        let mut written = self.written.lock();
        self.wake
            .wait_while_for(&mut written, |written| !*written, timeout);
        *written = false;
    }
}

/// Returns the time in seconds since the Unix epoch.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
pub use tree::query_folders::query_property;
