//! Settings as they are written, to show to a reviewer: variables stay, and literal secrets go.
//!
//! Unlike the mask, this looks at no variable's value, so it gives the same on every machine.

use std::{ops::Range, sync::LazyLock};

use platform_hosting::{SecretMarkers, ValueShape};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::pattern::pattern;

const REDACTED: &str = "[redacted]";

static DEFAULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^}]*?):-[^}]+\}"));
/// A variable or a placeholder, or else what stands between two.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)(\$\{[^}]*\}|\{[[:word:].-]+\})|.[^${]*"));
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i:bearer |basic |token )?[ :;=]*$"));
static USER_OF_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://([^/\s]+)@"));
/// What comes before a value in `--token=abc`, `?key=abc`, `Authorization: abc` or `"password":"abc"`.
/// A variable is matched too, so that nothing inside one is taken for that.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\$\{[^}]*\}|([[:word:]-]+)["']?(?:=|: ?)["']?"#));
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?i:bearer |basic |token )?(?:\$\{[^}]*\}|[^\s&;"'])+"#));
static USER_AND_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[[:word:].@-]*:\S+$"));

/// `is_secret` is whether it stands where a secret belongs.
pub(crate) fn without_secrets(text: &str, is_secret: bool, markers: &SecretMarkers) -> String {
    let names_secret = |name: &str| markers.is_secret(name, ValueShape::Text);
    let text = DEFAULT.replace_all(text, |found: &Captures<'_>| {
        if is_secret || names_secret(&found[1]) {
            format!("${{{}:-{REDACTED}}}", &found[1])
        } else {
            found[0].to_owned()
        }
    });
    if is_secret || text.contains("PRIVATE KEY") {
        return only_variables(&text);
    }
    let text = USER_OF_URL
        .replace_all(&text, |found: &Captures<'_>| format!("://{}@", only_variables(&found[1])));
    let mut shown = String::new();
    let mut from = 0;
    for secret in named_secrets(&text, markers) {
        shown += &text[from..secret.start];
        shown += &only_variables(&text[secret.clone()]);
        from = secret.end;
    }
    shown + &text[from..]
}

/// Where `text` has a value after a secret-shaped name.
pub(crate) fn named_secrets(text: &str, markers: &SecretMarkers) -> Vec<Range<usize>> {
    let is_secret = |name: &str| name == "key" || markers.is_secret(name, ValueShape::Text);
    let mut secrets = Vec::new();
    let mut from = 0;
    while let Some(found) = NAME.captures(&text[from..]) {
        from += found.get_match().end();
        if found.get(1).is_some_and(|name| is_secret(name.as_str()))
            && let Some(value) = VALUE.find(&text[from..])
        {
            secrets.push(from..from + value.end());
            from += value.end();
        }
    }
    secrets
}

pub(crate) fn only_variables(text: &str) -> String {
    let kept = PIECE.replace_all(text, |piece: &Captures<'_>| {
        if piece.get(1).is_some() || HARMLESS.is_match(&piece[0]) {
            piece[0].to_owned()
        } else {
            REDACTED.to_owned()
        }
    });
    kept.into_owned()
}

/// A part of a manifest. `path` is the keys that lead to it.
pub(crate) fn reviewable(value: &Value, path: &[&str], markers: &SecretMarkers) -> Value {
    let is_secret = |shape| match path {
        [.., "query" | "tls", "key"] => true,
        _ => {
            let fixed = path.iter().skip_while(|key| **key != "fixed");
            fixed.chain(path.last()).any(|key| markers.is_secret(key, shape))
        }
    };
    match value {
        // A pattern such as `token=\w+` is no secret, and a change to it must show.
        _ if matches!(
            path,
            ["reply", "redact"] | ["api" | "server" | "database", "reply", "redact"]
        ) =>
        {
            value.clone()
        }
        // The same holds for a condition such as `key='a'`, and for text that callers are given.
        _ if matches!(path, ["sql", "statement"] | ["text"]) => value.clone(),
        Value::String(text) => {
            let is_path_of_key = path.ends_with(&["tls", "key"]) && text.contains('.');
            without_secrets(text, is_secret(ValueShape::Text) && !is_path_of_key, markers).into()
        }
        Value::Number(_) if is_secret(ValueShape::Number) || path.ends_with(&["client_secret"]) => {
            REDACTED.into()
        }
        Value::Array(items) => {
            let mut before = "";
            let each = items.iter().map(|item| {
                let option = std::mem::replace(&mut before, item.as_str().unwrap_or_default());
                match item.as_str().filter(|text| takes_secret(option, text, markers)) {
                    Some(text) => without_secrets(text, true, markers).into(),
                    None => reviewable(item, path, markers),
                }
            });
            each.collect()
        }
        Value::Object(members) => members
            .iter()
            .map(|(key, member)| {
                (key.clone(), reviewable(member, &[path, &[key]].concat(), markers))
            })
            .collect(),
        other => other.clone(),
    }
}

/// Whether one word of a command line is an option whose value, the next word, is a secret.
fn takes_secret(option: &str, value: &str, markers: &SecretMarkers) -> bool {
    let is_login = ["-u", "--user"].contains(&option) && USER_AND_PASSWORD.is_match(value);
    let is_option = option.starts_with('-') && !option.contains('=') && !value.starts_with('-');
    is_login || is_option && markers.is_secret(option, ValueShape::Text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_literal_secret_is_left_and_every_variable_is() {
        let written = json!({
            "base_url": "https://bot:SECRET@${HOST:-api.invalid}/v1",
            "headers": { "Authorization": "Bearer ${TOKEN:-SECRET}", "X-Api-Key": "SECRET", "Cookie": "a=SECRET; b=${B}", "Sudo": "{caller.subject}" },
            "query": { "key": "SECRET" },
            "fixed": { "owner": "acme", "credentials": { "user": "SECRET" } },
            "auth": { "client_credentials": { "client_secret": "SECRET", "token_url": "https://id.invalid" } },
            "args": ["--token=SECRET", "--password", "SECRET", "-H", "Authorization: Bearer SECRET", "--limit={n}",
                "-u", "bot:SECRET", "-u", "+%H:%M", "--env=API_KEY=SECRET", "{{\"password\":\"SECRET\"}}", "token=SECRET; echo safe"],
        });
        let shown = reviewable(&written, &[], &SecretMarkers::new()).to_string();
        assert!(!shown.contains("SECRET"), "{shown}");
        for kept in [
            "${HOST:-api.invalid}/v1",
            "Bearer ${TOKEN:-",
            "${B}",
            "{caller.subject}",
            "acme",
            "https://id.invalid",
            "--limit={n}",
            "+%H:%M",
            "; echo safe",
        ] {
            assert!(shown.contains(kept), "{kept}: {shown}");
        }
    }
}
