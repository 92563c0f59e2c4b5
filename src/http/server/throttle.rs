//! Slows down whoever keeps giving wrong passwords for a name.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use http::StatusCode;
use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::exchange::{HttpError, Result};

const FREE_TRIES: u32 = 4;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(8);
/// A try that would wait longer for its turn is refused instead.
const LONGEST_QUEUE: Duration = Duration::from_secs(10);
const FORGET_AFTER: Duration = Duration::from_secs(900);

/// By address and name, so that guessing from elsewhere locks no one out.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<(IpAddr, blake3::Hash), Record>>);

struct Record {
    failures: u32,
    last_turn: Instant,
}

fn key(client: IpAddr, name: &str) -> (IpAddr, blake3::Hash) {
    (super::network_of(client), blake3::hash(name.as_bytes()))
}

impl Throttle {
    /// Right passwords wait too, or a quick answer would give them away. Tries take turns, so that
    /// sending many at once gains nothing.
    pub async fn wait_turn(&self, client: IpAddr, name: &str) -> Result<()> {
        if let Some(turn) = self.book(client, name)? {
            sleep_until(turn).await;
        }
        Ok(())
    }

    pub fn record(&self, client: IpAddr, name: &str, right: bool) {
        let mut records = self.0.lock();
        if right {
            records.remove(&key(client, name));
            return;
        }
        // The name is left out, since people type their password there by mistake.
        tracing::warn!(%client, "a wrong name or password was given");
        if records.len() == records.capacity() {
            records.retain(|_, record| record.last_turn.elapsed() < FORGET_AFTER);
        }
        let record = records.entry(key(client, name)).or_insert(Record {
            failures: 0,
            last_turn: Instant::now(),
        });
        record.failures = if record.last_turn.elapsed() < FORGET_AFTER {
            record.failures + 1
        } else {
            1
        };
        record.last_turn = record.last_turn.max(Instant::now());
    }

    fn book(&self, client: IpAddr, name: &str) -> Result<Option<Instant>> {
        let mut records = self.0.lock();
        let record = records.get_mut(&key(client, name));
        let Some(record) = record.filter(|record| record.failures > FREE_TRIES) else {
            return Ok(None);
        };
        let delay = FIRST_DELAY * (1 << (record.failures - FREE_TRIES - 1).min(8));
        let (now, turn) = (Instant::now(), record.last_turn + delay.min(LONGEST_DELAY));
        if turn > now + LONGEST_QUEUE {
            let refusal = HttpError::new(
                StatusCode::TOO_MANY_REQUESTS,
                "too many wrong passwords; wait a little",
            );
            return Err(refusal.with(RETRY_AFTER, LONGEST_QUEUE.as_secs().to_string()));
        }
        // A record that is old enough to be forgotten stays so.
        if record.last_turn.elapsed() < FORGET_AFTER {
            record.last_turn = turn.max(now);
        }
        Ok(Some(turn))
    }
}
