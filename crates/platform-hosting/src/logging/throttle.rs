//! A bounded rate for log lines that strangers can cause.

use std::{
    num::NonZeroU32,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};

/// Keeps a line that any request can cause from filling the log.
#[derive(Debug)]
pub struct LogThrottle {
    lines: DefaultDirectRateLimiter,
    skipped: AtomicU64,
}

/// Leave to log one line.
#[derive(Debug)]
#[non_exhaustive]
pub struct LogPermit {
    /// How many lines were refused since the last permit, if any.
    pub skipped: Option<u64>,
}

impl LogThrottle {
    /// Permits `burst` lines at once, and then one in each `interval`. Neither may be zero.
    pub fn new(burst: u32, interval: Duration) -> Self {
        let quota = Quota::with_period(interval).expect("the interval is not zero");
        let quota = quota.allow_burst(NonZeroU32::new(burst).expect("the burst is not zero"));
        Self { lines: RateLimiter::direct(quota), skipped: AtomicU64::new(0) }
    }

    /// `None` if this line is to be left out.
    pub fn permit(&self) -> Option<LogPermit> {
        if self.lines.check().is_err() {
            self.skipped.fetch_add(1, Ordering::Relaxed);
            return None;
        }
        let skipped = self.skipped.swap(0, Ordering::Relaxed);
        Some(LogPermit { skipped: (skipped > 0).then_some(skipped) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_past_the_burst_are_counted_for_the_next_one() {
        let mut throttle = LogThrottle::new(50, Duration::from_secs(3600));
        assert_eq!((0..2000).filter_map(|_| throttle.permit()).count(), 50);
        throttle.lines = LogThrottle::new(1, Duration::from_secs(3600)).lines;
        assert_eq!(throttle.permit().unwrap().skipped, Some(1950));
        assert!(throttle.permit().is_none());
    }
}
