//! GET and HEAD, with HTTP's conditions and ranges.

mod download;

use std::ops::{Bound, Range};

use bytes::Bytes;
use headers::{ContentLength, HeaderMapExt};
use http::header::{
    ACCEPT_RANGES, CONTENT_RANGE, CONTENT_TYPE, ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, IF_RANGE,
    IF_UNMODIFIED_SINCE, LAST_MODIFIED, RANGE,
};
use http::{Method, StatusCode};
use valise_drive::{Content, DriveError, Resource};

use super::{Target, dates, live, query_folder};
use crate::exchange::{
    self, EtagConditions, HttpError, RequestContext, Result, WithHeader, blocking,
};
use crate::sparql::query_folder::QueryFolder;
use valise_ingest::address;

pub async fn get(target: &Target<'_>) -> Result {
    let found = target
        .drive()
        .read(|reader| reader.listable(target.caller(), &target.location.path));
    if found.is_err()
        && let Some(member) = query_folder::member(target).await?
    {
        return query_folder::get(target, &member);
    }
    let resource = found?;
    let response = match &resource.content {
        Some(content) => file(target, content, resource.modified, |date| {
            resource.is_unchanged_since(date)
        })?,
        None => listing(target, &resource).await?,
    };
    match target.is_through_link() || !resource.readable_by(target.caller()) {
        true => Ok(response),
        false => Ok(target.link_description(response, &resource)),
    }
}

/// Lists the URL of each readable child of a folder, one per line.
async fn listing(target: &Target<'_>, folder: &Resource) -> Result {
    let query = QueryFolder::of(target.ctx, folder)?;
    let children = match &query {
        Some(query) => query
            .contents(target.ctx)
            .await?
            .members()
            .cloned()
            .collect(),
        None => blocking(|| {
            target.drive().read(|reader| {
                reader.visible_among(target.caller(), folder, reader.children(folder)?)
            })
        })?,
    };
    let (base, href) = (&target.ctx.state.base, target.href()?);
    let lines = children
        .iter()
        .map(|child| match target.is_through_link() || query.is_some() {
            true => format!(
                "{}{href}/{}{}\n",
                base.origin(),
                address::encode(&child.name),
                if child.is_folder() { "/" } else { "" }
            ),
            false => base.iri(child).into_string() + "\n",
        });
    Ok(exchange::content(
        StatusCode::OK,
        "text/plain; charset=utf-8",
        lines.collect::<String>(),
    ))
}

/// Serves a file's content. `is_unchanged_since` returns whether a client that fetched this URL at
/// the given time already has this content.
pub fn file(
    target: &Target<'_>,
    content: &Content,
    modified: i64,
    is_unchanged_since: impl Fn(i64) -> bool,
) -> Result {
    serve(target, content, None, modified, is_unchanged_since)
}

/// Serves a file in a query folder. `bytes` is its content if that is not stored.
pub fn member(target: &Target<'_>, file: &Resource, bytes: Option<&Bytes>) -> Result {
    let content = file
        .content
        .as_ref()
        .ok_or_else(|| DriveError::NotFound(target.location.path.clone()))?;
    // The name may have been another file's at any date.
    serve(target, content, bytes, file.modified, |_| false)
}

fn serve(
    target: &Target<'_>,
    content: &Content,
    bytes: Option<&Bytes>,
    modified: i64,
    is_unchanged_since: impl Fn(i64) -> bool,
) -> Result {
    let (ctx, path, tag) = (target.ctx, &target.location.path, content.etag());
    let tags = EtagConditions::of(&ctx.head.headers)?;
    let date = |name| dates::in_header(ctx, &name);
    let is_unmodified = || date(IF_UNMODIFIED_SINCE).is_none_or(&is_unchanged_since);
    if !tags
        .passes_if_match(Some(&tag))
        .unwrap_or_else(is_unmodified)
    {
        return Err(DriveError::PreconditionFailed.into());
    }
    let is_not_modified = match ctx.head.headers.contains_key(IF_NONE_MATCH) {
        true => tags.fails_if_none_match(Some(&tag)),
        false => date(IF_MODIFIED_SINCE).is_some_and(&is_unchanged_since),
    };
    let may_resume = ctx.header(IF_RANGE).is_none_or(|validator| {
        validator == tag || (date(IF_RANGE) == Some(modified) && is_unchanged_since(modified))
    });
    let response = match is_not_modified {
        true => exchange::empty(StatusCode::NOT_MODIFIED),
        false => {
            let written =
                (content.patches > 0).then(|| blocking(|| ctx.state.indexer.write_out(content)));
            let written = written.transpose().map_err(|error| error.in_file(path))?;
            let content = written.as_ref().unwrap_or(content);
            body_response(
                target,
                content,
                bytes,
                if may_resume {
                    range(ctx, content.size)?
                } else {
                    None
                },
            )?
        }
    };
    Ok(response
        .with(LAST_MODIFIED, dates::to_http(modified).unwrap_or_default())
        .with(ETAG, tag)
        .with(ACCEPT_RANGES, "bytes")
        .with(CONTENT_TYPE, live::content_type(path, content)))
}

/// Returns the requested range, or `None` for the whole file. HTTP always allows sending the whole
/// file, which is how a request for several ranges is handled.
fn range(ctx: &RequestContext, size: u64) -> Result<Option<Range<u64>>> {
    let is_one = ctx
        .header(RANGE)
        .is_some_and(|header| !header.contains(','));
    let requested = ctx.head.headers.typed_get::<headers::Range>();
    let range = match requested
        .filter(|_| is_one)
        .and_then(|header| header.satisfiable_ranges(size).next())
    {
        Some((Bound::Included(first), Bound::Included(last))) if first <= last => {
            first..last.saturating_add(1).min(size)
        }
        Some((Bound::Included(first), Bound::Unbounded)) => first..size,
        _ => return Ok(None),
    };
    if range.is_empty() {
        let message = format!("the file has {size} bytes");
        let error = HttpError::new(StatusCode::RANGE_NOT_SATISFIABLE, message);
        return Err(error.with(CONTENT_RANGE, format!("bytes */{size}")));
    }
    Ok(Some(range))
}

fn body_response(
    target: &Target<'_>,
    content: &Content,
    bytes: Option<&Bytes>,
    range: Option<Range<u64>>,
) -> Result {
    let (path, size) = (&target.location.path, content.size);
    let mut response = match &range {
        None => exchange::empty(StatusCode::OK),
        Some(Range { start, end }) => exchange::empty(StatusCode::PARTIAL_CONTENT)
            .with(CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1)),
    };
    let range = range.unwrap_or(0..size);
    (response.headers_mut()).typed_insert(ContentLength(range.end - range.start));
    if target.ctx.head.method != Method::HEAD {
        *response.body_mut() = match bytes {
            Some(bytes) => exchange::streamed(futures_util::stream::iter([Ok(
                bytes.slice(range.start as usize..range.end as usize)
            )])),
            None => download::body(target.drive(), path, content, range)?,
        };
    }
    Ok(response)
}
