//! Tracks, for each origin, the time before which no request may be sent.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use url::{Origin, Url};

#[derive(Default)]
pub struct Backoff(Mutex<FxHashMap<Origin, Instant>>);

impl Backoff {
    pub fn remaining(&self, url: &Url) -> Duration {
        let until = self.0.lock().get(&url.origin()).copied();
        until.map_or(Duration::ZERO, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }

    /// Starts a backoff period. If one is already running, `Err` is its remaining time.
    pub fn begin(&self, url: &Url, length: Duration) -> Result<(), Duration> {
        let (mut deadlines, now) = (self.0.lock(), Instant::now());
        deadlines.retain(|_, until| *until > now);
        match deadlines.get(&url.origin()) {
            Some(until) => Err(*until - now),
            None => {
                deadlines.insert(url.origin(), now + length);
                Ok(())
            }
        }
    }
}
