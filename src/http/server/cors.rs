//! CORS. Pages on other sites may read public data. Those on the operator's allowed origins may also
//! do all that a token allows. None can use the viewer's own session or password.

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, ORIGIN, VARY,
};
use http::request::Parts;
use http::{Method, StatusCode};

use crate::exchange::{self, HttpResponse, WithHeader};

const EXPOSED: &str = "Content-Disposition, Content-Range, ETag, Link, Location, Lock-Token, Retry-After, Tus-Resumable, \
    Upload-Length, Upload-Offset, Valise-Pending, Valise-Warning";

/// Returns the request's origin, if it is one of `allowed`.
pub fn allowed_origin(head: &Parts, allowed: &[String]) -> Option<String> {
    let origin = head.headers.get(ORIGIN)?;
    allowed.iter().find(|allowed| origin == *allowed).cloned()
}

pub fn preflight(head: &Parts, is_allowed_origin: bool) -> Option<HttpResponse> {
    let asked = |name| {
        head.headers
            .get(name)
            .and_then(|value: &http::HeaderValue| value.to_str().ok())
    };
    let method = asked(ACCESS_CONTROL_REQUEST_METHOD).filter(|_| head.method == Method::OPTIONS)?;
    let (methods, headers, seconds) = match is_allowed_origin {
        true => (
            method,
            asked(ACCESS_CONTROL_REQUEST_HEADERS).unwrap_or_default(),
            "600",
        ),
        false => (
            "GET, HEAD, POST, PROPFIND",
            "Accept, Content-Type, Depth, If-None-Match, Last-Event-ID, Prefer, Range",
            "86400",
        ),
    };
    let response =
        exchange::empty(StatusCode::NO_CONTENT).with(ACCESS_CONTROL_ALLOW_METHODS, methods);
    Some(
        response
            .with(ACCESS_CONTROL_ALLOW_HEADERS, headers)
            .with(ACCESS_CONTROL_MAX_AGE, seconds),
    )
}

pub fn allows_any_origin(head: &Parts) -> bool {
    !head.headers.contains_key(AUTHORIZATION) && super::session::secret(head).is_none()
}

pub fn allow(response: HttpResponse, origin: &str) -> HttpResponse {
    let response = if origin == "*" {
        response
    } else {
        response.with(VARY, "Origin")
    };
    response
        .with(ACCESS_CONTROL_ALLOW_ORIGIN, origin)
        .with(ACCESS_CONTROL_EXPOSE_HEADERS, EXPOSED)
}
