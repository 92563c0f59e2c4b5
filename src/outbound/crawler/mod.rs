//! Schedules and runs the crawls stored in the catalog.

mod robots;
mod robots_txt;
mod run;
mod setup;
pub mod store;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustc_hash::FxHashMap;
use valise_drive::{Caller, NodeTask, TaskLock};

pub use setup::{
    CrawlProgress, DEFAULT_DEPTH, DEFAULT_PAGE_LIMIT, add, format_period, parse_period,
};

use crate::fetch::{Backoff, Result};
use crate::sponger::Sponger;
use store::{Crawl, CrawlId};

/// Commands write to the catalog without notifying the server, so it polls.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The maximum number of concurrent crawls. Others wait.
const MAX_RUNNING: usize = 16;
const MAX_RUNNING_PER_USER: usize = 4;

pub struct Crawler {
    sponger: Arc<Sponger>,
    /// The minimum time between two requests to one site, across all crawls.
    delay: Duration,
    rate_limit: Backoff,
    /// Whether this node holds the crawling lock. Only one node crawls at a time.
    holds_lock: AtomicBool,
    /// Whether it has been logged that another node is crawling.
    is_standing_by: AtomicBool,
}

type Running = FxHashMap<CrawlId, (String, JoinHandle<()>)>;

pub fn start(sponger: Arc<Sponger>, delay: Duration) {
    let crawler = Arc::new(Crawler {
        sponger,
        delay,
        rate_limit: Backoff::default(),
        holds_lock: AtomicBool::new(false),
        is_standing_by: AtomicBool::new(false),
    });
    thread::spawn(move || {
        let (mut running, mut task_lock) = (Running::default(), None);
        loop {
            if let Err(error) = start_due_crawls(&crawler, &mut running, &mut task_lock) {
                tracing::warn!("the crawls could not be started: {}", error.message);
            }
            thread::sleep(POLL_INTERVAL);
        }
    });
}

fn start_due_crawls(
    crawler: &Arc<Crawler>,
    running: &mut Running,
    task_lock: &mut Option<TaskLock>,
) -> Result<()> {
    running.retain(|_, (_, thread)| !thread.is_finished());
    if task_lock.take_if(|lock| !lock.is_held()).is_some() {
        crawler.holds_lock.store(false, Ordering::SeqCst);
    }
    let (drive, operator) = (&crawler.sponger.drive, Caller::operator(""));
    let is_due =
        |crawl: &Crawl| (crawl.due()).is_some_and(|due| due <= jiff::Timestamp::now().as_second());
    let crawls = drive.read(|reader| store::crawls(reader, &operator))?;
    if task_lock.is_none() {
        if crawls
            .iter()
            .any(|crawl| crawl.is_running() || is_due(crawl))
        {
            *task_lock = drive.try_lock_task(NodeTask::Crawling)?;
            let was_standing_by = crawler
                .is_standing_by
                .swap(task_lock.is_none(), Ordering::SeqCst);
            if task_lock.is_none() && !was_standing_by {
                tracing::info!("another node runs the crawls; this one takes over if it stops");
            }
        }
        if task_lock.is_none() {
            return Ok(());
        }
        crawler.holds_lock.store(true, Ordering::SeqCst);
    }
    for mut crawl in crawls {
        if is_due(&crawl) {
            store::run_crawl(drive, &operator, crawl.id)?;
            crawl = drive.read(|reader| store::crawl(reader, &operator, crawl.id))?;
        }
        let owners = running
            .values()
            .filter(|(owner, _)| *owner == crawl.owner)
            .count();
        let has_room = running.len() < MAX_RUNNING && owners < MAX_RUNNING_PER_USER;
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
