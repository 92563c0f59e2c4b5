//! Earlier revisions, edits and deleted files: listing, restoring and erasing them.

use std::time::Duration;

use http::StatusCode;
use http::header::LOCATION;
use serde_json::json;
use valise_drive::{Content, Erasure, Version};
use valise_rdf::outcome::counted;

use super::{Target, dates, get};
use crate::exchange::{self, Form, HttpError, RequestContext, Result, WithHeader, blocking};

/// A larger version is not written out just to learn its size.
const MAX_MEASURED_BYTES: u64 = 1 << 20;

/// Lists the versions as JSON. `?history=all` includes deleted scratch files.
pub fn list(target: &Target<'_>, which: &str) -> Result {
    let versions = blocking(|| {
        target
            .drive()
            .read(|reader| reader.history(target.caller(), &target.location.path))
    })?;
    let wanted = versions
        .iter()
        .filter(|version| which == "all" || !version.is_scratch());
    let versions: Vec<_> = blocking(|| wanted.map(|version| describe(target, version)).collect());
    let edits = blocking(|| {
        target
            .drive()
            .read(|reader| reader.edits(target.caller(), &target.location.path, true))
    })?;
    let edits = edits.iter().map(|edit| {
        json!({
            "edit": edit.id,
            "url": target.ctx.state.base.iri_of_path(&edit.path, edit.is_folder).as_str(),
            "time": dates::timestamp(edit.time).to_string(),
            "author": edit.author,
            "changes": edit.changes.describe(),
        })
    });
    Ok(exchange::json(
        &json!({ "versions": versions, "edits": Vec::from_iter(edits) }),
    ))
}

pub fn get(target: &Target<'_>, id: &str) -> Result {
    let (path, id) = (&target.location.path, parse_id(id)?);
    let version = blocking(|| {
        target
            .drive()
            .read(|reader| reader.version(target.caller(), path, id))
    })?;
    match &version.content {
        // Without a version number, the URL names different content after each save.
        Some(content) => get::file(target, content, version.modified, |date| {
            id.is_some() && date >= version.modified
        }),
        None => Err(HttpError::bad_request(
            "this version is a folder; ?history lists what it held",
        )),
    }
}

pub fn restore(target: &Target<'_>, id: &str) -> Result {
    let id = parse_id(id)?;
    let written =
        target.write_as_caller(|action| target.drive().restore(action, &target.location, id))?;
    if written.replaced {
        return Ok(exchange::empty(StatusCode::NO_CONTENT));
    }
    let iri = target.ctx.state.base.iri(&written.resource).into_string();
    let line = written.restore_message(&target.location.path);
    Ok(exchange::text(StatusCode::CREATED, &line).with(LOCATION, iri))
}

pub fn undo(target: &Target<'_>) -> Result {
    let id = Form::from_url(target.ctx).number("undo")?;
    let count = target
        .write_as_caller(|action| target.drive().undo_edit(action, &target.location.path, id))?;
    Ok(exchange::text(
        StatusCode::OK,
        &format!("Undone for {}.", counted(count as u64, "file")),
    ))
}

pub fn erase(target: &Target<'_>) -> Result {
    let fields = Form::from_url(target.ctx);
    if !["", "true"].contains(&fields.get("erase")) {
        return Err(HttpError::bad_request(
            "nothing was changed, as erase takes no value",
        ));
    }
    let version = fields
        .has("version")
        .then(|| fields.number("version"))
        .transpose()?;
    let erasure = target
        .write_as_caller(|action| target.drive().erase(action, &target.location.path, version))?;
    let (is_done, lines) = await_erasure(
        target.ctx,
        &erasure,
        target.ctx.preferences().wait_for_load(),
    );
    Ok(exchange::text(
        if is_done {
            StatusCode::OK
        } else {
            StatusCode::ACCEPTED
        },
        &lines.join("\n"),
    ))
}

/// Waits for an erasure's traces to go. Returns whether they have, and the sentences that report it.
pub fn await_erasure(
    ctx: &RequestContext,
    erasure: &Erasure,
    limit: Duration,
) -> (bool, Vec<String>) {
    let (is_done, mut lines) = (
        blocking(|| ctx.state.indexer.await_erasure(erasure.position, limit)),
        erasure.describe(),
    );
    lines.extend((!is_done).then(|| {
        "No one can reach it. Its bytes are still being removed from the disk.".to_owned()
    }));
    lines.extend(ctx.state.drive.erasure_caveat().map(Into::into));
    (is_done, lines)
}

/// Parses a version number. An empty one gives `None`, which means the newest version.
fn parse_id(text: &str) -> Result<Option<u64>> {
    let id = Some(text)
        .filter(|text| !text.is_empty())
        .map(str::parse)
        .transpose();
    id.map_err(|_| HttpError::bad_request("the version must be a number from ?history"))
}

fn describe(target: &Target<'_>, version: &Version) -> serde_json::Value {
    let url = target
        .ctx
        .state
        .base
        .iri_of_path(&version.path, version.content.is_none());
    json!({
        "version": version.id,
        "url": url.as_str(),
        "state": if version.is_deleted() { "deleted" } else { "replaced" },
        "since": dates::timestamp(version.ended).to_string(),
        "by": version.ended_by,
        "moved": version.is_moved_away(),
        "modified": dates::timestamp(version.modified).to_string(),
        "author": version.author,
        "size": version.content.as_ref().and_then(|content| size(target, content)),
    })
}

fn size(target: &Target<'_>, content: &Content) -> Option<u64> {
    let is_cheap = content.patches == 0 || content.size <= MAX_MEASURED_BYTES;
    Some(
        is_cheap
            .then(|| target.ctx.state.indexer.write_out(content))?
            .ok()?
            .size,
    )
}
