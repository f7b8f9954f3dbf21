//! The id of a request, which even the refusal of an unreadable one should carry.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An id that is longer than this is not repeated in a refusal.
const MAX_ID_BYTES: usize = 256;
/// Room for the member that holds such an id, with every character escaped.
const MAX_MEMBER_BYTES: usize = 8 + 6 * MAX_ID_BYTES;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum RequestId {
    Number(i64),
    Text(String),
}

impl RequestId {
    /// A token of progress is repeated in every report, so a client that sends a long one gets none.
    pub(crate) fn is_short(&self) -> bool {
        match self {
            Self::Number(_) => true,
            Self::Text(text) => text.len() <= MAX_ID_BYTES,
        }
    }
}

/// Finds the top-level `id` of a message of any size or depth, a piece at a time, in fixed memory.
/// A JSON parser would keep each key, and a byte for each level.
#[derive(Default)]
pub struct IdScan {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    /// The start of the top-level member that is being read, without white space.
    member: Vec<u8>,
    found: Option<Value>,
}

impl IdScan {
    /// The id in `message`, or null.
    pub fn of(message: &[u8]) -> Value {
        let mut scan = Self::default();
        scan.read(message);
        scan.into_id()
    }

    /// Takes the next bytes of the message.
    pub fn read(&mut self, piece: &[u8]) {
        for byte in piece {
            if self.is_done() {
                return;
            }
            self.step(*byte);
        }
    }

    /// Whether it has found the id.
    pub(crate) fn is_done(&self) -> bool {
        self.found.is_some()
    }

    /// The id, or null.
    pub fn into_id(self) -> Value {
        self.found.unwrap_or_default()
    }

    fn step(&mut self, byte: u8) {
        if self.in_string {
            self.in_string = self.after_backslash || byte != b'"';
            self.after_backslash = !self.after_backslash && byte == b'\\';
            return self.keep(byte);
        }
        match byte {
            b'{' | b'[' if self.depth == 0 => self.depth = 1,
            _ if self.depth == 0 || byte.is_ascii_whitespace() => {}
            b',' | b'}' if self.depth == 1 => self.end_member(),
            b'{' | b'[' => {
                self.depth += 1;
                self.keep(byte);
            }
            b'}' | b']' => self.depth -= 1,
            _ => {
                self.in_string = byte == b'"';
                self.keep(byte);
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.member.len() < MAX_MEMBER_BYTES {
            self.member.push(byte);
        }
    }

    fn end_member(&mut self) {
        if let Some(written) = self.member.strip_prefix(b"\"id\":") {
            self.found = Some(match serde_json::from_slice(written) {
                Ok(Value::Number(number)) if !number.is_f64() => Value::Number(number),
                Ok(Value::String(text)) if text.len() <= MAX_ID_BYTES => Value::String(text),
                _ => Value::Null,
            });
        }
        self.member.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    const AWKWARD: &str = r#"(["\\{}\[\],: é]|id|"id":7,){0,8}"#;

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![any::<i64>().prop_map(Value::from), AWKWARD.prop_map(Value::from)];
        leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((AWKWARD, inner), 0..3).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_id_is_found_wherever_it_stands_and_however_the_pieces_fall(
            id in any_json(), other in any_json(), size in 1..9_usize,
        ) {
            let expected = if id.is_array() || id.is_object() { Value::Null } else { id.clone() };
            for message in [json!({ "id": id, "params": other }), json!({ "params": { "id": other }, "id": id })] {
                for text in [format!("{message}"), format!("\u{feff}{message:#}")] {
                    let mut scan = IdScan::default();
                    for piece in text.as_bytes().chunks(size) {
                        scan.read(piece);
                    }
                    prop_assert_eq!(&scan.into_id(), &expected);
                }
            }
        }
    }

    #[test]
    fn memory_is_fixed_whatever_comes_before_the_id() {
        let mut scan = IdScan::default();
        let deep = "[".repeat(100_000) + &"]".repeat(100_000);
        scan.read(format!(r#"{{"{}":{deep}"#, "k".repeat(100_000)).as_bytes());
        assert!(scan.member.capacity() <= 2 * MAX_MEMBER_BYTES);
        scan.read(br#","id":3}"#);
        assert_eq!(scan.into_id(), 3);
    }
}
