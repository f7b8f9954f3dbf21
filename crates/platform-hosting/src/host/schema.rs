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
        "type": "object",
        "properties": properties.collect::<Map<_, _>>(),
        "additionalProperties": false,
    })
}
