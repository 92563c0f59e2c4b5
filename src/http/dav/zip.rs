//! A folder as a zip file, which is sent as it is made.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::stream;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use http::{Method, StatusCode};
use tokio::sync::mpsc::{self, Sender};
use valise_drive::{AuditAction, Caller, DriveError, DrivePath, Location, Resource};
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, DateTime, ZipWriter};

use crate::exchange::{
    self, ConcurrencyLimit, RequestContext, Result, ServerState, WithHeader, blocking,
};

use crate::sparql::query_folder::{Contents, QueryFolder};

const CHUNK_BYTES: usize = 256 << 10;
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Compression can add to a size, so the 64-bit format is used well before it is needed.
const LARGE_BYTES: u64 = 3 << 30;

/// Each zip file has a thread.
static ZIPS: ConcurrencyLimit = ConcurrencyLimit::new(64, 8);

type Chunks = Sender<io::Result<Option<Bytes>>>;

struct ChunkWriter(Chunks);

/// Responds with what the caller may read at a path. If any children are `chosen`, only those are sent.
pub async fn zip(ctx: &RequestContext, path: &DrivePath, chosen: &[DrivePath]) -> Result {
    let caller = &ctx.caller;
    let (top, beneath) = blocking(|| {
        ctx.state.drive.read(|reader| {
            let (top, mut beneath) = (reader.listable(caller, path)?, Vec::new());
            for child in chosen {
                beneath.push(reader.listable(caller, child)?);
                beneath.extend(reader.descendants(child)?);
            }
            if chosen.is_empty() {
                beneath = reader.descendants(path)?;
            }
            let beneath = reader.visible_among(caller, &top, beneath)?;
            Ok((top, beneath))
        })
    })?;
    let contents = match QueryFolder::of(ctx, &top)? {
        Some(query) => Some(query.contents(ctx).await?),
        None => None,
    };
    let name = Some(top.name.as_str())
        .filter(|name| !name.is_empty())
        .unwrap_or("valise");
    let response = exchange::empty(StatusCode::OK)
        .with(CONTENT_TYPE, "application/zip")
        .with(
            CONTENT_DISPOSITION,
            exchange::attachment(&format!("{name}.zip")),
        );
    if ctx.head.method == Method::HEAD {
        return Ok(response.map(|_| exchange::streamed(stream::empty())));
    }
    super::record_link_use(
        ctx,
        AuditAction::Downloaded,
        &Location {
            path: path.clone(),
            name: String::new(),
        },
    )?;
    let (permit, (sender, receiver)) = (ZIPS.acquire(ctx).await?, mpsc::channel(2));
    let (state, caller, entries) = (
        Arc::clone(&ctx.state),
        caller.clone(),
        entries(
            top,
            contents
                .as_ref()
                .map_or(beneath, |contents| contents.files.clone()),
        ),
    );
    thread::Builder::new()
        .name("zip".to_owned())
        .spawn(move || {
            let mut archive = ZipWriter::new_stream(BufWriter::with_capacity(
                CHUNK_BYTES,
                ChunkWriter(sender.clone()),
            ));
            let written = write_entries(&state, &caller, entries, &mut archive).and_then(|()| {
                contents.map_or(Ok(()), |contents| {
                    Ok(write_results(&contents, &mut archive)?)
                })
            });
            let finished = match written {
                Ok(()) => archive
                    .finish()
                    .map_err(io::Error::from)
                    .and_then(|out| out.into_inner().flush()),
                Err(error) => {
                    if !sender.is_closed() {
                        tracing::error!("a zip download was aborted: {error}");
                    }
                    // This comes before the writer is dropped, which would end the archive as if it were whole.
                    return drop(sender.blocking_send(Err(io::Error::other(error))));
                }
            };
            let _ = (sender.blocking_send(finished.map(|()| None)), permit);
        })?;
    let chunks = stream::try_unfold(receiver, |mut receiver| async {
        let chunk = receiver
            .recv()
            .await
            .ok_or_else(|| io::Error::other("the zip file was not finished"))??;
        Ok(chunk.map(|bytes| (bytes, receiver)))
    });
    Ok(response.map(|_| exchange::streamed(chunks)))
}

/// Gives each resource its name in the archive.
fn entries(top: Resource, beneath: Vec<Resource>) -> Vec<(String, Resource)> {
    let (mut folders, mut taken) = (
        HashMap::from([(Some(top.id), String::new())]),
        HashSet::new(),
    );
    let listed = beneath.into_iter().chain((!top.is_folder()).then_some(top));
    let name = |resource: Resource| {
        // Some programs read a backslash as a separator, and would follow `..\` out of the folder.
        let above = folders.get(&resource.parent).map_or("", String::as_str);
        let mut name = format!("{above}{}", resource.name.replace('\\', "_"));
        while !taken.insert(name.clone()) {
            name.insert(above.len(), '_');
        }
        if resource.is_folder() {
            name.push('/');
            folders.insert(Some(resource.id), name.clone());
        }
        (name, resource)
    };
    listed.map(name).collect()
}

fn write_entries(
    state: &ServerState,
    caller: &Caller,
    entries: Vec<(String, Resource)>,
    archive: &mut ZipWriter<StreamWriter<impl Write>>,
) -> Result<(), DriveError> {
    let mut checked = Instant::now();
    for (name, resource) in entries {
        let options = SimpleFileOptions::default().last_modified_time(zip_time(resource.modified));
        let Some(content) = &resource.content else {
            archive
                .add_directory(name, options)
                .map_err(io::Error::from)?;
            continue;
        };
        if checked.elapsed() >= RECHECK_INTERVAL {
            state.drive.read(|reader| {
                let (caller, now) = (
                    reader.reload_caller(caller)?,
                    reader.find_by_id(resource.id)?,
                );
                match now.is_none_or(|now| {
                    now.readable_by(&caller) || now.readable_by(&Caller::Anonymous)
                }) {
                    true => Ok(()),
                    false => Err(DriveError::Denied {
                        verb: "read",
                        path: resource.path.clone(),
                    }),
                }
            })?;
            checked = Instant::now();
        }
        let content = state
            .indexer
            .write_out(content)
            .map_err(|error| error.in_file(&resource.path))?;
        let media_type = super::live::content_type(&resource.path, &content);
        let options = match [
            "text/",
            "json",
            "+xml",
            "/xml",
            "n-triples",
            "n-quads",
            "trig",
        ]
        .iter()
        .any(|part| media_type.contains(part))
        {
            true => options
                .compression_method(CompressionMethod::Deflated)
                .compression_level(Some(2)),
            false => options.compression_method(CompressionMethod::Stored),
        };
        archive
            .start_file(name, options.large_file(content.size >= LARGE_BYTES))
            .map_err(io::Error::from)?;
        state
            .drive
            .copy_blob(&content.blob, archive)
            .map_err(|error| error.in_file(&resource.path))?;
    }
    Ok(())
}

fn write_results(
    contents: &Contents,
    archive: &mut ZipWriter<StreamWriter<impl Write>>,
) -> io::Result<()> {
    archive.start_file(
        &contents.results.name,
        SimpleFileOptions::default().last_modified_time(zip_time(contents.results.modified)),
    )?;
    archive.write_all(&contents.csv)
}

/// The format has no zone, and only the years from 1980 to 2107.
fn zip_time(seconds: i64) -> DateTime {
    let time = jiff::tz::Offset::UTC.to_datetime(super::dates::timestamp(seconds));
    let [month, day, hour, minute, second] = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
    ]
    .map(i8::cast_unsigned);
    DateTime::from_date_and_time(
        time.year().cast_unsigned(),
        month,
        day,
        hour,
        minute,
        second,
    )
    .unwrap_or_default()
}

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(Some(Bytes::copy_from_slice(bytes))))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
