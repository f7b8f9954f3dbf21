//! Finding what is to be hidden, within a limit of time.

use std::{
    borrow::Cow,
    ops::Range,
    time::{Duration, Instant},
};

use super::{Redaction, field, pattern::TooSlow, redaction::Terms, unescaped::Unescaped};
use crate::mask::{self, Mask};

/// How many layers of escapes are looked behind, beside that of a reply that is JSON.
const LAYERS: usize = 3;

/// An operator's expressions have this long for one reply, and [`TIME_PER_KIB`] more.
const LEAST_TIME: Duration = Duration::from_secs(1);

const TIME_PER_KIB: Duration = Duration::from_millis(1);

/// The redaction of one reply.
pub(super) struct Search<'a> {
    pub(super) redaction: &'a Redaction,
    mask: &'a Mask,
    deadline: Instant,
}

impl<'a> Search<'a> {
    pub(super) fn new(terms: &Terms<'a>, mask: &'a Mask, bytes: usize) -> Self {
        let kib = u32::try_from(bytes >> 10).unwrap_or(u32::MAX);
        let deadline = Instant::now() + LEAST_TIME + TIME_PER_KIB * kib;
        Self { redaction: terms.redaction, mask, deadline }
    }

    /// Whether `text` has a field other than as JSON does, as it is written or behind escapes.
    pub(super) fn names_a_field(&self, text: &str) -> bool {
        let Some(naming) = &self.redaction.naming else { return false };
        let mut text = Cow::Borrowed(text);
        for _ in 0..LAYERS {
            if naming.is_match(&text) {
                return true;
            }
            let Some(unescaped) = Unescaped::of(&text, &[]) else { return false };
            text = unescaped.text.into();
        }
        naming.is_match(&text)
    }

    /// The redacted form of the first `cut` bytes of `text`.
    pub(super) fn up_to(&self, text: &str, cut: usize) -> Result<String, TooSlow> {
        let found =
            self.find(&text[..text.ceil_char_boundary(cut.saturating_add(REACH))], LAYERS)?;
        Ok(self.cover(text, cut, found))
    }

    /// The redacted form of `text`, if there is anything to redact in it.
    pub(super) fn changed(&self, text: &str) -> Result<Option<String>, TooSlow> {
        let found = self.find(text, LAYERS)?;
        Ok((!found.is_empty()).then(|| self.cover(text, text.len(), found)))
    }

    /// Secrets are covered in the same step. One that overlaps a match would later not be whole.
    fn cover(&self, text: &str, cut: usize, mut found: Vec<Range<usize>>) -> String {
        found.extend(self.mask.occurrences(text, cut));
        mask::cover(text, cut, found)
    }

    /// What to hide in `text` as it is written, and behind so many `layers` of escapes.
    fn find(&self, text: &str, layers: usize) -> Result<Vec<Range<usize>>, TooSlow> {
        let mut found = field::find_in_text(&self.redaction.fields, text);
        // A field's value would be broken JSON without its escapes.
        let unescaped = if layers > 0 { Unescaped::of(text, &found) } else { None };
        for pattern in &self.redaction.patterns {
            found.extend(pattern.find(text, self.deadline)?);
        }
        let Some(unescaped) = unescaped else { return Ok(found) };
        let written = found.into_iter().map(|found| unescaped.without_split_escape(found));
        let behind = self.find(&unescaped.text, layers - 1)?.into_iter();
        Ok(written.chain(behind.map(|found| unescaped.as_written(found))).collect())
    }
}

/// How far past a cut text is searched, so that a value which begins before the cut is seen whole.
pub(crate) const REACH: usize = 64 << 10;
