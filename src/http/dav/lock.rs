//! LOCK and UNLOCK, and the properties that describe locks.

use http::StatusCode;
use valise_drive::{Lock, LockOptions};
use valise_ingest::address::{self, BaseUrl};

use super::Target;
use super::xml::{self, Xml};
use crate::exchange::{self, HttpError, Result, WithHeader, blocking};

const DEFAULT_SECONDS: i64 = 3600;
/// The longest lock timeout, so that a crashed client cannot hold a file forever.
const MAX_SECONDS: i64 = 24 * 3600;
const MAX_OWNER_BYTES: usize = 4096;

/// Creates a lock, or refreshes one if the body is empty.
pub fn lock(target: &Target<'_>, body: &str) -> Result {
    let (drive, location) = (target.drive(), &target.location);
    let describe = |status, lock: &Lock| {
        Xml::response(status, "prop", |xml| {
            xml.dav("lockdiscovery", |xml| {
                write_active(xml, lock, &target.ctx.state.base)
            })
        })
    };
    if body.trim().is_empty() {
        let lock = target.write_as_caller(|action| {
            drive.refresh_lock(action, &location.path, seconds(target))
        })?;
        return Ok(describe(StatusCode::OK, &lock));
    }
    let options = lock_options(target, body)?;
    let (lock, created) = target.write_as_caller(|action| drive.lock(action, location, options))?;
    let status = if created {
        StatusCode::CREATED
    } else {
        StatusCode::OK
    };
    Ok(describe(status, &lock).with("lock-token", format!("<{}>", lock.token)))
}

pub fn unlock(target: &Target<'_>) -> Result {
    let token = target.ctx.header("lock-token");
    let token = token.ok_or_else(|| HttpError::bad_request("the Lock-Token header is missing"))?;
    let token = token.trim_start_matches('<').trim_end_matches('>');
    blocking(|| {
        target
            .drive()
            .unlock(target.caller(), &target.location.path, token)
    })?;
    Ok(exchange::empty(StatusCode::NO_CONTENT))
}

fn lock_options(target: &Target<'_>, body: &str) -> Result<LockOptions> {
    let document = xml::parse(body, "lockinfo")?;
    let part = |name| xml::child(document.root_element(), name);
    let has = |outer, inner| {
        part(outer)
            .and_then(|element| xml::child(element, inner))
            .is_some()
    };
    let exclusive = has("lockscope", "exclusive");
    if !has("locktype", "write") || exclusive == has("lockscope", "shared") {
        return Err(HttpError::bad_request(
            "a lock must be a write lock, and either exclusive or shared",
        ));
    }
    let deep = match target
        .ctx
        .header("depth")
        .map(str::to_ascii_lowercase)
        .as_deref()
    {
        Some("0") => false,
        Some("infinity") | None => true,
        Some(other) => {
            return Err(HttpError::bad_request(format!(
                "a lock's Depth must be 0 or infinity, not {other}"
            )));
        }
    };
    let owner_xml = part("owner").map(xml::standalone).transpose()?;
    if owner_xml
        .as_ref()
        .is_some_and(|owner_xml| owner_xml.len() > MAX_OWNER_BYTES)
    {
        return Err(HttpError::bad_request(format!(
            "a lock's owner is limited to {MAX_OWNER_BYTES} bytes"
        )));
    }
    Ok(LockOptions {
        deep,
        exclusive,
        owner_xml,
        seconds: seconds(target),
    })
}

/// Returns the first timeout in the `Timeout` header that can be parsed, clamped to the limits.
fn seconds(target: &Target<'_>) -> i64 {
    let timeouts = target
        .ctx
        .header("timeout")
        .unwrap_or_default()
        .to_ascii_lowercase();
    let timeout = timeouts
        .split(',')
        .find_map(|timeout| match timeout.trim() {
            "infinite" => Some(MAX_SECONDS),
            other => other.strip_prefix("second-")?.parse().ok(),
        });
    timeout.unwrap_or(DEFAULT_SECONDS).clamp(1, MAX_SECONDS)
}

pub fn write_active(xml: &mut Xml, lock: &Lock, base: &BaseUrl) {
    let slash = if lock.is_folder { "/" } else { "" };
    let root = format!(
        "{}{}{slash}",
        base.prefix(),
        address::encode_path(lock.path.names())
    );
    xml.dav("activelock", |xml| {
        write_kind(xml, lock.options.exclusive);
        xml.dav_text("depth", if lock.options.deep { "infinity" } else { "0" });
        xml.raw(lock.options.owner_xml.as_deref().unwrap_or_default());
        xml.dav_text("timeout", &format!("Second-{}", lock.options.seconds));
        xml.dav("locktoken", |xml| xml.dav_text("href", &lock.token));
        xml.dav("lockroot", |xml| xml.dav_text("href", &root));
    });
}

pub fn write_supported(xml: &mut Xml) {
    for exclusive in [true, false] {
        xml.dav("lockentry", |xml| write_kind(xml, exclusive));
    }
}

fn write_kind(xml: &mut Xml, exclusive: bool) {
    xml.dav("lockscope", |xml| {
        xml.dav_empty(if exclusive { "exclusive" } else { "shared" })
    });
    xml.dav("locktype", |xml| xml.dav_empty("write"));
}
