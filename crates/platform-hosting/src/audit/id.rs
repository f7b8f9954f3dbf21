//! The ids of records, which hold their time.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use uuid::{ContextV7, Timestamp, Uuid};

/// A version 7 UUID of this moment, and the time that it holds. While the clock runs forward, each
/// is above the one before.
pub(super) fn now() -> (Arc<str>, SystemTime) {
    let uuid = next();
    let (seconds, nanos) = uuid.get_timestamp().map_or((0, 0), |time| time.to_unix());
    let text = Arc::from(&*uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
    (text, SystemTime::UNIX_EPOCH + Duration::new(seconds, nanos))
}

fn next() -> Uuid {
    static SEQUENCE: Mutex<Sequence> = Mutex::new(Sequence::new());
    let mut sequence = SEQUENCE.lock();
    // Read under the lock, so that an earlier time can only mean that the clock was set back.
    sequence.next(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

struct Sequence {
    latest: Duration,
    counter: ContextV7,
}

impl Sequence {
    const fn new() -> Self {
        Self { latest: Duration::ZERO, counter: ContextV7::new() }
    }

    fn next(&mut self, time: Duration) -> Uuid {
        // The counter never goes back. It would keep a wrong time until the clock had caught up.
        if time < self.latest {
            self.counter = ContextV7::new();
        }
        self.latest = time;
        Uuid::new_v7(Timestamp::from_unix(&self.counter, time.as_secs(), time.subsec_nanos()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TODAY: Duration = Duration::from_secs(1_790_000_000);

    #[test]
    fn an_id_has_the_time_of_the_clock_after_that_is_set_back() {
        let mut sequence = Sequence::new();
        let year = Duration::from_secs(365 * 86_400);
        for time in [TODAY, TODAY + year, TODAY + Duration::from_secs(1)] {
            let (seconds, _) = sequence.next(time).get_timestamp().unwrap().to_unix();
            assert_eq!(seconds, time.as_secs());
        }
    }

    #[test]
    fn ids_of_one_millisecond_are_in_order() {
        let mut sequence = Sequence::new();
        let ids = Vec::from_iter((0..1000).map(|_| sequence.next(TODAY)));
        assert!(ids.is_sorted_by(|earlier, later| earlier < later));
    }
}
