//! `valise import`

mod copier;
mod local;
mod selection;
mod summary;
mod webdav;

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use super::manifest::Details;
use super::place::Place;
use super::remote::{Credentials, Remote};
use crate::address;
use crate::drive::{Access, Resource};
use crate::indexer::last_base_url;
use crate::settings::ExtractionSettings;
use copier::Copier;
use selection::Selection;
use summary::Summary;

#[derive(Args)]
pub struct Import {
    /// A folder, whose contents go into DAV_PATH, or one file; on this machine, or by a WebDAV URL
    #[arg(value_name = "SRC")]
    source: PathBuf,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    credentials: Credentials,
    #[command(flatten)]
    workers: ExtractionSettings,
}

/// A file or a folder to bring in.
struct Item<'a> {
    /// Where it comes from, for messages.
    origin: String,
    /// The names from the top down, between slashes.
    relative: String,
    modified: Option<i64>,
    details: Details,
    /// Those that held at its origin, which it gets for its own unless it would inherit them.
    effective_permissions: Option<Access>,
    /// `None` for a folder.
    content: Option<Box<dyn Content + 'a>>,
}

trait Content {
    /// Whether an earlier import brought just this.
    fn is_in(&self, present: &Resource) -> bool;
    fn open(&self) -> anyhow::Result<Box<dyn Read + '_>>;
}

impl Import {
    /// Goes on past a file that fails, and fails in the end.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (data, mut summary) = (&self.place.data.data, Summary::default());
        let drive = Arc::new(self.place.open_drive()?);
        let base = last_base_url(data);
        self.selection.check(&self.place.location.path, &base)?;
        let url = self
            .source
            .to_str()
            .filter(|it| address::split_url(it).is_some());
        let remote = url
            .map(|url| Remote::connect(url, self.credentials))
            .transpose()?;
        let items = match &remote {
            Some((remote, path)) => webdav::items(remote, path, &base, &mut summary)?,
            None => local::items(&self.source, data, &mut summary)?,
        };
        let items = self.selection.apply(items)?;

        let mut copier = Copier::new(&drive, &self.place.location)?;
        let bar = super::progress_bar("Copying", items.len() as u64);
        (bar.wrap_iter(items.into_iter())).try_for_each(|it| copier.copy(it, &mut summary))?;
        bar.finish_and_clear();
        summary.report(&drive, data, self.workers.extraction())
    }
}
