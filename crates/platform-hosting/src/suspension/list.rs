use std::{collections::HashMap, time::SystemTime};

use super::Suspension;
use crate::{Principal, Tenancy};

/// The suspensions, as the store had them a moment ago.
#[derive(Debug, Default)]
pub struct SuspensionList {
    by_subject: HashMap<String, Vec<Suspension>>,
}

impl SuspensionList {
    pub(super) fn add(&mut self, suspension: Suspension) {
        self.by_subject.entry(suspension.subject().to_owned()).or_default().push(suspension);
    }

    /// Whether nobody is suspended, or has been.
    pub fn is_empty(&self) -> bool {
        self.by_subject.is_empty()
    }

    /// How many it has, in force or resumed.
    pub fn count(&self) -> usize {
        self.by_subject.values().map(Vec::len).sum()
    }

    /// Likewise, those of exactly this tenancy.
    #[doc(hidden)]
    pub fn count_within(&self, tenancy: &Tenancy) -> usize {
        self.by_subject.values().flatten().filter(|one| one.tenancy() == tenancy).count()
    }

    /// Those that are in force, the newest first.
    pub fn in_force(&self) -> Vec<&Suspension> {
        let all = self.by_subject.values().flatten();
        let mut all = Vec::from_iter(all.filter(|one| one.is_in_force()));
        all.sort_by_key(|one| std::cmp::Reverse(one.since()));
        all
    }

    /// Whether this caller is cut off.
    pub fn refuses(&self, caller: &Principal) -> bool {
        self.of(caller).any(Suspension::is_in_force)
    }

    /// Whether a suspension has ended something of this caller's that began at that time, such as a
    /// sign-in. Resuming them brings none of it back.
    #[doc(hidden)]
    pub fn has_ended(&self, caller: &Principal, began: SystemTime) -> bool {
        self.of(caller).any(|one| one.has_ended_what_began(began))
    }

    fn of<'a>(&'a self, caller: &'a Principal) -> impl Iterator<Item = &'a Suspension> {
        let namesakes = self.by_subject.get(caller.subject()).into_iter().flatten();
        namesakes.filter(|one| one.covers(caller.id()))
    }
}
