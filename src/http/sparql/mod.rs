//! The SPARQL protocols, restricted to what the caller may read and write.

#[cfg(test)]
mod conformance;
mod description;
mod evaluate;
mod federation;
mod fetch;
mod for_pages;
mod graph_store;
pub mod hints;
mod pragmas;
mod protocol;
pub mod query_folder;
mod results;
pub mod stored;
mod update;

use std::thread;

use http::{Method, StatusCode};
use oxrdf::NamedNode;
use valise_ingest::address::{self, META};
use valise_query::STACK_BYTES;

use crate::exchange::{ConcurrencyLimit, HttpError, RequestBody, RequestContext, Result};
pub use evaluate::snapshot::{QuerySnapshot, fresh_view};
pub use fetch::documents::require_readable;
pub use for_pages::{Table, preview, update_for_page, with_snapshot};
pub use graph_store::handle as graph_store;
use protocol::Request;
use results::output::Output;

/// Limits concurrent queries. Further ones wait.
static RUNNING_QUERIES: ConcurrencyLimit = ConcurrencyLimit::new(64, 8);

pub async fn handle(ctx: RequestContext, body: &mut RequestBody) -> Result {
    let request = Request::read(&ctx, body).await?;
    match request.text.is_empty() {
        true if ctx.head.method == Method::POST || request.has_query_parameter => {
            Err(HttpError::bad_request(
                "there is no query; with curl, send one by --data-urlencode 'query=SELECT …'",
            ))
        }
        true => service_description(ctx).await,
        false => on_query_thread(ctx, |ctx, output| evaluate::run(ctx, request, output)).await,
    }
}

pub async fn service_description(ctx: RequestContext) -> Result {
    let request = Request::from_url(&ctx)?;
    on_query_thread(ctx, move |ctx, output| {
        description::describe(ctx, &request, output)
    })
    .await
}

/// Responds with a resource's description, under the same rules as a query for it.
pub async fn description(ctx: RequestContext, resource: &NamedNode) -> Result {
    let request = Request {
        text: "CONSTRUCT WHERE { ?s ?p ?o }".to_owned(),
        default_graphs: vec![format!("{}{META}", resource.as_str())],
        ..Request::from_url(&ctx)?
    };
    on_query_thread(ctx, |ctx, output| evaluate::run(ctx, request, output)).await
}

/// Responds with all the triples of the graphs that `choose` returns. `choose` may add warnings,
/// and runs on the query's thread, so it can fetch the graphs first.
pub async fn construct(
    ctx: RequestContext,
    media_type: String,
    choose: impl FnOnce(&RequestContext, &mut Vec<String>) -> Result<Vec<String>> + Send + 'static,
) -> Result {
    on_query_thread(ctx, move |ctx, output| {
        let request = Request {
            text: "CONSTRUCT WHERE { ?s ?p ?o }".to_owned(),
            default_graphs: choose(ctx, &mut output.warnings)?,
            accept: Some(media_type),
            ..Request::default()
        };
        evaluate::run(ctx, request, output)
    })
    .await
}

/// Runs slow work under the limit on concurrent queries.
pub async fn run_on_query_thread(
    ctx: RequestContext,
    work: impl FnOnce(&RequestContext) -> Result + Send + 'static,
) -> Result {
    on_query_thread(ctx, |ctx, output| {
        work(ctx).map(|response| output.respond_with(response))
    })
    .await
}

/// Describes a user or a tag from the descriptions that the caller may read. If none of them
/// mentions it, the response is a 404.
pub async fn user_or_tag(ctx: RequestContext) -> Result {
    let base = &ctx.state.base;
    let text = match address::decode_names(ctx.path())?.as_slice() {
        [top, name] if top == "tag" => description::about_tag(&base.tag(name), name),
        [_, name] => description::about_user(&base.user(name), name, base)?,
        _ => return Err(no_such_subject()),
    };
    let request = Request {
        text,
        ..Request::from_url(&ctx)?
    };
    on_query_thread(ctx, |ctx, output| {
        output.if_empty = Some(no_such_subject());
        evaluate::run(ctx, request, output)
    })
    .await
}

fn no_such_subject() -> HttpError {
    let message = "nothing that you may read mentions such a user or tag";
    HttpError::new(StatusCode::NOT_FOUND, message)
}

async fn on_query_thread(
    ctx: RequestContext,
    work: impl FnOnce(&RequestContext, &mut Output) -> Result<()> + Send + 'static,
) -> Result {
    let permit = RUNNING_QUERIES.acquire(&ctx).await?;
    let (mut output, response) = Output::new(&ctx);
    let thread = thread::Builder::new()
        .name("query".to_owned())
        .stack_size(STACK_BYTES);
    thread.spawn(move || {
        let outcome = work(&ctx, &mut output);
        output.finish(outcome);
        drop(permit);
    })?;
    response.await
}
