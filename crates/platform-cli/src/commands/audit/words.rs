//! Dates and counts, as the `audit` commands read and print them.

use std::time::SystemTime;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::output::counted;

pub(super) fn date(text: &str) -> Result<SystemTime, &'static str> {
    if text == "now" {
        return Ok(SystemTime::now());
    }
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?);
    let time = text.parse::<Timestamp>().or_else(in_utc).ok().and_then(|time| time.try_into().ok());
    time.ok_or("write it like 2026-01-31 or 2026-01-31T12:00:00Z")
}

pub(super) fn records(count: u64) -> String {
    counted(count as usize, "record")
}
