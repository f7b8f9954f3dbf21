//! HTTP and standard input, as far as they can be handled without naming the SDK.

mod accept;
pub(super) mod cancellations;
pub(super) mod direct;
pub(super) mod headers;
mod lines;
pub(super) mod outbox;
pub(super) mod progress;
pub(super) mod receive;
mod skipped;

pub(crate) use accept::Accepts;
pub(crate) use cancellations::{Cancellations, Client};
pub(crate) use headers::old_revision;
pub(crate) use lines::{Line, Lines};
pub(crate) use outbox::Outbox;
