//! What a tool hides.

use platform_hosting::diagnostics::{Diagnostic, Location};
use regex::Regex;

use super::{notation, pattern::Pattern};
use crate::{field::Field, format::RedactEntry};

/// What no reply of a tool may show.
#[derive(Clone, Default)]
pub(crate) struct Redaction {
    pub(super) fields: Vec<Field>,
    pub(super) patterns: Vec<Pattern>,
    /// Matches text that names one of `fields` other than as JSON does.
    pub(super) naming: Option<Regex>,
}

impl Redaction {
    /// Adds what `entry` lists, which is written at `at`.
    pub(crate) fn add(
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
    pub(crate) fn also_under(&mut self, step: &str) {
        let below = Vec::from_iter(self.fields.iter().filter_map(|field| field.under(step)));
        self.fields.extend(below);
    }

    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Further names under which the fields come.
    pub(crate) fn add_aliases(&mut self, aliases: Vec<Field>) {
        self.fields.extend(aliases);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.patterns.is_empty()
    }

    pub(super) fn has_field_at(&self, path: &[String]) -> bool {
        self.fields.iter().any(|field| field.is_at(path))
    }
}

/// What a redaction needs to know of how its reply will be shaped.
pub(crate) struct Terms<'a> {
    pub(crate) redaction: &'a Redaction,
    /// Whether `select` follows.
    pub(crate) selects: bool,
    pub(crate) max_bytes: usize,
}
