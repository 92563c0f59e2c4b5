//! `valise reindex` rebuilds the index from the files.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::bail;
use clap::Args;
use valise_drive::{Counter, Drive};
use valise_indexer::{IndexLock, Indexer};

use super::settings::{DataSettings, ExtractionSettings};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Reindex {
    #[command(flatten)]
    data: DataSettings,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Reindex {
    pub fn run(self) -> anyhow::Result<()> {
        let drive = Arc::new(self.data.open_drive()?);
        let is_served = self.data.is_served(&drive)?;
        match IndexLock::take(&self.data.data)?.filter(|_| !is_served) {
            Some(lock) => self.rebuild_locally(lock, drive)?,
            None => self.rebuild_on_server(&drive)?,
        }
        Ok(writeln!(io::stdout(), "The index is rebuilt")?)
    }

    fn rebuild_locally(&self, lock: IndexLock, drive: Arc<Drive>) -> anyhow::Result<()> {
        let base = valise_indexer::last_base_url(&self.data.data);
        lock.remove_index()?;
        let indexer = Indexer::start(lock, drive, base, self.workers.extraction(), None)?;
        show_progress(|| Ok(Some(indexer.backlog() as u64).filter(|backlog| *backlog > 0)))?;
        indexer.stop();
        Ok(())
    }

    /// Asks the running server to read every file again. It serves queries from the old graphs
    /// meanwhile.
    fn rebuild_on_server(&self, drive: &Drive) -> anyhow::Result<()> {
        let asked = drive.advance_counter(Counter::RebuildsRequested)?;
        show_progress(|| {
            let (done, remaining) = drive.read(|reader| {
                Ok((
                    reader.counter(Counter::RebuildsDone)?,
                    reader.counter(Counter::RebuildRemaining)?,
                ))
            })?;
            if done < asked && !self.data.is_served(drive)? {
                bail!("the server stopped; it will finish the rebuild when it starts again");
            }
            Ok((done < asked).then_some(remaining))
        })
    }
}

/// Shows a progress bar until `remaining` returns `None`.
fn show_progress(mut remaining: impl FnMut() -> anyhow::Result<Option<u64>>) -> anyhow::Result<()> {
    let (bar, mut total) = (super::progress_bar("Indexing", 0), 0);
    while let Some(remaining) = remaining()? {
        total = remaining.max(total);
        bar.set_length(total);
        bar.set_position(total - remaining);
        thread::sleep(POLL_INTERVAL);
    }
    bar.finish_and_clear();
    Ok(())
}
