//! What the lock file holds of a tool beside its definition.

use platform_hosting::SecretMarkers;
use serde_json::{Map, Value};

use crate::{
    action::Action,
    parameters::Parameter,
    passwords::{self, Doubtful},
    written::reviewable,
};

/// The keys of an entry that decide what a call does. The others are in its definition.
const KEYS: [&str; 11] = [
    "text", "file", "http", "command", "sandbox", "mcp", "sql", "fixed", "omit", "reply", "timeout",
];

/// For each action with a source: its key, the key in it that names the source, and where that is defined.
pub(super) const SOURCES: [[&str; 3]; 3] =
    [["http", "api", "apis"], ["mcp", "server", "servers"], ["sql", "database", "databases"]];

/// `entry` and `sources` are as they are written.
pub(super) fn of(
    entry: &Value,
    sources: &Value,
    action: Option<&dyn Action>,
    parameters: &[Parameter],
    markers: &SecretMarkers,
) -> Value {
    let mut does =
        Value::from_iter(KEYS.into_iter().filter_map(|key| Some((key, entry.get(key)?.clone()))));
    for [action, kind, all] in SOURCES {
        if let Some(Value::Object(source)) =
            entry[action][kind].as_str().and_then(|name| sources[all].get(name))
        {
            // Of its document, its pin and its labels, only what the tool takes from it counts.
            let is_kept = |(key, _): &(String, Value)| {
                !["openapi", "pinned", "reads", "writes"].contains(&&**key)
            };
            does[kind] = Map::from_iter(source.clone().into_iter().filter(is_kept)).into();
        }
    }
    if let Some(request) = action.map(Action::resolved).filter(|resolved| !resolved.is_null()) {
        does["request"] = request;
    }
    let mut does = reviewable(&does, &[], markers);
    for command in ["/command", "/server/command"] {
        let Some(command) = does.pointer_mut(command) else { continue };
        let program = command["program"].as_str().unwrap_or_default().to_owned();
        if let Some(Value::Array(args)) = command.get_mut("args") {
            passwords::hide(&program, args, Doubtful::Digest);
        }
    }
    let sent_as =
        parameters.iter().filter_map(|parameter| Some((parameter.shown()?, parameter.key())));
    let sent_as = Map::from_iter(
        sent_as
            .filter(|(shown, key)| shown != key)
            .map(|(shown, key)| (shown.to_owned(), key.into())),
    );
    if !sent_as.is_empty() {
        does["sent_as"] = sent_as.into();
    }
    does
}
