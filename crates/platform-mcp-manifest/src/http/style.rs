//! OpenAPI's ways of writing a value into a path, a query or a header.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::template::as_text;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    Simple,
    Label,
    Matrix,
    Form,
    /// A space, a tab or a pipe between items.
    Delimited(&'static str),
    DeepObject,
    /// The whole value as JSON text.
    Json,
}

impl Style {
    /// Each item, or each key and value, through `escape`. Separators are added afterwards, so a
    /// comma in a value differs from one between values.
    fn parts(self, value: &Value, explode: bool, escape: &impl Fn(&str) -> String) -> Vec<String> {
        let text = |value| escape(&as_text(value));
        match value {
            _ if self == Self::Json => vec![escape(&value.to_string())],
            Value::Array(items) => items.iter().map(text).collect(),
            Value::Object(members) if explode => members
                .iter()
                .map(|(key, member)| format!("{}={}", escape(key), text(member)))
                .collect(),
            Value::Object(members) => {
                members.iter().flat_map(|(key, member)| [escape(key), text(member)]).collect()
            }
            single => vec![text(single)],
        }
    }

    /// The value as it stands in a path or a header.
    pub(super) fn inline(
        self,
        name: &str,
        value: &Value,
        explode: bool,
        escape: impl Fn(&str) -> String,
    ) -> String {
        let parts = self.parts(value, explode, &escape);
        match self {
            Self::Label => format!(".{}", parts.join(if explode { "." } else { "," })),
            Self::Matrix if explode && value.is_object() => format!(";{}", parts.join(";")),
            Self::Matrix if explode => {
                parts.iter().map(|part| format!(";{}={part}", escape(name))).collect()
            }
            Self::Matrix => format!(";{}={}", escape(name), parts.join(",")),
            Self::Delimited(delimiter) => parts.join(&escape(delimiter)),
            _ => parts.join(","),
        }
    }

    /// The value as `name=value` pairs of a query or a form, encoded.
    pub(super) fn pairs(self, name: &str, value: &Value, explode: bool) -> Vec<String> {
        let pair = |value: &str| format!("{}={value}", encode(name));
        match (self, value) {
            (Self::Json, _) => vec![pair(&encode(&value.to_string()))],
            (_, Value::Null) => Vec::new(),
            (_, Value::Array(items)) if items.is_empty() => Vec::new(),
            (Self::DeepObject, Value::Object(members)) => members
                .iter()
                .flat_map(|(key, member)| self.pairs(&format!("{name}[{key}]"), member, true))
                .collect(),
            (Self::DeepObject, Value::Array(items)) => items
                .iter()
                .enumerate()
                .flat_map(|(at, item)| self.pairs(&format!("{name}[{at}]"), item, true))
                .collect(),
            (_, Value::Object(members)) if explode => members
                .iter()
                .flat_map(|(key, member)| {
                    if member.is_object() { Self::Json } else { Self::Form }
                        .pairs(key, member, true)
                })
                .collect(),
            _ if explode => {
                self.parts(value, true, &encode).iter().map(|part| pair(part)).collect()
            }
            _ => vec![pair(&self.inline(name, value, false, encode))],
        }
    }
}
