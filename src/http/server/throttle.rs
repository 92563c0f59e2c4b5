//! Delays sign-in attempts after repeated wrong passwords.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::exchange::{HttpError, Result};

const FREE_ATTEMPTS: u32 = 4;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(8);
/// An attempt that would have to wait longer than this is rejected instead.
const MAX_QUEUE_WAIT: Duration = Duration::from_secs(10);
const FORGET_AFTER: Duration = Duration::from_secs(900);

/// Failures are counted per address and name, so that guesses from elsewhere cannot lock a user
/// out.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<(IpAddr, blake3::Hash), FailureRecord>>);

struct FailureRecord {
    failures: u32,
    last_attempt: Instant,
}

fn key(client: IpAddr, name: &str) -> (IpAddr, blake3::Hash) {
    (super::network_of(client), blake3::hash(name.as_bytes()))
}

impl Throttle {
    /// Waits until the next attempt is allowed. Correct passwords wait too, or a fast response
    /// would reveal them. Attempts are queued, so sending many concurrently gains nothing.
    pub async fn wait(&self, client: IpAddr, name: &str) -> Result<()> {
        if let Some(attempt_at) = self.reserve_attempt(client, name)? {
            sleep_until(attempt_at).await;
        }
        Ok(())
    }

    pub fn record(&self, client: IpAddr, name: &str, is_valid: bool) {
        let mut records = self.0.lock();
        if is_valid {
            records.remove(&key(client, name));
            return;
        }
        // The name is not logged, because people sometimes type their password there.
        tracing::warn!(%client, "a wrong name or password was given");
        if records.len() == records.capacity() {
            records.retain(|_, record| record.last_attempt.elapsed() < FORGET_AFTER);
        }
        let record = records.entry(key(client, name)).or_insert(FailureRecord {
            failures: 0,
            last_attempt: Instant::now(),
        });
        record.failures = if record.last_attempt.elapsed() < FORGET_AFTER {
            record.failures + 1
        } else {
            1
        };
        record.last_attempt = record.last_attempt.max(Instant::now());
    }

    fn reserve_attempt(&self, client: IpAddr, name: &str) -> Result<Option<Instant>> {
        let mut records = self.0.lock();
        let record = records.get_mut(&key(client, name));
        let Some(record) = record.filter(|record| record.failures > FREE_ATTEMPTS) else {
            return Ok(None);
        };
        let delay = FIRST_DELAY * (1 << (record.failures - FREE_ATTEMPTS - 1).min(8));
        let (now, attempt_at) = (Instant::now(), record.last_attempt + delay.min(MAX_DELAY));
        if attempt_at > now + MAX_QUEUE_WAIT {
            let error = HttpError::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many wrong passwords; try again later",
            );
            return Err(error.with(RETRY_AFTER, MAX_QUEUE_WAIT.as_secs().to_string()));
        }
        // An expired record must stay expired.
        if record.last_attempt.elapsed() < FORGET_AFTER {
            record.last_attempt = attempt_at.max(now);
        }
        Ok(Some(attempt_at))
    }
}
