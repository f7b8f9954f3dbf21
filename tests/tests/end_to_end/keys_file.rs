//! API keys that come and go while the server runs.

use serde_json::json;

use crate::harness::*;

fn project() -> Project {
    Project::fixture(&["whoami"], "[identity]\napi_keys_file = 'keys.toml'\n[console]")
        .configured(&grant("issuer = 'api-key'\ngroup = 'team'", &["read", "console.access"]))
}

fn new_key(project: &Project, subject: &str, more: &[&str]) -> String {
    let words = ["key", "new", subject, "--group", "team", "--format", "json", "--append"];
    project.run(&[&words, more].concat()).json()["key"].as_str().unwrap().to_owned()
}

#[test]
fn a_key_is_added_and_revoked_with_no_restart_and_the_last_one_opens_nothing() {
    let project = project().with("keys.toml", "");
    assert!(!project.codes("warnings").contains(&"missing_keys_file".to_owned()));
    let server = project.serve();
    let status = |key: &str| server.client().bearer(key).status();
    assert_eq!(server.client().status(), 401);

    let ann = new_key(&project, "ann", &[]);
    project.run(&["call", "whoami", "--dry-run", "--as", "api-key:ann"]).success();
    project.write("policy.yaml", "version: 1\ntests: [{ as: { issuer: api-key, subject: anne }, call: whoami, expect: denied }]");
    assert_has(
        &project.run(&["test", "policy.yaml"]).stderr,
        &["no API key has the subject `anne`"],
    );
    let only_ann = project.read("keys.toml");
    let bob = new_key(&project, "bob", &[]);
    eventually(|| status(&ann) == 200 && status(&bob) == 200);
    assert_eq!(ok(server.client().bearer(&bob).call("whoami", json!({}))), "api-key:bob");

    project.write("new.toml", &only_ann);
    std::fs::rename(project.path("new.toml"), project.path("keys.toml")).unwrap();
    // However often the file changes meanwhile.
    eventually(|| {
        let mut file =
            std::fs::File::options().append(true).open(project.path("keys.toml")).unwrap();
        std::io::Write::write_all(&mut file, b"# More\n").unwrap();
        status(&bob) == 401
    });
    assert_eq!(status(&ann), 200);

    project.write("keys.toml", "# Nobody\n");
    eventually(|| status(&ann) == 401);
    assert_eq!(server.client().status(), 401);
}

#[test]
fn a_faulty_entry_is_dropped_and_a_file_that_stays_unreadable_has_no_keys() {
    let project = project().configured(&api_key("fixed", &["read"]));
    let ann = new_key(&project, "ann", &[]);
    let of_ann = project.read("keys.toml");
    let bob = new_key(&project, "bob", &[]);
    let good = project.read("keys.toml");
    let server = project.serve();
    let statuses =
        || [&*ann, &*bob, "key-of-fixed"].map(|key| server.client().bearer(key).status());
    let hash_of_bob = good[of_ann.len()..].lines().find(|line| line.starts_with("sha256")).unwrap();
    for (text, said, left) in [
        (Some(good.replace(hash_of_bob, "")), "sha256", [200, 401, 200]),
        (
            Some(good.replace(hash_of_bob, "sha256 = 'platform_marker'")),
            "not 64 hex digits",
            [200, 401, 200],
        ),
        (Some(format!("{good}expires = 2020-01-01\n")), "", [200, 401, 200]),
        (Some("[[api_keys]\n".to_owned()), "not valid TOML", [401, 401, 200]),
        (None, "No such file", [401, 401, 200]),
    ] {
        match text {
            Some(text) => project.write("keys.toml", &text),
            None => std::fs::remove_file(project.path("keys.toml")).unwrap(),
        }
        eventually(|| server.process.log().contains(said) && statuses() == left);
        project.write("keys.toml", &good);
        eventually(|| statuses() == [200; 3]);
    }
    assert!(!server.process.log().contains("marker"));
}

#[test]
fn keys_are_listed_and_revoked_and_a_revoked_one_is_recorded_by_its_subject() {
    let project = project().configured("[audit]\nstore = 'audit.db'\n");
    let [ann, bob] = ["ann", "bob"].map(|subject| new_key(&project, subject, &[]));
    let server = project.serve();
    let listed = project.run(&["key", "list"]).success();
    assert_has(&listed, &["ann", "bob"]);
    assert!(!listed.contains(&ann));
    assert_has(&project.run(&["key", "revoke", "anne"]).stderr, &["`ann`"]);

    project.run(&["key", "revoke", "ann"]).success();
    eventually(|| server.client().bearer(&ann).status() == 401);
    assert_eq!(server.client().bearer(&bob).status(), 200);
    assert_has(&project.run(&["key", "list"]).success(), &["revoked"]);
    for guess in 0..20 {
        assert_eq!(server.client().bearer(&format!("guess-{guess}")).status(), 401);
    }
    let refusals = || {
        Vec::from_iter(
            project
                .records(&["--outcome", "denied"])
                .iter()
                .map(|record| record["subject"].clone()),
        )
    };
    eventually(|| refusals().len() >= 2);
    assert_eq!(refusals(), ["ann", "anonymous"]);
}

#[test]
fn revoking_a_persons_key_ends_their_session() {
    let entry = api_key("lee-in-person", &[]).replace("identity.", "");
    let entry = entry.split("[[permissions").next().unwrap();
    let project = project().with("keys.toml", &format!("{entry}groups = ['team']\nconsole = true"));
    let server = project.serve();
    let lee = server.person("lee");
    assert_eq!(lee.get("access").status, 200);
    project.write("keys.toml", "");
    eventually(|| lee.get("access").status != 200);
}

#[test]
fn a_file_that_is_missing_or_wrong_stops_startup() {
    let project = project();
    assert_eq!(project.codes("warnings")[0], "missing_keys_file");
    let served = project.run(&["serve", "--listen", "127.0.0.1:0"]);
    assert_eq!(served.code, 1);
    assert_has(&served.stderr, &["cannot read keys.toml", "--append"]);

    project.write("keys.toml", &api_key("a", &[]));
    assert_has(&project.run(&["check"]).stderr, &["keys.toml:1", "unknown key `identity`"]);
}

#[test]
fn appending_keeps_what_is_there_and_refuses_a_file_that_would_not_be_read() {
    let project = project().with("keys.toml", "\u{feff}# Ours\r\n# No final line break");
    std::thread::scope(|scope| {
        for subject in ["a", "b \"quoted\" ${HOME}", "c", "d"] {
            scope.spawn(|| new_key(&project, subject, &[]));
        }
    });
    let text = project.read("keys.toml");
    assert!(text.starts_with("\u{feff}# Ours\r\n# No final line break\n"), "{text}");
    assert_eq!((text.matches("[[api_keys]]").count(), project.codes("faults").len()), (4, 0));

    let words = ["key", "new", "e", "--attribute", "tenant=acme", "--format", "json"];
    let printed = project.run(&[&words[..], &["--append", "other.toml"]].concat()).json();
    assert_eq!([&printed["file"], &printed["attributes"]["tenant"]], ["other.toml", "acme"]);
    assert_has(&project.read("other.toml"), &[printed["sha256"].as_str().unwrap()]);
    assert!(!project.read("other.toml").contains(printed["key"].as_str().unwrap()));

    project.write("keys.toml", "api_keys = []\n");
    let refused = project.run(&["key", "new", "f", "--append"]);
    assert_eq!((refused.code, &*refused.stdout), (1, ""));
    assert_has(&refused.stderr, &["no key is added to keys.toml", "duplicate key"]);
    assert_eq!(project.read("keys.toml"), "api_keys = []\n");

    project.replace("platform.toml", "api_keys_file = 'keys.toml'", "");
    assert_has(&project.run(&["key", "new", "f", "--append"]).stderr, &["names no file of keys"]);
}
