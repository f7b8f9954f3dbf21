//! Numbers that would not survive being read. A value holds 64 bits, as an integer or as a double.

use serde_json::Value;

/// Stands in the arguments for such a number, so that the call is refused, and recorded, as invalid.
pub const INEXACT: &str = "[a number with too many digits]";
/// So many characters, without an exponent, always survive.
const ALWAYS_EXACT: usize = 15;

/// Whether the number that is written so in JSON is still the same number when it is written again.
pub fn is_exact_number(written: &str) -> bool {
    if !written.contains(['.', 'e', 'E']) {
        return written.parse::<i64>().is_ok() || written.parse::<u64>().is_ok();
    }
    written.parse::<f64>().is_ok_and(|double| {
        significant_digits(&format!("{double:e}")) == significant_digits(written)
    })
}

/// Reads the arguments of a call from JSON. With a number that would be rounded, they are invalid for every tool.
pub fn read_arguments(json: &str) -> serde_json::Result<Value> {
    match marked(json.as_bytes(), 0) {
        Some(marked) => serde_json::from_slice(&marked),
        None => serde_json::from_str(json),
    }
}

/// `json` with [`INEXACT`] for each such number that is at least so deep, if it has one.
pub fn marked(json: &[u8], least_depth: usize) -> Option<Vec<u8>> {
    replaced(json, least_depth, |_| format!("\"{INEXACT}\""))
}

/// `json` with each number that has more digits than any double as text, if it has one.
pub fn quoted(json: &[u8]) -> Option<Vec<u8>> {
    // C writes the double 0.1 with 17 digits, and nothing is lost in reading that.
    replaced(json, 0, |written| match significant_digits(written).len() {
        ..=17 => written.to_owned(),
        _ => format!("\"{written}\""),
    })
}

/// Those of a number's mantissa, without its sign, its point and the zeros at either end.
#[doc(hidden)]
pub fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['.', '-', '+'], "").trim_matches('0').to_owned()
}

fn replaced(json: &[u8], least_depth: usize, replacement: fn(&str) -> String) -> Option<Vec<u8>> {
    let mut marked = Vec::new();
    let (mut at, mut copied, mut depth) = (0, 0, 0_usize);
    while let Some(&byte) = json.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            b'"' => at += rest_of_string(&json[at..]),
            b'-' | b'0'..=b'9' => {
                let is_part = |byte: &&u8| byte.is_ascii_digit() || b".eE+-".contains(byte);
                at += json[at..].iter().take_while(is_part).count();
                if depth >= least_depth && is_rounded(&json[start..at]) {
                    marked.extend(&json[copied..start]);
                    marked.extend(replacement(&String::from_utf8_lossy(&json[start..at])).bytes());
                    copied = at;
                }
            }
            _ => {}
        }
    }
    if marked.is_empty() {
        return None;
    }
    marked.extend(&json[copied..]);
    Some(marked)
}

fn rest_of_string(json: &[u8]) -> usize {
    let mut at = 0;
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if json[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    json.len()
}

/// What is no number at all is left for the parser to refuse.
fn is_rounded(written: &[u8]) -> bool {
    if written.len() <= ALWAYS_EXACT && !written.iter().any(|byte| b"eE".contains(byte)) {
        return false;
    }
    serde_json::from_slice::<f64>(written).is_ok()
        && !is_exact_number(&String::from_utf8_lossy(written))
}

/// Whether [`INEXACT`] stands anywhere in `value`.
#[doc(hidden)]
pub fn has_mark(value: &Value) -> bool {
    match value {
        Value::String(text) => text == INEXACT,
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(members) => members.values().any(has_mark),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_number_that_would_change_is_marked() {
        for exact in [
            "0",
            "-0.0",
            "1.10",
            "1e22",
            "5E-324",
            "18446744073709551615",
            "-9223372036854775808",
            "0.30000000000000004",
            "12.500000000000000000",
        ] {
            assert!(read_arguments(exact).unwrap().is_number(), "{exact}");
        }
        for rounded in [
            "1234567890123456.78",
            "100000000000000000001",
            "100000000000000000000",
            "-9223372036854775809",
            "9007199254740993.0",
            "1e-400",
        ] {
            assert_eq!(read_arguments(&format!("[1, {rounded}]")).unwrap(), json!([1, INEXACT]));
        }
        let text = r#"["\\", "\" 1234567890123456.78"]"#;
        assert_eq!(marked(text.as_bytes(), 0), None);
        assert!(read_arguments("[1234567890123456.78.9]").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_double_and_integer_passes_as_json_writes_it(double: f64, whole: i64) {
            let value = json!([double, whole]);
            prop_assert_eq!(read_arguments(&value.to_string()).unwrap(), value);
        }
    }
}
