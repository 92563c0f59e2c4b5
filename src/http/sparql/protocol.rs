//! Reads a query or an update, and its parameters, from a GET or any kind of POST.

use std::time::Duration;

use http::header::ACCEPT;
use http::{Method, StatusCode};

use super::fetch::options::FetchOptions;
use super::results::spreadsheet;
use crate::exchange::{HttpError, RequestBody, RequestContext, Result};

pub const QUERY_MIB: usize = 1;
/// Updates have a higher limit because they may carry data.
const UPDATE_MIB: usize = 16;
/// Percent-encoding can triple the size of a text.
const FORM_MIB: usize = 3 * UPDATE_MIB;

#[derive(Default)]
pub struct Request {
    pub text: String,
    /// Whether the text was sent as an update rather than as a query.
    pub is_update: bool,
    /// Whether the request has a `query` parameter, even an empty one.
    pub has_query_parameter: bool,
    pub default_graphs: Vec<String>,
    pub named_graphs: Vec<String>,
    /// The graph whose axioms apply, if inference is wanted.
    pub ontology: Option<String>,
    /// Whether the default graphs came as `using-graph-uri`, which says only what an update reads.
    pub has_using_graphs: bool,
    /// The acceptable media types, in the syntax of an `Accept` header.
    pub accept: Option<String>,
    /// Whether `accept` comes from Virtuoso's `format` parameter, which applies to any kind of
    /// result.
    pub has_explicit_format: bool,
    pub is_spreadsheet: bool,
    /// Whether the query's plan is wanted instead of its result.
    pub is_explained: bool,
    /// The requested timeout, which can only shorten the server's limit.
    pub timeout: Option<Duration>,
    pub fetch_options: FetchOptions,
    /// The names and values of a stored query's parameters.
    pub values: Vec<(String, String)>,
    /// Whether it is a stored query, which others may have written, and so must not reach the web.
    pub is_stored: bool,
}

impl Request {
    pub fn from_url(ctx: &RequestContext) -> Result<Self> {
        let mut request = Self {
            accept: ctx.header(ACCEPT).map(str::to_owned),
            ..Self::default()
        };
        request.take_parameters(ctx.head.uri.query().unwrap_or_default().as_bytes())?;
        Ok(request)
    }

    pub async fn read(ctx: &RequestContext, body: &mut RequestBody) -> Result<Self> {
        let mut request = Self::from_url(ctx)?;
        match ctx.head.method {
            Method::GET | Method::HEAD => {}
            Method::POST => request.take_body(ctx, body).await?,
            _ => {
                return Err(HttpError::not_allowed(
                    "send a query by GET or POST, and an update by POST",
                    "GET, HEAD, POST",
                ));
            }
        }
        Ok(request)
    }

    pub fn take_format(&mut self, format: &str) {
        self.is_spreadsheet = format.eq_ignore_ascii_case(spreadsheet::FORMAT);
        if !format.eq_ignore_ascii_case("auto") {
            (self.accept, self.has_explicit_format) = (Some(media_types(format)), true);
        }
    }

    pub fn take_ontology(&mut self, name: String) -> Result<()> {
        match *self.ontology.get_or_insert_with(|| name.clone()) == name {
            true => Ok(()),
            false => Err(HttpError::bad_request(
                "inference takes one graph; to use several files, name their folder",
            )),
        }
    }

    async fn take_body(&mut self, ctx: &RequestContext, body: &mut RequestBody) -> Result<()> {
        let text = |bytes| {
            String::from_utf8(bytes)
                .map_err(|_| HttpError::bad_request("the request's body is not UTF-8"))
        };
        match ctx.media_type().as_str() {
            "application/x-www-form-urlencoded" | "" => {
                // Only signed-in users can send updates, so only they need the higher limit.
                let limit = ctx.caller.user().map_or(4 * QUERY_MIB, |_| FORM_MIB);
                self.take_parameters(&body.read(limit, "a form with a query").await?)
            }
            "application/sparql-query" => {
                self.take_text(text(body.read(QUERY_MIB, "a query").await?)?, false)
            }
            "application/sparql-update" => {
                ctx.require_writer()?;
                self.take_text(text(body.read(UPDATE_MIB, "an update").await?)?, true)
            }
            other => Err(HttpError::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                format!(
                    "post application/sparql-query, application/sparql-update or \
                     application/x-www-form-urlencoded, not {other}"
                ),
            )),
        }
    }

    pub fn take_parameters(&mut self, form: &[u8]) -> Result<()> {
        for (name, value) in form_urlencoded::parse(form) {
            self.has_query_parameter |= name == "query";
            self.has_using_graphs |= name == "using-graph-uri" && !value.is_empty();
            let value = value.into_owned();
            match &*name {
                // HTML forms also submit their empty fields.
                _ if value.is_empty() => {}
                "query" | "update" => self.take_text(value, name == "update")?,
                "default-graph-uri" | "using-graph-uri" => self.default_graphs.push(value),
                "named-graph-uri" | "using-named-graph-uri" => self.named_graphs.push(value),
                "inference" => self.take_ontology(value)?,
                "format" | "output" => self.take_format(&value),
                "explain" => {
                    self.is_explained = match value.as_str() {
                        "true" | "on" => true,
                        "false" | "off" => false,
                        _ => return Err(HttpError::bad_request("explain must be true or false")),
                    }
                }
                "should-sponge" => self.fetch_options.take_should_sponge(&value)?,
                "timeout" => {
                    let error = |_| {
                        HttpError::bad_request("timeout must be a whole number of milliseconds")
                    };
                    let timeout = Duration::from_millis(value.parse().map_err(error)?);
                    self.timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn take_text(&mut self, text: String, is_update: bool) -> Result<()> {
        if !self.text.is_empty() {
            return Err(HttpError::bad_request(
                "the request holds more than one query",
            ));
        }
        let (what, limit) = match is_update {
            true => ("an update", UPDATE_MIB),
            false => ("a query", QUERY_MIB),
        };
        if text.len() > limit << 20 {
            let message = format!("{what} is limited to {limit} MiB");
            return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        (self.text, self.is_update) = (text.trim_start_matches('\u{feff}').to_owned(), is_update);
        Ok(())
    }
}

/// Returns the media types that a value of the `format` parameter stands for.
fn media_types(format: &str) -> String {
    // An unescaped plus in a URL arrives as a space.
    let format = format.to_ascii_lowercase().replace(' ', "+");
    let known = match format.as_str() {
        "json" => "application/sparql-results+json, application/ld+json",
        "xml" => "application/sparql-results+xml, application/rdf+xml",
        "csv" | spreadsheet::FORMAT => "text/csv",
        "tsv" => "text/tab-separated-values",
        "html" => "text/html",
        "turtle" | "ttl" | "n3" => "text/turtle",
        "ntriples" | "nt" => "application/n-triples",
        "nquads" => "application/n-quads",
        "trig" => "application/trig",
        "rdf" | "rdf+xml" | "rdf/xml" => "application/rdf+xml",
        "jsonld" | "json-ld" => "application/ld+json",
        _ => return format,
    };
    known.to_owned()
}
