//! The keys of `reply` that an API, a server or a database can set for all of its tools.

use platform_hosting::diagnostics::{Diagnostic, Location};

use super::redact::Redaction;
use crate::format::{Errors, SharedReplyEntry};

pub(crate) const DEFAULT_MAX_BYTES: usize = 256 << 10;
/// As large as an image for Claude's API may be.
pub(crate) const DEFAULT_MAX_MEDIA_BYTES: usize = 5 << 20;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(super) max_bytes: usize,
    /// Whether `max_bytes` was written, and so stands for the next one too.
    is_bounded_by_hand: bool,
    max_media_bytes: Option<usize>,
    pub(super) errors: Errors,
    pub(super) redaction: Redaction,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_bytes: DEFAULT_MAX_BYTES,
            is_bounded_by_hand: false,
            max_media_bytes: None,
            errors: Errors::Body,
            redaction: Redaction::default(),
        }
    }
}

impl Settings {
    /// These, with `entry` over them. Redactions add up, so that a tool's never undo its API's.
    pub(crate) fn with(
        mut self,
        entry: &SharedReplyEntry,
        at: &Location,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        self.max_bytes = entry.max_bytes.unwrap_or(self.max_bytes);
        self.is_bounded_by_hand |= entry.max_bytes.is_some();
        self.max_media_bytes = entry.max_media_bytes.or(self.max_media_bytes);
        self.errors = entry.errors.unwrap_or(self.errors);
        self.redaction.add(&entry.redact, &at.child("redact"), problems);
        self
    }

    pub(crate) fn max_media_bytes(&self) -> usize {
        let default =
            if self.is_bounded_by_hand { self.max_bytes } else { DEFAULT_MAX_MEDIA_BYTES };
        self.max_media_bytes.unwrap_or(default)
    }

    pub(crate) fn redacts(&self) -> bool {
        !self.redaction.is_empty()
    }
}
