//! Limits concurrent expensive work, in total and per caller, so that no caller can starve the
//! others.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::{HttpError, RequestContext, Result};

/// Limits concurrent password hashing, which uses 19 MB each time.
pub static PASSWORD_HASHING: ConcurrencyLimit = ConcurrencyLimit::new(2, 1);

pub struct ConcurrencyLimit {
    /// Users and anonymous callers have separate pools, because anyone can pose as many anonymous
    /// callers.
    users: Semaphore,
    anonymous: Semaphore,
    per_caller: usize,
    caller_semaphores: Mutex<BTreeMap<CallerKey, Weak<Semaphore>>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum CallerKey {
    User(String),
    Anonymous(IpAddr),
}

impl ConcurrencyLimit {
    pub const fn new(total: usize, per_caller: usize) -> Self {
        Self {
            users: Semaphore::const_new(total),
            anonymous: Semaphore::const_new(total),
            per_caller,
            caller_semaphores: Mutex::new(BTreeMap::new()),
        }
    }

    /// Waits for the caller's permit and a shared one. Dropping them releases them.
    pub async fn acquire(
        &self,
        ctx: &RequestContext,
    ) -> Result<(OwnedSemaphorePermit, SemaphorePermit<'_>)> {
        let (key, all) = match ctx.caller.name() {
            Some(name) => (CallerKey::User(name.to_owned()), &self.users),
            None => (CallerKey::Anonymous(ctx.client), &self.anonymous),
        };
        let own = self.caller_semaphore(key).acquire_owned().await;
        let own = own.map_err(HttpError::internal)?;
        Ok((own, all.acquire().await.map_err(HttpError::internal)?))
    }

    fn caller_semaphore(&self, key: CallerKey) -> Arc<Semaphore> {
        let mut caller_semaphores = self.caller_semaphores.lock();
        caller_semaphores
            .get(&key)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                caller_semaphores.retain(|_, caller_semaphore| caller_semaphore.strong_count() > 0);
                let caller_semaphore = Arc::new(Semaphore::new(self.per_caller));
                caller_semaphores.insert(key, Arc::downgrade(&caller_semaphore));
                caller_semaphore
            })
    }
}
