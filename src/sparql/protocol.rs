//! Reads a query and its parameters from a GET or either kind of POST.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, StatusCode};

use crate::exchange::{Call, Refusal, RequestBody, Result};

const QUERY_MIB: usize = 1;
/// Percent-encoding can treble a query.
const FORM_MIB: usize = 4 * QUERY_MIB;

#[derive(Default)]
pub struct Request {
    pub query: String,
    pub default_graphs: Vec<String>,
    pub named_graphs: Vec<String>,
    /// As in an `Accept` header.
    pub accept: Option<String>,
    /// It can only shorten the server's limit.
    pub timeout: Option<Duration>,
}

impl Request {
    pub fn from_url(call: &Call) -> Result<Self> {
        let mut request = Self {
            accept: call.header(ACCEPT).map(str::to_owned),
            ..Self::default()
        };
        request.take_parameters(call.head.uri.query().unwrap_or_default().as_bytes())?;
        Ok(request)
    }

    pub async fn read(call: &Call, body: &mut RequestBody) -> Result<Self> {
        let mut request = Self::from_url(call)?;
        match call.head.method {
            Method::GET | Method::HEAD => {}
            Method::POST => request.take_body(call, body).await?,
            _ => {
                return Err(Refusal::not_allowed(
                    "send a query by GET or POST",
                    "GET, HEAD, POST",
                ));
            }
        }
        if request.query.is_empty() {
            return Err(Refusal::bad(
                "there is no query; with curl, send one by --data-urlencode 'query=SELECT …'",
            ));
        }
        Ok(request)
    }

    async fn take_body(&mut self, call: &Call, body: &mut RequestBody) -> Result<()> {
        let media_type = call
            .header(CONTENT_TYPE)
            .and_then(|it| it.split(';').next());
        match media_type
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase()
            .as_str()
        {
            "application/x-www-form-urlencoded" | "" => {
                self.take_parameters(&body.read(FORM_MIB, "a form with a query").await?)
            }
            "application/sparql-query" => {
                let query = String::from_utf8(body.read(QUERY_MIB, "a query").await?);
                self.take_query(query.map_err(|_| Refusal::bad("the query is not UTF-8"))?)
            }
            "application/sparql-update" => Err(no_updates()),
            other => Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format!(
                    "a query is posted as application/sparql-query or \
                     application/x-www-form-urlencoded, not as {other}"
                ),
            )),
        }
    }

    fn take_parameters(&mut self, form: &[u8]) -> Result<()> {
        // Forms send their empty fields too.
        for (name, value) in form_urlencoded::parse(form).filter(|(_, value)| !value.is_empty()) {
            let value = value.into_owned();
            match &*name {
                "query" => self.take_query(value)?,
                "update" => return Err(no_updates()),
                "default-graph-uri" => self.default_graphs.push(value),
                "named-graph-uri" => self.named_graphs.push(value),
                "format" | "output" if value != "auto" => self.accept = Some(media_types(&value)),
                "timeout" => {
                    let fault = |_| Refusal::bad("timeout is a whole number of milliseconds");
                    let timeout = Duration::from_millis(value.parse().map_err(fault)?);
                    self.timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn take_query(&mut self, query: String) -> Result<()> {
        if !self.query.is_empty() {
            return Err(Refusal::bad("the request holds more than one query"));
        }
        if query.len() > QUERY_MIB << 20 {
            let message = format!("a query is limited to {QUERY_MIB} MiB");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        self.query = query.trim_start_matches('\u{feff}').to_owned();
        Ok(())
    }
}

fn no_updates() -> Refusal {
    Refusal::new(
        StatusCode::NOT_IMPLEMENTED,
        "SPARQL Update is not supported; put an RDF file in an rdf_sink folder instead",
    )
}

/// What the `format` parameter stands for.
fn media_types(format: &str) -> String {
    let known = match format.to_ascii_lowercase().as_str() {
        "json" => "application/sparql-results+json, application/ld+json",
        "xml" => "application/sparql-results+xml, application/rdf+xml",
        "csv" => "text/csv",
        "tsv" => "text/tab-separated-values",
        "turtle" | "ttl" => "text/turtle",
        "ntriples" | "nt" => "application/n-triples",
        "jsonld" => "application/ld+json",
        // An unescaped plus in a URL arrives as a space.
        other => return other.replace(' ', "+"),
    };
    known.to_owned()
}
