//! Clients for servers that the operator names. They use the environment's proxy, as curl does.

use std::{env, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use ureq::config::ConfigBuilder;
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::{Agent, Proxy, ProxyProtocol};

use super::proxy::forwarding_agent;

/// Builds a client for requests to the origin of `url`, and to no other.
pub fn client_for(url: &str, config: ConfigBuilder<AgentScope>) -> Result<Agent, ureq::Error> {
    let target: Uri = url.parse().map_err(http::Error::from)?;
    let is_secure = target.scheme() == Some(&http::uri::Scheme::HTTPS);
    // `HTTP_PROXY` is ignored, since under CGI a client can set it with a `Proxy` header.
    let names: &[&str] = match is_secure {
        true => &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        false => &["http_proxy", "all_proxy", "ALL_PROXY"],
    };
    let Some((name, address)) = first_variable(names).filter(|_| !is_exempt(&target)) else {
        return Ok(config.build().into());
    };
    let proxy = Proxy::new(&address).ok();
    match proxy.as_ref().map(|proxy| (proxy, proxy.protocol())) {
        Some((proxy, ProxyProtocol::Http)) if !is_secure => {
            let authority = target.authority().map_or("", |part| part.as_str());
            let origin = format!("http://{authority}");
            let credentials = proxy.username().map(|user| {
                BASE64_STANDARD.encode(format!("{user}:{}", proxy.password().unwrap_or_default()))
            });
            let (address, resolver) = (proxy.uri().clone(), DefaultResolver::default());
            Ok(forwarding_agent(
                config,
                address,
                resolver,
                origin,
                credentials,
            ))
        }
        Some((_, ProxyProtocol::Http | ProxyProtocol::Https)) => {
            Ok(config.proxy(proxy).build().into())
        }
        // The value is not quoted, since it may contain a password.
        _ => Err(ureq::Error::Io(io::Error::other(format!(
            "{name} is not an HTTP proxy; unset it, or list the host in no_proxy"
        )))),
    }
}

fn is_exempt(target: &Uri) -> bool {
    first_variable(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, hosts)| {
        // The matcher applies its exemptions only if it has some proxy.
        let matcher = Matcher::builder().all("http://proxy.invalid").no(&hosts);
        hosts.trim() == "*" || matcher.build().intercept(target).is_none()
    })
}

fn first_variable(names: &[&'static str]) -> Option<(&'static str, String)> {
    let value = |name| env::var(name).ok().filter(|value| !value.is_empty());
    names.iter().find_map(|name| Some((*name, value(name)?)))
}
