//! The command-line flags for connections and authentication.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;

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
    /// Offer Digest authentication, which Windows needs over plain HTTP; this also stores a weaker
    /// password hash
    #[arg(long, env = "VALISE_DIGEST", value_parser = BoolishValueParser::new())]
    pub digest: bool,
    /// Take each client's address from X-Forwarded-For
    #[arg(long, env = "VALISE_BEHIND_PROXY", value_parser = BoolishValueParser::new())]
    pub behind_proxy: bool,
    /// Maximum number of open connections; at the limit, idle ones are closed first
    #[arg(
        long,
        env = "VALISE_MAX_CONNECTIONS",
        value_name = "N",
        default_value = "1024"
    )]
    pub max_connections: NonZeroUsize,
}
