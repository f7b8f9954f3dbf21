//! The latest release beside this checkout. `cargo xtask compat` builds it, and runs these.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use serde_json::{Value, json};

use crate::{gitea::Gitea, harness::*, sample::repository_with_a_commit};

fn released(file: &str) -> PathBuf {
    let folder = std::env::var_os("PLATFORM_TEST_RELEASE").expect("run `cargo xtask compat`");
    Path::new(&folder).join(file)
}

fn released_text(file: &str) -> String {
    fs::read_to_string(released(&format!("source/{file}"))).unwrap()
}

/// The same folder, run by the released program and by the new one.
fn assert_alike(old: &Project, new: &Project, flags: &[&str]) {
    let run = |project: &Project, words: &[&str]| project.run(&[flags, words].concat()).success();
    run(old, &["check", "--deny-warnings"]);
    run(new, &["check", "--deny-warnings"]);

    let tools = run(old, &["tools", "--format", "json"]);
    assert_has(&tools, &["inputSchema"]);
    assert_eq!(run(new, &["tools", "--format", "json"]), tools);

    run(old, &["lock"]);
    let lock = old.read("platform.lock");
    assert_has(&lock, &["inputSchema"]);
    run(new, &["lock"]);
    assert_eq!(new.read("platform.lock"), lock);
}

#[test]
#[ignore = "run by `cargo xtask compat`"]
fn what_the_release_initialised_still_works() {
    let new = Project::of("platform");
    let old = new.run_by(released("bin/platform"));
    old.run(&["init"]).success();
    assert_alike(&old, &new, &[]);
    new.replace("platform.toml", "[mcp]\n", "[mcp]\nlock = 'platform.lock'\n");
    assert_eq!(new.call("greet", json!({})), old.call("greet", json!({})));
}

#[test]
#[ignore = "run by `cargo xtask compat`"]
fn the_released_sample_still_works() {
    let config = released_text("crates/sample-repo-tools/platform.toml");
    let new = repository_with_a_commit().with("released.toml", &config);
    let old = new.run_by(released("bin/sample-repo-tools"));
    assert_alike(&old, &new, &["--config", "released.toml"]);
}

/// The sample has its manifest built in, so the test above would not notice an edit to both.
#[test]
#[ignore = "run by `cargo xtask compat`"]
fn the_released_manifest_of_the_sample_still_works() {
    let config = format!(
        "manifest.files = ['tools.yaml']\nmcp.exposed = ['git_blame', 'git_log', 'git_search']\n{}",
        grant("issuer = 'local'", &["repo.read"])
    );
    let new = Project::of("platform")
        .with("tools.yaml", &released_text("crates/sample-repo-tools/tools.yaml"))
        .with("platform.toml", &config);
    assert_alike(&new.run_by(released("bin/platform")), &new, &[]);
}

#[test]
#[ignore = "run by `cargo xtask compat`"]
fn the_released_gitea_example_still_works() {
    let manifest = released_text("crates/platform-mcp-manifest/examples/gitea/tools.yaml");
    let new = Gitea::start().example(&manifest);
    assert_alike(&new.run_by(released("bin/platform")), &new, &[]);
}

#[test]
#[ignore = "run by `cargo xtask compat`"]
fn both_releases_share_a_file() {
    share(Store::sqlite);
}

#[test]
#[ignore = "run by `cargo xtask compat`"]
fn both_releases_share_a_database_server() {
    share(Store::postgres);
}

fn share(empty_store: fn() -> Store) {
    for release_creates_the_store in [true, false] {
        let store = empty_store();
        let new = Project::manifest(
            "tools:\n- { name: say, description: Say, permission: use, command: { program: 'true' } }",
        )
        .configured("[audit]\nstore = '${STORE}'\n")
        .configured(&api_key("old", &["use"]))
        .configured(&api_key("new", &["use"]))
        .env("STORE", &store.address());
        let old = new.run_by(released("bin/platform"));
        let mut order = [("old", &old), ("new", &new)];
        if !release_creates_the_store {
            order.reverse();
        }
        let servers = order.map(|(name, project)| (name, project.serve()));
        thread::scope(|scope| {
            for (name, server) in &servers {
                let mut client = server.client().bearer(&format!("key-of-{name}"));
                scope.spawn(move || {
                    for _ in 0..25 {
                        ok(client.call("say", json!({})));
                    }
                });
            }
        });

        assert_eq!(old.records(&["--subject", "new"]).len(), 50);
        assert_eq!(new.records(&["--subject", "old"]).len(), 50);
        let records = old.records(&[]);
        assert_eq!(as_released(new.records(&[])), records);
        let middle = records[50]["time"].as_str().unwrap();
        for bound in ["--since", "--until"] {
            assert_eq!(as_released(new.records(&[bound, middle])), old.records(&[bound, middle]));
        }

        // What the new release has done to the store does not keep the old one from starting.
        new.run(&["audit", "prune", "--before", middle]).success();
        ok(old.call("say", json!({})));
        assert_eq!(as_released(new.records(&[])), old.records(&[]));

        // The manual's steps: seal beside the release, and adopt once that has stopped.
        let sealed = new
            .run_by(binary("platform"))
            .with("released.toml", &new.read("platform.toml"))
            .sealed();
        ok(sealed.call("say", json!({})));
        for (name, server) in &servers {
            ok(server.client().bearer(&format!("key-of-{name}")).call("say", json!({})));
        }
        assert_has(&sealed.verify(&[]).stderr, &["unsealed_record"]);
        drop(servers);
        sealed.run(&["audit", "adopt"]).success();
        let records = old.records(&["--config", "released.toml"]);
        assert_has(
            &sealed.verify(&[]).success(),
            &[&format!("Verified {} records", records.len())],
        );
        assert_eq!(as_released(sealed.records(&[])), records);
    }
}

/// Without the fields that the release does not know.
fn as_released(mut records: Vec<Value>) -> Vec<Value> {
    for record in &mut records {
        record.as_object_mut().unwrap().retain(|field, _| field != "grant" && field != "policy");
    }
    records
}
