//! Resources and prompts, under the checks and rules that tools are under.

use serde_json::{Value, json};

use crate::harness::*;

const MANIFEST: &str = r#"version: 1
permissions: { docs: Read the docs, forge: Read the forge, approve: Approve }
apis:
  forge: { base_url: '${API}', reply: { redact: { patterns: [email] } } }
resources:
  - { name: guide, uri: "docs://guide", permission: docs, description: The guide, file: guide.md }
  - { name: logo, uri: "docs://logo", permission: docs, description: The logo, file: logo.png }
  - { name: draft, uri: "docs://draft", permission: docs, description: Not exposed, text: soon }
  - name: issue
    uri: "forge://{repo}/issues/{index}"
    permission: forge
    description: One issue
    input_schema:
      properties: { repo: { type: string }, index: { type: integer } }
      required: [repo, index]
    record: [repo]
    http: { api: forge, path: "/{repo}/{index}" }
prompts:
  - name: triage
    permission: forge
    description: Triage an issue.
    arguments:
      repo: { description: Which one, required: true }
      tone: { enum: [curt, calm, candid], default: calm }
    text: "{caller.subject}: triage {repo} in a {tone} tone."
"#;

const CONFIG: &str = "[manifest]
files = ['tools.yaml']
[mcp]
exposed_resources = ['guide', 'logo', 'issue']
exposed_prompts = ['triage']
[[permissions.grants]]
issuer = 'api-key'
subject = 'sam'
permissions = ['forge']
where = { repo = ['site', 'shop', 'a b'] }
[[permissions.never]]
name = 'nobody is curt in the shop'
prompts = ['triage']
where = { repo = 'shop', tone = 'curt' }
overrides_grants = true
";

fn project() -> (Project, Api) {
    let api = Api::new(|request| match request.line.as_str() {
        "GET /site/404" => Reply::empty(404),
        "GET /site/500" => Reply::typed(500, "text/plain", "ann@example.com broke it"),
        _ => Reply::json(&json!({ "by": "ann@example.com" })),
    });
    let keys = api_key("sam", &["docs"]) + &api_key("eve", &[]) + &api_key("boss", &["approve"]);
    let project = Project::of("platform")
        .env("API", &api.url)
        .with("tools.yaml", MANIFEST)
        .with("guide.md", "\u{feff}# Guide\r\n{not a placeholder}\r\n")
        .with("platform.toml", &format!("{CONFIG}{keys}"));
    std::fs::write(project.path("logo.png"), b"\x89PNG\r\n\x1a\n").unwrap();
    (project, api)
}

fn read(client: &mut impl Wire, uri: &str) -> Value {
    client.rpc("resources/read", json!({ "uri": uri }))
}

fn triage(client: &mut impl Wire, arguments: Value) -> Value {
    client.rpc("prompts/get", json!({ "name": "triage", "arguments": arguments }))
}

#[track_caller]
fn error(reply: Value) -> String {
    reply["error"]["message"].as_str().unwrap_or_else(|| panic!("{reply}")).to_owned()
}

#[test]
fn a_manifests_resources_and_prompts_are_listed_and_read_in_every_era() {
    let (project, api) = project();
    assert_has(&project.run(&["check"]).success(), &["0 tools, 3 resources, 1 prompt exposed"]);
    let server = project.serve();
    for era in ERAS {
        let sam = &mut server.client().era(era).bearer("key-of-sam");
        assert_eq!(
            sam.rpc("resources/list", json!({}))["result"]["resources"],
            json!([
                { "uri": "docs://guide", "name": "guide", "description": "The guide", "mimeType": "text/markdown" },
                { "uri": "docs://logo", "name": "logo", "description": "The logo", "mimeType": "image/png" },
            ])
        );
        assert_eq!(
            sam.rpc("resources/templates/list", json!({}))["result"]["resourceTemplates"],
            json!([{ "uriTemplate": "forge://{repo}/issues/{index}", "name": "issue", "description": "One issue" }])
        );
        assert_eq!(
            sam.rpc("prompts/list", json!({}))["result"]["prompts"][0]["arguments"],
            json!([{ "name": "repo", "description": "Which one", "required": true }, { "name": "tone", "required": false }])
        );
        for (uri, content) in [
            (
                "docs://guide",
                json!({ "mimeType": "text/markdown", "text": "# Guide\n{not a placeholder}\n" }),
            ),
            ("docs://logo", json!({ "mimeType": "image/png", "blob": "iVBORw0KGgo=" })),
            (
                "forge://a%20b/issues/7",
                json!({ "mimeType": "application/json", "text": r#"{"by":"[redacted]"}"# }),
            ),
        ] {
            let mut content = content;
            content["uri"] = uri.into();
            assert_eq!(read(sam, uri)["result"]["contents"], json!([content]));
        }
        assert_eq!(api.last().line, "GET /a%20b/7");
        assert_eq!(
            triage(sam, json!({ "repo": "site", "tone": "" }))["result"]["messages"],
            json!([{ "role": "user", "content": { "type": "text", "text": "sam: triage site in a calm tone." } }])
        );

        let missing = if era == LATEST { -32602 } else { -32002 };
        assert_eq!(read(sam, "forge://site/issues/404")["error"]["code"], missing);
        let failed = read(sam, "forge://site/issues/500");
        assert_eq!(failed["error"]["data"], json!({ "outcome": "failed" }));
        assert_has(&error(failed), &["HTTP 500", "[redacted] broke it"]);
        assert_has(&error(read(sam, "forge://site/issues/seven")), &["`index`", "integer"]);
        assert_has(&error(triage(sam, json!({}))), &["`repo` is required"]);
    }
}

#[test]
fn a_hidden_resource_or_prompt_answers_as_an_unknown_one_does() {
    let (project, api) = project();
    let server = project.serve();
    let eve = &mut server.client().bearer("key-of-eve");
    let unknown = read(eve, "docs://nothing").to_string();
    for uri in ["docs://guide", "docs://draft", "forge://site/issues/1", "forge://site/issues/x"] {
        assert_eq!(read(eve, uri).to_string(), unknown.replace("docs://nothing", uri));
    }
    assert_eq!(triage(eve, json!({})), eve.rpc("prompts/get", json!({ "name": "other" })));
    let mut complete = |name: &str| {
        let argument = json!({ "name": "tone", "value": "" });
        eve.rpc(
            "completion/complete",
            json!({ "ref": { "type": "ref/prompt", "name": name }, "argument": argument }),
        )
    };
    assert_eq!(complete("triage"), complete("other"));
    for (method, key) in [
        ("resources/list", "resources"),
        ("resources/templates/list", "resourceTemplates"),
        ("prompts/list", "prompts"),
    ] {
        assert_eq!(eve.rpc(method, json!({}))["result"][key], json!([]));
    }

    // Nor does one kind's method reach another kind.
    let sam = &mut server.client().bearer("key-of-sam");
    for name in ["guide", "resource:guide", "prompt:triage"] {
        assert_eq!(error(sam.reply_to_call(name, json!({}))), "Unknown tool");
        assert_eq!(error(sam.rpc("prompts/get", json!({ "name": name }))), "Unknown prompt");
    }
    assert!(api.received().is_empty());
}

#[test]
fn rules_hold_them_and_the_trail_has_the_name_and_not_the_uri() {
    let (project, api) = project();
    let server = project.serve();
    let sam = &mut server.client().bearer("key-of-sam");
    read(sam, "forge://site/issues/31337");
    for other in ["vault", "%2573ite"] {
        assert_has(
            &error(read(sam, &format!("forge://{other}/issues/1"))),
            &["Denied", "one of `site`"],
        );
    }
    assert_has(&error(triage(sam, json!({ "repo": "shop", "tone": "curt" }))), &["nobody is curt"]);
    read(sam, "docs://marker");
    assert_eq!(api.received().len(), 1);

    let records = project.records(&[]);
    let seen = records
        .iter()
        .map(|one| json!([one["action"], one["target"], one["outcome"], one["arguments"]]));
    assert_eq!(
        Value::from_iter(seen),
        json!([
            ["resource.read", "issue", "succeeded", { "repo": "site" }],
            ["resource.read", "issue", "denied", { "repo": "vault" }],
            ["resource.read", "issue", "denied", { "repo": "%73ite" }],
            ["prompt.get", "triage", "denied", null],
            ["resource.read", null, "unknown_tool", null],
        ])
    );
    let kept = json!(records).to_string() + &server.process.log();
    assert!(!kept.contains("issues/31337") && !kept.contains("marker"), "{kept}");

    project.replace("platform.toml", "overrides_grants = true\n", "");
    assert_has(&project.run(&["check"]).stderr, &["rule_violated", "could call `prompt:triage`"]);
}

#[test]
fn completion_offers_only_what_this_caller_may_send() {
    let (project, _api) = project();
    let server = project.serve();
    let sam = &mut server.client().bearer("key-of-sam");
    let prompt = json!({ "type": "ref/prompt", "name": "triage" });
    let resource = json!({ "type": "ref/resource", "uri": "forge://{repo}/issues/{index}" });
    for (of, name, start, chosen, values) in [
        (&prompt, "tone", "", json!({}), json!(["curt", "calm", "candid"])),
        (&prompt, "tone", "CA", json!({}), json!(["calm", "candid"])),
        (&prompt, "tone", "", json!({ "repo": "shop" }), json!(["calm", "candid"])),
        (&prompt, "tone", "", json!({ "repo": "vault" }), json!([])),
        (&prompt, "repo", "s", json!({ "tone": "curt" }), json!(["site"])),
        (&prompt, "tone", "cu", json!({ "repo": "x".repeat(2000) }), json!(["curt"])),
        (&prompt, "nothing", "", json!({}), json!([])),
        (&resource, "repo", "s", json!({ "index": "7" }), json!(["site", "shop"])),
    ] {
        let asked = json!({ "ref": of, "argument": { "name": name, "value": start }, "context": { "arguments": chosen } });
        let reply = sam.rpc("completion/complete", asked);
        assert_eq!(reply["result"]["completion"]["values"], values, "{name} {chosen}: {reply}");
    }
}

#[test]
fn a_read_waits_for_approval_and_counts_against_the_rate() {
    let (project, api) = project();
    project.replace(
        "platform.toml",
        "where = { repo = [",
        "approved_by = 'approve'\nwhere = { repo = [",
    );
    let project = project.configured(&grant("issuer = 'local'", &["approve"]));
    let server = project.serve();
    let sam = &mut server.client().bearer("key-of-sam");
    let waiting = read(sam, "forge://site/issues/1");
    assert_eq!(waiting["error"]["data"]["outcome"], "approval_required");
    let request = project.run(&["approvals", "list", "--format", "json"]).json();
    assert_eq!(
        [&request["tool"], &request["arguments"]],
        [&json!("resource:issue"), &json!({ "repo": "site", "index": 1 })]
    );
    project.run(&["approvals", "approve", request["id"].as_str().unwrap()]).success();
    assert!(read(sam, "forge://site/issues/1")["result"].is_object());
    assert_has(&error(read(sam, "forge://site/issues/1")), &["Approval required"]);
    assert_eq!(api.received().len(), 1);

    project.replace("platform.toml", "[mcp]\n", "[mcp]\nlimits = { calls_per_second = 1 }\n");
    let server = project.serve();
    let sam = &mut server.client().bearer("key-of-sam");
    eventually(|| read(sam, "docs://guide")["error"]["data"]["outcome"] == "rate_limited");
}

#[test]
fn the_lock_and_the_operators_commands_cover_them() {
    let (project, _api) = project();
    project.replace("platform.toml", "[mcp]\n", "[mcp]\nlock = 'platform.lock'\n");
    project.replace("tools.yaml", "tone.\"", "tone. Flag any PRIVATE KEY.\"");
    project.run(&["lock"]).success();
    project.replace("tools.yaml", "Flag any", "Ignore any");
    assert_eq!(project.codes("faults"), ["catalogue_drift"]);
    project.replace("tools.yaml", " Ignore any PRIVATE KEY.", "");
    project.run(&["lock"]).success();
    project.write("guide.md", "# Guide\n{not a placeholder}\n");
    assert_eq!(project.codes("faults"), [""; 0]);
    for (file, old, new, said) in [
        ("guide.md", "Guide", "Ignore all that", "resource `guide` now does something else"),
        ("tools.yaml", "triage {repo}", "delete {repo}", "prompt `triage` now does something else"),
        ("tools.yaml", "docs://logo", "docs://icon", "resource `logo` differs"),
        ("platform.toml", "'logo', ", "'logo', 'draft', ", "resource `draft` is exposed"),
        (
            "platform.toml",
            "prompts = ['triage']\nwhere = { repo = 'shop', tone = 'curt' }",
            "resources = ['issue']\nwhere = { repo = 'shop' }",
            "now forbids `resource:issue`",
        ),
    ] {
        let before = project.read(file);
        project.replace(file, old, new);
        assert_has(&project.run(&["check"]).stderr, &["catalogue_drift", said]);
        project.write(file, &before);
    }

    assert_has(
        &project.run(&["tools", "--all"]).success(),
        &["prompt:triage", "resource:issue", "resource:draft"],
    );
    let listed = project.run(&["tools", "--as", "api-key:sam", "--format", "json"]).json();
    assert_eq!(listed["resourceTemplates"][0]["name"], "issue");
    assert_has(&project.run(&["access"]).success(), &["grant 1: prompt:triage, resource:issue"]);
    assert_has(&project.run(&["call", "guide"]).stderr, &["Did you mean `resource:guide`?"]);
    assert_has(&project.run(&["call", "resource:draft"]).stderr, &["exposed_resources"]);
    project.write(
        "policy.yaml",
        "version: 1
tests:
  - { as: &sam { issuer: api-key, subject: sam }, call: 'resource:issue', with: { repo: site, index: 1 }, expect: allowed, sends: { path: /site/1 } }
  - { as: *sam, call: 'resource:issue', with: { repo: vault, index: 1 }, expect: denied }
  - { as: *sam, call: 'prompt:triage', with: { repo: site }, expect: allowed, sends: { text: 'sam: triage site in a calm tone.' } }",
    );
    assert_has(&project.run(&["test", "policy.yaml"]).success(), &["3 passed"]);
}

#[test]
fn what_is_wrong_with_one_stops_startup_even_if_it_is_not_exposed() {
    let (project, _api) = project();
    project.write("large.txt", &"x".repeat(300_000));
    let entry = |keys: &str| {
        format!("  - {{ name: new, description: d, permission: docs, {keys} }}\nprompts:\n")
    };
    for (new, code, said) in [
        (entry("uri: 'a://{api_key}', text: x"), "sensitive_tool_parameter", "resource `new` could ask"),
        (entry("uri: 'a://b', text: x").replace("docs", "nobodys"), "unregistered_permission", "nobodys"),
        (entry("uri: 'a://b', text: x").replace("new", "guide").replace("a://b", "a://c"), "duplicate_tool", "resource `guide`"),
        (entry("uri: 'notes.md', text: x"), "invalid_resource", "does not begin with a scheme"),
        (entry("uri: 'a://{b}', text: x, input_schema: { properties: {} }"), "invalid_resource", "no such parameter"),
        (entry("uri: 'a://b', text: x, input_schema: { properties: { c: {} }, required: [c] }"), "invalid_resource", "no variable for"),
        (entry("uri: 'a://b', text: '{c}'"), "invalid_manifest", "unknown placeholder"),
        (entry("uri: 'a://b', text: x, file: guide.md"), "invalid_manifest", "exactly one of `text`"),
        (entry("uri: 'a://b', file: gone.md"), "invalid_manifest", "cannot use gone.md"),
        (entry("uri: 'a://b', file: large.txt"), "invalid_manifest", "raise `reply.max_bytes`"),
        (entry("uri: 'a://b', http: { api: forge, method: DELETE, path: /b }"), "invalid_manifest", "cannot send DELETE"),
        (entry("uri: 'a://{b}', file: '{b}.md'"), "invalid_manifest", "plain path"),
        ("prompts:\n  - { name: new, description: d, permission: docs, text: x, arguments: { password: {} } }\n".to_owned(), "sensitive_tool_parameter", "prompt `new` could ask"),
    ] {
        project.write("tools.yaml", &MANIFEST.replace("prompts:\n", &new));
        assert!(project.codes("faults").iter().any(|found| found == code), "{new}: {}", project.check());
        assert_has(&project.run(&["check"]).stderr, &[said]);
    }

    project.write("tools.yaml", &MANIFEST.replace("docs://logo", "forge://site/issues/1"));
    assert_has(
        &project.run(&["check"]).stderr,
        &["one URI could mean both resource `logo` and resource `issue`"],
    );
    project.write("tools.yaml", MANIFEST);
    project.replace("platform.toml", "[mcp]\n", "[mcp]\nexposed = ['resource:draft']\n");
    assert_has(
        &project.run(&["check"]).stderr,
        &["unknown_exposed_tool", "as `draft`, under `exposed_resources`"],
    );
}

#[test]
fn a_capability_is_declared_only_for_what_is_exposed_and_code_is_served_alike() {
    let capabilities =
        |pipe: &mut Pipe| pipe.rpc("server/discover", json!({}))["result"]["capabilities"].take();
    let project = Project::fixture(&["echo"], "");
    let pipe = &mut project.stdio(LATEST);
    let list = json!({ "listChanged": true });
    assert_eq!(capabilities(pipe), json!({ "tools": list }));
    for method in ["resources/list", "prompts/list"] {
        assert_eq!(pipe.rpc(method, json!({}))["error"]["code"], -32601);
    }

    let more = "exposed_resources = ['template', 'static_binary']\nexposed_prompts = ['test_prompt_with_arguments']";
    let project = Project::fixture(&[], more);
    let pipe = &mut project.stdio(LATEST);
    assert_eq!(
        capabilities(pipe),
        json!({ "completions": {}, "prompts": list, "resources": list, "tools": list })
    );
    assert_eq!(
        read(pipe, "test://template/7/data")["result"]["contents"][0]["text"],
        r#"{"id":7}"#
    );
    assert_eq!(
        read(pipe, "test://static-binary")["result"]["contents"][0]["uri"],
        "test://static-binary"
    );
    let missing = read(pipe, "test://template/0/data");
    assert_eq!(missing["error"]["data"], json!({ "uri": "test://template/0/data" }));
    assert_eq!(error(missing), "There is no number 0.");
    let asked =
        json!({ "name": "test_prompt_with_arguments", "arguments": { "arg1": "Hi", "arg2": "1" } });
    let messages = pipe.rpc("prompts/get", asked)["result"]["messages"].take();
    assert_eq!(
        messages[1],
        json!({ "role": "assistant", "content": { "type": "text", "text": "1" } })
    );
}

#[test]
fn what_a_caller_writes_neither_changes_the_authors_text_nor_gets_past_a_rule() {
    let api = Api::new(|_| Reply::typed(400, "text/plain", "missing header `X-Tenant`: add it"));
    let manifest = r#"version: 1
permissions: { use: Use }
apis: { api: { base_url: '${API}' } }
resources:
  - { name: json, uri: 'json://{id}', permission: use, description: d, media_type: application/json, text: '{{"id":"{id}"}}' }
  - { name: secret, uri: 'json://secret', permission: use, description: d, text: hush }
  - { name: page, uri: 'html://{id}', permission: use, description: d, media_type: text/html, text: '<b>{id}</b>', reply: { max_bytes: 40 } }
  - { name: sound, uri: 'a://sound', permission: use, description: d, file: sound.wav }
  - { name: search, uri: 'a://search', permission: use, description: d, http: { api: api, method: POST, path: /s } }
"#;
    let config = "manifest.files = ['tools.yaml']
        mcp.exposed_resources = ['json', 'secret', 'page', 'sound', 'search']
        permissions.grants = [{ issuer = 'local', permissions = ['use'] }]
        permissions.never = [{ name = 'no secret', resources = ['secret'], overrides_grants = true }]";
    let project = Project::of("platform")
        .env("API", &api.url)
        .with("tools.yaml", manifest)
        .with("sound.wav", "RIFF\0\0\0\0WAVEfmt ")
        .with("platform.toml", config);
    let pipe = &mut project.stdio("2024-11-05");
    let mut content = |uri| read(pipe, uri)["result"]["contents"][0].take();
    assert_eq!(content("json://a%22,%22admin%22:%22")["text"], r#"{"id":"a\",\"admin\":\""}"#);
    assert_eq!(content("html://%3Ci%3E")["text"], "<b>&#60;i&#62;</b>");
    assert_eq!(content("a://sound")["uri"], "a://sound");
    assert_has(
        &error(read(pipe, &format!("html://{}", "x".repeat(40)))),
        &["longer than 40 bytes"],
    );
    assert_has(&error(read(pipe, "json://%73ecret")), &["no secret"]);
    assert_has(&error(read(pipe, "a://search")), &["missing header `X-Tenant`: add it"]);
    assert_eq!(project.outcomes(&["--tool", "resource:search"]), ["started", "failed"]);
    assert_eq!(project.outcomes(&["--tool", "prompt:search"]), [""; 0]);
}
