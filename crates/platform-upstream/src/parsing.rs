//! From the bytes of one message to its JSON, as leniently as servers need.

use std::{borrow::Cow, sync::LazyLock};

use platform_mcp::IdScan;
use platform_schema::census::Census;
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use crate::failure::{Failure, MAX_VALUES};

pub(crate) enum Parsed {
    Message(Value),
    /// An answer that cannot be read.
    Unusable {
        id: u64,
        failure: Failure,
    },
    Noise,
}

/// A number of the structured content that parsing has rounded becomes text, as in an API's reply.
fn unrounded(mut message: Value, bytes: &[u8]) -> Value {
    const STRUCTURED: &str = "/result/structuredContent";
    if let Some(structured) = message.pointer_mut(STRUCTURED)
        && let Some(quoted) = platform_schema::number::quoted(bytes)
        && let Ok(mut exact) = serde_json::from_slice::<Value>(&quoted)
        && let Some(exact) = exact.pointer_mut(STRUCTURED)
    {
        *structured = exact.take();
    }
    message
}

pub(crate) fn parse(bytes: &[u8]) -> Parsed {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let bytes = &*with_whole_characters(bytes);
    let bytes = &*with_quoted_non_numbers(bytes);
    let census = Census::of(bytes);
    let failure = if census.values > MAX_VALUES {
        Failure::TooLarge
    } else if census.is_well_formed && !census.has_reserved_key {
        // A server's log may be JSON too, with an `id` of its own.
        let message = serde_json::from_slice::<Value>(bytes).ok();
        let message = message.filter(|message| message["jsonrpc"] == "2.0");
        return message.map_or(Parsed::Noise, |message| Parsed::Message(unrounded(message, bytes)));
    } else {
        Failure::Malformed
    };
    match answered_by(bytes, IdScan::of(bytes)) {
        Some(id) => Parsed::Unusable { id, failure },
        None => Parsed::Noise,
    }
}

/// JavaScript writes half of a surrogate pair when it cuts a text through an emoji. No Rust text
/// can hold that, so it becomes U+FFFD.
fn with_whole_characters(json: &[u8]) -> Cow<'_, [u8]> {
    static SURROGATES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("it is valid")
    });
    SURROGATES.replace_all(json, |found: &Captures<'_>| match found.get(1) {
        Some(_) => br"\ufffd".to_vec(),
        None => found[0].to_vec(),
    })
}

/// Python writes `NaN` and `Infinity` bare, which is no JSON. They become text, as in a database's rows.
fn with_quoted_non_numbers(json: &[u8]) -> Cow<'_, [u8]> {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[:,\[] ?(?:NaN|-?Infinity)[,\]}]").expect("it is valid")
    });
    static OUTSIDE_TEXT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("it is valid")
    });
    if !BARE.is_match(json) {
        return json.into();
    }
    OUTSIDE_TEXT.replace_all(json, |found: &Captures<'_>| match found.get(1) {
        Some(bare) => [b"\"", bare.as_bytes(), b"\""].concat(),
        None => found[0].to_vec(),
    })
}

/// The request that a line with this `id` answers, if the line begins as an answer does. Noise
/// that happens to have an id must not end somebody's call.
pub(crate) fn answered_by(line: &[u8], id: Value) -> Option<u64> {
    let start = String::from_utf8_lossy(&line[..line.len().min(128)]);
    let is_answer = start.starts_with('{') && start.contains("\"result\"");
    id.as_u64().filter(|_| is_answer)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_python_writes_for_no_number_becomes_text() {
        let line =
            br#"{"jsonrpc": "2.0", "id": 1, "result": {"a": [NaN, -Infinity], "b": "\": NaN,"}}"#;
        let Parsed::Message(message) = parse(line) else { panic!("it is a message") };
        assert_eq!(message["result"], json!({ "a": ["NaN", "-Infinity"], "b": "\": NaN," }));
    }

    #[test]
    fn structured_content_keeps_every_digit() {
        let line = br#"{"jsonrpc":"2.0","id":1,"result":{"structuredContent":{"a":1234567890123456.78,"b":0.10000000000000001,"c":7}}}"#;
        let Parsed::Message(message) = parse(line) else { panic!("it is a message") };
        assert_eq!(
            message["result"]["structuredContent"],
            json!({ "a": "1234567890123456.78", "b": 0.1, "c": 7 })
        );
    }
}
