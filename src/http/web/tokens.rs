//! The forms for tokens, which the account page and the administration page share.

use valise_drive::{Bounds, DrivePath, Location};

use super::Form;
use super::layout::Layout;
use super::notice::{Outcome, redirect_with};
use crate::exchange::{RequestContext, Result};

/// Makes or revokes a token of `holder`, if the form is for that. `page` is where it was sent from.
pub fn act(ctx: &RequestContext, holder: &str, form: &Form, page: &str) -> Option<Result> {
    let (drive, label) = (&ctx.state.drive, form.get("label").trim());
    let add = || {
        let bounds = Bounds {
            read_only: form.has("read-only"),
            path: bound(ctx, holder, form.get("path").trim())?,
        };
        let secret = Some(drive.add_token(holder, label, &bounds, form.period("expires")?)?);
        let lines = vec![format!(
            "Use the token “{label}” as the password of {holder}. Copy it now: it is shown only this once."
        )];
        Outcome {
            layout: &Layout::of(ctx)?,
            title: "New token",
            lines,
            secret,
            back: page.to_owned(),
        }
        .show()
    };
    let revoke = || {
        drive.revoke_token(holder, label)?;
        Ok(redirect_with(
            ctx,
            page,
            &format!("The token “{label}” no longer works."),
        ))
    };
    match form.get("action") {
        "add-token" => Some(add()),
        "revoke-token" => Some(revoke()),
        _ => None,
    }
}

/// Parses a URL, a path that starts with `/DAV/`, one as the pages show it, or one in the holder's home.
fn bound(ctx: &RequestContext, holder: &str, text: &str) -> Result<Option<DrivePath>> {
    if let Some(path) = text.strip_prefix(&ctx.state.base.to_string()) {
        return Ok(Some(
            valise_ingest::address::decode_path(path.split('?').next().unwrap_or(path))?.path,
        ));
    }
    let under = |start: &str| {
        Location::from_names(
            start
                .split('/')
                .chain(text.split('/'))
                .filter(|name| !name.is_empty()),
        )
        .map(|location| location.path)
    };
    let home = DrivePath::home_of(holder)?;
    let start = match text.split('/').next() {
        _ if text.is_empty() => return Ok(None),
        _ if text.starts_with("/DAV/") => "",
        _ if ctx
            .state
            .drive
            .read(|reader| reader.find(&under(home.as_str())?))?
            .is_some() =>
        {
            home.as_str()
        }
        Some("spaces") => "/DAV",
        Some(first) if first == holder => "/DAV/home",
        _ => home.as_str(),
    };
    Ok(Some(under(start)?))
}
