//! For work that mostly waits on the network.

use std::thread;

use parking_lot::Mutex;

/// Such as the documents that one query or one crawl fetches.
const AT_ONCE: usize = 4;

/// Works on a few items at once, and gives the results in order.
pub fn map_concurrently<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let take_turns = || {
        while let Some((number, item)) = { next.lock().next() } {
            let result = work(item);
            done.lock().push((number, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..AT_ONCE.min(items.len()) {
            // With fewer threads it only takes longer.
            let _ = thread::Builder::new().spawn_scoped(scope, take_turns);
        }
        take_turns();
    });
    let mut done = done.into_inner();
    done.sort_by_key(|it| it.0);
    done.into_iter().map(|it| it.1).collect()
}
