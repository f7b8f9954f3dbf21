//! A server's URI templates, as far as a resource of the gate can stand for one.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::{Map, Value};

const IN_A_SEGMENT: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_A_PATH: &AsciiSet = &IN_A_SEGMENT.remove(b'/').remove(b':').remove(b'@');
const IN_NO_URI: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'|');

static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([+?&]?)([^{}*]*)(\*?)\}").expect("it is valid"));

/// A server's URI or template as the gate writes one. `{name*}` becomes `{+name}`, and the optional
/// variables of a query are left out.
#[doc(hidden)]
pub fn offered_uri(pinned: &str) -> String {
    let plain =
        EXPRESSION.replace_all(pinned, |found: &Captures<'_>| match (&found[1], &found[3]) {
            ("?" | "&", _) => String::new(),
            ("", "") => found[0].to_owned(),
            _ => format!("{{+{}}}", &found[2]),
        });
    utf8_percent_encode(&plain, IN_NO_URI).to_string()
}

/// Each value stays within its variable. The error names one that is missing, or could lead elsewhere.
pub(crate) fn expand(template: &str, values: &Map<String, Value>) -> Result<String, String> {
    let mut refused = None;
    let uri = EXPRESSION.replace_all(template, |found: &Captures<'_>| {
        if ["?", "&"].contains(&&found[1]) {
            return String::new();
        }
        let text = values.get(&found[2]).map(as_text).unwrap_or_default();
        let is_path = !found[1].is_empty() || !found[3].is_empty();
        // A server decodes `%2F` before it reads a path.
        if text.is_empty()
            || !is_path && text.contains(['/', '\\'])
            || text.split(['/', '\\']).any(|segment| segment == ".." || segment == ".")
        {
            refused = Some(found[2].to_owned());
        }
        utf8_percent_encode(&text, if is_path { IN_A_PATH } else { IN_A_SEGMENT }).to_string()
    });
    refused.map_or(Ok(uri.into_owned()), Err)
}

pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_stays_within_its_variable() {
        let template = "a://{one}/{path*}{?q,r}";
        assert_eq!(offered_uri(template), "a://{one}/{+path}");
        assert_eq!(offered_uri("file:///é b"), "file:///%C3%A9%20b");
        let filled = |one: Value, path: &str| {
            expand(template, json!({ "one": one, "path": path }).as_object().unwrap())
        };
        assert_eq!(
            filled(json!("x y?z"), "d/%2e#{one}").unwrap(),
            "a://x%20y%3Fz/d/%252e%23%7Bone%7D"
        );
        assert_eq!(filled(json!(7), "..d").unwrap(), "a://7/..d");
        for (one, path, refused) in [
            ("..", "d", "one"),
            ("x\\y", "d", "one"),
            ("x/y", "d", "one"),
            ("x", "d/../e", "path"),
            ("", "d", "one"),
        ] {
            assert_eq!(filled(json!(one), path).unwrap_err(), refused);
        }
    }
}
