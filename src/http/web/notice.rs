//! What a page says of the form that led to it.

use askama::Template;

use super::Form;
use super::layout::{Layout, redirect};
use crate::exchange::{HttpResponse, RequestContext, Result};

/// A new password ends the session, which could have sealed this.
pub const PASSWORD_CHANGED: &str = "/sign-in?done=password";
const MAX_NOTICE_BYTES: usize = 1_000;

/// A page with the outcome of a form, where that is too much for a notice.
#[derive(Template)]
#[template(path = "outcome.html")]
pub struct Outcome<'a> {
    pub layout: &'a Layout,
    pub title: &'a str,
    pub lines: Vec<String>,
    /// A text to copy, which is shown only this once.
    pub secret: Option<String>,
    pub back: String,
}

/// Redirects to a page that shows `text`. The text is sealed for the session, so that no one else can
/// make a link that shows theirs.
pub fn redirect_with(ctx: &RequestContext, address: &str, text: &str) -> HttpResponse {
    let text = &text[..text.floor_char_boundary(MAX_NOTICE_BYTES)];
    let fields = Form::default()
        .and("done", text)
        .and("seal", &ctx.seal(&sealed(text)).unwrap_or_default());
    let (page, fragment) = address.split_at(address.find('#').unwrap_or(address.len()));
    redirect(&format!(
        "{page}{}{}{fragment}",
        if page.contains('?') { '&' } else { '?' },
        &fields.query()[1..]
    ))
}

pub fn of(ctx: &RequestContext) -> Option<String> {
    match ctx.parameter("done")? {
        done if done == "password" => Some("Password changed. Sign in with the new one. Any tokens still work until you revoke them.".to_owned()),
        text => (ctx.seal(&sealed(&text))? == ctx.parameter("seal")?).then_some(text),
    }
}

fn sealed(text: &str) -> String {
    format!("notice {text}")
}

impl Outcome<'_> {
    pub fn show(self) -> Result {
        self.layout.render(&self)
    }
}
