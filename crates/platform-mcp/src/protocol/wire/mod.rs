//! Messages as bytes: the bounds on what comes in, and the form of what goes out.

pub(crate) mod batch;
mod intake;
mod lenient;
mod listing;
mod reply;
mod revision;

pub(crate) use intake::{BLOCK, Intake, Refusal, Reservation, SMALL, without_rounding};
pub(crate) use lenient::respelt;
pub(crate) use listing::Listing;
pub(crate) use reply::{Era, Reply, as_json, list_envelope, progress_notification};
pub(crate) use revision::OldRevision;

/// A large answer is handed to its connection in pieces of at most this many bytes.
pub(crate) const PIECE: usize = 64 << 10;
