//! Shortcuts that many grants or many tools allow give the same answers as the long way.

use serde_json::{Value, json};

use crate::{
    harness::*,
    rules::{project, support},
};

const GRANTS: usize = 40;

#[test]
fn one_grant_among_many_that_breaks_a_rule_is_named() {
    type Written = fn(usize) -> String;
    let bounded: Written =
        |n| format!("amount = {{ minimum = {}, maximum = {} }}", 10 * n, 10 * n + 5);
    let listed: Written = |n| format!("region = ['r{n}', 'eu']");
    let above = "amount = { exclusiveMinimum = 500 }";
    for (usual, forbidden, breaking) in [
        (bounded, above, "amount = { minimum = 1, maximum = 500.5 }"),
        (bounded, above, "amount = { minimum = 7 }"),
        (
            bounded,
            "amount = { exclusiveMaximum = 0 }",
            "amount = { exclusiveMinimum = -1, maximum = 3 }",
        ),
        // This lies between the grants, so no bundle of them proves it.
        (
            bounded,
            "amount = { minimum = 206, maximum = 209 }",
            "amount = { minimum = 200, maximum = 206 }",
        ),
        (listed, "region = 'payroll'", "region = ['eu', 'Payroll']"),
    ] {
        let never = format!(
            "[[permissions.never]]\nname = 'n'\ntools = ['refund']\nwhere = {{ {forbidden} }}\n"
        );
        let mut grants = Vec::from_iter((0..GRANTS).map(|n| support(&usual(n))));
        let access =
            project(&(grants.concat() + &never)).run(&["access", "--format", "json"]).json();
        assert_eq!(access["never"][0]["status"], "proved", "{forbidden}");

        grants[22] = support(breaking);
        let faults = project(&(grants.concat() + &never)).check()["faults"].take();
        assert_eq!(faults.as_array().unwrap().len(), 1, "{breaking}: {faults}");
        assert_eq!(faults[0]["code"], "rule_violated");
        // The keys of `project` have a grant each.
        assert_has(faults[0]["message"].as_str().unwrap(), &["grant 25,"]);
    }
}

#[test]
fn a_list_of_tools_that_are_narrowed_alike_or_not_has_the_length_that_is_announced() {
    let schemas = [
        json!({ "properties": { "a": { "type": "integer" } } }),
        json!({ "properties": { "a": { "type": "integer" } }, "required": [] }),
        json!({ "properties": { "a": { "type": "integer" } }, "required": ["a"] }),
        json!({ "properties": { "a": { "type": "integer" }, "b": {} }, "required": ["b"] }),
        json!({ "properties": { "b": { "title": "B" }, "a": { "type": "integer" } }, "required": ["b"] }),
        json!({ "properties": { "a": { "type": "integer", "default": 3 } } }),
        json!({ "properties": { "a": { "enum": [1, 2, 300] } } }),
        json!({ "properties": { "a": { "type": "integer", "maximum": 4 } } }),
    ];
    let tools = schemas.iter().chain(&schemas).enumerate().map(|(index, schema)| {
        let description = "Long. ".repeat(index + 1);
        format!("  - {{ name: t{index}, description: {description}, permission: use, input_schema: {schema}, command: {{ program: 'true', stdin: json }} }}\n")
    });
    let project = Project::manifest(&format!("tools:\n{}", String::from_iter(tools))).configured(
        "[[permissions.never]]\nname = 'n'\ntools = ['t0', 't6']\nwhere = { a = { maximum = 1 } }\noverrides_grants = true\n",
    );
    project.replace(
        "platform.toml",
        "'anonymous'",
        "'anonymous'\nwhere = { a = { maximum = 100 } }",
    );
    let server = project.serve();
    let reply: Value = serde_json::from_slice(
        &server.client().post("tools/list", json!({})).send().unwrap().bytes().unwrap(),
    )
    .unwrap();
    let listed = &reply["result"]["tools"];
    assert_eq!(listed.as_array().unwrap().len(), 16);
    let access = project.run(&["access", "--format", "json"]).json();
    assert_eq!(access["callers"][0]["issuer"], "anonymous");
    assert_eq!(
        access["callers"][0]["list"],
        json!({ "tools": 16, "bytes": listed.to_string().len() })
    );
}
