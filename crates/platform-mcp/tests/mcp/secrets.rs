//! Where a schema can name a parameter, and where it only seems to.

use platform_hosting::{HostStartupError, SecretMarkers};
use platform_mcp::{ToolCall, schema::secret_parameters};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{host, tool};

const DIALECTS: [&str; 3] = [
    "https://json-schema.org/draft/2020-12/schema",
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-07/schema#",
];

fn paths(schema: &Value) -> Vec<String> {
    let found = secret_parameters(schema, &SecretMarkers::new())
        .unwrap_or_else(|flaw| panic!("{flaw}: {schema}"));
    found.iter().map(|secret| secret.path().to_owned()).collect()
}

/// Each way for a schema to name a member.
fn naming(way: usize, name: &str) -> Value {
    match way {
        0 => json!({ "properties": { name: { "type": "string" } } }),
        1 => json!({ "required": [name] }),
        2 => json!({ "dependentRequired": { "a": [name] } }),
        3 => json!({ "dependencies": { name: ["a"] } }),
        4 => json!({ "dependentSchemas": { name: {} } }),
        5 => json!({ "propertyNames": { "anyOf": [{ "enum": ["a", name] }] } }),
        6 => json!({ "propertyNames": { "const": name } }),
        _ => json!({ "patternProperties": { name: {} } }),
    }
}

/// Each way to hold a subschema, with what it adds to the path.
fn holding(
    way: usize,
    inner: Value,
    definitions: &mut Vec<Value>,
    dialect: usize,
) -> (Value, &'static str) {
    let single = [
        "if",
        "then",
        "else",
        "not",
        "contentSchema",
        "items",
        "contains",
        "additionalItems",
        "unevaluatedItems",
        "additionalProperties",
        "unevaluatedProperties",
    ];
    match way {
        0..5 => (json!({ single[way]: inner }), ""),
        5..9 => (json!({ single[way]: inner }), "[]"),
        9..11 => (json!({ single[way]: inner }), ".*"),
        11..14 => (json!({ ["allOf", "anyOf", "oneOf"][way - 11]: [{}, inner] }), ""),
        14 => (json!({ if dialect == 0 { "prefixItems" } else { "items" }: [{}, inner] }), "[]"),
        15 => (json!({ "dependentSchemas": { "a": inner } }), ""),
        16 => (json!({ "dependencies": { "a": inner } }), ""),
        17 => (json!({ "patternProperties": { "x": inner } }), ".x"),
        18 => (json!({ "properties": { "default": inner } }), ".default"),
        _ => {
            definitions.push(inner);
            (json!({ "$ref": format!("#/definitions/d{}", definitions.len() - 1) }), "")
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_secret_is_found_wherever_it_is_planted(dialect in 0..3usize, named in 0..8usize, ways in prop::collection::vec(0..21usize, 0..7)) {
        for name in ["apiKey", "nickname"] {
            let (mut schema, mut path, mut definitions) = (naming(named, name), format!(".{name}"), Vec::new());
            for way in &ways {
                let (outer, step) = holding(*way, schema, &mut definitions, dialect);
                (schema, path) = (outer, format!("{step}{path}"));
            }
            let definitions = Value::from_iter(definitions.into_iter().enumerate().map(|(at, schema)| (format!("d{at}"), schema)));
            let root = json!({ "$schema": DIALECTS[dialect], "properties": { "p": schema, "again": { "$ref": "#" } }, "definitions": definitions });
            prop_assert_eq!(paths(&root), Vec::from_iter((name == "apiKey").then(|| format!("p{path}"))));
        }
    }
}

#[test]
fn references_of_every_kind_are_followed() {
    let secret = json!({ "properties": { "token": {} } });
    for schema in [
        json!({ "properties": { "p": { "$ref": "#named" } }, "$defs": { "a": { "$anchor": "named", "allOf": [secret] } } }),
        json!({ "$id": "https://example.com/root", "properties": { "p": { "$ref": "inner" } }, "$defs": { "a": { "$id": "inner", "$ref": "#/$defs/b", "$defs": { "b": secret } } } }),
        json!({ "properties": { "p": { "$dynamicRef": "#named" } }, "$defs": { "a": { "$dynamicAnchor": "named", "allOf": [secret] } } }),
        json!({ "properties": { "p": { "$ref": "#/x-own/a%20b~1c" } }, "x-own": { "a b/c": secret } }),
        json!({ "properties": { "p": { "$ref": "#/examples/0" } }, "examples": [secret] }),
    ] {
        assert_eq!(paths(&schema), ["p.token"], "{schema}");
    }
}

#[test]
fn data_is_not_a_parameter_and_the_type_counts() {
    let data =
        json!({ "properties": { "password": { "format": "password" } }, "required": ["password"] });
    let flag = json!({ "properties": { "password": { "type": "boolean" } } });
    for innocent in [
        json!({ "allOf": [flag], "if": { "required": ["password"] } }),
        json!({ "oneOf": [{ "allOf": [flag], "required": ["password"] }, { "required": ["other"] }] }),
        json!({ "properties": { "p": { "default": data, "const": data, "enum": [data, "password"], "examples": [data] } } }),
        json!({ "$defs": { "password": { "type": "string" } } }),
        json!({ "properties": { "must_change_password": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] } }, "anyOf": [{ "required": ["must_change_password"] }] }),
        json!({ "patternProperties": { "^(page|next)_token$": {} } }),
    ] {
        assert_eq!(paths(&innocent), [""; 0], "{innocent}");
    }
    for guilty in [
        json!({ "required": ["password"], "not": flag }),
        json!({ "if": flag }),
        json!({ "anyOf": [flag, { "required": ["password"] }] }),
        json!({ "properties": { "p": { "items": { "$ref": "#/$defs/a" } } }, "$defs": { "a": { "format": "password" } } }),
        json!({ "properties": { "password": { "anyOf": [{ "type": "boolean" }, {}] } } }),
        json!({ "patternProperties": { "^(page|api)[_-]?key$": {} } }),
        json!({ "propertyNames": { "pattern": "^[Pp]assword_\\d+$" } }),
    ] {
        assert_eq!(paths(&guilty).len(), 1, "{guilty}");
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Login {
    #[serde(rename = "dbPassphrase")]
    phrase: Option<String>,
}

#[tokio::test]
async fn a_secret_shaped_field_of_a_rust_type_fails_startup() {
    let failure =
        host(tool("t").handler(async |_: ToolCall, _: Login| Ok(()))).0.start().await.unwrap_err();
    let [HostStartupError::SensitiveToolParameter { tool, parameter, .. }] = failure.faults()
    else {
        panic!("{failure}")
    };
    assert_eq!([tool, parameter], ["t", "dbPassphrase"]);
}
