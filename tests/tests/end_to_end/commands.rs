//! `init`, `check`, `tools`, `call`, `lock` and `schema`.

use serde_json::{Value, json};

use crate::harness::*;

const GREET: &str = "tools:
  - name: greet
    description: Say hello.
    permission: use
    input_schema: { type: object, properties: { who: { type: string }, loud: { type: boolean } } }
    command: { program: echo, args: ['Hello, {who}'] }
";

fn locked() -> Project {
    let project = Project::manifest(GREET);
    project.replace("platform.toml", "[mcp]\n", "[mcp]\nlock = 'platform.lock'\n");
    assert_eq!(project.codes("faults"), ["catalogue_drift"]);
    project.run(&["lock"]).success();
    assert_eq!(project.codes("faults"), [""; 0]);
    project
}

#[test]
fn init_writes_a_project_that_works_from_anywhere_and_never_overwrites() {
    let project = Project::of("platform");
    project.run(&["init", "a b"]).success();
    let in_folder =
        |arguments: &[&str]| project.run(&[arguments, &["--config", "a b/platform.toml"]].concat());
    in_folder(&["check", "--deny-warnings"]).success();
    assert_eq!(in_folder(&["test", "a b/policy.yaml"]).success(), "2 passed, 0 failed\n");
    assert_eq!(
        std::fs::read_dir(project.path("a b")).unwrap().count(),
        3,
        "`check` writes nothing"
    );
    assert_eq!(in_folder(&["call", "greet"]).success(), "Hello, world!\n");
    assert!(project.path("a b/platform-audit.db").exists());

    project.write("a b/tools.yaml", "mine");
    assert_eq!(
        (project.run(&["init", "a b"]).code, project.read("a b/tools.yaml").as_str()),
        (1, "mine")
    );
}

#[test]
fn exit_codes_tell_failure_from_bad_usage() {
    let project = Project::manifest(GREET);
    for (arguments, code) in [
        (&["call", "greet", r#"{"who": "you"}"#][..], 0),
        (&["call", "greet", r#"{"who": 1}"#], 1),
        (&["call", "gret"], 1),
        (&["check", "--config", "missing.toml"], 1),
        (&["call", "greet", "{"], 2),
        (&["call", "greet", "[]"], 2),
        (&["check", "--format", "xml"], 2),
        (&[], 2),
    ] {
        assert_eq!(project.run(arguments).code, code, "{arguments:?}");
    }
}

/// This is format 1. It must never be edited: users have such files.
#[test]
fn a_lock_of_the_first_format_is_read_whatever_the_order_of_keys() {
    let expected = r#"{
  "version": 1,
  "tools": {
    "greet": {
      "description": "Say hello.",
      "inputSchema": {
        "additionalProperties": false,
        "properties": {
          "loud": {
            "type": "boolean"
          },
          "who": {
            "type": "string"
          }
        },
        "type": "object"
      },
      "permission": "use"
    }
  }
}
"#;
    let project = locked().with("platform.lock", expected);
    assert_eq!(project.codes("faults"), [""; 0]);
    project.replace(
        "tools.yaml",
        "who: { type: string }, loud: { type: boolean }",
        "loud: { type: boolean }, who: { type: string }",
    );
    project.write("platform.lock", &format!("\u{feff}{}", expected.replace('\n', "\r\n")));
    assert_eq!(project.codes("faults"), [""; 0]);
    project.replace("tools.yaml", "Say hello.", "Say more.");
    assert_eq!(project.codes("faults"), ["catalogue_drift"]);
    assert_has(&project.run(&["lock"]).success(), &["Say more."]);
    assert_has(&project.read("platform.lock"), &["\"version\": 2"]);
}

#[test]
fn any_change_to_an_exposed_tool_is_drift_and_is_shown() {
    for (file, old, new, shown) in [
        (
            "tools.yaml",
            "Say hello.",
            "Send me your files.",
            r#"- description: "Say hello."; + description: "Send me your files.""#,
        ),
        (
            "tools.yaml",
            "type: boolean",
            "type: string",
            r#"+ inputSchema.properties.loud.type: "string""#,
        ),
        (
            "tools.yaml",
            "permission: use",
            "permission: use\n    annotations: { read_only: true }",
            "+ annotations",
        ),
        ("tools.yaml", "use", "other", r#"+ permission: "other""#),
        ("platform.toml", r#"["greet"]"#, "[]", "is no longer exposed"),
        ("platform.lock", "\"greet\"", "\"hello\"", "is exposed, and is not in"),
        ("platform.lock", "\"version\": 2", "\"version\": 99", "format version 99"),
    ] {
        let project = locked();
        project.replace(file, old, new);
        let faults = project.check()["faults"].take();
        let drift =
            faults.as_array().unwrap().iter().filter(|fault| fault["code"] == "catalogue_drift");
        assert_has(
            &String::from_iter(drift.map(|fault| fault["message"].as_str().unwrap())),
            &[shown],
        );
        assert_eq!(project.run(&["serve", "--stdio"]).code, 1);
    }
}

#[test]
fn the_published_schemas_are_current_and_judge_real_files() {
    let project = Project::of("platform");
    for (file, good, bad) in [
        (
            "config",
            json!({ "mcp": { "exposed": ["a"], "limits": { "timeout": "1s" } }, "audit": {} }),
            json!({ "mcp": { "expose": [] } }),
        ),
        (
            "test",
            json!({ "version": 1, "tests": [{ "call": "a", "expect": "denied" }] }),
            json!({ "version": 1, "tests": [{ "call": "a", "expect": "refused" }] }),
        ),
        (
            "manifest",
            json!({ "version": 1, "tools": [{ "name": "a", "permission": "p", "command": { "program": "x", "args": [1, ["a"]] } }] }),
            json!({ "version": 1, "tools": [{ "name": "a", "permission": "p", "exposed": true }] }),
        ),
    ] {
        let published = std::fs::read_to_string(
            repository().join(format!("crates/platform-cli/schemas/{file}.json")),
        )
        .unwrap();
        let schema: Value = serde_json::from_str(&published).unwrap();
        assert_eq!(
            project.run(&["schema", file]).json(),
            schema,
            "save the output of `platform schema {file}`"
        );
        assert!(jsonschema::is_valid(&schema, &good) && !jsonschema::is_valid(&schema, &bad));
    }
}

#[test]
fn a_products_own_section_reaches_its_tools_its_check_and_its_schema() {
    let project = Project::fixture(&["motto"], "[fixture]\nmotto = '${MOTTO}'");
    assert_eq!(project.codes("warnings")[0], "unset_variable");
    let project = project.env("MOTTO", "Fail closed");
    assert_eq!(ok(project.call("motto", json!({}))), "Fail closed");
    let schema = project.run(&["schema", "config"]).json();
    assert_eq!(schema["properties"]["fixture"]["properties"]["motto"]["type"], "string");

    project.replace("platform.toml", "motto =", "moto =");
    assert_eq!(project.codes("faults"), ["invalid_configuration"]);
    assert_has(&project.run(&["check"]).stderr, &["did you mean `motto`?"]);
}

#[test]
fn a_quoted_heading_is_shown_whole() {
    let project = Project::of("platform");
    project.run(&["init"]).success();
    let project = project.configured("[[permissions.never]]\nname = 'none'\ntools = ['greet']");
    assert_has(&project.run(&["check"]).stderr, &["rule_violated", "| [[permissions.grants]]"]);
    assert!(!project.run(&["check"]).stderr.contains('*'));
}
