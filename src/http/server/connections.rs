//! Tracks open connections. At the limit, each new connection evicts an existing one, so that idle
//! and slow clients cannot lock others out.

use std::cmp::Reverse;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;

/// The descriptors that are kept for the catalog, the indexes and the workers.
const RESERVED_FILES: u64 = 256;
/// A download holds its socket, and its file twice.
const FILES_PER_CONNECTION: u64 = 3;

pub struct ConnectionLimiter {
    max: usize,
    /// A logical clock that advances with each connection and each request.
    clock: AtomicU64,
    open: Mutex<FxHashMap<u64, Arc<ConnectionState>>>,
}

struct ConnectionState {
    peer: IpAddr,
    is_busy: AtomicBool,
    /// The clock value when the connection's last request began.
    since: AtomicU64,
    evicted: Notify,
}

/// A connection's slot in the limiter, released on drop.
pub struct ConnectionSlot {
    limiter: Arc<ConnectionLimiter>,
    number: u64,
    connection: Arc<ConnectionState>,
}

/// Marks a connection as busy from a request's head to the end of its response.
pub struct RequestGuard(Arc<ConnectionState>);

impl ConnectionLimiter {
    pub fn new(max: usize) -> Arc<Self> {
        Arc::new(Self {
            max,
            clock: AtomicU64::new(0),
            open: Mutex::default(),
        })
    }

    pub fn size(&self) -> usize {
        self.open.lock().len()
    }

    pub fn admit(self: &Arc<Self>, peer: IpAddr) -> ConnectionSlot {
        let number = self.clock.fetch_add(1, Ordering::Relaxed);
        let connection = Arc::new(ConnectionState {
            peer,
            is_busy: AtomicBool::new(false),
            since: AtomicU64::new(number),
            evicted: Notify::new(),
        });
        let mut open = self.open.lock();
        if open.len() >= self.max
            && let Some(evicted) = eviction_candidate(&open).and_then(|victim| open.remove(&victim))
        {
            if evicted.is_busy.load(Ordering::Relaxed) {
                tracing::warn!(client = %evicted.peer, "a request was cut off to stay within --max-connections");
            }
            evicted.evicted.notify_one();
        }
        open.insert(number, Arc::clone(&connection));
        ConnectionSlot {
            limiter: Arc::clone(self),
            number,
            connection,
        }
    }
}

/// Lowers a limit on connections so that they cannot use up the file descriptors.
pub fn affordable(wanted: usize, max_open_files: Option<u64>) -> usize {
    let Some(files) = max_open_files else {
        return wanted;
    };
    let possible = (files - RESERVED_FILES.min(files / 2)) / FILES_PER_CONNECTION;
    if possible >= wanted as u64 {
        return wanted;
    }
    tracing::warn!(
        "the limit of {files} open files (ulimit -n) allows {possible} connections, not {wanted}"
    );
    possible.max(1) as usize
}

/// Picks a connection of the address that has the most, preferring an idle one and then the oldest.
fn eviction_candidate(open: &FxHashMap<u64, Arc<ConnectionState>>) -> Option<u64> {
    let mut counts = FxHashMap::<IpAddr, usize>::default();
    for connection in open.values() {
        *counts.entry(connection.peer).or_default() += 1;
    }
    let candidate = open.iter().min_by_key(|(_, connection)| {
        let is_busy = connection.is_busy.load(Ordering::Relaxed);
        (
            Reverse(counts[&connection.peer]),
            is_busy,
            connection.since.load(Ordering::Relaxed),
        )
    });
    candidate.map(|(number, _)| *number)
}

impl ConnectionSlot {
    pub async fn evicted(&self) {
        self.connection.evicted.notified().await;
    }

    pub fn begin_request(&self) -> RequestGuard {
        let now = self.limiter.clock.fetch_add(1, Ordering::Relaxed);
        self.connection.since.store(now, Ordering::Relaxed);
        self.connection.is_busy.store(true, Ordering::Relaxed);
        RequestGuard(Arc::clone(&self.connection))
    }
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        self.limiter.open.lock().remove(&self.number);
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        self.0.is_busy.store(false, Ordering::Relaxed);
    }
}
