//! `valise import`

mod boundary;
mod copier;
mod local;
mod manifests;
mod permissions;
mod plan;
mod selection;
mod summary;
mod survey;
mod webdav;

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;
use valise_drive::SourcePermissions;
use valise_indexer::last_base_url;
use valise_ingest::address;

use super::manifest::Details;
use super::place::PathArgs;
use super::remote::{Credentials, Remote};
use super::settings::ExtractionSettings;
use copier::Copier;
use selection::Selection;
use summary::Summary;
use survey::Survey;

#[derive(Args)]
pub struct Import {
    /// A local path or a WebDAV URL: a folder whose contents go into DAV_PATH, or one file
    #[arg(value_name = "SRC")]
    source: PathBuf,
    #[command(flatten)]
    place: PathArgs,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    workers: ExtractionSettings,
}

#[derive(Args, Clone, Copy)]
struct Options {
    /// Publish files that go into a public folder or are public at the source (default: keep them private)
    #[arg(long)]
    public: bool,
    /// Also follow symbolic links that lead out of SRC
    #[arg(long)]
    follow_links: bool,
    /// Take the source's side where something was edited, deleted or revoked on the drive
    #[arg(long)]
    overwrite: bool,
    /// Print the report, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// A file or a folder to bring in.
#[derive(Default)]
struct Item<'a> {
    /// The path or URL at the source, for messages.
    origin: String,
    /// The path relative to the top of the source.
    relative: String,
    modified: Option<i64>,
    details: Details,
    permissions: SourcePermissions,
    /// The content of a file, or `None` for a folder.
    content: Option<Box<dyn Content + 'a>>,
}

trait Content {
    fn size(&self) -> Option<u64>;
    /// A value that changes whenever the content does, if the source provides one.
    fn validator(&self) -> Option<String>;
    /// Whether reading it twice is worth avoiding.
    fn is_remote(&self) -> bool;
    fn open(&self) -> anyhow::Result<Box<dyn Read + '_>>;
}

impl Import {
    /// Continues past a file that fails, and reports the failure in the exit code.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (data, mut summary) = (&self.place.data.data, Summary::default());
        let drive = Arc::new(self.place.open_drive()?);
        let base = last_base_url(data);
        self.selection.check(&self.place.location.path, &base)?;
        let url = self
            .source
            .to_str()
            .filter(|text| address::split_url(text).is_some());
        let remote = url
            .map(|url| Remote::connect(url, self.credentials))
            .transpose()?;
        let items = match &remote {
            Some((remote, path)) => webdav::items(remote, path, &base, &mut summary)?,
            None => local::items(&self.source, data, self.options.follow_links, &mut summary)?,
        };
        let items = self.selection.apply(items)?;

        let (top, options) = (&self.place.location, self.options);
        let (survey, entries) = Survey::take(&drive, top, items, options.overwrite, &mut summary)?;
        let mut copier = Copier::new(&drive, &top.path, options, survey, &mut summary)?;
        let bar = super::progress_bar("Copying", entries.len() as u64);
        (bar.wrap_iter(entries.into_iter())).try_for_each(|entry| copier.copy(entry))?;
        copier.write_records()?;
        bar.finish_and_clear();
        summary.report(options, &drive, data, self.workers.extraction())
    }
}

/// Whether a file that changed at this time could change again with no new time to show for it.
fn is_recent(time: i64) -> bool {
    time >= jiff::Timestamp::now().as_second() - 2
}
