//! Shares a pipeline's work among threads.
//!
//! The query's thread runs the pipeline. Once that has taken a while, it starts helpers, and queues
//! large batches for them whenever the queue has room. So no estimate is needed, and a busy server
//! simply runs each query on one thread.

use std::cell::{Cell, RefCell};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender, TrySendError};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use valise_system::budget::{self, SharedBudget};

use crate::Result;
use crate::batch::{Batch, Flow, Sink, Stop, finished};
use crate::context::Context;
use crate::plan::{Pipeline, Step};

/// The stack size of a thread that parses, plans or runs a query, all of which recurse. It is
/// address space, and only the part in use takes memory.
pub const STACK_BYTES: usize = 256 << 20;
const TIME_BEFORE_HELP: Duration = Duration::from_micros(150);
const MIN_SHARED_ROWS: usize = 1_024;
const MAX_HELPERS: usize = 3;
const QUEUED_BATCHES: usize = 3;

/// The number of helpers that may still be started, by all queries together.
static IDLE_CORES: LazyLock<AtomicUsize> = LazyLock::new(|| {
    AtomicUsize::new(thread::available_parallelism().map_or(0, |cores| cores.get() - 1))
});

/// Takes a batch at the end of a pipeline, on any thread. What it returns goes to the query's thread.
type Consume<'c, S> = &'c (dyn Fn(&Context<'_>, &mut S, Batch) -> Result<Option<Batch>> + Sync);
/// A batch, and the number of steps that it has passed.
type Job = (usize, Batch);
type Offer<'o> = &'o dyn Fn(Job) -> Result<Option<Job>, Stop>;

/// A core that is reserved for a helper.
struct Core;

impl Core {
    fn take() -> Option<Self> {
        IDLE_CORES
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |idle| {
                idle.checked_sub(1)
            })
            .ok()
            .map(|_| Self)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        IDLE_CORES.fetch_add(1, Ordering::Relaxed);
    }
}

impl Context<'_> {
    /// Passes a pipeline's solutions to a sink on this thread.
    pub fn stream(&self, pipeline: &Pipeline, seed: Batch, sink: Sink<'_>) -> Flow {
        let last_shared = pipeline.steps.len().saturating_sub(1);
        self.share(
            pipeline,
            seed,
            last_shared,
            &|_, (), batch| Ok(Some(batch)),
            sink,
        )
        .map(drop)
    }

    /// Adds a pipeline's solutions to one state for each thread, and returns the states.
    pub(super) fn fold<S: Default + Send>(
        &self,
        pipeline: &Pipeline,
        seed: Batch,
        add: impl Fn(&Context<'_>, &mut S, Batch) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let consume =
            |context: &Context<'_>, state: &mut S, batch| add(context, state, batch).map(|()| None);
        let mut states = Vec::new();
        finished(
            self.share(pipeline, seed, pipeline.steps.len(), &consume, &mut |_| {
                Ok(())
            })
            .map(|all| states = all),
        )?;
        Ok(states)
    }

    /// A batch that has passed more than `last_shared` steps is not worth handing over.
    fn share<S: Default + Send>(
        &self,
        pipeline: &Pipeline,
        seed: Batch,
        last_shared: usize,
        consume: Consume<'_, S>,
        sink: Sink<'_>,
    ) -> Result<Vec<S>, Stop> {
        let (steps, mut state, sink) = (&pipeline.steps[..], S::default(), RefCell::new(sink));
        let mut finish = |batch| {
            consume(self, &mut state, batch)?.map_or(Ok(()), |batch| sink.borrow_mut()(batch))
        };
        let is_alone = pipeline.is_sequential || self.is_explained || last_shared == 0;
        let Some(snapshot) = self.terms.snapshot.filter(|_| !is_alone) else {
            return self.run(steps, seed, &mut finish).map(|()| vec![state]);
        };
        let (graphs, locals, is_stopped) =
            (self.graphs, self.terms.locals, &AtomicBool::new(false));
        let (queue, jobs) = mpsc::sync_channel(QUEUED_BATCHES);
        let (jobs, start) = (&Mutex::new(jobs), Instant::now());
        let others = thread::scope(|scope| {
            let (outbox, inbox) = mpsc::sync_channel(4 * QUEUED_BATCHES);
            let (helpers, shared_from) = (RefCell::new(Vec::new()), Cell::new(last_shared));
            let start_helper = || {
                let (core, snapshot, outbox, budget) = (
                    Core::take()?,
                    snapshot.duplicate()?,
                    outbox.clone(),
                    SharedBudget::of_this_thread(),
                );
                let work = move || {
                    let result = budget.run(|| {
                        Context::new(Some(&snapshot), graphs, locals)
                            .help(steps, jobs, consume, outbox, is_stopped)
                    });
                    drop(core);
                    result
                };
                thread::Builder::new()
                    .name("helper".to_owned())
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, work)
                    .ok()
            };
            let offer = |job: Job| {
                inbox
                    .try_iter()
                    .try_for_each(|batch| sink.borrow_mut()(batch))?;
                // The earliest large batches have the most work ahead of them.
                if job.0 > shared_from.get()
                    || job.1.len < MIN_SHARED_ROWS
                    || start.elapsed() < TIME_BEFORE_HELP
                {
                    return Ok(Some(job));
                }
                shared_from.set(job.0);
                let mut helpers = helpers.borrow_mut();
                if helpers.len() < MAX_HELPERS {
                    helpers.extend(start_helper());
                }
                Ok(match helpers.is_empty() {
                    true => Some(job),
                    false => queue
                        .try_send(job)
                        .err()
                        .map(|(TrySendError::Full(job) | TrySendError::Disconnected(job))| job),
                })
            };
            let mut flow = self.run_offering(steps, 0, seed, &offer, &mut finish);
            drop((queue, outbox));
            // A helper that holds the lock is not waiting, as the queue is closed.
            let mut remaining = std::iter::from_fn(|| jobs.lock().recv().ok());
            flow = flow.and_then(|()| {
                remaining
                    .try_for_each(|(passed, batch)| self.run(&steps[passed..], batch, &mut finish))
            });
            flow = flow.and_then(|()| inbox.iter().try_for_each(|batch| sink.borrow_mut()(batch)));
            is_stopped.store(flow.is_err(), Ordering::Relaxed);
            drop(inbox);
            let joined = |helper: ScopedJoinHandle<'_, _>| {
                helper
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            let others: Result<Vec<S>> = helpers.into_inner().into_iter().map(joined).collect();
            flow.and_then(|()| Ok(others?))
        })?;
        Ok([state].into_iter().chain(others).collect())
    }

    fn run_offering(
        &self,
        steps: &[Step],
        passed: usize,
        batch: Batch,
        offer: Offer<'_>,
        sink: Sink<'_>,
    ) -> Flow {
        match (offer((passed, batch))?, steps.get(passed)) {
            (None, _) => Ok(()),
            (Some((_, batch)), None) => sink(batch),
            (Some((_, batch)), Some(step)) => self.step(step, batch, &mut |next| {
                self.run_offering(steps, passed + 1, next, offer, sink)
            }),
        }
    }

    fn help<S: Default>(
        &self,
        steps: &[Step],
        jobs: &Mutex<Receiver<Job>>,
        consume: Consume<'_, S>,
        outbox: SyncSender<Batch>,
        is_stopped: &AtomicBool,
    ) -> Result<S> {
        let mut state = S::default();
        let mut finish = |batch| match consume(self, &mut state, batch)? {
            _ if is_stopped.load(Ordering::Relaxed) => Err(Stop::Enough),
            Some(batch) => outbox.send(batch).map_err(|_| Stop::Enough),
            None => Ok(()),
        };
        let mut jobs = std::iter::from_fn(|| jobs.lock().recv().ok())
            .take_while(|_| !is_stopped.load(Ordering::Relaxed));
        finished(
            jobs.try_for_each(|(passed, batch)| self.run(&steps[passed..], batch, &mut finish)),
        )?;
        budget::check()?;
        Ok(state)
    }
}
