//! Mistakes that are well-formed, and what `check` says of each.

use serde_json::json;

use crate::harness::*;

/// The level and the code of each finding.
fn findings(project: &Project) -> String {
    let report = project.check();
    let mut all = Vec::new();
    for level in ["faults", "warnings", "advice"] {
        all.extend(
            report[level]
                .as_array()
                .unwrap()
                .iter()
                .map(|one| format!("{level} {}", one["code"].as_str().unwrap())),
        );
    }
    all.join(", ")
}

const SCHEMA: &str = "{ properties: { n: { type: integer, maximum: 100 }, s: { type: string, enum: [a, b] }, either: { anyOf: [{ type: string }, { type: array, items: {} }] },
    list: { type: array, items: { type: string } }, o: { type: object, additionalProperties: false, properties: { n: { type: integer } } } } }";

/// The same shaping, for a tool with a schema of its own and for an operation.
#[track_caller]
fn assert_shaping(keys: &str, expected: &str) {
    let by_hand = Project::manifest(&format!(
        "tools: [{{ name: t, description: d, permission: use, command: {{ program: git }}, input_schema: {SCHEMA}, {keys} }}]"
    ));
    assert_eq!(findings(&by_hand), expected, "by hand: {keys}");
    assert_eq!(
        findings(&Case::with_body(SCHEMA, "").shaped(keys).project),
        expected,
        "operation: {keys}"
    );
}

#[test]
fn a_narrowing_that_fails_open_is_a_fault() {
    for narrowing in [
        "list: { pattern: '^a$' }",
        "s: { maximum: 5 }",
        "n: { maxLength: 2 }",
        "list: { items: { maximum: 5 } }",
        "list: { not: { pattern: x } }",
        "o: { properties: { n: { pattern: x } } }",
        "o: { properties: { m: { maximum: 1 } } }",
        "n: { then: { maximum: 1 } }",
        "n: { maximum: 5, default: 50 }",
    ] {
        assert_shaping(&format!("narrow: {{ {narrowing} }}"), "faults invalid_manifest");
    }
    assert_shaping(
        "narrow: { n: { maximum: 5, default: 5 }, list: { items: { pattern: a }, maxItems: 2 }, either: { pattern: a, items: { pattern: a } },
                   o: { properties: { n: { minimum: 1 } } }, s: { enum: [a, z], description: 'Not ${THIS}.' } }",
        "",
    );
}

#[test]
fn a_narrowing_that_some_values_get_past_is_a_fault() {
    assert_shaping("narrow: { either: { pattern: a } }", "faults open_narrowing");
    let body =
        "{ properties: { n: { type: integer, default: 50 }, o: { properties: { x: {} } } } }";
    for (narrowing, expected) in [
        ("n: { maximum: 5 }", ""),
        ("o: { properties: { y: { const: a } } }", "faults open_narrowing"),
        ("n: { maximum: 5, default: 5 }, o: { properties: { x: { const: a } } }", ""),
    ] {
        let case = Case::with_body(body, "").shaped(&format!("narrow: {{ {narrowing} }}"));
        assert_eq!(findings(&case.project), expected, "{narrowing}");
    }
}

#[test]
fn a_fixed_value_is_judged_as_the_api_will_read_it() {
    let operation = "parameters: [{ name: ids, in: query, explode: false, schema: { type: array, items: { type: integer } } }],
        requestBody: { content: { application/x-www-form-urlencoded: { schema: { properties: { s: { type: string } } } } } }";
    for (fixed, expected) in [
        ("p: a, ids: '1,2', s: 1", ""),
        ("ids: '1,x'", "warnings unusable_fixed"),
        ("p: a/b", "warnings unusable_fixed"),
        ("p: ''", "warnings unusable_fixed"),
    ] {
        let case = Case::v3("post /x/{p}", operation, "").shaped(&format!("fixed: {{ {fixed} }}"));
        assert_eq!(findings(&case.project), expected, "{fixed}");
    }
}

#[test]
fn shaping_with_which_a_tool_cannot_work_is_a_warning() {
    for (keys, code) in [
        ("narrow: { n: { minimum: 101 } }", "unsatisfiable_narrowing"),
        ("narrow: { s: { enum: [c] } }", "unsatisfiable_narrowing"),
        ("narrow: { list: { enum: [a] } }", "unsatisfiable_narrowing"),
        ("narrow: { s: { pattern: '^z' } }", "unsatisfiable_narrowing"),
        ("narrow: { n: { default: 500 } }", "unsatisfiable_narrowing"),
        ("fixed: { s: c }", "unusable_fixed"),
        ("fixed: { n: '${COUNT:-101}' }", "unusable_fixed"),
        ("fixed: { o: { m: 1 } }", "unusable_fixed"),
    ] {
        assert_shaping(keys, &format!("warnings {code}"));
    }
    for narrowing in
        ["either: { const: '${IDX}' }", "list: { items: { enum: ['{caller.subject}'] } }"]
    {
        assert_shaping(&format!("narrow: {{ {narrowing} }}"), "faults unexpanded_variable");
    }
    assert_shaping("fixed: { n: '${COUNT:-7}', s: '{caller.subject}', list: [a] }", "");
    assert_shaping("fixed: { list: ['${UNSET_HERE}'] }", "warnings unset_variable");
}

#[test]
fn a_schema_that_requires_what_it_lacks_or_that_a_model_refuses_is_named() {
    for (schema, expected) in [
        ("{ properties: { path: {} }, required: [pth] }", "warnings undeclared_required"),
        (
            "{ properties: { o: { properties: { a: {} }, required: [b] } } }",
            "warnings undeclared_required",
        ),
        ("{ additionalProperties: { type: string }, required: [any] }", ""),
        ("{ properties: { n: { enum: [1, 2] } } }", "advice unportable_schema"),
        ("{ properties: { s: { enum: ['', a] } } }", "advice unportable_schema"),
        (r"{ properties: { s: { pattern: '\p{L}' } } }", "advice unportable_schema"),
        ("{ properties: { a: {} }, not: { required: [a] } }", "advice unportable_schema"),
    ] {
        let project = Project::manifest(&format!(
            "tools: [{{ name: t, description: d, permission: use, command: {{ program: git }}, input_schema: {schema} }}]"
        ));
        assert_eq!(findings(&project), expected, "{schema}");
    }
}

#[test]
fn a_credential_that_would_not_be_sent_is_named() {
    for (settings, expected) in [
        ("headers: { Authorization: 'Bearer $TOKEN' }", "faults unexpanded_variable"),
        ("headers: { Authorization: 'Bearer $(cat token)' }", "faults unexpanded_variable"),
        ("headers: { Authorization: 'Bearer {{token}}' }", "faults unexpanded_variable"),
        ("tls: {}", "faults unused_tls"),
        ("query: { key: '%API_KEY%' }", "faults unexpanded_variable"),
        ("headers: { X-Sent: $SERVICE_TOKEN }", "faults unexpanded_variable"),
        ("headers: { Authorization: 'Bearer ${EMPTY}' }", "warnings empty_credential"),
        ("headers: { Authorization: '${EMPTY:-}', X-Note: '${EMPTY} $$TOP', X-Key: pa$SWORD }", ""),
    ] {
        assert_eq!(
            findings(&crate::api_credentials::project(&Api::silent(), settings).env("EMPTY", "")),
            expected,
            "{settings}"
        );
    }
}

#[test]
fn a_grant_or_a_key_that_does_nothing_is_named() {
    let with = |more: &str| {
        let config =
            format!("manifest.files = ['tools.yaml']\n{}{more}", api_key("triage-bot", &["use"]));
        Project::manifest("").with("platform.toml", &config)
    };
    assert_eq!(findings(&with("")), "");
    for (holders, words) in [
        ("issuer = 'api-key'\nsubject = 'triage_bot'", "did you mean `triage-bot`?"),
        ("issuer = 'api-key'\nscope = 'tools'", "has that scope"),
        ("issuer = 'api-key'\ngroup = 'dev'", "has that group"),
        ("issuer = 'anonymous'", "nobody is anonymous"),
        ("issuer = 'local'\nsubject = 'root'", "has that subject"),
    ] {
        let project = with(&grant(holders, &["use"]));
        let level = if holders.contains("anonymous") { "advice" } else { "warnings" };
        assert_eq!(findings(&project), format!("{level} unmatched_grant"));
        assert_has(&project.check().to_string(), &[words]);
        assert_eq!(project.run(&["check", "--deny-warnings"]).code == 0, level == "advice");
    }
    let idle =
        with(&format!("[[identity.api_keys]]\nsubject = 'idle'\nsha256 = '{}'\n", "0".repeat(64)));
    assert_eq!(findings(&idle), "warnings ungranted_caller");
    assert_eq!(findings(&idle.configured(&grant("issuer = 'api-key'\neveryone = true", &[]))), "");
}

#[test]
fn a_doubtful_request_or_program_is_named() {
    let document = "openapi: 3.0.3\nservers: [{ url: 'https://api.invalid' }]\npaths:
  /tasks/{id}:
    delete: { operationId: drop }
    put: { operationId: upload, servers: [{ url: 'https://files.invalid' }] }
    get: { operationId: read, responses: { 200: { content: { application/json: { schema: { type: array, items: {
      properties: { title: {}, user: { properties: { login: {} } }, extra: { type: object } } } } } } } } }";
    for (keys, code) in [
        (
            "http: { api: a, operation: drop }, annotations: { read_only: true }",
            "doubtful_read_only",
        ),
        ("http: { api: a, operation: upload }", "other_server"),
        ("http: { api: a, path: /task/7 }", "doubtful_path"),
        ("http: { api: a, path: /tasks/7, method: POST }", "doubtful_path"),
        ("http: { api: a, path: '/tasks/:id' }", "doubtful_path"),
        ("http: { api: a, operation: read }, reply: { select: [titel] }", "unknown_selection"),
        ("http: { api: a, path: /tasks/7 }, reply: { select: [user.logn] }", "unknown_selection"),
        ("http: { api: a, path: /tasks/7 }, reply: { select: [title, user.login, extra.any] }", ""),
        ("command: { program: 'git log' }", "missing_path"),
        ("command: { program: ./gone }", "missing_path"),
        ("command: { program: ./api.yaml }", "missing_path"),
        ("command: { program: git, dir: gone }", "missing_path"),
    ] {
        let project = Project::manifest(&format!(
            "apis: {{ a: {{ base_url: 'https://api.invalid', openapi: api.yaml }} }}\ntools: [{{ name: t, description: d, permission: use, {keys} }}]"
        ));
        let expected = match code {
            "" => String::new(),
            "doubtful_read_only" => format!("faults {code}"),
            "missing_path" => format!("advice {code}"),
            _ => format!("warnings {code}"),
        };
        assert_eq!(findings(&project.with("api.yaml", document)), expected, "{keys}");
    }
    let stored = Project::manifest("").configured("[audit]\nstore = 'gone/trail.db'");
    assert_eq!(findings(&stored), "advice missing_path");
}

#[test]
fn one_mistake_gives_one_fault() {
    let case = Case::with_body("{ properties: { owner: {}, title: {} } }", "");
    let project = case.project.configured(&format!(
        "[host]\npublic_url = '{PUBLIC_URL}'\n[audit]\nstore = 'a.db'\n{}",
        api_key("bot", &["use"])
    ));
    project.replace("platform.toml", "[mcp]", "[mcp]\nlock = 'platform.lock'");
    project.replace("platform.toml", "'anonymous'", "'local'");
    project.replace("tools.yaml", "openapi:", "fixed: { owner: acme }, openapi:");
    project.run(&["lock"]).success();
    assert_eq!(findings(&project), "");
    for (file, right, wrong, code) in [
        ("tools.yaml", "api.yaml", "gone.yaml", "invalid_manifest"),
        ("tools.yaml", "operation: op", "operation: other", "invalid_manifest"),
        ("tools.yaml", "api: a,", "api: b,", "invalid_manifest"),
        ("platform.toml", "exposed =", "expose =", "invalid_configuration"),
        ("platform.toml", "identity.api_keys", "identity.api_key", "invalid_configuration"),
        ("platform.toml", "subject = 'bot'\nsha256", "sha256", "invalid_configuration"),
        ("platform.toml", "'a.db'", "'mysql://a'", "invalid_configuration"),
    ] {
        let before = project.read(file);
        project.replace(file, right, wrong);
        assert_eq!(findings(&project), format!("faults {code}"), "{wrong}");
        project.write(file, &before);
    }
}

#[test]
fn the_operator_is_told_whether_a_tool_is_unknown_unexposed_or_ungranted() {
    let project = Project::of("fixture").with("platform.toml", "mcp.exposed = ['echo']");
    for (name, words) in [
        ("echo", "needs the permission `read`"),
        ("whoami", "not exposed"),
        ("whoam", "Did you mean `whoami`?"),
    ] {
        let ran = project.run(&["call", name, "--format", "json"]);
        assert_has(&ran.stderr, &[words]);
        assert_eq!((ran.code, &ran.json()["error"]["message"]), (1, &json!("Unknown tool")));
    }
    assert!(!project.run(&["tools"]).success().contains("whoami"));
    assert_has(&project.run(&["tools", "--all"]).success(), &["not exposed:\n", "\nwhoami "]);
    let listing = project.run(&["tools", "--all", "--format", "json"]).json();
    assert!(
        listing["unexposed"]
            .as_array()
            .unwrap()
            .iter()
            .any(|tool| tool["name"] == "whoami" && tool["permission"] == "read")
    );
}

#[test]
fn free_text_in_a_script_is_a_fault() {
    for (command, expected) in [
        ("program: sh, args: [-c, 'echo {text}']", "faults parameter_in_script"),
        ("program: env, args: [/bin/bash, -ec, 'echo \"{text}\"']", "faults parameter_in_script"),
        ("program: sh, args: [-c, 'sleep {n}; echo \"$1\"', sh, '{text}']", ""),
        ("program: env, args: [awk, -F, ':', '/{text}/']", "faults parameter_in_script"),
        ("program: env, args: [awk, -v, 'x={text}', '$1 == x']", ""),
        (
            "program: env, args: [sqlite3, -json, a.db, 'select {text}']",
            "faults parameter_in_script",
        ),
        ("program: sh, args: [run.sh, -c, '{text}']", ""),
    ] {
        let project = Project::manifest(&format!(
            "tools: [{{ name: t, description: d, permission: use, command: {{ {command} }},
  input_schema: {{ properties: {{ text: {{ type: string }}, n: {{ type: integer }} }} }} }}]"
        ));
        assert_eq!(findings(&project), expected, "{command}");
    }
}
