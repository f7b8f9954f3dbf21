//! `sample-repo-tools`, in a repository of the test's own.

use std::process::Command;

use serde_json::json;

use crate::harness::*;

fn git(project: &Project, line: &str) -> String {
    let mut git = Command::new("git");
    git.args([
        "-c",
        "user.name=Tester",
        "-c",
        "user.email=tester@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]);
    Ran::of(git.args(line.split(' ')).current_dir(project.path(""))).success()
}

pub(crate) fn repository_with_a_commit() -> Project {
    let project = Project::of("sample-repo-tools")
        .with("docs/a.txt", "one\n--two\nthree\n")
        .with(".gitignore", ".env\n")
        .with(".env", "private");
    std::os::unix::fs::symlink(repository().join("LICENSE"), project.path("link")).unwrap();
    for line in ["init -q", "add .", "commit -qm First"] {
        git(&project, line);
    }
    project
}

#[test]
fn it_offers_the_repository_around_it_and_leaves_it_clean() {
    let project = repository_with_a_commit();
    let mut from_a_folder = project.command(&["serve", "--stdio"]);
    from_a_folder.current_dir(project.path("docs"));
    let mut client = Pipe::start(from_a_folder, LATEST);
    assert_eq!(client.names(), ["git_blame", "git_log", "git_search", "list_files", "read_file"]);
    assert_has(&ok(client.call("git_log", json!({ "path": "docs" }))), &["Tester: First"]);
    assert_eq!(ok(client.call("git_search", json!({ "text": "--two" }))), "docs/a.txt:2:--two\n");
    assert_has(
        &ok(client.call("git_blame", json!({ "path": "docs/a.txt", "lines": "3,3" }))),
        &["3) three"],
    );
    assert_eq!(
        client.call("list_files", json!({ "path": "docs" }))["structuredContent"],
        json!({ "files": ["docs/a.txt"], "total": 1 })
    );
    assert_eq!(
        ok(client.call(
            "read_file",
            json!({ "path": "./docs/a.txt", "first_line": 2, "line_count": 1 })
        )),
        "--two\n"
    );
    assert_eq!(
        client.reply_to_call("create_tag", json!({ "name": "v1" }))["error"]["code"],
        -32602
    );
    project.run(&["check", "--deny-warnings"]).success();
    assert_eq!(git(&project, "status --porcelain --ignored"), "!! .env\n");
}

#[test]
fn its_code_tools_stay_among_the_tracked_files() {
    let project = repository_with_a_commit();
    let outside = repository().join("LICENSE").display().to_string();
    for path in [&outside, "../x", "link", ".env", ".git/config", "docs", ":(top)*", ""] {
        assert_has(
            &refused(project.call("read_file", json!({ "path": path }))),
            &["`path` must be"],
        );
    }
    refused(project.call("list_files", json!({ "path": ".." })));
}

#[test]
fn its_writing_tool_works_once_a_configuration_exposes_it() {
    let project = repository_with_a_commit().with(
        "own.toml",
        &format!("mcp.exposed = ['create_tag']\n{}", grant("issuer = 'local'", &["repo.write"])),
    );
    project.run(&["call", "create_tag", r#"{"name": "v1"}"#, "--config", "own.toml"]).success();
    assert_eq!(git(&project, "tag"), "v1\n");
}
