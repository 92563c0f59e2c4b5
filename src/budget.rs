//! Stops a query that has run out of time or memory, or whose client has gone.
//!
//! The evaluator never checks for cancellation inside a cross join, a sort or a group. It does
//! copy and decode terms there, so those call [`tick`], which unwinds once the budget is spent.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::memory;

const TICKS_BETWEEN_CHECKS: u32 = 256;

#[derive(Clone)]
pub struct Budget {
    pub time: Duration,
    pub memory_mib: u64,
    pub abandoned: Arc<AtomicBool>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Overrun {
    #[error("the query was stopped at its time limit of {} s", .0.as_secs_f64())]
    Time(Duration),
    #[error("the query was stopped at its memory limit of {0} MiB")]
    Memory(u64),
    #[error("the client has gone")]
    Abandoned,
}

struct Spending {
    budget: Budget,
    started: Instant,
    held_at_start: isize,
}

thread_local! {
    static SPENDING: RefCell<Option<Spending>> = const { RefCell::new(None) };
    static TICKS: Cell<u32> = const { Cell::new(0) };
}

impl Budget {
    /// Runs `work` on this thread, until it ends or the budget does.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T, Overrun> {
        let held_at_start = memory::held_by_this_thread();
        SPENDING.set(Some(Spending {
            budget: self,
            started: Instant::now(),
            held_at_start,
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
    if ticks.is_multiple_of(TICKS_BETWEEN_CHECKS) {
        check();
    }
}

/// Unwinds to [`Budget::run`] if this thread is in one, and past its budget.
pub fn check() {
    let overrun = SPENDING.with_borrow(|spending| spending.as_ref()?.overrun());
    if let Some(overrun) = overrun
        && !std::thread::panicking()
    {
        panic::resume_unwind(Box::new(overrun));
    }
}

impl Spending {
    fn overrun(&self) -> Option<Overrun> {
        let Budget {
            time,
            memory_mib,
            abandoned,
        } = &self.budget;
        let held = memory::held_by_this_thread().saturating_sub(self.held_at_start);
        if abandoned.load(Ordering::Relaxed) {
            Some(Overrun::Abandoned)
        } else if self.started.elapsed() > *time {
            Some(Overrun::Time(*time))
        } else if u64::try_from(held).is_ok_and(|held| held >> 20 >= *memory_mib) {
            Some(Overrun::Memory(*memory_mib))
        } else {
            None
        }
    }
}
