//! From a request to its handler, and what every reply gets on the way out.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::header::{CACHE_CONTROL, EXPECT, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;

use super::{Server, metrics, origin, pages};
use crate::exchange::{self, Call, Refusal, Reply, RequestBody, Result, WithHeader};
use crate::{dav, feed, sparql};

pub async fn respond(server: &Server, request: Request<Incoming>, peer: IpAddr) -> Reply {
    let (head, incoming) = request.into_parts();
    let (started, method, uri) = (Instant::now(), head.method.clone(), head.uri.clone());
    let mut body = RequestBody::new(incoming, head.headers.contains_key(EXPECT));
    let shared = origin::may_be_shared(&head);
    let client = forwarded_for(&head).filter(|_| server.door.behind_proxy);
    let (client, mut user) = (client.unwrap_or(peer), None);
    let answer = async {
        if let Some(reply) = origin::preflight(&head) {
            return Ok(reply);
        }
        let caller = (server.door.gate.identify(&server.site, &head, client)).await?;
        user = caller.name().map(str::to_owned);
        let call = Call {
            site: Arc::clone(&server.site),
            caller,
            client: super::network_of(client),
            head,
        };
        route(server, call, &mut body).await
    };
    let mut reply = answer.await.unwrap_or_else(Refusal::into_reply);
    body.drain();

    let (status, time) = (reply.status().as_u16(), started.elapsed());
    let path = server.site.base.without_prefix(uri.path());
    server.metrics.count_request(path, &method, status, time);
    // A URL's parameters and the headers are left out, since they may hold secrets.
    let ms = time.as_micros() as f64 / 1e3;
    tracing::debug!(%client, user, %method, path, status, ms, "request");

    if reply.status() == StatusCode::UNAUTHORIZED {
        reply = server.door.gate.challenge(reply);
    }
    if shared {
        reply = origin::share(reply);
    }
    // A cache must ask each time, so that withdrawing a file holds at once.
    reply
        .with(CACHE_CONTROL, "no-cache")
        .with(X_CONTENT_TYPE_OPTIONS, "nosniff")
}

async fn route(server: &Server, call: Call, body: &mut RequestBody) -> Result {
    let reads = matches!(call.head.method, Method::GET | Method::HEAD);
    let top = call.path().split('/').find(|name| !name.is_empty());
    let exact = call.path().trim_end_matches('/');
    match (top, exact) {
        (_, "*") => Ok(dav::capabilities()),
        (_, "/sparql-auth" | "/sparql-graph-crud-auth") if call.caller.user().is_none() => {
            Err(Refusal::sign_in())
        }
        (_, "/sparql" | "/sparql-auth") => sparql::handle(call, body).await,
        (_, "/sparql-graph-crud" | "/sparql-graph-crud-auth") => {
            sparql::graph_store(call, body).await
        }
        (_, "/.well-known/void") if reads => sparql::service_description(call).await,
        (_, "/changes") if reads => feed::handle(call).await,
        (Some("dataspace" | "tag"), _) if reads => sparql::user_or_tag(call).await,
        (_, "/health") if reads => Ok(exchange::text(StatusCode::OK, "ok")),
        (_, "/metrics") if reads => metrics::report(server, &call),
        (Some("schemas"), _) if reads => pages::schema(&call),
        (None, _) if reads && call.head.uri.query().is_none() => Ok(pages::welcome(&call)),
        (None | Some("DAV"), _) => dav::handle(call, body).await,
        _ => Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "nothing is at this address; files are under /DAV/home/, and queries go to /sparql",
        )),
    }
}

/// The address that the nearest proxy added. Those before it are the client's own word.
fn forwarded_for(head: &Parts) -> Option<IpAddr> {
    let line = head.headers.get_all("x-forwarded-for").iter().next_back()?;
    line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
}
