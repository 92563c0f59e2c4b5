//! `?thumbnail`, which serves a file's thumbnail.

use http::StatusCode;
use http::header::ETAG;
use valise_drive::Resource;
use valise_indexer::IndexerError;
use valise_ingest::registry::thumbnails;
use valise_ingest::worker::Preview;

use crate::exchange::{
    self, ConcurrencyLimit, EtagConditions, HttpError, RequestContext, Result, WithHeader, blocking,
};

/// Limits concurrent thumbnail jobs. Each may be a child process with a large image in memory.
static THUMBNAIL_JOBS: ConcurrencyLimit = ConcurrencyLimit::new(4, 3);

pub async fn serve(ctx: &RequestContext) -> Result {
    of(ctx, &super::resource(ctx)?).await
}

pub async fn of(ctx: &RequestContext, file: &Resource) -> Result {
    let indexer = &ctx.state.indexer;
    let none =
        |why: &str| HttpError::new(StatusCode::NOT_FOUND, format!("it has no thumbnail: {why}"));
    let content = file
        .content
        .as_ref()
        .ok_or_else(|| none("it is a folder"))?;
    let named =
        || valise_extractors::media_type(file.path.name(), content.declared_type.as_deref());
    let media_type =
        blocking(|| indexer.outcome(file))?.map_or_else(named, |outcome| outcome.media_type);
    thumbnails::check(&media_type).map_err(|why| none(&why))?;
    let tag = content.etag();
    if EtagConditions::of(&ctx.head.headers)?.fails_if_none_match(Some(&tag)) {
        return Ok(exchange::empty(StatusCode::NOT_MODIFIED).with(ETAG, tag));
    }
    let _permit = THUMBNAIL_JOBS.acquire(ctx).await?;
    let made = blocking(|| indexer.preview(&content.blob, &media_type, Preview::Thumbnail));
    let (bytes, outcome) = made.map_err(|error| match error {
        IndexerError::Drive(error) => error.in_file(&file.path).into(),
        other => other,
    })?;
    match outcome.message {
        Some(cause) => Err(none(&cause)),
        None => Ok(exchange::content(StatusCode::OK, "image/jpeg", bytes).with(ETAG, tag)),
    }
}
