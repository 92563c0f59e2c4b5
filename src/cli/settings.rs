//! Settings that several commands share. Each is a flag, a `VALISE_*` variable and a key of the
//! config file.

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use valise_drive::{DEFAULT_SCRATCH, Drive, NodeTask, Storage};
use valise_indexer::IndexLock;
use valise_ingest::hooks::IngestHooks;
use valise_ingest::registry::ExtractionConfig;
use valise_ingest::worker::WorkerSettings;
use valise_outbound::sponger::Resolvers;
use valise_system::disk;
use valise_system::seconds::{days, seconds};

use super::config::Config;

/// An empty file that marks a data directory whose catalog is in PostgreSQL.
const POSTGRES_MARKER: &str = "uses-postgresql";

#[derive(Args, Clone, Debug)]
pub struct DataSettings {
    /// The data directory
    #[arg(
        long,
        env = "VALISE_DATA",
        value_name = "DIR",
        default_value = "./valise-data",
        global = true
    )]
    pub data: PathBuf,
    /// Keep the catalog in PostgreSQL: postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(
        long,
        env = "VALISE_CATALOG",
        hide_env_values = true,
        value_name = "URL",
        global = true
    )]
    pub catalog: Option<String>,
    /// The maximum number of concurrent read connections to PostgreSQL
    #[arg(
        long,
        env = "VALISE_CATALOG_CONNECTIONS",
        value_name = "N",
        default_value = "8",
        global = true
    )]
    pub catalog_connections: NonZeroUsize,
    /// Keep the files' content at s3://BUCKET/PREFIX, or in a shared folder
    #[arg(long, env = "VALISE_BLOBS", value_name = "PLACE", value_parser = blobs, global = true)]
    pub blobs: Option<String>,
}

impl DataSettings {
    pub fn has_drive(&self) -> anyhow::Result<bool> {
        Drive::exists(&self.data, &self.storage()?).with_context(|| self.cannot_open())
    }

    /// Opens an existing drive. It never creates one, so a mistyped `--data` leaves no empty drive
    /// behind.
    pub fn open_drive(&self) -> anyhow::Result<Drive> {
        ensure!(
            self.has_drive()?,
            "there is no drive in {} (see --data and --catalog); `valise serve` or `valise user add` creates one",
            self.place()
        );
        self.open_or_create_drive()
    }

    pub fn open_or_create_drive(&self) -> anyhow::Result<Drive> {
        Drive::open(&self.data, self.storage()?, &IngestHooks).with_context(|| self.cannot_open())
    }

    /// Describes the drive's location for messages, without any password.
    pub fn place(&self) -> String {
        let directory = std::path::absolute(&self.data).unwrap_or_else(|_| self.data.clone());
        let directory = directory.display().to_string();
        let catalog = self.storage().ok().and_then(|storage| storage.catalog);
        let catalog = catalog.map(|(url, _)| url.to_string());
        match (catalog, self.blobs.clone()) {
            (None, None) => directory,
            (Some(catalog), blobs) => format!("{catalog} and {}", blobs.unwrap_or(directory)),
            (None, Some(blobs)) => format!("{directory} and {blobs}"),
        }
    }

    /// Returns whether the catalog and the content are both in the data directory.
    pub fn is_embedded(&self) -> bool {
        self.catalog.is_none() && self.blobs.is_none() && !self.data.join(POSTGRES_MARKER).exists()
    }

    /// Stops root from creating a drive in a folder that belongs to another user's server.
    pub fn check_folder_owner(&self) -> io::Result<()> {
        // An existing drive is checked for its owner when it is opened.
        let is_new = || self.has_drive().is_ok_and(|has_one| !has_one);
        match rustix::process::geteuid().is_root() && is_new() {
            true => disk::check_owner(&self.data, &self.data),
            false => Ok(()),
        }
    }

    fn storage(&self) -> anyhow::Result<Storage<'_>> {
        ensure!(
            self.catalog.is_some() || !self.data.join(POSTGRES_MARKER).exists(),
            "the catalog of {} is in PostgreSQL; give --catalog or VALISE_CATALOG",
            self.data.display()
        );
        let url = self.catalog.as_deref().map(str::parse).transpose();
        let url = url.map_err(|cause: String| anyhow!("cannot use the catalog's URL: {cause}"))?;
        Ok(Storage {
            catalog: url.map(|url| (url, self.catalog_connections)),
            blobs: self.blobs.as_deref(),
        })
    }

    fn cannot_open(&self) -> String {
        format!("cannot open the drive in {}", self.place())
    }

    /// Marks the data directory as using PostgreSQL, so that a command without `--catalog` does not
    /// use another catalog.
    pub fn mark_external_catalog(&self) -> io::Result<()> {
        match self.catalog {
            Some(_) => File::create(self.data.join(POSTGRES_MARKER)).map(drop),
            None => Ok(()),
        }
    }

    /// Returns whether a server is running on this data directory or on any node.
    pub fn is_served(&self, drive: &Drive) -> anyhow::Result<bool> {
        Ok(IndexLock::take(&self.data)?.is_none()
            || (drive.is_multi_node() && drive.try_lock_task(NodeTask::Serving)?.is_none()))
    }
}

// The limits on reading a file, with the extractors and resolvers of the config file.
#[derive(Args, Clone, Debug)]
pub struct ExtractionSettings {
    #[command(flatten)]
    limits: WorkerSettings,
    #[arg(from_global)]
    config: Option<Config>,
}

impl ExtractionSettings {
    pub fn extraction(&self) -> ExtractionConfig {
        let registry = self.config.as_ref().map(|config| config.registry.clone());
        ExtractionConfig {
            registry: registry.unwrap_or_default(),
            limits: self.limits.clone(),
        }
    }

    pub fn resolvers(&self) -> Resolvers {
        let resolvers = self.config.as_ref().map(|config| config.resolvers.clone());
        resolvers.unwrap_or_default()
    }
}

#[derive(Args, Clone, Debug)]
pub struct RetentionSettings {
    /// How long earlier revisions and deleted files are kept; 0 keeps none
    #[arg(long, env = "VALISE_HISTORY_DAYS", value_name = "DAYS", default_value = "30", value_parser = days)]
    pub history_days: Duration,
    /// How far back /changes reaches [default: as far as --history-days]
    #[arg(long, env = "VALISE_CHANGES_DAYS", value_name = "DAYS", value_parser = days)]
    pub changes_days: Option<Duration>,
    /// How long the audit trail is kept
    #[arg(long, env = "VALISE_AUDIT_DAYS", value_name = "DAYS", default_value = "365", value_parser = days)]
    pub audit_days: Duration,
    /// How often all content is checked against its hashes; 0 checks only when /admin asks
    #[arg(long, env = "VALISE_CHECK_DAYS", value_name = "DAYS", default_value = "30", value_parser = days)]
    pub check_days: Duration,
    /// How many MiB a second that check may read
    #[arg(
        long,
        env = "VALISE_CHECK_RATE",
        value_name = "MIB",
        default_value = "16"
    )]
    pub check_rate: NonZeroUsize,
    /// How long content stays on disk once nothing refers to it
    #[arg(long, env = "VALISE_BLOB_GRACE", value_name = "SECONDS", default_value = "86400", value_parser = seconds)]
    pub blob_grace: Duration,
    /// Name patterns for scratch files; a pattern that ends in / matches a whole folder
    #[arg(long, env = "VALISE_SCRATCH", value_name = "LIST", value_delimiter = ',', default_value = DEFAULT_SCRATCH)]
    pub scratch: Vec<String>,
}

pub fn blobs(text: &str) -> Result<String, String> {
    match text.split_once("://") {
        Some(("s3", place)) if !place.is_empty() && !place.starts_with('/') => Ok(text.to_owned()),
        None if !text.is_empty() => Ok(text.to_owned()),
        _ => Err("expected s3://BUCKET/PREFIX, or a folder".to_owned()),
    }
}
