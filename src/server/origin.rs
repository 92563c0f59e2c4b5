//! Pages on other sites may read what is public, and do nothing else.

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_METHOD,
    AUTHORIZATION, ORIGIN,
};
use http::request::Parts;
use http::{Method, StatusCode};

use crate::address;
use crate::exchange::{self, Call, Refusal, Reply, Result, WithHeader};

pub fn preflight(head: &Parts) -> Option<Reply> {
    let asks =
        head.method == Method::OPTIONS && head.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD);
    asks.then(|| {
        exchange::empty(StatusCode::NO_CONTENT)
            .with(ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD, POST, PROPFIND")
            .with(
                ACCESS_CONTROL_ALLOW_HEADERS,
                "Accept, Content-Type, Depth, Prefer, Range",
            )
            .with(ACCESS_CONTROL_MAX_AGE, "86400")
    })
}

pub fn may_be_shared(head: &Parts) -> bool {
    !head.headers.contains_key(AUTHORIZATION)
}

pub fn share(reply: Reply) -> Reply {
    reply.with(ACCESS_CONTROL_ALLOW_ORIGIN, "*").with(
        ACCESS_CONTROL_EXPOSE_HEADERS,
        "Content-Range, ETag, Link, Retry-After, Valise-Pending",
    )
}

/// A browser adds its user's password to what any page sends, so a write must come from ours.
pub fn require_ours(call: &Call) -> Result<()> {
    let ours = match (call.header("sec-fetch-site"), call.header(ORIGIN)) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => address::split_url(origin)
            .is_some_and(|(host, _)| call.site.base.is_our_host(host, call.host())),
        (None, None) => true,
    };
    let refusal = || {
        Refusal::new(
            StatusCode::FORBIDDEN,
            "a page on another site may not write here",
        )
    };
    ours.then_some(()).ok_or_else(refusal)
}
