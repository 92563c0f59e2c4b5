//! The S3 backend of the blob store.

use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{
    ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig, WriteMultipart,
};
use tokio::runtime::{Builder, Runtime};
use valise_system::crypto;

use super::{Chunks, ListVisitor, Result};
use crate::DriveError;

const PART_BYTES: u64 = 8 << 20;
/// S3's limit on the parts of a multipart upload.
const MAX_PARTS: u64 = 10_000;
const CONCURRENT_PARTS: usize = 3;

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
        // A download lasts as long as its reader takes, so only idle time is limited.
        let options = ClientOptions::new()
            .with_allow_http(true)
            .with_timeout_disabled()
            .with_read_timeout(Duration::from_secs(30));
        let retries = RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(10),
            ..RetryConfig::default()
        };
        let builder = AmazonS3Builder::new()
            .with_client_options(options)
            .with_retry(retries);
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
                return Ok(self.store.put(&key, next_part()?.into()).await.map(drop)?);
            }
            let parts = self.store.put_multipart(&key).await?;
            let mut upload = WriteMultipart::new_with_chunk_size(parts, part_bytes as usize);
            let sent: Result<()> = async {
                for _ in 0..size.div_ceil(part_bytes) {
                    upload.wait_for_capacity(CONCURRENT_PARTS).await?;
                    upload.put(next_part()?.into());
                }
                Ok(())
            }
            .await;
            match sent {
                Ok(()) => Ok(upload.finish().await.map(drop)?),
                Err(error) => {
                    // Report the original error, not a failure to abort.
                    let _ = upload.abort().await;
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
        let found = none_if_missing(block_on(self.store.get_opts(&self.key(name), options)))?;
        Ok(found.map(|object| {
            let metadata = object.meta.clone();
            (
                object.into_stream().map_err(io::Error::other).boxed(),
                metadata,
            )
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
        Ok(none_if_missing(block_on(self.store.head(&self.key(name))))?.is_some())
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        none_if_missing(block_on(self.store.delete(&self.key(name)))).map(drop)
    }

    pub fn list(&self, visit: ListVisitor<'_>) -> Result<()> {
        let mut objects = self.store.list(Some(&self.prefix));
        while let Some(object) = block_on(objects.try_next())? {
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
