//! MKCOL, DELETE, COPY and MOVE.

use http::StatusCode;
use valise_drive::{Transfer, WriteOutcome};
use valise_ingest::address;

use super::Target;
use crate::exchange::{self, HttpError, HttpResponse, RequestBody, Result, WithHeader};

pub async fn make_folder(target: &Target<'_>, body: &mut RequestBody) -> Result {
    if body.chunk().await?.is_some_and(|chunk| !chunk.is_empty()) {
        return Err(HttpError::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "MKCOL takes no body",
        ));
    }
    let written =
        target.write_as_caller(|action| target.drive().make_folder(action, &target.location))?;
    Ok(response(&written))
}

pub fn delete(target: &Target<'_>) -> Result {
    require_whole_tree(target)?;
    target.write_as_caller(|action| target.drive().delete(action, &target.location.path))?;
    Ok(exchange::empty(StatusCode::NO_CONTENT))
}

pub fn copy(target: &Target<'_>) -> Result {
    let deep = target.ctx.header("depth") != Some("0");
    if deep {
        require_whole_tree(target)?;
    }
    let transfer = transfer(target)?;
    let written = target.write_as_caller(|action| target.drive().copy(action, &transfer, deep))?;
    Ok(response(&written))
}

pub fn move_to(target: &Target<'_>) -> Result {
    require_whole_tree(target)?;
    let transfer = transfer(target)?;
    let written = target.write_as_caller(|action| target.drive().move_to(action, &transfer))?;
    Ok(response(&written))
}

fn response(written: &WriteOutcome) -> HttpResponse {
    exchange::empty(status(written)).warning(write_warning(written))
}

/// Returns a warning if the written resource unexpectedly became a scratch file or private.
pub fn write_warning(written: &WriteOutcome) -> Option<String> {
    let name = &written.resource.name;
    if written.resource.scratch {
        return Some(format!(
            "{name} has the name of a scratch file, so it is not shared, searched or \
             versioned; rename it if it is real data"
        ));
    }
    (written.made_private).then(|| format!("{name} is private, as the last one of this name was"))
}

pub fn status(written: &WriteOutcome) -> StatusCode {
    if written.replaced {
        StatusCode::NO_CONTENT
    } else {
        StatusCode::CREATED
    }
}

/// Rejects any depth but infinity on a folder, so that a client never affects more than it asked
/// for.
fn require_whole_tree(target: &Target<'_>) -> Result<()> {
    match target
        .ctx
        .header("depth")
        .filter(|depth| !depth.eq_ignore_ascii_case("infinity"))
    {
        Some(depth) if target.readable().is_ok_and(|resource| resource.is_folder()) => {
            Err(HttpError::bad_request(format!(
                "{} of a folder cannot have Depth: {depth}",
                target.ctx.head.method
            )))
        }
        _ => Ok(()),
    }
}

fn transfer(target: &Target<'_>) -> Result<Transfer> {
    let ctx = target.ctx;
    let destination = ctx.header("destination");
    let destination =
        destination.ok_or_else(|| HttpError::bad_request("the Destination header is missing"))?;
    let Some(local) = ctx.state.base.local_part(destination, ctx.host()) else {
        let message = format!("the destination {destination} is not on this server");
        return Err(HttpError::new(StatusCode::BAD_GATEWAY, message));
    };
    let overwrite = match ctx.header("overwrite") {
        None | Some("T" | "t") => true,
        Some("F" | "f") => false,
        Some(other) => {
            return Err(HttpError::bad_request(format!(
                "Overwrite must be T or F, not {other}"
            )));
        }
    };
    let (path, parameters) = local.split_once('?').unwrap_or((local, ""));
    if !parameters.is_empty() {
        return Err(HttpError::bad_request(
            "nothing was changed, as a Destination takes no parameter; a question mark in a name \
             is written %3F",
        ));
    }
    let to = address::decode_path(path)?;
    Ok(Transfer {
        from: target.location.path.clone(),
        to,
        overwrite,
    })
}
