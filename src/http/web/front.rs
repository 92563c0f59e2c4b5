//! The front page, the sign-in form and the error page.

use askama::Template;
use http::{Method, StatusCode, Uri};
use valise_drive::Caller;
use valise_ingest::address::BaseUrl;

use super::card::Card;
use super::layout::{Layout, with_status};
use super::paging::Pagination;
use super::{Form, links};
use crate::exchange::{HttpError, HttpResponse, RequestContext, Result, blocking};

#[derive(Template)]
#[template(path = "front.html")]
struct Front<'a> {
    layout: &'a Layout,
    /// The resources shared with the caller, each with its path.
    shared: Vec<(Card, String)>,
    pages: Pagination,
    base: &'a BaseUrl,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    layout: &'a Layout,
    name: &'a str,
    next: &'a str,
    is_wrong: bool,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    layout: &'a Layout,
    title: &'a str,
    message: &'a str,
}

pub fn show(ctx: &RequestContext) -> Result {
    let (layout, state) = (&Layout::of(ctx)?, &ctx.state);
    let all = blocking(|| state.indexer.shared_with(&ctx.caller))?;
    let pages = Pagination::of(&Form::from_url(ctx), 100).of_total(all.len());
    let shared = all.iter().skip(pages.skipped()).take(pages.length);
    let shared = shared.map(|resource| {
        (
            Card::bare(&layout.links, &resource.path, resource.is_folder),
            links::display_path(&resource.path),
        )
    });
    let (shared, base) = (shared.collect(), &state.base);
    layout.render(&Front {
        layout,
        shared,
        pages,
        base,
    })
}

pub fn sign_in(ctx: &RequestContext) -> Result {
    form(
        &Layout::of(ctx)?,
        "",
        Form::from_url(ctx).get("next"),
        false,
    )
}

pub fn sign_in_again(ctx: &RequestContext, sent: &Form) -> Result {
    let response = form(&Layout::of(ctx)?, sent.get("name"), sent.get("next"), true)?;
    Ok(with_status(response, StatusCode::UNAUTHORIZED))
}

fn form(layout: &Layout, name: &str, next: &str, is_wrong: bool) -> Result {
    layout.render(&SignIn {
        layout,
        name,
        next,
        is_wrong,
    })
}

pub fn error_page(
    error: HttpError,
    base: &BaseUrl,
    caller: &Caller,
    method: &Method,
    uri: &Uri,
) -> HttpResponse {
    let page = Layout::new(base, caller, uri).and_then(|layout| match error.status {
        StatusCode::UNAUTHORIZED => form(
            &layout,
            "",
            if method == Method::GET {
                &layout.here
            } else {
                ""
            },
            false,
        ),
        status => layout.render(&ErrorPage {
            layout: &layout,
            title: match status {
                StatusCode::NOT_FOUND => "Not found",
                StatusCode::FORBIDDEN => "Not allowed",
                _ => "That did not work",
            },
            message: &error.message,
        }),
    });
    let status = error.status;
    page.map_or_else(HttpError::into_response, |page| {
        error.add_headers_to(with_status(page, status))
    })
}
