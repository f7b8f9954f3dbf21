//! Each client's keys for a server, as Claude spells them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::variables::pattern;

const SYNONYMS: [(&str, &str); 6] = [
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("http_headers", "headers"),
    ("enabled_tools", "includeTools"),
    ("disabled_tools", "excludeTools"),
    ("disabledTools", "excludeTools"),
];

/// Gemini fills in `$NAME` wherever it stands.
static BARE_VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"()\$([A-Za-z_]\w*)"));
/// In any client's file, nothing else can be meant by this.
static PLAIN_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^((?i:bearer |token )?)\$([A-Z_][A-Z0-9_]*)$"));

pub(super) fn respelt(server: &Value, is_geminis: bool) -> Value {
    let Some(mut keys) = server.as_object().cloned() else { return Value::Null };
    let variable =
        if is_geminis || keys.contains_key("httpUrl") { &BARE_VARIABLE } else { &PLAIN_VARIABLE };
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
    for key in ["env", "headers"] {
        let values =
            keys.get_mut(key).and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
        for value in values {
            if let Value::String(text) = value {
                *text = variable.replace_all(text, "${1}$${${2}}").into_owned();
            }
        }
    }
    add_codexs_variables(server, &mut keys);
    keys.into()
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

/// Whether the client's file keeps this tool of the server from the model.
pub(super) fn hides(server: &Value, tool: &str) -> bool {
    let lists = |key: &str| server[key].as_array().map(|names| names.contains(&tool.into()));
    lists("includeTools") == Some(false) || lists("excludeTools") == Some(true)
}
