//! Tools that send a hand-written request.

use serde_json::{Value, json};

use crate::harness::*;

fn project(api: &Api, settings: &str, tool: &str) -> Project {
    Project::manifest(&format!(
        "apis: {{ a: {{ base_url: '{}/v1/', {settings} }} }}
tools: [{{ name: t, description: d, permission: use, input_schema: {{ properties: {{ id: {{}}, q: {{}} }} }}, {tool} }}]",
        api.url
    ))
}

fn answer(reply: impl Fn() -> Reply + Send + Sync + 'static, more: &str) -> Value {
    let api = Api::new(move |_| reply());
    project(
        &api,
        "headers: { X-Key: 'se/cr\"et' }",
        &format!("http: {{ api: a, path: /x }}, {more}"),
    )
    .call("t", json!({}))
}

#[test]
fn arguments_go_where_the_method_or_the_lists_say() {
    let api = Api::silent();
    for (http, line, body) in [
        ("path: '/x/{id}'", "GET /v1/x/7?q=a%20%26b&q=c", ""),
        ("method: delete, path: '/x?v=1'", "DELETE /v1/x?v=1&id=7&q=a%20%26b&q=c", ""),
        ("method: POST, path: '/x/{id}'", "POST /v1/x/7", r#"{"q":["a &b","c"]}"#),
        ("method: PUT, path: /x, query: [id]", "PUT /v1/x?id=7", r#"{"q":["a &b","c"]}"#),
        ("method: DELETE, path: /x, body: [q]", "DELETE /v1/x?id=7", r#"{"q":["a &b","c"]}"#),
    ] {
        let result = project(&api, "", &format!("http: {{ api: a, {http} }}"))
            .call("t", json!({ "id": 7, "q": ["a &b", "c"] }));
        assert_eq!(
            [ok(result), api.last().line, api.last().body],
            ["HTTP 204 No Content", line, body]
        );
    }
}

#[test]
fn a_path_value_cannot_reach_another_url() {
    let api = Api::silent();
    let [plain, nested] = ["", "slashes: [id]"]
        .map(|more| project(&api, "", &format!("http: {{ api: a, path: '/x/{{id}}/y', {more} }}")));
    for value in ["", ".", "..", "../x", "a/../b", "a/./b", "a//b", "/a", "a/", "..\\x"] {
        assert!(
            [&plain, &nested]
                .iter()
                .all(|project| refused(project.call("t", json!({ "id": value })))
                    .contains("`id` must not")),
            "{value}"
        );
    }
    refused(plain.call("t", json!({ "id": "a/b" })));
    refused(plain.call("t", json!({})));
    assert!(api.received().is_empty());
    ok(plain.call("t", json!({ "id": "a?b#c%2F @é" })));
    assert_eq!(api.last().line, "GET /v1/x/a%3Fb%23c%252F%20%40%C3%A9/y");
    ok(nested.call("t", json!({ "id": "a/%2e%2e/b c" })));
    assert_eq!(api.last().line, "GET /v1/x/a/%252e%252e/b%20c/y");
}

#[test]
fn what_the_server_fills_the_caller_cannot() {
    let api = Api::silent();
    let settings = "fixed: { id: 9 }, headers: { Sudo: '{caller.subject}' }, query: { sig: s }";
    let project =
        project(&api, settings, "http: { api: a, path: '/x/{id}' }, fixed: { kind: issue }");
    project.replace("tools.yaml", "input_schema: {", "input_schema: { additionalProperties: true,");
    assert_eq!(project.tool("t")["inputSchema"]["properties"], json!({ "q": {} }));
    for smuggled in [
        json!({ "id": 1 }),
        json!({ "KIND": "pr" }),
        json!({ "sig": "x" }),
        json!({ "q": { "kind[]": "pr" } }),
        json!({ "q": { "sig": "x" } }),
    ] {
        refused(project.call("t", smuggled));
    }
    ok(project.call("t", json!({ "extra": 1 })));
    assert_eq!(api.received().len(), 1);
    assert_eq!(
        [&api.last().line, &api.last().headers["sudo"]],
        ["GET /v1/x/9?kind=issue&extra=1&sig=s", "local"]
    );

    let spaced = project.configured(&api_key(" admin", &["use"]));
    assert_has(
        &refused(spaced.serve().client().bearer("key-of- admin").call("t", json!({}))),
        &["cannot be sent in a header"],
    );
}

#[test]
fn shaping_reaches_behind_references_and_combinators() {
    let api = Api::silent();
    let project = project(
        &api,
        "",
        "http: { api: a, method: POST, path: /x }, omit: [password], rename: { n: count }, narrow: { n: { maximum: 5 } }",
    );
    let behind = "allOf: [{ $ref: '#/$defs/more' }], $defs: { more: { properties: { password: {}, n: { type: integer } }, required: [password, n] } },";
    project.replace("tools.yaml", "input_schema: {", &format!("input_schema: {{ {behind}"));
    for arguments in [
        json!({}),
        json!({ "count": 6 }),
        json!({ "count": "x" }),
        json!({ "n": 1 }),
        json!({ "count": 1, "password": "x" }),
    ] {
        refused(project.call("t", arguments));
    }
    ok(project.call("t", json!({ "count": 5 })));
    assert_eq!(api.last().json(), json!({ "n": 5 }));
}

#[test]
fn replies_follow_their_real_content_type() {
    let typed = |media_type: &'static str, body: &'static [u8]| {
        answer(move || Reply::typed(200, media_type, body), "")
    };
    let object = typed("application/problem+json; charset=utf-8", b"{ \"a\": 1.10 }");
    assert_eq!(
        (&object["structuredContent"], ok(object.clone())),
        (&json!({ "a": 1.1 }), "{ \"a\": 1.10 }".into())
    );
    assert_eq!(
        typed("text/plain", b"{\"a\": 1}\r\n"),
        json!({ "content": [{ "type": "text", "text": "{\"a\": 1}\r\n" }], "isError": false })
    );
    assert_eq!(typed("application/json", b"[1]").get("structuredContent"), None);
    assert_eq!(ok(typed("application/json", b"{broken")), "{broken");
    assert_eq!(
        typed("image/png", b"\x89PNG")["content"],
        json!([{ "type": "image", "data": "iVBORw==", "mimeType": "image/png" }])
    );
    assert_eq!(typed("application/pdf", b"\xff")["content"][0]["resource"]["blob"], "/w==");
    assert_eq!(
        refused(answer(|| Reply::typed(422, "text/plain", "no title"), "")),
        "HTTP 422 Unprocessable Entity\nno title"
    );
    assert_has(
        &refused(answer(|| Reply::typed(200, "image/png", [0x89; 99]), "reply: { max_bytes: 9 }")),
        &["cannot be cut"],
    );
}

#[test]
fn select_keeps_fields_through_arrays_and_applies_before_the_cut() {
    let issues =
        json!([{ "n": 1, "body": "x".repeat(999), "labels": [{ "name": "bug", "id": 1 }] }])
            .to_string();
    let reply = move || {
        Reply::Whole(
            200,
            "Content-Type: application/json\r\nX-Total-Count: 41\r\nX-Other: no\r\n".into(),
            issues.clone().into(),
        )
    };
    let result = answer(
        reply,
        "reply: { select: [n, labels.name, absent], headers: [X-Total-Count], max_bytes: 99 }",
    );
    assert_eq!(ok(result), "[{\"n\":1,\"labels\":[{\"name\":\"bug\"}]}]\nX-Total-Count: 41");
    assert_has(
        &refused(answer(
            || Reply::typed(200, "application/json", "{\"private\": 1"),
            "reply: { select: [n] }",
        )),
        &["not JSON"],
    );
}

#[test]
fn a_secret_is_masked_however_it_comes_back() {
    for (status, media_type, body) in [
        (200, "text/plain", "was se/cr\"et and se%2Fcr%22et"),
        (200, "application/json", r#"{"se/cr\"et": ["\u0073e\/cr\"et"]}"#),
        (200, "application/x-ndjson", r#"{"a": "se\u002Fcr\u0022et"} {}"#),
        (200, "application/json", r#"{"a": "se/cr\"et", "a": 1}"#),
        (401, "application/json", r#"{"error": "\u0073e\/cr\"et"}"#),
    ] {
        let result = answer(move || Reply::typed(status, media_type, body), "").to_string();
        assert!(
            result.contains("[redacted]") && !result.contains("cr\\") && !result.contains("cr%"),
            "{result}"
        );
    }
}

#[test]
fn redirects_stay_on_the_origin_and_nothing_is_retried() {
    let elsewhere = Api::silent();
    let away = elsewhere.url.clone();
    let api = Api::new(move |request| match request.line.rsplit('/').next().unwrap() {
        "near" => Reply::Whole(307, "Location: /v1/end\r\n".into(), vec![]),
        "loop" => Reply::Whole(302, "Location: /v1/loop\r\n".into(), vec![]),
        "away" => Reply::Whole(302, format!("Location: {away}/x\r\n"), vec![]),
        "moved" => Reply::Whole(301, "Location: /v1/end\r\n".into(), vec![]),
        "end" => Reply::empty(200),
        _ => Reply::empty(503),
    });
    let project = project(&api, "", "http: { api: a, path: '/{id}' }");
    refused(project.call("t", json!({ "id": "busy" })));
    assert_eq!(api.received().len(), 1);
    assert_eq!(ok(project.call("t", json!({ "id": "near" }))), "HTTP 200 OK");
    for id in ["away", "loop"] {
        assert_has(&refused(project.call("t", json!({ "id": id }))), &["not followed"]);
    }
    assert!(elsewhere.received().is_empty());
    ok(project.call("t", json!({ "id": "moved" })));
    project.replace("tools.yaml", "api: a,", "api: a, method: POST,");
    assert_has(&refused(project.call("t", json!({ "id": "moved" }))), &["not followed"]);
}

#[test]
fn neither_a_default_nor_an_empty_value_gets_round_narrow() {
    let api = Api::silent();
    let project = project(
        &api,
        "",
        "http: { api: a, path: /x }, narrow: { id: { maximum: 10 }, q: { items: { enum: [site] }, default: [site] } }",
    );
    project.replace("tools.yaml", "id: {}", "id: { default: 100 }");
    assert_has(&refused(project.call("t", json!({}))), &["`id` is required"]);
    for arguments in
        [json!({ "id": 1 }), json!({ "id": 1, "q": [] }), json!({ "id": 1, "q": null })]
    {
        ok(project.call("t", arguments));
        assert_eq!(api.last().line, "GET /v1/x?id=1&q=site");
    }
    project.replace("tools.yaml", "enum:", "enums:");
    assert_eq!(project.codes("faults"), ["invalid_manifest"]);
}

#[test]
fn omitting_a_parameter_rules_out_the_cases_that_need_it() {
    let api = Api::silent();
    let project = project(&api, "", "http: { api: a, path: /x }, omit: [q]");
    project.replace("tools.yaml", "input_schema: {", "input_schema: { oneOf: [{ required: [id] }, { required: [q] }], not: { required: [id, q] },");
    ok(project.call("t", json!({ "id": 1 })));
    refused(project.call("t", json!({})));
}

#[test]
fn secrets_in_a_base_url_are_masked_too() {
    let api = Api::new(|request| {
        Reply::typed(
            404,
            "text/plain",
            format!("{} {}", request.line, request.headers["authorization"]),
        )
    });
    let project = project(&api, "", "http: { api: a, path: /x }").env("BOT_TOKEN", "abc==");
    project.replace("tools.yaml", "/v1/", "/bot${BOT_TOKEN}");
    project.replace("tools.yaml", "http://", "http://user:hunter22@");
    assert_eq!(
        refused(project.call("t", json!({}))),
        "HTTP 404 Not Found\nGET /bot[redacted]/x Basic [redacted]"
    );
}
