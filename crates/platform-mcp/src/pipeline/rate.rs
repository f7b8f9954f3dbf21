//! Requests per second, for each caller.

use std::{
    num::NonZeroU32,
    time::{Duration, Instant},
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use platform_hosting::Principal;
use platform_permissions::CallerId;

/// How often callers who have gone quiet are forgotten. That looks at every caller.
const PRUNE_INTERVAL: Duration = Duration::from_secs(10);

pub(super) enum Admission {
    Admitted,
    Refused,
    /// Within a second of a refusal that was recorded, and that stands for this one too.
    RefusedAgain,
}

pub(super) struct RateLimit {
    pub(super) per_second: NonZeroU32,
    requests: DefaultKeyedRateLimiter<CallerId>,
    refusals: DefaultKeyedRateLimiter<CallerId>,
    pruned_at: Mutex<Instant>,
}

impl RateLimit {
    pub(super) fn new(per_second: NonZeroU32) -> Self {
        // The limiter counts in nanoseconds.
        let bounded = per_second.min(NonZeroU32::new(1_000_000_000).expect("not zero"));
        Self {
            per_second,
            requests: RateLimiter::keyed(Quota::per_second(bounded)),
            refusals: RateLimiter::keyed(Quota::per_second(NonZeroU32::MIN)),
            pruned_at: Mutex::new(Instant::now()),
        }
    }

    pub(super) fn admit(&self, caller: &Principal) -> Admission {
        if let Some(mut pruned_at) = self.pruned_at.try_lock()
            && pruned_at.elapsed() >= PRUNE_INTERVAL
        {
            *pruned_at = Instant::now();
            self.requests.retain_recent();
            self.refusals.retain_recent();
        }
        let caller = caller.id();
        match self.requests.check_key(caller) {
            Ok(()) => Admission::Admitted,
            Err(_) if self.refusals.check_key(caller).is_ok() => Admission::Refused,
            Err(_) => Admission::RefusedAgain,
        }
    }
}
