//! The resources, prompts, completions and questions of other people's servers.

use serde_json::{Value, json};

use super::{everything_on_both_transports, imported};
use crate::{harness::*, interop::python};

/// Calls a tool that asks once, and answers with `content`.
fn answered(client: &mut Client, tool: &str, content: Value) -> String {
    let capabilities =
        json!({ "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} } });
    let mut params = json!({ "name": tool, "arguments": {}, "_meta": capabilities });
    let asked = client.rpc("tools/call", params.clone())["result"].take();
    let message = asked["inputRequests"]["relayed.0"]["params"]["message"].as_str();
    assert!(message.is_some_and(|message| message.starts_with("The server `s` asks: ")), "{asked}");
    params["requestState"] = asked["requestState"].clone();
    params["inputResponses"] = json!({ "relayed.0": { "action": "accept", "content": content } });
    ok(client.rpc("tools/call", params)["result"].take())
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn all_of_the_everything_server_passes_through_on_both_transports() {
    let (_listening, entries) = everything_on_both_transports();
    for entry in entries {
        let project = imported(Project::of("platform"), entry);
        let server = project.serve();
        let mut client = server.client();
        let mut list = |method: &str, key: &str| {
            client.rpc(method, json!({}))["result"][key].as_array().unwrap().clone()
        };
        let resources = list("resources/list", "resources");
        let counts = [
            resources.len(),
            list("resources/templates/list", "resourceTemplates").len(),
            list("prompts/list", "prompts").len(),
        ];
        assert_eq!(counts, [7, 2, 4]);

        let links = client.call("get-resource-links", json!({ "count": 2 }))["content"].take();
        let links = links.as_array().unwrap().iter().filter(|part| part["type"] == "resource_link");
        let uris = Vec::from_iter(resources.iter().chain(links).map(|one| one["uri"].clone()));
        assert_eq!(uris.len(), 9);
        for uri in uris {
            let read = client.rpc("resources/read", json!({ "uri": uri }));
            let contents = &read["result"]["contents"][0];
            assert!(
                contents["uri"] == uri
                    && (contents["text"].is_string() || contents["blob"].is_string()),
                "{read}"
            );
        }
        let prompt = client
            .rpc("prompts/get", json!({ "name": "args-prompt", "arguments": { "city": "Oslo" } }));
        assert_has(&prompt["result"]["messages"].to_string(), &["Oslo"]);
        let typed = json!({ "ref": { "type": "ref/prompt", "name": "completable-prompt" }, "argument": { "name": "department", "value": "E" } });
        assert_eq!(
            client.rpc("completion/complete", typed)["result"]["completion"]["values"],
            json!(["Engineering"])
        );
        assert_has(
            &answered(&mut client, "trigger-elicitation-request", json!({ "name": "Ann Example" })),
            &["Ann Example"],
        );
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn fastmcps_template_and_question_pass_through() {
    let mut fastmcp = Process::start(python("upstream.py"));
    let project =
        imported(Project::of("platform"), json!({ "type": "http", "url": fastmcp.line() }));
    for (revision, tool) in [(LATEST, "ask_in_rounds"), ("2025-11-25", "ask")] {
        project.replace("s.tools.json", LATEST, revision);
        let server = project.serve();
        let mut client = server.client();
        let read = client.rpc("resources/read", json!({ "uri": "notes://a/b%20c" }));
        assert_eq!(read["result"]["contents"][0]["text"], "The note a/b c", "{read}");
        assert_has(&answered(&mut client, tool, json!({ "value": "red" })), &["It is red."]);
    }
}
