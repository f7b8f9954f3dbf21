use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use crate::{AuditOutcome, AuditRecord};

/// How many records of one step of time have one outcome.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AuditTally {
    /// Any moment within that step.
    pub time: SystemTime,
    /// Their outcome.
    pub outcome: AuditOutcome,
    /// Their number.
    pub count: u64,
}

impl AuditTally {
    /// With these fields.
    pub fn new(time: SystemTime, outcome: AuditOutcome, count: u64) -> Self {
        Self { time, outcome, count }
    }
}

/// Counts records one by one, for a reader whose store cannot.
#[derive(Debug)]
pub struct AuditCounter {
    step: u64,
    tallies: BTreeMap<(u64, String), AuditTally>,
}

impl AuditCounter {
    /// Steps are whole seconds, and are counted from 1970.
    pub fn new(step: Duration) -> Self {
        Self { step: step.as_secs().max(1), tallies: BTreeMap::new() }
    }

    /// Counts one more.
    pub fn add(&mut self, record: &AuditRecord) {
        let age = record.time().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let key = (age.as_secs() / self.step, record.outcome().as_str().to_owned());
        let none = || AuditTally::new(record.time(), record.outcome().clone(), 0);
        self.tallies.entry(key).or_insert_with(none).count += 1;
    }

    /// One for each step and outcome that has any.
    pub fn into_tallies(self) -> Vec<AuditTally> {
        self.tallies.into_values().collect()
    }
}
