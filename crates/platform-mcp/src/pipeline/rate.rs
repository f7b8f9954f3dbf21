//! Calls per second, for each caller.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU32, Ordering},
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use platform_hosting::Principal;

/// Callers who have gone quiet are forgotten once in this many calls.
const PRUNE_EVERY: u32 = 1 << 14;

pub(super) enum Admission {
    Admitted,
    Refused,
    /// Within a second of a refusal that was recorded, and that stands for this one too.
    RefusedAgain,
}

/// A caller is their issuer and subject: another token or scope gives no further allowance.
#[derive(Clone)]
struct Caller(Principal);

impl Caller {
    fn key(&self) -> (&str, &str) {
        (self.0.issuer(), self.0.subject())
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Caller {}

impl std::hash::Hash for Caller {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

pub(super) struct RateLimit {
    calls: DefaultKeyedRateLimiter<Caller>,
    refusals: DefaultKeyedRateLimiter<Caller>,
    seen: AtomicU32,
}

impl RateLimit {
    pub(super) fn new(per_second: NonZeroU32) -> Self {
        // The limiter counts in nanoseconds.
        let per_second = per_second.min(NonZeroU32::new(1_000_000_000).expect("not zero"));
        Self {
            calls: RateLimiter::keyed(Quota::per_second(per_second)),
            refusals: RateLimiter::keyed(Quota::per_second(NonZeroU32::MIN)),
            seen: AtomicU32::new(1),
        }
    }

    pub(super) fn admit(&self, caller: &Principal) -> Admission {
        if self.seen.fetch_add(1, Ordering::Relaxed).is_multiple_of(PRUNE_EVERY) {
            self.calls.retain_recent();
            self.refusals.retain_recent();
        }
        let caller = Caller(caller.clone());
        match self.calls.check_key(&caller) {
            Ok(()) => Admission::Admitted,
            Err(_) if self.refusals.check_key(&caller).is_ok() => Admission::Refused,
            Err(_) => Admission::RefusedAgain,
        }
    }
}
