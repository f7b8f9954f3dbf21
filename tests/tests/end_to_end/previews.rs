//! What an approver is shown of the object that a held call would act on.

use serde_json::{Value, json};

use crate::harness::*;

on_both_stores!(the_approver_sees_the_object_and_the_model_and_the_trail_never_do);

const TOOLS: &str = "version: 1
permissions: { read: Read, delete: Delete, approve: Approve }
labels: { untrusted: Text of outsiders, outside: Seen by outsiders }
apis:
  forge: { base_url: '${API}', reads: [], writes: [] }
tools:
  - name: get_issue
    description: Read an issue.
    permission: read
    reads: [untrusted]
    annotations: { read_only: true }
    input_schema: { properties: { repo: { type: string, default: other }, index: { type: integer } }, required: [index] }
    http: { api: forge, path: '/{repo}/{index}' }
    reply: { select: [title] }
  - name: delete_issue
    description: Delete an issue.
    permission: delete
    preview: get_issue
    input_schema: { properties: { repo: { type: string, default: site }, index: { type: integer }, why: { type: string } }, required: [index] }
    http: { api: forge, method: DELETE, path: '/{repo}/{index}' }
";

/// `sam` may read, and `tom` may not. `lee` approves.
pub(crate) fn forge(store: &Store) -> (Api, Project) {
    let api = Api::new(|request| match request.line.as_str() {
        "GET /site/404" => Reply::empty(404),
        "GET /site/7" => Reply::json(&json!({ "title": "long ".repeat(5000) })),
        "GET /site/8" => Reply::Never,
        line if line.starts_with("GET") => {
            Reply::json(&json!({ "title": "<b>Fix the door</b>", "body": "Not selected" }))
        }
        _ => Reply::empty(204),
    });
    let config = format!(
        "manifest.files = ['tools.yaml']\nmcp.exposed = ['get_issue', 'delete_issue']\naudit.store = '{}'\n[console]\n",
        store.address()
    );
    let project = Project::of("platform")
        .with("tools.yaml", TOOLS)
        .with("platform.toml", &config)
        .configured(&(api_key("sam", &["read"]) + &key_entry("tom", "tom")))
        .configured(&(key_entry("lee-in-person", "lee") + "console = true\n"))
        .configured(&grant("issuer = 'api-key'\nsubject = 'lee'", &["approve"]))
        .configured(&grant(
            "issuer = 'api-key'\neveryone = true\napproved_by = 'approve'",
            &["delete"],
        ))
        .env("API", &api.url);
    (api, project)
}

fn delete(server: &Server, name: &str, index: u32) -> Value {
    server.call_as(name, "delete_issue", json!({ "index": index, "why": "old" }))
}

fn card(server: &Server, result: Value) -> Page {
    server.person("lee").get(&format!("approvals/{}", held(result)))
}

fn the_approver_sees_the_object_and_the_model_and_the_trail_never_do(store: &Store) {
    let (api, project) = forge(store);
    let project = project
        .configured("[[permissions.flows]]\nname = 'f'\nfrom = ['untrusted']\nto = 'outside'\n");
    let [server, other] = [project.serve(), project.serve()];
    let answers = [delete(&server, "sam", 2), delete(&other, "sam", 2)];
    assert_eq!(
        Vec::from_iter(api.received().into_iter().map(|request| request.line)),
        ["GET /site/2"]
    );
    let page = card(&other, answers[0].clone());
    assert_has(&page.html, &["&lt;b&gt;Fix the door", "get_issue"]);
    assert_has(&page.text(), &["index=2", "repo=&quot;site"]);
    assert!(!page.html.contains("Not selected"));
    assert_has(&project.run(&["approvals", "list"]).success(), &["Fix the door"]);
    assert_eq!(project.run(&["callers", "list"]).success(), "", "it has left a mark");

    let id = held(answers[0].clone());
    server.person("lee").approve(&id);
    let ran = delete(&other, "sam", 2);
    assert_eq!(
        (ok(ran.clone()).as_str(), api.last().line.as_str()),
        ("HTTP 204 No Content", "DELETE /site/2?why=old")
    );
    let records = project.records(&["--correlation", &id]);
    assert!(
        records
            .iter()
            .any(|record| record["action"] == "tool.preview" && record["outcome"] == "succeeded")
    );
    let kept = store.texts("COALESCE(arguments, '') || details", "audit_holds");
    let elsewhere =
        json!([answers, ran, project.records(&[]), kept, server.process.log()]).to_string();
    assert!(!elsewhere.contains("Fix the door"), "{elsewhere}");
}

#[test]
fn a_repeat_that_loses_the_race_for_an_approval_is_held_with_a_preview() {
    let store = Store::sqlite();
    let (_api, project) = forge(&store);
    let server = project.serve();
    server.person("lee").approve(&held(delete(&server, "sam", 2)));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let mut sam = server.client_of("sam");
            scope.spawn(move || sam.call("delete_issue", json!({ "index": 2, "why": "old" })));
        }
    });
    assert_has(&project.run(&["approvals", "list"]).success(), &["Fix the door"]);
}

#[test]
fn it_is_erased_when_the_request_expires() {
    let store = Store::sqlite();
    let (_api, project) = forge(&store);
    project.replace("platform.toml", "[console]", "mcp.limits.approval_timeout = '3s'\n[console]");
    let server = project.serve();
    held(delete(&server, "sam", 2));
    let kept = || store.texts("COALESCE(arguments, '') || details", "audit_holds").concat();
    assert_has(&kept(), &["Fix the door"]);
    eventually(|| !kept().contains("Fix the door"));
}

#[test]
fn a_preview_that_fails_is_refused_or_is_long_says_so_and_the_call_is_still_held() {
    let store = Store::sqlite();
    let (api, project) = forge(&store);
    let project = project.configured(
        "[[permissions.never]]\nname = 'private'\ntools = ['get_issue']\nwhere = { index = 13 }\noverrides_grants = true
        [[permissions.budgets]]\nname = 'reads'\ntools = ['get_issue']\nlimit = 3\nwithin = '1h'\n",
    );
    let server = project.serve();
    for (name, index, words) in [
        ("tom", 2, "no preview: the caller lacks the permission"),
        ("sam", 13, "no preview: it was refused, with never: `private`"),
        ("sam", 404, "no preview: get_issue answered: HTTP 404"),
        ("sam", 7, "Only its first 16 KiB"),
        ("sam", 8, "The tool timed out after 10s"),
        ("sam", 9, "it was refused, with budget: `reads`"),
    ] {
        assert_has(&card(&server, delete(&server, name, index)).text(), &[words]);
    }
    assert_eq!(api.received().len(), 3);
}

#[test]
fn a_preview_that_could_change_something_or_never_run_stops_startup() {
    let store = Store::sqlite();
    for (file, old, new, words) in [
        ("tools.yaml", "preview: get_issue", "preview: get_isue", "no such tool is registered"),
        ("tools.yaml", "preview: get_issue", "preview: delete_issue", "before anybody has agreed"),
        ("tools.yaml", "read_only: true", "idempotent: true", "is not read-only"),
        (
            "tools.yaml",
            "reply: { select",
            "rename: { index: number }\n    reply: { select",
            "requires `number`",
        ),
        (
            "tools.yaml",
            "    reply: { select",
            "    fixed: { repo: other }\n    reply: { select",
            "has a `repo` of its own",
        ),
        (
            "tools.yaml",
            "preview: get_issue",
            "preview: get_issue\n    fixed: { repo: site }",
            "would not be given the fixed `repo`",
        ),
        ("platform.toml", "['get_issue', ", "[", "is not exposed"),
    ] {
        let (_api, project) = forge(&store);
        project.replace(file, old, new);
        assert_eq!(project.codes("faults"), ["invalid_preview"], "{new}");
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
}

#[test]
fn a_lock_with_a_preview_is_of_the_fifth_version_and_holds_it() {
    let store = Store::sqlite();
    let (_api, project) = forge(&store);
    project.run(&["lock"]).success();
    let lock: Value = project.read("platform.lock").parse().unwrap();
    assert_eq!(
        json!([lock["version"], lock["tools"]["delete_issue"]["preview"]]),
        json!([5, "get_issue"])
    );
    assert_eq!(project.codes("faults"), [""; 0]);
    project.replace("tools.yaml", "    preview: get_issue\n", "");
    assert_has(&project.run(&["check"]).stderr, &["`delete_issue` differs", "preview"]);
}

#[test]
fn a_held_call_of_the_fourth_version_opens() {
    let store = Store::sqlite();
    let (_api, project) = forge(&store);
    let _server = project.serve();
    store.execute(include_str!("fourth_holds.sql"));
    let listed = project.run(&["approvals", "list", "--format", "json"]).json();
    assert_eq!(
        json!([listed["arguments"], listed["preview"]["shown"]["text"]]),
        json!([{ "index": 2 }, "Fix the door"])
    );
}
