//! The front page, the sign-in form and the error page.

use askama::Template;
use http::{Method, StatusCode, Uri};
use valise_drive::Caller;
use valise_ingest::address::BaseUrl;

use super::Form;
use super::card::Card;
use super::layout::{Layout, with_status};
use super::links::{self, Link};
use super::paging::Pagination;
use crate::exchange::{HttpError, HttpResponse, RequestContext, Result, ServerState, blocking};

#[derive(Template)]
#[template(path = "front.html")]
struct Front<'a> {
    layout: &'a Layout,
    /// The resources shared with the caller, each with its path and what the caller may do.
    shared: Vec<(Card, Link)>,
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
    /// The host of the OpenID provider, if there is one.
    provider: Option<&'a str>,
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
    let all = blocking(|| state.drive.read(|reader| reader.shared_with(&ctx.caller)))?;
    let pages = Pagination::of(&Form::from_url(ctx), 100).of_total(all.len());
    let shared = all
        .iter()
        .skip(pages.skipped())
        .take(pages.length)
        .map(|resource| {
            let is_named = ctx
                .caller
                .user()
                .is_some_and(|user| resource.access.is_shared_with(user));
            let right = match resource.writable_by(&ctx.caller) {
                _ if ctx.caller.user().is_none() => "",
                _ if resource.is_managed_by(&ctx.caller) => "You manage it",
                true => "You may read and write",
                false if is_named => "You may read",
                false => "Public",
            };
            (
                Card::bare(&layout.links, &resource.path, resource.is_folder()),
                Link::new(links::display_path(&resource.path), "").with_note(right),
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
        &ctx.state,
        "",
        Form::from_url(ctx).get("next"),
        false,
    )
}

pub fn sign_in_again(ctx: &RequestContext, sent: &Form) -> Result {
    let response = form(
        &Layout::of(ctx)?,
        &ctx.state,
        sent.get("name"),
        sent.get("next"),
        true,
    )?;
    Ok(with_status(response, StatusCode::UNAUTHORIZED))
}

fn form(layout: &Layout, state: &ServerState, name: &str, next: &str, is_wrong: bool) -> Result {
    layout.render(&SignIn {
        layout,
        name,
        next,
        is_wrong,
        provider: state.openid.provider(),
    })
}

pub fn error_page(
    error: HttpError,
    state: &ServerState,
    caller: &Caller,
    method: &Method,
    uri: &Uri,
) -> HttpResponse {
    let page = Layout::new(&state.base, caller, uri).and_then(|layout| match error.status {
        StatusCode::UNAUTHORIZED => form(
            &layout,
            state,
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
