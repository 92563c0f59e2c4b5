//! Stops a query that has run out of time or memory, or whose client has gone.
//!
//! The evaluator never checks for cancellation inside a cross join, a sort or a group. It does
//! copy and decode terms there, so those call [`tick`], which unwinds once the budget is spent.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering};
use std::time::{Duration, Instant};

use crate::memory;

const TICKS_BETWEEN_CHECKS: u32 = 1_024;
/// Or sooner, once the thread holds this much more.
const BYTES_BETWEEN_CHECKS: isize = 1 << 20;
/// After this, a query has the processor only when quicker work leaves it.
const TIME_AT_FULL_PRIORITY: Duration = Duration::from_millis(500);
/// All queries together may hold this many times what one may.
const BUDGETS_IN_ALL: u64 = 2;
/// One that holds less than this part of its budget is not stopped for what others hold.
const SMALL_PART: u64 = 64;

static HELD_BY_ALL: AtomicIsize = AtomicIsize::new(0);

#[derive(Clone)]
pub struct Budget {
    pub time: Duration,
    pub memory_mib: u64,
    pub abandoned: Arc<AtomicBool>,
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
    #[error("the client has gone")]
    Abandoned,
}

struct Spending {
    budget: Budget,
    started: Instant,
    held_at_start: isize,
    /// Its part of [`HELD_BY_ALL`].
    declared: isize,
    is_demoted: bool,
}

thread_local! {
    static SPENDING: RefCell<Option<Spending>> = const { RefCell::new(None) };
    static TICKS: Cell<u32> = const { Cell::new(0) };
    static CHECK_ABOVE: Cell<isize> = const { Cell::new(0) };
}

impl Budget {
    /// Runs `work` on this thread, until it ends or the budget does.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T, BudgetExceeded> {
        let held_at_start = memory::held_by_this_thread();
        SPENDING.set(Some(Spending {
            budget: self,
            started: Instant::now(),
            held_at_start,
            declared: 0,
            is_demoted: false,
        }));
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        SPENDING.set(None);
        result.map_err(|cause| {
            *cause
                .downcast()
                .unwrap_or_else(|bug| panic::resume_unwind(bug))
        })
    }
}

/// Marks a small step of work.
#[inline]
pub fn tick() {
    let ticks = TICKS.get().wrapping_add(1);
    TICKS.set(ticks);
    if ticks.is_multiple_of(TICKS_BETWEEN_CHECKS)
        || memory::held_by_this_thread() > CHECK_ABOVE.get()
    {
        check();
    }
}

/// Unwinds to [`Budget::run`] if this thread is in one, and past its budget.
pub fn check() {
    check_memory_for(0);
}

/// Like [`check`], before one call that may take this much memory.
#[cold]
pub fn check_memory_for(bytes: u64) {
    CHECK_ABOVE.set(memory::held_by_this_thread().saturating_add(BYTES_BETWEEN_CHECKS));
    let overrun = SPENDING.with_borrow_mut(|spending| spending.as_mut()?.overrun(bytes));
    if let Some(overrun) = overrun
        && !std::thread::panicking()
    {
        panic::resume_unwind(Box::new(overrun));
    }
}

impl Spending {
    fn overrun(&mut self, wanted: u64) -> Option<BudgetExceeded> {
        let (time, limit) = (self.budget.time, self.budget.memory_mib);
        let held = memory::held_by_this_thread().saturating_sub(self.held_at_start);
        let growth = held - std::mem::replace(&mut self.declared, held);
        let all = HELD_BY_ALL.fetch_add(growth, Ordering::Relaxed) + growth;
        let mib = |bytes: isize| (bytes.max(0) as u64).saturating_add(wanted) >> 20;
        let (elapsed, limit_of_all) =
            (self.started.elapsed(), limit.saturating_mul(BUDGETS_IN_ALL));
        if elapsed > TIME_AT_FULL_PRIORITY && !std::mem::replace(&mut self.is_demoted, true) {
            lower_thread_priority();
        }
        if self.budget.abandoned.load(Ordering::Relaxed) {
            Some(BudgetExceeded::Abandoned)
        } else if elapsed > time {
            Some(BudgetExceeded::Time(time))
        } else if mib(held) >= limit {
            Some(BudgetExceeded::Memory(limit))
        } else if mib(all) >= limit_of_all && mib(held) > limit / SMALL_PART {
            Some(BudgetExceeded::SharedMemory(limit_of_all))
        } else {
            None
        }
    }
}

impl Drop for Spending {
    fn drop(&mut self) {
        HELD_BY_ALL.fetch_sub(self.declared, Ordering::Relaxed);
    }
}

/// Only on Linux has each thread a priority of its own.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).unwrap_or_default();
}

/// `None` outside [`Budget::run`].
pub fn time_left() -> Option<Duration> {
    let left = |it: &Spending| it.budget.time.saturating_sub(it.started.elapsed());
    SPENDING.with_borrow(|spending| spending.as_ref().map(left))
}
