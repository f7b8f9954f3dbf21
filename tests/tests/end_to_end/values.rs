//! A value goes out as it was meant, or not at all, and a secret stays where it was put.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::*;

fn posting(api: &Api, of_api: &str, of_tool: &str) -> Project {
    Project::manifest(&format!(
        "apis: {{ a: {{ base_url: '{}', {of_api} }} }}
tools: [{{ name: t, description: d, permission: use, http: {{ api: a, method: POST, path: /x }},
  input_schema: {{ properties: {{ amount: {{ type: number }}, body: {{ type: string }} }} }}, {of_tool} }}]",
        api.url
    ))
}

#[test]
fn a_number_that_would_be_rounded_is_refused_on_every_way_in() {
    let api = Api::silent();
    let project = posting(&api, "", "");
    let (server, mut pipe) = (project.serve(), project.stdio("2025-11-25"));
    for number in ["1234567890123456.78", "100000000000000000001", "\"1234567890123456.78\""] {
        let arguments = format!(r#"{{"amount":{number}}}"#);
        let mut answers = Vec::new();
        // A token for progress sends it through the SDK.
        for meta in ["{}", r#"{"progressToken":1}"#] {
            let message = format!(
                r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"t","arguments":{arguments},"_meta":{meta}}}}}"#
            );
            answers.push(
                std::io::read_to_string(server.begin(message.len(), message.as_bytes())).unwrap(),
            );
            pipe.write(format!("{message}\n").as_bytes());
            answers.push(pipe.receive().to_string());
        }
        for more in [&[][..], &["--dry-run"]] {
            let ran = project.run(&[&["call", "t", &arguments], more].concat());
            answers.push(ran.stdout + &ran.stderr);
        }
        for answer in answers {
            assert_has(&answer, &["`amount` has a number with more digits"]);
        }
    }
    assert!(api.received().is_empty());
    ok(project.call("t", json!({ "amount": u64::MAX })));
    assert_eq!(api.last().body, r#"{"amount":18446744073709551615}"#);

    let fixed = posting(&api, "", "fixed: { amount: 1234567890123456.78 }");
    assert_has(&fixed.check()["faults"].to_string(), &["more digits", "in quotes"]);
}

#[test]
fn our_own_marker_is_not_written_back() {
    let api = Api::silent();
    let project = posting(&api, "reply: { redact: { patterns: [email] } }", "");
    assert_has(&refused(project.call("t", json!({ "body": "from [redacted]" }))), &["[redacted]"]);
    assert!(api.received().is_empty());
}

#[test]
fn a_credential_is_masked_and_a_setting_is_not() {
    let api = Api::new(|_| {
        Reply::json(&json!({ "at": "2024-06-20T10:00:00Z", "by": "t0ps3cret-value" }))
    });
    let project =
        posting(&api, "headers: { X-Api-Version: '${VERSION}', X-Auth: '${OPAQUE}' }", "")
            .env("VERSION", "2024-06-20")
            .env("OPAQUE", "t0ps3cret-value");
    assert_eq!(
        ok(project.call("t", json!({}))),
        r#"{"at":"2024-06-20T10:00:00Z","by":"[redacted]"}"#
    );
}

#[test]
fn a_variable_without_braces_or_a_path_is_not_taken_for_the_value() {
    let api = Api::silent();
    let fixed = posting(&api, "", "fixed: { body: $OWNER }");
    assert_has(&fixed.check()["faults"].to_string(), &["unexpanded_variable", "with braces"]);
    for (key, words) in [
        ("$PLATFORM_CONSOLE_SESSION_STATE_KEY", "with braces"),
        ("/run/secrets/platform/console-state-key", "${file:"),
    ] {
        let project =
            Project::of("platform").with("platform.toml", &format!("host.state_key = '{key}'"));
        assert_eq!(project.codes("faults").len(), 1, "{key}");
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
}

#[test]
fn a_server_that_is_not_exposed_needs_no_variable() {
    let project = Mock::new(LATEST, &[]).project;
    project.replace("tools.yaml", "${TOKEN}", "${UNSET}");
    project.run(&["tools"]).success();
    assert!(project.stdio(LATEST).names().contains(&"calm".to_owned()));
}

#[test]
fn the_lock_holds_no_password_of_a_short_option_and_an_earlier_one_still_matches() {
    let project = Project::manifest(
        "tools:
  - { name: a, description: d, permission: use, command: { program: env, args: [mysql, -pSECRET] } }
  - { name: b, description: d, permission: use, command: { program: echo, args: [-a, SECRET] } }",
    );
    project.run(&["lock"]).success();
    let mut lock: Value = project.read("platform.lock").parse().unwrap();
    assert!(!lock.to_string().contains("SECRET"), "{lock}");

    lock["tools"]["a"]["does"]["command"]["args"][1] = "-pSECRET".into();
    lock["tools"]["b"]["does"]["command"]["args"][1] = "SECRET".into();
    project.write("platform.lock", &lock.to_string());
    assert_eq!(project.codes("faults"), [""; 0]);
    assert!(!project.run(&["lock"]).success().contains("SECRET"));
    assert!(!project.read("platform.lock").contains("SECRET"));
    project.replace("tools.yaml", "-a, SECRET", "-a, ANOTHER");
    assert_eq!(project.codes("faults"), ["catalogue_drift"]);
}

#[test]
fn a_new_sqlite_store_is_its_owners_alone() {
    let project = Project::fixture(&["whoami"], "");
    let server = project.serve();
    ok(server.client().call("whoami", json!({})));
    let files = project.path("").read_dir().unwrap().map(Result::unwrap);
    let of_store = files.filter(|file| file.file_name().to_string_lossy().contains(".db"));
    let modes =
        Vec::from_iter(of_store.map(|file| file.metadata().unwrap().permissions().mode() & 0o777));
    assert_eq!(modes, [0o600; 3]);
}

#[test]
fn a_document_reads_no_file_outside_its_folder_and_the_manifests() {
    let outside = Project::of("platform").with("other.yaml", "{ properties: { private: {} } }");
    let reference = |file: &str| Case::with_body(&format!("{{ $ref: '{file}' }}"), "").project;
    let direct = reference(&outside.path("other.yaml").display().to_string());
    let linked = reference("link.yaml");
    std::os::unix::fs::symlink(outside.path("other.yaml"), linked.path("link.yaml")).unwrap();
    for project in [direct, linked] {
        assert_has(&project.check()["faults"].to_string(), &["outside the folders"]);
    }
    let beside = reference("parts/body.yaml").with("parts/body.yaml", "{ properties: { a: {} } }");
    assert_eq!(beside.codes("faults"), [""; 0]);
}
