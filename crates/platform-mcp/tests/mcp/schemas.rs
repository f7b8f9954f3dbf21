//! Deriving, closing and enforcing schemas.

use std::collections::BTreeMap;

use platform_hosting::Principal;
use platform_mcp::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{host, tool};

fn plain(schema: &Value) -> Tool {
    tool("t").input_schema(schema.clone()).handler(async |_: ToolCall, _: Value| Ok("ran"))
}

/// One that somebody else wrote may have keywords that its dialect ignores.
fn foreign(schema: &Value) -> Tool {
    tool("t").foreign_input_schema(schema.clone()).handler(async |_: ToolCall, _: Value| Ok("ran"))
}

/// What each call answers, and the codes of the startup's warnings.
async fn answers(t: Tool, calls: &[Value]) -> (Vec<String>, ToolDefinition, usize) {
    let (host, mcp) = host(t);
    let (host, mut texts) = (host.start().await.unwrap(), Vec::new());
    for arguments in calls {
        texts.push(mcp.call(&Principal::local(), "t", arguments.clone()).await.unwrap().to_text());
    }
    (texts, mcp.catalogue().get("t").unwrap().clone(), host.warnings().len())
}

#[tokio::test]
async fn a_closed_root_takes_what_it_declares_anywhere_and_nothing_else() {
    let a = json!({ "properties": { "a": { "type": "integer" } } });
    let forms = [
        a.clone(),
        json!({ "allOf": [{ "anyOf": [a] }] }),
        json!({ "oneOf": [a, { "required": ["z"] }] }),
        json!({ "$ref": "#/definitions/a", "definitions": { "a": a } }),
        json!({ "if": true, "then": a }),
        json!({ "allOf": [a], "unevaluatedProperties": false }),
        json!({ "allOf": [{ "patternProperties": { "^a$": { "type": "integer" } } }] }),
        json!({ "allOf": [a, { "$ref": "#/definitions/loop" }], "definitions": { "loop": { "$ref": "#/definitions/loop" } } }),
    ];
    for dialect in [
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2019-09/schema",
        "https://json-schema.org/draft/2020-12/schema",
    ] {
        for mut schema in forms.clone() {
            schema["$schema"] = dialect.into();
            let calls = [json!({ "a": 1 }), json!({ "a": "one" }), json!({ "a": 1, "b": 2 })];
            let (texts, advertised, _) = answers(foreign(&schema), &calls).await;
            assert_eq!(
                Vec::from_iter(texts.iter().map(|text| text == "ran")),
                [true, false, false],
                "{schema}"
            );
            assert_eq!(
                calls.map(|call| jsonschema::is_valid(advertised.input_schema(), &call)),
                [true, false, false]
            );
        }
    }
}

#[tokio::test]
async fn only_a_root_that_says_nothing_is_closed() {
    for schema in [
        json!({ "additionalProperties": true }),
        json!({ "allOf": [{ "additionalProperties": { "type": "object" } }] }),
        json!({ "properties": { "x": { "$ref": "#" } } }),
    ] {
        assert_eq!(
            answers(plain(&schema), &[json!({ "x": { "undeclared": 1 } })]).await.0,
            ["ran"],
            "{schema}"
        );
    }
}

#[tokio::test]
async fn a_keyword_that_its_dialect_ignores_does_not_open_the_root() {
    let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "unevaluatedProperties": { "type": "string" } });
    let (texts, ..) = answers(foreign(&schema), &[json!({ "z": 1 })]).await;
    assert!(texts[0].contains("`z` is not allowed"), "{texts:?}");
}

#[tokio::test]
async fn saying_what_is_wrong_has_a_bounded_cost() {
    let node = |op| json!({ "properties": { "op": { "const": op }, "of": { "items": { "$ref": "#/$defs/f" } } }, "required": ["of"] });
    let leaf = json!({ "properties": { "op": { "const": "eq" }, "field": { "type": "string" } } });
    let schema = json!({
        "properties": { "filter": { "$ref": "#/$defs/f" }, "list": { "items": { "type": "integer" } } },
        "$defs": { "f": { "oneOf": [node("and"), node("or"), node("not"), leaf] } },
    });
    // Every error of the deep one would be 3 to the power of 40.
    let nested = |depth, field| {
        let leaf = json!({ "op": "eq", "field": field });
        json!({ "filter": (0..depth).fold(leaf, |inner, _| json!({ "op": "and", "of": [inner] })) })
    };
    let long = Value::from_iter((0..50_000).map(Value::from).chain(["x".into()]));
    let calls = [
        nested(40, json!("x")),
        nested(1, json!(1)),
        nested(40, json!(1)),
        json!({ "list": long }),
    ];
    let (texts, ..) = answers(plain(&schema), &calls).await;
    let expected =
        ["ran", "`filter.of[0]", "nest too deeply to say where", "`list[50000]` is not of type"];
    assert!(texts.iter().zip(expected).all(|(text, part)| text.contains(part)), "{texts:#?}");

    let result = nested(40, json!(1));
    let t = tool("t")
        .output_schema(schema)
        .handler(move |_: ToolCall, _: NoArguments| std::future::ready(Ok(result.clone())));
    assert!(answers(t, &[json!({})]).await.0[0].contains("breaks its output schema"));
}

#[tokio::test]
async fn an_integer_that_was_rounded_is_refused() {
    let schema = json!({ "properties": {
        "ids": { "items": { "type": "integer" } },
        "any": { "anyOf": [{ "type": "integer" }, { "type": "number" }] },
    } });
    let calls = [
        r#"{"ids": [1, 123456789012345678901]}"#,
        r#"{"ids": [18446744073709551615], "any": 6.02e23}"#,
    ];
    let (texts, ..) = answers(plain(&schema), &calls.map(|call| call.parse().unwrap())).await;
    assert_eq!(
        texts,
        ["Invalid arguments: `ids[1]` must be written in digits alone, and fit 64 bits", "ran"]
    );
}

#[tokio::test]
async fn an_invalid_schema_fails_startup() {
    for schema in [
        json!(true),
        json!({ "type": "string" }),
        json!({ "anyOf": [{ "type": "string" }] }),
        json!({ "properties": [] }),
        json!({ "properties": { "a": { "type": "text" } } }),
        json!({ "properties": { "a": { "pattern": "(" } } }),
        json!({ "properties": { "a": { "items": [{}] } } }),
        json!({ "$schema": "http://json-schema.org/draft-04/schema#" }),
        json!({ "$ref": "#/$defs/missing" }),
        json!({ "properties": { "a": { "$ref": "file:///schema.json" } } }),
        json!({ "properties": { "a": { "$ref": "https://json-schema.org/draft/2020-12/schema" } } }),
    ] {
        let failure = host(plain(&schema)).0.prepare().await.unwrap_err();
        assert_eq!(
            Vec::from_iter(failure.faults().iter().map(|fault| fault.code())),
            ["invalid_tool_schema"],
            "{schema}"
        );
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Paging {
    /// How many.
    limit: Option<u32>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
enum Order {
    Newest,
    Oldest,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Search {
    #[serde(flatten)]
    paging: Paging,
    tags: Option<Vec<Value>>,
    order: Option<Order>,
    inner: Option<Paging>,
    weights: Option<BTreeMap<String, f32>>,
    from: Option<std::net::Ipv4Addr>,
}

#[tokio::test]
async fn derived_schemas_are_portable_and_errors_name_the_rule_and_never_the_value() {
    let t = tool("t").handler(async |_: ToolCall, search: Search| Ok(Structured(search.paging)));
    let calls = [
        json!({ "limit": 2.0, "tags": null, "order": "Newest", "inner": {}, "weights": { "a": 0.5 } }),
        json!({ "inner": { "limit": 4_294_967_296_u64 } }),
        json!({ "order": "MARK" }),
        json!({ "weights": { "MARK MARK": "MARK" } }),
        json!({ "from": "MARK" }),
    ];
    let (texts, definition, warnings) = answers(t, &calls).await;
    let expected = [
        r#"{"limit":2}"#,
        "`inner.limit` is greater than the maximum of 4294967295",
        r#"`order` must be one of "Newest", "Oldest""#,
        r#"`weights.<key>` is not of type "number""#,
        "`from` is refused: invalid IPv4 address syntax",
    ];
    assert!(
        texts.iter().zip(expected).all(|(text, expected)| text.ends_with(expected)),
        "{texts:#?}"
    );
    let limit = json!({ "description": "How many.", "anyOf": [{ "type": "integer", "minimum": 0, "maximum": u32::MAX }, { "type": "null" }] });
    assert_eq!((&definition.input_schema()["properties"]["limit"], warnings), (&limit, 0));
    assert_eq!(definition.output_schema().unwrap()["properties"]["limit"], limit);
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
#[expect(dead_code, reason = "only its schema is used")]
enum Filter {
    Not { of: Box<Filter> },
    Named { name: String },
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Query {
    #[serde(flatten)]
    filter: Filter,
    limit: u8,
}

#[tokio::test]
async fn a_flattened_recursive_enum_is_closed_without_losing_a_valid_call() {
    let t = tool("t").handler(async |_: ToolCall, _: Query| Ok("ran"));
    let calls = [
        json!({ "limit": 1, "kind": "Not", "of": { "kind": "Named", "name": "x" } }),
        json!({ "limit": 1, "kind": "Named", "name": "x", "z": 1 }),
    ];
    let (texts, _, warnings) = answers(t, &calls).await;
    assert!(
        texts[0] == "ran" && texts[1].contains("`z` is not allowed") && warnings == 1,
        "{texts:?}"
    );
}
