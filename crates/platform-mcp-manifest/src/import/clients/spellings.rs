//! Each client's keys for a server, as Claude spells them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use crate::pattern::pattern;

const SYNONYMS: [(&str, &str); 6] = [
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("http_headers", "headers"),
    ("enabled_tools", "includeTools"),
    ("disabled_tools", "excludeTools"),
    ("disabledTools", "excludeTools"),
];

/// Gemini fills in `$NAME` wherever it stands. In lower case it is more likely part of a password.
static BARE_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"()\$([A-Z_][A-Z0-9_]*)\b"));
/// In any client's file, nothing else can be meant by this.
static PLAIN_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?i:bearer |token )?)\$([A-Z_][A-Z0-9_]*)$"));

pub(super) fn respelt(server: &Value, is_geminis: bool) -> Value {
    let Some(mut keys) = server.as_object().cloned() else { return Value::Null };
    let is_geminis = is_geminis || keys.contains_key("httpUrl");
    for (other, own) in SYNONYMS {
        if let Some(value) = keys.shift_remove(other) {
            keys.insert(own.to_owned(), value);
        }
    }
    // Zed's earlier form.
    if let Some(Value::Object(mut command)) = keys.get("command").cloned() {
        keys.insert("command".to_owned(), command.shift_remove("path").unwrap_or_default());
        keys.extend(command);
    }
    for (key, value) in &mut keys {
        match key.as_str() {
            "command" | "args" | "cwd" | "url" | "env" | "headers" if is_geminis => {
                add_braces(value, &BARE_VARIABLE);
            }
            "env" | "headers" => add_braces(value, &PLAIN_VARIABLE),
            _ => {}
        }
    }
    add_codexs_variables(server, &mut keys);
    if is_geminis && let Some(millis) = server["timeout"].as_f64() {
        keys.insert("tool_timeout_sec".to_owned(), json!(millis / 1000.0));
    }
    keys.into()
}

fn add_braces(value: &mut Value, variable: &Regex) {
    match value {
        Value::String(text) => *text = variable.replace_all(text, "${1}$${${2}}").into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| add_braces(item, variable)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| add_braces(member, variable))
        }
        _ => {}
    }
}

/// Codex names the variables that it passes on, and fills in none.
fn add_codexs_variables(server: &Value, keys: &mut Map<String, Value>) {
    let mut add = |section: &str, name: &str, value: String| {
        if let Value::Object(members) = keys.entry(section).or_insert(json!({})) {
            members.entry(name).or_insert(value.into());
        }
    };
    for passed in server["env_vars"].as_array().into_iter().flatten() {
        if let Some(name) = passed.as_str().or(passed["name"].as_str()) {
            add("env", name, format!("${{{name}}}"));
        }
    }
    for (header, name) in server["env_http_headers"].as_object().into_iter().flatten() {
        if let Some(name) = name.as_str() {
            add("headers", header, format!("${{{name}}}"));
        }
    }
    if let Some(name) = server["bearer_token_env_var"].as_str() {
        add("headers", "Authorization", format!("Bearer ${{{name}}}"));
    }
    if let Some(token) = server["bearer_token"].as_str() {
        add("headers", "Authorization", format!("Bearer {token}"));
    }
}

/// How long the client lets a call of the server take, as a manifest writes that.
pub(super) fn timeout(server: &Value) -> Option<String> {
    let seconds = server["tool_timeout_sec"].as_f64().filter(|seconds| *seconds > 0.0)?;
    Some(format!("{}s", seconds.ceil() as u32))
}

/// Whether the client's file keeps this tool of the server from the model.
pub(super) fn hides(server: &Value, tool: &str) -> bool {
    let lists = |key: &str| server[key].as_array().map(|names| names.contains(&tool.into()));
    lists("includeTools") == Some(false) || lists("excludeTools") == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_in_a_password_names_no_variable() {
        let with =
            |first: &str| json!({ "args": [first], "env": { "A": "$uperSecret9", "B": "a$Big1" } });
        assert_eq!(respelt(&with("$HOME/x"), true), with("${HOME}/x"));
        assert_eq!(respelt(&with("$HOME"), false), with("$HOME"));
    }
}
