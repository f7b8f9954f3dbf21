//! Arguments as people type them into the filter, and as a row shows them.

use serde_json::{Deserializer, Value};

const MISTAKE: &str = "Write Argument like `index=42`, or `repo=site title=\"two words\"`.";

/// Each name with its value.
pub(super) fn read(mut text: &str) -> Result<Vec<(String, String)>, &'static str> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (name, rest) = text.split_once('=').ok_or(MISTAKE)?;
        let (name, rest) = (name.trim(), rest.trim_start());
        if name.is_empty() {
            return Err(MISTAKE);
        }
        let (value, length) = if rest.starts_with('"') {
            let mut texts = Deserializer::from_str(rest).into_iter::<String>();
            (texts.next().and_then(Result::ok).ok_or(MISTAKE)?, texts.byte_offset())
        } else {
            let length = next_name_in(rest).unwrap_or(rest.len());
            (rest[..length].trim_end().to_owned(), length)
        };
        pairs.push((name.to_owned(), value));
        text = &rest[length..];
    }
    Ok(pairs)
}

/// Where a word begins that follows a space, and that `=` follows.
fn next_name_in(text: &str) -> Option<usize> {
    let is_of_name = |character: char| character.is_alphanumeric() || "_.-".contains(character);
    text.match_indices('=').find_map(|(at, _)| {
        let before = text[..at].trim_end();
        let value = before.trim_end_matches(is_of_name);
        (value.len() < before.len() && value.ends_with(char::is_whitespace)).then_some(value.len())
    })
}

/// So that it [reads](read) back the same.
pub(super) fn written(value: &Value) -> String {
    let is_plain = |text: &str| {
        !text.is_empty() && !text.contains(|one: char| one.is_whitespace() || one == '"')
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_read_however_they_are_spaced_and_quoted() {
        let pairs = |text: &str| {
            Vec::from_iter(
                read(text).unwrap().into_iter().map(|(name, value)| format!("{name}|{value}")),
            )
        };
        for text in ["repo=site index=42", " repo = site  index = 42 ", "repo=\"site\" index=42"] {
            assert_eq!(pairs(text), ["repo|site", "index|42"], "{text}");
        }
        assert_eq!(pairs("title=two words url=/a?b=c"), ["title|two words", "url|/a?b=c"]);
        for value in ["", "a b=c", " a", "\"a\"", "a=b", "a\tb=c"] {
            assert_eq!(
                pairs(&format!("x={} y=1", written(&value.into()))),
                [format!("x|{value}"), "y|1".to_owned()]
            );
        }
        for text in ["site", "=1", "a=\"open", "a=\"b\" c"] {
            assert_eq!(read(text), Err(MISTAKE), "{text}");
        }
    }
}
