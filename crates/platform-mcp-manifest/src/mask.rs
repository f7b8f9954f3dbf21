//! Keeps configured secrets out of replies, since APIs and programs echo what they were sent.

use serde_json::Value;

const MASK: &str = "[redacted]";
/// Masking anything shorter would garble ordinary replies.
const SHORTEST: usize = 4;

/// Each secret in each spelling that it may come back in, longest first.
#[derive(Default)]
pub(crate) struct Mask(Vec<String>);

impl Mask {
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        self.0.extend([
            secret.to_owned(),
            in_json.to_owned(),
            in_json.replace('/', "\\/"),
            crate::http::encode(secret),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ]);
        self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.0.dedup();
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
    }

    /// For the start of a longer text, which may end in the middle of a secret.
    pub(crate) fn beginning(&self, text: &str) -> String {
        let mut text = self.text(text.trim_end_matches(char::REPLACEMENT_CHARACTER));
        let starts =
            self.0.iter().flat_map(|secret| secret.char_indices().map(|(at, _)| &secret[..at]));
        let partial = starts.filter(|start| text.ends_with(start)).map(str::len).max();
        text.truncate(text.len() - partial.unwrap_or(0));
        text
    }

    /// Masks parsed JSON, in which no escape can hide a secret. Says whether anything changed.
    pub(crate) fn json(&self, value: &mut Value) -> bool {
        match value {
            Value::Array(items) => {
                items.iter_mut().filter_map(|item| self.json(item).then_some(())).count() > 0
            }
            Value::Object(members) => {
                let in_keys = members.keys().any(|key| self.is_in(key));
                if in_keys {
                    *members = std::mem::take(members)
                        .into_iter()
                        .map(|(key, member)| (self.text(&key), member))
                        .collect();
                }
                members.values_mut().filter_map(|member| self.json(member).then_some(())).count()
                    > 0
                    || in_keys
            }
            Value::String(_) | Value::Number(_) if self.is_in(&crate::template::as_text(value)) => {
                *value = self.text(&crate::template::as_text(value)).into();
                true
            }
            _ => false,
        }
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }
}
