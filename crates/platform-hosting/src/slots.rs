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
    count: usize,
    /// Of the callers who hold a slot or wait for one.
    shares: Mutex<HashMap<CallerId, Weak<Semaphore>>>,
    share: usize,
}

/// One or more slots, held until it is dropped.
#[derive(Debug)]
pub struct Slot {
    own: Permits,
    among_all: Permits,
}

/// Some of `count` permits.
#[derive(Debug)]
struct Permits {
    held: OwnedSemaphorePermit,
    count: usize,
}

impl Slots {
    /// One caller may hold `share` of the `count`.
    pub fn new(count: usize, share: usize) -> Self {
        let count = count.min(Semaphore::MAX_PERMITS);
        let all = Arc::new(Semaphore::new(count));
        Self { all, count, shares: Mutex::default(), share: share.min(count) }
    }

    /// Waits for `wanted` slots. A caller who wants many queues behind themselves, and not in front of others.
    pub async fn take(&self, caller: &Principal, wanted: u32) -> Slot {
        let own = Permits::take(self.share_of(caller), wanted, self.share).await;
        Slot { own, among_all: Permits::take(self.all.clone(), wanted, self.count).await }
    }

    /// `None` if they are not free now.
    pub fn try_take(&self, caller: &Principal, wanted: u32) -> Option<Slot> {
        let own = Permits::try_take(self.share_of(caller), wanted, self.share)?;
        Some(Slot { own, among_all: Permits::try_take(self.all.clone(), wanted, self.count)? })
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

impl Slot {
    /// Whether somebody will take it as soon as it is free, where each takes one slot.
    pub fn is_awaited(&self) -> bool {
        let Self { own, among_all } = self;
        // `Slots` has one reference to the semaphore of all.
        own.holders_and_waiters() > own.count
            || among_all.holders_and_waiters() > among_all.count + 1
    }
}

impl Permits {
    async fn take(semaphore: Arc<Semaphore>, wanted: u32, count: usize) -> Self {
        let held = semaphore.acquire_many_owned(wanted).await;
        Self { held: held.expect("it is never closed"), count }
    }

    fn try_take(semaphore: Arc<Semaphore>, wanted: u32, count: usize) -> Option<Self> {
        Some(Self { held: semaphore.try_acquire_many_owned(wanted).ok()?, count })
    }

    /// Each holder and each waiter has a reference to the semaphore.
    fn holders_and_waiters(&self) -> usize {
        Arc::strong_count(self.held.semaphore())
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

    #[test]
    fn a_slot_is_awaited_only_while_a_call_waits_that_could_take_it() {
        let slots = Slots::new(1, 1);
        let slot = slots.take(&Principal::local(), 1).now_or_never().unwrap();
        for other in [Principal::local(), Principal::anonymous()] {
            assert!(!slot.is_awaited());
            let mut waiting = Box::pin(slots.take(&other, 1));
            assert!(waiting.as_mut().now_or_never().is_none() && slot.is_awaited());
        }
    }
}
