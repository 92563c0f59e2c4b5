//! Stops a query that has run out of time or memory, or whose client has disconnected.
//!
//! A budget applies to the thread that runs [`Budget::run`], and to the threads that it shares it
//! with. Their loops call [`tick`], and return its error.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::time::{Duration, Instant};

use crate::memory;

const TICKS_BETWEEN_CHECKS: u32 = 256;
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

/// A running query's budget, for its other threads.
#[derive(Clone)]
pub struct SharedBudget(Option<Arc<QueryUsage>>);

struct QueryUsage {
    budget: Budget,
    started: Instant,
    /// What the query's threads have reported. It is part of [`TOTAL_ALLOCATED`].
    allocated: AtomicIsize,
}

struct ThreadUsage {
    query: Arc<QueryUsage>,
    /// The thread's allocated bytes at its last report.
    reported: isize,
}

thread_local! {
    static USAGE: RefCell<Option<ThreadUsage>> = const { RefCell::new(None) };
    static IS_DEMOTED: Cell<bool> = const { Cell::new(false) };
    static TICKS: Cell<u32> = const { Cell::new(0) };
    static CHECK_ABOVE: Cell<isize> = const { Cell::new(0) };
}

impl Budget {
    /// Runs `work` on this thread, under the budget.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let usage = QueryUsage {
            budget: self,
            started: Instant::now(),
            allocated: AtomicIsize::new(0),
        };
        SharedBudget(Some(Arc::new(usage))).run(work)
    }
}

impl SharedBudget {
    pub fn of_this_thread() -> Self {
        Self(USAGE.with_borrow(|usage| Some(Arc::clone(&usage.as_ref()?.query))))
    }

    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let reported = memory::thread_allocated_bytes();
        let outer = USAGE.replace(self.0.map(|query| ThreadUsage { query, reported }));
        CHECK_ABOVE.set(reported.saturating_add(BYTES_BETWEEN_CHECKS));
        let result = work();
        if let Some(mut usage) = USAGE.replace(outer) {
            usage.report();
        }
        result
    }
}

/// Counts a small step of work, and periodically checks the budget.
#[inline]
pub fn tick() -> Result<(), BudgetExceeded> {
    let ticks = TICKS.get().wrapping_add(1);
    TICKS.set(ticks);
    match ticks.is_multiple_of(TICKS_BETWEEN_CHECKS)
        || memory::thread_allocated_bytes() > CHECK_ABOVE.get()
    {
        true => check(),
        false => Ok(()),
    }
}

/// Fails if this thread has a budget and has exceeded it.
pub fn check() -> Result<(), BudgetExceeded> {
    check_memory_for(0)
}

/// Like [`check`], but also counts `bytes` that the next call may allocate.
#[cold]
pub fn check_memory_for(bytes: u64) -> Result<(), BudgetExceeded> {
    CHECK_ABOVE.set(memory::thread_allocated_bytes().saturating_add(BYTES_BETWEEN_CHECKS));
    USAGE.with_borrow_mut(|usage| usage.as_mut().map_or(Ok(()), |usage| usage.check(bytes)))
}

impl ThreadUsage {
    /// Returns the bytes that the query has allocated, and those of all queries.
    fn report(&mut self) -> (isize, isize) {
        let now = memory::thread_allocated_bytes();
        let growth = now.wrapping_sub(std::mem::replace(&mut self.reported, now));
        let add = |count: &AtomicIsize| count.fetch_add(growth, Ordering::Relaxed) + growth;
        (add(&self.query.allocated), add(&TOTAL_ALLOCATED))
    }

    fn check(&mut self, wanted: u64) -> Result<(), BudgetExceeded> {
        let (allocated, total) = self.report();
        let (budget, elapsed) = (&self.query.budget, self.query.started.elapsed());
        let mib = |bytes: isize| (bytes.max(0) as u64).saturating_add(wanted) >> 20;
        let (limit, shared_limit) = (
            budget.memory_mib,
            budget.memory_mib.saturating_mul(SHARED_LIMIT_FACTOR),
        );
        if elapsed > TIME_AT_FULL_PRIORITY && !has_low_priority() {
            lower_thread_priority();
        }
        if budget.cancelled.load(Ordering::Relaxed) {
            Err(BudgetExceeded::Cancelled)
        } else if elapsed > budget.time {
            Err(BudgetExceeded::Time(budget.time))
        } else if mib(allocated) >= limit {
            Err(BudgetExceeded::Memory(limit))
        } else if mib(total) >= shared_limit && mib(allocated) > limit / SMALL_QUERY_DIVISOR {
            Err(BudgetExceeded::SharedMemory(shared_limit))
        } else {
            Ok(())
        }
    }
}

impl Drop for QueryUsage {
    fn drop(&mut self) {
        TOTAL_ALLOCATED.fetch_sub(*self.allocated.get_mut(), Ordering::Relaxed);
    }
}

/// Lowers this thread's priority for good. It does nothing outside Linux, where priorities are per
/// process.
pub fn lower_thread_priority() {
    IS_DEMOTED.set(true);
    #[cfg(target_os = "linux")]
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).unwrap_or_default();
}

pub fn has_low_priority() -> bool {
    IS_DEMOTED.get()
}

/// Returns the time left in this thread's budget, or `None` outside [`Budget::run`].
pub fn time_left() -> Option<Duration> {
    let left = |query: &QueryUsage| query.budget.time.saturating_sub(query.started.elapsed());
    USAGE.with_borrow(|usage| usage.as_ref().map(|usage| left(&usage.query)))
}

/// Returns the bytes that this thread's query may use, or `None` outside [`Budget::run`].
pub fn memory_limit() -> Option<u64> {
    USAGE.with_borrow(|usage| {
        Some(
            usage
                .as_ref()?
                .query
                .budget
                .memory_mib
                .saturating_mul(1 << 20),
        )
    })
}
