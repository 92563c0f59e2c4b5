//! Tells a PostgreSQL server that is busy from one that has stopped responding.
//!
//! The kernel of a frozen server still acknowledges every packet, and a time limit on statements
//! would also cut those that are merely long. So a long wait is checked on a new connection.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::PostgresUrl;
use super::postgres_session::new_runtime;
use crate::{DriveError, Result};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How long an answer counts as proof of life, since each probe costs the server a process.
const PROBE_INTERVAL: Duration = Duration::from_secs(3);

/// All connections to a server share this, so that one probe runs at a time.
#[derive(Clone, Default)]
pub(super) struct Watchdog(Arc<Mutex<ServerState>>);

#[derive(Clone, Copy, Default)]
enum ServerState {
    #[default]
    Unknown,
    Answered(Instant),
    Probed,
    /// A probe went unanswered. Probes continue until one is answered.
    Unresponsive,
}

impl Watchdog {
    /// Fails if the server is known to be unresponsive, so that queued requests do not each wait.
    pub fn check(&self) -> Result<()> {
        match *self.0.lock() {
            ServerState::Unresponsive => Err(DriveError::Unavailable(
                "database",
                "it does not respond".to_owned(),
            )),
            _ => Ok(()),
        }
    }

    /// Completes only if the server is unresponsive.
    pub async fn failure(&self, url: &PostgresUrl) -> DriveError {
        loop {
            sleep(CHECK_INTERVAL).await;
            if let Err(error) = self.check() {
                return error;
            }
            if let Err(error) = self.probe_if_due(url) {
                tracing::warn!("cannot check whether the database responds: {error}");
            }
        }
    }

    fn probe_if_due(&self, url: &PostgresUrl) -> std::io::Result<()> {
        let mut state = self.0.lock();
        match *state {
            ServerState::Probed | ServerState::Unresponsive => return Ok(()),
            ServerState::Answered(time) if time.elapsed() < PROBE_INTERVAL => return Ok(()),
            _ => {}
        }
        let (shared, url) = (Arc::clone(&self.0), url.clone());
        thread::Builder::new().spawn(move || {
            while is_silent(&url) {
                *shared.lock() = ServerState::Unresponsive;
            }
            *shared.lock() = ServerState::Answered(Instant::now());
        })?;
        *state = ServerState::Probed;
        Ok(())
    }
}

/// An error, such as "too many connections", is an answer too.
fn is_silent(url: &PostgresUrl) -> bool {
    let probe = async {
        if let Ok((client, connection)) = url.connect_async().await {
            // A connection pooler accepts connections without asking the server.
            let ask = async move { client.batch_execute("SELECT 1").await };
            let _ = tokio::join!(ask, connection);
        }
    };
    let is_late = async { timeout(url.response_timeout(), probe).await.is_err() };
    new_runtime().is_ok_and(|runtime| runtime.block_on(is_late))
}
