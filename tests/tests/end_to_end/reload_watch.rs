//! `serve --watch`.

use std::{fs, os::unix::fs::symlink, thread::sleep, time::Duration};

use serde_json::json;

use crate::harness::*;

/// Several times as long as a change takes to count.
const A_WHILE: Duration = Duration::from_secs(3);

fn watching(project: &Project) -> Server {
    Server::start(project.command(&["serve", "--watch", "--listen", "127.0.0.1:0"]))
}

#[test]
fn a_change_of_any_file_that_was_read_reloads() {
    let api = Api::silent();
    let document = "openapi: 3.0.0\npaths: { /x: { $ref: 'part.yaml' } }";
    let project = Project::manifest(&format!(
        "apis:\n  a: {{ base_url: {}, openapi: api.yaml, headers: {{ x-key: '${{file:secret}}' }} }}\n\
         tools:\n  - {{ name: get, permission: use, http: {{ api: a, operation: getX }} }}\n\
         resources:\n  - {{ uri: 'a://b', description: d, permission: use, file: note.txt, name:  note }}",
        api.url
    ))
    .with("api.yaml", document)
    .with("part.yaml", "get: { operationId: getX, summary: First }")
    .with("note.txt", "First")
    .with("secret", "first-secret");
    let server = watching(&project);
    let change = |file: &str, old: &str, new: &str| {
        server.process.reload_after(|| project.replace(file, old, new))
    };
    let listed = || server.client().rpc("tools/list", json!({})).to_string();

    assert!(change("part.yaml", "First", "Second"));
    assert_has(&listed(), &["Second"]);
    assert!(change("api.yaml", "/x:", "/y:"));
    assert!(change("secret", "first", "second"));
    ok(server.client().call("get", json!({})));
    assert_eq!([&api.last().line, &api.last().headers["x-key"]], ["GET /y", "second-secret"]);
    assert!(change("note.txt", "First", "Second"));

    // A lock that appears counts, and then a change waits for the next one.
    assert!(server.process.reload_after(|| drop(project.run(&["lock"]).success())));
    assert!(!change("tools.yaml", "name: get,", "name: get, description: Third,"));
    assert_has(&listed(), &["Second"]);
    assert!(server.process.reload_after(|| drop(project.run(&["lock"]).success())));
    assert_has(&listed(), &["Third"]);

    assert!(!server.process.reload_after(|| fs::remove_file(project.path("secret")).unwrap()));
    sleep(A_WHILE);
    assert_eq!(server.process.reloads().len(), 8, "nothing has changed since the last");
    assert!(server.process.reload_after(|| project.write("secret", "third-secret")));
    assert_eq!(project.reload_records(9)[8]["arguments"]["trigger"], "watch");
}

#[test]
fn a_config_map_changes_by_a_swapped_link() {
    let project = Project::fixture(&["echo"], "");
    let first = project.read("platform.toml");
    let project = project
        .with("..1/platform.toml", &first)
        .with("..2/platform.toml", &first.replace("echo", "hang"));
    fs::remove_file(project.path("platform.toml")).unwrap();
    symlink("..1", project.path("..data")).unwrap();
    symlink("..data/platform.toml", project.path("platform.toml")).unwrap();
    let server = watching(&project);
    assert!(server.process.reload_after(|| {
        symlink("..2", project.path("..data_tmp")).unwrap();
        fs::rename(project.path("..data_tmp"), project.path("..data")).unwrap();
        fs::remove_dir_all(project.path("..1")).unwrap();
    }));
    assert_eq!(server.client().names(), ["hang"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_half_written_file_changes_nothing_even_if_the_half_is_valid() {
    use std::io::Write;

    let project = Project::fixture(&["echo"], "");
    let half = project.read("platform.toml").replace("[\"echo\"]", "[\"echo\", \"whoami\"]");
    let rest =
        "[[permissions.never]]\nname = 'no echo'\ntools = ['echo']\noverrides_grants = true\n";
    let project = project.configured(rest);
    let server = watching(&project);
    for is_made_anew in [false, true] {
        let before = server.process.reloads().len();
        if is_made_anew {
            fs::remove_file(project.path("platform.toml")).unwrap();
        }
        let mut file = fs::File::create(project.path("platform.toml")).unwrap();
        file.write_all(half.as_bytes()).unwrap();
        sleep(A_WHILE);
        assert_eq!(server.process.reloads().len(), before);
        assert_has(&refused(server.client().call("echo", json!({}))), &["no echo"]);
        file.write_all(rest.as_bytes()).unwrap();
        assert!(server.process.reload_after(|| drop(file)));
        assert_eq!(server.client().names(), ["whoami"]);
    }
}

#[test]
fn without_the_flag_a_change_waits_for_a_signal() {
    let project = Project::fixture(&["echo"], "");
    let server = project.serve();
    project.replace("platform.toml", "echo", "hang");
    sleep(A_WHILE);
    assert_eq!(server.client().names(), ["echo"]);
}
