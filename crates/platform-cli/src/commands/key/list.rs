use std::time::SystemTime;

use humantime::format_rfc3339_seconds;
use platform_hosting::{SecretMarkers, ValueShape};
use platform_identity::{KeyList, ListedKey};
use serde_json::{Map, Value, json};

use crate::{
    Cli,
    output::{Failure, Format, Outcome, for_terminal, print, tell},
};

/// Enough of a hash to find its entry by.
const SHOWN_DIGITS: usize = 12;

pub(crate) fn run(cli: &Cli, format: Format) -> Outcome {
    let config = cli.config()?;
    let markers = config.secret_markers();
    let list = KeyList::of(&config)?;
    for key in &list.keys {
        print(match format {
            Format::Json => as_json(key, &markers).to_string(),
            Format::Text => for_terminal(&as_text(key, &markers)),
        })?;
    }
    if list.keys.is_empty() && format == Format::Text {
        tell("There is no key.");
    }
    for fault in &list.faults {
        tell(format_args!("\n{fault}"));
    }
    if list.faults.is_empty() { Ok(()) } else { Err(Failure::Reported) }
}

fn status(key: &ListedKey) -> &'static str {
    if key.is_revoked {
        "revoked"
    } else if key.expires.is_some_and(|expires| expires <= SystemTime::now()) {
        "expired"
    } else {
        "active"
    }
}

fn attributes<'k>(
    key: &'k ListedKey,
    markers: &SecretMarkers,
) -> impl Iterator<Item = (&'k str, &'k str)> {
    key.holder.attributes().map(|(name, value)| {
        (name, if markers.is_secret(name, ValueShape::Text) { "[redacted]" } else { value })
    })
}

fn as_json(key: &ListedKey, markers: &SecretMarkers) -> Value {
    json!({
        "subject": key.holder.subject(),
        "status": status(key),
        "sha256": key.sha256,
        "groups": Vec::from_iter(key.holder.groups()),
        "attributes": Map::from_iter(attributes(key, markers).map(|(name, value)| (name.to_owned(), value.into()))),
        "expires": key.expires.map(|time| format_rfc3339_seconds(time).to_string()),
        "console": key.is_for_console,
        "file": key.file.as_ref().map(|file| file.display().to_string()),
    })
}

fn as_text(key: &ListedKey, markers: &SecretMarkers) -> String {
    let mut parts = vec![
        format!("{:<7}", status(key)),
        key.sha256[..SHOWN_DIGITS].to_owned(),
        key.holder.subject().escape_debug().to_string(),
    ];
    if key.is_for_console {
        parts.push("for the console".to_owned());
    }
    parts.extend(key.holder.groups().map(|group| format!("group {}", group.escape_debug())));
    parts.extend(
        attributes(key, markers).map(|(name, value)| format!("{name}={}", value.escape_debug())),
    );
    parts.extend(key.expires.map(|time| format!("until {}", format_rfc3339_seconds(time))));
    parts.join("  ")
}
