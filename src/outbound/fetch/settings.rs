//! The command-line settings that limit fetching.

use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use valise_system::seconds::seconds;

use super::AllowedHost;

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
    pub allow_fetch: Vec<AllowedHost>,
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
    /// A URL or e-mail address for the User-Agent, at which sites can reach the operator; empty for
    /// none [default: the base URL]
    #[arg(long, env = "VALISE_FETCH_CONTACT", value_name = "CONTACT")]
    pub fetch_contact: Option<String>,
}
