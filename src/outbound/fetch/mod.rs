//! The HTTP client for all of the server's outgoing requests, with the address guard and the size
//! and time limits.

mod backoff;
mod environment;
mod error;
mod guard;
mod proxy;
mod response;
mod settings;

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use headers::{Date, Header};
use http::header::{
    ACCEPT, ACCEPT_ENCODING, ACCEPT_LANGUAGE, AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER,
    USER_AGENT,
};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use url::Url;
use valise_system::crypto;

pub use backoff::Backoff;
pub use environment::client_for;
pub use error::{FetchError, FetchErrorKind, Result};
pub use guard::AllowedHost;
pub use proxy::Proxy;
pub use response::FetchResponse;
pub use settings::FetchSettings;

use guard::{AddressGuard, BlockedAddress};

const MAX_REDIRECTS: usize = 10;
/// The maximum number of retries after a site responds with 429, or with 503 and `Retry-After`.
const MAX_RETRIES: usize = 2;
const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(3600);
const MAX_URL_BYTES: usize = 8 << 10;
const PRODUCT: &str = concat!("Valise/", env!("CARGO_PKG_VERSION"));
/// The characters that a comment in a header cannot hold as they are.
const NOT_IN_COMMENT: &AsciiSet = &CONTROLS.add(b'(').add(b')').add(b'\\');

pub struct Fetcher {
    settings: FetchSettings,
    guard: AddressGuard,
    agent: Agent,
    /// The backoff periods that sites have requested.
    pub backoff: Backoff,
}

/// A callback that runs before each request, including redirects. It may block or reject the
/// request.
pub type RequestHook<'a> = &'a (dyn Fn(&Url) -> Result<()> + Sync);

#[derive(Clone)]
pub struct FetchRequest<'a> {
    pub method: Method,
    pub url: Url,
    /// The name for the resource in messages, since `url` may contain an API key.
    pub subject: String,
    /// The request headers. After a redirect to another origin, only `Accept` and `Accept-Language`
    /// are sent.
    pub headers: HeaderMap,
    /// Conditional headers, and the only URL they are sent to.
    pub conditions: Option<(Url, HeaderMap)>,
    pub form: Option<String>,
    pub proxy: Option<&'a Proxy>,
    /// A deadline, which can shorten the configured timeout but not extend it.
    pub deadline: Option<Instant>,
    pub hook: Option<RequestHook<'a>>,
}

/// The size and time limits of one request.
struct Limits {
    subject: String,
    size_mib: u64,
    /// The configured timeout, or `None` if the caller's deadline comes first.
    time: Option<Duration>,
    deadline: Instant,
}

impl FetchRequest<'_> {
    pub fn get(url: Url, accept: &'static str) -> Self {
        Self {
            method: Method::GET,
            subject: without_password(url.clone()).into(),
            url,
            headers: HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]),
            conditions: None,
            form: None,
            proxy: None,
            deadline: None,
            hook: None,
        }
    }
}

impl Fetcher {
    pub fn new(settings: FetchSettings) -> Self {
        let guard = AddressGuard(settings.allow_fetch.clone());
        let connector = DefaultConnector::default();
        Self {
            agent: Agent::with_parts(client_config().build(), connector, guard.clone()),
            settings,
            guard,
            backoff: Backoff::default(),
        }
    }

    pub fn ensure_enabled(&self) -> Result<()> {
        match self.settings.no_fetch {
            true => Err(FetchError::forbidden(
                "this server fetches nothing from the web, as the operator has set --no-fetch",
            )),
            false => Ok(()),
        }
    }

    /// Sends a request. It follows redirects, and honours `Retry-After` if the timeout allows.
    pub fn fetch(&self, mut request: FetchRequest<'_>) -> Result<FetchResponse> {
        self.ensure_enabled()?;
        let mut limits = Limits::new(&self.settings, &request);
        if let Some(credentials) = credentials_in(&request.url) {
            request.headers.entry(AUTHORIZATION).or_insert(credentials);
        }
        request.url = without_password(request.url);
        let (mut redirects, mut retries) = (0, 0);
        loop {
            let hook_started = Instant::now();
            request.hook.map_or(Ok(()), |hook| hook(&request.url))?;
            limits.deadline += hook_started.elapsed();
            self.wait_for_backoff(&request.url, &limits)?;
            let response =
                (self.send(&request, &limits)).map_err(|error| limits.to_fetch_error(error))?;
            if let Some(pause) = retry_after(&response) {
                let _ = self.backoff.begin(&request.url, pause);
                retries += 1;
                if retries > MAX_RETRIES {
                    return Err(limits.busy(pause));
                }
            } else if let Some(location) = redirect(&response) {
                redirects += 1;
                if redirects > MAX_REDIRECTS {
                    let cause = format!("it exceeded the limit of {MAX_REDIRECTS} redirects");
                    return Err(failure(&request.subject, cause));
                }
                follow(&mut request, response.status(), &location)?;
            } else {
                return Ok(FetchResponse::new(response, request.url, limits));
            }
        }
    }

    fn user_agent(&self) -> String {
        match self.settings.fetch_contact.as_deref() {
            None | Some("") => PRODUCT.to_owned(),
            Some(contact) => format!(
                "{PRODUCT} (+{})",
                utf8_percent_encode(contact, NOT_IN_COMMENT)
            ),
        }
    }

    fn wait_for_backoff(&self, url: &Url, limits: &Limits) -> Result<()> {
        let pause = self.backoff.remaining(url);
        if !pause.is_zero() && pause >= limits.time_left() {
            return Err(limits.busy(pause));
        }
        thread::sleep(pause);
        Ok(())
    }

    fn send(
        &self,
        request: &FetchRequest<'_>,
        limits: &Limits,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        // ureq treats a zero timeout as no timeout.
        let time = limits.time_left().max(Duration::from_millis(1));
        let agent = match request.proxy {
            Some(proxy) => {
                let timeout = NextTimeout {
                    after: time.into(),
                    ..NextTimeout::default()
                };
                proxy.agent(&self.guard, &request.url, timeout)?
            }
            None => self.agent.clone(),
        };
        let mut builder = Request::builder()
            .method(&request.method)
            .uri(request.url.as_str())
            .header(ACCEPT_ENCODING, "gzip");
        if !request.headers.contains_key(USER_AGENT) {
            builder = builder.header(USER_AGENT, self.user_agent());
        }
        let conditions = request
            .conditions
            .iter()
            .filter(|(url, _)| *url == request.url);
        for (name, value) in request
            .headers
            .iter()
            .chain(conditions.flat_map(|(_, headers)| headers))
        {
            builder = builder.header(name, value);
        }
        match &request.form {
            Some(form) => {
                let builder = builder.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
                run(&agent, builder.body(form.as_str())?, time)
            }
            None => run(&agent, builder.body(())?, time),
        }
    }
}

fn run(
    agent: &Agent,
    request: Request<impl ureq::AsSendBody>,
    time: Duration,
) -> Result<Response<ureq::Body>, ureq::Error> {
    let builder = agent.configure_request(request);
    agent.run(builder.timeout_global(Some(time)).build())
}

/// Returns the base client configuration. Redirects are left to the caller, since they could send a
/// password to another host. It has no proxy, which would resolve names without the address guard.
pub fn client_config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crypto::provider());
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .max_redirects(0)
        .proxy(None)
        .user_agent(PRODUCT)
}

/// Parses and validates an HTTP or HTTPS URL, and removes its fragment.
pub fn web_url(text: &str) -> Result<Url> {
    let mut url = Url::parse(text).map_err(|error| {
        FetchError::invalid(format!("{text:?} is not an absolute URL: {error}"))
    })?;
    url.set_fragment(None);
    match url.scheme() {
        _ if url.as_str().len() > MAX_URL_BYTES => {
            Err(FetchError::invalid("a URL is limited to 8 KiB"))
        }
        _ if url
            .host_str()
            .is_some_and(|host| host.contains(['"', '`', '{', '}'])) =>
        {
            Err(FetchError::invalid(format!("{text:?} has no valid host")))
        }
        "http" | "https" => Ok(url),
        other => Err(FetchError::forbidden(format!(
            "only http and https are fetched, and {other}: has no entry in the operator's [resolvers]"
        ))),
    }
}

pub fn without_password(mut url: Url) -> Url {
    // These fail only for a URL that cannot have credentials.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

/// Creates an error caused by the remote site or the network.
pub fn failure(subject: &str, cause: impl Display) -> FetchError {
    cannot_fetch(FetchErrorKind::Remote, subject, cause)
}

fn cannot_fetch(kind: FetchErrorKind, subject: &str, cause: impl Display) -> FetchError {
    FetchError::new(kind, format!("cannot fetch <{subject}>: {cause}"))
}

fn credentials_in(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
    (format!("Basic {encoded}").try_into().ok()).filter(|_| pair != ":")
}

fn redirect<T>(response: &Response<T>) -> Option<String> {
    let location = response.headers().get(LOCATION)?;
    matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308)
        .then(|| String::from_utf8_lossy(location.as_bytes()).into_owned())
}

fn follow(request: &mut FetchRequest<'_>, status: StatusCode, location: &str) -> Result<()> {
    let bad =
        |kind, cause| cannot_fetch(kind, &request.subject, format!("it redirects, and {cause}"));
    let next = (request.url.join(location)).map_err(|error| {
        bad(
            FetchErrorKind::Remote,
            format!("the target is not a valid URL: {error}"),
        )
    })?;
    let next =
        web_url(next.as_str()).map_err(|error| bad(FetchErrorKind::Forbidden, error.message))?;
    let is_made_secure = (next.scheme(), next.port(), request.url.port()) == ("https", None, None)
        && next.host() == request.url.host();
    if next.origin() != request.url.origin() && !is_made_secure {
        let kept = |name| Some((name, request.headers.get(name)?.clone()));
        let kept = [&ACCEPT, &ACCEPT_LANGUAGE].into_iter().filter_map(kept);
        request.headers = kept.map(|(name, value)| (name.clone(), value)).collect();
    }
    if status == StatusCode::SEE_OTHER {
        (request.method, request.form) = (Method::GET, None);
    }
    request.url = without_password(next);
    Ok(())
}

fn retry_after<T>(response: &Response<T>) -> Option<Duration> {
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| {
        let seconds = value.to_str().ok()?.trim().parse().map(Duration::from_secs);
        seconds.ok().or_else(|| {
            let date = SystemTime::from(Date::decode(&mut [value].into_iter()).ok()?);
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
    });
    let pause = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => asked.unwrap_or(DEFAULT_BACKOFF),
        StatusCode::SERVICE_UNAVAILABLE => asked?,
        _ => return None,
    };
    Some(pause.min(MAX_BACKOFF))
}

impl Limits {
    fn new(settings: &FetchSettings, request: &FetchRequest<'_>) -> Self {
        let own = Instant::now() + settings.fetch_timeout;
        let nearer = request.deadline.filter(|deadline| *deadline < own);
        Self {
            subject: request.subject.clone(),
            size_mib: settings.fetch_size,
            time: nearer.is_none().then_some(settings.fetch_timeout),
            deadline: nearer.unwrap_or(own),
        }
    }

    fn bytes(&self) -> u64 {
        self.size_mib.saturating_mul(1 << 20)
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn too_large(&self) -> FetchError {
        let cause = format!(
            "it exceeded the limit of {} MiB (--fetch-size)",
            self.size_mib
        );
        failure(&self.subject, cause)
    }

    fn busy(&self, pause: Duration) -> FetchError {
        let seconds = pause.as_secs_f64().ceil() as u64;
        let cause = format!("the site is busy, and asks for a retry after {seconds} s");
        cannot_fetch(FetchErrorKind::Busy(seconds), &self.subject, cause)
    }

    fn to_fetch_error(&self, error: ureq::Error) -> FetchError {
        match error {
            ureq::Error::Other(error) if error.is::<BlockedAddress>() => {
                cannot_fetch(FetchErrorKind::Forbidden, &self.subject, error)
            }
            ureq::Error::Timeout(_) => {
                let cause = match self.time.map(|timeout| timeout.as_secs_f64()) {
                    Some(time) => {
                        format!("it exceeded the time limit of {time} s (--fetch-timeout)")
                    }
                    None => "the query's time limit was reached".to_owned(),
                };
                cannot_fetch(FetchErrorKind::Timeout, &self.subject, cause)
            }
            ureq::Error::Io(error) => failure(&self.subject, error),
            other => failure(&self.subject, other),
        }
    }
}
