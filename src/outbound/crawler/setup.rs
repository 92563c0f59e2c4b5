//! Validates and adds crawls, and reports their progress, for both commands and web pages.

use std::fmt;

use spargebra::Query;
use valise_drive::{Caller, Drive, DriveError, Edit, Location, NewFile, Reader, WriteAction};
use valise_ingest::{address, worker};

use super::store::{self, Crawl, CrawlId, CrawlOptions, Follow, PageState};
use crate::fetch::{self, FetchError, FetchErrorKind, Result};

pub const DEFAULT_DEPTH: u32 = 3;
pub const DEFAULT_PAGE_LIMIT: u64 = 10_000;
const MAX_PAGES: u64 = 1_000_000;
const MAX_CRAWLS_PER_USER: usize = 1_000;
const MAPPING: &str = "crawl.rq";
const UNITS: [(char, i64); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];

/// Validates and adds a crawl, creating its folder if needed. `mapping` is set as the folder's
/// mapping.
pub fn add(
    drive: &Drive,
    owner: &Caller,
    mut options: CrawlOptions,
    mapping: Option<&str>,
) -> Result<CrawlId> {
    let start = fetch::web_url(options.start.trim())?;
    if fetch::without_password(start.clone()) != start {
        return Err(FetchError::invalid(
            "a crawl cannot sign in; remove the user name and password from its URL",
        ));
    } else if !(1..=MAX_PAGES).contains(&options.most_pages) {
        return Err(FetchError::invalid(format!(
            "a crawl is limited to between 1 and {MAX_PAGES} pages"
        )));
    }
    options.start = address::as_iri(&start);
    let parse = |what: &str, text: &str| {
        worker::parse_mapping(text, &options.start)
            .map_err(|cause| FetchError::invalid(format!("{what}: {cause}")))
    };
    if let Follow::Query(text) = &options.follow
        && !matches!(parse("the query for links", text)?, Query::Select { .. })
    {
        return Err(FetchError::invalid("the query for links must be a SELECT"));
    }
    if let Some(text) = mapping
        && !matches!(parse("the mapping", text)?, Query::Construct { .. })
    {
        return Err(FetchError::invalid("the mapping must be a CONSTRUCT"));
    }
    let name = owner.name().ok_or_else(FetchError::not_signed_in)?;
    let crawls = drive.read(|reader| store::crawls(reader, owner))?;
    if crawls.iter().filter(|crawl| crawl.owner == name).count() >= MAX_CRAWLS_PER_USER {
        return Err(FetchError::invalid(format!(
            "a user is limited to {MAX_CRAWLS_PER_USER} crawls"
        )));
    }
    let folder = Location::from_names(options.folder.names())?;
    require_folder(drive, owner, &folder)?;
    mapping.map_or(Ok(()), |query| set_mapping(drive, owner, &folder, query))?;
    Ok(store::add_crawl(drive, name, &options)?)
}

/// Checks that the caller may write in the folder, and creates it if it is missing.
pub(super) fn require_folder(drive: &Drive, caller: &Caller, folder: &Location) -> Result<()> {
    let action = WriteAction::plain(caller);
    match drive.check_put(action, &folder.path.child(MAPPING)?) {
        Err(DriveError::NoParent(_)) => Ok(drive.make_folder(action, folder).map(drop)?),
        checked => Ok(checked.map(drop)?),
    }
}

fn set_mapping(drive: &Drive, caller: &Caller, folder: &Location, query: &str) -> Result<()> {
    if drive.read(|reader| reader.count_descendants(&folder.path))? > 0 {
        return Err(FetchError::new(
            FetchErrorKind::Conflict,
            format!(
                "a mapping applies to every file in its folder, and {}/ is not empty; choose a new folder",
                folder.path
            ),
        ));
    }
    let (action, file) = (
        WriteAction::plain(caller),
        NewFile::of(drive.upload(query.as_bytes())?),
    );
    drive.edit(
        action,
        &folder.path,
        &[Edit::Set(valise_ingest::registry::mapping_property(
            MAPPING,
        ))],
    )?;
    Ok(drive
        .put(action, &folder.path.child(MAPPING)?, file)
        .map(drop)?)
}

/// Parses a period such as `90s`, `30m`, `6h` or `7d` into seconds.
pub fn parse_period(text: &str) -> Result<i64, String> {
    let seconds = UNITS.iter().find_map(|(unit, seconds)| {
        let count: u32 = text.trim().strip_suffix(*unit)?.trim().parse().ok()?;
        Some(i64::from(count) * seconds)
    });
    let expected = || format!("expected a period such as 30m, 6h or 7d, not {text:?}");
    seconds.filter(|seconds| *seconds > 0).ok_or_else(expected)
}

pub fn format_period(seconds: i64) -> String {
    let (unit, length) = UNITS
        .iter()
        .find(|(_, length)| seconds % length == 0)
        .unwrap_or(&UNITS[3]);
    format!("{}{unit}", seconds / length)
}

/// How many pages of a crawl's last run are in each state.
pub struct CrawlProgress([(PageState, u64); 4]);

impl CrawlProgress {
    pub fn of(crawl: &Crawl, reader: &Reader<'_>) -> valise_drive::Result<Self> {
        use PageState::{Failed, Fetched, Skipped, Waiting};
        let count = |state| store::count_pages(reader, crawl, state).map(|count| (state, count));
        Ok(Self([
            count(Fetched)?,
            count(Failed)?,
            count(Skipped)?,
            count(Waiting)?,
        ]))
    }

    pub fn count(&self, state: PageState) -> u64 {
        self.0
            .iter()
            .filter(|(counted, _)| *counted == state)
            .map(|(_, count)| count)
            .sum()
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|(_, count)| count).sum()
    }
}

impl fmt::Display for CrawlProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self
            .0
            .iter()
            .filter(|(state, count)| *count > 0 || *state == PageState::Fetched);
        let counts = shown.map(|(state, count)| format!("{count} {}", state.word()));
        f.write_str(&Vec::from_iter(counts).join(", "))
    }
}
