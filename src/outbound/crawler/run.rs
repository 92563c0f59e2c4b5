//! One run of a crawl, breadth first.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use url::Url;
use valise_drive::{Caller, Location};
use valise_ingest::address;
use valise_ingest::sink::Syntax;
use valise_ingest::worker::LinkSearch;
use valise_system::parallel::map_concurrently;
use wildmatch::WildMatch;

use super::robots::Robots;
use super::store::{self, Crawl, CrawlPage, Follow, PageState, Visit};
use super::{Crawler, POLL_INTERVAL};
use crate::fetch::{self, FetchError, FetchErrorKind, Result};
use crate::sponger::{SpongeRequest, StoredCopy, TargetGraph};

const PAGES_PER_BATCH: u32 = 64;
/// How often a page is tried when its site asks for a longer backoff than a fetch may wait.
const MAX_ATTEMPTS: usize = 3;
/// PostgreSQL cannot index a key that is much longer.
const MAX_LINK_BYTES: usize = 2000;
const STOPPED_MESSAGE: &str = "the crawl was stopped";
const ACCEPT_HTML_FIRST: &str = "text/html, application/xhtml+xml;q=0.9, text/turtle;q=0.8, \
    application/rdf+xml;q=0.7, */*;q=0.5";
const SEE_ALSO: &str = "SELECT DISTINCT ?link { [] rdfs:seeAlso ?link FILTER isIRI(?link) }";
const EVERY_OBJECT: &str = "SELECT DISTINCT ?link { [] ?p ?link FILTER isIRI(?link) }";

struct CrawlRun<'a> {
    crawler: &'a Crawler,
    crawl: &'a Crawl,
    folder: Location,
    include: Vec<WildMatch>,
    exclude: Vec<WildMatch>,
    robots: Robots,
}

/// Runs a crawl. An error that is not specific to one page stops it and is stored as its remark.
/// After a storage outage it is resumed instead.
pub fn run(crawler: &Crawler, crawl: &Crawl) {
    let Err(error) = CrawlRun::new(crawler, crawl).and_then(|run| run.visit_all()) else {
        return;
    };
    if error.is_outage() {
        return;
    }
    let (drive, why) = (&crawler.sponger.drive, error.message);
    tracing::warn!(crawl = crawl.id, "a crawl has stopped: {why}");
    // If this fails too, the run is resumed.
    let _ = store::stop_crawl(drive, &Caller::operator(""), crawl.id, Some(&why));
}

impl<'a> CrawlRun<'a> {
    fn new(crawler: &'a Crawler, crawl: &'a Crawl) -> Result<Self> {
        let patterns = |texts: &[String]| texts.iter().map(|text| WildMatch::new(text)).collect();
        Ok(Self {
            crawler,
            crawl,
            folder: Location::from_names(crawl.options.folder.names())?,
            include: patterns(&crawl.options.include),
            exclude: patterns(&crawl.options.exclude),
            robots: Robots::default(),
        })
    }

    fn visit_all(&self) -> Result<()> {
        let sponger = &self.crawler.sponger;
        sponger.fetcher.ensure_enabled()?;
        while self.is_active() {
            let (owner, mut pages) = sponger.drive.read(|reader| {
                let owner =
                    reader.reload_caller(&Caller::User(reader.require_user(&self.crawl.owner)?))?;
                Ok((
                    owner,
                    store::waiting_pages(reader, self.crawl, PAGES_PER_BATCH)?,
                ))
            })?;
            let Some(depth) = pages.first().map(|page| page.depth) else {
                return Ok(store::finish_run(&sponger.drive, self.crawl)?);
            };
            super::setup::require_folder(&sponger.drive, &owner, &self.folder)?;
            // Otherwise a page could be found by a longer path first, and its links cut off by the
            // depth limit.
            pages.retain(|page| page.depth == depth);
            let visit = |page: &CrawlPage| match self.is_active() {
                true => match self.visit(&owner, page)? {
                    Some(visit) => Ok(store::record_visit(
                        &sponger.drive,
                        self.crawl,
                        page,
                        &visit,
                    )?),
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

    fn is_active(&self) -> bool {
        let drive = &self.crawler.sponger.drive;
        self.crawler.holds_lock.load(Ordering::SeqCst)
            && drive
                .read(|reader| store::is_active(reader, self.crawl))
                .unwrap_or(false)
    }

    /// Fetches one page. Returns `None` if the run was stopped and the page is still to be visited.
    fn visit(&self, owner: &Caller, page: &CrawlPage) -> Result<Option<Visit>> {
        let (first, is_skipped) = (OnceLock::new(), AtomicBool::new(false));
        let hook = |url: &Url| {
            let skip = |why: &str| {
                is_skipped.store(true, Ordering::Relaxed);
                Err(FetchError::forbidden(why))
            };
            let is_redirected = first.get_or_init(|| url.clone()) != url;
            // The start URL may redirect anywhere, for example from a site's old name to its new
            // one.
            if is_redirected && page.depth > 0 && !self.allows(&page.url, url) {
                return skip("it redirects outside the crawl's scope");
            }
            let (drive, iri) = (&self.crawler.sponger.drive, address::as_iri(url));
            if is_redirected
                && iri.len() + page.url.len() <= MAX_LINK_BYTES
                && !store::claim_redirect(drive, self.crawl, page, &iri)?
            {
                return skip(&format!(
                    "it redirects to {iri}, which the crawl has already"
                ));
            }
            let fetcher = &self.crawler.sponger.fetcher;
            match self.robots.check(fetcher, url, &|url| {
                self.wait_for_rate_limit(url, Duration::ZERO)
            })? {
                Some(delay) => self.wait_for_rate_limit(url, delay),
                None => skip("robots.txt disallows it"),
            }
        };
        let options = &self.crawl.options;
        let mut request = SpongeRequest::new(&page.url, TargetGraph::Unstated);
        request.hook = Some(&hook);
        request.is_unread = !options.extracts;
        // A run is meant to find changes, so it always revalidates. An unchanged page costs only a
        // 304.
        request.replaces = true;
        if options.follow != Follow::SeeAlso {
            request.accept = ACCEPT_HTML_FIRST;
        }
        let attempt = || {
            self.crawler
                .sponger
                .fetch_into(owner, &self.folder, &request)
        };
        let is_busy = |result: &Result<StoredCopy>| {
            result
                .as_ref()
                .is_err_and(|error| matches!(error.kind, FetchErrorKind::Busy(_)))
        };
        let answered = (1..MAX_ATTEMPTS)
            .map(|_| attempt())
            .find(|result| !is_busy(result));
        let (state, remark, links) = match answered.unwrap_or_else(attempt) {
            Ok(copy) => match (self.links(&copy, page)?, copy.record.error) {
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
            Err(error) if is_skipped.load(Ordering::Relaxed) => {
                (PageState::Skipped, Some(error.message), None)
            }
            // A full disk or an exceeded quota would fail every remaining page.
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) if matches!(error.kind, FetchErrorKind::Cancelled) => return Ok(None),
            Err(error) => (PageState::Failed, Some(error.message), None),
        };
        let (links, overlong): (_, Vec<_>) =
            (links.into_iter().flatten()).partition(|link| link.len() <= MAX_LINK_BYTES);
        let left_out = (!overlong.is_empty())
            .then(|| format!("links of over {MAX_LINK_BYTES} bytes were not followed"));
        Ok(Some(Visit {
            state,
            remark: remark.or(left_out),
            links,
        }))
    }

    /// Waits until the next request to the site is allowed, and reserves that slot.
    fn wait_for_rate_limit(&self, url: &Url, asked: Duration) -> Result<()> {
        let Crawler {
            sponger,
            delay,
            rate_limit,
            ..
        } = self.crawler;
        loop {
            let turn = match sponger.fetcher.backoff.remaining(url) {
                Duration::ZERO => rate_limit.begin(url, asked.max(*delay)),
                pause => Err(pause),
            };
            match turn {
                Ok(()) => return Ok(()),
                Err(pause) => thread::sleep(pause.min(POLL_INTERVAL)),
            }
            if !self.is_active() {
                return Err(FetchError::new(FetchErrorKind::Cancelled, STOPPED_MESSAGE));
            }
        }
    }

    /// Returns the links to follow from a page. The inner `Err` says why they could not be read.
    fn links(
        &self,
        StoredCopy { file, record }: &StoredCopy,
        page: &CrawlPage,
    ) -> Result<Result<Vec<String>, String>> {
        let (sponger, options) = (&self.crawler.sponger, &self.crawl.options);
        let Some(content) = file.content.as_ref().filter(|_| page.depth < options.depth) else {
            return Ok(Ok(Vec::new()));
        };
        let blob = match sponger.drive.local_blob(&content.blob) {
            Err(valise_drive::DriveError::Damaged { cause, .. }) => return Ok(Err(cause)),
            blob => blob?,
        };
        let declared = content.declared_type.clone();
        let syntax = Syntax::of_file(&file.path, declared.as_deref(), &blob);
        let search = LinkSearch {
            anchors: options.follow == Follow::All,
            query: match &options.follow {
                Follow::All => syntax
                    .is_some_and(Syntax::is_rdf)
                    .then(|| EVERY_OBJECT.to_owned()),
                Follow::SeeAlso => Some(SEE_ALSO.to_owned()),
                Follow::Query(query) => Some(query.clone()),
            },
            ..LinkSearch::plain(declared.unwrap_or_default(), syntax)
        };
        let offered = record
            .linked
            .iter()
            .filter(|_| !matches!(options.follow, Follow::Query(_)));
        Ok(sponger.links(&blob, &record.source, search)?.map(|found| {
            let urls = offered
                .cloned()
                .chain(found.chosen)
                .filter_map(|link| fetch::web_url(&link).ok());
            let urls = urls
                .map(fetch::without_password)
                .filter(|url| self.allows(&record.source, url));
            urls.map(|url| address::as_iri(&url)).collect()
        }))
    }

    /// Returns whether a link on the page `from` should be followed.
    fn allows(&self, from: &str, url: &Url) -> bool {
        let matches =
            |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(url.as_str()));
        let is_included = match (&self.include[..], &self.crawl.options.follow) {
            ([], Follow::All) => Url::parse(from)
                .is_ok_and(|from| (from.host(), from.port()) == (url.host(), url.port())),
            ([], _) => true,
            (patterns, _) => matches(patterns),
        };
        is_included
            && !matches(&self.exclude)
            && !self.crawler.sponger.base.is_reserved(url.as_str())
    }
}
