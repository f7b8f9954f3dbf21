//! What a program can reach: with no `sandbox`, with one, and with `none`.
//!
//! Each way is first shown to work without confinement, so that its refusal proves something.

use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::{
        linux::net::SocketAddrExt,
        unix::{
            self,
            fs::PermissionsExt,
            net::{SocketAddr, UnixListener},
            process::CommandExt,
        },
    },
    process::Command,
};

use rustix::process::Signal;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use serde_json::json;

use crate::harness::*;

const LISTED: &str = "sandbox: { read: [open] }, ";
const NONE: &str = "sandbox: none, ";

#[track_caller]
fn assert_refused(client: &mut Client, words: &[&str]) {
    for tool in PROBES {
        let result = client.probe(tool, words);
        let said = text(&result).to_lowercase();
        let is_refusal =
            ["denied", "not permitted", "cross-device"].iter().any(|sign| said.contains(sign));
        assert!(result["isError"] == true && is_refusal, "{tool} {words:?}: {result}");
    }
}

#[track_caller]
fn assert_works(client: &mut Client, words: &[&str]) {
    for tool in PROBES {
        let result = client.probe(tool, words);
        assert_eq!(result["isError"], false, "{tool} {words:?}: {result}");
    }
}

/// With `audit.key` open as descriptor 7, and as another user if this is root and `is_unprivileged`.
fn serve(project: &Project, is_unprivileged: bool) -> Server {
    // Another user may not reach the folder of the build, and a test must not harm what is there.
    for name in ["platform", "probe"] {
        fs::create_dir_all(project.path("bin")).unwrap();
        Ran::of(Command::new("cp").arg(binary(name)).arg(project.path("bin"))).success();
    }
    project.replace("tools.yaml", &json!(binary("probe")).to_string(), "bin/probe");
    let mut command = project
        .run_by("sh".into())
        .command(&["-c", "exec bin/platform serve --listen 127.0.0.1:0 7<audit.key"]);
    if is_unprivileged && rustix::process::getuid().is_root() {
        Ran::of(
            Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(project.path("")),
        )
        .success();
        command.uid(NOBODY).gid(NOBODY);
    }
    Server::start(command)
}

/// Those that change nothing.
fn ways_to_look(server: &Server) -> Vec<Vec<String>> {
    let id = server.process.child.id().to_string();
    let mut ways = Vec::new();
    for file in
        ["audit.key", "state.key", "keys.toml", "platform-audit.db", "platform-audit.db-wal"]
    {
        ways.extend(
            [vec!["open", file], vec!["write", file], vec!["child", "open", file]]
                .map(|way| way.into_iter().map(str::to_owned).collect()),
        );
    }
    for way in [
        format!("open /proc/{id}/environ"),
        format!("open /proc/{id}/mem"),
        format!("open /proc/{id}/fd/7"),
        format!("open /proc/{id}/cwd/audit.key"),
        "open /proc/self/cwd/audit.key".to_owned(),
        "symlink audit.key".to_owned(),
        format!("signal {id}"),
        format!("child signal {id}"),
        format!("limit {id}"),
        "write platform.toml".to_owned(),
        "write tools.yaml".to_owned(),
        "write s.json".to_owned(),
    ] {
        ways.push(way.split(' ').map(str::to_owned).collect());
    }
    ways
}

fn words(way: &[String]) -> Vec<&str> {
    way.iter().map(String::as_str).collect()
}

#[test]
fn each_way_to_the_gate_is_open_with_no_confinement() {
    let project = Project::probed(NONE, "");
    let server = serve(&project, true);
    let mut ann = server.client_of("ann");
    for way in ways_to_look(&server) {
        assert_works(&mut ann, &words(&way));
    }
    assert_has(&ok(ann.probe("command", &["descriptor", "7"])), &["PRIVATE KEY"]);
    assert_works(&mut ann, &["truncate", "s.json"]);
}

#[test]
fn no_program_reaches_the_gate_by_any_way() {
    for (keys, is_unprivileged) in [("", false), ("", true), (LISTED, false), (LISTED, true)] {
        let project = Project::probed(keys, "");
        fs::hard_link(project.path("audit.key"), project.path("second-name")).unwrap();
        let server = serve(&project, is_unprivileged);
        let mut ann = server.client_of("ann");
        assert_works(&mut ann, &["read", "open/file"]);
        for way in ways_to_look(&server) {
            assert_refused(&mut ann, &words(&way));
        }
        assert_refused(&mut ann, &["open", "second-name"]);
        for way in ["truncate", "remove", "replace", "rename", "link"] {
            for file in ["audit.key", "keys.toml", "platform.toml", "tools.yaml", "bin/platform"] {
                // No file that runs can be emptied.
                if (way, file) != ("truncate", "bin/platform") {
                    assert_refused(&mut ann, &[way, file]);
                }
            }
        }
        // Nor can it make one that the gate would take for its own, or move them all.
        assert_refused(&mut ann, &["write", "platform.lock"]);
        assert_refused(&mut ann, &["rename", project.path("").to_str().unwrap()]);
        for tool in PROBES {
            assert_has(&refused(ann.probe(tool, &["descriptor", "7"])), &["Bad file descriptor"]);
        }
    }
}

#[test]
fn with_no_sandbox_a_program_keeps_the_rest_and_is_told_the_price() {
    let project = Project::probed("", "").with("notes.txt", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = project.serve();
    let mut ann = server.client_of("ann");
    for way in [
        ["read", "closed/file"],
        ["write", "closed/new"],
        ["write", "notes.txt"],
        ["read", "tools.yaml"],
        ["list", "."],
    ] {
        assert_works(&mut ann, &way);
    }
    assert_works(&mut ann, &["tcp", &listener.local_addr().unwrap().to_string()]);
    assert_works(&mut ann, &["replace", "closed/file"]);
    project.write("later.txt", "later");
    assert_eq!(ok(ann.probe("command", &["read", "later.txt"])), "later");
    let folder = ok(ann.probe("command", &["variable", "TMPDIR"]));
    assert!(!fs::exists(&folder).unwrap(), "{folder}");

    let told_apart = || server.process.log().matches("has failed for its sandbox").count();
    for tool in PROBES {
        assert_has(&refused(ann.probe(tool, &["read", "missing"])), &["No such file"]);
    }
    for tool in PROBES {
        assert_has(
            &refused(ann.probe(tool, &["write", "marked-name"])),
            &["no file directly in a folder that holds"],
        );
    }
    eventually(|| told_apart() >= 2);
    assert_eq!(told_apart(), 2);
    let log = server.process.log();
    assert_has(&log, &["have it use a subfolder or `TMPDIR`"]);
    assert!(!log.contains("marked-name"), "{log}");
}

#[test]
fn a_file_with_a_secret_written_in_it_is_a_secret_file() {
    let project = Project::probed("", "");
    let server = project.serve();
    let mut ann = server.client_of("ann");
    assert_works(&mut ann, &["open", "platform.toml"]);
    project.replace("platform.toml", "${file:state.key}", &"k".repeat(32));
    project.replace("tools.yaml", "args: [serve]", "args: [serve], env: { TOKEN: hunter22 }");
    server.process.reload();
    assert_refused(&mut ann, &["open", "platform.toml"]);
    assert_refused(&mut ann, &["open", "tools.yaml"]);
}

#[test]
fn a_key_that_is_replaced_while_the_gate_runs_stays_out_of_reach() {
    let project = Project::probed("", "").with("audit.key.new", "staged").with("spare", "spare");
    let server = project.serve();
    let mut ann = server.client_of("ann");
    let first = ok(ann.probe("server", &["id"]));
    project.write("written", "written");
    for new in ["written", "audit.key.new"] {
        fs::rename(project.path(new), project.path("audit.key")).unwrap();
        assert_refused(&mut ann, &["read", "audit.key"]);
    }
    assert_eq!(ok(ann.probe("server", &["id"])), first);

    // The server could read this one before it became the key, so it is replaced.
    fs::rename(project.path("spare"), project.path("audit.key")).unwrap();
    refused(ann.probe("command", &["read", "audit.key"]));
    eventually(|| !is_running(&first));
    assert_refused(&mut ann, &["read", "audit.key"]);
}

#[test]
fn a_secret_that_is_mounted_as_kubernetes_does_stays_out_of_reach() {
    let project = Project::probed("", "").with("secret/..1/state.key", &"k".repeat(32));
    unix::fs::symlink("..1", project.path("secret/..data")).unwrap();
    unix::fs::symlink("..data/state.key", project.path("secret/state.key")).unwrap();
    project.replace("platform.toml", "file:state.key", "file:secret/state.key");
    project.write("secret/..2/state.key", &"k".repeat(32));
    let server = project.serve();
    let mut ann = server.client_of("ann");
    assert_refused(&mut ann, &["read", "secret/state.key"]);
    assert_refused(&mut ann, &["replace", "secret/state.key"]);
    unix::fs::symlink("..2", project.path("secret/..next")).unwrap();
    fs::rename(project.path("secret/..next"), project.path("secret/..data")).unwrap();
    assert_refused(&mut ann, &["read", "secret/state.key"]);
}

#[test]
fn a_reload_that_names_a_new_secret_replaces_the_children_and_lets_their_calls_finish() {
    let project = Project::probed("", "");
    let server = project.serve();
    let mut ann = server.client_of("ann");
    assert_works(&mut ann, &["read", "closed/file"]);
    let mut waiting = ann.clone();
    let running = std::thread::spawn(move || waiting.probe("server", &["wait", "open/go"]));
    eventually(|| project.path("open/go.waits").exists());

    let api = "apis: { a: { base_url: 'https://a.invalid', headers: { Token: '${file:closed/file}' } } }\ntools:";
    project.replace("tools.yaml", "tools:", api);
    server.process.reload();
    eventually(|| server.process.log().contains("has become the gate's"));
    assert_refused(&mut ann, &["read", "closed/file"]);
    // The audit module has named these only once.
    assert_refused(&mut ann, &["read", "audit.key"]);
    project.write("open/go", "");
    let earlier = ok(running.join().unwrap());
    eventually(|| !is_running(&earlier));
}

#[test]
fn a_sandbox_has_only_what_it_lists() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let [tcp_address, udp_address] =
        [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().to_string());
    let name = format!("probe-{tcp_address}");
    let _abstract =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let of_network = [
        vec!["tcp", &tcp_address],
        vec!["child", "tcp", &tcp_address],
        vec!["udp", &udp_address],
        vec!["listen"],
        vec!["untie"],
    ];
    let of_files = [
        vec!["read", "closed/file"],
        vec!["symlink", "closed/file"],
        vec!["list", "closed"],
        vec!["list", "/proc"],
        vec!["write", "open/file"],
        vec!["write", "open/new"],
        vec!["read", "tools.yaml"],
        vec!["unix", "closed/socket"],
        vec!["abstract", &name],
    ];
    for (keys, has_files, has_network) in [
        (NONE, true, true),
        (LISTED, false, false),
        ("sandbox: { read: [open], network: [] }, ", false, false),
        ("sandbox: { read: [open], network: true }, ", false, true),
    ] {
        let project = Project::probed(keys, "");
        let _socket = UnixListener::bind(project.path("closed/socket")).unwrap();
        let server = project.serve();
        let mut ann = server.client_of("ann");
        for (ways, are_open) in [(&of_files[..], has_files), (&of_network[..], has_network)] {
            for way in ways {
                if are_open { assert_works(&mut ann, way) } else { assert_refused(&mut ann, way) }
            }
        }
        assert_works(&mut ann, &["read", "open/file"]);
    }
}

#[test]
fn a_sandbox_has_a_home_of_its_own_and_may_write_what_it_lists() {
    let project = Project::probed("sandbox: { write: [open] }, ", "");
    let server = project.serve();
    let [mut ann, mut bob] = ["ann", "bob"].map(|name| server.client_of(name));
    assert_works(&mut ann, &["replace", "open/file"]);
    let home = ok(ann.probe("server", &["variable", "HOME"]));
    assert_eq!(fs::metadata(&home).unwrap().permissions().mode() & 0o777, 0o700);
    ok(ann.probe("server", &["write", &format!("{home}/own")]));
    assert_refused(&mut bob, &["read", &format!("{home}/own")]);
    eventually(|| {
        server.process.log().contains("does not list under `read`, `write` or `network`")
    });
}

/// With a tool `sh` that has these further keys, and whose script is its argument.
fn with_shell(keys: &str) -> Project {
    let project = Project::probed("", "");
    let shell = format!(
        "tools:\n  - {{ name: sh, description: d, permission: use, input_schema: {{ properties: {{ script: {{ type: string }} }} }}, command: {{ program: sh, args: [-c, 'eval \"$1\"', sh, '{{script}}'] }}, {keys} }}"
    );
    project.replace("tools.yaml", "tools:", &shell);
    project.replace("platform.toml", "exposed = [", "exposed = ['sh', ");
    project
}

fn shell(server: &Server, script: &str) -> serde_json::Value {
    server.client_of("ann").call("sh", json!({ "script": script }))
}

#[test]
fn a_sandbox_changes_modes_only_where_it_may_write() {
    let project = with_shell("sandbox: { read: [closed], write: [open] }");
    let server = project.serve();
    let mode = |file: &str| fs::metadata(project.path(file)).unwrap().permissions().mode() & 0o7777;
    for file in ["audit.key", "closed/file", "closed", "/dev/null"] {
        let before = mode(file);
        for script in [
            format!("chmod 707 {file}"),
            format!("ln -sfn $(realpath {file}) open/link; chmod 707 open/link"),
        ] {
            assert_has(&refused(shell(&server, &script)), &["not permitted"]);
            assert_eq!(mode(file), before, "{script}");
        }
    }
    ok(shell(
        &server,
        "cd open; chmod 4750 file && cp -p file copy && chmod 644 $PWD/file && chmod 600 /dev/fd/5 5<file",
    ));
    assert_eq!([mode("open/file"), mode("open/copy")], [0o600, 0o750]);
    assert_has(&refused(shell(&server, "chgrp 12345 open/file")), &["not permitted"]);
}

#[test]
fn a_program_cannot_widen_its_sandbox_with_a_link() {
    let project =
        with_shell("sandbox: { read: [open/out], write: [open] }").with("open/out/file", "");
    let server = project.serve();
    ok(shell(&server, "rm -r open/out; ln -s ../closed open/out"));
    assert_has(&refused(shell(&server, "cat closed/file")), &["could not be run"]);
    eventually(|| server.process.log().contains("which a program may have made"));

    let project =
        with_shell("sandbox: {}").with("app/node_modules/run", "#!/bin/sh\ncat closed/file\n");
    fs::set_permissions(project.path("app/node_modules/run"), fs::Permissions::from_mode(0o755))
        .unwrap();
    unix::fs::symlink("../closed", project.path("app/package.json")).unwrap();
    project.replace("tools.yaml", "program: sh", "program: app/node_modules/run");
    assert_has(&refused(shell(&project.serve(), "")), &["closed/file: Permission denied"]);
}

#[test]
fn a_signal_to_a_group_in_a_sandbox_ends_that_group_alone() {
    let project = with_shell("sandbox: {}");
    let said =
        ok(shell(&project.serve(), "timeout 0.2 sh -c 'sleep 60; echo late'; echo after $?"));
    assert_eq!(said, "after 124\n");

    let project = Project::probed("sandbox: {}, ", "");
    assert_works(&mut project.serve().client_of("ann"), &["survive", "end-own-group"]);
}

#[test]
fn a_secret_stays_one_when_the_link_to_it_is_swapped_or_hidden() {
    let project = Project::probed("", "")
        .with("v1/state.key", &"k".repeat(32))
        .with("v2/state.key", &"k".repeat(32));
    fs::create_dir(project.path("links")).unwrap();
    unix::fs::symlink("../v1", project.path("links/current")).unwrap();
    project.replace("platform.toml", "file:state.key", "file:links/current/state.key");
    let server = serve(&project, true);
    let mut ann = server.client_of("ann");
    for mode in [0, 0o755] {
        fs::set_permissions(project.path("links"), fs::Permissions::from_mode(mode)).unwrap();
        assert_refused(&mut ann, &["read", "v1/state.key"]);
    }
    fs::remove_file(project.path("links/current")).unwrap();
    unix::fs::symlink("../v2", project.path("links/current")).unwrap();
    server.process.reload();
    assert_refused(&mut ann, &["read", "v1/state.key"]);
    assert_refused(&mut ann, &["read", "v2/state.key"]);
}

#[test]
fn the_files_of_tls_are_protected_where_no_http_is_served() {
    let project = with_shell("").with("tls.key", "private").with("trusted.pem", "");
    let project = project.configured("[host.tls]\ncert = 'tls.pem'\nkey = 'tls.key'\n");
    for script in ["cat tls.key", "echo more >> trusted.pem"] {
        let mut call = project.command(&["call", "sh", &json!({ "script": script }).to_string()]);
        let ran = Ran::of(call.env("SSL_CERT_FILE", project.path("trusted.pem")));
        assert_has(&(ran.stdout + &ran.stderr), &["Permission denied"]);
    }
}

#[test]
fn a_server_that_fails_for_a_file_newer_than_itself_is_started_anew() {
    let project = Project::probed("", "");
    let server = project.serve();
    let mut ann = server.client_of("ann");
    let first = ok(ann.probe("server", &["id"]));
    project.write("later/file", "later");
    assert_has(&refused(ann.probe("server", &["read", "later/file"])), &["call again"]);
    eventually(|| !is_running(&first));
    assert_eq!(ok(ann.probe("server", &["read", "later/file"])), "later");
}

#[test]
fn a_listed_host_is_reached_through_the_proxy_and_no_other() {
    let [listed, other] = [(); 2].map(|()| Api::new(|_| Reply::json(&json!("answered"))));
    let [address, elsewhere] = [&listed, &other].map(|api| api.url.trim_start_matches("http://"));
    let project = Project::probed(&format!("sandbox: {{ network: ['{address}'] }}, "), "");
    let server = project.serve();
    let mut ann = server.client_of("ann");
    for tool in PROBES {
        for way in ["tunnel", "get"] {
            assert_has(&ok(ann.probe(tool, &[way, address])), &["answered"]);
            assert_has(
                &refused(ann.probe(tool, &[way, elsewhere])),
                &["403", &format!("refused it the host {elsewhere}")],
            );
        }
    }
    assert_eq!(listed.last().line, "GET /a?b");
    for way in ["tcp", "fast-open"] {
        assert_refused(&mut ann, &[way, elsewhere]);
    }
    assert!(other.received().is_empty());
    eventually(|| server.process.log().contains("needs a host that its `sandbox` does not list"));
    assert!(!server.process.log().contains(elsewhere));
}

#[test]
fn nothing_in_a_sandbox_outlives_a_gate_that_is_killed() {
    let project = Project::probed(LISTED, "");
    let mut server = project.serve();
    let mut ann = server.client_of("ann");
    let of_command = ok(ann.probe("command", &["daemon"]));
    eventually(|| !is_running(&of_command));
    let [daemon, home] =
        [&["daemon"][..], &["variable", "HOME"]].map(|way| ok(ann.probe("server", way)));
    assert!(is_running(&daemon));
    server.process.signal(Signal::KILL);
    server.process.exit_code();
    eventually(|| !is_running(&daemon) && !fs::exists(&home).unwrap());
}

#[test]
fn a_sandbox_that_lists_the_gates_files_or_has_a_slip_stops_startup() {
    let project = Project::probed("sandbox: {}, ", "");
    unix::fs::symlink("..", project.path("open/up")).unwrap();
    let good = project.read("tools.yaml");
    let executable = format!("{{ write: [{}] }}", json!(binary("platform").parent().unwrap()));
    for (sandbox, code, words) in [
        ("{ read: [open, .] }", "sandbox_too_wide", "which is the gate's"),
        ("{ read: [open/up] }", "sandbox_too_wide", "let the program read"),
        ("{ read: [audit.key] }", "sandbox_too_wide", "audit.key"),
        ("{ write: [tools.yaml] }", "sandbox_too_wide", "let the program change"),
        (&executable, "sandbox_too_wide", "let the program change"),
        ("off-limits", "invalid_manifest", "a word other than `none`"),
        ("false", "invalid_manifest", "sandbox"),
        ("{ raed: [open] }", "invalid_manifest", "did you mean `read`"),
        ("{ network: [example.com] }", "invalid_manifest", "not one host with its port"),
    ] {
        project.write("tools.yaml", &good.replace("sandbox: {}", &format!("sandbox: {sandbox}")));
        assert_eq!(project.codes("faults"), [code; 2], "{sandbox}");
        assert_has(&project.run(&["check"]).stderr, &[words]);
    }
    project.write("tools.yaml", &good.replace("sandbox: {}", "sandbox: { read: [tools.yaml] }"));
    project.run(&["check", "--deny-warnings"]).success();
    project.run(&["lock"]).success();
    project.replace("tools.yaml", "{ read: [tools.yaml] }", "none");
    assert_has(&project.run(&["check"]).stderr, &["sandbox"]);
}

/// Runs `work` on a thread whose programs find no Landlock, as on a kernel without it.
fn without_landlock(work: impl FnOnce() + Send) {
    let calls = [(libc::SYS_landlock_create_ruleset, Vec::new())].into();
    let missing = SeccompAction::Errno(libc::ENOSYS.unsigned_abs());
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        missing,
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&filter).unwrap();
            work();
        });
    });
}

#[test]
fn what_a_machine_cannot_enforce_is_a_fault_unless_it_is_the_default_for_one_person() {
    let [usual, listed, none] = ["", LISTED, NONE].map(|keys| Project::probed(keys, ""));
    let call = ["call", "command", r#"{"words":["read","open/file"]}"#];
    without_landlock(|| {
        assert_eq!(usual.codes("warnings"), ["sandbox_unavailable"; 2]);
        for ran in [usual.run(&["serve", "--listen", "127.0.0.1:0"]), listed.run(&call)] {
            assert_eq!(ran.code, 1);
            assert_has(&ran.stderr, &["error[sandbox_unavailable]", "Landlock"]);
        }
        assert_has(&listed.run(&["pin"]).stderr, &["cannot enforce its `sandbox`"]);
        assert_has(&usual.run(&call).success(), &["open"]);
        usual.run(&["pin"]).success();
        let mut alone = usual.stdio(LATEST);
        ok(alone.call("server", json!({ "words": ["id"] })));
        assert_has(&alone.process.log(), &["warning[sandbox_unavailable]", "run unconfined"]);
        assert_works(&mut none.serve().client_of("ann"), &["id"]);
    });
}
