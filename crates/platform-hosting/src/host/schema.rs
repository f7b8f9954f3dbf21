//! The JSON Schema of a configuration file.

use serde_json::{Map, Value, json};

use crate::{diagnostics::Decoder, grants::PermissionOptions, options::HostOptions};

/// The JSON Schema of a file with `[host]`, `[permissions]` and the given further sections.
pub(super) fn of_configuration<'a>(sections: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let own = [
        ("host", Decoder::<HostOptions>::new().schema().clone()),
        ("permissions", Decoder::<PermissionOptions>::new().schema().clone()),
    ];
    let properties = own.into_iter().chain(sections).map(|(name, mut schema)| {
        if let Some(keywords) = schema.as_object_mut() {
            keywords.retain(|keyword, _| keyword != "$schema" && keyword != "title");
        }
        (name.to_owned(), schema)
    });
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Platform configuration",
        "description": DESCRIPTION,
    "type": "object",
        "properties": properties.collect::<Map<_, _>>(),
        "additionalProperties": false,
    })
}

const DESCRIPTION: &str = "\
The configuration is one TOML file, `platform.toml`, of at most 4 MiB. An unknown section or key is a fault.
Paths are relative to the file.

| In a text | Stands for |
|---|---|
| `${NAME}` | That environment variable |
| `${file:PATH}` | That file's text, without its final line break. It counts as a secret |
| `${NAME:-default}` | The default, if the value is missing or empty |
| `$${` | A literal `${` |

A text that is only a variable may stand for a number or a boolean. Rules and `instructions` take no variables.

For completion in an editor, save the output of `schema config`, and begin the file with `#:schema ./config.json`.
A YAML file does the same with `# yaml-language-server: $schema=./manifest.json`.";
