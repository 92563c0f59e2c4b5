//! WebDAV at `/s/<secret>/`, for the holder of a link. It never tells where the link's files lie.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use http::StatusCode;
use http::header::{ALLOW, CONTENT_DISPOSITION};
use parking_lot::Mutex;
use valise_drive::{AuditAction, Caller, DriveError, Link, Location, Reader, Resource, ResourceId};
use valise_ingest::address;

use super::{Target, get, propfind, put, tus, xml, zip};
use crate::exchange::{self, HttpError, RequestBody, RequestContext, Result, WithHeader, blocking};

pub const LINKS: &str = "/s/";
/// A mount repeats its requests, and each entry in the audit trail costs a write.
const AUDIT_INTERVAL: Duration = Duration::from_secs(600);

/// Returns the place on the drive that a request through a link is for, and whether that is the link's
/// top. A link to one file acts as a folder that holds it.
pub fn link_location(ctx: &RequestContext, link: &Link) -> Result<(Location, bool)> {
    let names = address::decode_names(ctx.path())?.split_off(2);
    let top = link
        .path
        .parent()
        .unwrap_or_default()
        .child(link.path.name())?;
    let location = match &names[..] {
        [] => top,
        _ if link.is_folder => names
            .iter()
            .try_fold(top, |above, name| above.path.child(name))?,
        [name] if link.path.parent().unwrap_or_default().child(name)?.path == link.path => top,
        _ => return Err(DriveError::NotFound(link.path.clone()).into()),
    };
    Ok((location, names.is_empty()))
}

pub async fn through_link(ctx: &RequestContext, link: &Link, body: &mut RequestBody) -> Result {
    let (location, is_top) = link_location(ctx, link)?;
    let (target, method) = (&Target { ctx, location }, ctx.head.method.as_str());
    let (allowed, refusal) = match link.upload_only {
        true => (
            "OPTIONS, GET, HEAD, PROPFIND, PUT",
            "this link only takes files, with no folders",
        ),
        false => (
            "OPTIONS, GET, HEAD, PROPFIND",
            "this link is for reading only",
        ),
    };
    let is_in_top = target.location.path.parent().as_ref() == Some(&link.path);
    let is_upload = method == "PUT" || tus::is_for(ctx);
    if !is_upload {
        ctx.reject_unknown_parameters(&["zip"])
            .map_err(|_| HttpError::bad_request("a link takes no parameter but zip"))?;
    }
    match method {
        "OPTIONS" => {
            let mut response = super::capabilities();
            response.headers_mut().remove(ALLOW);
            Ok(response.with(ALLOW, allowed))
        }
        _ if is_upload && link.upload_only && (is_in_top || is_top) => match method {
            "PUT" if is_top => Err(HttpError::bad_request("the address lacks the file's name")),
            "PUT" => put::put(target, body).await,
            _ => tus::handle(target, body).await,
        },
        "PROPFIND" => {
            let listing = propfind::propfind(target, &xml::read(body).await?).await?;
            if is_top {
                record_link_use(ctx, AuditAction::Listed, &target.location)?;
            }
            Ok(listing)
        }
        "GET" | "HEAD" if is_top && link.upload_only => Ok(exchange::text(
            StatusCode::OK,
            "This link takes files. Send one with curl -T FILE and this address.",
        )),
        "GET" | "HEAD" if ctx.parameter("zip").is_some() => {
            zip(ctx, &target.location.path, &[]).await
        }
        "GET" | "HEAD" => {
            let response = get::get(target).await?;
            // What a query folder lists has no row here, and is recorded where it is stored.
            let Some(resource) = target
                .drive()
                .read(|reader| reader.find(&target.location.path))?
            else {
                return Ok(response);
            };
            if method == "GET" {
                let action = if resource.is_folder() {
                    AuditAction::Listed
                } else {
                    AuditAction::Downloaded
                };
                record_link_use(ctx, action, &target.location)?;
            }
            Ok(match is_top && !link.is_folder {
                true => response.with(CONTENT_DISPOSITION, exchange::attachment(&resource.name)),
                false => response,
            })
        }
        _ => Err(HttpError::not_allowed(refusal, allowed)),
    }
}

/// Returns the folder that a link's top is listed as, and the file in it, unless the top is a folder
/// that the visitor may read.
pub(super) fn stand_in_folder(
    target: &Target<'_>,
    reader: &Reader<'_>,
) -> valise_drive::Result<Option<(Resource, Option<Resource>)>> {
    let Caller::Link(opened) = target.caller() else {
        return Ok(None);
    };
    let link = &opened.link;
    let is_top = address::decode_names(target.ctx.path())?.len() == 2;
    let Some(mut top) = reader
        .find_by_id(link.resource)?
        .filter(|_| is_top && (link.upload_only || !link.is_folder))
    else {
        return Ok(None);
    };
    let file = (!link.is_folder)
        .then(|| reader.readable(target.caller(), &link.path))
        .transpose()?;
    top.content = None;
    Ok(Some((top, file)))
}

/// Adds an entry to the audit trail if the caller is the holder of a link, and has not just done the same.
pub fn record_link_use(
    ctx: &RequestContext,
    action: AuditAction,
    location: &Location,
) -> Result<()> {
    type Use = (u64, IpAddr, AuditAction, ResourceId);
    static RECENT: LazyLock<Mutex<HashMap<Use, Instant>>> = LazyLock::new(Mutex::default);
    let (Caller::Link(opened), drive) = (&ctx.caller, &ctx.state.drive) else {
        return Ok(());
    };
    let Some(resource) = drive
        .read(|reader| reader.find(&location.path))?
        .filter(|found| opened.link.path.contains(&found.path))
    else {
        return Ok(());
    };
    let (key, mut recent) = (
        (opened.link.id, ctx.client, action, resource.id),
        RECENT.lock(),
    );
    if recent
        .get(&key)
        .is_some_and(|time| time.elapsed() < AUDIT_INTERVAL)
    {
        return Ok(());
    }
    if recent.len() == recent.capacity() {
        recent.retain(|_, time| time.elapsed() < AUDIT_INTERVAL);
    }
    recent.insert(key, Instant::now());
    drop(recent);
    match blocking(|| drive.record_link_use(&ctx.caller, action, &resource)) {
        // A full disk must not prevent reads.
        Ok(()) | Err(DriveError::DiskFull) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Rewords an error for a visitor. The drive's own messages name paths and owners.
pub fn without_paths(mut error: HttpError, link: &Link) -> HttpError {
    let message = match error.status {
        StatusCode::FORBIDDEN if !error.message.contains("/DAV/") => return error,
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
            error.status = StatusCode::NOT_FOUND;
            "the link has nothing at this address"
        }
        StatusCode::INSUFFICIENT_STORAGE => {
            "there is no room for this file; tell whoever gave you the link"
        }
        StatusCode::LOCKED => "the folder is locked; try again later",
        StatusCode::INTERNAL_SERVER_ERROR => {
            "the server has failed; tell whoever gave you the link"
        }
        _ => &error
            .message
            .replace(&format!("{}/", link.path.parent().unwrap_or_default()), ""),
    };
    error.message = message.to_owned();
    error
}
