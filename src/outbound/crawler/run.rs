//! One run of a crawl, breadth first.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use url::Url;
use valise_drive::{Caller, Location};
use valise_ingest::address;
use valise_ingest::sink::Syntax;
use valise_ingest::worker::Search;
use valise_system::parallel::map_concurrently;
use wildmatch::WildMatch;

use super::robots::Robots;
use super::store::{self, Crawl, CrawlPage, Follow, PageState, Visit};
use super::{Crawler, POLL};
use crate::fetch::{self, ErrorKind, FetchError, Result};
use crate::sponger::{Graph, Kept, SpongeRequest};

const PAGES_A_BATCH: u32 = 64;
/// Of a page whose site asks for a longer pause than a fetch may wait.
const MOST_TRIES: usize = 3;
/// PostgreSQL indexes no key that is much longer.
const LONGEST_LINK: usize = 2000;
const CUT_SHORT: &str = "the crawl was stopped";
const PAGES_FIRST: &str = "text/html, application/xhtml+xml;q=0.9, text/turtle;q=0.8, \
    application/rdf+xml;q=0.7, */*;q=0.5";
const SEE_ALSO: &str = "SELECT DISTINCT ?link { [] rdfs:seeAlso ?link FILTER isIRI(?link) }";
const EVERY_OBJECT: &str = "SELECT DISTINCT ?link { [] ?p ?link FILTER isIRI(?link) }";

struct Run<'a> {
    crawler: &'a Crawler,
    crawl: &'a Crawl,
    folder: Location,
    include: Vec<WildMatch>,
    exclude: Vec<WildMatch>,
    robots: Robots,
}

/// A fault that is no single page's stops the crawl, and stands as its remark. After an outage
/// it is taken up again.
pub fn run(crawler: &Crawler, crawl: &Crawl) {
    let Err(error) = Run::new(crawler, crawl).and_then(|it| it.visit_all()) else {
        return;
    };
    if error.is_outage() {
        return;
    }
    let (drive, why) = (&crawler.sponger.drive, error.message);
    tracing::warn!(crawl = crawl.id, "a crawl has stopped: {why}");
    // If this fails too, the run is taken up again.
    let _ = store::stop_crawl(drive, &Caller::operator(""), crawl.id, Some(&why));
}

impl<'a> Run<'a> {
    fn new(crawler: &'a Crawler, crawl: &'a Crawl) -> Result<Self> {
        let patterns = |texts: &[String]| texts.iter().map(|it| WildMatch::new(it)).collect();
        Ok(Self {
            crawler,
            crawl,
            folder: Location::from_names(crawl.terms.folder.names())?,
            include: patterns(&crawl.terms.include),
            exclude: patterns(&crawl.terms.exclude),
            robots: Robots::default(),
        })
    }

    fn visit_all(&self) -> Result<()> {
        let sponger = &self.crawler.sponger;
        sponger.fetcher.require_on()?;
        while self.goes_on() {
            let (owner, mut pages) = sponger.drive.read(|reader| {
                let owner = Caller::User(reader.require_user(&self.crawl.owner)?);
                Ok((
                    owner,
                    store::waiting_pages(reader, self.crawl, PAGES_A_BATCH)?,
                ))
            })?;
            let Some(depth) = pages.first().map(|it| it.depth) else {
                return Ok(store::finish_run(&sponger.drive, self.crawl)?);
            };
            super::setup::require_folder(&sponger.drive, &owner, &self.folder)?;
            // Else a page could be found by a longer way first, and its links be cut off.
            pages.retain(|it| it.depth == depth);
            let visit = |page: &CrawlPage| match self.goes_on() {
                true => match self.visit(&owner, page)? {
                    Some(visit) => Ok(store::note_visit(&sponger.drive, self.crawl, page, &visit)?),
                    None => Ok(()),
                },
                false => Ok(()),
            };
            map_concurrently(&pages, visit)
                .into_iter()
                .collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn goes_on(&self) -> bool {
        let drive = &self.crawler.sponger.drive;
        self.crawler.is_on_duty.load(Ordering::SeqCst)
            && drive
                .read(|reader| store::goes_on(reader, self.crawl))
                .unwrap_or(false)
    }

    /// `None` if the run was cut short, and the page is still to be visited.
    fn visit(&self, owner: &Caller, page: &CrawlPage) -> Result<Option<Visit>> {
        let (first, is_skipped) = (OnceLock::new(), AtomicBool::new(false));
        let escort = |url: &Url| {
            let skip = |why: &str| {
                is_skipped.store(true, Ordering::Relaxed);
                Err(FetchError::forbidden(why))
            };
            let is_redirected = first.get_or_init(|| url.clone()) != url;
            // The start may lead anywhere, as from a site's old name to its new one.
            if is_redirected && page.depth > 0 && !self.admits(&page.url, url) {
                return skip("it redirects out of the crawl's bounds");
            }
            let fetcher = &self.crawler.sponger.fetcher;
            match self
                .robots
                .consult(fetcher, url, &|url| self.await_turn(url, Duration::ZERO))?
            {
                Some(delay) => self.await_turn(url, delay),
                None => skip("robots.txt bars it"),
            }
        };
        let terms = &self.crawl.terms;
        let mut wish = SpongeRequest::new(&page.url, Graph::Unstated);
        wish.escort = Some(&escort);
        wish.is_unread = !terms.extracts;
        // A run is there to find what has changed. An unchanged page still costs only a 304.
        wish.replaces = true;
        if terms.follow != Follow::SeeAlso {
            wish.accept = PAGES_FIRST;
        }
        let attempt = || self.crawler.sponger.keep(owner, &self.folder, &wish);
        let is_busy = |it: &Result<Kept>| {
            it.as_ref()
                .is_err_and(|it| matches!(it.kind, ErrorKind::Busy(_)))
        };
        let answered = (1..MOST_TRIES).map(|_| attempt()).find(|it| !is_busy(it));
        let (state, remark, links) = match answered.unwrap_or_else(attempt) {
            Ok(kept) => match (self.links(&kept, page)?, kept.record.error) {
                (links, Some(error)) => (
                    PageState::Failed,
                    Some(format!("{error}; the old copy is kept")),
                    links.ok(),
                ),
                (Err(cause), None) => (
                    PageState::Failed,
                    Some(format!("its links could not be read: {cause}")),
                    None,
                ),
                (Ok(links), None) => (PageState::Fetched, None, Some(links)),
            },
            Err(it) if is_skipped.load(Ordering::Relaxed) => {
                (PageState::Skipped, Some(it.message), None)
            }
            // A full disk or a quota would fail every page that is left.
            Err(it) if it.is_fatal() => return Err(it),
            Err(it) if matches!(it.kind, ErrorKind::Cancelled) => return Ok(None),
            Err(it) => (PageState::Failed, Some(it.message), None),
        };
        let (links, overlong): (_, Vec<_>) =
            (links.into_iter().flatten()).partition(|it| it.len() <= LONGEST_LINK);
        let left_out = (!overlong.is_empty())
            .then(|| format!("links of over {LONGEST_LINK} bytes were not followed"));
        Ok(Some(Visit {
            state,
            remark: remark.or(left_out),
            links,
        }))
    }

    /// Waits until the site may be asked again, and claims that turn.
    fn await_turn(&self, url: &Url, asked: Duration) -> Result<()> {
        let Crawler {
            sponger,
            delay,
            pacing,
            ..
        } = self.crawler;
        loop {
            let turn = match sponger.fetcher.pauses.left(url) {
                Duration::ZERO => pacing.begin(url, asked.max(*delay)),
                pause => Err(pause),
            };
            match turn {
                Ok(()) => return Ok(()),
                Err(pause) => thread::sleep(pause.min(POLL)),
            }
            if !self.goes_on() {
                return Err(FetchError::new(ErrorKind::Cancelled, CUT_SHORT));
            }
        }
    }

    /// The inner `Err` says why the page gives none.
    fn links(
        &self,
        Kept { file, record }: &Kept,
        page: &CrawlPage,
    ) -> Result<Result<Vec<String>, String>> {
        let (sponger, terms) = (&self.crawler.sponger, &self.crawl.terms);
        let Some(content) = file.content.as_ref().filter(|_| page.depth < terms.depth) else {
            return Ok(Ok(Vec::new()));
        };
        let blob = match sponger.drive.local_blob(&content.blob) {
            Err(valise_drive::DriveError::Damaged { cause, .. }) => return Ok(Err(cause)),
            blob => blob?,
        };
        let declared = content.declared_type.clone();
        let syntax = Syntax::of_file(&file.path, declared.as_deref(), &blob);
        let search = Search {
            anchors: terms.follow == Follow::All,
            query: match &terms.follow {
                Follow::All => syntax
                    .is_some_and(Syntax::is_rdf)
                    .then(|| EVERY_OBJECT.to_owned()),
                Follow::SeeAlso => Some(SEE_ALSO.to_owned()),
                Follow::Query(query) => Some(query.clone()),
            },
            ..Search::plain(declared.unwrap_or_default(), syntax)
        };
        let offered = record
            .linked
            .iter()
            .filter(|_| !matches!(terms.follow, Follow::Query(_)));
        Ok(sponger.links(&blob, &record.source, search)?.map(|found| {
            let urls = offered
                .cloned()
                .chain(found.chosen)
                .filter_map(|it| fetch::web_url(&it).ok());
            let urls = urls
                .map(fetch::without_password)
                .filter(|it| self.admits(&record.source, it));
            urls.map(|it| address::as_iri(&it)).collect()
        }))
    }

    /// Whether a link on the page `from` is to be followed.
    fn admits(&self, from: &str, url: &Url) -> bool {
        let matches = |patterns: &[WildMatch]| patterns.iter().any(|it| it.matches(url.as_str()));
        let is_included = match (&self.include[..], &self.crawl.terms.follow) {
            ([], Follow::All) => Url::parse(from)
                .is_ok_and(|from| (from.host(), from.port()) == (url.host(), url.port())),
            ([], _) => true,
            (patterns, _) => matches(patterns),
        };
        is_included && !matches(&self.exclude) && !self.crawler.sponger.base.reserves(url.as_str())
    }
}
