//! A bound for each caller, so that none can use up what all of them share.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_CONNECTIONS_OF_ONE_USER: u64 = 8192;

pub struct Quota<K> {
    most: usize,
    /// A share lives as long as somebody holds a part of it, or waits for one.
    shares: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Eq + Hash> Quota<K> {
    pub fn new(most: usize) -> Self {
        Self { most, shares: Mutex::default() }
    }

    pub fn try_take(&self, caller: K) -> Option<OwnedSemaphorePermit> {
        self.share(caller).try_acquire_owned().ok()
    }

    pub fn share(&self, caller: K) -> Arc<Semaphore> {
        let mut shares = self.shares();
        if let Some(share) = shares.get(&caller).and_then(Weak::upgrade) {
            return share;
        }
        if shares.len() == shares.capacity() {
            shares.retain(|_, share| share.strong_count() > 0);
        }
        let share = Arc::new(Semaphore::new(self.most));
        shares.insert(caller, Arc::downgrade(&share));
        share
    }

    pub fn is_used(&self) -> bool {
        self.shares().values().any(|share| share.strong_count() > 0)
    }

    fn shares(&self) -> MutexGuard<'_, HashMap<K, Weak<Semaphore>>> {
        self.shares.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A relayed connection takes two descriptors, so this is at most a quarter of them.
pub(crate) fn connections_for_one_user() -> usize {
    let descriptors = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
    MAX_CONNECTIONS_OF_ONE_USER.min(descriptors / 8) as usize
}

/// Raises the soft limit to `wanted`, or as far as the hard one allows.
pub fn raise_descriptor_limit(wanted: u64) {
    let limit = getrlimit(Resource::Nofile);
    let wanted = wanted.min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        // With the old limit, callers only wait sooner, and a job that cannot start says why.
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_caller_has_its_own_bound_and_idle_ones_are_forgotten() {
        let quota = Quota::new(2);
        let held = [quota.try_take(0), quota.try_take(0)];
        assert!(held.iter().all(Option::is_some) && quota.try_take(0).is_none());
        assert!((1..10_000).all(|caller| quota.try_take(caller).is_some()));
        assert!(quota.shares().len() < 100 && quota.try_take(0).is_none() && quota.is_used());
        drop(held);
        assert!(!quota.is_used() && quota.try_take(0).is_some());
    }
}
