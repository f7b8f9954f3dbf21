//! Finds the fields of JSON within other text.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde::de::IgnoredAny;

use crate::field::{Field, steps};

/// A key of JSON, up to where its value begins.
static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*"\s*:\s*"#).expect("it is valid"));

/// The values of `fields` in text that has pieces of JSON in it, such as a log or JSON Lines.
/// Depth is unknown there, so the last step of a path decides.
pub(super) fn find_in_text(fields: &[Field], text: &str) -> Vec<Range<usize>> {
    let mut all = Vec::new();
    let mut from = 0;
    while !fields.is_empty()
        && let Some(key) = KEY.find_at(text, from)
    {
        from = key.end();
        let quoted = key.as_str().trim_end().trim_end_matches(':');
        let key = serde_json::from_str::<String>(quoted).unwrap_or_default();
        let ends_a_path = |step: String| fields.iter().any(|field| field.name() == step);
        if steps(&key).any(ends_a_path) && !text[from..].starts_with("null") {
            let value = first_value(&text[from..]);
            all.push(from + value.start..from + value.end);
            from += value.end;
        }
    }
    all
}

/// What to hide of the value with which `text` begins. If that is broken, all the rest.
fn first_value(text: &str) -> Range<usize> {
    if !text.starts_with(['"', '{', '[']) {
        return 0..text.find([',', '}', ']', '\r', '\n']).unwrap_or(text.len());
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) if text.starts_with('"') => 1..values.byte_offset() - 1,
        Some(Ok(_)) => 0..values.byte_offset(),
        _ => 0..text.len(),
    }
}
