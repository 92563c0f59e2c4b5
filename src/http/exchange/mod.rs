//! What the HTTP handlers share: the request context, errors and response builders.

mod body;
mod concurrency;
mod download;
mod error;
mod etags;
mod form;
pub mod multipart;
mod negotiate;
mod prefer;
mod settings;
mod upload;

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{AsHeaderName, CONTENT_TYPE, HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use valise_drive::{Caller, Credential, Drive};
use valise_indexer::Indexer;
use valise_ingest::address::{self, BaseUrl, GraphName};
use valise_outbound::openid::OpenIdSettings;
use valise_outbound::sponger::Sponger;

pub use body::{Body, RequestBody, streamed, whole};
pub use concurrency::{ConcurrencyLimit, PASSWORD_HASHING};
pub use download::from_file;
pub use error::HttpError;
pub use etags::EtagConditions;
pub use form::Form;
pub use negotiate::{JSON_LD, RDF_FORMATS, choose};
pub use prefer::{Handling, Preferences};
pub use settings::{DavSettings, QuerySettings};
pub use upload::Upload;

/// Warnings are truncated to this length, because proxies reject more than 4 KB of headers.
const MAX_WARNING_BYTES: usize = 400;

pub type HttpResponse = Response<Body>;
pub type Result<T = HttpResponse, E = HttpError> = std::result::Result<T, E>;

/// The services and settings that all requests share.
pub struct ServerState {
    pub drive: Arc<Drive>,
    pub indexer: Arc<Indexer>,
    pub sponger: Arc<Sponger>,
    pub base: BaseUrl,
    pub dav: DavSettings,
    pub query: QuerySettings,
    pub openid: OpenIdSettings,
}

/// A request whose caller has been authenticated.
#[derive(Clone)]
pub struct RequestContext {
    pub state: Arc<ServerState>,
    pub caller: Caller,
    /// The client's address, or its /64 network for IPv6.
    pub client: IpAddr,
    /// Whether it has a token, and comes from one of the origins that the operator has allowed.
    pub is_from_allowed_origin: bool,
    pub head: Parts,
}

impl RequestContext {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        str::from_utf8(self.head.headers.get(name)?.as_bytes())
            .ok()
            .map(str::trim)
    }

    pub fn host(&self) -> Option<&str> {
        self.header(HOST)
    }

    /// Returns the path, still percent-encoded and without the base URL's prefix.
    pub fn path(&self) -> &str {
        self.state.base.without_prefix(self.head.uri.path())
    }

    /// Returns the first value of a query parameter.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let mut parameters = form_urlencoded::parse(self.head.uri.query()?.as_bytes());
        parameters
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned())
    }

    /// Rejects query parameters that are not in `known`. A write that ignored one could change
    /// something other than what the client meant.
    pub fn reject_unknown_parameters(&self, known: &[&str]) -> Result<()> {
        let query = self.head.uri.query().unwrap_or_default();
        let mut names = form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
        match names.find(|name| !known.contains(&name.as_ref())) {
            Some(name) => Err(HttpError::bad_request(format!(
                "nothing was changed, as {} takes no parameter {name:?} here; a question mark in a name is written %3F",
                self.head.method
            ))),
            None => Ok(()),
        }
    }

    /// Reloads the caller's groups, which may have changed while the client was sending its body.
    pub fn reload_caller(&mut self) -> Result<()> {
        self.caller = self
            .state
            .drive
            .read(|reader| reader.reload_caller(&self.caller))?;
        Ok(())
    }

    pub fn preferences(&self) -> Preferences {
        Preferences::of(&self.head.headers)
    }

    /// Returns the `Content-Type` in lower case without parameters, or an empty string if there is
    /// none.
    pub fn media_type(&self) -> String {
        let header = self.header(CONTENT_TYPE).unwrap_or_default();
        let essence = header.split(';').next().unwrap_or_default();
        essence.trim().to_ascii_lowercase()
    }

    pub fn require_writer(&self) -> Result<()> {
        self.require_own_origin()?;
        self.caller.user().map(drop).ok_or_else(HttpError::sign_in)
    }

    /// Returns whether an IRI belongs to this server. Such IRIs are never fetched.
    pub fn is_local_iri(&self, iri: &str) -> bool {
        let base = &self.state.base;
        match base.graph_name(iri, self.host()) {
            GraphName::Given(name) => base.is_reserved(&name),
            _ => true,
        }
    }

    /// Returns the token that the query page submits to prove that the user pressed Run. Only a
    /// browser session has one.
    pub fn consent(&self) -> Option<String> {
        self.seal("consent")
    }

    /// Returns a proof that the server made `text` for this browser session.
    pub fn seal(&self, text: &str) -> Option<String> {
        let Credential::Session(hash) = &self.caller.user()?.credential else {
            return None;
        };
        let key = blake3::derive_key("valise: seals of a session", hash.as_bytes());
        Some(hex::encode(
            &blake3::keyed_hash(&key, text.as_bytes()).as_bytes()[..12],
        ))
    }

    /// Checks that the caller is signed in and meant to fetch from the web. A query can send what
    /// it reads to the sites that it fetches from, so following a link must not be enough to run
    /// one.
    pub fn require_fetch_consent(&self) -> Result<()> {
        if self.caller.user().is_none() {
            let message = "fetching from the web needs a signed-in user";
            return Err(HttpError::new(StatusCode::UNAUTHORIZED, message));
        }
        let consent = self.consent().filter(|_| self.head.method != Method::POST);
        match consent.is_some() && consent != self.parameter("consent") {
            true => Err(HttpError::forbidden(
                "this query reaches other sites, and could send them your data; press Run \
                 if you trust it",
            )),
            false => self.require_own_origin(),
        }
    }

    /// Rejects cross-site requests. A browser adds its user's credentials to any page's requests,
    /// so a write must come from one of this server's pages.
    pub fn require_own_origin(&self) -> Result<()> {
        let ours = match (self.header("sec-fetch-site"), self.header(ORIGIN)) {
            (Some(fetch_site), _) => matches!(fetch_site, "same-origin" | "none"),
            (None, Some(origin)) => address::split_url(origin)
                .is_some_and(|(host, _)| self.state.base.is_our_host(host, self.host())),
            (None, None) => true,
        };
        if !ours && !self.is_from_allowed_origin {
            return Err(HttpError::forbidden(
                "a page on another site may not write here",
            ));
        }
        Ok(())
    }
}

pub fn empty(status: StatusCode) -> HttpResponse {
    let mut response = Response::new(whole(Vec::new()));
    *response.status_mut() = status;
    response
}

pub fn content(
    status: StatusCode,
    media_type: &str,
    bytes: impl Into<bytes::Bytes>,
) -> HttpResponse {
    empty(status)
        .map(|_| whole(bytes))
        .with(CONTENT_TYPE, media_type)
}

pub fn json(value: &serde_json::Value) -> HttpResponse {
    content(StatusCode::OK, "application/json", format!("{value:#}\n"))
}

/// Returns a `Content-Disposition` that has a response saved under this name.
pub fn attachment(name: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || " .-_()".contains(c) {
            c
        } else {
            '_'
        }
    };
    format!(
        "attachment; filename=\"{}\"; filename*=UTF-8''{}",
        String::from_iter(name.chars().map(plain)),
        address::encode(name)
    )
}

/// Returns whether the pages' script sent a request. It shows errors itself, and follows redirects.
pub fn is_from_script(head: &Parts) -> bool {
    head.headers
        .get("x-requested-with")
        .is_some_and(|value| value == "Valise")
}

/// Builds a plain-text response of one line.
pub fn text(status: StatusCode, line: &str) -> HttpResponse {
    content(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

pub trait WithHeader: Sized {
    fn with(self, name: impl TryInto<HeaderName>, value: impl AsRef<str>) -> Self;

    /// Adds a `Valise-Warning` header for each warning. Control and non-ASCII characters are
    /// percent-encoded.
    fn warning(self, warnings: impl IntoIterator<Item = String>) -> Self {
        warnings.into_iter().fold(self, |response, warning| {
            let mut line = utf8_percent_encode(&warning, CONTROLS).to_string();
            line.truncate(MAX_WARNING_BYTES);
            response.with("valise-warning", line)
        })
    }
}

impl WithHeader for HttpResponse {
    /// Appends a header, or skips it if its name or value is invalid.
    fn with(mut self, name: impl TryInto<HeaderName>, value: impl AsRef<str>) -> Self {
        if let (Ok(name), Ok(value)) = (name.try_into(), HeaderValue::from_str(value.as_ref())) {
            self.headers_mut().append(name, value);
        }
        self
    }
}

/// Runs work that blocks on a disk, a lock or a child process without stalling other requests.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}
