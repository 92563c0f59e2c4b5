//! The server's background tasks for storage maintenance.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use valise_drive::{Counter, Drive};
use valise_indexer::Indexer;

const CLEANUP_INTERVAL: Duration = Duration::from_secs(3600);
const FIXITY_POLL_INTERVAL: Duration = Duration::from_secs(3);
const FIXITY_RETRY_AFTER: Duration = Duration::from_secs(60);
const GENERATION_INTERVAL: Duration = Duration::from_secs(1);
const JOURNAL_INTERVAL: Duration = Duration::from_secs(3);
/// In a cluster the interval is longer, because every node advances the generation over the
/// network.
const CLUSTER_GENERATION_INTERVAL: Duration = Duration::from_secs(60);

/// Starts a thread that periodically removes unused content and cached extractions.
pub fn spawn_cleanup(drive: Arc<Drive>, indexer: Arc<Indexer>, blob_grace: Duration) {
    let mut verified: Option<Instant> = None;
    let mut clean_up = move || -> valise_drive::Result<()> {
        // Cleaning up with a damaged or outdated catalog would remove content that is still needed.
        if verified.is_none_or(|last| last.elapsed() >= CLEANUP_INTERVAL) {
            drive.verify_catalog()?;
            verified = Some(Instant::now());
        }
        drive.keep_orphans_if_older()?;
        drive.clean_up(blob_grace, &indexer.recipe())?;
        Ok(indexer.clean_up()?)
    };
    thread::spawn(move || {
        loop {
            thread::sleep(blob_grace.clamp(Duration::from_secs(1), CLEANUP_INTERVAL));
            if let Err(error) = clean_up() {
                tracing::warn!("old content could not be removed: {error}");
            }
        }
    });
}

/// Starts a thread that syncs the blobs of small uploads.
pub fn spawn_journal_flushes(drive: Arc<Drive>) {
    thread::spawn(move || {
        loop {
            if let Err(error) = drive.renew_journal() {
                tracing::warn!(
                    "new content could not be synced, and stays in the catalog: {error}"
                );
            }
            thread::sleep(JOURNAL_INTERVAL);
        }
    });
}

/// Starts a thread that checks all content every `interval`, and when an administrator asks.
pub fn spawn_fixity_checks(drive: Arc<Drive>, interval: Duration, mib_per_second: u64) {
    let interval = Some(interval).filter(|interval| !interval.is_zero());
    thread::spawn(move || {
        loop {
            thread::sleep(FIXITY_POLL_INTERVAL);
            if let Err(error) =
                drive.check_fixity_if_due(interval, mib_per_second.saturating_mul(1 << 20))
            {
                tracing::warn!("the scheduled check of all content has paused: {error}");
                thread::sleep(FIXITY_RETRY_AFTER);
            }
        }
    });
}

/// Advances the drive's generation now, and soon after each write.
pub fn spawn_generation_updates(drive: Arc<Drive>) {
    let pause = match drive.is_multi_node() {
        true => CLUSTER_GENERATION_INTERVAL,
        false => GENERATION_INTERVAL,
    };
    let mut recorded = None;
    let mut advance = move || {
        let position = drive.read(|reader| reader.counter(Counter::Position)).ok();
        // Errors are ignored: the requests that fail report a full disk or an outage, and this is
        // retried.
        if position != recorded && drive.advance_generation().is_ok() {
            recorded = position;
        }
    };
    advance();
    thread::spawn(move || {
        loop {
            thread::sleep(pause);
            advance();
        }
    });
}
