//! A Graph Store Protocol client for the external store.

use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{Method, Request, Response, StatusCode};
use http_auth::{PasswordClient, PasswordParams};
use ureq::{Agent, Body};
use url::{Position, Url};

use crate::fetch;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A store may take a long time over a large graph, but must not block the mirror forever.
const IO_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REASON_BYTES: u64 = 300;

pub struct Target {
    /// The store's URL, without credentials.
    pub url: Url,
    agent: Agent,
    credentials: Option<(String, String)>,
    /// Responds to the store's last Basic or Digest challenge.
    auth_client: Option<PasswordClient>,
}

/// The store responded but rejected this particular graph.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct GraphRejected(String);

impl Target {
    /// Creates the client. `user` has the form `NAME:PASSWORD`.
    pub fn new(url: &str, user: Option<&str>) -> Result<Self> {
        let url = fetch::web_url(url)?;
        let decoded = |text| {
            percent_encoding::percent_decode_str(text)
                .decode_utf8_lossy()
                .into_owned()
        };
        let in_url = url
            .password()
            .map(|password| (decoded(url.username()), decoded(password)));
        let given = user.map(|user| {
            user.split_once(':')
                .context("--target-user is NAME:PASSWORD")
        });
        let url = fetch::without_password(url);
        let config = fetch::client_config()
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_write(Some(IO_TIMEOUT))
            .timeout_per_read(Some(IO_TIMEOUT));
        Ok(Self {
            credentials: given
                .transpose()?
                .map(|(name, password)| (name.to_owned(), password.to_owned()))
                .or(in_url),
            agent: fetch::client_for(url.as_str(), config)?,
            url,
            auth_client: None,
        })
    }

    /// Sends triples with PUT or POST. N-Triples are labelled as Turtle, which every store reads.
    pub fn send(&mut self, method: Method, graph: &str, lines: &File) -> Result<()> {
        let response = self.request(method, graph, Some(lines))?;
        self.accept(response)
    }

    pub fn delete(&mut self, graph: &str) -> Result<()> {
        match self.request(Method::DELETE, graph, None)? {
            response if response.status() == StatusCode::NOT_FOUND => Ok(()),
            response => self.accept(response),
        }
    }

    fn request(
        &mut self,
        method: Method,
        graph: &str,
        lines: Option<&File>,
    ) -> Result<Response<Body>> {
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair("graph", graph);
        let response = self.attempt(&method, &url, lines)?;
        if response.status() != StatusCode::UNAUTHORIZED || self.credentials.is_none() {
            return Ok(response);
        }
        let challenges = response.headers().get_all(WWW_AUTHENTICATE).into_iter();
        let challenges = challenges.filter_map(|value| value.to_str().ok());
        let auth_client = challenges.fold(PasswordClient::builder(), |builder, line| {
            builder.challenges(line)
        });
        self.auth_client = Some(auth_client.build().map_err(anyhow::Error::msg)?);
        self.attempt(&method, &url, lines)
    }

    fn attempt(
        &mut self,
        method: &Method,
        url: &Url,
        lines: Option<&File>,
    ) -> Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(url.as_str());
        if let Some((auth_client, (username, password))) =
            self.auth_client.as_mut().zip(self.credentials.as_ref())
        {
            let authorization = auth_client.respond(&PasswordParams {
                username,
                password,
                uri: &url[Position::BeforePath..],
                method: method.as_str(),
                body: None,
            });
            request = request.header(AUTHORIZATION, authorization.map_err(anyhow::Error::msg)?);
        }
        let response = match lines {
            Some(mut lines) => {
                lines.rewind()?;
                self.agent
                    .run(request.header(CONTENT_TYPE, "text/turtle").body(lines)?)
            }
            None => self.agent.run(request.body(())?),
        };
        response.with_context(|| format!("cannot reach {}", self.url))
    }

    fn accept(&self, mut response: Response<Body>) -> Result<()> {
        let (status, mut start) = (response.status(), Vec::new());
        // If the body cannot be read, the status alone is reported.
        let _ = response
            .body_mut()
            .as_reader()
            .take(MAX_REASON_BYTES)
            .read_to_end(&mut start);
        let reason = Vec::from_iter(
            String::from_utf8_lossy(&start)
                .split_whitespace()
                .map(str::to_owned),
        );
        let message = format!("{} answered {status}: {}", self.url, reason.join(" "));
        match status.as_u16() {
            200..300 => Ok(()),
            401 => Err(anyhow!("{} answered {status}; see --target-user", self.url)),
            // Some stores respond with 500 to data that they cannot parse.
            400 | 409 | 413 | 414 | 422 | 500 => Err(GraphRejected(message).into()),
            _ => Err(anyhow!(message)),
        }
    }
}
