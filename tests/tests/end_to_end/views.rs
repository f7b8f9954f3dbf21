//! `[mcp.views]`, and the search in one.

use serde_json::{Value, json};

use crate::{harness::*, oauth::*};

const VIEWS: &str = "
[mcp.views.reading]
tools = ['read_issue', 'find_customer']
resources = ['notes']
instructions = 'Only read.'

[mcp.views.writing]
tools = ['comment', 'refund']

[mcp.views.all]
search = true
";

const FORGE: &str = "tools:
  - { name: listIssues, description: Show what is open., permission: use, command: { program: echo } }
  - { name: triage, description: Sort the issues of a week., permission: use, command: { program: echo } }
  - name: comment
    description: Write a remark.
    permission: use
    input_schema: { properties: { issue: { type: integer }, repo: { type: string } }, required: [repo] }
    record: [repo]
    command: { program: echo, args: ['{repo}'] }
  - { name: delete_branch, description: Remove it., permission: use, command: { program: echo } }
";

/// The forge, in which `comment` has a permission of its own, `write`, for rules on its parameters.
fn forge_with_rules(configuration: &str) -> Project {
    let project = Project::manifest(&FORGE.replace("permission: use\n", "permission: write\n"));
    project.replace("tools.yaml", "{ use: Use }", "{ use: Use, write: Write }");
    project.configured(configuration)
}

fn through(server: &Server, view: &str, name: &str) -> Client {
    Client::new(server.url(&format!("/mcp/{view}")), LATEST).bearer(&format!("key-of-{name}"))
}

fn found(client: &mut Client, query: &str) -> Vec<Value> {
    let result = client.call("find_tools", json!({ "query": query }));
    result["structuredContent"]["tools"].as_array().unwrap_or_else(|| panic!("{result}")).clone()
}

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn a_view_narrows_and_never_grants() {
    let store = Store::sqlite();
    let shop = Shop::new(&store, &(api_key("other", &["finance"]) + VIEWS));
    let server = shop.project.serve();
    for era in ERAS {
        let mut sam = through(&server, "reading", "sam").era(era);
        assert_eq!(sam.names(), ["find_customer", "read_issue"]);
        ok(sam.call("read_issue", json!({})));
        assert_eq!(
            sam.reply_to_call("comment", json!({})),
            sam.reply_to_call("nothing", json!({}))
        );
        assert!(sam.rpc("resources/read", json!({ "uri": "shop://notes" }))["result"].is_object());
    }
    let mut writer = through(&server, "writing", "sam");
    assert_eq!(writer.rpc("resources/list", json!({}))["result"]["resources"], json!([]));
    assert!(writer.rpc("resources/read", json!({ "uri": "shop://notes" }))["error"].is_object());
    assert_eq!(
        writer.reply_to_call("find_tools", json!({ "query": "issue" }))["error"]["message"],
        "Unknown tool"
    );
    assert_eq!(
        through(&server, "reading", "sam").rpc("server/discover", json!({}))["result"]["instructions"],
        "Only read."
    );

    let mut other = through(&server, "reading", "other");
    assert_eq!(other.names(), [""; 0]);
    assert_eq!(other.reply_to_call("read_issue", json!({}))["error"]["message"], "Unknown tool");
    assert_eq!(
        [through(&server, "reading", "nobody").status(), through(&server, "none", "sam").status()],
        [401, 404]
    );
    assert_eq!(server.client_of("sam").names().len(), 5);
    assert!(shop.posted("/comments").is_empty());
}

#[test]
fn flows_and_budgets_count_across_views() {
    let store = Store::sqlite();
    let shop = Shop::new(&store, &(flow("") + &budget("100", "") + VIEWS));
    let server = shop.project.serve();
    let [mut reader, mut writer, mut searcher] =
        ["reading", "writing", "all"].map(|view| through(&server, view, "sam"));
    let wrapped = |name: &str, arguments: Value| json!({ "name": name, "arguments": arguments });
    ok(writer.call("refund", json!({ "amount": 60 })));
    assert_has(
        &refused(searcher.call("call_tool", wrapped("refund", json!({ "amount": 60 })))),
        &["40"],
    );
    ok(reader.call("read_issue", json!({})));
    ok(searcher.call("call_tool", wrapped("find_customer", json!({}))));
    assert_has(&refused(writer.call("comment", json!({}))), &["read_issue", "find_customer"]);
    assert!(shop.posted("/comments").is_empty());
}

#[test]
fn a_search_weighs_name_over_description_over_parameters_and_shows_narrowed_schemas() {
    let narrowed = api_key("ann", &["write"])
        + "where = { repo = 'site' }\n"
        + &api_key("bob", &["use", "write"]);
    let project = forge_with_rules(&(narrowed + "[mcp.views.all]\nsearch = true\n"));
    let server = project.serve();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| through(&server, "all", name));
    for era in ERAS {
        assert_eq!(bob.clone().era(era).names(), ["call_tool", "find_tools"]);
    }
    assert_eq!(names(&found(&mut bob, "an issue")), ["listIssues", "triage", "comment"]);
    assert_eq!(names(&found(&mut bob, "drop branches")), ["delete_branch"]);
    assert_has(&ok(bob.call("find_tools", json!({ "query": "weather" }))), &["No tool matches"]);
    assert_eq!(
        found(&mut ann, "remark"),
        [server.client_of("ann").rpc("tools/list", json!({}))["result"]["tools"][0].take()]
    );
    assert_has(&found(&mut ann, "remark")[0].to_string(), &["site"]);

    for arguments in [
        json!({}),
        json!({ "query": "a".repeat(501) }),
        json!({ "query": "a", "limit": 21 }),
        json!({ "query": "a", "more": 1 }),
    ] {
        assert_has(&refused(bob.call("find_tools", arguments)), &["Invalid arguments"]);
    }
    assert_eq!(project.outcomes(&["--tool", "find_tools"]).last().unwrap(), "invalid_arguments");
}

#[test]
fn a_ranking_does_not_depend_on_tools_that_are_hidden_from_its_caller() {
    // Were they counted, "issue" would be too common a word to put `listIssues` before `delete_branch`.
    let hidden = String::from_iter((0..30).map(|number| {
        format!("  - {{ name: issue_{number}, description: Issues., permission: hidden, command: {{ program: echo }} }}\n")
    }));
    let rankings = [String::new(), hidden].map(|more| {
        let project = Project::manifest(&(FORGE.to_owned() + &more))
            .configured("[mcp.views.all]\nsearch = true\n");
        project.replace("tools.yaml", "{ use: Use }", "{ use: Use, hidden: Hidden }");
        let server = project.serve();
        let mut client = Client::new(server.url("/mcp/all"), LATEST);
        let called = client.call("call_tool", json!({ "name": "issue_1" }));
        (
            ["issue", "issue repo", "open issue week", "issue remark"]
                .map(|query| found(&mut client, query)),
            called,
        )
    });
    assert_eq!(rankings[0], rankings[1]);
    assert_has(
        &refused(rankings[0].1.clone()),
        &["Unknown tool. Use a name that `find_tools` has given."],
    );
}

#[test]
fn a_call_through_call_tool_is_ruled_and_recorded_as_the_tool_itself() {
    let granted = api_key("ann", &["write"])
        + "where = { repo = 'site' }\n"
        + &api_key("bob", &["use", "write"])
        + "confirm = true\n";
    let project =
        forge_with_rules(&(granted + "[mcp.views.few]\nsearch = true\ntools = ['comment']\n"));
    let server = project.serve();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| through(&server, "few", name));
    let comment = |repo: Value| json!({ "name": "comment", "arguments": { "repo": repo } });
    assert_eq!(ok(ann.call("call_tool", comment(json!("site")))), "site\n");
    assert_has(
        &refused(ann.call("call_tool", comment(json!("payroll")))),
        &["You may send `repo` = `site`"],
    );
    assert_has(&refused(ann.call("call_tool", comment(json!([])))), &["Invalid arguments"]);
    assert_eq!(
        project.outcomes(&["--tool", "comment"]),
        ["started", "succeeded", "denied", "invalid_arguments"]
    );
    assert_eq!(project.outcomes(&["--argument", "repo=payroll"]), ["denied"]);
    assert_has(&refused(bob.call("call_tool", json!({ "name": "triage" }))), &["Unknown tool"]);
    assert_has(
        &refused(ann.call("call_tool", json!({ "name": "comment", "repo": "site" }))),
        &["only `name` and `arguments`"],
    );

    let capabilities =
        json!({ "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} } });
    let mut params =
        json!({ "name": "call_tool", "arguments": comment(json!("infra")), "_meta": capabilities });
    params["requestState"] = bob.rpc("tools/call", params.clone())["result"]["requestState"].take();
    params["inputResponses"] = json!({ "confirmation": { "action": "accept" } });
    assert_eq!(ok(bob.rpc("tools/call", params)["result"].take()), "infra\n");
}

#[test]
fn one_view_is_served_on_standard_input_and_no_reload_widens_it() {
    let project = Project::manifest(FORGE).configured("[mcp.views.few]\ntools = ['triage']\n");
    let mut pipe = Pipe::start(project.command(&["serve", "--stdio", "--view", "few"]), LATEST);
    assert_eq!(pipe.names(), ["triage"]);
    project.replace("platform.toml", "['triage']", "['comment']");
    pipe.process.reload();
    assert_eq!(pipe.names(), ["comment"]);
    project.replace("platform.toml", "views.few", "views.fewer");
    assert!(!pipe.process.try_reload());
    assert_eq!(pipe.names(), ["comment"]);
    let misnamed = project.run(&["serve", "--stdio", "--view", "few"]);
    assert_eq!(misnamed.code, 1);
    assert_has(&misnamed.stderr, &["no view is called `few`"]);
    let server =
        Server::start(project.command(&["serve", "--listen", "127.0.0.1:0", "--view", "fewer"]));
    assert_eq!(server.client().names(), ["comment"]);
}

#[test]
fn a_slip_in_a_view_stops_startup() {
    for (view, code, words) in [
        ("[mcp.views.a]\ntools = ['triag']", "invalid_view", "did you mean `triage`"),
        ("[mcp.views.a]\nprompts = ['triage']", "invalid_view", "no such prompt is exposed"),
        ("[mcp.views.a]", "invalid_view", "lists nothing"),
        ("[mcp.views.'a/b']\nsearch = true", "invalid_view", "cannot be the name of a view"),
        (
            "[mcp.views.a]\nsearch = true\ntool = ['triage']",
            "invalid_configuration",
            "did you mean `tools`",
        ),
    ] {
        let project = Project::manifest(FORGE).configured(view);
        assert_eq!(project.codes("faults"), [code], "{view}");
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
}

#[test]
fn tools_the_lock_and_the_console_know_of_views() {
    let store = Store::sqlite();
    let shop = Shop::new(&store, VIEWS);
    let project = &shop.project;
    assert_has(
        &project.run(&["tools"]).success(),
        &["/mcp/all      6 of these, through `find_tools`", "/mcp/writing  2 of these"],
    );
    let listed = project.run(&["tools", "--view", "writing", "--format", "json"]).json();
    assert_eq!(names(listed["tools"].as_array().unwrap()), ["comment", "refund"]);
    assert_has(&project.run(&["tools", "--view", "writin"]).stderr, &["Did you mean `writing`?"]);

    let server = project.serve();
    let lee = server.person("lee");
    assert_has(
        &lee.get("access?view=views").text(),
        &["/mcp/reading", "find_tools", "resource:notes"],
    );
    assert_has(
        &lee.get("access?tool=refund").text(),
        &["It is in the view all", "It is in the view writing"],
    );
    let within = lee.get("access?in=writing").text();
    assert!(within.contains("refund") && !within.contains("read_issue"), "{within}");

    project.run(&["lock"]).success();
    let lock: Value = project.read("platform.lock").parse().unwrap();
    assert_eq!(lock["version"], 4);
    assert_eq!(
        lock["views"].to_string(),
        r#"{"all":{"has":null,"instructions":null,"search":true},"reading":{"has":["find_customer","read_issue","resource:notes"],"instructions":"Only read.","search":false},"writing":{"has":["comment","refund"],"instructions":null,"search":false}}"#
    );
    project.replace(
        "platform.toml",
        "tools = ['comment', 'refund']",
        "tools = ['comment', 'refund', 'broken']",
    );
    assert_eq!(project.codes("faults"), ["catalogue_drift"]);
    assert_has(&project.run(&["lock"]).success(), &["the view `writing` offers something else"]);
}

#[test]
fn a_long_list_is_a_warning_that_names_views() {
    let description = "word ".repeat(800);
    let each = (0..30).map(|number| format!("  - {{ name: t{number}, description: {description}, permission: use, command: {{ program: echo }} }}\n"));
    let project = Project::manifest(&format!("tools:\n{}", String::from_iter(each)));
    assert_eq!(project.codes("warnings"), ["long_list"]);
    assert_has(&project.run(&["check"]).stderr, &["is sent 123 KB of tools", "`[mcp.views.NAME]`"]);
    let all = json!(Vec::from_iter((0..30).map(|number| format!("t{number}"))));
    let project = project.configured(&format!("[mcp.views.wide]\ntools = {all}\n"));
    assert_has(&project.run(&["check"]).stderr, &["in the view `wide`"]);
    project
        .run_by(binary("platform"))
        .configured("search = true\n")
        .run(&["check", "--deny-warnings"])
        .success();
}

#[test]
fn a_client_finds_where_to_sign_in_from_a_view_and_its_token_opens_only_that() {
    let (provider, store) = (Provider::new(), Store::sqlite());
    let project = gate(&provider, &store)
        .configured("[mcp.views.one]\nsearch = true\n[mcp.views.two]\nsearch = true\n");
    let server = project.serve();
    let refusal =
        Client::new(server.url("/mcp/one"), LATEST).post("tools/list", json!({})).send().unwrap();
    let metadata = "/.well-known/oauth-protected-resource";
    assert_has(
        refusal.headers()["www-authenticate"].to_str().unwrap(),
        &[&format!("{metadata}/mcp/one\"")],
    );
    assert_eq!(
        server.get(&format!("{metadata}/mcp/one")).1["resource"],
        format!("{PUBLIC_URL}/mcp/one")
    );
    assert_eq!(server.get(metadata).1["resource"], format!("{PUBLIC_URL}/mcp"));

    let app = App::registered(&server);
    let mut browser = Browser::of("ann", &server);
    for (resource, statuses) in [("/mcp/one", [401, 200, 401]), ("/mcp", [200; 3])] {
        let code = app.code(&mut browser, &[("resource", &format!("{PUBLIC_URL}{resource}"))]);
        let tokens = Tokens::of(app.redeem(&server, &code, &[]));
        let status_at =
            |path| Client::new(server.url(path), LATEST).bearer(&tokens.access).status();
        assert_eq!(["/mcp", "/mcp/one", "/mcp/two"].map(status_at), statuses, "{resource}");
    }
}
