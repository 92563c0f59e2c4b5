//! The one client through which the server reaches the web, with the guard and the limits.

mod backoff;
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
};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use url::Url;
use valise_system::crypto;

pub use backoff::Backoff;
pub use error::{ErrorKind, FetchError, Result};
pub use guard::Allowed;
pub use proxy::Proxy;
pub use response::FetchResponse;
pub use settings::FetchSettings;

use guard::{Barred, Guard};

const MOST_REDIRECTS: usize = 10;
/// Of a request that a site has told to come back later.
const MOST_RETRIES: usize = 2;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const LONGEST_URL: usize = 8 << 10;

pub struct Fetcher {
    settings: FetchSettings,
    guard: Guard,
    agent: Agent,
    /// Those that sites have asked for.
    pub pauses: Backoff,
}

/// Is asked before each request, redirects too, and may wait or refuse.
pub type RequestHook<'a> = &'a (dyn Fn(&Url) -> Result<()> + Sync);

#[derive(Clone)]
pub struct FetchRequest<'a> {
    pub method: Method,
    pub url: Url,
    /// What messages call it, since `url` may hold a key.
    pub subject: String,
    /// Past a redirect to another origin, only those that negotiate are sent.
    pub headers: HeaderMap,
    /// Headers that are sent to one URL only.
    pub conditions: Option<(Url, HeaderMap)>,
    pub form: Option<String>,
    pub proxy: Option<&'a Proxy>,
    /// It can only shorten the time limit.
    pub deadline: Option<Instant>,
    pub escort: Option<RequestHook<'a>>,
}

/// What one order is held to.
struct Limits {
    subject: String,
    size_mib: u64,
    /// `None` where the caller's deadline is the nearer.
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
            escort: None,
        }
    }
}

impl Fetcher {
    pub fn new(settings: FetchSettings) -> Self {
        let guard = Guard(settings.allow_fetch.clone());
        let connector = DefaultConnector::default();
        Self {
            agent: Agent::with_parts(agent_config().build(), connector, guard.clone()),
            settings,
            guard,
            pauses: Backoff::default(),
        }
    }

    pub fn require_on(&self) -> Result<()> {
        match self.settings.no_fetch {
            true => Err(FetchError::forbidden(
                "this server fetches nothing from the web, as the operator has set --no-fetch",
            )),
            false => Ok(()),
        }
    }

    /// Follows redirects, and waits out a `Retry-After` that the time limit leaves room for.
    pub fn fetch(&self, mut order: FetchRequest<'_>) -> Result<FetchResponse> {
        self.require_on()?;
        let mut limits = Limits::new(&self.settings, &order);
        if let Some(credentials) = credentials_in(&order.url) {
            order.headers.entry(AUTHORIZATION).or_insert(credentials);
        }
        order.url = without_password(order.url);
        let (mut redirects, mut retries) = (0, 0);
        loop {
            let escorted_from = Instant::now();
            order.escort.map_or(Ok(()), |escort| escort(&order.url))?;
            limits.deadline += escorted_from.elapsed();
            self.wait_out_pause(&order.url, &limits)?;
            let response = (self.send(&order, &limits)).map_err(|it| limits.explain(it))?;
            if let Some(pause) = pause_asked(&response) {
                let _ = self.pauses.begin(&order.url, pause);
                retries += 1;
                if retries > MOST_RETRIES {
                    return Err(limits.busy(pause));
                }
            } else if let Some(location) = redirect(&response) {
                redirects += 1;
                if redirects > MOST_REDIRECTS {
                    let cause = format!("it passed the limit of {MOST_REDIRECTS} redirects");
                    return Err(failure(&order.subject, cause));
                }
                follow(&mut order, response.status(), &location)?;
            } else {
                return Ok(FetchResponse::new(response, order.url, limits));
            }
        }
    }

    fn wait_out_pause(&self, url: &Url, limits: &Limits) -> Result<()> {
        let pause = self.pauses.left(url);
        if !pause.is_zero() && pause >= limits.time_left() {
            return Err(limits.busy(pause));
        }
        thread::sleep(pause);
        Ok(())
    }

    fn send(
        &self,
        order: &FetchRequest<'_>,
        limits: &Limits,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        // The library takes no time at all for no limit.
        let time = limits.time_left().max(Duration::from_millis(1));
        let agent = match order.proxy {
            Some(proxy) => {
                let timeout = NextTimeout {
                    after: time.into(),
                    ..NextTimeout::default()
                };
                proxy.agent(&self.guard, &order.url, timeout)?
            }
            None => self.agent.clone(),
        };
        let mut request = Request::builder()
            .method(&order.method)
            .uri(order.url.as_str())
            .header(ACCEPT_ENCODING, "gzip");
        let conditions = order.conditions.iter().filter(|it| it.0 == order.url);
        for (name, value) in order.headers.iter().chain(conditions.flat_map(|it| &it.1)) {
            request = request.header(name, value);
        }
        match &order.form {
            Some(form) => {
                let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
                run(&agent, request.body(form.as_str())?, time)
            }
            None => run(&agent, request.body(())?, time),
        }
    }
}

fn run(
    agent: &Agent,
    request: Request<impl ureq::AsSendBody>,
    time: Duration,
) -> Result<Response<ureq::Body>, ureq::Error> {
    let request = agent.configure_request(request);
    agent.run(request.timeout_global(Some(time)).build())
}

/// Redirects are the caller's to follow, since they could lead a password elsewhere.
pub fn client_config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crypto::provider());
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .max_redirects(0)
        .user_agent(concat!("Valise/", env!("CARGO_PKG_VERSION")))
}

/// A proxy from the environment would resolve names where the guard cannot see.
fn agent_config() -> ConfigBuilder<AgentScope> {
    client_config().proxy(None)
}

/// Without its fragment.
pub fn web_url(text: &str) -> Result<Url> {
    let mut url = Url::parse(text).map_err(|error| {
        FetchError::invalid(format!("{text:?} is not an absolute URL: {error}"))
    })?;
    url.set_fragment(None);
    match url.scheme() {
        _ if url.as_str().len() > LONGEST_URL => {
            Err(FetchError::invalid("a URL is limited to 8 KiB"))
        }
        _ if url
            .host_str()
            .is_some_and(|it| it.contains(['"', '`', '{', '}'])) =>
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
    // These fail only for a URL that can have neither.
    let _ = (url.set_username(""), url.set_password(None));
    url
}

/// The site's fault, or the network's.
pub fn failure(subject: &str, cause: impl Display) -> FetchError {
    unfetched(ErrorKind::ServerState, subject, cause)
}

fn unfetched(kind: ErrorKind, subject: &str, cause: impl Display) -> FetchError {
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

fn follow(order: &mut FetchRequest<'_>, status: StatusCode, location: &str) -> Result<()> {
    let bad = |kind, cause| unfetched(kind, &order.subject, format!("it redirects, and {cause}"));
    let next = (order.url.join(location))
        .map_err(|error| bad(ErrorKind::ServerState, format!("that is no URL: {error}")))?;
    let next = web_url(next.as_str()).map_err(|it| bad(ErrorKind::Forbidden, it.message))?;
    let is_made_secure = (next.scheme(), next.port(), order.url.port()) == ("https", None, None)
        && next.host() == order.url.host();
    if next.origin() != order.url.origin() && !is_made_secure {
        let kept = |name| Some((name, order.headers.get(name)?.clone()));
        let kept = [&ACCEPT, &ACCEPT_LANGUAGE].into_iter().filter_map(kept);
        order.headers = kept.map(|(name, value)| (name.clone(), value)).collect();
    }
    if status == StatusCode::SEE_OTHER {
        (order.method, order.form) = (Method::GET, None);
    }
    order.url = without_password(next);
    Ok(())
}

fn pause_asked<T>(response: &Response<T>) -> Option<Duration> {
    let asked = response.headers().get(RETRY_AFTER).and_then(|value| {
        let seconds = value.to_str().ok()?.trim().parse().map(Duration::from_secs);
        seconds.ok().or_else(|| {
            let date = SystemTime::from(Date::decode(&mut [value].into_iter()).ok()?);
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
    });
    let pause = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => asked.unwrap_or(USUAL_PAUSE),
        StatusCode::SERVICE_UNAVAILABLE => asked?,
        _ => return None,
    };
    Some(pause.min(LONGEST_PAUSE))
}

impl Limits {
    fn new(settings: &FetchSettings, order: &FetchRequest<'_>) -> Self {
        let own = Instant::now() + settings.fetch_timeout;
        let nearer = order.deadline.filter(|it| *it < own);
        Self {
            subject: order.subject.clone(),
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
            "it passed the limit of {} MiB (--fetch-size)",
            self.size_mib
        );
        failure(&self.subject, cause)
    }

    fn busy(&self, pause: Duration) -> FetchError {
        let seconds = pause.as_secs_f64().ceil() as u64;
        let cause = format!("the site is busy, and asks to be left alone for {seconds} s");
        unfetched(ErrorKind::Busy(seconds), &self.subject, cause)
    }

    fn explain(&self, error: ureq::Error) -> FetchError {
        match error {
            ureq::Error::Other(error) if error.is::<Barred>() => {
                unfetched(ErrorKind::Forbidden, &self.subject, error)
            }
            ureq::Error::Timeout(_) => {
                let cause = match self.time.map(|it| it.as_secs_f64()) {
                    Some(time) => format!("it passed the time limit of {time} s (--fetch-timeout)"),
                    None => "the query's time limit was reached".to_owned(),
                };
                unfetched(ErrorKind::Timeout, &self.subject, cause)
            }
            ureq::Error::Io(error) => failure(&self.subject, error),
            other => failure(&self.subject, other),
        }
    }
}
