//! How well `find_tools` does on all of Gitea's tools, beside FastMCP's search on the same.

use serde_json::{Value, json};

use crate::{gitea::Gitea, harness::*, interop::python};

const SETS: [(&str, &str); 3] = [
    ("first", include_str!("gitea_queries.txt")),
    ("second", include_str!("gitea_queries_2.txt")),
    ("third", include_str!("gitea_queries_3.txt")),
];

/// All are exposed and granted.
fn all_of_gitea() -> Project {
    let project = Gitea::start().example("");
    project.run(&["import", "swagger.v1.json", "--out", "tools.json"]).success();
    let draft: Value = serde_json::from_str(&project.read("tools.json")).unwrap();
    let names = Value::from_iter(
        draft["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()),
    );
    let permissions =
        Vec::from_iter(draft["permissions"].as_object().unwrap().keys().map(String::as_str));
    let grant = grant("issuer = 'anonymous'", &permissions);
    project.write("tools.json", &draft.to_string().replace("GITEA_API_", "GITEA_"));
    project.with(
        "platform.toml",
        &format!("[manifest]\nfiles = ['tools.json']\n[mcp]\nexposed = {names}\n{grant}"),
    )
}

/// For how many of the queries `find` gives a right tool among five.
fn hits(queries: &str, mut find: impl FnMut(&str) -> Value) -> usize {
    let labelled = Vec::from_iter(queries.lines().filter_map(|line| line.split_once(" | ")));
    assert_eq!(labelled.len(), 60);
    let is_hit = |(query, right): &&(&str, &str)| {
        let found = find(query);
        let found = Vec::from_iter(
            found.as_array().into_iter().flatten().map(|tool| tool["name"].as_str().unwrap()),
        );
        assert!(found.len() <= 5);
        right.split(' ').any(|name| found.contains(&name))
    };
    labelled.iter().filter(is_hit).count()
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_right_one_of_giteas_tools_is_among_the_first_five() {
    let project = all_of_gitea();
    assert!(project.codes("warnings").contains(&"long_list".to_owned()));
    let project = project.configured("[mcp.views.all]\nsearch = true\n");
    assert!(!project.codes("warnings").contains(&"long_list".to_owned()));
    let server = project.serve();
    let mut ours = Client::new(server.url("/mcp/all"), LATEST);
    let mut command = python("searched.py");
    command.arg(server.url("/mcp"));
    let mut fastmcp = Process::start(command);
    let mut theirs = Client::new(fastmcp.line(), LATEST);
    let bytes = [&mut server.client(), &mut ours]
        .map(|client| client.rpc("tools/list", json!({})).to_string().len());
    println!(
        "{} tools are {} bytes, and the view's two {}",
        server.client().names().len(),
        bytes[0],
        bytes[1]
    );

    for (name, queries) in SETS {
        let of_ours = hits(queries, |query| {
            ours.call("find_tools", json!({ "query": query }))["structuredContent"]["tools"].take()
        });
        let of_theirs = hits(queries, |query| {
            let found = theirs.call("search_tools", json!({ "query": query }));
            assert_ne!(found["isError"], true, "{found}");
            text(&found).parse().unwrap_or_default()
        });
        println!(
            "Of the {name} 60 queries, find_tools has {of_ours} among five, and FastMCP {of_theirs}"
        );
        assert!(of_theirs > 0, "FastMCP's answers are not read");
        assert!(of_ours > of_theirs && (name != "first" || of_ours * 100 >= 60 * 85));
    }
}
