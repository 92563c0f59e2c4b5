//! The S3 backend of the blob store.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig,
    WriteMultipart,
};
use tokio::runtime::{Builder, Runtime};
use valise_system::crypto;

use super::{Chunks, ListVisitor, Result};
use crate::DriveError;

const PART_BYTES: u64 = 8 << 20;
/// S3's limit on the parts of a multipart upload.
const MAX_PARTS: u64 = 10_000;
const CONCURRENT_PARTS: usize = 3;
/// How long the store may keep a caller waiting. The client's own read timeout is not used, since
/// it also runs while a request is being sent and while a download's reader pauses.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// An upload gets extra time at this rate. TCP's own timeout ends one that has stalled sooner.
const MIN_BYTES_PER_SECOND: u64 = 32 << 10;
/// The retries span 3 to 10 s, which outlasts a burst of `SlowDown`.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(300),
        max_backoff: Duration::from_secs(1),
        base: 2.0,
    },
    max_retries: 10,
    // This counts from the first try, so any limit would keep long transfers from being resumed.
    retry_timeout: Duration::MAX,
};

/// The runtime for S3 requests. Commands have no runtime of their own, and connections must outlive
/// the call that opened them.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    let built = builder.thread_name("bucket").enable_all().build();
    built.expect("threads can be started")
});

pub struct Bucket {
    pub url: String,
    store: AmazonS3,
    prefix: Path,
}

impl Bucket {
    /// Opens `s3://bucket/prefix`, configured by the `AWS_*` environment variables.
    pub fn open(url: &str) -> Result<Self> {
        // This fails harmlessly if a provider is already installed.
        let _ = Arc::unwrap_or_clone(crypto::provider()).install_default();
        let invalid =
            |error: &dyn std::fmt::Display| DriveError::Invalid(format!("{url}: {error}"));
        let location = url.trim_start_matches("s3://");
        let (bucket, prefix) = location.split_once('/').unwrap_or((location, ""));
        let options = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout_disabled();
        let builder = AmazonS3Builder::new()
            .with_client_options(options)
            .with_retry(RETRIES);
        let settings = std::env::vars_os().filter_map(|(name, value)| {
            let name = name
                .into_string()
                .ok()
                .filter(|name| name.starts_with("AWS_"))?;
            Some((
                name.to_ascii_lowercase().parse().ok()?,
                value.into_string().ok()?,
            ))
        });
        let builder = settings.fold(builder, |builder, (key, value)| {
            builder.with_config(key, value)
        });
        Ok(Self {
            url: url.to_owned(),
            store: builder
                .with_bucket_name(bucket)
                .build()
                .map_err(|error| invalid(&error))?,
            prefix: Path::parse(prefix).map_err(|error| invalid(&error))?,
        })
    }

    pub fn put(&self, name: &str, file: &std::path::Path) -> Result<()> {
        let (key, file) = (self.key(name), File::open(file)?);
        let size = file.metadata()?.len();
        let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
        let next_part = || {
            let mut part = Vec::with_capacity(size.min(part_bytes) as usize);
            (&file)
                .take(part_bytes)
                .read_to_end(&mut part)
                .map(|_| part)
        };
        block_on(async {
            if size <= part_bytes {
                let request = self.store.put(&key, next_part()?.into());
                return Ok(in_time(size, request).await.map(drop)?);
            }
            let parts = in_time(0, self.store.put_multipart(&key)).await?;
            let in_flight = part_bytes * CONCURRENT_PARTS as u64;
            let mut upload = WriteMultipart::new_with_chunk_size(parts, part_bytes as usize);
            let sent: Result<()> = async {
                for _ in 0..size.div_ceil(part_bytes) {
                    in_time(in_flight, upload.wait_for_capacity(CONCURRENT_PARTS)).await?;
                    upload.put(next_part()?.into());
                }
                Ok(())
            }
            .await;
            match sent {
                Ok(()) => Ok(in_time(in_flight, upload.finish()).await.map(drop)?),
                Err(error) => {
                    // Report the original error, not a failure to abort.
                    let _ = in_time(0, upload.abort()).await;
                    Err(error)
                }
            }
        })
    }

    /// Streams an object or a range of it. Returns `None` if the object does not exist.
    pub fn chunks(
        &self,
        name: &str,
        range: Option<Range<u64>>,
    ) -> Result<Option<(Chunks, ObjectMeta)>> {
        let options = GetOptions {
            range: range.map(Into::into),
            ..GetOptions::default()
        };
        let found = none_if_missing(wait_for(self.store.get_opts(&self.key(name), options)))?;
        Ok(found.map(|object| {
            let metadata = object.meta.clone();
            let chunks = stream::try_unfold(object.into_stream(), |mut chunks| async {
                let chunk = in_time(0, chunks.try_next()).await;
                chunk.map(|chunk| chunk.map(|chunk| (chunk, chunks)))
            });
            (chunks.map_err(io::Error::other).boxed(), metadata)
        }))
    }

    /// Writes an object to `destination`, and returns whether it exists.
    pub fn copy_to(&self, name: &str, destination: &mut dyn Write) -> Result<bool> {
        let Some((mut chunks, _)) = self.chunks(name, None)? else {
            return Ok(false);
        };
        // The writer may block, so it runs outside the runtime.
        while let Some(chunk) = block_on(chunks.next()) {
            destination.write_all(&chunk.map_err(|error| unavailable(&error))?)?;
        }
        Ok(true)
    }

    pub fn has(&self, name: &str) -> Result<bool> {
        Ok(none_if_missing(wait_for(self.store.head(&self.key(name))))?.is_some())
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        none_if_missing(wait_for(self.store.delete(&self.key(name)))).map(drop)
    }

    pub fn list(&self, visit: ListVisitor<'_>) -> Result<()> {
        let mut objects = self.store.list(Some(&self.prefix));
        while let Some(object) = wait_for(objects.try_next())? {
            let name = object.location.as_ref().strip_prefix(self.prefix.as_ref());
            visit(name.unwrap_or_default().trim_start_matches('/'), &|| {
                object.last_modified.into()
            })?;
        }
        Ok(())
    }

    fn key(&self, name: &str) -> Path {
        self.prefix
            .parts()
            .chain(Path::from(name).parts())
            .collect()
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| RUNTIME.block_on(work))
}

fn wait_for<T>(request: impl Future<Output = object_store::Result<T>>) -> object_store::Result<T> {
    block_on(in_time(0, request))
}

/// Limits the time of a request that sends this many bytes.
async fn in_time<T>(
    bytes: u64,
    request: impl Future<Output = object_store::Result<T>>,
) -> object_store::Result<T> {
    let limit = RESPONSE_TIMEOUT + Duration::from_secs(bytes / MIN_BYTES_PER_SECOND);
    let outcome = tokio::time::timeout(limit, request).await;
    outcome.map_err(|_| object_store::Error::Generic {
        store: "S3",
        source: format!("no response within {} s", limit.as_secs()).into(),
    })?
}

fn none_if_missing<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

fn unavailable(error: &dyn std::fmt::Display) -> DriveError {
    DriveError::Unavailable("bucket", error.to_string())
}

impl From<object_store::Error> for DriveError {
    fn from(error: object_store::Error) -> Self {
        unavailable(&error)
    }
}
