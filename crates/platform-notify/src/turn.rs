//! Which replica may send from a queue, and how soon. All replicas share one entry for each queue.

use std::time::{Duration, SystemTime};

use platform_hosting::{
    BoxError,
    state::{Entry, State},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    endpoint::{Failure, TIMEOUT},
    queue::KEPT_FOR,
};

const KIND: &str = "notice_turn";
/// After this, a turn whose replica has died is free again. It has room for two attempts.
const LEASE: Duration = Duration::from_secs(2 * TIMEOUT.as_secs() + 5);
/// So many messages may follow each other, and then one in each interval.
const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(10);
/// Slack takes one message a second.
const BETWEEN_MESSAGES: Duration = Duration::from_secs(1);
/// A request waits only minutes, so a receiver that is back must be found soon.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(15 * 60);

/// Its JSON is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pace {
    not_before: SystemTime,
    /// When the whole burst is allowed again.
    rested_at: SystemTime,
    /// Since the last success.
    pub(crate) failures: u32,
    /// The id of the last notice in the message that has failed, so that the same message is tried again.
    pub(crate) failed_up_to: Option<String>,
}

impl Pace {
    fn rested() -> Self {
        Self {
            not_before: SystemTime::UNIX_EPOCH,
            rested_at: SystemTime::UNIX_EPOCH,
            failures: 0,
            failed_up_to: None,
        }
    }

    /// How many messages may be sent now.
    pub(crate) fn allowance(&self, now: SystemTime) -> u32 {
        let owed = self.rested_at.duration_since(now).unwrap_or_default();
        let spent = owed.as_millis().div_ceil(INTERVAL.as_millis());
        BURST.saturating_sub(spent.try_into().unwrap_or(BURST))
    }

    /// A folded message means a flood, so the next one waits for a whole interval.
    pub(crate) fn after_success(&self, is_folded: bool, now: SystemTime) -> Self {
        let rested_at =
            if is_folded { now + INTERVAL * BURST } else { self.rested_at.max(now) + INTERVAL };
        Self { not_before: now + BETWEEN_MESSAGES, rested_at, ..Self::rested() }
    }

    pub(crate) fn after_failure(&self, failure: &Failure, up_to: &str, now: SystemTime) -> Self {
        let backoff = Duration::from_secs(2u64.saturating_pow(self.failures)).min(LONGEST_BACKOFF);
        let asked = failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        Self {
            not_before: now + backoff.max(asked),
            rested_at: self.rested_at,
            failures: self.failures.saturating_add(1),
            failed_up_to: Some(up_to.to_owned()),
        }
    }

    /// No time of ours lies so far ahead, unless a clock was set back since.
    fn is_believable(&self, now: SystemTime) -> bool {
        self.not_before.max(self.rested_at) <= now + 2 * LONGEST_RETRY_AFTER
    }

    fn entry(&self, queue: &str) -> Entry {
        let mut entry = Entry::new(KIND, queue, json!(self).to_string());
        entry.expires = Some(SystemTime::now() + KEPT_FOR);
        entry
    }
}

/// The sole right to send from one queue.
pub(crate) struct Turn {
    taken: Entry,
    /// As it was before.
    pub(crate) pace: Pace,
}

impl Turn {
    /// `None` if another replica has it, or it is too early.
    pub(crate) async fn take(state: &State, queue: &str) -> Result<Option<Self>, BoxError> {
        let stored = state.get(KIND, queue).await?;
        let now = SystemTime::now();
        let pace = stored.as_ref().and_then(|entry| serde_json::from_str::<Pace>(&entry.text).ok());
        let pace = pace.filter(|pace| pace.is_believable(now)).unwrap_or_else(Pace::rested);
        if now < pace.not_before || pace.allowance(now) == 0 {
            return Ok(None);
        }
        let taken = Pace { not_before: now + LEASE, ..pace.clone() }.entry(queue);
        let is_ours = match &stored {
            Some(stored) => state.put(&taken, Some(&stored.version)).await?,
            None => state.add(&taken).await?,
        };
        Ok(is_ours.then_some(Self { taken, pace }))
    }

    pub(crate) async fn end(self, state: &State, next: &Pace) -> Result<(), BoxError> {
        state.put(&next.entry(&self.taken.id), Some(&self.taken.version)).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: SystemTime = SystemTime::UNIX_EPOCH;

    #[test]
    fn a_burst_is_spent_one_by_one_or_by_a_fold_and_comes_back() {
        let mut pace = Pace::rested();
        for left in (0..BURST).rev() {
            pace = pace.after_success(false, NOW);
            assert_eq!(pace.allowance(NOW), left);
        }
        for pace in [pace, Pace::rested().after_success(true, NOW)] {
            let later =
                [9, 10, 35, 1000].map(|seconds| pace.allowance(NOW + Duration::from_secs(seconds)));
            assert_eq!(later, [0, 1, 3, BURST]);
        }
    }

    #[test]
    fn the_backoff_doubles_up_to_a_minute_and_heeds_the_receiver() {
        let failure = |seconds| Failure {
            why: String::new(),
            is_refusal: false,
            retry_after: Some(Duration::from_secs(seconds)),
        };
        let mut pace = Pace::rested();
        let waits = [0, 0, 0, 30, 0, 0, 0, 0, u64::MAX].map(|asked| {
            pace = pace.after_failure(&failure(asked), "", NOW);
            pace.not_before.duration_since(NOW).unwrap().as_secs()
        });
        assert_eq!(waits, [1, 2, 4, 30, 16, 32, 60, 60, 900]);
    }
}
