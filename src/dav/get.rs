//! GET and HEAD. `dav-server` deals with ranges and conditions, over a file system of one file.

use std::fs::File;
use std::io::{self, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::{Buf, Bytes};
use dav_server::DavHandler;
use dav_server::davpath::DavPath;
use dav_server::fs::{
    DavDirEntry, DavFile, DavFileSystem, DavMetaData, FsError, FsFuture, FsResult, FsStream,
    OpenOptions, ReadDirMeta,
};
use http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, RANGE};
use http::{Request, StatusCode};
use http_body_util::BodyExt;

use super::{Target, live};
use crate::drive::{Content, Resource};
use crate::exchange::{self, Refusal, Result, WithHeader, blocking};

const READ_BYTES: usize = 256 << 10;

pub async fn get(target: &Target<'_>) -> Result {
    let resource = target.readable()?;
    let reply = match &resource.content {
        Some(content) => file(target, content, resource.modified).await?,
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

pub async fn file(target: &Target<'_>, content: &Content, modified: i64) -> Result {
    let path = &target.location.path;
    let lost = |error| Refusal::internal(format!("the content of {path} is lost: {error}"));
    let file = OneFile {
        file: Arc::new(File::open(target.drive().blob_path(&content.blob)).map_err(lost)?),
        size: content.size,
        modified: live::system_time(modified),
        etag: content.etag().trim_matches('"').to_owned(),
        offset: 0,
    };
    let mut request = Request::new(dav_server::body::Body::empty());
    *request.method_mut() = target.call.head.method.clone();
    *request.headers_mut() = target.call.head.headers.clone();
    request.headers_mut().remove("if");
    // Its answer to several ranges is malformed, and a server may always send the whole instead.
    if target
        .call
        .header(RANGE)
        .is_some_and(|ranges| ranges.contains(','))
    {
        request.headers_mut().remove(RANGE);
    }
    let handler = DavHandler::builder()
        .filesystem(Box::new(file))
        .read_buf_size(READ_BYTES);
    let mut reply = handler
        .build_handler()
        .handle(request)
        .await
        .map(BodyExt::boxed_unsync);
    reply.headers_mut().remove(CONTENT_TYPE);
    // An uploaded page must not act as its viewer.
    Ok(reply
        .with(CONTENT_TYPE, live::content_type(path, content))
        .with(CONTENT_SECURITY_POLICY, "sandbox"))
}

#[derive(Clone, Debug)]
struct OneFile {
    file: Arc<File>,
    size: u64,
    modified: SystemTime,
    etag: String,
    offset: u64,
}

fn ready<'a, T: Send + 'a>(result: FsResult<T>) -> FsFuture<'a, T> {
    Box::pin(std::future::ready(result))
}

impl DavFileSystem for OneFile {
    fn open<'a>(&'a self, _: &'a DavPath, _: OpenOptions) -> FsFuture<'a, Box<dyn DavFile>> {
        ready(Ok(Box::new(self.clone())))
    }

    fn read_dir<'a>(
        &'a self,
        _: &'a DavPath,
        _: ReadDirMeta,
    ) -> FsFuture<'a, FsStream<Box<dyn DavDirEntry>>> {
        ready(Err(FsError::Forbidden))
    }

    fn metadata<'a>(&'a self, _: &'a DavPath) -> FsFuture<'a, Box<dyn DavMetaData>> {
        ready(Ok(Box::new(self.clone())))
    }
}

impl DavFile for OneFile {
    fn metadata(&mut self) -> FsFuture<'_, Box<dyn DavMetaData>> {
        ready(Ok(Box::new(self.clone())))
    }

    /// A blob that is too short is an error; `dav-server` would make up the rest with zeros.
    fn read_bytes(&mut self, count: usize) -> FsFuture<'_, Bytes> {
        let (file, offset) = (Arc::clone(&self.file), self.offset);
        self.offset += count as u64;
        Box::pin(async move {
            let read = tokio::task::spawn_blocking(move || {
                let mut bytes = vec![0; count];
                file.read_exact_at(&mut bytes, offset)
                    .map(|()| Bytes::from(bytes))
            });
            read.await
                .map_err(io::Error::from)
                .flatten()
                .map_err(|error| {
                    tracing::error!("a stored file could not be read: {error}");
                    FsError::GeneralFailure
                })
        })
    }

    fn seek(&mut self, position: SeekFrom) -> FsFuture<'_, u64> {
        let SeekFrom::Start(offset) = position else {
            return ready(Err(FsError::NotImplemented));
        };
        self.offset = offset;
        ready(Ok(offset))
    }

    fn write_buf(&mut self, _: Box<dyn Buf + Send>) -> FsFuture<'_, ()> {
        ready(Err(FsError::Forbidden))
    }

    fn write_bytes(&mut self, _: Bytes) -> FsFuture<'_, ()> {
        ready(Err(FsError::Forbidden))
    }

    fn flush(&mut self) -> FsFuture<'_, ()> {
        ready(Ok(()))
    }
}

impl DavMetaData for OneFile {
    fn len(&self) -> u64 {
        self.size
    }

    fn modified(&self) -> FsResult<SystemTime> {
        Ok(self.modified)
    }

    fn is_dir(&self) -> bool {
        false
    }

    fn etag(&self) -> Option<String> {
        Some(self.etag.clone())
    }
}
