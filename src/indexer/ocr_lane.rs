//! The thread that reads scans, one at a time and at low priority. Nothing waits for it.

use std::borrow::Cow;
use std::thread;

use valise_drive::{BlobId, DriveError, ResourceId};
use valise_rdf::outcome::Scan;
use valise_system::budget;

use crate::entry::Fingerprint;
use crate::{Indexer, IndexerError, RETRY_AFTER};

pub fn run(indexer: &Indexer) {
    // The programs that this thread starts inherit its priority.
    budget::lower_thread_priority();
    loop {
        let mut tracker = indexer.tracker.lock();
        let Some(id) = tracker.scans.pop_front() else {
            indexer.scan_queued.wait(&mut tracker);
            continue;
        };
        let node = tracker.node(id).map(|node| node.map(Cow::into_owned));
        let Ok(node) =
            node.inspect_err(|error| tracing::error!("a scan will be read later: {error}"))
        else {
            tracker.scans.push_back(id);
            drop(tracker);
            thread::sleep(RETRY_AFTER);
            continue;
        };
        drop(tracker);
        let Some((blob, scan, recipe, method)) = node.and_then(|node| {
            let entry = node.entry?;
            Some((
                entry.awaits_ocr?,
                entry.outcome?.scan?,
                entry.recipe,
                indexer.pipeline.ocr_method(&node.path),
            ))
        }) else {
            continue;
        };
        match read(indexer, id, &blob, &scan, recipe, method) {
            Ok(None) => {}
            Ok(Some(cause)) => drop(
                indexer
                    .pipeline
                    .ocr_failures
                    .lock()
                    .insert((blob, method), cause),
            ),
            Err(IndexerError::Drive(DriveError::Unavailable(..))) => thread::sleep(RETRY_AFTER),
            Err(error) => drop(
                indexer
                    .pipeline
                    .ocr_failures
                    .lock()
                    .insert((blob, method), format!("OCR failed: {error}")),
            ),
        }
        // The file's next job finds the result.
        let mut tracker = indexer.tracker.lock();
        tracker.mark_outdated(id);
        indexer.notify_progress(&tracker);
    }
}

/// Reads a scan into the cache. Returns why that failed, if it did.
fn read(
    indexer: &Indexer,
    id: ResourceId,
    blob: &BlobId,
    scan: &Scan,
    recipe: Fingerprint,
    method: Fingerprint,
) -> Result<Option<String>, IndexerError> {
    let pipeline = &indexer.pipeline;
    let is_wanted = || {
        let entry = indexer.tracker.lock().entry(id);
        entry.is_ok_and(|entry| entry.and_then(|entry| entry.awaits_ocr).as_ref() == Some(blob))
    };
    let read = || {
        Ok(pipeline.ocr.read(
            &pipeline.workers,
            &indexer.drive.local_blob(blob)?,
            scan,
            is_wanted,
        )?)
    };
    let (_, outcome) = pipeline.cached(recipe, blob, method, read)?;
    let is_cached = pipeline.cache.slot(recipe, blob, method).bytes().is_some();
    Ok((!is_cached && is_wanted()).then(|| {
        outcome
            .message
            .unwrap_or_else(|| "the result of OCR could not be stored".to_owned())
    }))
}
