//! GET and HEAD, with HTTP's conditions and ranges.

mod download;

use std::ops::{Bound, Range};

use headers::{
    ContentLength, ETag, HeaderMapExt, IfModifiedSince, IfRange, IfUnmodifiedSince, LastModified,
};
use http::header::{ACCEPT_RANGES, CONTENT_RANGE, CONTENT_TYPE, ETAG, RANGE};
use http::{Method, StatusCode};

use super::{Target, live};
use crate::drive::{Content, DriveError, Resource};
use crate::exchange::{self, Call, Refusal, Result, TagConditions, WithHeader, blocking};

pub fn get(target: &Target<'_>) -> Result {
    let resource = target.readable()?;
    let reply = match &resource.content {
        Some(content) => file(target, content, resource.modified)?,
        None => listing(target, &resource)?,
    };
    Ok(target.link_description(reply, &resource))
}

/// The address of each thing in a folder, on a line.
fn listing(target: &Target<'_>, folder: &Resource) -> Result {
    let children = blocking(|| target.drive().read(|reader| reader.children(folder)))?;
    let readable = children
        .iter()
        .filter(|child| child.readable_by(target.caller()));
    let lines = readable.map(|child| target.call.site.base.iri(child).into_string() + "\n");
    Ok(exchange::content(
        StatusCode::OK,
        "text/plain; charset=utf-8",
        lines.collect::<String>(),
    ))
}

pub fn file(target: &Target<'_>, content: &Content, modified: i64) -> Result {
    let (call, path) = (target.call, &target.location.path);
    let (tag, modified) = (content.etag(), live::system_time(modified));
    let (headers, tags) = (&call.head.headers, TagConditions::of(&call.head.headers)?);
    let unchanged_since = || {
        (headers.typed_get()).is_none_or(|it: IfUnmodifiedSince| it.precondition_passes(modified))
    };
    if !tags.is_wanted(Some(&tag)).unwrap_or_else(unchanged_since) {
        return Err(DriveError::PreconditionFailed.into());
    }
    let is_known = match headers.contains_key(http::header::IF_NONE_MATCH) {
        true => tags.is_unwanted(Some(&tag)),
        false => (headers.typed_get()).is_some_and(|it: IfModifiedSince| !it.is_modified(modified)),
    };
    let last_modified = LastModified::from(modified);
    let is_same =
        |it: IfRange| !it.is_modified(tag.parse::<ETag>().ok().as_ref(), Some(&last_modified));
    let mut reply = match headers.typed_get().is_none_or(is_same) {
        _ if is_known => exchange::empty(StatusCode::NOT_MODIFIED),
        true => part(target, content, range(call, content.size)?)?,
        false => part(target, content, None)?,
    };
    reply.headers_mut().typed_insert(last_modified);
    Ok(reply
        .with(ETAG, tag)
        .with(ACCEPT_RANGES, "bytes")
        .with(CONTENT_TYPE, live::content_type(path, content)))
}

/// `None` for the whole, which a server may always send: so it does for several ranges at once.
fn range(call: &Call, size: u64) -> Result<Option<Range<u64>>> {
    let is_one = call.header(RANGE).is_some_and(|it| !it.contains(','));
    let asked = call.head.headers.typed_get::<headers::Range>();
    let range = match asked
        .filter(|_| is_one)
        .and_then(|it| it.satisfiable_ranges(size).next())
    {
        Some((Bound::Included(first), Bound::Included(last))) if first <= last => {
            first..last.saturating_add(1).min(size)
        }
        Some((Bound::Included(first), Bound::Unbounded)) => first..size,
        _ => return Ok(None),
    };
    if range.is_empty() {
        let message = format!("the file has {size} bytes");
        let refusal = Refusal::new(StatusCode::RANGE_NOT_SATISFIABLE, message);
        return Err(refusal.with(CONTENT_RANGE, format!("bytes */{size}")));
    }
    Ok(Some(range))
}

fn part(target: &Target<'_>, content: &Content, range: Option<Range<u64>>) -> Result {
    let (path, size) = (&target.location.path, content.size);
    let mut reply = match &range {
        None => exchange::empty(StatusCode::OK),
        Some(Range { start, end }) => exchange::empty(StatusCode::PARTIAL_CONTENT)
            .with(CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1)),
    };
    let range = range.unwrap_or(0..size);
    (reply.headers_mut()).typed_insert(ContentLength(range.end - range.start));
    if target.call.head.method != Method::HEAD {
        *reply.body_mut() = download::body(target.drive(), path, content, range)?;
    }
    Ok(reply)
}
