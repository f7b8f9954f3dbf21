//! Patterns as JavaScript reads them without the `u` flag (ECMA-262, Annex B).
//!
//! The validator knows the stricter grammar of that flag, and reads a few escapes as Rust does. So
//! a pattern is respelt before it is compiled. What is advertised stays as it was written.
//!
//! An escaped letter that JavaScript does not know, such as `\Z`, is left alone. Its author meant
//! another language's anchor or class, and reading it as the bare letter would refuse every value.

use std::sync::LazyLock;

use fancy_regex::Regex;
use serde_json::Value;

use crate::keywords::visit_mut;

const WORD_BOUNDARY: &str = r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))";
const NO_WORD_BOUNDARY: &str = r"(?:(?<=\w)(?=\w)|(?<!\w)(?!\w))";

/// One character or one escape, in the longest form that it can take.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let surrogate_pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
    let with_braces = r"\\[pPxu]\{[^}]*\}";
    Regex::new(&format!(r"(?s){surrogate_pair}|{with_braces}|\\.|.")).expect("it is valid")
});

/// A copy of `schema` in which every pattern is respelt.
pub(crate) fn with_respelt_patterns(schema: &Value) -> Value {
    let mut copy = schema.clone();
    visit_mut(&mut copy, "", &mut |part, _| {
        if let Some(Value::String(pattern)) = part.get_mut("pattern") {
            *pattern = respelt(pattern);
        }
        if let Some(Value::Object(by_pattern)) = part.get_mut("patternProperties") {
            let written = std::mem::take(by_pattern).into_iter();
            by_pattern.extend(written.map(|(pattern, member)| (respelt(&pattern), member)));
        }
    });
    copy
}

pub(crate) fn respelt(pattern: &str) -> String {
    let tokens = Vec::from_iter(TOKEN.find_iter(pattern).flatten().map(|token| token.as_str()));
    let mut rest = &tokens[..];
    let mut spelt = String::new();
    while let Some((&token, after)) = rest.split_first() {
        rest = after;
        match token {
            "[" => rest = class(rest, &mut spelt),
            "{" if !begins_quantifier(rest) => spelt += r"\{",
            // JavaScript's words are ASCII, and Rust's `\b` knows every script.
            r"\b" => spelt += WORD_BOUNDARY,
            r"\B" => spelt += NO_WORD_BOUNDARY,
            other => spelt += &atom(other),
        }
    }
    spelt
}

/// A respelt pattern with `\b` and `\B` as they were written.
pub(crate) fn with_plain_boundaries(respelt: &str) -> String {
    respelt.replace(WORD_BOUNDARY, r"\b").replace(NO_WORD_BOUNDARY, r"\B")
}

/// A respelt pattern for the engine that takes linear time, if it has look-around only for `\b`.
pub(crate) fn linear(respelt: &str) -> Option<regex::Regex> {
    let plain = with_plain_boundaries(respelt);
    let translated = jsonschema_regex::to_rust_regex(&plain).ok().filter(|_| plain != respelt)?;
    let tokens = TOKEN.find_iter(&*translated).flatten().map(|token| match token.as_str() {
        r"\b" => r"(?-u:\b)",
        r"\B" => r"(?-u:\B)",
        other => other,
    });
    regex::Regex::new(&String::from_iter(tokens)).ok()
}

/// Whether what follows a `{` is counts and a `}`.
fn begins_quantifier(rest: &[&str]) -> bool {
    let is_digit = |token: &&str| token.bytes().all(|byte| byte.is_ascii_digit());
    let length =
        rest.iter().take_while(|token| is_digit(token) || [",", " "].contains(token)).count();
    rest.get(length) == Some(&"}") && rest[..length].iter().any(is_digit)
}

/// Writes the class that begins after a `[`, and gives what follows it.
fn class<'t>(mut rest: &'t [&'t str], spelt: &mut String) -> &'t [&'t str] {
    let negated = rest.first() == Some(&"^");
    rest = &rest[usize::from(negated)..];
    let end_from = |start: usize| {
        let ahead = rest.iter().skip(start).position(|token| *token == "]");
        ahead.map(|ahead| start + ahead)
    };
    let end = match end_from(0) {
        // `[^]]` is "not `]`" wherever else patterns are written, and nobody means it otherwise.
        Some(0) => end_from(1).filter(|end| !rest[..*end].contains(&"[")).or(Some(0)),
        end => end,
    };
    if end == Some(0) {
        *spelt += if negated { r"[\s\S]" } else { r"[^\s\S]" };
        return &rest[1..];
    }
    *spelt += if negated { "[^" } else { "[" };
    let members = &rest[..end.unwrap_or(rest.len())];
    let is_set = |index: Option<usize>| {
        let token = index.and_then(|index| members.get(index));
        token.is_some_and(|token| [r"\d", r"\D", r"\s", r"\S", r"\w", r"\W"].contains(token))
    };
    for (index, &token) in members.iter().enumerate() {
        match token {
            // A set cannot be an end of a range, so the hyphen is itself.
            "-" if is_set(index.checked_sub(1)) || is_set(Some(index + 1)) => *spelt += r"\-",
            "]" => *spelt += r"\]",
            other => *spelt += &atom(other),
        }
    }
    match end {
        Some(end) => {
            *spelt += "]";
            &rest[end + 1..]
        }
        None => &[],
    }
}

fn atom(token: &str) -> String {
    match token.strip_prefix('\\') {
        // Rust takes the first two for the ends of a word, and refuses the rest.
        Some(escaped) if escaped == "<" || escaped == ">" || !escaped.is_ascii() => {
            escaped.to_owned()
        }
        Some(escaped) if escaped.starts_with('u') && escaped.contains('\\') => {
            serde_json::from_str(&format!("\"{token}\"")).unwrap_or(token.to_owned())
        }
        _ => token.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::admits;

    /// The verdicts are those of `new RegExp(pattern).test(text)` in Node.
    #[test]
    fn a_pattern_matches_what_it_does_in_javascript() {
        let cases = [
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"^[.-\d]+$", "1-.", "/"),
            (r"^\<.+\>$", "<a>", "a"),
            (r"^[\<\>]$", "<", "a"),
            (r"^{.*}$", "{a}", "a"),
            (r"^a{2}{x}$", "aa{x}", "a{x}"),
            (r"^a[^]b$", "a\nb", "ab"),
            (r"^(a|b[])$", "a", "b"),
            (r"^\é$", "é", "e"),
            (r"^\uD83D\uDE00$", "😀", "a"),
            (r"\bcaf\b", "café", "cafe"),
            (r"a\B", "ab", "aé"),
            (r"^\d$", "1", "١"),
            (r"^(?=.*\d)[\w-.]+$", "a-1", "a-b"),
        ];
        for (pattern, matched, unmatched) in cases {
            let schema = json!({ "pattern": pattern });
            assert_eq!(admits(&schema, &json!(matched)), Some(true), "{pattern}");
            assert_eq!(admits(&schema, &json!(unmatched)), Some(false), "{pattern}");
            let keys = json!({ "patternProperties": { pattern: false } });
            assert_eq!(admits(&keys, &json!({ matched: 1 })), Some(false), "{pattern}");
        }
    }

    #[test]
    fn the_end_of_a_word_needs_no_backtracking() {
        let linear = |pattern| super::linear(&super::respelt(pattern));
        assert!(linear(r"\bfoo\B\w").is_some_and(|regex| regex.is_match("éfoox")));
        assert!(linear(r"\b(?=a)").is_none());
    }

    #[test]
    fn the_syntax_of_other_languages_is_never_read_as_bare_letters() {
        let verdict = |pattern, text| admits(&json!({ "pattern": pattern }), &json!(text));
        assert_eq!(verdict(r"\A[^]]+\z", "ab"), Some(true));
        assert_eq!(verdict(r"^\p{L}+$", "é"), Some(true));
        assert_eq!(verdict(r"^a\Z", "a"), None);
        assert_eq!(verdict("[a", "a"), None);
    }
}
