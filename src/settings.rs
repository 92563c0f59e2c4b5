//! Settings that several commands share. Each is a flag, a `VALISE_*` variable and a key of the
//! config file.

use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;

use crate::config::Config;
use crate::disk;
use crate::drive::{DEFAULT_SCRATCH, Drive, Duty, Storage};
use crate::fetch::Allowed;
use crate::indexer::IndexLock;
use crate::registry::Registry;
use crate::sponger::Resolvers;

/// An empty file in a data directory whose catalog is elsewhere.
const NODE: &str = "uses-postgresql";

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
    /// How many connections to PostgreSQL may read at once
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
    pub fn has_a_drive(&self) -> anyhow::Result<bool> {
        Drive::exists(&self.data, &self.storage()?).with_context(|| self.cannot_open())
    }

    /// It never creates one, so a mistyped `--data` leaves no empty drive behind.
    pub fn open_drive(&self) -> anyhow::Result<Drive> {
        ensure!(
            self.has_a_drive()?,
            "there is no drive in {} (see --data and --catalog); `valise serve` or `valise user add` creates one",
            self.place()
        );
        self.open_or_create_drive()
    }

    pub fn open_or_create_drive(&self) -> anyhow::Result<Drive> {
        Drive::open(&self.data, self.storage()?).with_context(|| self.cannot_open())
    }

    /// Where the drive is, for people to read. It holds no password.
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

    /// Whether the catalog and the content are both in the data directory.
    pub fn is_embedded(&self) -> bool {
        self.catalog.is_none() && self.blobs.is_none() && !self.data.join(NODE).exists()
    }

    /// Keeps root from filling a folder that was made for a server of another user.
    pub fn check_folder_owner(&self) -> io::Result<()> {
        // A drive that is there already tells whose it is.
        let is_new = || self.has_a_drive().is_ok_and(|has_one| !has_one);
        match rustix::process::geteuid().is_root() && is_new() {
            true => disk::check_owner(&self.data, &self.data),
            false => Ok(()),
        }
    }

    fn storage(&self) -> anyhow::Result<Storage<'_>> {
        ensure!(
            self.catalog.is_some() || !self.data.join(NODE).exists(),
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

    /// So that a command which lacks `--catalog` does not go on with another catalog.
    pub fn note_catalog(&self) -> io::Result<()> {
        match self.catalog {
            Some(_) => File::create(self.data.join(NODE)).map(drop),
            None => Ok(()),
        }
    }

    /// By a server on this data directory, or by any node.
    pub fn is_served(&self, drive: &Drive) -> anyhow::Result<bool> {
        Ok(IndexLock::take(&self.data)?.is_none()
            || (drive.has_nodes() && drive.claim(Duty::Serving)?.is_none()))
    }
}

#[derive(Args, Clone, Debug)]
pub struct WorkerSettings {
    /// How long reading one file's metadata may take
    #[arg(long, env = "VALISE_EXTRACTION_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub extraction_timeout: Duration,
    /// How much memory reading one file may take
    #[arg(
        long,
        env = "VALISE_EXTRACTION_MEMORY",
        value_name = "MIB",
        default_value = "1024"
    )]
    pub extraction_memory: u32,
    /// How many triples of metadata one file may give; a sink has no such limit
    #[arg(
        long,
        env = "VALISE_EXTRACTION_TRIPLES",
        value_name = "N",
        default_value = "5000000"
    )]
    pub extraction_triples: u64,
    /// Run outside programs even where there is no Landlock, and they can reach every file
    #[arg(long, env = "VALISE_ALLOW_UNCONFINED_PROGRAMS", value_parser = BoolishValueParser::new())]
    pub allow_unconfined_programs: bool,
    #[arg(from_global)]
    config: Option<Config>,
}

impl WorkerSettings {
    pub fn registry(&self) -> Arc<Registry> {
        let configured = self.config.as_ref().map(|it| it.registry.clone());
        configured.unwrap_or_default()
    }

    pub fn resolvers(&self) -> Resolvers {
        let configured = self.config.as_ref().map(|it| it.resolvers.clone());
        configured.unwrap_or_default()
    }
}

#[derive(Args, Clone, Debug)]
pub struct FetchSettings {
    /// Fetch nothing from the web
    #[arg(long, env = "VALISE_NO_FETCH", value_parser = BoolishValueParser::new())]
    pub no_fetch: bool,
    /// A local or private address that may be fetched from; it can be given several times
    #[arg(
        long,
        env = "VALISE_ALLOW_FETCH",
        value_name = "HOST:PORT",
        value_delimiter = ','
    )]
    pub allow_fetch: Vec<Allowed>,
    /// How long fetching one URL may take, with its redirects and its content
    #[arg(long, env = "VALISE_FETCH_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub fetch_timeout: Duration,
    /// How large fetched content may be
    #[arg(
        long,
        env = "VALISE_FETCH_SIZE",
        value_name = "MIB",
        default_value = "256"
    )]
    pub fetch_size: u64,
}

#[derive(Args, Clone, Debug)]
pub struct QuerySettings {
    /// How long a query may take, sending its result included
    #[arg(long, env = "VALISE_QUERY_TIMEOUT", value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub query_timeout: Duration,
    /// How much memory a query may take
    #[arg(
        long,
        env = "VALISE_QUERY_MEMORY",
        value_name = "MIB",
        default_value = "1024"
    )]
    pub query_memory: u64,
}

#[derive(Args, Clone, Debug)]
pub struct DavSettings {
    /// Parts of the User-Agent of clients whose broken RDF is stored rather than refused
    #[arg(
        long,
        env = "VALISE_LENIENT_AGENTS",
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "WebDAVFS,MiniRedir,Microsoft Office,LibreOffice,davfs2,gvfs,KIO,rclone,Cyberduck,WinSCP,cadaver"
    )]
    pub lenient_agents: Vec<String>,
}

#[derive(Args, Clone, Debug)]
pub struct ConnectionSettings {
    /// Serve HTTPS with this certificate, followed by its chain, in PEM
    #[arg(
        long,
        env = "VALISE_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(
        long,
        env = "VALISE_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    pub tls_key: Option<PathBuf>,
    /// Offer Digest sign-in, which Windows needs over plain HTTP; it stores a weaker hash too
    #[arg(long, env = "VALISE_DIGEST", value_parser = BoolishValueParser::new())]
    pub digest: bool,
    /// Take each client's address from X-Forwarded-For
    #[arg(long, env = "VALISE_BEHIND_PROXY", value_parser = BoolishValueParser::new())]
    pub behind_proxy: bool,
    /// How many connections may be open; past that, idle ones are closed first
    #[arg(
        long,
        env = "VALISE_MAX_CONNECTIONS",
        value_name = "N",
        default_value = "1024"
    )]
    pub max_connections: NonZeroUsize,
}

#[derive(Args, Clone, Debug)]
pub struct KeepingSettings {
    /// How long earlier revisions and deleted files are kept; 0 keeps none
    #[arg(long, env = "VALISE_HISTORY_DAYS", value_name = "DAYS", default_value = "30", value_parser = days)]
    pub history_days: Duration,
    /// How far back /changes reaches [default: as far as --history-days]
    #[arg(long, env = "VALISE_CHANGES_DAYS", value_name = "DAYS", value_parser = days)]
    pub changes_days: Option<Duration>,
    /// How long content stays on disk once nothing refers to it
    #[arg(long, env = "VALISE_BLOB_GRACE", value_name = "SECONDS", default_value = "86400", value_parser = seconds)]
    pub blob_grace: Duration,
    /// Patterns for the names of scratch files; one that ends in / takes in a whole folder
    #[arg(long, env = "VALISE_SCRATCH", value_name = "LIST", value_delimiter = ',', default_value = DEFAULT_SCRATCH)]
    pub scratch: Vec<String>,
}

/// Long enough to mean "never", and short enough to add to any time.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .map(|it| it.min(LONGEST))
        .ok_or_else(|| "expected a number of seconds".to_owned())
}

fn days(text: &str) -> Result<Duration, String> {
    let days = seconds(text).map_err(|_| "expected a number of days")?;
    Ok((days * 24 * 3600).min(LONGEST))
}

pub fn blobs(text: &str) -> Result<String, String> {
    match text.split_once("://") {
        Some(("s3", place)) if !place.is_empty() && !place.starts_with('/') => Ok(text.to_owned()),
        None if !text.is_empty() => Ok(text.to_owned()),
        _ => Err("expected s3://BUCKET/PREFIX, or a folder".to_owned()),
    }
}
