//! Parses a PostgreSQL connection URL and its TLS options, following libpq.

use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Error, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::postgres_watchdog::Watchdog;

/// The time after which a server that does not respond counts as unavailable.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(5);

/// The half of a connection that does its I/O, for as long as it is polled.
pub(super) type Transport =
    Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

#[derive(Clone)]
pub struct PostgresUrl {
    config: Config,
    tls: MakeRustlsConnect,
    pub(super) watchdog: Watchdog,
}

impl FromStr for PostgresUrl {
    type Err = String;

    /// Parses a URL. Error messages never quote it, since it may contain a password.
    fn from_str(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("expected postgres://USER:PASSWORD@HOST/DATABASE".to_owned());
        }
        // A password may contain a question mark.
        let host = url.find('@').unwrap_or(0);
        let (start, parameters) = match url[host..].find('?') {
            Some(mark) => (&url[..host + mark], &url[host + mark + 1..]),
            None => (url, ""),
        };
        let variable = |name| env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        let is_required = variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1'));
        let mut mode = variable("PGSSLMODE").or_else(|| is_required.then(|| "require".to_owned()));
        let (mut roots, mut others) = (variable("PGSSLROOTCERT"), Vec::new());
        for parameter in parameters
            .split('&')
            .filter(|parameter| !parameter.is_empty())
        {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let (name, value) = parameter.split_once('=').unwrap_or_default();
            match decode(name).as_str() {
                "sslmode" => mode = Some(decode(value)),
                "sslrootcert" => roots = Some(decode(value)),
                _ => others.push(parameter),
            }
        }
        let config = format!("{start}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| super::postgres::error_message(&error))?;
        if let (None, Ok(password)) = (config.get_password(), env::var("PGPASSWORD")) {
            config.password(password);
        }
        let connect_timeout = config
            .get_connect_timeout()
            .map_or(NETWORK_TIMEOUT, |timeout| *timeout);
        let send_timeout = config
            .get_tcp_user_timeout()
            .map_or(3 * NETWORK_TIMEOUT, |timeout| *timeout);
        (config
            .connect_timeout(connect_timeout)
            .tcp_user_timeout(send_timeout))
        .keepalives_idle(NETWORK_TIMEOUT)
        .keepalives_interval(NETWORK_TIMEOUT);
        if config.get_application_name().is_none() {
            config.application_name("valise");
        }
        let roots = roots.filter(|roots| !roots.is_empty());
        let (encryption, tls) = super::postgres_tls::configure(mode.as_deref(), roots.as_deref())
            .map_err(|error| format!("{error:#}"))?;
        // PostgreSQL offers no TLS on a Unix socket, which does not leave the machine.
        let is_local = config.get_hostaddrs().is_empty()
            && (config.get_hosts().iter()).all(|host| matches!(host, Host::Unix(_)));
        config.ssl_mode(if is_local {
            SslMode::Disable
        } else {
            encryption
        });
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls),
            watchdog: Watchdog::default(),
        })
    }
}

impl PostgresUrl {
    pub fn connect(&self) -> Result<postgres::Client, Error> {
        postgres::Config::from(self.config.clone()).connect(self.tls.clone())
    }

    pub(super) async fn connect_async(&self) -> Result<(Client, Transport), Error> {
        self.config.connect(self.tls.clone()).await
    }

    /// Returns how long a live server may take to answer a new connection. Hosts are tried in turn.
    pub(super) fn response_timeout(&self) -> Duration {
        let for_each_host = self
            .config
            .get_connect_timeout()
            .unwrap_or(&NETWORK_TIMEOUT);
        for_each_host.saturating_mul(self.config.get_hosts().len().max(1) as u32)
    }
}

/// Names the database without revealing the password.
impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.config.get_dbname().or(self.config.get_user());
        write!(f, "the PostgreSQL database {}", name.unwrap_or_default())
    }
}
