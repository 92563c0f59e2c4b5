//! An HTTP client for commands that talk to a running server.

mod listing;

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use http::{Response, StatusCode};
use ureq::{Agent, Body};
use valise_ingest::address;
use valise_outbound::fetch;

pub use listing::{DavResource, Listing};

use super::escape_controls;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REASON_BYTES: u64 = 2_000;

#[derive(Args)]
pub struct Credentials {
    /// Sign in as this user; prompts for the password if it is omitted
    #[arg(
        short,
        long,
        env = "VALISE_USER",
        hide_env_values = true,
        value_name = "NAME[:PASSWORD]"
    )]
    user: Option<String>,
    /// Sign in with a token from `valise token add`
    #[arg(long, env = "VALISE_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

pub struct Remote {
    agent: Agent,
    /// The server's scheme, host and port.
    origin: String,
    authorization: Option<String>,
}

impl Remote {
    /// Creates a client for the server at `url`, and returns it with the URL's path, still
    /// percent-encoded.
    pub fn connect(url: &str, credentials: Credentials) -> anyhow::Result<(Self, &str)> {
        let (authority, path) =
            address::split_url(url).context("a server's URL starts with http:// or https://")?;
        let scheme = &url[..url.len() - authority.len() - path.len()];
        let (in_url, host) = authority.rsplit_once('@').unzip();
        let in_url = in_url
            .map(|userinfo| percent_encoding::percent_decode_str(userinfo).decode_utf8_lossy());
        let user = in_url.map(Into::into).or(credentials.user);
        let authorization = match (&user, credentials.token) {
            (Some(user), _) => Some(basic(user)?),
            (None, token) => token.map(|token| format!("Bearer {token}")),
        };
        let config = fetch::client_config().timeout_connect(Some(CONNECT_TIMEOUT));
        let origin = format!("{scheme}{}", host.unwrap_or(authority));
        let remote = Self {
            agent: fetch::client_for(&origin, config)
                .with_context(|| format!("cannot reach {origin}"))?,
            origin,
            authorization,
        };
        Ok((remote, path))
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// Sends a request. A status of 400 or above becomes an error that quotes the server's message.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&str>,
    ) -> anyhow::Result<Response<Body>> {
        let mut request = http::Request::builder().method(method).uri(self.url(path));
        let authorization = self
            .authorization
            .as_deref()
            .map(|value| ("authorization", value));
        for (name, value) in headers.iter().copied().chain(authorization) {
            request = request.header(name, value);
        }
        let response = match body {
            Some(body) => self.agent.run(request.body(body)?),
            None => self.agent.run(request.body(())?),
        };
        let mut response = response.with_context(|| format!("cannot reach {}", self.origin))?;
        let status = response.status();
        ensure!(
            status != StatusCode::UNAUTHORIZED,
            "{} answered {status}; give the right --user or --token",
            self.origin
        );
        if status.as_u16() < 400 {
            return Ok(response);
        }
        let body = response.body_mut();
        let is_plain = body.mime_type() == Some("text/plain");
        let reason = io::read_to_string(io::Read::take(body.as_reader(), MAX_REASON_BYTES));
        match reason.ok().filter(|_| is_plain) {
            Some(reason) => bail!("{status}: {}", escape_controls(reason.trim())),
            None => bail!("{} answered {status}", self.url(path)),
        }
    }
}

/// Returns the number of writes that a response does not reflect yet.
pub fn pending(response: &Response<Body>) -> u64 {
    let header = response.headers().get("valise-pending");
    header
        .and_then(|value| value.to_str().ok()?.parse().ok())
        .unwrap_or(0)
}

fn basic(user: &str) -> anyhow::Result<String> {
    let pair = match user.contains(':') {
        true => user.to_owned(),
        false => {
            ensure!(
                io::stdin().is_terminal(),
                "give the password too, as NAME:PASSWORD"
            );
            format!(
                "{user}:{}",
                rpassword::prompt_password(format!("Password for {user}: "))?
            )
        }
    };
    Ok(format!("Basic {}", BASE64_STANDARD.encode(pair)))
}
