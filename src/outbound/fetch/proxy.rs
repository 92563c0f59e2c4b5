//! Fetches through an HTTP proxy.

use std::io;
use std::str::FromStr;

use http::Uri;
use ureq::Agent;
use ureq::config::{Config, ConfigBuilder};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, TcpConnector, Transport,
};
use url::Url;

use super::guard::{AddressGuard, BlockedAddress};

/// A proxy that a query names.
#[derive(Clone, Debug)]
pub struct Proxy(Uri);

impl FromStr for Proxy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = text.strip_prefix("http://").unwrap_or(text);
        let url = Url::parse(&format!("http://{address}")).ok();
        let plain = url.filter(|url| url.path() == "/" && !text.contains('@'));
        let address = plain.and_then(|url| {
            let (host, port) = (url.host_str()?, url.port_or_known_default()?);
            format!("http://{host}:{port}/").parse().ok()
        });
        address
            .map(Self)
            .ok_or_else(|| format!("expected a proxy as HOST:PORT, not {text:?}"))
    }
}

impl Proxy {
    /// Builds an agent for one request to `target`. Both the proxy and the target must pass the
    /// address guard.
    pub(super) fn agent(
        &self,
        guard: &AddressGuard,
        target: &Url,
        timeout: NextTimeout,
    ) -> Result<Agent, ureq::Error> {
        let config = super::client_config();
        let target_uri = target.as_str().parse().map_err(http::Error::from)?;
        // A name that only the proxy can resolve is left for the proxy to check.
        if let Err(ureq::Error::Other(error)) =
            guard.resolve(&target_uri, &Config::default(), timeout)
            && error.is::<BlockedAddress>()
        {
            return Err(ureq::Error::Other(error));
        }
        Ok(match target.scheme() {
            "https" => {
                let tunnel = ureq::Proxy::new(&self.0.to_string())?;
                let config = config.proxy(Some(tunnel)).build();
                Agent::with_parts(config, DefaultConnector::default(), guard.clone())
            }
            _ => {
                let origin = target.origin().ascii_serialization();
                forwarding_agent(config, self.0.clone(), guard.clone(), origin, None)
            }
        })
    }
}

/// Builds an agent for plain HTTP to `origin`. ureq would use CONNECT, which proxies reject for
/// port 80. `credentials` are the proxy's, in Base64.
pub(super) fn forwarding_agent(
    config: ConfigBuilder<AgentScope>,
    proxy: Uri,
    resolver: impl Resolver,
    origin: String,
    credentials: Option<String>,
) -> Agent {
    let header = credentials.map(|encoded| format!("Proxy-Authorization: Basic {encoded}\r\n"));
    let forwarding = Forwarding {
        origin,
        header: header.unwrap_or_default(),
    };
    let connector = ().chain(TcpConnector::default()).chain(forwarding);
    // Only a connection's first request is rewritten.
    let config = config.max_idle_connections(0).build();
    Agent::with_parts(config, connector, ToProxy(resolver, proxy))
}

#[derive(Debug)]
struct ToProxy<R>(R, Uri);

impl<R: Resolver> Resolver for ToProxy<R> {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        self.0.resolve(&self.1, config, timeout)
    }
}

/// What a forward proxy expects in a request.
#[derive(Clone, Debug)]
struct Forwarding {
    /// This goes before the path in the request line.
    origin: String,
    /// This goes after the request line.
    header: String,
}

#[derive(Debug)]
struct Forwarded<T> {
    connection: T,
    pending: Option<Forwarding>,
}

impl<T: Transport> Connector<T> for Forwarding {
    type Out = Forwarded<T>;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        connection: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let pending = Some(self.clone());
        Ok(connection.map(|connection| Forwarded {
            connection,
            pending,
        }))
    }
}

impl<T: Transport> Transport for Forwarded<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.connection.buffers()
    }

    fn transmit_output(
        &mut self,
        mut length: usize,
        timeout: NextTimeout,
    ) -> Result<(), ureq::Error> {
        if let Some(Forwarding { origin, header }) = self.pending.take() {
            let output = self.connection.buffers().output();
            let path = memchr::memchr(b' ', output).unwrap_or_default() + 1;
            let line_end = memchr::memchr(b'\n', &output[..length]).map_or(length, |end| end + 1);
            let head = [
                &output[..path],
                origin.as_bytes(),
                &output[path..line_end],
                header.as_bytes(),
                &output[line_end..length],
            ]
            .concat();
            length = head.len();
            let room = output.get_mut(..length);
            room.ok_or_else(|| io::Error::other("the request is too long"))?
                .copy_from_slice(&head);
        }
        self.connection.transmit_output(length, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.connection.await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        self.connection.is_open()
    }
}
