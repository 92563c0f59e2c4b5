//! GET and HEAD, with HTTP's conditions and ranges.

mod download;

use std::ops::{Bound, Range};

use headers::{ContentLength, HeaderMapExt};
use http::header::{
    ACCEPT_RANGES, CONTENT_RANGE, CONTENT_TYPE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE,
    IF_UNMODIFIED_SINCE, LAST_MODIFIED, RANGE,
};
use http::{Method, StatusCode};
use valise_drive::{Content, DriveError, Resource};

use super::{Target, dates, live};
use crate::exchange::{
    self, HttpError, RequestContext, Result, TagConditions, WithHeader, blocking,
};

pub fn get(target: &Target<'_>) -> Result {
    let resource = target.readable()?;
    let reply = match &resource.content {
        Some(content) => file(target, content, resource.modified, |date| {
            resource.is_unchanged_since(date)
        })?,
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

/// `is_unchanged_since` tells whether a client that has known the address at a date has this content.
pub fn file(
    target: &Target<'_>,
    content: &Content,
    modified: i64,
    is_unchanged_since: impl Fn(i64) -> bool,
) -> Result {
    let (call, path, tag) = (target.call, &target.location.path, content.etag());
    let tags = TagConditions::of(&call.head.headers)?;
    let date = |name| dates::in_header(call, &name);
    let is_unmodified = || date(IF_UNMODIFIED_SINCE).is_none_or(&is_unchanged_since);
    if !tags.is_wanted(Some(&tag)).unwrap_or_else(is_unmodified) {
        return Err(DriveError::PreconditionFailed.into());
    }
    let is_known = match call.head.headers.contains_key(IF_NONE_MATCH) {
        true => tags.is_unwanted(Some(&tag)),
        false => date(IF_MODIFIED_SINCE).is_some_and(&is_unchanged_since),
    };
    let may_resume = call.header(IF_RANGE).is_none_or(|validator| {
        validator == tag || (date(IF_RANGE) == Some(modified) && is_unchanged_since(modified))
    });
    let reply = match may_resume {
        _ if is_known => exchange::empty(StatusCode::NOT_MODIFIED),
        true => part(target, content, range(call, content.size)?)?,
        false => part(target, content, None)?,
    };
    Ok(reply
        .with(LAST_MODIFIED, dates::to_http(modified).unwrap_or_default())
        .with(ETAG, tag)
        .with(ACCEPT_RANGES, "bytes")
        .with(CONTENT_TYPE, live::content_type(path, content)))
}

/// `None` for the whole, which a server may always send: so it does for several ranges at once.
fn range(call: &RequestContext, size: u64) -> Result<Option<Range<u64>>> {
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
        let refusal = HttpError::new(StatusCode::RANGE_NOT_SATISFIABLE, message);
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
