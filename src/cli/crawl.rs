//! `valise crawl` adds, runs and reports on crawls.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use valise_drive::{Caller, Drive, Location};
use valise_ingest::worker::Mapping;
use valise_outbound::crawler::store::{self, Crawl, CrawlId, CrawlOptions, Follow, PageState};
use valise_outbound::crawler::{self, CrawlProgress, DEFAULT_DEPTH, DEFAULT_PAGE_LIMIT};

use super::settings::DataSettings;
use super::{escape_controls, place};

const NO_SERVER: &str =
    "no server is running on this data directory; the crawl continues when one starts";

#[derive(Args)]
pub struct Crawls {
    #[command(flatten)]
    data: DataSettings,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a crawl as the folder's owner, and print its number
    Add(Box<Add>),
    /// List the crawls: number, state, pages, start and folder
    List,
    /// Show a crawl and its failed or skipped pages; exit with an error if any page failed
    Show {
        number: CrawlId,
        /// Wait until the run has ended
        #[arg(long)]
        wait: bool,
    },
    /// Resume a stopped crawl, or run a finished one again
    Run {
        number: CrawlId,
        /// Wait until the run has ended, and print its report
        #[arg(long)]
        wait: bool,
    },
    /// Stop a crawl and its schedule
    Stop { number: CrawlId },
    /// Remove a crawl but keep its files
    Remove { number: CrawlId },
}

#[derive(Args)]
struct Add {
    /// The URL to start from
    url: String,
    /// The folder for the pages, such as /DAV/home/demo/site
    #[arg(value_name = "DAV_PATH", value_parser = place::location)]
    folder: Location,
    /// The maximum number of links between the start and a page
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DEPTH)]
    depth: u32,
    /// The maximum number of pages in one run
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PAGE_LIMIT)]
    limit: u64,
    /// Follow only links that match one of these patterns; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,
    /// Skip links that match this pattern
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Which links to follow: all on the same site, see-also, or those that a SELECT in a file gives
    #[arg(long, value_name = "all|see-also|FILE.rq", default_value = "all")]
    follow: String,
    /// A CONSTRUCT query that scrapes each page
    #[arg(long, value_name = "FILE.rq", conflicts_with = "no_extraction")]
    mapping: Option<PathBuf>,
    /// Run it again after this long, such as 6h or 7d
    #[arg(long, value_name = "PERIOD", value_parser = crawler::parse_period)]
    every: Option<i64>,
    /// Only store the pages
    #[arg(long)]
    no_extraction: bool,
    /// Wait until the run has ended, and print its report
    #[arg(long)]
    wait: bool,
}

impl Crawls {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (drive, operator) = (self.data.open_drive()?, Caller::operator(""));
        let (number, waits) = match self.command {
            Command::Add(add) => (add.add_to(&drive)?, add.wait),
            Command::Run { number, wait } => {
                store::run_crawl(&drive, &operator, number).map(|()| (number, wait))?
            }
            Command::Show { number, wait } => {
                return show(&drive, number, wait.then_some(&self.data));
            }
            Command::List => return list(&drive).map(|()| ExitCode::SUCCESS),
            Command::Stop { number } => {
                store::stop_crawl(&drive, &operator, number, None)?;
                return Ok(ExitCode::SUCCESS);
            }
            Command::Remove { number } => {
                store::remove_crawl(&drive, &operator, number)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        if waits {
            return show(&drive, number, Some(&self.data));
        }
        writeln!(io::stdout(), "{number}")?;
        if !self.data.is_served(&drive)? {
            eprintln!("valise: {NO_SERVER}");
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Add {
    fn add_to(&self, drive: &Drive) -> anyhow::Result<CrawlId> {
        let options = CrawlOptions {
            start: self.url.clone(),
            folder: self.folder.path.clone(),
            depth: self.depth,
            most_pages: self.limit,
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            every: self.every,
            extracts: !self.no_extraction,
            follow: match self.follow.as_str() {
                "all" => Follow::All,
                "see-also" => Follow::SeeAlso,
                file => Follow::Query(read_query(Path::new(file))?),
            },
        };
        let mapping = self.mapping.as_deref().map(read_query).transpose()?;
        let owner = place::operator_for(&self.folder.path);
        Ok(crawler::add(drive, &owner, options, mapping.as_deref())?)
    }
}

fn read_query(file: &Path) -> anyhow::Result<String> {
    let query = Mapping::read(String::new(), File::open(file)).query;
    query.map_err(|cause| anyhow!("{}: {cause}", file.display()))
}

fn list(drive: &Drive) -> anyhow::Result<()> {
    for crawl in drive.read(|reader| store::crawls(reader, &Caller::operator("")))? {
        let progress = drive.read(|reader| CrawlProgress::of(&crawl, reader))?;
        let (
            Crawl {
                id, state, options, ..
            },
            folder,
        ) = (&crawl, escape_controls(crawl.options.folder.as_str()));
        writeln!(
            io::stdout(),
            "{id}\t{state}\t{progress}\t{}\t{folder}/",
            options.start
        )?;
    }
    Ok(())
}

/// Prints a crawl's report. If `awaited` is given, it first waits for that drive's server to finish
/// the run.
fn show(
    drive: &Drive,
    number: CrawlId,
    awaited: Option<&DataSettings>,
) -> anyhow::Result<ExitCode> {
    let bar = super::progress_bar("Crawling", 1);
    let (crawl, progress) = loop {
        let (crawl, progress) = drive.read(|reader| {
            let crawl = store::crawl(reader, &Caller::operator(""), number)?;
            CrawlProgress::of(&crawl, reader).map(|progress| (crawl, progress))
        })?;
        let Some(data) = awaited.filter(|_| crawl.is_running()) else {
            break (crawl, progress);
        };
        ensure!(data.is_served(drive)?, NO_SERVER);
        bar.set_length(progress.total());
        bar.set_position(progress.total() - progress.count(PageState::Waiting));
        thread::sleep(Duration::from_millis(100));
    };
    bar.finish_and_clear();
    let mut out = io::stdout().lock();
    for page in drive.read(|reader| store::pages_with_remarks(reader, &crawl, u32::MAX))? {
        let remark = escape_controls(&page.remark.unwrap_or_default());
        writeln!(out, "{}\t{}\t{remark}", page.state, page.url)?;
    }
    write!(out, "Crawl {number} is {}: {progress}", crawl.state)?;
    if let Some(remark) = &crawl.remark {
        write!(out, "; {}", escape_controls(remark))?;
    }
    if let Some(due) = crawl.due() {
        write!(out, "; it runs again at {}", Timestamp::from_second(due)?)?;
    }
    writeln!(out)?;
    let has_failed =
        progress.count(PageState::Failed) > 0 || (crawl.is_stopped() && crawl.remark.is_some());
    Ok(ExitCode::from(u8::from(has_failed)))
}
