//! Values that a lock file does not show.

use serde_json::Value;
use sha2::{Digest, Sha256};

const REDACTED: &str = "[redacted]";

/// What a tool's [behaviour](crate::ToolPlan::behaviour) can have in place of a value that may be a
/// secret. Its 16 bits are enough to show a change, and too few to give the value away.
#[doc(hidden)]
pub fn hidden_in_lock(value: &str) -> String {
    format!("[redacted:{}]", hex::encode(&Sha256::digest(value)[..2]))
}

/// Hides in the `old` lock those arguments of a program that it shows and the `new` one hides.
/// They have not changed by that, and no list of changes may quote them.
pub(super) fn hide_alike(old: &mut Value, new: &Value) {
    let Value::Object(members) = old else { return };
    for (key, member) in members {
        match (member, &new[key]) {
            (Value::Array(old), Value::Array(new)) if key == "args" => {
                for (old, new) in old.iter_mut().zip(new) {
                    if old.as_str().zip(new.as_str()).is_some_and(|(old, new)| hides(new, old)) {
                        old.clone_from(new);
                    }
                }
            }
            (member, new) => hide_alike(member, new),
        }
    }
}

fn hides(new: &str, old: &str) -> bool {
    let hides_word = |(new, old): (&str, &str)| {
        let Some(at) = new.find("[redacted") else { return new == old };
        let (option, mark) = new.split_at(at);
        let is_hidden = |value| value == mark || mark == REDACTED || mark == hidden_in_lock(value);
        old.strip_prefix(option).is_some_and(is_hidden)
    };
    let [new_words, old_words] = [new, old].map(|text| Vec::from_iter(text.split_whitespace()));
    new == REDACTED
        || new.contains("[redacted")
            && new_words.len() == old_words.len()
            && new_words.into_iter().zip(old_words).all(hides_word)
}
