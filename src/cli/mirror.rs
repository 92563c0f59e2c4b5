//! `valise mirror` keeps an external SPARQL store in sync with the drive.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use valise_indexer::{LAST_BASE_URL, last_base_url};
use valise_ingest::address::BaseUrl;
use valise_outbound::mirror::{self, Target};
use valise_rdf::outcome::counted;

use super::settings::{DataSettings, ExtractionSettings};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Mirror {
    /// The store's Graph Store Protocol endpoint, such as http://localhost:7878/store
    #[arg(value_name = "URL")]
    target: String,
    /// Send what this user may read [default: what is public]
    #[arg(long = "as", value_name = "NAME")]
    user: Option<String>,
    /// Sign in to the store with Basic or Digest authentication
    #[arg(
        long,
        env = "VALISE_TARGET_USER",
        hide_env_values = true,
        value_name = "NAME:PASSWORD"
    )]
    target_user: Option<String>,
    /// Exit once the store is up to date, with an error if it cannot be updated
    #[arg(long)]
    once: bool,
    /// The prefix of every graph name [default: the one the data directory was last served with]
    #[arg(long, env = "VALISE_BASE_URL", value_name = "URL")]
    base_url: Option<BaseUrl>,
    #[command(flatten)]
    data: DataSettings,
    #[command(flatten)]
    workers: ExtractionSettings,
}

impl Mirror {
    pub fn run(self) -> anyhow::Result<()> {
        let target = Target::new(&self.target, self.target_user.as_deref())?;
        let (drive, data) = (Arc::new(self.data.open_drive()?), &self.data.data);
        let served = data
            .join(LAST_BASE_URL)
            .exists()
            .then(|| last_base_url(data));
        let base = (self.base_url.or(served))
            .context("the base URL is unknown; give the --base-url that the servers use")?;
        let mut mirror = mirror::Mirror::open(
            Arc::clone(&drive),
            data,
            base,
            self.workers.extraction(),
            self.user,
            target,
        )?;
        if self.once {
            while mirror.sync_once()? {}
            let backlog = mirror.backlog()?;
            ensure!(
                backlog == 0,
                "the store has rejected {}",
                counted(backlog, "graph")
            );
            let unreadable = mirror.unreadable.values();
            let unreadable =
                Vec::from_iter(unreadable.map(|path| super::escape_controls(path.as_str())));
            ensure!(
                unreadable.is_empty(),
                "the store lacks the triples of files that could not be read: {}",
                unreadable.join(", ")
            );
            let sent = counted(mirror.sent, "graph");
            return Ok(writeln!(
                io::stdout(),
                "The store is up to date; {sent} changed"
            )?);
        }
        drive.listen(false)?;
        let mut pause = POLL_INTERVAL;
        loop {
            match mirror.sync_once() {
                Ok(true) => {}
                Ok(false) => drive.wait_for_write(POLL_INTERVAL),
                Err(error) => {
                    tracing::error!("the mirror is behind, and will try again: {error:#}");
                    thread::sleep(pause);
                    pause = MAX_BACKOFF.min(2 * pause);
                    continue;
                }
            }
            pause = POLL_INTERVAL;
        }
    }
}
