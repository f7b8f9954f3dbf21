//! A bounded thing that callers wait for, of which no caller can take all.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use platform_permissions::{CallerId, Principal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// So many slots in all, such as connections or units of memory, and a share of them for each caller.
#[derive(Debug)]
pub struct Slots {
    all: Arc<Semaphore>,
    /// Of the callers who hold a slot or wait for one.
    shares: Mutex<HashMap<CallerId, Weak<Semaphore>>>,
    share: usize,
}

/// One or more slots, held until it is dropped.
#[derive(Debug)]
pub struct Slot {
    _own: OwnedSemaphorePermit,
    _among_all: OwnedSemaphorePermit,
}

impl Slots {
    /// One caller may hold `share` of the `count`.
    pub fn new(count: usize, share: usize) -> Self {
        let count = count.min(Semaphore::MAX_PERMITS);
        let all = Arc::new(Semaphore::new(count));
        Self { all, shares: Mutex::default(), share: share.min(count) }
    }

    /// Waits for `wanted` slots. A caller who wants many queues behind themselves, and not in front of others.
    pub async fn take(&self, caller: &Principal, wanted: u32) -> Slot {
        let open = "it is never closed";
        let own = self.share_of(caller).acquire_many_owned(wanted).await.expect(open);
        let among_all = self.all.clone().acquire_many_owned(wanted).await.expect(open);
        Slot { _own: own, _among_all: among_all }
    }

    /// `None` if they are not free now.
    pub fn try_take(&self, caller: &Principal, wanted: u32) -> Option<Slot> {
        let own = self.share_of(caller).try_acquire_many_owned(wanted).ok()?;
        let among_all = self.all.clone().try_acquire_many_owned(wanted).ok()?;
        Some(Slot { _own: own, _among_all: among_all })
    }

    fn share_of(&self, caller: &Principal) -> Arc<Semaphore> {
        let mut shares = self.shares.lock();
        if let Some(share) = shares.get(caller.id()).and_then(Weak::upgrade) {
            return share;
        }
        shares.retain(|_, share| share.strong_count() > 0);
        let share = Arc::new(Semaphore::new(self.share));
        shares.insert(caller.id().clone(), Arc::downgrade(&share));
        share
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn one_caller_leaves_all_but_their_share_to_others() {
        let slots = Slots::new(8, 6);
        let take_all = |caller: Principal| {
            Vec::from_iter(std::iter::from_fn(|| slots.take(&caller, 1).now_or_never()))
        };
        let first = take_all(Principal::local());
        assert_eq!((first.len(), take_all(Principal::anonymous()).len()), (6, 2));
        drop(first);
        assert_eq!(take_all(Principal::anonymous()).len(), 6);
    }
}
