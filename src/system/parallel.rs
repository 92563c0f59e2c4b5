//! A concurrent map for work that mostly waits on the network.

use std::thread;

use parking_lot::Mutex;

/// The maximum number of items in progress, such as the documents that one query or crawl fetches.
const MAX_CONCURRENCY: usize = 4;

/// Applies `work` to a few items concurrently, and returns the results in order.
pub fn map_concurrently<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, done) = (Mutex::new(items.iter().enumerate()), Mutex::new(Vec::new()));
    let worker = || {
        while let Some((index, item)) = { next.lock().next() } {
            let result = work(item);
            done.lock().push((index, result));
        }
    };
    thread::scope(|scope| {
        for _ in 1..MAX_CONCURRENCY.min(items.len()) {
            // If a thread cannot be spawned, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, worker);
        }
        worker();
    });
    let mut done = done.into_inner();
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
