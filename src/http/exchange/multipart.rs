//! Splits a `multipart/form-data` body into blobs.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use multer::Multipart;
use valise_drive::NewBlob;

use super::{HttpError, RequestContext, Result, blocking, from_file};

const MAX_PARTS: usize = 100;
/// The parser keeps in memory whatever precedes a part's content.
const MAX_BUFFERED_BYTES: usize = 2 << 20;

pub struct Part {
    pub content: NewBlob,
    /// The media type without its parameters, or an empty string if there is none.
    pub media_type: String,
    pub file_name: Option<String>,
}

pub async fn split(ctx: &RequestContext, body: &NewBlob) -> Result<Vec<Part>> {
    let malformed =
        |error| HttpError::bad_request(format!("the multipart body is malformed: {error}"));
    let boundary = multer::parse_boundary(ctx.header(CONTENT_TYPE).unwrap_or_default());
    let buffered = &AtomicUsize::new(0);
    let chunks = from_file(File::open(body.path())?, 0..body.size).into_data_stream();
    let chunks = chunks.and_then(|chunk| async move {
        // The parser reads for as long as there is input ready, so it gets one chunk at a time.
        tokio::task::yield_now().await;
        match buffered.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_BUFFERED_BYTES {
            true => Err(io::Error::other("a part's headers are too long")),
            false => Ok(chunk),
        }
    });
    // It also fails if it meets the end before it has looked at the first chunk.
    let pause = stream::once(tokio::task::yield_now()).filter_map(|()| async { None });
    let mut multipart = Multipart::new(chunks.chain(pause), boundary.map_err(malformed)?);
    let mut parts = Vec::new();
    while let Some(mut field) = multipart.next_field().await.map_err(malformed)? {
        if parts.len() == MAX_PARTS {
            let message = format!("a multipart body is limited to {MAX_PARTS} parts");
            return Err(HttpError::bad_request(message));
        }
        let mut upload = ctx.state.drive.begin_upload()?;
        while let Some(chunk) = field.chunk().await.map_err(malformed)? {
            buffered.store(0, Ordering::Relaxed);
            blocking(|| upload.write_all(&chunk))?;
        }
        let media_type = field.content_type().map(|declared| declared.essence_str());
        parts.push(Part {
            content: blocking(|| upload.finish())?,
            media_type: media_type.unwrap_or_default().to_owned(),
            file_name: field.file_name().map(str::to_owned),
        });
    }
    match parts.is_empty() {
        true => Err(HttpError::bad_request("the multipart body has no parts")),
        false => Ok(parts),
    }
}
