//! The front page, the sign-in form, and the page for a refusal.

use askama::Template;
use http::{Method, StatusCode, Uri};
use valise_drive::Caller;
use valise_ingest::address::BaseUrl;

use super::card::Card;
use super::frame::{Frame, with_status};
use super::paging::Pages;
use super::{Form, links};
use crate::exchange::{HttpError, Reply, RequestContext, Result, blocking};

#[derive(Template)]
#[template(path = "front.html")]
struct Front<'a> {
    frame: &'a Frame,
    /// Each with where it is.
    shared: Vec<(Card, String)>,
    pages: Pages,
    base: &'a BaseUrl,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    frame: &'a Frame,
    name: &'a str,
    next: &'a str,
    is_wrong: bool,
}

#[derive(Template)]
#[template(path = "refusal.html")]
struct Refused<'a> {
    frame: &'a Frame,
    title: &'a str,
    message: &'a str,
}

pub fn show(call: &RequestContext) -> Result {
    let (frame, site) = (&Frame::of(call)?, &call.site);
    let all = blocking(|| site.indexer.shared_with(&call.caller))?;
    let pages = Pages::of(&Form::in_url(call), 100).of_total(all.len());
    let shared = all.iter().skip(pages.skipped()).take(pages.length);
    let shared = shared.map(|it| {
        (
            Card::bare(&frame.links, &it.path, it.is_folder),
            links::place(&it.path),
        )
    });
    let (shared, base) = (shared.collect(), &site.base);
    frame.render(&Front {
        frame,
        shared,
        pages,
        base,
    })
}

pub fn sign_in(call: &RequestContext) -> Result {
    form(&Frame::of(call)?, "", Form::in_url(call).get("next"), false)
}

pub fn sign_in_again(call: &RequestContext, sent: &Form) -> Result {
    let reply = form(&Frame::of(call)?, sent.get("name"), sent.get("next"), true)?;
    Ok(with_status(reply, StatusCode::UNAUTHORIZED))
}

fn form(frame: &Frame, name: &str, next: &str, is_wrong: bool) -> Result {
    frame.render(&SignIn {
        frame,
        name,
        next,
        is_wrong,
    })
}

pub fn refusal(
    refusal: HttpError,
    base: &BaseUrl,
    caller: &Caller,
    method: &Method,
    uri: &Uri,
) -> Reply {
    let page = Frame::new(base, caller, uri).and_then(|frame| match refusal.status {
        StatusCode::UNAUTHORIZED => form(
            &frame,
            "",
            if method == Method::GET {
                &frame.here
            } else {
                ""
            },
            false,
        ),
        status => frame.render(&Refused {
            frame: &frame,
            title: match status {
                StatusCode::NOT_FOUND => "Not found",
                StatusCode::FORBIDDEN => "Not allowed",
                _ => "That did not work",
            },
            message: &refusal.message,
        }),
    });
    let status = refusal.status;
    page.map_or_else(HttpError::into_reply, |page| {
        refusal.add_headers_to(with_status(page, status))
    })
}
