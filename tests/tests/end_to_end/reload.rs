//! A reload changes everything at once, or nothing.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::fs::symlink,
};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{harness::*, sql};

on_both_stores!(a_wrong_column_refuses_the_reload_and_its_reason_is_sealed);

const SETTINGS: &str = "[host]\nlog_format = 'text'\nstate_key = '${file:state.key}'\n[audit]\nstore = 'trail.db'\n\
    [telemetry]\nmetrics = '127.0.0.1:0'\n[fixture]\nmotto = 'Onward'\n";
const STATE_KEY: &str = "0f1e2d3c4b5a69788796a5b4c3d2e1f00f1e2d3c";

fn project() -> Project {
    Project::fixture(&["echo", "effect"], SETTINGS)
        .with("state.key", STATE_KEY)
        .configured(&api_key("sam", &["read", "write"]))
        .configured("# The rules follow.\n")
}

fn sam(server: &Server) -> Client {
    server.client().bearer("key-of-sam")
}

/// Calls `effect` as sam, and leaves the connection open.
fn call_on(connection: &mut BufReader<TcpStream>) -> Value {
    let body = request("2025-11-25", "tools/call", json!({ "name": "effect" })).to_string();
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer key-of-sam\r\nContent-Type: application/json";
    write!(connection.get_mut(), "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let lines = connection.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length =
        lines.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    let mut reply = vec![0; length.unwrap()];
    connection.read_exact(&mut reply).unwrap();
    serde_json::from_slice(&reply).unwrap()
}

#[test]
fn an_open_connection_loses_a_revoked_grant_on_its_next_request() {
    let project = project();
    let server = project.serve();
    let mut connection = BufReader::new(TcpStream::connect(&server.address).unwrap());
    ok(call_on(&mut connection)["result"].take());

    project.replace(
        "platform.toml",
        "'sam'\npermissions = [\"read\",\"write\"]",
        "'sam'\npermissions = [\"read\"]",
    );
    project.replace("platform.toml", "[\"echo\",", "[\"whoami\",\"echo\",");
    server.process.reload();
    assert_eq!(call_on(&mut connection)["error"]["message"], "Unknown tool");
    assert_eq!(ok(sam(&server).call("whoami", json!({}))), "api-key:sam");
    assert_eq!(project.read("effects").lines().count(), 1);

    assert_has(
        &server.process.log(),
        &[
            "tool `whoami` is exposed",
            "subject `sam` may now call `whoami`",
            "subject `sam` may no longer call `effect`",
        ],
    );
    let record = &project.reload_records(1)[0];
    assert_eq!([&record["outcome"], &record["arguments"]["trigger"]], ["succeeded", "signal"]);
    assert_eq!(record["arguments"]["edited"], "mcp.exposed, permissions.grants, platform.toml");
    let calls = project.records(&["--subject", "sam"]);
    assert_ne!(calls[0]["policy"], record["policy"]);
    assert_eq!(calls.last().unwrap()["policy"], record["policy"]);
    let metrics = server.metrics();
    let in_force = format!("platform_policy_info{{policy={}}} 1", record["policy"]);
    assert_has(
        &metrics,
        &[
            &in_force,
            "platform_config_reloads_total{outcome=\"succeeded\"} 1",
            "platform_calls_total{tool=\"effect\",outcome=\"succeeded\"} 1",
        ],
    );
    assert_eq!(metrics.matches("platform_policy_info{").count(), 1);
}

#[test]
fn a_reload_with_any_fault_leaves_the_old_generation_serving() {
    let project = project();
    project.run(&["lock"]).success();
    let server = project.serve();
    let sound = project.read("platform.toml");
    let changed = |old: &str, new: &str| {
        assert_has(&sound, &[old]);
        sound.replace(old, new)
    };
    let cases = [
        (changed("[\"echo\",", "[\"echo"), "invalid_configuration: not valid TOML"),
        (" \n".to_owned(), "is empty, or breaks off"),
        (changed("rules follow.\n", "ru"), "is empty, or breaks off"),
        (changed("\"echo\"", "\"eco\""), "unknown_exposed_tool: `exposed` names `eco`"),
        (changed("\"read\",", "\"reed\","), "unregistered_permission"),
        (changed("\"echo\",", ""), "catalogue_drift: tool `echo` is no longer exposed"),
        (
            changed("subject = 'sam'\nsha", "subject = '${NOT_SET}'\nsha"),
            "`NOT_SET`, which is not set",
        ),
        (changed("'text'", "'json'"), "restart_required: `host.log_format`"),
        (
            changed("'trail.db'", "'postgres://me:hunter2hunter2@db/x'"),
            "restart_required: `audit.store`",
        ),
        (
            changed("[audit]\n", "[audit]\nretention = '400d'\n"),
            "restart_required: `audit.retention`",
        ),
        (
            changed("[telemetry]\nmetrics = '127.0.0.1:0'\n", ""),
            "restart_required: `telemetry.metrics`",
        ),
        (changed("Onward", "Backward"), "restart_required: `fixture.motto`"),
        (
            changed("[host]\n", "[host]\ntls = { cert = 'a', key = 'b' }\n"),
            "restart_required: `host.tls`",
        ),
    ];
    for (index, (text, reason)) in cases.iter().enumerate() {
        project.write("platform.toml", text);
        assert!(!server.process.try_reload(), "{text}");
        assert_eq!(sam(&server).names(), ["echo", "effect"]);
        ok(sam(&server).call("echo", json!({})));
        project.write("platform.toml", &sound);
        let record = &project.reload_records(index + 1)[index];
        assert_eq!(record["outcome"], "failed");
        assert_has(record["reason"].as_str().unwrap(), &[reason]);
        assert_eq!(record["policy"], project.records(&["--subject", "sam"])[0]["policy"]);
        assert_has(&server.process.log(), &[reason.rsplit(": ").next().unwrap()]);
    }
    project.write("state.key", &STATE_KEY.replace('0', "1"));
    assert!(!server.process.try_reload());
    assert_has(
        &server.metrics(),
        &[
            "platform_config_reload_failed 1",
            "platform_config_reloads_total{outcome=\"failed\"} 14",
        ],
    );
    project.reload_records(cases.len() + 1);
    let said = server.process.log() + &project.run(&["audit", "list"]).success();
    assert_has(&said, &["because restart_required: `host.state_key` has changed"]);
    assert!(!said.contains("hunter2") && !said.contains("a69788796"), "{said}");

    project.write("state.key", STATE_KEY);
    server.process.reload();
    assert_has(&server.metrics(), &["platform_config_reload_failed 0"]);
}

#[test]
fn a_lock_that_vanishes_and_a_manifest_that_breaks_off_refuse_the_reload() {
    let project = Project::manifest(
        "tools:\n  - name: say\n    description: d\n    permission: use\n    command:\n      program: echo\n",
    );
    let server = project.serve();
    let whole = project.read("tools.yaml");
    project.write(
        "tools.yaml",
        whole.replace("description: d", "description: e").trim_end_matches("o\n"),
    );
    assert!(!server.process.try_reload());
    assert_has(&server.process.log(), &["tools.yaml is empty, or breaks off"]);
    project.write("tools.yaml", whole.trim_end());
    project.run(&["lock"]).success();
    server.process.reload();

    std::fs::remove_file(project.path("platform.lock")).unwrap();
    assert!(!server.process.try_reload());
    assert_has(&server.process.log(), &["the lock file that was in force is gone"]);
}

#[test]
fn a_swapped_link_to_the_folder_brings_its_files_and_leaves_the_store() {
    let project = Project::fixture(&["echo"], "");
    let first = project.read("platform.toml");
    let project = project
        .with("1/platform.toml", &first)
        .with("2/platform.toml", &first.replace("echo", "whoami"));
    symlink("1", project.path("current")).unwrap();
    let server = Server::start(project.command(&[
        "serve",
        "--config",
        "current/platform.toml",
        "--listen",
        "127.0.0.1:0",
    ]));
    std::fs::remove_file(project.path("current")).unwrap();
    symlink("2", project.path("current")).unwrap();
    server.process.reload();
    ok(server.client().call("whoami", json!({})));
    assert_has(
        &project.run(&["audit", "list", "--config", "1/platform.toml"]).success(),
        &["whoami"],
    );
}

#[test]
fn a_mounted_host_reloads_and_never_loses_its_last_authenticator() {
    let project = project();
    let server = Server::start(project.command(&["mounted"]));
    project.replace("platform.toml", "\"echo\"", "\"whoami\"");
    server.process.reload();
    assert_eq!(sam(&server).names(), ["effect", "whoami"]);
    project.replace("platform.toml", &api_key("sam", &["read", "write"]), "");
    assert!(!server.process.try_reload());
    assert_has(&server.process.log(), &["authentication_required"]);
    assert_eq!(server.client().status(), 401);
}

#[test]
fn another_address_needs_a_restart_unless_the_command_line_overrides_it() {
    let project = Project::fixture(&["echo"], "[host]\nlisten = '127.0.0.1:0'");
    let (plain, overridden) = (Server::start(project.command(&["serve"])), project.serve());
    project.replace("platform.toml", "127.0.0.1:0", "127.0.0.1:1");
    assert!(!plain.process.try_reload());
    assert_has(&plain.process.log(), &["restart_required", "`host.listen` has changed"]);
    overridden.process.reload();
}

fn a_wrong_column_refuses_the_reload_and_its_reason_is_sealed(store: &Store) {
    let trail = Store::like(store);
    let project = sql::with_tools(
        store,
        &[sql::tool("who", "select name from people where id = 1", "", sql::READS)],
    )
    .configured("[audit]\nstore = '${TRAIL}'\n")
    .env("TRAIL", &trail.address())
    .sealed();
    let server = project.serve();
    project.replace("tools.yaml", "select name", "select nome");
    assert!(!server.process.try_reload());
    assert_has(&ok(server.client().call("who", json!({}))), &["Ann"]);
    assert_has(
        project.reload_records(1)[0]["reason"].as_str().unwrap(),
        &["start_failed", "tool `who`", "nome"],
    );

    project.replace("tools.yaml", "select nome", "select phone");
    server.process.reload();
    assert_has(&ok(server.client().call("who", json!({}))), &["555"]);
    assert_has(&server.process.log(), &["tool `who` now does something else", "select phone"]);

    project.verify(&[]).success();
    trail.execute("UPDATE audit_records SET reason = 'nothing' WHERE reason IS NOT NULL");
    assert_eq!(project.verify(&[]).code, 1);
}

#[test]
fn a_running_call_ends_under_its_own_generation_and_shutdown_waits_for_it() {
    let project = Project::manifest(
        "tools:\n  - { name: wait, description: d, permission: use, command: { program: sh, args: [-c, \
         'touch work/begun; until [ -e go ]; do sleep 0.05; done; echo done'] } }",
    )
    .with("work/.keep", "");
    let mut server = project.serve();
    let mut client = server.client();
    let running = std::thread::spawn(move || client.call("wait", json!({})));
    eventually(|| project.path("work/begun").exists());
    project.replace("platform.toml", "[\"wait\"]", "[]");
    server.process.reload();
    assert_eq!(server.client().names(), [""; 0]);
    server.process.signal(Signal::TERM);
    eventually(|| server.process.log().contains("shutting down"));
    project.write("go", "");
    assert_eq!(ok(running.join().unwrap()).trim(), "done");
    assert_eq!(server.process.exit_code(), Some(0));
    let call = project.records(&["--tool", "wait"]);
    assert_eq!(
        [&call[1]["outcome"], &call[1]["policy"]],
        [&json!("succeeded"), &call[0]["policy"]]
    );
}

#[test]
fn a_request_that_is_still_arriving_is_served_by_the_generation_that_it_began_in() {
    let mock = Mock::new("stateless", &[("answer", "")]);
    let server = mock.project.serve();
    let body = request(
        "2025-11-25",
        "tools/call",
        json!({ "name": "answer", "arguments": Mock::empty_answer() }),
    )
    .to_string();
    let mut slow = server.begin_with("Expect: 100-continue\r\n", body.len(), b"");
    slow.read_exact(&mut [0; 25]).unwrap();
    mock.project.replace("platform.toml", ",\"answer\"", "");
    server.process.reload();
    slow.write_all(body.as_bytes()).unwrap();
    let mut reply = String::new();
    slow.read_to_string(&mut reply).unwrap();
    assert_has(&reply, &["\"isError\":false"]);
    eventually(|| !is_running(&mock.started()[0]));
}

#[test]
fn a_hangup_during_startup_is_a_reload_afterwards() {
    let project = Project::fixture(&["echo"], "[fixture]\nmotto = '${file:slow}'");
    rustix::fs::mkfifoat(rustix::fs::CWD, project.path("slow"), rustix::fs::Mode::RWXU).unwrap();
    let process = Process::start(project.command(&["serve", "--listen", "127.0.0.1:0"]));
    // This waits until the server reads it.
    let mut slow = std::fs::File::options().write(true).open(project.path("slow")).unwrap();
    process.signal(Signal::HUP);
    project.write("quick", "Onward");
    std::fs::rename(project.path("quick"), project.path("slow")).unwrap();
    slow.write_all(b"Onward").unwrap();
    drop(slow);
    let server = Server::listening(process);
    eventually(|| server.process.reloads() == [true]);
}

#[cfg(target_os = "linux")]
mod heavy {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[test]
    #[ignore = "heavy: see tests/README.md"]
    fn a_hundred_reloads_under_load_fail_no_call_and_leave_memory_flat() {
        let mock = Mock::new("stateless", &[("answer", "")]);
        let limits = "[mcp]\nlimits = { calls_per_second = 0, concurrent_calls_per_caller = 0 }\ninstructions = 'round 0.'\n";
        mock.project.replace("platform.toml", "[mcp]\n", limits);
        // A generation that stayed would then show.
        let more = (0..100).map(|number| {
            format!("  - {{ name: t{number}, description: {}, permission: use, command: {{ program: 'true' }} }}\n", "d".repeat(4000))
        });
        mock.project
            .write("tools.yaml", &(mock.project.read("tools.yaml") + &String::from_iter(more)));
        let names = String::from_iter((0..100).map(|number| format!("'t{number}', ")));
        mock.project.replace("platform.toml", "exposed = [", &format!("exposed = [{names}"));
        let server = mock.project.serve();
        let _listening = server
            .client()
            .post("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))
            .send()
            .unwrap();
        let is_over = AtomicBool::new(false);
        let mut resident = Vec::new();
        let [calls, failures] = std::thread::scope(|scope| {
            let callers = Vec::from_iter((0..64).map(|index| {
                let client = server.client().era(ERAS[index % ERAS.len()]);
                let is_over = &is_over;
                scope.spawn(move || {
                    let [mut calls, mut failures] = [0, 0];
                    while !is_over.load(Ordering::Relaxed) {
                        calls += 1;
                        let result = client.try_call("answer", Mock::empty_answer());
                        failures +=
                            usize::from(result.is_none_or(|result| result["isError"] != false));
                    }
                    [calls, failures]
                })
            }));
            for round in 1..=100 {
                mock.project.replace(
                    "platform.toml",
                    &format!("round {}.", round - 1),
                    &format!("round {round}."),
                );
                if server.process.try_reload() {
                    resident.push(server.process.kib("VmRSS:"));
                }
            }
            is_over.store(true, Ordering::Relaxed);
            let counts = Vec::from_iter(callers.into_iter().map(|caller| caller.join().unwrap()));
            [0, 1].map(|which| counts.iter().map(|count| count[which]).sum::<usize>())
        });
        assert_eq!((resident.len(), failures, mock.started().len()), (100, 0, 1));
        let [early, late] = [&resident[20..40], &resident[80..]]
            .map(|part| part.iter().sum::<usize>() / part.len() / 1024);
        println!(
            "{calls} calls; {early} MiB over reloads 21 to 40, and {late} MiB over the last 20"
        );
        assert!(calls > 640 && late < early + 20, "{calls} calls, {resident:?}");
    }
}
