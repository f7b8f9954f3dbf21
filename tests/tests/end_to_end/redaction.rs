//! `reply.redact` and `reply.errors`, through the program.

use serde_json::{Value, json};

use crate::harness::*;

/// Its API has `shared` under `reply`, and its tool `own`.
fn project(url: &str, shared: &str, own: &str) -> Project {
    Project::manifest(&format!(
        "apis: {{ crm: {{ base_url: '{url}', reply: {{ {shared} }} }} }}
tools: [{{ name: t, description: d, permission: use, http: {{ api: crm, path: /x }}, reply: {{ {own} }} }}]"
    ))
}

fn call(api: &Api, shared: &str, own: &str) -> Value {
    project(&api.url, shared, own).call("t", json!({}))
}

fn answering(status: u16, body: String) -> Api {
    let headers =
        "Content-Type: application/json\r\nX-Owner: Ann <ann@example.com>\r\nPhone: 555\r\n";
    Api::new(move |_| Reply::Whole(status, headers.into(), body.clone().into()))
}

const SHARED: &str = "redact: { fields: ['**/phone'], patterns: [email] }";

#[test]
fn a_tools_redactions_add_to_its_apis_in_text_structure_and_headers() {
    let sent = json!({ "phone": 555, "note": "ann@example.com paid by 4111 1111 1111 1111" });
    let api = answering(200, sent.to_string());
    let result = call(&api, SHARED, "headers: [X-Owner, Phone], redact: { patterns: [card] }");
    let mut left = json!({ "phone": "[redacted]", "note": "[redacted] paid by [redacted]" });
    assert_eq!(text(&result), format!("{left}\nX-Owner: Ann <[redacted]>\nPhone: [redacted]"));
    left["_headers"] = json!({ "X-Owner": "Ann <[redacted]>", "Phone": "[redacted]" });
    assert_eq!(result["structuredContent"], left);
}

#[test]
fn a_long_reply_is_redacted_before_it_is_cut() {
    let api =
        answering(200, json!(vec![json!({ "phone": "555-0100-555-0100" }); 5000]).to_string());
    let shown = ok(call(&api, &format!("{SHARED}, max_bytes: 50"), ""));
    assert_has(&shown, &[r#"[{"phone":"[redacted]"},{"phone":""#, "longer than 50 bytes"]);
    assert!(!shown.contains("555"), "{shown}");
}

#[test]
fn a_failure_is_redacted_or_comes_without_its_body() {
    let api = answering(409, json!({ "taken": "ann@example.com", "phone": "555" }).to_string());
    let redacted = "HTTP 409 Conflict\n{\"taken\":\"[redacted]\",\"phone\":\"[redacted]\"}";
    assert_eq!(refused(call(&api, SHARED, "")), redacted);
    assert_eq!(refused(call(&api, "errors: status", "")), "HTTP 409 Conflict");
    assert_eq!(refused(call(&api, "", "errors: status")), "HTTP 409 Conflict");
    assert_eq!(refused(call(&api, &format!("{SHARED}, errors: status"), "errors: body")), redacted);
    assert_eq!(ok(call(&answering(200, "[1]".into()), "errors: status", "")), "[1]");
}

#[test]
fn a_commands_output_is_redacted_on_both_streams() {
    let run = |exit: u8, reply: &str| {
        let tool =
            "name: t, description: d, permission: use, command: { program: sh, args: [say] }";
        Project::manifest(&format!("tools: [{{ {tool}, reply: {{ {reply} }} }}]"))
            .with(
                "say",
                &format!(
                    "echo 'ask ann@example.com' >&2; echo '{{\"phone\": \"555\"}}'; exit {exit}"
                ),
            )
            .call("t", json!({}))
    };
    assert_eq!(ok(run(0, SHARED)), "{\"phone\": \"[redacted]\"}\n");
    let failed = "The command failed with exit code 3.";
    assert_eq!(
        refused(run(3, SHARED)),
        format!("{failed}\nask [redacted]\n{{\"phone\": \"[redacted]\"}}")
    );
    assert_eq!(refused(run(3, "errors: status")), failed);
}

#[test]
fn a_redaction_that_would_do_nothing_stops_startup() {
    for (written, words) in [
        ("redact: { patterns: [emails] }", "did you mean `email`?"),
        ("redact: { patterns: [{ regex: '(?<=a)b' }] }", "look-around"),
        (r#"redact: { patterns: [{ regex: "\bACC" }] }"#, "is a backspace"),
        ("redact: { patterns: [{ regex: '[0-9]*' }] }", "matches empty text"),
        ("redact: { patterns: [{ regexp: a }] }", "did you mean `regex`?"),
        ("redact: { fields: ['$..phone'] }", "is not the path of a field"),
        ("redact: { fields: ['users[*].phone'] }", "is not the path of a field"),
        ("redact: { fields: ['*_phone'] }", "is not the path of a field"),
        ("redact: { field: [phone] }", "did you mean `fields`?"),
        ("redacts: {}", "did you mean `redact`?"),
        ("errors: none", "write one of"),
    ] {
        for (shared, own) in [(written, ""), ("", written)] {
            let checked = project("https://crm.invalid", shared, own).run(&["check"]);
            assert_has(&checked.stderr, &["invalid_manifest", words]);
        }
    }
}

#[test]
fn a_pattern_that_is_weakened_is_drift() {
    let written = r"redact: { patterns: [{ regex: 'token=\w+' }] }";
    for (shared, own) in [(written, ""), ("", written)] {
        let project = project("https://crm.invalid", shared, own);
        project.run(&["lock"]).success();
        project.replace("platform.toml", "[mcp]\n", "[mcp]\nlock = 'platform.lock'\n");
        assert_eq!(project.codes("faults"), [""; 0]);
        project.replace("tools.yaml", r"\w+", r"\d+");
        assert_eq!(project.codes("faults"), ["catalogue_drift"]);
    }
}

#[test]
fn a_field_is_found_within_an_envelope_and_a_reply_that_is_not_json_is_withheld() {
    let own = "redact: { fields: [phone] }";
    let api = Api::new(|_| Reply::json(&json!({ "data": [{ "phone": "555" }] })));
    assert_eq!(ok(call(&api, "", own)), r#"{"data":[{"phone":"[redacted]"}]}"#);
    for (media_type, body) in [
        ("application/xml", "<user><phone>555</phone></user>"),
        ("application/yaml", "phone: 555"),
        ("text/csv", "name,phone\nAnn,555"),
        ("application/x-www-form-urlencoded", "name=Ann&phone=555"),
    ] {
        let api = Api::new(move |_| Reply::typed(200, media_type, body));
        let said = refused(call(&api, "", own));
        assert!(said.starts_with("The tool ran, but") && !said.contains("555"), "{said}");
    }
}

#[test]
fn a_path_that_the_apis_document_contradicts_is_a_fault() {
    let document = "openapi: 3.0.3
paths: { /x: { get: { operationId: op, responses: { 200: { content: { application/json: { schema:
  { properties: { data: { items: { properties: { contact: { properties: { phone: {} } } } } } } } } } } } } } }";
    let redacting = |field| {
        Case::new(document, "")
            .shaped(&format!("reply: {{ redact: {{ fields: [{field}] }} }}"))
            .project
    };
    for wrong in ["user.phone", "phon", "data.phone", "$.phone"] {
        assert_has(
            &redacting(wrong).check()["faults"].to_string(),
            &["unknown_redaction", "write `phone`"],
        );
    }
    for right in ["phone", "contact.phone", "$.data.contact.phone"] {
        redacting(right).run(&["check", "--deny-warnings"]).success();
    }
    assert_eq!(redacting("salary").codes("warnings"), ["unknown_redaction"]);
}
