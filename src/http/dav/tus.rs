//! Uploads that resume, by tus 1.0 with its creation and termination extensions. A POST to a folder
//! begins one, whose address is then its file's, with `?upload=`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, LOCATION};
use http::{Method, StatusCode};
use valise_drive::{Caller, DriveError, NewFile, PartialUpload};
use valise_ingest::address;

use super::{Target, put};
use crate::exchange::{self, HttpError, RequestBody, RequestContext, Result, WithHeader, blocking};

pub const VERSION: &str = "1.0.0";
const WRITE_BYTES: usize = 1 << 20;

pub fn is_for(ctx: &RequestContext) -> bool {
    let is_other_method = ctx.head.method == Method::OPTIONS || ctx.head.method == Method::PUT;
    ctx.head.headers.contains_key("tus-resumable") && !is_other_method
}

pub async fn handle(target: &Target<'_>, body: &mut RequestBody) -> Result {
    let ctx = target.ctx;
    let method = ctx
        .header("x-http-method-override")
        .filter(|_| ctx.head.method == Method::POST)
        .unwrap_or(ctx.head.method.as_str());
    let handled = match (method, ctx.parameter("upload")) {
        _ if ctx.header("tus-resumable") != Some(VERSION) => Err(HttpError::new(
            StatusCode::PRECONDITION_FAILED,
            format!("this server speaks tus {VERSION}"),
        )
        .with(http::HeaderName::from_static("tus-version"), VERSION)),
        ("POST", None) => create(target).await,
        (_, Some(id)) => resume(target, method, &id, body).await,
        _ => Err(no_such_upload()),
    };
    match handled {
        Ok(response) => Ok(response.with("tus-resumable", VERSION)),
        Err(error) => Err(error.with(http::HeaderName::from_static("tus-resumable"), VERSION)),
    }
}

async fn create(folder: &Target<'_>) -> Result {
    let ctx = folder.ctx;
    let length = ctx
        .header("upload-length")
        .and_then(|text| text.parse().ok());
    let length =
        length.ok_or_else(|| HttpError::bad_request("Upload-Length must give the file's size"))?;
    let mut pairs = ctx
        .header("upload-metadata")
        .unwrap_or_default()
        .split(',')
        .filter_map(|pair| pair.trim().split_once(' '));
    let name = pairs
        .find(|(key, _)| ["filename", "name"].contains(key))
        .and_then(|(_, value)| String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok());
    let name =
        name.ok_or_else(|| HttpError::bad_request("Upload-Metadata must give a filename"))?;
    let (target, id) = (
        &Target {
            ctx,
            location: folder.location.path.child(&name)?,
        },
        format!("{}-{length}", valise_drive::random_secret()?),
    );
    let upload = find(target, &id)?;
    check_room(target, &upload, 0)?;
    blocking(|| upload.create())?;
    let response = match length {
        0 => finish(target, &upload).await?,
        _ => exchange::empty(StatusCode::CREATED),
    };
    let mut response = response.with(
        LOCATION,
        format!("{}/{}?upload={id}", folder.href()?, address::encode(&name)),
    );
    *response.status_mut() = StatusCode::CREATED;
    Ok(response)
}

async fn resume(target: &Target<'_>, method: &str, id: &str, body: &mut RequestBody) -> Result {
    let upload = find(target, id)?;
    let received = upload.received()?;
    let offset = match received {
        _ if upload.is_stored() => upload.length,
        // Until the file is stored, its last byte counts as missing, so that the client tries again.
        Some(received) => received.min(upload.length.saturating_sub(1)),
        None => return Err(no_such_upload()),
    };
    match method {
        "HEAD" => Ok(exchange::empty(StatusCode::OK)
            .with("upload-offset", offset.to_string())
            .with("upload-length", upload.length.to_string())
            .with(CACHE_CONTROL, "no-store")),
        "DELETE" => Ok(upload
            .close(false)
            .map(|()| exchange::empty(StatusCode::NO_CONTENT))?),
        "PATCH" if target.ctx.media_type() != "application/offset+octet-stream" => {
            Err(HttpError::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "a piece has the type application/offset+octet-stream",
            ))
        }
        "PATCH" if target.ctx.header("upload-offset") != Some(&offset.to_string()) => Err(
            HttpError::conflict(format!("the upload continues at byte {offset}")),
        ),
        "PATCH" => {
            let (mut end, mut response) = (upload.length, exchange::empty(StatusCode::NO_CONTENT));
            if !upload.is_stored() {
                if received != Some(upload.length) {
                    check_room(target, &upload, offset)?;
                    end = receive(&upload, offset, body).await?;
                }
                if end == upload.length {
                    response = finish(target, &upload).await?;
                }
            }
            Ok(response.with("upload-offset", end.to_string()))
        }
        _ => Err(HttpError::not_allowed(
            "an upload takes HEAD, PATCH and DELETE",
            "HEAD, PATCH, DELETE",
        )),
    }
}

/// Returns the upload with this id. Another caller, or another path, gets another one.
fn find(target: &Target<'_>, id: &str) -> Result<PartialUpload> {
    let length = id
        .split_once('-')
        .and_then(|(_, length)| length.parse().ok())
        .ok_or_else(no_such_upload)?;
    let caller = match target.caller() {
        Caller::Link(opened) => format!("/{}", opened.link.id),
        other => other.name().unwrap_or_default().to_owned(),
    };
    let path = &target.location.path;
    Ok(target
        .drive()
        .partial_upload(path, &format!("{id} {caller} {path}"), length))
}

fn check_room(target: &Target<'_>, upload: &PartialUpload, received: u64) -> Result<()> {
    if let Some(room) = put::check_put(target)?.available_bytes
        && upload.length > room.saturating_sub(upload.others_in_home()?)
    {
        return Err(DriveError::OverQuota(
            target.location.path.owner().unwrap_or_default().to_owned(),
        )
        .into());
    }
    match upload.length - received > target.drive().free_space()? {
        true => Err(DriveError::DiskFull.into()),
        false => Ok(()),
    }
}

/// Appends a piece, and returns the new offset. If it is cut off, what has arrived is kept.
async fn receive(upload: &PartialUpload, mut offset: u64, body: &mut RequestBody) -> Result<u64> {
    let mut buffer = Vec::new();
    loop {
        let chunk = body.chunk().await;
        if let Ok(Some(bytes)) = &chunk {
            buffer.extend_from_slice(bytes);
        }
        if offset + buffer.len() as u64 + body.min_remaining() > upload.length {
            return Err(HttpError::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the piece goes past the end of the file",
            ));
        }
        let is_last = !matches!(chunk, Ok(Some(_)));
        if is_last || buffer.len() >= WRITE_BYTES {
            blocking(|| upload.append(offset, &buffer, is_last))?;
            offset += buffer.len() as u64;
            buffer.clear();
        }
        if chunk?.is_none() {
            return Ok(offset);
        }
    }
}

/// Stores the file as a PUT would. If that fails, the upload stays, and can be completed again.
async fn finish(target: &Target<'_>, upload: &PartialUpload) -> Result {
    let (is_scratch, file) = (
        put::check_put(target)?.scratch,
        NewFile::of(blocking(|| upload.to_blob())?),
    );
    let stored = put::store(target, file, is_scratch).await;
    // This status says that the file is stored, but did not load.
    if stored.as_ref().map_or_else(
        |error| error.status == StatusCode::FAILED_DEPENDENCY,
        |_| true,
    ) {
        upload.close(true)?;
    }
    let (mut head, _) = stored?.into_parts();
    head.status = StatusCode::NO_CONTENT;
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(LOCATION);
    Ok(http::Response::from_parts(
        head,
        exchange::whole(Vec::new()),
    ))
}

fn no_such_upload() -> HttpError {
    HttpError::new(
        StatusCode::NOT_FOUND,
        "there is no such upload; one that is left for a day is removed",
    )
}
