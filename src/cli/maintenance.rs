//! What a server does for its storage in the background.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use valise_drive::{Counter, Drive};
use valise_indexer::Indexer;

const CLEANUP_INTERVAL: Duration = Duration::from_secs(3600);
const GENERATION_INTERVAL: Duration = Duration::from_secs(1);
/// There it takes requests over the network, from every node.
const CLUSTER_GENERATION_INTERVAL: Duration = Duration::from_secs(60);

pub fn spawn_cleanup(drive: Arc<Drive>, indexer: Arc<Indexer>, blob_grace: Duration) {
    let mut verified: Option<Instant> = None;
    let mut clean_up = move || -> valise_drive::Result<()> {
        // A catalog that is damaged or older would have content removed that is still wanted.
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

/// Advances the drive's generation now, and soon after each write.
pub fn spawn_generation_updates(drive: Arc<Drive>) {
    let pause = match drive.has_nodes() {
        true => CLUSTER_GENERATION_INTERVAL,
        false => GENERATION_INTERVAL,
    };
    let mut recorded = None;
    let mut advance = move || {
        let position = drive.read(|reader| reader.counter(Counter::Position)).ok();
        // A full disk or an outage is told by the requests that it fails, and this is tried again.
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
