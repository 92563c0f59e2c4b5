//! The SPARQL protocol, over what the caller may read.

mod dataset;
mod evaluate;
mod guard;
mod order;
mod output;
mod protocol;
pub mod syntax_error;
mod walk;
mod xml_safe;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oxrdf::NamedNode;
use tokio::sync::Semaphore;

use crate::address::META;
use crate::exchange::{Call, Refusal, Reply, RequestBody, Result};
pub use evaluate::fresh_view;
use output::Output;
use protocol::Request;

/// The parser and the evaluator recurse. This is address space, used only as far as they go.
const STACK_BYTES: usize = 256 << 20;
/// Further queries wait their turn.
static RUNNING: Semaphore = Semaphore::const_new(64);

pub async fn handle(call: Call, body: &mut RequestBody) -> Result {
    let request = Request::read(&call, body).await?;
    answer(call, request).await
}

/// Answers with the description of a resource, under the same rules as a query for it.
pub async fn description(call: Call, resource: &NamedNode) -> Result {
    let request = Request {
        query: "CONSTRUCT WHERE { ?s ?p ?o }".to_owned(),
        default_graphs: vec![format!("{}{META}", resource.as_str())],
        ..Request::from_url(&call)?
    };
    answer(call, request).await
}

async fn answer(call: Call, request: Request) -> Result<Reply> {
    let turn = RUNNING.acquire().await.map_err(Refusal::internal)?;
    let abandoned = Arc::<AtomicBool>::default();
    let (output, reply) = Output::new(Interest(Arc::clone(&abandoned)));
    let thread = thread::Builder::new()
        .name("query".to_owned())
        .stack_size(STACK_BYTES);
    thread.spawn(move || {
        evaluate::run(&call, &request, abandoned, output);
        drop(turn);
    })?;
    reply.await
}

/// Held for as long as the client may still want the result. Dropping it stops the query.
struct Interest(Arc<AtomicBool>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
