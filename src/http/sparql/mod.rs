//! The SPARQL protocols, over what the caller may read and write.

#[cfg(test)]
mod conformance;
mod description;
mod evaluate;
mod federation;
mod fetch;
mod for_pages;
mod graph_store;
mod parse;
mod protocol;
mod results;
mod rewrite;
mod update;

use std::thread;

use http::{Method, StatusCode};
use oxrdf::NamedNode;
use valise_ingest::address::{self, META};

use crate::exchange::{ConcurrencyLimit, HttpError, RequestBody, RequestContext, Result};
pub use evaluate::snapshot::{QuerySnapshot, fresh_view};
pub use fetch::documents::require_readable;
pub use for_pages::{Table, look, preview, update_for_page};
pub use graph_store::handle as graph_store;
use protocol::Request;
use results::output::Output;

/// The parser and the evaluator recurse. This is address space, used only as far as they go.
const STACK_BYTES: usize = 256 << 20;
/// Further queries wait their turn.
static RUNNING: ConcurrencyLimit = ConcurrencyLimit::new(64, 8);

pub async fn handle(call: RequestContext, body: &mut RequestBody) -> Result {
    let request = Request::read(&call, body).await?;
    match request.text.is_empty() {
        true if call.head.method == Method::POST || request.is_for_a_query => Err(HttpError::bad(
            "there is no query; with curl, send one by --data-urlencode 'query=SELECT …'",
        )),
        true => service_description(call).await,
        false => on_own_thread(call, |call, output| evaluate::run(call, request, output)).await,
    }
}

pub async fn service_description(call: RequestContext) -> Result {
    let request = Request::from_url(&call)?;
    on_own_thread(call, move |call, it| {
        description::describe(call, &request, it)
    })
    .await
}

/// Answers with the description of a resource, under the same rules as a query for it.
pub async fn description(call: RequestContext, resource: &NamedNode) -> Result {
    let request = Request {
        text: "CONSTRUCT WHERE { ?s ?p ?o }".to_owned(),
        default_graphs: vec![format!("{}{META}", resource.as_str())],
        ..Request::from_url(&call)?
    };
    on_own_thread(call, |call, output| evaluate::run(call, request, output)).await
}

/// Answers with all the triples of some graphs. `choose` names those and may add warnings. It runs
/// on the query's thread, so it can fetch them first.
pub async fn construct(
    call: RequestContext,
    media_type: String,
    choose: impl FnOnce(&RequestContext, &mut Vec<String>) -> Result<Vec<String>> + Send + 'static,
) -> Result {
    on_own_thread(call, move |call, output| {
        let request = Request {
            text: "CONSTRUCT WHERE { ?s ?p ?o }".to_owned(),
            default_graphs: choose(call, &mut output.warnings)?,
            accept: Some(media_type),
            ..Request::default()
        };
        evaluate::run(call, request, output)
    })
    .await
}

/// Runs slow work under the limit on concurrent queries.
pub async fn as_a_query(
    call: RequestContext,
    work: impl FnOnce(&RequestContext) -> Result + Send + 'static,
) -> Result {
    on_own_thread(call, |call, output| {
        work(call).map(|reply| output.reply_with(reply))
    })
    .await
}

/// Says what the descriptions that the caller may read say. One that none names does not exist.
pub async fn user_or_tag(call: RequestContext) -> Result {
    let base = &call.site.base;
    let text = match address::decode_names(call.path())?.as_slice() {
        [top, name] if top == "tag" => description::about_tag(&base.tag(name), name),
        [_, name] => description::about_user(&base.user(name), name, base)?,
        _ => return Err(no_such_subject()),
    };
    let request = Request {
        text,
        ..Request::from_url(&call)?
    };
    on_own_thread(call, |call, output| {
        output.if_empty = Some(no_such_subject());
        evaluate::run(call, request, output)
    })
    .await
}

fn no_such_subject() -> HttpError {
    let message = "nothing that you may read tells of such a user or tag";
    HttpError::new(StatusCode::NOT_FOUND, message)
}

async fn on_own_thread(
    call: RequestContext,
    work: impl FnOnce(&RequestContext, &mut Output) -> Result<()> + Send + 'static,
) -> Result {
    let turn = RUNNING.take(&call).await?;
    let (mut output, reply) = Output::new(&call);
    let thread = thread::Builder::new()
        .name("query".to_owned())
        .stack_size(STACK_BYTES);
    thread.spawn(move || {
        let outcome = work(&call, &mut output);
        output.finish(outcome);
        drop(turn);
    })?;
    reply.await
}
