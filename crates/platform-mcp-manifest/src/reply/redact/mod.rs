//! `reply.redact`: takes fields and patterns out of an action's output, before it is shaped.

mod card;
mod field;
mod json;
mod labels;
mod notation;
mod pattern;
#[cfg(test)]
mod tests;
mod unescaped;

use std::{
    borrow::Cow,
    ops::Range,
    time::{Duration, Instant},
};

use platform_hosting::diagnostics::{Diagnostic, Location};
use platform_mcp::ToolError;
use regex::Regex;

use super::{Captured, Kind, Output, Reply, bytes};
use crate::{
    field::Field,
    format::RedactEntry,
    mask::{self, MASK, Mask},
    media::MediaType,
};
use pattern::{Pattern, TooSlow};
use unescaped::Unescaped;

/// How far past a cut text is searched, so that a value which begins before the cut is seen whole.
pub(super) const REACH: usize = 64 << 10;
/// How many layers of escapes are looked behind, beside that of a reply that is JSON.
const LAYERS: usize = 3;
/// An operator's expressions have this long for one reply, and [`TIME_PER_KIB`] more.
const LEAST_TIME: Duration = Duration::from_secs(1);
const TIME_PER_KIB: Duration = Duration::from_millis(1);

/// What no reply of a tool may show.
#[derive(Clone, Default)]
pub(super) struct Redaction {
    fields: Vec<Field>,
    patterns: Vec<Pattern>,
    /// Matches text that names one of `fields` other than as JSON does.
    naming: Option<Regex>,
}

impl Redaction {
    /// Adds what `entry` lists, which is written at `at`.
    pub(super) fn add(
        &mut self,
        entry: &RedactEntry,
        at: &Location,
        problems: &mut Vec<Diagnostic>,
    ) {
        for (index, written) in entry.fields.iter().enumerate() {
            match Field::new(written) {
                Ok(field) => self.fields.push(field),
                Err(problem) => problems.push(problem.at(at.child("fields").child(index))),
            }
        }
        if !entry.fields.is_empty() {
            self.naming = notation::naming(&self.fields);
        }
        for (index, written) in entry.patterns.iter().enumerate() {
            match Pattern::new(written) {
                Ok(pattern) => self.patterns.push(pattern),
                Err(problem) => problems.push(problem.at(at.child("patterns").child(index))),
            }
        }
    }

    /// Takes each field under `step` for one at the root too.
    pub(super) fn also_under(&mut self, step: &str) {
        let below = Vec::from_iter(self.fields.iter().filter_map(|field| field.under(step)));
        self.fields.extend(below);
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Further names under which the fields come.
    pub(super) fn add_aliases(&mut self, aliases: Vec<Field>) {
        self.fields.extend(aliases);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.patterns.is_empty()
    }

    fn has_field_at(&self, path: &[String]) -> bool {
        self.fields.iter().any(|field| field.is_at(path))
    }
}

/// All of `output` that could be shown, redacted. What cannot be is withheld.
pub(super) fn apply(reply: &Reply, mask: &Mask, mut output: Output) -> Result<Output, ToolError> {
    let search = Search::new(reply, mask, output.body.with_reach().len());
    let Err(why) = search.output(reply, &mut output) else { return Ok(output) };
    let what = match &output.kind {
        Kind::Failure { status, .. } => format!("The tool failed ({status}), and"),
        _ => "The tool ran, but".to_owned(),
    };
    let why = match why {
        Withheld::TooSlow => "took too long to redact. Ask for less",
        Withheld::Utf16 => "is in UTF-16 and does not say so, and cannot be redacted",
        Withheld::Binary => "holds something to redact and is not text",
        Withheld::NotJson => "has a field to redact and is not JSON, so it is withheld",
    };
    Err(ToolError::new(format!("{what} its reply {why}.")))
}

/// Whether there is anything to redact in bytes that cannot be changed.
pub(super) fn is_in(reply: &Reply, mask: &Mask, text: &str) -> bool {
    let search = Search::new(reply, mask, text.len());
    search.names_a_field(text) || !matches!(search.changed(text), Ok(None))
}

enum Withheld {
    TooSlow,
    Utf16,
    Binary,
    NotJson,
}

impl From<TooSlow> for Withheld {
    fn from(_: TooSlow) -> Self {
        Self::TooSlow
    }
}

/// The redaction of one reply.
struct Search<'a> {
    redaction: &'a Redaction,
    mask: &'a Mask,
    deadline: Instant,
}

impl<'a> Search<'a> {
    fn new(reply: &'a Reply, mask: &'a Mask, bytes: usize) -> Self {
        let kib = u32::try_from(bytes >> 10).unwrap_or(u32::MAX);
        let deadline = Instant::now() + LEAST_TIME + TIME_PER_KIB * kib;
        Self { redaction: &reply.settings.redaction, mask, deadline }
    }

    fn output(&self, reply: &Reply, output: &mut Output) -> Result<(), Withheld> {
        self.body(reply, output)?;
        if let Kind::Notice(words) | Kind::Failure { heading: words, .. } = &mut output.kind {
            *words = self.up_to(words, words.len())?;
        }
        for header in &mut output.headers {
            if self.redaction.has_field_at(&[header.name.to_lowercase()])
                || self.names_a_field(&header.value)
            {
                header.value = MASK.to_owned();
            } else {
                header.value = self.up_to(&header.value, header.value.len())?;
            }
        }
        Ok(())
    }

    fn body(&self, reply: &Reply, output: &mut Output) -> Result<(), Withheld> {
        let body = &output.body;
        if matches!(body.usable(), [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Withheld::Utf16);
        }
        let text = String::from_utf8_lossy(body.with_reach());
        let declared = output.media_type.as_deref().map(MediaType::of);
        let is_content = matches!(output.kind, Kind::Content);
        let is_selected = is_content && reply.select.is_some();
        if !is_selected && !bytes::is_text(declared.as_ref(), body) {
            // A failure's bytes are never shown. A picture's match a pattern by chance alone.
            let is_searched = is_content && !bytes::is_media(declared.as_ref(), body.usable());
            if is_searched && (self.names_a_field(&text) || self.changed(&text)?.is_some()) {
                return Err(Withheld::Binary);
            }
            return Ok(());
        }
        let text = text.trim_start_matches('\u{feff}');
        let max_bytes = reply.settings.max_bytes;
        let tree = if body.is_cut() { None } else { super::json::parse(text) };
        output.body = match tree {
            Some(tree) => Captured::of(json::redact(self, text, &tree)?, false),
            None => {
                let reached = &text[..text.ceil_char_boundary(max_bytes.saturating_add(REACH))];
                if self.names_a_field(reached) {
                    return Err(Withheld::NotJson);
                }
                Captured::of(self.up_to(text, max_bytes)?, body.is_cut() || text.len() > max_bytes)
            }
        };
        Ok(())
    }

    /// Whether `text` has a field other than as JSON does, as it is written or behind escapes.
    fn names_a_field(&self, text: &str) -> bool {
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
    fn up_to(&self, text: &str, cut: usize) -> Result<String, TooSlow> {
        let found =
            self.find(&text[..text.ceil_char_boundary(cut.saturating_add(REACH))], LAYERS)?;
        Ok(self.cover(text, cut, found))
    }

    /// The redacted form of `text`, if there is anything to redact in it.
    fn changed(&self, text: &str) -> Result<Option<String>, TooSlow> {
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
