//! CORS. Pages on other sites may read public data, and nothing else.

use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_METHOD,
    AUTHORIZATION,
};
use http::request::Parts;
use http::{Method, StatusCode};

use crate::exchange::{self, HttpResponse, WithHeader};

pub fn preflight(head: &Parts) -> Option<HttpResponse> {
    let asks =
        head.method == Method::OPTIONS && head.headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD);
    asks.then(|| {
        exchange::empty(StatusCode::NO_CONTENT)
            .with(ACCESS_CONTROL_ALLOW_METHODS, "GET, HEAD, POST, PROPFIND")
            .with(
                ACCESS_CONTROL_ALLOW_HEADERS,
                "Accept, Content-Type, Depth, If-None-Match, Last-Event-ID, Prefer, Range",
            )
            .with(ACCESS_CONTROL_MAX_AGE, "86400")
    })
}

pub fn allows_any_origin(head: &Parts) -> bool {
    !head.headers.contains_key(AUTHORIZATION) && super::session::secret(head).is_none()
}

pub fn allow_any_origin(response: HttpResponse) -> HttpResponse {
    response.with(ACCESS_CONTROL_ALLOW_ORIGIN, "*").with(
        ACCESS_CONTROL_EXPOSE_HEADERS,
        "Content-Range, ETag, Link, Retry-After, Valise-Pending, Valise-Warning",
    )
}
