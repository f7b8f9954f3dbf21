//! Abuse of our own server on loopback. Each case gets a clear answer, and the server carries on.
//! They read `/proc`, and the heavy ones are for `.ci/run`.
#![cfg(target_os = "linux")]

use std::{fs, io::Write, thread};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

/// Starts a daemon that lives for as long as `run.sh` is there, and waits until it has left the group.
const LEAVE_A_DAEMON: &str =
    "setsid sh -c 'touch $TMPDIR/left; while [ -e run.sh ]; do sleep 0.1; done' &
until [ -e $TMPDIR/left ]; do sleep 0.01; done";

/// Of all its threads, and zombies too.
fn children(process: &str) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let listed =
        tasks.map(|task| fs::read_to_string(task.path().join("children")).unwrap_or_default());
    String::from_iter(listed).split_whitespace().map(str::to_owned).collect()
}

fn call_with(value: &[u8]) -> Vec<u8> {
    [br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"hold","arguments":{"value":"#, value, b"}}}"].concat()
}

#[test]
fn oversized_and_malformed_messages_are_refused_on_both_transports() {
    let project = Project::fixture(&["hold"], "");
    let (server, mut pipe) = (project.serve(), project.stdio("2025-11-25"));
    for (value, status, says) in [
        (format!("\"{}\"", "x".repeat(100_000_000)).into_bytes(), "413", "larger than the limit"),
        (format!("[{}{{}}]", "{},".repeat(1_300_000)).into_bytes(), "413", "100000 JSON values"),
        (["[".repeat(50_000), "]".repeat(50_000)].concat().into_bytes(), "400", "Parse error"),
        (["[".repeat(200), "]".repeat(200)].concat().into_bytes(), "400", "Parse error"),
        (b"\"\xff\xfe\"".to_vec(), "400", "Parse error"),
        (br#"{"\u0024serde_json::private::RawValue":"[]"}"#.to_vec(), "400", "is reserved"),
        (
            format!(r#"{{"$serde_json::private::RawValue":"[{}0]"}}"#, "[[0]],".repeat(600_000))
                .into_bytes(),
            "400",
            "is reserved",
        ),
    ] {
        let message = call_with(&value);
        assert_has(
            &std::io::read_to_string(server.begin(message.len(), &message)).unwrap(),
            &[status, says],
        );
        pipe.write(&[&message[..], b"\n"].concat());
        assert_has(&pipe.receive()["error"].to_string(), &[says]);
    }
    let mut chunked = server.client().post("tools/list", json!({}));
    chunked = chunked
        .body(reqwest::blocking::Body::new(std::io::Read::take(std::io::repeat(b' '), 8 << 20)));
    assert_eq!(chunked.send().unwrap().status(), 413);
    let deepest = (0..120).fold(json!(1), |inner, _| json!([inner]));
    for wire in [&mut server.client() as &mut dyn Wire, &mut pipe] {
        ok(wire.call("hold", json!({ "value": deepest })));
    }
    assert!(server.process.peak_mib().max(pipe.process.peak_mib()) < 128);
}

#[test]
fn endless_programs_and_apis_are_cut_off() {
    let api =
        Api::new(
            |request| if request.line.ends_with("/never") { Reply::Never } else { Reply::Endless },
        );
    let project = Project::manifest(&format!(
        "apis: {{ a: {{ base_url: '{}' }} }}\ntools:
          - {{ name: prints, description: d, permission: use, command: {{ program: 'yes' }} }}
          - {{ name: never, description: d, permission: use, timeout: 300ms, http: {{ api: a, path: /never }} }}
          - {{ name: endless, description: d, permission: use, http: {{ api: a, path: /endless }} }}",
        api.url
    ));
    let server = project.serve();
    assert_has(
        &refused(server.client().call("prints", json!({}))),
        &["would not stop printing", "was cut"],
    );
    assert_has(&refused(server.client().call("never", json!({}))), &["timed out"]);
    assert_has(&ok(server.client().call("endless", json!({}))), &["was cut"]);
    assert!(server.process.peak_mib() < 128);
}

#[test]
fn sigterm_under_load_answers_and_records_every_call_that_ran() {
    let project = Project::fixture(&["effect"], "limits.calls_per_second = 0");
    let mut server = project.serve();
    let answers: Vec<Value> = thread::scope(|scope| {
        let load = |client: Client| {
            Vec::from_iter(
                (0..100_000)
                    .map_while(|_| client.try_call("effect", json!({ "then_wait_ms": 20 }))),
            )
        };
        let callers =
            [(); 32].map(|()| server.client()).map(|client| scope.spawn(move || load(client)));
        eventually(|| project.read("effects").lines().count() > 200);
        server.process.signal(Signal::TERM);
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    assert_eq!(server.process.exit_code(), Some(0));
    let succeeded = answers.iter().filter(|answer| answer["isError"] == false).count();
    assert_eq!(
        [
            project.read("effects").lines().count(),
            project.outcomes(&["--outcome", "succeeded"]).len()
        ],
        [succeeded; 2]
    );
}

#[test]
fn unread_listings_share_their_bytes() {
    let description = "word ".repeat(20_000);
    let tools = String::from_iter((0..60).map(|number| {
        format!("- {{ name: t{number}, description: {description}, permission: use, command: {{ program: x }} }}\n")
    }));
    let project = Project::manifest(&format!("tools:\n{tools}"));
    let server = project.serve();
    let message = request("2025-11-25", "tools/list", json!({})).to_string();
    // A request that names no revision takes the SDK's route.
    let routes = ["MCP-Protocol-Version: 2025-11-25\r\n", ""].into_iter().cycle();
    let unread = Vec::from_iter(
        routes.take(80).map(|header| server.begin_with(header, message.len(), message.as_bytes())),
    );
    for connection in &unread {
        connection.peek(&mut [0]).unwrap();
    }
    assert_eq!(server.client().names().len(), 60);
    println!("peak with 80 unread listings: {} MiB", server.process.peak_mib());
    assert!(server.process.peak_mib() < 128);
}

mod heavy {
    use super::*;

    #[test]
    #[ignore = "heavy: `.ci/run` runs it"]
    fn callers_that_leave_leave_no_process_or_task_behind() {
        let project = Project::manifest(
        "tools: [{ name: waits, description: d, permission: use, command: { program: sh, args: [-c, 'sleep 120 & echo $$ $! >> pids; wait'] } }]",
    )
    .with("pids", "")
    .configured("[mcp.limits]\ncalls_per_second = 0\nconcurrent_calls = 500\nconcurrent_calls_per_caller = 0\n");
        let server = project.serve();
        // In waves, to stay within the usual limit of 1,024 open files.
        for wave in 1..=4 {
            let callers = Vec::from_iter((0..125).map(|_| server.begin_call("waits", json!({}))));
            eventually(|| project.read("pids").lines().count() == wave * 125);
            drop(callers);
            eventually(|| project.outcomes(&["--outcome", "cancelled"]).len() == wave * 125);
        }
        let running = |pid: &str| {
            fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
        };
        eventually(|| !project.read("pids").split_whitespace().any(running));
        eventually(|| children(&server.process.child.id().to_string()).is_empty());
        // Shutdown waits for every task of a call, and would not end while one remained.
        let mut server = server;
        server.process.signal(Signal::TERM);
        assert_eq!(server.process.exit_code(), Some(0));
    }

    #[test]
    #[ignore = "heavy: `.ci/run` runs it"]
    fn abandoned_handshakes_hold_no_memory() {
        let project = Project::fixture(&["whoami"], "");
        let server = project.serve();
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        let mut client = server.client().era("2025-11-25");
        (0..20_000)
            .for_each(|_| assert!(client.rpc("initialize", hello.clone())["result"].is_object()));
        ok(client.call("whoami", json!({})));
        println!("peak after 20,000 handshakes: {} MiB", server.process.peak_mib());
        assert!(server.process.peak_mib() < 128);
    }

    #[test]
    #[ignore = "heavy: `.ci/run` runs it"]
    fn sixty_four_largest_legal_messages_stay_under_a_gibibyte() {
        let project = Project::fixture(&["hold"], "limits.read_timeout = '5m'");
        let server = project.serve();
        // At both limits, in the shape that takes the most memory for each value.
        let objects = format!("{{\"k\":\"{}\"}},", "x".repeat(74)).repeat(49_990);
        let padding = (4 << 20) - call_with(format!("[{objects}\"\"]").as_bytes()).len();
        let message = call_with(format!("[{objects}\"{}\"]", "x".repeat(padding)).as_bytes());
        thread::scope(|scope| {
            for _ in 0..64 {
                scope.spawn(|| {
                    let mut stream = server.begin(message.len(), b"");
                    stream.write_all(&message).unwrap();
                    assert_has(&std::io::read_to_string(stream).unwrap(), &[r#""isError":false"#]);
                });
            }
        });
        println!("peak with 64 largest messages: {} MiB", server.process.peak_mib());
        assert!(server.process.peak_mib() < 1024);
    }

    #[test]
    #[ignore = "heavy: it needs `setsid`, and `.ci/run` runs it"]
    fn a_daemon_that_holds_the_pipes_does_not_hold_the_call() {
        let project = Project::manifest(
        "tools: [{ name: t, description: d, permission: use, timeout: 20s, command: { program: sh, args: [run.sh] } }]",
    )
    .with("run.sh", &format!("{LEAVE_A_DAEMON}\necho done"));
        assert_eq!(ok(project.call("t", json!({}))), "done\n");
    }

    #[test]
    #[ignore = "heavy: it needs `unshare`, and `.ci/run` runs it"]
    fn as_process_1_the_server_leaves_no_zombie_and_loses_no_exit_code() {
        let project = Project::manifest(
            "tools: [{ name: t, description: d, permission: use, command: { program: sh, args: [run.sh] } }]",
        );
        let script = format!("sleep 60 &\n{LEAVE_A_DAEMON}\nexit 3");
        let serve = "exec \"$0\" serve --listen 127.0.0.1:0";
        // A program that was there before serving began is somebody's own, and is left alone.
        for (line, others) in [(serve.to_owned(), 0), (format!("sleep 1 & {serve}"), 1)] {
            project.write("run.sh", &script);
            let namespace =
                ["--map-root-user", "--pid", "--mount-proc", "--kill-child", "sh", "-c", &line];
            let mut command = project.run_by("unshare".into()).command(&namespace);
            command.arg(binary("platform"));
            let server = Server::start(command);
            for _ in 0..10 {
                assert_has(&refused(server.client().call("t", json!({}))), &["exit code 3"]);
            }
            fs::remove_file(project.path("run.sh")).unwrap();
            let first = children(&server.process.child.id().to_string());
            assert_eq!(first.len(), 1);
            eventually(|| children(&first[0]).len() == others);
        }
    }

    #[test]
    #[ignore = "heavy: see tests/README.md"]
    fn at_once_250_large_replies_stay_under_400_mebibytes() {
        const CALLS: usize = 250;
        let rows = (0..6280).map(|id| json!({ "id": id, "tags": [1, 2], "by": { "a": "b" } }));
        let body = json!({ "rows": Value::from_iter(rows) }).to_string();
        assert!((240_000..256_000).contains(&body.len()), "{}", body.len());
        let all_asked = std::sync::Barrier::new(CALLS);
        let api = Api::new(move |_| {
            all_asked.wait();
            Reply::typed(200, "application/json", body.clone())
        });
        let project = Project::manifest(&format!(
        "apis: {{ a: {{ base_url: '{}' }} }}\ntools: [{{ name: t, description: d, permission: use, timeout: 5m, http: {{ api: a, path: /x }} }}]",
        api.url
    ))
    .configured("[audit]\nstore = 'audit.db'\n");
        project.replace(
            "platform.toml",
            "[mcp]",
            "[mcp]\nlimits = { calls_per_second = 0, concurrent_calls_per_caller = 256 }",
        );
        // A token for progress sends a call through the SDK.
        for meta in ["{}", r#"{"progressToken":1}"#] {
            let server = project.serve();
            let message = format!(
                r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"t","_meta":{meta}}}}}"#
            );
            thread::scope(|scope| {
                for _ in 0..CALLS {
                    scope.spawn(|| {
                        let answer = std::io::read_to_string(
                            server.begin(message.len(), message.as_bytes()),
                        )
                        .unwrap();
                        assert!(answer.contains("structuredContent"), "{answer:.400}");
                    });
                }
            });
            println!(
                "peak with {CALLS} large replies and `_meta` {meta}: {} MiB",
                server.process.peak_mib()
            );
            assert!(server.process.peak_mib() < 400);
        }
    }
}
