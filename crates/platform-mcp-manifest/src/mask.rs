//! Keeps configured secrets out of replies, since APIs and programs echo what they were sent.
//!
//! What is shown may depend on a secret only where the whole of it is there. If the start of one
//! were treated in any special way, a caller whose text is echoed could guess it letter by letter.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::template::as_text;

pub(crate) const MASK: &str = "[redacted]";
/// Masking anything shorter would garble ordinary replies.
const SHORTEST: usize = 4;
const LONGEST_ASCII_SPELLING: usize = r"\u002b".len();

/// The secrets that no reply may show. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Mask {
    secrets: Vec<Arc<Secret>>,
    reach: usize,
    /// Some tool redacts, or masks a secret of its caller's.
    has_other_marks: bool,
}

struct Secret {
    text: String,
    /// For a token: its longest run of letters and digits, which every spelling of it has.
    anchor: Option<String>,
    /// Of all its spellings. That of a token is compiled only if a reply has its anchor.
    pattern: OnceLock<Regex>,
}

impl Secret {
    fn spellings(&self) -> impl Iterator<Item = Vec<String>> {
        self.text.chars().map(|character| match self.anchor {
            Some(_) if character.is_ascii_alphanumeric() => vec![character.to_string()],
            _ => spellings(character),
        })
    }

    /// `None` if `text` cannot hold the secret.
    fn pattern_for(&self, text: &str) -> Option<&Regex> {
        let may_hold = self.anchor.as_ref().is_none_or(|anchor| text.contains(anchor));
        may_hold.then(|| self.pattern())
    }

    fn pattern(&self) -> &Regex {
        self.pattern.get_or_init(|| {
            // Encoders differ in which characters they escape, so each is matched on its own.
            let mut pattern = String::new();
            for spellings in self.spellings() {
                let escaped =
                    Vec::from_iter(spellings.iter().map(|spelling| regex::escape(spelling)));
                pattern += &format!("(?:{})", escaped.join("|"));
            }
            let regex = RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
            // The engine's own error would quote the pattern.
            let Ok(regex) = regex else { unreachable!("escaped text is a valid pattern") };
            regex
        })
    }
}

/// The ways in which JSON and URLs can write a character, longest first.
fn spellings(character: char) -> Vec<String> {
    let plain = character.to_string();
    let units = String::from_iter(plain.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
    let percents = String::from_iter(plain.bytes().map(|byte| format!("%{byte:02x}")));
    let quoted = Value::from(plain.as_str()).to_string();
    let short = match character {
        '/' => "\\/",
        ' ' => "+",
        _ => &quoted[1..quoted.len() - 1],
    };
    let upper_units = units.to_uppercase().replace('U', "u");
    let upper_percents = percents.to_uppercase();
    let mut all = vec![upper_units, units, upper_percents, percents, short.to_owned(), plain];
    all.dedup();
    all.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    all
}

impl Mask {
    /// A secret from the configuration.
    pub(crate) fn add(&mut self, secret: &str) {
        if let Some(added) = self.insert(secret.trim(), None) {
            added.pattern();
        }
    }

    /// An access token, which is masked for one call. Its letters and digits are looked for only as
    /// they are, so that a call need not compile a pattern for kilobytes of them.
    pub(crate) fn add_token(&mut self, token: &str) {
        let runs = token.split(|character: char| !character.is_ascii_alphanumeric());
        self.insert(token, runs.max_by_key(|run| run.len()).map(str::to_owned));
    }

    pub(crate) fn note_other_marks(&mut self) {
        self.has_other_marks = true;
    }

    /// Whether the reply of any tool could have a [`MASK`] of ours in it.
    pub(crate) fn may_mark(&self) -> bool {
        self.has_other_marks || !self.secrets.is_empty()
    }

    /// Whether exactly this is one of its secrets.
    pub(crate) fn has(&self, text: &str) -> bool {
        self.secrets.iter().any(|known| known.text == text)
    }

    fn insert(&mut self, text: &str, anchor: Option<String>) -> Option<&Secret> {
        if text.len() < SHORTEST || self.has(text) {
            return None;
        }
        let secret = Secret { text: text.to_owned(), anchor, pattern: OnceLock::new() };
        let longest = match secret.anchor {
            Some(_) => text.len() * LONGEST_ASCII_SPELLING,
            None => secret.spellings().map(|spellings| spellings[0].len()).sum(),
        };
        self.reach = self.reach.max(longest);
        self.secrets.push(secret.into());
        self.secrets.last().map(|secret| &**secret)
    }

    /// How far past a cut to read, so that a secret which begins before the cut is seen whole.
    pub(crate) fn reach(&self) -> usize {
        self.reach
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.up_to(text, text.len())
    }

    /// The masked form of the first `cut` bytes of `text`. If the text was longer, it must go on
    /// for [`reach`](Self::reach) bytes past the cut.
    ///
    /// The cut is measured before masking. A mask may be shorter than its secret, and would
    /// otherwise draw later text into view, whose end nobody has read past.
    pub(crate) fn up_to(&self, text: &str, cut: usize) -> String {
        cover(text, cut, self.occurrences(text, cut))
    }

    /// Every place before `cut` at which a secret begins. Those that overlap are among them: a
    /// caller's text just before a secret could otherwise take its start, and bare its end.
    pub(crate) fn occurrences(&self, text: &str, cut: usize) -> Vec<Range<usize>> {
        let text = &text[..text.ceil_char_boundary(cut.saturating_add(self.reach))];
        let mut all = Vec::new();
        for secret in self.secrets.iter().filter_map(|secret| secret.pattern_for(text)) {
            let mut from = 0;
            while let Some(found) = secret.find_at(text, from).filter(|found| found.start() < cut) {
                from = text.ceil_char_boundary(found.start() + 1);
                all.push(found.range());
            }
        }
        all
    }

    /// Masks inside the strings of parsed JSON, so that it stays JSON. Says whether anything changed.
    pub(crate) fn json(&self, value: &mut Value) -> bool {
        let mut changed = false;
        match value {
            _ if self.secrets.is_empty() => {}
            Value::Array(items) => {
                for item in items {
                    changed |= self.json(item);
                }
            }
            Value::Object(members) => {
                if members.keys().any(|key| self.is_in(key)) {
                    let unmasked = std::mem::take(members).into_iter();
                    members.extend(unmasked.map(|(key, member)| (self.text(&key), member)));
                    changed = true;
                }
                for member in members.values_mut() {
                    changed |= self.json(member);
                }
            }
            Value::String(_) | Value::Number(_) if self.is_in(&as_text(value)) => {
                *value = self.text(&as_text(value)).into();
                changed = true;
            }
            _ => {}
        }
        changed
    }

    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.secrets
            .iter()
            .filter_map(|secret| secret.pattern_for(text))
            .any(|secret| secret.is_match(text))
    }
}

/// The first `cut` bytes of `text`, with a mask in place of each of `hidden`.
pub(crate) fn cover(text: &str, cut: usize, mut hidden: Vec<Range<usize>>) -> String {
    let cut = text.floor_char_boundary(cut);
    hidden.retain(|found| found.start < cut);
    hidden.sort_unstable_by_key(|found| found.start);
    let mut masked = String::with_capacity(cut);
    let mut done = 0;
    for found in hidden {
        // Those that overlap share one mask, and one that crosses the cut is left out.
        if found.start >= done {
            masked += &text[done..found.start];
            masked += if found.end <= cut { MASK } else { "" };
        }
        done = done.max(found.end);
    }
    masked + &text[done.min(cut)..cut]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(secrets: &[&str]) -> Mask {
        let mut mask = Mask::default();
        for secret in secrets {
            mask.add(secret);
        }
        mask
    }

    #[test]
    fn every_spelling_is_masked() {
        let mask = mask(&["a/é \"😀%\\"]);
        for spelt in [
            "a/é \"😀%\\",
            r#"a\/\u00e9 \"\ud83d\ude00%\\"#,
            r#"\u0061/\u00E9+%22\uD83D\uDE00%25%5C"#,
            "a%2f%C3%A9%20%22%f0%9f%98%80%25%5c",
        ] {
            assert_eq!(mask.text(&format!("<{spelt}>")), "<[redacted]>", "{spelt}");
        }
    }

    #[test]
    fn a_token_is_masked_as_encoders_write_it() {
        let mut mask = Mask::default();
        mask.add_token("ab/cdef+g=");
        assert_eq!(
            mask.text(r"ab/cdef+g= ab%2Fcdef%2bg%3D ab\/cdef\u002bg= cdef"),
            "[redacted] [redacted] [redacted] cdef"
        );
    }

    #[test]
    fn no_part_of_overlapping_secrets_is_left() {
        assert_eq!(mask(&["abcab"]).text("-abcabcab-"), "-[redacted]-");
        assert_eq!(mask(&["one-two", "two-three", "-two"]).text("one-two-three."), "[redacted].");
        assert_eq!(mask(&["abcd"]).text("abcdabcd"), "[redacted][redacted]");
    }

    #[test]
    fn a_secret_across_the_cut_is_left_out_and_a_mere_start_of_one_is_not() {
        let mask = mask(&["hunter2"]);
        assert_eq!(mask.up_to("is hunter2 it", 6), "is ");
        assert_eq!(mask.up_to("is hunter3 it", 6), "is hun");
        assert_eq!(mask.up_to("is hunter2 it", 10), "is [redacted]");
    }

    #[test]
    fn a_secret_as_long_as_a_private_key_is_masked() {
        let key = String::from_iter((0..800).map(|number| format!("{number:03x}/")));
        assert_eq!(mask(&[&key]).text(&format!("<{key}>")), "<[redacted]>");
    }
}
