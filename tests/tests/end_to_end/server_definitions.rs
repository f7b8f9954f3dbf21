//! A flaw in one tool of a server, or in one part of a result, costs that and never the rest.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::*;

/// It lists these tools. A call is answered with its argument `result`, or else with what was called.
fn listing(tools: Value) -> (Api, Arc<Mutex<Value>>) {
    let tools = Arc::new(Mutex::new(tools));
    let current = tools.clone();
    let api = Api::mcp(move |request| {
        let params = &request.message()["params"];
        let result = match params["arguments"].get("result") {
            _ if request.is("tools/list") => json!({ "tools": *current.lock().unwrap() }),
            _ if !request.is("tools/call") => return None,
            Some(result) => result.clone(),
            None => json!({ "content": [{ "type": "text", "text": params.to_string() }] }),
        };
        Some(Reply::json(&request.answered_with(result)))
    });
    (api, tools)
}

fn named(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object", "properties": { "result": {} } } })
}

fn pinned_names(project: &Project) -> String {
    let pin: Value = serde_json::from_str(&project.read("s.json")).unwrap();
    pin["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn every_page_is_read_however_the_cursor_goes() {
    /// The cursor that asks for it, or `-` for none; its tool; and the next cursor.
    type Page = (&'static str, &'static str, Option<&'static str>);
    let cases: [(&[Page], &str); 5] = [
        (&[("-", "t", Some("")), ("", "u", None)], "tu"),
        (&[("-", "t", Some("")), ("", "t", Some(""))], "t"),
        (&[("-", "t", Some("2")), ("2", "u", Some("")), ("", "t", Some("2"))], "tu"),
        (&[("-", "t", Some(""))], "t"),
        (&[("-", "t", Some("2")), ("2", "u", Some("2"))], "tu"),
    ];
    for (index, (pages, expected)) in cases.into_iter().enumerate() {
        let api = Api::mcp(move |request| {
            let message = Some(request.message()).filter(|_| request.is("tools/list"))?;
            let cursor = message["params"]["cursor"].as_str().unwrap_or("-");
            Some(Reply::json(&match pages.iter().find(|page| page.0 == cursor) {
                Some((_, tool, next)) => {
                    request.answered_with(json!({ "tools": [named(tool)], "nextCursor": next }))
                }
                None => {
                    json!({ "jsonrpc": "2.0", "id": message["id"], "error": { "code": -32602, "message": "No" } })
                }
            }))
        });
        let project = Project::in_front_of(&api.url, "", &["t"]);
        assert_eq!(pinned_names(&project), expected);
        assert_eq!(project.run(&["pin"]).stderr.contains("leads back"), index == 4);
        assert_eq!(ok(project.call("t", json!({}))), "done");
    }
}

#[test]
fn a_slow_list_is_waited_for() {
    let api = Api::mcp(|request| {
        if request.is("tools/list") && request.headers["mcp-session-id"] != "0" {
            std::thread::sleep(Duration::from_secs(14));
        }
        None
    });
    assert_eq!(ok(Project::in_front_of(&api.url, "", &["t"]).call("t", json!({}))), "done");
}

#[test]
fn each_tool_that_can_be_used_is_imported_and_calls_its_own() {
    let old = json!({
        "$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "required": ["n"],
        "properties": { "n": { "type": "integer", "minimum": 0, "exclusiveMinimum": true, "default": 3 } },
    });
    let (api, _) = listing(json!([
        named("a.b"), named("a_b"), named("a_b_2"), named("天気"), named("検索"), { "name": "bare" }, { "title": "No name" },
        { "name": "old", "inputSchema": old }, named("twice"), { "name": "twice" },
        { "name": "six", "inputSchema": { "$schema": "http://json-schema.org/draft-06/schema#", "required": null } },
        { "name": "broken", "inputSchema": { "type": "object", "properties": { "a": { "type": "text" } } } },
    ]));
    let file = json!({ "mcpServers": { "s": { "url": api.url } } });
    let project = Project::of("platform").with("client.json", &file.to_string());
    let printed =
        project.run(&["import", "--servers", "client.json", "--out", "tools.json"]).success();
    assert_has(
        &printed,
        &["Wrote 8 tools", "has no `name`", "are called `twice`", "tool `broken`"],
    );

    let draft: Value = serde_json::from_str(&project.read("tools.json")).unwrap();
    let tools = draft["tools"].as_array().unwrap();
    let names = Value::from_iter(tools.iter().map(|tool| tool["name"].clone()));
    assert_eq!(
        names,
        json!(["a_b_3", "a_b", "a_b_2", "bare", "old", "six", "s_bc79d8", "s_1b6b1a"])
    );
    assert_eq!(tools[6]["title"], "天気");
    let grant = grant("issuer = 'anonymous'", &["s.write"]);
    project.write(
        "platform.toml",
        &format!("[manifest]\nfiles = ['tools.json']\n[mcp]\nexposed = {names}\n{grant}"),
    );
    let server = project.serve();
    let mut client = server.client();
    for tool in tools {
        let called: Value =
            serde_json::from_str(&ok(client.call(tool["name"].as_str().unwrap(), json!({}))))
                .unwrap();
        assert_eq!(called["name"], tool["mcp"]["tool"]);
    }
    assert_has(&ok(client.call("old", json!({}))), &[r#"{"n":3}"#]);
    assert_has(&refused(client.call("old", json!({ "n": 0 }))), &["Invalid arguments"]);
}

#[test]
fn a_change_that_the_model_would_not_see_holds_no_call_back() {
    let tool = |words: &str, order: [&str; 2], kind: &str| {
        let properties =
            json!({ "a": { "description": words }, "b": { "type": kind, "enum": order } });
        let schema = json!({ "type": "object", "properties": properties, "required": order });
        json!([{ "name": "t", "description": words, "inputSchema": schema }])
    };
    let (api, tools) = listing(tool("Old", ["a", "b"], "string"));
    let project = Project::in_front_of(&api.url, "", &["t"]);
    let (pinned, arguments) = (project.read("s.json"), json!({ "a": 1, "b": "a" }));
    *tools.lock().unwrap() = tool("Old", ["b", "a"], "string");
    ok(project.call("t", arguments.clone()));
    assert_has(&project.run(&["pin"]).success(), &["with no change"]);
    assert_eq!(project.read("s.json"), pinned);

    *tools.lock().unwrap() = tool("New", ["b", "a"], "string");
    for own in ["description: Ours,", "narrow: { a: { description: Ours } },"] {
        assert_has(&refused(project.call("t", arguments.clone())), &["has changed"]);
        project.replace("tools.yaml", "name: t,", &format!("name: t, {own}"));
    }
    ok(project.call("t", arguments.clone()));
    *tools.lock().unwrap() = tool("New", ["b", "a"], "integer");
    assert_has(&refused(project.call("t", arguments)), &["has changed"]);
}

#[test]
fn what_is_sound_in_a_result_is_passed_on() {
    let mut tool = named("t");
    tool["outputSchema"] =
        json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    let (api, _) = listing(json!([tool]));
    let project = Project::in_front_of(&api.url, "", &["t"]);
    let server = project.serve();
    let answer = |result: Value| server.client().call("t", json!({ "result": result }));
    let part = |text: &str| json!({ "type": "text", "text": text });

    assert_eq!(ok(answer(json!({ "isError": false }))), "");
    assert_eq!(refused(answer(json!({ "content": [part("No")], "isError": "true" }))), "No");
    assert_eq!(ok(answer(json!({ "content": [part("Plain")] }))), "Plain");
    assert_eq!(
        answer(json!({ "content": [part(r#"{"n":1}"#)] }))["structuredContent"],
        json!({ "n": 1 })
    );
    let breaking = answer(json!({ "content": [part("Kept")], "structuredContent": { "n": "x" } }));
    assert_eq!(breaking.get("structuredContent"), None);
    assert_has(&ok(breaking), &["Kept\n[The structured content is left out"]);
    let odd = json!({ "type": "text", "text": "Kept", "annotations": { "audience": ["robot"] } });
    assert_eq!(
        ok(answer(json!({ "content": [{ "type": "image" }, odd, { "type": "video" }] }))),
        "[A part of the reply is left out: it is not valid MCP.]\nKept\n[A part of the reply is left out: it is not valid MCP.]"
    );

    // What the operator has promised still holds.
    project.replace("tools.yaml", "name: t,", "name: t, output_schema: { type: object },");
    let plain = json!({ "result": { "content": [part("Plain")] } });
    assert_has(&refused(project.call("t", plain)), &["breaks its output schema"]);
}

#[test]
fn images_have_a_bound_of_their_own() {
    let png = [&b"\x89PNG"[..], &[0; 300_000]].concat();
    let image =
        json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(&png) });
    let mut tool = named("t");
    tool["outputSchema"] = json!({ "type": "object" });
    let (server, _) = listing(json!([tool]));
    let api = Api::new(move |_| Reply::typed(200, "image/png", png.clone()));
    let project = Project::in_front_of(&server.url, "", &["t"]);
    let of_api = format!(
        "apis: {{ a: {{ base_url: '{}' }} }}\ntools: [{{ name: get, description: d, permission: use, http: {{ api: a, path: / }} }}, ",
        api.url
    );
    project.replace("tools.yaml", "tools: [", &of_api);
    project.replace("platform.toml", "exposed = [", "exposed = ['get', ");

    let long = json!({ "type": "text", "text": "x".repeat(300_000) });
    let sent = json!({ "content": [long, image, image], "structuredContent": { "shot": image } });
    let served = project.serve();
    let result = served.client().call("t", json!({ "result": sent }));
    assert!(
        result["content"][2] == image && result["structuredContent"] == sent["structuredContent"]
    );
    assert!(served.client().call("get", json!({}))["content"][0] == image);

    project.replace(
        "tools.yaml",
        "pinned: s.json,",
        "pinned: s.json, reply: { max_media_bytes: 400000 }",
    );
    let result =
        project.serve().client().call("t", json!({ "result": { "content": [image, image] } }));
    assert!(result["content"][0] == image);
    assert_has(&ok(result), &["left out: it is larger than"]);
}
