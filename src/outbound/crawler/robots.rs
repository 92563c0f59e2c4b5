//! Fetches, caches and applies each site's robots.txt.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use url::{Origin, Url};

use super::robots_txt::RobotsTxt;
use crate::fetch::{FetchError, FetchRequest, Fetcher, RequestHook, Result};

/// This limit and [`CACHE_TTL`] follow RFC 9309.
const MAX_BYTES: usize = 500 << 10;
const CACHE_TTL: Duration = Duration::from_secs(24 * 3600);
/// A site that could not be reached is tried again after this.
const FAILURE_TTL: Duration = Duration::from_secs(60);

type Rules = Result<RobotsTxt>;
/// A site's rules and their expiry time. The first thread that needs them fetches them.
type CachedRules = Arc<OnceLock<(Rules, Instant)>>;

#[derive(Default)]
pub struct Robots(Mutex<FxHashMap<Origin, CachedRules>>);

impl Robots {
    /// Returns the site's crawl delay, or `None` if its rules disallow the URL.
    pub fn check(
        &self,
        fetcher: &Fetcher,
        url: &Url,
        hook: RequestHook<'_>,
    ) -> Result<Option<Duration>> {
        let known = {
            let mut sites = self.0.lock();
            let known = sites.entry(url.origin()).or_default();
            if known
                .get()
                .is_some_and(|(_, until)| *until < Instant::now())
            {
                *known = Arc::default();
            }
            Arc::clone(known)
        };
        let (rules, _) = known.get_or_init(|| {
            let rules = read(fetcher, url, hook);
            let life = if rules.is_ok() {
                CACHE_TTL
            } else {
                FAILURE_TTL
            };
            (rules, Instant::now() + life)
        });
        let rules = rules.as_ref().map_err(FetchError::clone)?;
        Ok(rules.allows(url).then_some(rules.crawl_delay))
    }
}

fn read(fetcher: &Fetcher, page: &Url, hook: RequestHook<'_>) -> Rules {
    let url = page.join("/robots.txt").map_err(FetchError::internal)?;
    let request = FetchRequest {
        hook: Some(hook),
        ..FetchRequest::get(url, "text/plain, */*;q=0.5")
    };
    let response = fetcher.fetch(request)?;
    if response.status.is_client_error() {
        return Ok(RobotsTxt::default());
    }
    let mut start = Prefix(Vec::new());
    response.error_for_status()?.copy_to(&mut start)?;
    Ok(RobotsTxt::parse(&start.0))
}

/// A writer that keeps only the first [`MAX_BYTES`] bytes.
struct Prefix(Vec<u8>);

impl Write for Prefix {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes.iter().take(MAX_BYTES - self.0.len()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
