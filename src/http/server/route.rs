//! From a request to its handler, and what every reply gets on the way out.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, EXPECT, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use valise_drive::Caller;

use super::{Server, health, metrics, origin, session, static_pages};
use crate::exchange::{self, HttpError, Reply, RequestBody, RequestContext, Result, WithHeader};
use crate::{dav, feed, sparql, web};

pub async fn respond(server: &Server, request: Request<Incoming>, peer: IpAddr) -> Reply {
    let (head, incoming) = request.into_parts();
    let (started, method, uri) = (Instant::now(), head.method.clone(), head.uri.clone());
    let mut body = RequestBody::new(incoming, head.headers.contains_key(EXPECT));
    let shared = origin::may_be_shared(&head);
    let (has_session, is_browser) = (
        session::secret(&head).is_some(),
        web::is_from_a_browser(&head),
    );
    let client = forwarded_for(&head).filter(|_| server.door.behind_proxy);
    let (client, mut known) = (client.unwrap_or(peer), Caller::Anonymous);
    let answer = async {
        if let Some(reply) = origin::preflight(&head) {
            return Ok(reply);
        }
        let caller = (server.door.gate.identify(&server.site, &head, client)).await?;
        known = caller.clone();
        let call = RequestContext {
            site: Arc::clone(&server.site),
            caller,
            client: super::network_of(client),
            head,
        };
        route(server, call, client, &mut body).await
    };
    let mut reply = answer.await.unwrap_or_else(|refusal| match is_browser {
        true => web::refusal(refusal, &server.site.base, &known, &method, &uri),
        false => refusal.into_reply(),
    });
    body.drain();

    let (status, time) = (reply.status().as_u16(), started.elapsed());
    let path = server.site.base.without_prefix(uri.path());
    server.metrics.count_request(path, &method, status, time);
    // A URL's parameters and the headers are left out, since they may hold secrets.
    let ms = time.as_micros() as f64 / 1e3;
    tracing::debug!(%client, user = known.name(), %method, path, status, ms, "request");

    if reply.status() == StatusCode::UNAUTHORIZED {
        // A browser would put its own dialog before our form, and could never sign out of that.
        reply = match is_browser || has_session {
            true => reply.with(WWW_AUTHENTICATE, "Cookie"),
            false => server.door.gate.challenge(reply),
        };
    }
    if shared {
        reply = origin::share(reply);
    }
    // A cache must ask each time, so that withdrawing a file holds at once.
    if !reply.headers().contains_key(CACHE_CONTROL) {
        let sharing = if has_session { "private, " } else { "" };
        reply = reply.with(CACHE_CONTROL, format!("{sharing}no-cache"));
    }
    // An uploaded page must not act as its viewer, nor XHTML that someone's triples spell in RDF/XML.
    if !reply.headers().contains_key(CONTENT_SECURITY_POLICY) {
        reply = reply.with(CONTENT_SECURITY_POLICY, "sandbox");
    }
    reply.with(X_CONTENT_TYPE_OPTIONS, "nosniff")
}

async fn route(
    server: &Server,
    call: RequestContext,
    client: IpAddr,
    body: &mut RequestBody,
) -> Result {
    if let Some(page) = web::Page::asked_for(&call) {
        return page.serve(call, body).await;
    }
    let posts = call.head.method == Method::POST;
    let reads = matches!(call.head.method, Method::GET | Method::HEAD);
    // URIQA's method, for the description of what a URL names.
    let describes = reads || call.head.method == "MGET";
    let top = call.path().split('/').find(|name| !name.is_empty());
    let exact = call.path().trim_end_matches('/');
    match (top, exact) {
        (_, "*") => Ok(dav::capabilities()),
        (_, "/sparql-auth" | "/sparql-graph-crud-auth") if call.caller.user().is_none() => {
            Err(HttpError::sign_in())
        }
        (_, "/sparql" | "/sparql-auth") => sparql::handle(call, body).await,
        (_, "/sparql-graph-crud" | "/sparql-graph-crud-auth") => {
            sparql::graph_store(call, body).await
        }
        (_, "/.well-known/void") if reads => sparql::service_description(call).await,
        (_, "/proxy/rdf") => super::proxy::handle(call, body).await,
        (_, "/changes") if reads => feed::handle(call).await,
        (Some("dataspace" | "tag"), _) if describes => sparql::user_or_tag(call).await,
        (_, "/sign-in") if posts => session::begin(server, call, client, body).await,
        (_, "/sign-out") if posts => session::end(&call),
        (_, "/health") if reads => health::report(&call.site),
        (_, "/health/live") if reads => Ok(exchange::text(StatusCode::OK, "ok")),
        (_, "/metrics") if reads => metrics::report(server, &call),
        (Some("schemas"), _) if describes => static_pages::schema(&call),
        (None, _) if reads && call.head.uri.query().is_none() => Ok(static_pages::welcome(&call)),
        (None | Some("DAV"), _) => dav::handle(call, body).await,
        _ => Err(HttpError::new(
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
