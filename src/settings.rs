//! Settings that several commands share. Each is a flag and a `VALISE_*` variable.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;

use crate::drive::Drive;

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
}

impl DataSettings {
    pub fn open_drive(&self) -> anyhow::Result<Drive> {
        Drive::open(&self.data)
            .with_context(|| format!("cannot open the data directory {}", self.data.display()))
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
