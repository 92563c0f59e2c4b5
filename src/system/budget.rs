//! Stops a query that has run out of time or memory, or whose client has disconnected.
//!
//! The evaluator never checks for cancellation inside a cross join, a sort or a group. It does copy
//! and decode terms there, so those operations call [`tick`], which unwinds once the budget is
//! spent.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::time::{Duration, Instant};

use crate::memory;

const TICKS_BETWEEN_CHECKS: u32 = 1_024;
/// A check also runs as soon as the thread's allocations have grown by this much.
const BYTES_BETWEEN_CHECKS: isize = 1 << 20;
/// After this time, a query's thread gets a lower priority, so that quicker work goes first.
const TIME_AT_FULL_PRIORITY: Duration = Duration::from_millis(500);
/// All queries together may use this multiple of one query's memory limit.
const SHARED_LIMIT_FACTOR: u64 = 2;
/// A query that uses at most its limit divided by this is not stopped by the shared limit.
const SMALL_QUERY_DIVISOR: u64 = 64;

static TOTAL_ALLOCATED: AtomicIsize = AtomicIsize::new(0);

#[derive(Clone)]
pub struct Budget {
    pub time: Duration,
    pub memory_mib: u64,
    pub cancelled: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BudgetExceeded {
    #[error("the query was stopped at its time limit of {} s", .0.as_secs_f64())]
    Time(Duration),
    #[error("the query was stopped at its memory limit of {0} MiB")]
    Memory(u64),
    #[error(
        "the query was stopped, as all queries together are limited to {0} MiB; try again later"
    )]
    SharedMemory(u64),
    #[error("the client disconnected")]
    Cancelled,
}

struct BudgetUsage {
    budget: Budget,
    started: Instant,
    allocated_at_start: isize,
    /// This query's contribution to [`TOTAL_ALLOCATED`].
    reported: isize,
    is_demoted: bool,
}

thread_local! {
    static USAGE: RefCell<Option<BudgetUsage>> = const { RefCell::new(None) };
    static TICKS: Cell<u32> = const { Cell::new(0) };
    static CHECK_ABOVE: Cell<isize> = const { Cell::new(0) };
}

impl Budget {
    /// Runs `work` on this thread until it finishes or exceeds the budget.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T, BudgetExceeded> {
        let allocated_at_start = memory::thread_allocated_bytes();
        USAGE.set(Some(BudgetUsage {
            budget: self,
            started: Instant::now(),
            allocated_at_start,
            reported: 0,
            is_demoted: false,
        }));
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        USAGE.set(None);
        result.map_err(|cause| {
            *cause
                .downcast()
                .unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}

/// Counts a small step of work, and periodically checks the budget.
#[inline]
pub fn tick() {
    let ticks = TICKS.get().wrapping_add(1);
    TICKS.set(ticks);
    if ticks.is_multiple_of(TICKS_BETWEEN_CHECKS)
        || memory::thread_allocated_bytes() > CHECK_ABOVE.get()
    {
        check();
    }
}

/// Unwinds to [`Budget::run`] if this thread has a budget and has exceeded it.
pub fn check() {
    check_memory_for(0);
}

/// Like [`check`], but also counts `bytes` that the next call may allocate.
#[cold]
pub fn check_memory_for(bytes: u64) {
    CHECK_ABOVE.set(memory::thread_allocated_bytes().saturating_add(BYTES_BETWEEN_CHECKS));
    let overrun = USAGE.with_borrow_mut(|usage| usage.as_mut()?.overrun(bytes));
    if let Some(overrun) = overrun
        && !std::thread::panicking()
    {
        panic::resume_unwind(Box::new(overrun));
    }
}

impl BudgetUsage {
    fn overrun(&mut self, wanted: u64) -> Option<BudgetExceeded> {
        let (time, limit) = (self.budget.time, self.budget.memory_mib);
        let allocated = memory::thread_allocated_bytes().saturating_sub(self.allocated_at_start);
        let growth = allocated - std::mem::replace(&mut self.reported, allocated);
        let total = TOTAL_ALLOCATED.fetch_add(growth, Ordering::Relaxed) + growth;
        let mib = |bytes: isize| (bytes.max(0) as u64).saturating_add(wanted) >> 20;
        let (elapsed, shared_limit) = (
            self.started.elapsed(),
            limit.saturating_mul(SHARED_LIMIT_FACTOR),
        );
        if elapsed > TIME_AT_FULL_PRIORITY && !std::mem::replace(&mut self.is_demoted, true) {
            lower_thread_priority();
        }
        if self.budget.cancelled.load(Ordering::Relaxed) {
            Some(BudgetExceeded::Cancelled)
        } else if elapsed > time {
            Some(BudgetExceeded::Time(time))
        } else if mib(allocated) >= limit {
            Some(BudgetExceeded::Memory(limit))
        } else if mib(total) >= shared_limit && mib(allocated) > limit / SMALL_QUERY_DIVISOR {
            Some(BudgetExceeded::SharedMemory(shared_limit))
        } else {
            None
        }
    }
}

impl Drop for BudgetUsage {
    fn drop(&mut self) {
        TOTAL_ALLOCATED.fetch_sub(self.reported, Ordering::Relaxed);
    }
}

/// Lowers this thread's priority. It does nothing outside Linux, where priorities are per process.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).unwrap_or_default();
}

/// Returns the time left in this thread's budget, or `None` outside [`Budget::run`].
pub fn time_left() -> Option<Duration> {
    let left = |usage: &BudgetUsage| usage.budget.time.saturating_sub(usage.started.elapsed());
    USAGE.with_borrow(|usage| usage.as_ref().map(left))
}
