//! Reports on a folder, in JSON: `?audit`, `?space` and `?duplicates`.

use serde_json::json;
use valise_drive::DrivePath;
use valise_ingest::address;

use super::{Target, dates};
use crate::exchange::{self, Form, Result, blocking};

const AUDIT_ENTRIES: u64 = 1_000;

pub fn audit(target: &Target<'_>) -> Result {
    let fields = Form::from_url(target.ctx);
    let before = fields
        .has("before")
        .then(|| fields.number("before"))
        .transpose()?;
    let entries = blocking(|| {
        target.drive().read(|reader| {
            reader.audit_trail(
                target.caller(),
                &target.location.path,
                before,
                AUDIT_ENTRIES,
            )
        })
    })?;
    let more = entries
        .last()
        .map(|last| last.id)
        .filter(|_| entries.len() as u64 == AUDIT_ENTRIES);
    let entries = entries.iter().map(|entry| {
        json!({
            "time": dates::timestamp(entry.time).to_string(),
            "user": entry.author,
            "via": entry.via,
            "action": entry.action,
            "path": path(&entry.path),
            "from": entry.origin.as_ref().map(path),
            "detail": entry.detail,
        })
    });
    Ok(exchange::json(
        &json!({ "entries": Vec::from_iter(entries), "before": more }),
    ))
}

pub fn space(target: &Target<'_>) -> Result {
    let used = blocking(|| {
        target
            .drive()
            .read(|reader| reader.space_used(target.caller(), &target.location.path))
    })?;
    Ok(exchange::json(&json!({
        "bytes": used.bytes,
        "files": used.files,
        "version_bytes": used.history.map(|history| history.0),
        "deleted_bytes": used.history.map(|history| history.1),
        "parts": Vec::from_iter(used.parts.iter().map(|part| json!({ "path": path(&part.path), "bytes": part.bytes, "files": part.files }))),
        "largest": Vec::from_iter(used.largest.iter().map(|file| json!({ "path": path(&file.path), "bytes": file.size() }))),
    })))
}

pub fn duplicates(target: &Target<'_>) -> Result {
    let sets = blocking(|| {
        target
            .drive()
            .read(|reader| reader.duplicates(target.caller(), &target.location.path))
    })?;
    let sets = sets.iter().map(
        |set| json!({ "bytes": set.size, "paths": Vec::from_iter(set.paths.iter().map(path)) }),
    );
    Ok(exchange::json(
        &json!({ "duplicates": Vec::from_iter(sets) }),
    ))
}

fn path(path: &DrivePath) -> String {
    address::encode_path(path.names())
}
