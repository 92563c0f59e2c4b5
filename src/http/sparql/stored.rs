//! `<file.rq>?results`: runs a stored query as the caller, with `$name=term` for its variables.

use http::StatusCode;
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use valise_drive::{DriveError, Resource};
use valise_extractors::encoding;
use valise_query::parse::walk;

use super::protocol::{QUERY_MIB, Request};
use super::{evaluate, on_query_thread, pragmas};
use crate::exchange::{HttpError, RequestContext, Result};

const MAX_VALUES: usize = 64;

pub async fn results(ctx: RequestContext, file: Resource) -> Result {
    on_query_thread(ctx, move |ctx, output| {
        let mut request = request(ctx, &file, ctx.head.uri.query().unwrap_or_default())?;
        if !request.has_explicit_format {
            request.accept = ctx.header(http::header::ACCEPT).map(str::to_owned);
        }
        evaluate::run(ctx, request, output)
    })
    .await
}

/// Reads the query in a file. `parameters` is the query string of an address.
pub(super) fn request(ctx: &RequestContext, file: &Resource, parameters: &str) -> Result<Request> {
    let mut request = Request::default();
    request.take_parameters(parameters.as_bytes())?;
    if !request.text.is_empty() {
        return Err(HttpError::bad_request(
            "a stored query cannot be given another query",
        ));
    }
    for (name, value) in form_urlencoded::parse(parameters.as_bytes()) {
        match name.strip_prefix('$') {
            Some(name) => request.values.push((name.to_owned(), value.into_owned())),
            None if [
                "results",
                "format",
                "output",
                "timeout",
                "explain",
                "inference",
                "default-graph-uri",
                "named-graph-uri",
            ]
            .contains(&&*name) => {}
            // Without its value, the query would give all rows as if they were the answer.
            None => {
                return Err(HttpError::bad_request(format!(
                    "there is no parameter {name:?}; a variable's name starts with $"
                )));
            }
        }
    }
    if request.values.len() > MAX_VALUES {
        return Err(HttpError::bad_request(format!(
            "a stored query is limited to {MAX_VALUES} values"
        )));
    }
    with_text(ctx, request, read(ctx, file)?)
}

pub(super) fn with_text(ctx: &RequestContext, request: Request, text: String) -> Result<Request> {
    let mut request = Request {
        text,
        is_stored: true,
        ..request
    };
    match pragmas::take(&mut request, &format!("{}/", ctx.state.base))? {
        true => Err(HttpError::bad_request("a stored query cannot be an update")),
        false => Ok(request),
    }
}

/// Fails if the text would not run as a stored query.
pub fn check(ctx: &RequestContext, text: String) -> Result<()> {
    evaluate::parse(ctx, &with_text(ctx, Request::default(), text)?).map(drop)
}

pub(super) fn check_local(query: &mut Query, request: &Request) -> Result<()> {
    let mut fetches = request.fetch_options.is_requested();
    walk::each_pattern(walk::pattern_of(query), &mut |pattern, _| {
        fetches |= matches!(pattern, GraphPattern::Service { .. })
    });
    match fetches {
        true => Err(HttpError::bad_request(
            "a stored query cannot fetch from the web or use SERVICE",
        )),
        false => Ok(()),
    }
}

pub fn read(ctx: &RequestContext, file: &Resource) -> Result<String> {
    let content = file
        .content
        .as_ref()
        .filter(|_| file.path.extension().as_deref() == Some("rq"));
    let content = content.ok_or_else(|| HttpError::bad_request("only a .rq file has results"))?;
    if content.size > (QUERY_MIB as u64) << 20 {
        return Err(HttpError::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a query is limited to {QUERY_MIB} MiB"),
        ));
    }
    let mut bytes = Vec::new();
    ctx.state
        .drive
        .copy_blob(&content.blob, &mut bytes)
        .map_err(|error: DriveError| error.in_file(&file.path))?;
    Ok(encoding::decode(&bytes, None).text.into_owned())
}
