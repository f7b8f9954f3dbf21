//! How many tools run at once.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use platform_permissions::{CallerId, Principal};

/// It only counts. The limits come with each call, so they can change while calls run.
#[derive(Clone, Default)]
pub(super) struct RunningCalls(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    in_all: usize,
    /// Only of callers who have a call running.
    by_caller: HashMap<CallerId, usize>,
}

/// Counts as one running call until it is dropped.
pub(super) struct CallSlot {
    calls: RunningCalls,
    caller: CallerId,
}

#[derive(Debug, PartialEq)]
pub(super) enum Full {
    ForThisCaller,
    ForEveryone,
}

impl RunningCalls {
    pub(super) fn try_add(
        &self,
        caller: &Principal,
        most_in_all: usize,
        most_for_each: Option<usize>,
    ) -> Result<CallSlot, Full> {
        let mut counts = self.0.lock();
        let own = counts.by_caller.get(caller.id()).copied().unwrap_or(0);
        if most_for_each.is_some_and(|most| own >= most.min(most_in_all)) {
            return Err(Full::ForThisCaller);
        }
        if counts.in_all >= most_in_all {
            return Err(Full::ForEveryone);
        }
        counts.in_all += 1;
        counts.by_caller.insert(caller.id().clone(), own + 1);
        Ok(CallSlot { calls: self.clone(), caller: caller.id().clone() })
    }
}

impl Drop for CallSlot {
    fn drop(&mut self) {
        let mut counts = self.calls.0.lock();
        counts.in_all -= 1;
        match counts.by_caller.get_mut(&self.caller) {
            Some(own) if *own > 1 => *own -= 1,
            _ => drop(counts.by_caller.remove(&self.caller)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_caller_cannot_take_every_slot_and_is_forgotten_afterwards() {
        let calls = RunningCalls::default();
        let add = |caller: &Principal| calls.try_add(caller, 3, Some(2));
        let ann = Principal::new("corp", "ann");
        let mut held = vec![add(&ann).unwrap(), add(&ann).unwrap()];
        let with_another_token = ann.clone().with_scopes(["more"]);
        assert_eq!(add(&with_another_token).err(), Some(Full::ForThisCaller));
        assert!(add(&ann.clone().with_attribute("tenant", "other")).is_ok());
        held.push(add(&Principal::new("other", "ann")).unwrap());
        assert_eq!(add(&Principal::new("corp", "bo")).err(), Some(Full::ForEveryone));
        drop(held);
        assert!(calls.0.lock().by_caller.is_empty());
        assert!(add(&ann).is_ok());
    }
}
