//! Runs the crawls that the catalog holds.

mod robots;
mod run;
mod setup;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustc_hash::FxHashMap;

pub use setup::{Progress, USUAL_DEPTH, USUAL_PAGES, add, period, period_in_words};

use crate::drive::{Caller, CrawlId};
use crate::exchange::Result;
use crate::fetch::Pauses;
use crate::sponger::Sponger;

/// Commands write to the catalog, and wake no one.
const POLL: Duration = Duration::from_millis(500);
/// Further crawls wait their turn.
const MOST_RUNNING: usize = 16;
const MOST_FOR_A_USER: usize = 4;

pub struct Crawler {
    sponger: Arc<Sponger>,
    /// Between two requests to one site, whichever crawls make them.
    delay: Duration,
    pacing: Pauses,
}

type Running = FxHashMap<CrawlId, (String, JoinHandle<()>)>;

pub fn start(sponger: Arc<Sponger>, delay: Duration) {
    let crawler = Arc::new(Crawler {
        sponger,
        delay,
        pacing: Pauses::default(),
    });
    thread::spawn(move || {
        let mut running = Running::default();
        loop {
            if let Err(refusal) = start_what_is_due(&crawler, &mut running) {
                tracing::warn!("the crawls could not be started: {}", refusal.message);
            }
            thread::sleep(POLL);
        }
    });
}

fn start_what_is_due(crawler: &Arc<Crawler>, running: &mut Running) -> Result<()> {
    running.retain(|_, (_, thread)| !thread.is_finished());
    let (drive, operator) = (&crawler.sponger.drive, Caller::operator(""));
    for mut crawl in drive.read(|reader| reader.crawls(&operator))? {
        if (crawl.due()).is_some_and(|it| it <= jiff::Timestamp::now().as_second()) {
            drive.run_crawl(&operator, crawl.id)?;
            crawl = drive.read(|reader| reader.crawl(&operator, crawl.id))?;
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
