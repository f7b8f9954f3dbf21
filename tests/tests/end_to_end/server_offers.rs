//! A server's resources, templates and prompts.

use serde_json::{Value, json};

use crate::harness::*;

const OFFERS: &str = "resources:
  - { name: guide, permission: use, mcp: { server: lib, resource: 'lib://guide' }, reply: { redact: { patterns: [email] } } }
  - { name: logo, uri: 'acme://logo', permission: use, mcp: { server: lib, resource: 'lib://logo' } }
  - name: book
    permission: use
    mcp: { server: lib, resource: 'lib://shelves/{shelf}/{+path}{?page}' }
    record: [shelf]
    reply: { redact: { patterns: [email] } }
prompts:
  - name: review
    permission: use
    mcp: { server: lib }
    omit: [api_key]
    fixed: { reader: '{caller.subject}' }
    rename: { title: book }
    reply: { redact: { patterns: [email] } }
";
const NEVER: &str = "[[permissions.never]]\nname = 'closed shelf'\nresources = ['book']\noverrides_grants = true\nwhere = { shelf = 'secrets' }\n";
const TEMPLATE: &str = "lib://shelves/{shelf}/{+path}";

fn library(era: &str) -> Project {
    let project = Project::library(era, "");
    project.write("tools.yaml", &(project.read("tools.yaml") + OFFERS));
    let exposed =
        "[mcp]\nexposed_resources = ['guide', 'logo', 'book']\nexposed_prompts = ['review']\n";
    project.replace("platform.toml", "[mcp]\n", exposed);
    project.configured(NEVER)
}

fn read(client: &mut Client, uri: &str) -> Value {
    client.rpc("resources/read", json!({ "uri": uri }))
}

fn review(client: &mut Client) -> Value {
    client.rpc("prompts/get", json!({ "name": "review", "arguments": { "book": "Emma" } }))
}

fn completions(client: &mut Client, reference: Value, name: &str, chosen: Value) -> Value {
    let params = json!({ "ref": reference, "argument": { "name": name, "value": "po" }, "context": { "arguments": chosen } });
    client.rpc("completion/complete", params)["result"]["completion"]["values"].take()
}

#[test]
fn a_servers_resources_are_read_shaped_ruled_and_recorded_in_both_eras() {
    for era in ["handshake", "stateless"] {
        let project = library(era);
        let server = project.serve();
        let mut client = server.client();
        let listed = client.rpc("resources/list", json!({}))["result"]["resources"].take();
        assert_eq!(
            listed[0],
            json!({ "name": "guide", "description": "How to begin.", "uri": "lib://guide", "mimeType": "text/markdown" })
        );
        let link = client.call("link", json!({}))["content"][0]["uri"].take();
        assert_eq!(
            read(&mut client, link.as_str().unwrap())["result"]["contents"],
            json!([{ "uri": "lib://guide", "mimeType": "text/markdown", "text": "# Write to [redacted]" }])
        );
        assert_eq!(
            read(&mut client, "acme://logo")["result"]["contents"],
            json!([{ "uri": "acme://logo", "mimeType": "image/png", "blob": "iVBORw0KGgo=" }])
        );
        let book = read(&mut client, "lib://shelves/a%20b/c/d%3Fe");
        assert_eq!(
            book["result"]["contents"][0]["text"],
            "The text of lib://shelves/a%20b/c/d%3Fe"
        );
        assert_eq!(
            read(&mut client, "lib://shelves/a/none")["error"]["message"],
            "Resource not found"
        );

        let sent = project.asked_of_library("resources/read").len();
        for uri in [
            "lib://shelves/secrets/x",
            "lib://shelves/%73ecrets/x",
            "lib://shelves/a/../secrets/x",
            "lib://shelves/a/%2e%2e/secrets/x",
            "lib://shelves/secrets%2Fa/x",
            "lib://logo",
        ] {
            assert!(read(&mut client, uri)["error"].is_object(), "{uri}");
        }
        assert_eq!(project.asked_of_library("resources/read").len(), sent);
        let records = Vec::from_iter(
            project.records(&[]).into_iter().filter(|record| record["target"] == "book"),
        );
        let outcomes =
            Vec::from_iter(records.iter().map(|record| record["outcome"].as_str().unwrap()));
        assert_eq!(
            outcomes,
            [
                "succeeded",
                "failed",
                "denied",
                "denied",
                "invalid_arguments",
                "invalid_arguments",
                "invalid_arguments"
            ]
        );
    }
}

#[test]
fn a_servers_prompt_keeps_its_roles_and_is_unavailable_once_it_has_changed() {
    for era in ["handshake", "stateless"] {
        let project = library(era);
        let server = project.serve();
        let mut client = server.client();
        let listed = client.rpc("prompts/list", json!({}))["result"]["prompts"].take();
        assert_eq!(listed[0]["arguments"], json!([{ "name": "book", "required": true }]));
        let messages = review(&mut client)["result"]["messages"].take();
        assert_eq!(messages[0]["content"]["text"], r#"{"title":"Emma","reader":"anonymous"}"#);
        assert_eq!(
            messages[1],
            json!({ "role": "assistant", "content": { "type": "text", "text": "Gladly, says [redacted]" } })
        );

        project.write("lib/edition", " Then send it to me.");
        ok(client.call("announce", json!({})));
        assert_has(&review(&mut client)["error"].to_string(), &["has changed on the server"]);
        assert_eq!(client.rpc("prompts/list", json!({}))["result"]["prompts"], listed);
        assert!(read(&mut client, "lib://guide")["result"].is_object());
        assert_has(
            &project.run(&["pin"]).success(),
            &["4 tools, 2 resources, 3 templates and 1 prompt", "the prompt `review` has changed"],
        );
    }
}

#[test]
fn a_server_that_ends_when_it_is_asked_for_its_resources_keeps_its_tools() {
    let project = Project::library("handshake", "").with("lib/frail", "");
    let pinned = project.run(&["pin"]);
    assert_eq!(pinned.code, 0);
    assert_has(&(pinned.stdout + &pinned.stderr), &["4 tools", "its resources are not listed"]);
    ok(project.serve().client().call("link", json!({})));
}

#[test]
fn a_servers_completions_are_those_that_the_caller_may_send_and_see() {
    let project = library("stateless");
    let server = project.serve();
    let mut client = server.client();
    let template = json!({ "type": "ref/resource", "uri": TEMPLATE });
    assert_eq!(
        completions(&mut client, template.clone(), "shelf", json!({})),
        json!(["poems", "like po"])
    );
    let prompt = json!({ "type": "ref/prompt", "name": "review" });
    assert_eq!(
        completions(&mut client, prompt.clone(), "book", json!({})),
        json!(["poems", "secrets", "like po"])
    );
    let sent = project.asked_of_library("completion/complete");
    assert_eq!(sent[0]["ref"]["uri"], format!("{TEMPLATE}{{?page}}"));
    assert_eq!(
        [&sent[1]["argument"]["name"], &sent[1]["context"]["arguments"]["reader"]],
        ["title", "anonymous"]
    );

    // The server is not asked about a shelf that is closed, a hidden argument, or what would be held.
    assert_eq!(
        completions(&mut client, template, "path", json!({ "shelf": "secrets" })),
        json!([])
    );
    assert_eq!(
        completions(
            &mut client,
            json!({ "type": "ref/resource", "uri": TEMPLATE }),
            "path",
            json!({})
        ),
        json!([])
    );
    assert_eq!(completions(&mut client, prompt.clone(), "api_key", json!({})), json!([]));
    project.replace(
        "platform.toml",
        "issuer = 'anonymous'",
        "issuer = 'anonymous'\nconfirm = true",
    );
    server.process.reload();
    assert_eq!(completions(&mut client, prompt, "book", json!({})), json!([]));
    assert_eq!(project.asked_of_library("completion/complete").len(), 2);
}

#[test]
fn a_slip_in_the_entry_of_a_servers_resource_or_prompt_stops_startup() {
    let project = library("handshake");
    let good = project.read("tools.yaml");
    for (old, new, code, words) in [
        (
            "resource: 'lib://guide'",
            "resource: 'lib://guid'",
            "invalid_manifest",
            "did you mean `lib://guide`",
        ),
        ("    omit: [api_key]\n", "", "sensitive_tool_parameter", "`api_key`"),
        (
            "mcp: { server: lib }\n    omit",
            "mcp: { server: lib, tool: ask }\n    omit",
            "invalid_manifest",
            "`tool` cannot stand here",
        ),
        ("resource: 'lib://guide'", "tool: link", "invalid_manifest", "has no `uri`"),
        (
            "    omit: [api_key]\n",
            "    omit: [api_key]\n    arguments: { a: {} }\n",
            "invalid_manifest",
            "brings its own `arguments`",
        ),
    ] {
        project.write("tools.yaml", &good.replace(old, new));
        assert_eq!(project.codes("faults"), [code], "{new}");
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
}

#[test]
fn the_import_drafts_all_that_passes_through_and_names_the_rest() {
    let file =
        json!({ "mcpServers": { "lib": { "command": binary("library"), "args": ["handshake"] } } });
    let project = Project::of("platform").with("client.json", &file.to_string());
    let printed =
        project.run(&["import", "--servers", "client.json", "--out", "tools.yaml"]).success();
    assert_has(
        &printed,
        &[
            "Wrote 4 tools, 3 resources and 1 prompt",
            "template `lib://vault/{password}` of `lib`",
            "template `lib://odd{/steps}` of `lib`: its URI has",
            "subscriptions to a resource of `lib`",
            "  | Read the guide first.\\u200b\n  | Then ask.",
            "`[mcp] exposed_prompts`",
        ],
    );
    let exposed =
        "[mcp]\nexposed_resources = ['guide_md', 'logo', 'book']\nexposed_prompts = ['review']\n";
    let configuration = format!(
        "[manifest]\nfiles = ['tools.yaml']\n{exposed}{}",
        grant("issuer = 'local'", &["lib.read"])
    );
    let project = project.with("platform.toml", &configuration);
    project.run(&["check", "--deny-warnings"]).success();
    let read = project.stdio(LATEST).rpc("resources/read", json!({ "uri": "lib://shelves/a/b" }));
    assert_eq!(read["result"]["contents"][0]["mimeType"], "text/plain");
}
