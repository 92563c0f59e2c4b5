//! Fetches through an HTTP proxy that a query names.

use std::io;
use std::str::FromStr;

use http::Uri;
use ureq::Agent;
use ureq::config::Config;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, DefaultConnector, NextTimeout, TcpConnector, Transport,
};
use url::Url;

use super::guard::{AddressGuard, BlockedAddress};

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
        let config = super::agent_config();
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
            // ureq would use CONNECT here too, which proxies reject for port 80.
            _ => {
                let forwarding = Forwarding(target.origin().ascii_serialization());
                let connector = ().chain(TcpConnector::default()).chain(forwarding);
                let resolver = ToProxy(guard.clone(), self.0.clone());
                Agent::with_parts(config.build(), connector, resolver)
            }
        })
    }
}

#[derive(Debug)]
struct ToProxy(AddressGuard, Uri);

impl Resolver for ToProxy {
    fn resolve(
        &self,
        _: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        self.0.resolve(&self.1, config, timeout)
    }
}

/// Inserts this origin before the path in the request line, as a forward proxy expects.
#[derive(Debug)]
struct Forwarding(String);

#[derive(Debug)]
struct Forwarded<T> {
    connection: T,
    origin: Option<String>,
}

impl<T: Transport> Connector<T> for Forwarding {
    type Out = Forwarded<T>;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        connection: Option<T>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let origin = Some(self.0.clone());
        Ok(connection.map(|connection| Forwarded { connection, origin }))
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
        if let Some(origin) = self.origin.take() {
            let output = self.connection.buffers().output();
            let path = memchr::memchr(b' ', output).unwrap_or_default() + 1;
            let head = [&output[..path], origin.as_bytes(), &output[path..length]].concat();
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
