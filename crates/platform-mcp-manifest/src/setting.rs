//! Tells a setting from a credential, where neither the header nor its variable has a secret-shaped name.
//!
//! A setting stands in ordinary replies, which masking would garble. In doubt, a value is a credential.

use std::sync::LazyLock;

use heck::ToSnakeCase;
use regex::Regex;

const SHORTEST_CREDENTIAL: usize = 8;

/// The last words of the names of headers and parameters that say how or where to call, and prove nothing.
const NAMES: &str = "accept account agent branch charset currency database domain email encoding env environment format \
    host index lang language locale mode model namespace org organisation organization origin owner project referer region \
    repo revision schema source stage sudo team tenant timezone type user username version workspace zone";

/// A date, a version, a region, a media type, a time zone or an e-mail address.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+Z?|[-.][a-z]+)?",
        r"v?\d{1,4}(?:\.\d{1,4}){1,3}(?:-[a-z]+[\d.]*)?",
        r"[a-z]{2,9}-[a-z]+-?\d",
        r"(?:application|text)/[a-z\d.+-]+",
        r"[A-Z][a-z]+/[A-Z][a-z]+(?:_[A-Z][a-z]+)?",
        r"[a-z][a-z\d._+-]*@[a-z\d.-]+\.[a-z]+",
    ];
    Regex::new(&format!("^(?:{})$", forms.join("|"))).expect("it is valid")
});

/// `key` is the header or the parameter that is sent with this value.
pub(crate) fn is_setting(key: &str, value: &str) -> bool {
    let key = key.to_snake_case();
    let last = key.trim_end_matches("_id").trim_end_matches("_name").rsplit('_').next();
    value.len() < SHORTEST_CREDENTIAL
        || NAMES.split_whitespace().any(|name| Some(name) == last)
        || PLAIN.is_match(value)
}

#[cfg(test)]
mod tests {
    use super::is_setting;

    #[test]
    fn a_value_is_a_setting_by_its_name_or_its_form_and_otherwise_a_credential() {
        for (key, value) in [
            ("X-Api-Version", "2022-11-28"),
            ("X-Tenant-ID", "acme-corporation"),
            ("api-version", "preview-three"),
            ("X-Since", "2022-11-28"),
            ("X-Where", "eu-central-1"),
        ] {
            assert!(is_setting(key, value), "{key}");
        }
        for (key, value) in
            [("X-Acme", "f00dfeedc0ffee42"), ("appid", "1234567890"), ("X-Acme", "correct-horse")]
        {
            assert!(!is_setting(key, value), "{key}");
        }
    }
}
