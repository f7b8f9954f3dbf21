//! Keeps configured secrets out of replies, since APIs and programs echo what they were sent.

use serde_json::Value;

use crate::template::as_text;

const MASK: &str = "[redacted]";
/// Masking anything shorter would garble ordinary replies.
const SHORTEST: usize = 4;

/// Longest first, so that a secret which holds another is masked whole.
#[derive(Default)]
pub(crate) struct Mask(Vec<Secret>);

/// For each character, the ways in which JSON and URLs can write it. Encoders differ in which
/// characters they escape, so each is matched on its own.
#[derive(PartialEq)]
struct Secret(Vec<Vec<String>>);

impl Secret {
    fn new(text: &str) -> Self {
        let spellings = text.chars().map(|character| {
            let plain = character.to_string();
            let units =
                String::from_iter(plain.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
            let percents = String::from_iter(plain.bytes().map(|byte| format!("%{byte:02x}")));
            let quoted = Value::from(plain.as_str()).to_string();
            let short = match character {
                '/' => "\\/",
                ' ' => "+",
                _ => &quoted[1..quoted.len() - 1],
            };
            let upper = [units.to_uppercase().replace('U', "u"), percents.to_uppercase()];
            upper.into_iter().chain([units, percents, short.to_owned(), plain]).collect()
        });
        Self(spellings.collect())
    }

    /// What follows the secret, if `text` starts with it. In a text that is `cut`, any start of
    /// the secret that runs to the end counts.
    fn strip<'a>(&self, text: &'a str, cut: bool) -> Option<&'a str> {
        // Tried first, since a `\` or `%` in the secret itself could be taken for an escape.
        let verbatim = self.0.iter().try_fold(text, |rest, ways| rest.strip_prefix(ways.last()?));
        verbatim.or_else(|| {
            self.0.iter().try_fold(text, |rest, spellings| {
                let whole = spellings.iter().find_map(|spelling| rest.strip_prefix(spelling));
                whole.or_else(|| {
                    (cut && spellings.iter().any(|spelling| spelling.starts_with(rest)))
                        .then_some("")
                })
            })
        })
    }
}

impl Mask {
    pub(crate) fn add(&mut self, secret: &str) {
        let secret = Some(secret.trim()).filter(|secret| secret.len() >= SHORTEST).map(Secret::new);
        self.0.extend(secret.filter(|secret| !self.0.contains(secret)));
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.0.len()));
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.masked(text, false)
    }

    /// For the start of a longer text, which may end in the middle of a secret.
    pub(crate) fn beginning(&self, text: &str) -> String {
        self.masked(text.trim_end_matches(char::REPLACEMENT_CHARACTER), true)
    }

    fn masked(&self, mut rest: &str, cut: bool) -> String {
        let mut masked = String::with_capacity(rest.len());
        while let Some(character) = rest.chars().next() {
            let (kept, after) = rest.split_at(character.len_utf8());
            let could_start = |secret: &&Secret| {
                "\\%+".contains(character) || secret.0[0].last().is_some_and(|plain| plain == kept)
            };
            let found =
                self.0.iter().filter(could_start).find_map(|secret| secret.strip(rest, cut));
            masked.push_str(match found {
                Some("") if cut => "",
                Some(_) => MASK,
                None => kept,
            });
            rest = found.unwrap_or(after);
        }
        masked
    }

    /// Masks inside the strings of parsed JSON, so that it stays JSON. Says whether anything changed.
    pub(crate) fn json(&self, value: &mut Value) -> bool {
        match value {
            _ if self.0.is_empty() => false,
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
            Value::String(_) | Value::Number(_) if self.is_in(&as_text(value)) => {
                *value = self.text(&as_text(value)).into();
                true
            }
            _ => false,
        }
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.text(text) != text
    }
}
