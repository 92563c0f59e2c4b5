//! Routes a request to its handler, and adds the headers that every response gets.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use http::header::{
    ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_SECURITY_POLICY, EXPECT, REFERRER_POLICY,
    WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use hyper::body::Incoming;
use valise_drive::{Caller, Credential};

use super::{Server, cors, health, link, metrics, openid, session, static_pages};
use crate::exchange::{
    self, HttpError, HttpResponse, RequestBody, RequestContext, Result, WithHeader,
};
use crate::{dav, feed, sparql, web};

pub async fn respond(server: &Server, request: Request<Incoming>, peer: IpAddr) -> HttpResponse {
    let (mut head, incoming) = request.into_parts();
    join_list_headers(&mut head.headers);
    let (started, method, uri) = (Instant::now(), head.method.clone(), head.uri.clone());
    let mut body = RequestBody::new(incoming, head.headers.contains_key(EXPECT));
    let allows_cors = cors::allows_any_origin(&head);
    let (has_session, is_browser) = (
        session::secret(&head).is_some(),
        web::is_from_browser(&head),
    );
    let (is_script, allowed_origin) = (
        exchange::is_from_script(&head),
        cors::allowed_origin(&head, &server.listener.allowed_origins),
    );
    let is_link = server
        .state
        .base
        .without_prefix(uri.path())
        .starts_with(dav::LINKS);
    let client = forwarded_for(&head).filter(|_| server.listener.behind_proxy);
    let (client, mut known_caller) = (client.unwrap_or(peer), Caller::Anonymous);
    let handled = async {
        if let Some(response) = cors::preflight(&head, allowed_origin.is_some()) {
            return Ok(response);
        }
        // Through a link, an account counts for nothing, and a password is the link's.
        let caller = match is_link {
            true => Caller::Anonymous,
            false => {
                (server.listener.authenticator)
                    .authenticate(&server.state, &head, client)
                    .await?
            }
        };
        known_caller = caller.clone();
        let ctx = RequestContext {
            state: Arc::clone(&server.state),
            is_from_allowed_origin: allowed_origin.is_some() && has_token(&caller),
            caller,
            client: super::network_of(client),
            head,
        };
        match is_link {
            true => link::serve(server, ctx, client, &mut body).await,
            false => route(server, ctx, client, &mut body).await,
        }
    };
    let mut response = handled.await.unwrap_or_else(|error| match is_browser {
        _ if is_script => error.without_hint().into_response(),
        true => web::error_page(error, &server.state, &known_caller, &method, &uri),
        false => error.into_response(),
    });
    body.drain();
    if is_script && response.status() == StatusCode::SEE_OTHER {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }

    let (status, time) = (response.status().as_u16(), started.elapsed());
    let path = if is_link {
        dav::LINKS
    } else {
        server.state.base.without_prefix(uri.path())
    };
    server.metrics.count_request(path, &method, status, time);
    // The query string, the headers and a link's path are not logged, because they may contain secrets.
    let ms = time.as_micros() as f64 / 1e3;
    tracing::debug!(%client, user = known_caller.name(), %method, path, status, ms, "request");

    if response.status() == StatusCode::UNAUTHORIZED {
        // A Basic challenge would make a browser show its own dialog instead of the sign-in form,
        // with no way to sign out.
        response = match is_browser || has_session || is_script {
            true => response.with(WWW_AUTHENTICATE, "Cookie"),
            false if is_link => response.with(
                WWW_AUTHENTICATE,
                "Basic realm=\"Valise link\", charset=\"UTF-8\"",
            ),
            false => server.listener.authenticator.challenge(response),
        };
    }
    if allows_cors {
        response = cors::allow(response, "*");
    } else if let Some(origin) = allowed_origin
        .filter(|_| has_token(&known_caller) || (known_caller.user().is_none() && !is_link))
    {
        response = cors::allow(response, &origin);
    }
    if is_link {
        // Its URL is a secret, which a stored page must not pass on to the sites that it links to.
        response
            .headers_mut()
            .insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        response = response.with("x-robots-tag", "noindex");
    }
    // Caches must revalidate every time, so that revoking access takes effect immediately.
    if !response.headers().contains_key(CACHE_CONTROL) {
        let sharing = if has_session || is_link {
            "private, "
        } else {
            ""
        };
        response = response.with(CACHE_CONTROL, format!("{sharing}no-cache"));
    }
    // Neither an uploaded page nor XHTML embedded in RDF/XML may run with the viewer's credentials.
    if !response.headers().contains_key(CONTENT_SECURITY_POLICY) {
        response = response.with(CONTENT_SECURITY_POLICY, "sandbox");
    }
    response.with(X_CONTENT_TYPE_OPTIONS, "nosniff")
}

async fn route(
    server: &Server,
    ctx: RequestContext,
    client: IpAddr,
    body: &mut RequestBody,
) -> Result {
    if let Some(page) = web::Page::requested_by(&ctx) {
        return page.serve(ctx, body).await;
    }
    let posts = ctx.head.method == Method::POST;
    let reads = matches!(ctx.head.method, Method::GET | Method::HEAD);
    // MGET is URIQA's method for getting the description of a resource.
    let describes = reads || ctx.head.method == "MGET";
    let top = ctx.path().split('/').find(|name| !name.is_empty());
    let exact = ctx.path().trim_end_matches('/');
    match (top, exact) {
        (_, "*") => Ok(dav::capabilities()),
        (_, "/sparql-auth" | "/sparql-graph-crud-auth") if ctx.caller.user().is_none() => {
            Err(HttpError::sign_in())
        }
        (_, "/sparql" | "/sparql-auth") => sparql::handle(ctx, body).await,
        (_, "/sparql-graph-crud" | "/sparql-graph-crud-auth") => {
            sparql::graph_store(ctx, body).await
        }
        (_, "/.well-known/void") if reads => sparql::service_description(ctx).await,
        (_, "/proxy/rdf") => super::proxy::handle(ctx, body).await,
        (_, "/changes") if reads => feed::handle(ctx).await,
        (Some("dataspace" | "tag"), _) if describes => sparql::user_or_tag(ctx).await,
        (_, "/sign-in") if posts => session::begin(server, ctx, client, body).await,
        (_, "/sign-in/oidc") if reads => openid::begin(&ctx).await,
        (_, openid::CALLBACK) if reads => openid::finish(&ctx).await,
        (_, "/sign-out") if posts => session::end(&ctx),
        (_, "/health") if reads => health::report(&ctx.state),
        (_, "/health/live") if reads => Ok(exchange::text(StatusCode::OK, "ok")),
        (_, "/metrics") if reads => metrics::report(server, &ctx),
        (Some("schemas"), _) if describes => static_pages::schema(&ctx),
        (None, _) if reads && ctx.head.uri.query().is_none() => Ok(static_pages::welcome(&ctx)),
        (None | Some("DAV"), _) => dav::handle(ctx, body).await,
        _ => Err(HttpError::new(
            StatusCode::NOT_FOUND,
            "nothing is at this address; files are under /DAV/home/, and queries go to /sparql",
        )),
    }
}

/// A list may be sent on several lines, which mean the same as one line with commas.
fn join_list_headers(headers: &mut HeaderMap) {
    for name in [ACCEPT, ACCEPT_ENCODING] {
        let lines = || headers.get_all(&name).iter().map(HeaderValue::as_bytes);
        if lines().count() > 1
            && let Ok(joined) = HeaderValue::from_bytes(&Vec::from_iter(lines()).join(&b','))
        {
            headers.insert(name, joined);
        }
    }
}

fn has_token(caller: &Caller) -> bool {
    caller
        .user()
        .is_some_and(|user| matches!(user.credential, Credential::Token { .. }))
}

/// Returns the address that the nearest proxy appended. Earlier ones come from the client and
/// cannot be trusted.
fn forwarded_for(head: &Parts) -> Option<IpAddr> {
    let line = head.headers.get_all("x-forwarded-for").iter().next_back()?;
    line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
}
