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
    /// An origin whose pages may use the server with a token, such as https://app.example.org; it can be
    /// given several times
    #[arg(long, env = "VALISE_ALLOW_ORIGIN", value_name = "ORIGIN", value_delimiter = ',', value_parser = origin)]
    pub allow_origin: Vec<String>,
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

/// Returns an origin as browsers write it.
fn origin(text: &str) -> Result<String, String> {
    let url = url::Url::parse(text)
        .ok()
        .filter(|url| url.path() == "/" && url.origin().is_tuple() && !text.contains('*'));
    let origin = url.map(|url| url.origin().ascii_serialization());
    origin.ok_or_else(|| "expected a scheme and a host, such as https://app.example.org".to_owned())
}
