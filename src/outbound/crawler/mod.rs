//! Runs the crawls that the catalog holds.

mod robots;
mod run;
mod setup;
pub mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustc_hash::FxHashMap;
use valise_drive::{Caller, NodeTask, TaskLock};

pub use setup::{Progress, USUAL_DEPTH, USUAL_PAGES, add, period, period_in_words};

use crate::fetch::{Backoff, Result};
use crate::sponger::Sponger;
use store::{Crawl, CrawlId};

/// Commands write to the catalog, and wake no one.
const POLL: Duration = Duration::from_millis(500);
/// Further crawls wait their turn.
const MOST_RUNNING: usize = 16;
const MOST_FOR_A_USER: usize = 4;

pub struct Crawler {
    sponger: Arc<Sponger>,
    /// Between two requests to one site, whichever crawls make them.
    delay: Duration,
    pacing: Backoff,
    /// Of all nodes, one crawls.
    is_on_duty: AtomicBool,
    /// Whether the log has been told that another node crawls.
    is_standing_by: AtomicBool,
}

type Running = FxHashMap<CrawlId, (String, JoinHandle<()>)>;

pub fn start(sponger: Arc<Sponger>, delay: Duration) {
    let crawler = Arc::new(Crawler {
        sponger,
        delay,
        pacing: Backoff::default(),
        is_on_duty: AtomicBool::new(false),
        is_standing_by: AtomicBool::new(false),
    });
    thread::spawn(move || {
        let (mut running, mut duty) = (Running::default(), None);
        loop {
            if let Err(error) = start_what_is_due(&crawler, &mut running, &mut duty) {
                tracing::warn!("the crawls could not be started: {}", error.message);
            }
            thread::sleep(POLL);
        }
    });
}

fn start_what_is_due(
    crawler: &Arc<Crawler>,
    running: &mut Running,
    duty: &mut Option<TaskLock>,
) -> Result<()> {
    running.retain(|_, (_, thread)| !thread.is_finished());
    if duty.take_if(|it| !it.holds()).is_some() {
        crawler.is_on_duty.store(false, Ordering::SeqCst);
    }
    let (drive, operator) = (&crawler.sponger.drive, Caller::operator(""));
    let is_due =
        |crawl: &Crawl| (crawl.due()).is_some_and(|it| it <= jiff::Timestamp::now().as_second());
    let crawls = drive.read(|reader| store::crawls(reader, &operator))?;
    if duty.is_none() {
        if crawls.iter().any(|it| it.is_running() || is_due(it)) {
            *duty = drive.claim(NodeTask::Crawling)?;
            let was_standing_by = crawler
                .is_standing_by
                .swap(duty.is_none(), Ordering::SeqCst);
            if duty.is_none() && !was_standing_by {
                tracing::info!("another node runs the crawls; this one takes over if it stops");
            }
        }
        if duty.is_none() {
            return Ok(());
        }
        crawler.is_on_duty.store(true, Ordering::SeqCst);
    }
    for mut crawl in crawls {
        if is_due(&crawl) {
            store::run_crawl(drive, &operator, crawl.id)?;
            crawl = drive.read(|reader| store::crawl(reader, &operator, crawl.id))?;
        }
        let owners = running.values().filter(|it| it.0 == crawl.owner).count();
        let has_room = running.len() < MOST_RUNNING && owners < MOST_FOR_A_USER;
        if crawl.is_running() && has_room && !running.contains_key(&crawl.id) {
            let (id, owner, crawler) = (crawl.id, crawl.owner.clone(), Arc::clone(crawler));
            let thread = thread::Builder::new().name("crawl".to_owned());
            running.insert(
                id,
                (owner, thread.spawn(move || run::run(&crawler, &crawl))?),
            );
        }
    }
    Ok(())
}
