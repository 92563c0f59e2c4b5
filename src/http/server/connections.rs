//! The open connections. When there are too many, one is closed for each that comes, so that idle
//! and slow ones cannot keep others out.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;

pub struct ConnectionLimiter {
    most: usize,
    /// Rises with each connection and each request.
    clock: AtomicU64,
    present: Mutex<FxHashMap<u64, Arc<Activity>>>,
}

struct Activity {
    peer: IpAddr,
    is_busy: AtomicBool,
    /// When its last request began.
    since: AtomicU64,
    dismissed: Notify,
}

/// One connection's place, until it is dropped.
pub struct Seat {
    crowd: Arc<ConnectionLimiter>,
    number: u64,
    activity: Arc<Activity>,
}

/// Lives from a request's head to the end of its reply.
pub struct Busy(Arc<Activity>);

impl ConnectionLimiter {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            clock: AtomicU64::new(0),
            present: Mutex::default(),
        })
    }

    pub fn size(&self) -> usize {
        self.present.lock().len()
    }

    pub fn admit(self: &Arc<Self>, peer: IpAddr) -> Seat {
        let number = self.clock.fetch_add(1, Ordering::Relaxed);
        let activity = Arc::new(Activity {
            peer,
            is_busy: AtomicBool::new(false),
            since: AtomicU64::new(number),
            dismissed: Notify::new(),
        });
        let mut present = self.present.lock();
        if present.len() >= self.most
            && let Some(dismissed) = least_deserving(&present).and_then(|it| present.remove(&it))
        {
            if dismissed.is_busy.load(Ordering::Relaxed) {
                tracing::warn!(client = %dismissed.peer, "a request was cut off to stay within --max-connections");
            }
            dismissed.dismissed.notify_one();
        }
        present.insert(number, Arc::clone(&activity));
        Seat {
            crowd: Arc::clone(self),
            number,
            activity,
        }
    }
}

/// Of the address that holds the most, an idle one before a busy one, and then the oldest.
fn least_deserving(present: &FxHashMap<u64, Arc<Activity>>) -> Option<u64> {
    let mut counts = FxHashMap::<IpAddr, usize>::default();
    for activity in present.values() {
        *counts.entry(activity.peer).or_default() += 1;
    }
    let least = present.iter().min_by_key(|(_, it)| {
        let is_busy = it.is_busy.load(Ordering::Relaxed);
        (
            Reverse(counts[&it.peer]),
            is_busy,
            it.since.load(Ordering::Relaxed),
        )
    });
    least.map(|(number, _)| *number)
}

impl Seat {
    pub async fn dismissed(&self) {
        self.activity.dismissed.notified().await;
    }

    pub fn begin_request(&self) -> Busy {
        let now = self.crowd.clock.fetch_add(1, Ordering::Relaxed);
        self.activity.since.store(now, Ordering::Relaxed);
        self.activity.is_busy.store(true, Ordering::Relaxed);
        Busy(Arc::clone(&self.activity))
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.crowd.present.lock().remove(&self.number);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.is_busy.store(false, Ordering::Relaxed);
    }
}
