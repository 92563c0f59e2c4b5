//! Bounds how much costly work of one kind runs at once, so that no caller can take all of it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{HttpError, RequestContext, Result};

pub struct ConcurrencyLimit {
    /// Each has its own, since anyone can be many anonymous callers.
    of_users: Semaphore,
    of_strangers: Semaphore,
    each: usize,
    shares: Mutex<BTreeMap<Taker, Weak<Semaphore>>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Taker {
    User(String),
    Stranger(IpAddr),
}

impl ConcurrencyLimit {
    pub const fn new(total: usize, each: usize) -> Self {
        Self {
            of_users: Semaphore::const_new(total),
            of_strangers: Semaphore::const_new(total),
            each,
            shares: Mutex::new(BTreeMap::new()),
        }
    }

    /// Waits for a turn, which lasts until it is dropped.
    pub async fn take(
        &self,
        call: &RequestContext,
    ) -> Result<(OwnedSemaphorePermit, SemaphorePermit<'_>)> {
        let (taker, all) = match call.caller.name() {
            Some(name) => (Taker::User(name.to_owned()), &self.of_users),
            None => (Taker::Stranger(call.client), &self.of_strangers),
        };
        let own = self.share(taker).acquire_owned().await;
        let own = own.map_err(HttpError::internal)?;
        Ok((own, all.acquire().await.map_err(HttpError::internal)?))
    }

    fn share(&self, taker: Taker) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        shares
            .get(&taker)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                shares.retain(|_, share| share.strong_count() > 0);
                let share = Arc::new(Semaphore::new(self.each));
                shares.insert(taker, Arc::downgrade(&share));
                share
            })
    }
}
