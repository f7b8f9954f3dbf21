//! Patterns with look-around or back-references, one match of which can take minutes.
//!
//! The validator's own limit counts steps back, and not the text that each one scans again. So such
//! patterns are matched here, by the same engine, on text that [spends](spend) as it is read.

use fancy_regex::{Input, Regex};
use jsonschema::{Keyword, ValidationError};
use serde_json::{Value, json};

use crate::{
    javascript,
    meter::{self, STEP, spend},
    metered::Metered,
};

/// The backtracking patterns that a schema has anywhere in it.
#[derive(Default)]
pub(crate) struct Backtracking {
    /// Whether there is one under `pattern`.
    pub(crate) for_text: bool,
    /// Those under `patternProperties`.
    pub(crate) for_keys: Vec<Regex>,
}

impl Backtracking {
    pub(crate) fn in_schema(schema: &Value) -> Self {
        let mut found = Self::default();
        let mut pending = vec![schema];
        while let Some(value) = pending.pop() {
            if let Some(pattern) = value["pattern"].as_str() {
                found.for_text = found.for_text || compile(pattern).is_some();
            }
            if let Some(by_pattern) = value["patternProperties"].as_object() {
                found.for_keys.extend(by_pattern.keys().filter_map(|pattern| compile(pattern)));
            }
            pending.extend(value.as_array().into_iter().flatten());
            pending.extend(value.as_object().into_iter().flat_map(|members| members.values()));
        }
        found
    }
}

/// The pattern, if it is valid and only a backtracking engine can match it.
fn compile(pattern: &str) -> Option<Regex> {
    let translated = jsonschema_regex::to_rust_regex(pattern).ok()?;
    if regex_syntax::parse(&translated).is_ok() {
        return None;
    }
    Regex::new(&translated).ok()
}

fn is_match(regex: &Regex, text: &str) -> bool {
    regex.is_match(&Text(text)).unwrap_or_else(|_| {
        // Under `not`, a match that could not be finished must not count as none.
        meter::give_up();
        false
    })
}

/// `patternProperties` cannot be replaced, so its patterns are first tried here on every key. If
/// that ends in time, then so does each of the validator's own matches.
pub(crate) fn rehearse_keys(patterns: &[Regex], value: &Value) {
    match value {
        _ if patterns.is_empty() => {}
        Value::Array(items) => {
            for item in items {
                rehearse_keys(patterns, item);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                for pattern in patterns {
                    is_match(pattern, key);
                }
                rehearse_keys(patterns, member);
            }
        }
        _ => {}
    }
}

/// Takes the place of the keyword `pattern`, in a schema that has a backtracking one.
pub(crate) struct Pattern {
    written: String,
    engine: Engine,
}

enum Engine {
    Backtracking(Regex),
    /// For one whose only look-around stands for the ends of words.
    Linear(regex::Regex),
    /// A schema of this one pattern, which the validator matches in linear time.
    Plain(jsonschema::Validator),
}

impl Pattern {
    pub(crate) fn new(pattern: &Value) -> Result<Self, ValidationError<'static>> {
        let respelt = pattern.as_str().unwrap_or_default();
        let special = javascript::linear(respelt)
            .map(Engine::Linear)
            .or_else(|| compile(respelt).map(Engine::Backtracking));
        let engine = match special {
            Some(engine) => engine,
            None => Engine::Plain(jsonschema::draft202012::new(&json!({ "pattern": pattern }))?),
        };
        Ok(Self { written: javascript::with_plain_boundaries(respelt), engine })
    }
}

impl<'i> Keyword<'i, Metered> for Pattern {
    fn validate(&self, value: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) {
            return Ok(());
        }
        // The error gets a copy of the value.
        spend(value.as_str().map_or(0, str::len));
        Err(ValidationError::custom(format!("does not match \"{}\"", self.written)))
    }

    fn is_valid(&self, value: &'i Value) -> bool {
        let Some(text) = value.as_str() else { return true };
        spend(STEP + text.len());
        match &self.engine {
            Engine::Backtracking(regex) => is_match(regex, text),
            Engine::Linear(regex) => regex.is_match(text),
            Engine::Plain(validator) => validator.is_valid(value),
        }
    }
}

/// The engine asks for the bytes before each step, and one step may scan them all.
struct Text<'a>(&'a str);

impl Input for Text<'_> {
    type Match<'t>
        = <str as Input>::Match<'t>
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        spend(STEP + self.0.len());
        self.0.as_bytes()
    }

    fn len(&self) -> usize {
        spend(1);
        self.0.len()
    }

    fn is_char_boundary(&self, index: usize) -> bool {
        self.0.is_char_boundary(index)
    }

    fn is_ascii(&self) -> bool {
        spend(self.0.len());
        self.0.is_ascii()
    }

    fn prev_codepoint_ix(&self, index: usize) -> usize {
        spend(1);
        Input::prev_codepoint_ix(self.0, index)
    }

    fn make_match(&self, start: usize, end: usize) -> Self::Match<'_> {
        Input::make_match(self.0, start, end)
    }

    fn advance_position(&self, index: usize) -> usize {
        Input::advance_position(self.0, index)
    }
}
