//! Asks before a form does what cannot be undone, in a browser that runs no script to ask.

use askama::Template;

use super::layout::Layout;
use super::{Form, is_from_browser};
use crate::exchange::{HttpResponse, RequestContext, Result, is_from_script};

const CONFIRMED: &str = "confirmed";

#[derive(Template)]
#[template(path = "confirm.html")]
struct Confirm<'a> {
    layout: &'a Layout,
    question: String,
    form: &'a Form,
    back: String,
}

/// Returns the page that asks, or `None` if the form can be acted on.
pub fn ask(ctx: &RequestContext, form: &Form) -> Result<Option<HttpResponse>> {
    if form.has(CONFIRMED) || is_from_script(&ctx.head) || !is_from_browser(&ctx.head) {
        return Ok(None);
    }
    let (name, mut back) = (form.get("name"), "/admin".to_owned());
    let question = match form.get("action") {
        "erase" => {
            let location = valise_ingest::address::decode_path(ctx.path())?;
            let folder = location.path.parent().unwrap_or_default();
            back = valise_ingest::address::encode_path(folder.names()) + "/";
            match form.has("version") {
                true => format!("Erase this version of {} for good?", location.name),
                false => format!("Erase {} with all its history, for good?", location.name),
            }
        }
        "remove-user" | "remove-space" => format!("Remove {name}? The name cannot be used again."),
        "remove-group" => format!("Remove @{name}, and all that was granted to it?"),
        "hand-over-user" => format!("Move all files of {name} to {}?", form.get("to")),
        _ => return Ok(None),
    };
    let layout = &Layout::of(ctx)?;
    let back = layout.at(&back);
    layout
        .render(&Confirm {
            layout,
            question,
            form,
            back,
        })
        .map(Some)
}
