//! Live databases: each is copied on a schedule into a file in a sink.

mod snapshot;
mod store;

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use valise_drive::{
    Caller, Drive, DrivePath, Location, NewBlob, NewContent, NewFile, Rewrite, WriteAction,
};
use valise_ingest::address::BaseUrl;
use valise_ingest::sink::{self, Heading, LoadSettings, Syntax};
use valise_ingest::worker::{Task, TaskKind, WorkerPool};
use valise_rdf::outcome::counted;

pub use store::{Run, Source, add, find, list, remove, runs};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Copies sources into their files.
pub struct Runner<'a> {
    pub drive: &'a Drive,
    pub workers: &'a WorkerPool,
    pub base: &'a BaseUrl,
}

/// Starts the thread that runs each source when it is due. With several nodes, the first to see that
/// takes the run.
pub fn start(drive: Arc<Drive>, indexer: Arc<valise_indexer::Indexer>, base: BaseUrl) {
    thread::spawn(move || {
        let runner = &Runner {
            drive: &drive,
            workers: indexer.workers(),
            base: &base,
        };
        thread::scope(|scope| {
            let mut running = Vec::<(String, thread::ScopedJoinHandle<'_, ()>)>::new();
            loop {
                thread::sleep(POLL_INTERVAL);
                running.retain(|(_, thread)| !thread.is_finished());
                // The indexer reports an outage of the catalog.
                for source in drive.read(list).unwrap_or_default() {
                    let is_running = running.iter().any(|(name, _)| *name == source.name);
                    if !is_running && store::claim_if_due(&drive, &source).unwrap_or(false) {
                        let name = source.name.clone();
                        let run = move || {
                            if let Err(error) = runner.run(&source) {
                                tracing::warn!(
                                    source = source.name,
                                    "a database was not copied: {error:#}"
                                );
                            }
                        };
                        running.push((name, scope.spawn(run)));
                    }
                }
            }
        })
    });
}

/// Returns the syntax in which a source is written to a path, or why it cannot be.
pub fn syntax_for(path: &DrivePath) -> anyhow::Result<Syntax> {
    ensure!(
        sink::is_in_sink(path),
        "{path} is not in a sink, so it would not be loaded"
    );
    match Syntax::of_name(path.name()) {
        Some(syntax) if syntax.is_rdf() || syntax == Syntax::Sqlite => Ok(syntax),
        None if matches!(path.extension().as_deref(), None | Some("db")) => Ok(Syntax::Sqlite),
        _ => bail!(
            "the file's name must end in .sqlite, or in the extension of an RDF syntax such as .nt"
        ),
    }
}

impl Runner<'_> {
    /// Copies a source now, and records the run. Returns a line about it.
    pub fn run(&self, source: &Source) -> anyhow::Result<String> {
        let number = store::begin_run(self.drive, &source.name)?;
        let copied = self.copy(source);
        let message = copied
            .as_ref()
            .map_or_else(|error| format!("{error:#}"), Clone::clone);
        store::end_run(self.drive, &source.name, number, copied.is_ok(), &message)?;
        copied
    }

    fn copy(&self, source: &Source) -> anyhow::Result<String> {
        let (drive, path, syntax) = (self.drive, &source.path, syntax_for(&source.path)?);
        let caller = Caller::operator(path.owner().unwrap_or_default());
        let (location, action): (Location, _) = (
            path.parent().unwrap_or_default().child(path.name())?,
            WriteAction::plain(&caller),
        );
        drive.check_put(action, &location)?;
        let old = drive
            .read(|reader| reader.find(path))?
            .and_then(|file| file.content);
        let (url, copy) = (
            source.url.parse().map_err(|cause: String| anyhow!(cause))?,
            tempfile::NamedTempFile::new_in(drive.spool_folder())?,
        );
        let counts =
            snapshot::copy(&url, &source.tables, copy.path()).map_err(|error| match error
                .is::<rusqlite::Error>(
            ) {
                true => error.context(
                    "SQLite, which holds the copy, refuses a table; name a view of it in --tables",
                ),
                false => error.context(format!("cannot read {url}")),
            })?;
        let blob = match syntax {
            Syntax::Sqlite => drive.upload(copy.as_file())?,
            _ => self.as_rdf(copy.path(), path, syntax)?,
        };
        let counts = format!(
            "{} in {}",
            counted(counts.rows, "row"),
            counted(counts.tables, "table")
        );
        if old
            .as_ref()
            .is_some_and(|old| old.blob == blob.id && old.patches == 0)
        {
            return Ok(format!("{counts}, unchanged"));
        }
        let file = NewFile {
            declared_type: Some(syntax.media_type().to_owned()),
            ..NewFile::of(blob)
        };
        let rewrite = Rewrite {
            location,
            expected: old,
            new: NewContent::Snapshot(file),
            folder: None,
        };
        // A source that was removed during its run must not bring its file back.
        drive.rewrite(action, vec![rewrite], |reader| {
            find(reader, &source.name).map(drop)
        })?;
        Ok(format!("copied {counts}"))
    }

    fn as_rdf(
        &self,
        database: &std::path::Path,
        path: &DrivePath,
        syntax: Syntax,
    ) -> anyhow::Result<NewBlob> {
        let iri = self.base.iri_of_path(path, false);
        let task = Task::new(
            database,
            iri.as_str(),
            TaskKind::Load(LoadSettings::plain(Syntax::Sqlite)),
        );
        sink::serialize(
            self.drive,
            iri.as_str(),
            syntax,
            &Heading::default(),
            &[],
            |write| {
                let outcome = self
                    .workers
                    .run(&task, |triples| triples.quads().try_for_each(&mut *write))?;
                ensure!(
                    !outcome.is_incomplete(),
                    outcome.message.unwrap_or_default()
                );
                Ok(())
            },
        )
    }
}
