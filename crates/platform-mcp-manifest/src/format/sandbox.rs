//! The `sandbox` of a command or a server.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum SandboxEntry {
    Word(String),
    Listed {
        #[serde(default)]
        read: Vec<String>,
        #[serde(default)]
        write: Vec<String>,
        network: Option<NetworkEntry>,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum NetworkEntry {
    Whole(bool),
    Hosts(Vec<String>),
}

impl JsonSchema for SandboxEntry {
    fn schema_name() -> Cow<'static, str> {
        "Sandbox".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "examples": ["none"],
            "properties": {
                "read": {
                    "description": "Files and folders that it may read and run, relative to the manifest.",
                    "type": "array",
                    "items": { "type": "string" },
                },
                "write": {
                    "description": "Those that it may also change, and the Unix sockets that it may connect to.",
                    "type": "array",
                    "items": { "type": "string" },
                },
                "network": {
                    "description": "`false`, which is the default, `true`, or a list such as [\"api.example.com:443\"].",
                    "type": ["boolean", "array"],
                    "items": { "type": "string" },
                },
            },
            "additionalProperties": false,
        })
    }
}
