//! Stores crawls and their pages in the catalog. All progress is stored, so any server can resume a
//! crawl.

use serde::{Deserialize, Serialize};
use valise_drive::sql::{Row, json_column, params};
use valise_drive::{Caller, Counter, Drive, DriveError, DrivePath, Reader, Result, Writer};

pub type CrawlId = u64;

/// A crawl's options. They are stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CrawlOptions {
    pub start: String,
    pub folder: DrivePath,
    /// The maximum number of links between the start and a page.
    pub depth: u32,
    pub most_pages: u64,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// The number of seconds from the start of one run to the start of the next.
    pub every: Option<i64>,
    pub extracts: bool,
    pub follow: Follow,
}
json_column!(CrawlOptions);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Follow {
    All,
    SeeAlso,
    Query(String),
}

pub struct Crawl {
    pub id: CrawlId,
    pub owner: String,
    pub options: CrawlOptions,
    /// One of `running`, `stopped` and `done`.
    pub state: String,
    pub run: u64,
    pub started: i64,
    pub finished: Option<i64>,
    pub remark: Option<String>,
}

pub struct CrawlPage {
    pub url: String,
    pub depth: u32,
    pub state: String,
    pub remark: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PageState {
    Waiting,
    Fetched,
    Skipped,
    Failed,
}

impl PageState {
    pub fn word(self) -> &'static str {
        ["waiting", "fetched", "skipped", "failed"][self as usize]
    }
}

/// The result of visiting one page.
pub struct Visit {
    pub state: PageState,
    pub remark: Option<String>,
    /// The links to follow.
    pub links: Vec<String>,
}

const CRAWL: &str = "SELECT id, owner, terms, state, run, started, finished, remark FROM crawls";
const PAGE: &str = "SELECT url, depth, state, remark FROM crawl_pages";

impl Crawl {
    fn is_managed_by(&self, caller: &Caller) -> bool {
        DrivePath::home_of(&self.owner).is_ok_and(|home| caller.owns(&home))
    }

    pub fn is_running(&self) -> bool {
        self.state == "running"
    }

    pub fn is_stopped(&self) -> bool {
        self.state == "stopped"
    }

    /// Returns when the next scheduled run starts, in Unix seconds.
    pub fn due(&self) -> Option<i64> {
        let every = self.options.every.filter(|_| self.state == "done")?;
        Some(self.started.saturating_add(every))
    }

    fn from_row(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            owner: row.get(1)?,
            options: row.get(2)?,
            state: row.get(3)?,
            run: row.get(4)?,
            started: row.get(5)?,
            finished: row.get(6)?,
            remark: row.get(7)?,
        })
    }
}

impl CrawlPage {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            url: row.get(0)?,
            depth: row.get(1)?,
            state: row.get(2)?,
            remark: row.get(3)?,
        })
    }
}

/// Lists the caller's crawls, or all crawls for an administrator.
pub fn crawls(reader: &Reader<'_>, caller: &Caller) -> Result<Vec<Crawl>> {
    let mut all = reader.all(&format!("{CRAWL} ORDER BY id"), (), Crawl::from_row)?;
    all.retain(|crawl| crawl.is_managed_by(caller));
    Ok(all)
}

pub fn crawl(reader: &Reader<'_>, caller: &Caller, id: CrawlId) -> Result<Crawl> {
    let found = reader.one(&format!("{CRAWL} WHERE id = ?1"), [id], Crawl::from_row)?;
    let seen = found.filter(|crawl| crawl.is_managed_by(caller));
    seen.ok_or(DriveError::NoSuchRow("crawl", id))
}

/// Returns whether this run is still the crawl's current run and has not been stopped.
pub fn is_active(reader: &Reader<'_>, crawl: &Crawl) -> Result<bool> {
    let sql = "SELECT 1 FROM crawls WHERE id = ?1 AND run = ?2 AND state = 'running'";
    reader.exists(sql, [crawl.id, crawl.run])
}

pub fn count_pages(reader: &Reader<'_>, crawl: &Crawl, state: PageState) -> Result<u64> {
    let sql = "SELECT COUNT(*) FROM crawl_pages WHERE crawl = ?1 AND state = ?2";
    let count = reader.one(sql, params![crawl.id, state.word()], |row| row.get(0))?;
    Ok(count.unwrap_or_default())
}

/// Lists the waiting pages in the order they were found, and so shallowest first.
pub fn waiting_pages(reader: &Reader<'_>, crawl: &Crawl, limit: u32) -> Result<Vec<CrawlPage>> {
    let sql = format!("{PAGE} WHERE crawl = ?1 AND state = 'waiting' ORDER BY number LIMIT ?2");
    reader.all(&sql, params![crawl.id, limit], CrawlPage::from_row)
}

/// Lists the pages that have a remark, failed ones first.
pub fn pages_with_remarks(
    reader: &Reader<'_>,
    crawl: &Crawl,
    limit: u32,
) -> Result<Vec<CrawlPage>> {
    let sql =
        format!("{PAGE} WHERE crawl = ?1 AND remark IS NOT NULL ORDER BY state, number LIMIT ?2");
    reader.all(&sql, params![crawl.id, limit], CrawlPage::from_row)
}

/// Adds a crawl and starts its first run.
pub fn add_crawl(drive: &Drive, owner: &str, options: &CrawlOptions) -> Result<CrawlId> {
    drive.write(|writer| {
        writer.require_user(owner)?;
        let id = writer.advance(Counter::Crawl)?;
        let sql = "INSERT INTO crawls VALUES (?1, ?2, ?3, 'running', 0, 0, NULL, 0, NULL)";
        writer.execute(sql, params![id, owner, options])?;
        begin_run(writer, id, options).map(|()| id)
    })
}

/// Resumes a crawl that was stopped midway, or starts a new run if no pages are waiting.
pub fn run_crawl(drive: &Drive, caller: &Caller, id: CrawlId) -> Result<()> {
    drive.write(|writer| match crawl(writer, caller, id)? {
        crawl if waiting_pages(writer, &crawl, 1)?.is_empty() => {
            begin_run(writer, id, &crawl.options)
        }
        crawl if crawl.is_running() => Ok(()),
        _ => {
            let sql = "UPDATE crawls SET state = 'running', remark = NULL WHERE id = ?1";
            writer.execute(sql, [id]).map(drop)
        }
    })
}

/// Stops a crawl and its schedule.
pub fn stop_crawl(drive: &Drive, caller: &Caller, id: CrawlId, why: Option<&str>) -> Result<()> {
    drive.write(|writer| {
        crawl(writer, caller, id)?;
        let sql =
            "UPDATE crawls SET state = 'stopped', remark = COALESCE(?2, remark) WHERE id = ?1";
        writer.execute(sql, params![id, why]).map(drop)
    })
}

/// Removes a crawl but keeps its files.
pub fn remove_crawl(drive: &Drive, caller: &Caller, id: CrawlId) -> Result<()> {
    drive.write(|writer| {
        crawl(writer, caller, id)?;
        writer
            .execute("DELETE FROM crawls WHERE id = ?1", [id])
            .map(drop)
    })
}

pub fn record_visit(drive: &Drive, crawl: &Crawl, page: &CrawlPage, visit: &Visit) -> Result<()> {
    drive.write(|writer| {
        if !is_active(writer, crawl)? {
            return Ok(());
        }
        let sql = "UPDATE crawl_pages SET state = ?3, remark = ?4 WHERE crawl = ?1 AND url = ?2";
        writer.execute(
            sql,
            params![crawl.id, page.url, visit.state.word(), visit.remark],
        )?;
        add_pages(
            writer,
            crawl.id,
            &crawl.options,
            &visit.links,
            page.depth + 1,
        )
    })
}

/// Reserves the target of a redirect for the page that led to it, so that it is stored once. Returns
/// `false` if another page of the run has it.
pub fn claim_redirect(drive: &Drive, crawl: &Crawl, page: &CrawlPage, url: &str) -> Result<bool> {
    drive.write(|writer| {
        let sql = "INSERT INTO crawl_pages VALUES (?1, ?2, 0, ?3, ?4, NULL) ON CONFLICT DO NOTHING";
        let state = format!("reached from {}", page.url);
        writer.execute(sql, params![crawl.id, url, page.depth, state])?;
        writer.exists(
            "SELECT 1 FROM crawl_pages WHERE crawl = ?1 AND url = ?2 AND state = ?3",
            params![crawl.id, url, state],
        )
    })
}

pub fn finish_run(drive: &Drive, crawl: &Crawl) -> Result<()> {
    drive.write(|writer| {
        if is_active(writer, crawl)? && count_pages(writer, crawl, PageState::Fetched)? == 0 {
            writer.execute(
                "UPDATE crawls SET remark = 'no page could be fetched' WHERE id = ?1",
                [crawl.id],
            )?;
        }
        let sql = "UPDATE crawls SET state = 'done', finished = ?3
                   WHERE id = ?1 AND run = ?2 AND state = 'running'";
        writer
            .execute(sql, params![crawl.id, crawl.run, writer.now])
            .map(drop)
    })
}

fn begin_run(writer: &Writer<'_>, id: CrawlId, options: &CrawlOptions) -> Result<()> {
    writer.execute("DELETE FROM crawl_pages WHERE crawl = ?1", [id])?;
    writer.execute(
        "UPDATE crawls SET state = 'running', run = run + 1, started = ?2, finished = NULL,
         found = 0, remark = NULL WHERE id = ?1",
        params![id, writer.now],
    )?;
    add_pages(writer, id, options, std::slice::from_ref(&options.start), 0)
}

fn add_pages(
    writer: &Writer<'_>,
    id: CrawlId,
    options: &CrawlOptions,
    urls: &[String],
    depth: u32,
) -> Result<()> {
    let found = writer.one("SELECT found FROM crawls WHERE id = ?1", [id], |row| {
        row.get(0)
    })?;
    let (mut found, mut remark): (u64, _) = (found.unwrap_or_default(), None);
    for url in urls {
        if writer.exists(
            "SELECT 1 FROM crawl_pages WHERE crawl = ?1 AND url = ?2",
            params![id, url],
        )? {
            continue;
        } else if found >= options.most_pages {
            remark = Some(format!(
                "pages were left out at its limit of {}",
                options.most_pages
            ));
            break;
        }
        found += 1;
        let sql = "INSERT INTO crawl_pages VALUES (?1, ?2, ?3, ?4, 'waiting', NULL)";
        writer.execute(sql, params![id, url, found, depth])?;
    }
    let sql = "UPDATE crawls SET found = ?2, remark = COALESCE(?3, remark) WHERE id = ?1";
    writer.execute(sql, params![id, found, remark]).map(drop)
}
