//! Where the records of a span of time lie, by id.
//!
//! An id is a version 7 UUID, which begins with its record's time in milliseconds, in hex. So the
//! primary key serves as an index of time, with nothing to build and nothing more to write.

use std::time::SystemTime;

/// Ids between these two are of the years 2004 to 2074, and are taken to hold their time. Any other
/// comes from a clock that was far off, or from another writer, and is always looked at.
const FIRST_TIMED: &str = "01";
const END_OF_TIMED: &str = "03";
const END_OF_IDS: &str = "\u{10ffff}";

/// The ids above `after`, up to and including `last`.
#[derive(Debug, PartialEq)]
pub(crate) struct Stretch {
    pub(crate) after: String,
    pub(crate) last: String,
}

/// In order, the stretches that hold every record from `since` on and before `until`.
pub(crate) fn covering(since: Option<SystemTime>, until: Option<SystemTime>) -> [Stretch; 3] {
    let stretch =
        |after: &str, last: &str| Stretch { after: after.to_owned(), last: last.to_owned() };
    let after = since.map_or(FIRST_TIMED.to_owned(), just_below);
    let last = until.map_or(END_OF_TIMED.to_owned(), just_below);
    [stretch("", FIRST_TIMED), Stretch { after, last }, stretch(END_OF_TIMED, END_OF_IDS)]
}

/// Sorts below every id of this millisecond, and above every earlier one.
pub(crate) fn just_below(time: SystemTime) -> String {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let millis = since_epoch.as_millis().min((1 << 48) - 1);
    let start = format!("{:08x}-{:04x}", millis >> 16, millis & 0xffff);
    start.clamp(FIRST_TIMED.to_owned(), END_OF_TIMED.to_owned())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use platform_hosting::{AuditOutcome, AuditRecord, Principal};

    use super::*;

    fn finds(id: &str, since: Option<SystemTime>, until: Option<SystemTime>) -> usize {
        let stretches = covering(since, until);
        stretches.iter().filter(|stretch| *stretch.after < *id && *id <= *stretch.last).count()
    }

    #[test]
    fn a_record_is_found_by_its_time_to_the_millisecond() {
        let record = AuditRecord::new(&Principal::local(), "test", AuditOutcome::STARTED);
        let time = Some(record.time());
        let next = Some(record.time() + Duration::from_millis(1));
        assert_eq!(finds(record.id(), time, next), 1);
        assert_eq!(finds(record.id(), next, None), 0);
        assert_eq!(finds(record.id(), None, time), 0);
    }

    #[test]
    fn an_id_that_holds_no_likely_time_is_looked_at_exactly_once() {
        let far = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 45);
        let times = [None, Some(SystemTime::UNIX_EPOCH), Some(SystemTime::now()), Some(far)];
        for id in ["0", "00000000-0001-7000", "0f000000-0000-7000", "imported-7"] {
            for since in times {
                for until in times {
                    assert_eq!(finds(id, since, until), 1, "{id}");
                }
            }
        }
    }
}
