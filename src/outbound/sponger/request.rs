//! The options of a Sponger request: what to fetch, how, and into which graph.

use std::time::{Duration, Instant};

use http::header::{
    ACCEPT_ENCODING, CONNECTION, CONTENT_LENGTH, EXPECT, HOST, RANGE, TE, TRANSFER_ENCODING,
    UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::fetch::{FetchError, Proxy, RequestHook, Result};

const ACCEPT_RDF_FIRST: &str = "text/turtle, application/n-triples;q=0.9, application/rdf+xml;q=0.9, \
    application/trig;q=0.8, application/n-quads;q=0.8, application/ld+json;q=0.7, \
    text/html;q=0.5, application/xhtml+xml;q=0.5, */*;q=0.2";
/// Callers may not set these headers, which would change where a request goes or how much of the
/// response is the content.
const RESERVED_HEADERS: [HeaderName; 9] = [
    HOST,
    CONNECTION,
    CONTENT_LENGTH,
    TRANSFER_ENCODING,
    TE,
    UPGRADE,
    EXPECT,
    ACCEPT_ENCODING,
    RANGE,
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum FetchMethod {
    #[default]
    Get,
    /// URIQA's request for a description.
    Mget,
    MgetThenGet,
}

#[derive(Clone)]
pub struct SpongeRequest<'a> {
    pub iri: String,
    pub graph: TargetGraph,
    /// Whether to contact the site even if the copy is fresh.
    pub replaces: bool,
    /// The maximum age at which a copy counts as fresh.
    pub refresh: Option<Duration>,
    pub verb: FetchMethod,
    pub accept: &'static str,
    /// The caller's extra headers. A copy fetched with any never counts as fresh.
    pub headers: HeaderMap,
    pub proxy: Option<Proxy>,
    pub deadline: Option<Instant>,
    pub hook: Option<RequestHook<'a>>,
    pub is_unread: bool,
}

/// The graph that a fetched document is listed under.
#[derive(Clone)]
pub enum TargetGraph {
    /// The graph is named after the IRI, unless the folder has an `rdf_graph`.
    Unstated,
    /// A graph that holds one document, whichever URL it is fetched from.
    Whole(String),
    /// A graph that several documents share.
    Part(String),
}

impl SpongeRequest<'_> {
    pub fn new(iri: &str, graph: TargetGraph) -> Self {
        Self {
            iri: iri.to_owned(),
            graph,
            replaces: false,
            refresh: None,
            verb: FetchMethod::Get,
            accept: ACCEPT_RDF_FIRST,
            headers: HeaderMap::new(),
            proxy: None,
            deadline: None,
            hook: None,
            is_unread: false,
        }
    }
}

impl TargetGraph {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Unstated => None,
            Self::Whole(name) | Self::Part(name) => Some(name),
        }
    }
}

/// Parses `Name: value` lines into headers.
pub fn headers<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<HeaderMap> {
    let lines = texts.into_iter().flat_map(str::lines);
    let mut headers = HeaderMap::new();
    for line in lines.filter(|line| !line.trim().is_empty()) {
        let parts = line.split_once(':').and_then(|(name, value)| {
            let name = name.trim().parse::<HeaderName>().ok()?;
            Some((name, HeaderValue::from_str(value.trim()).ok()?))
        });
        let (name, value) =
            parts.ok_or_else(|| FetchError::invalid("a header must have the form Name: value"))?;
        if RESERVED_HEADERS.contains(&name) {
            return Err(FetchError::invalid(format!(
                "the header {name} cannot be set"
            )));
        }
        (headers.try_append(name, value))
            .map_err(|_| FetchError::invalid("there are too many headers"))?;
    }
    Ok(headers)
}
