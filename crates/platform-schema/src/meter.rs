//! Stops a validation that has used up its time.
//!
//! Neither the validator nor its regex engine can be interrupted. But each reads its input through
//! a trait, and our implementations of those `spend` as they are read. When the time is up they
//! unwind to [`within`], which is no panic: no hook runs, and nothing is logged.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::{Duration, Instant},
};

/// The clock is read once in this many units, each about the cost of reading a byte.
const UNITS_BETWEEN_LOOKS: usize = 8 << 10;
/// The units for a look at one value.
pub(crate) const STEP: usize = 16;

#[derive(Clone, Copy)]
enum Clock {
    Off,
    /// Most work ends before the clock is read at all, so it starts at the first look.
    Allowed(Duration),
    Until(Instant),
}

thread_local! {
    static CLOCK: Cell<Clock> = const { Cell::new(Clock::Off) };
    static UNITS: Cell<usize> = const { Cell::new(0) };
}

struct TimeIsUp;

/// What `work` gives, or `None` if it took longer than `limit`.
pub fn within<T>(limit: Duration, work: impl FnOnce() -> T) -> Option<T> {
    CLOCK.set(Clock::Allowed(limit));
    UNITS.set(0);
    let ended = catch_unwind(AssertUnwindSafe(work));
    CLOCK.set(Clock::Off);
    // A real panic has been logged by the hook, and fails the check closed too.
    ended.ok()
}

/// Counts work that is about to be done.
#[inline]
pub(crate) fn spend(units: usize) {
    let spent = UNITS.get().saturating_add(units);
    if spent < UNITS_BETWEEN_LOOKS {
        UNITS.set(spent);
    } else {
        UNITS.set(0);
        look_at_the_clock();
    }
}

#[cold]
fn look_at_the_clock() {
    match CLOCK.get() {
        Clock::Allowed(limit) => CLOCK.set(Clock::Until(Instant::now() + limit)),
        Clock::Until(deadline) if Instant::now() >= deadline => give_up(),
        Clock::Until(_) | Clock::Off => {}
    }
}

/// Ends the work as if its time were up. Where a panic aborts, work cannot be ended early.
pub(crate) fn give_up() {
    if cfg!(panic = "unwind") && !matches!(CLOCK.get(), Clock::Off) {
        resume_unwind(Box::new(TimeIsUp));
    }
}
