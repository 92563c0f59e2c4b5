//! The command-line flags that configure the handlers.

use std::time::Duration;

use clap::Args;
use valise_system::seconds::seconds;

#[derive(Args, Clone, Debug)]
pub struct QuerySettings {
    /// How long a query may take, including sending its result
    #[arg(long, env = "VALISE_QUERY_TIMEOUT", value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub query_timeout: Duration,
    /// How much memory a query may use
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
    /// User-Agent substrings of clients whose invalid RDF is stored instead of rejected
    #[arg(
        long,
        env = "VALISE_LENIENT_AGENTS",
        value_name = "LIST",
        value_delimiter = ',',
        default_value = "WebDAVFS,MiniRedir,Microsoft Office,LibreOffice,davfs2,gvfs,KIO,rclone,Cyberduck,WinSCP,cadaver"
    )]
    pub lenient_agents: Vec<String>,
}
