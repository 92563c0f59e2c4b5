//! `valise erase` removes files for good, and waits until their bytes are gone.

use std::thread;
use std::time::Duration;

use clap::Args;
use valise_drive::WriteAction;
use valise_indexer::IndexLock;

use super::place::PathArgs;
use super::print_lines;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Erase {
    #[command(flatten)]
    place: PathArgs,
    /// Erase only this version, by its number in `valise history`
    #[arg(long, value_name = "N")]
    version: Option<u64>,
}

impl Erase {
    pub fn run(self) -> anyhow::Result<()> {
        let (drive, data) = (self.place.open_drive()?, &self.place.data.data);
        let erasure = drive.erase(
            WriteAction::plain(&self.place.operator()),
            self.place.path(),
            self.version,
        )?;
        print_lines(erasure.describe())?;
        while valise_indexer::erased_up_to(data) < erasure.position {
            if let Some(lock) = IndexLock::take(data)? {
                drive.finish_erasing()?;
                lock.remove_index()?;
                print_lines([
                    "No server is running here, so the index was removed. It is rebuilt at the next start.",
                ])?;
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
        let outcome = match erasure.also_held_by.is_empty() {
            true => "Its bytes are gone from the data directory.",
            false => "What no other file holds is gone from the data directory.",
        };
        print_lines([outcome].into_iter().chain(drive.erasure_caveat()))
    }
}
