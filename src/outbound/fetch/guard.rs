//! Blocks requests to local and private addresses (SSRF protection).

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use http::Uri;
use ureq::config::Config;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;
use url::Host;

/// The networks in IANA's special-purpose registries that are not globally reachable.
const NON_PUBLIC_V4: &[([u8; 4], u32)] = &[
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

/// A host and port that the operator has allowed with `--allow-fetch`.
#[derive(Clone, Debug)]
pub struct AllowedHost(Host, u16);

/// A resolver that returns only allowed addresses. The client connects to exactly the addresses
/// that were checked, which prevents DNS rebinding.
#[derive(Clone, Debug)]
pub(super) struct AddressGuard(pub Vec<AllowedHost>);

#[derive(Debug, thiserror::Error)]
#[error("{0} is a local or private address; the operator can allow it with --allow-fetch {0}")]
pub(super) struct BlockedAddress(String);

impl FromStr for AllowedHost {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().rsplit_once(':');
        let parsed =
            parts.and_then(|(host, port)| Some(Self(Host::parse(host).ok()?, port.parse().ok()?)));
        parsed.ok_or("expected HOST:PORT, such as wiki.internal:443 or 127.0.0.1:8000")
    }
}

impl AddressGuard {
    /// Returns whether `address`, which `host` resolved to, may be contacted.
    fn allows(&self, host: &str, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let lists = |AllowedHost(listed, port): &AllowedHost| {
            *port == address.port()
                && match listed {
                    Host::Domain(name) => name.eq_ignore_ascii_case(host),
                    Host::Ipv4(listed) => ip == *listed,
                    Host::Ipv6(listed) => ip == listed.to_canonical(),
                }
        };
        is_public(ip) || self.0.iter().any(lists)
    }
}

impl Resolver for AddressGuard {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let found = DefaultResolver::default().resolve(uri, config, timeout)?;
        let (host, mut admitted) = (uri.host().unwrap_or_default(), self.empty());
        for address in found.iter().filter(|address| self.allows(host, **address)) {
            admitted.push(*address);
        }
        match found.first().filter(|_| admitted.is_empty()) {
            Some(first) => Err(ureq::Error::Other(Box::new(BlockedAddress(format!(
                "{host}:{}",
                first.port()
            ))))),
            None => Ok(admitted),
        }
    }
}

fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => NON_PUBLIC_V4.iter().all(|(network, length)| {
            (ip.to_bits() ^ Ipv4Addr::from(*network).to_bits()) >> (32 - length) != 0
        }),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    let carried = |high: u16, low: u16| {
        is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
    };
    match ip.segments() {
        // NAT64 and 6to4 addresses embed an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carried(high, low),
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(listed: &[&str], host: &str, address: &str) -> bool {
        let guard = AddressGuard(listed.iter().map(|entry| entry.parse().unwrap()).collect());
        guard.allows(host, address.parse().unwrap())
    }

    #[test]
    fn only_public_addresses_are_admitted_unlisted() {
        let inner = "0.0.0.0 0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 \
            169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 \
            255.255.255.255 [::] [::1] [::127.0.0.1] [::ffff:10.0.0.1] [64:ff9b::10.0.0.1] \
            [64:ff9b:1::1] [2001::1] [2001:db8::1] [2002:7f00:1::] [fc00::1] [fd00:ec2::254] \
            [fe80::1] [fec0::1] [ff02::1]";
        let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 128.0.0.0 \
            169.255.0.0 172.15.255.255 172.32.0.0 192.169.0.0 223.255.255.255 [::ffff:11.0.0.1] \
            [64:ff9b::11.0.0.1] [2001:200::1] [2002:b00:1::] [2a00::1]";

        for (addresses, expected) in [(inner, false), (public, true)] {
            for ip in addresses.split_whitespace() {
                let verdict = allows(&[], "example.org", &format!("{ip}:80"));
                assert_eq!(verdict, expected, "{ip}");
            }
        }
    }

    #[test]
    fn a_listing_admits_its_own_host_and_port() {
        let listed = ["Wiki.internal:443", "127.0.0.1:8000", "[::1]:9000"];

        assert!(allows(&listed, "wiki.internal", "10.0.0.5:443"));
        assert!(allows(&listed, "localhost", "127.0.0.1:8000"));
        assert!(allows(&listed, "[::1]", "[::1]:9000"));
        assert!(!allows(&listed, "wiki.internal", "10.0.0.5:22"));
        assert!(!allows(&listed, "other.internal", "10.0.0.5:443"));
        assert!(!allows(&listed, "127.0.0.2", "127.0.0.2:8000"));
        assert!(!allows(&listed, "localhost", "127.0.0.1:9000"));
    }
}
