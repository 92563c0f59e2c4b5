//! Lets the writes to a file take turns, in the order of their arrival.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use valise_drive::DrivePath;

type Files = Arc<BTreeSet<DrivePath>>;

/// The files of each write that has its turn or waits for it.
static QUEUE: Mutex<Vec<Files>> = Mutex::new(Vec::new());
static TURN_ENDED: Condvar = Condvar::new();

/// A turn only saves this server's writes from retrying. The catalog detects every conflict.
pub struct Turn(Files);

impl Turn {
    /// Waits for all earlier writes to any of the files. Returns `None` at the deadline.
    pub fn take(files: BTreeSet<DrivePath>, deadline: Instant) -> Option<Self> {
        let turn = Self(Arc::new(files));
        let must_wait = |queue: &mut Vec<Files>| {
            let mut earlier = queue
                .iter()
                .take_while(|files| !Arc::ptr_eq(files, &turn.0));
            earlier.any(|files| !files.is_disjoint(&turn.0))
        };
        let mut queue = QUEUE.lock();
        queue.push(Arc::clone(&turn.0));
        let waited = TURN_ENDED.wait_while_until(&mut queue, must_wait, deadline);
        drop(queue);
        (!waited.timed_out()).then_some(turn)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        QUEUE.lock().retain(|files| !Arc::ptr_eq(files, &self.0));
        TURN_ENDED.notify_all();
    }
}
