//! Redacts JSON in place. What is not redacted stays as it was written.

use std::{collections::HashSet, ops::Range};

use jsonc_parser::{
    ast::{Object, Value as Json},
    common::Ranged,
};
use serde_json::Value;

use super::{labels, pattern::TooSlow, search::Search};
use crate::{field, mask::MASK};

/// `tree` is what `text` was parsed to.
pub(super) fn redact(search: &Search<'_>, text: &str, tree: &Json<'_>) -> Result<String, TooSlow> {
    let labelled = labels::labelled(&search.redaction.fields, tree);
    let mut copy =
        Copying { search, labelled, text, done: 0, redacted: String::new(), path: Vec::new() };
    copy.value(tree)?;
    Ok(copy.redacted + &text[copy.done..])
}

struct Copying<'a> {
    search: &'a Search<'a>,
    /// Where the values begin that a label marks as those of a field.
    labelled: HashSet<usize>,
    text: &'a str,
    /// How much of `text` is in `redacted`.
    done: usize,
    redacted: String,
    path: Vec<String>,
}

impl Copying<'_> {
    fn value(&mut self, value: &Json<'_>) -> Result<(), TooSlow> {
        if self.labelled.contains(&value.start()) && !matches!(value, Json::NullKeyword(_)) {
            self.replace(value.start()..value.end(), MASK);
            return Ok(());
        }
        let decoded = match value {
            Json::Array(array) => {
                return array.elements.iter().try_for_each(|item| self.value(item));
            }
            Json::Object(object) => return self.object(object),
            Json::StringLit(string) => &*string.value,
            Json::NumberLit(number) => number.value,
            Json::BooleanLit(_) | Json::NullKeyword(_) => return Ok(()),
        };
        if self.search.names_a_field(decoded) {
            self.replace(value.start()..value.end(), MASK);
        } else if let Some(redacted) = self.search.changed(decoded)? {
            self.replace(value.start()..value.end(), &redacted);
        }
        Ok(())
    }

    fn object(&mut self, object: &Object<'_>) -> Result<(), TooSlow> {
        let mut redacted_keys = 0;
        for member in &object.properties {
            let key = member.name.as_str();
            if let Some(mut redacted) = self.search.changed(key)? {
                // Members whose keys became the same would be lost to structured content.
                redacted_keys += 1;
                if redacted_keys > 1 {
                    redacted += &format!(" {redacted_keys}");
                }
                self.replace(member.name.start()..member.name.end(), &redacted);
            }
            let depth = self.path.len();
            if self.enter(key) && !matches!(member.value, Json::NullKeyword(_)) {
                self.replace(member.value.start()..member.value.end(), MASK);
            } else {
                self.value(&member.value)?;
            }
            self.path.truncate(depth);
        }
        Ok(())
    }

    /// Adds `key` to the path, and says whether that leads into a field to redact.
    fn enter(&mut self, key: &str) -> bool {
        for step in field::steps(key) {
            self.path.push(step);
            if self.search.redaction.has_field_at(&self.path) {
                return true;
            }
        }
        false
    }

    fn replace(&mut self, written: Range<usize>, with: &str) {
        self.redacted += &self.text[self.done..written.start];
        self.redacted += &Value::from(with).to_string();
        self.done = written.end;
    }
}
