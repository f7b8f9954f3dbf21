//! Follows each task guide as its reader would, in one shell.
//!
//! A block of `sh` is run, and must succeed unless its line ends in `# exits 1`. A block of `text` is what
//! that printed, with `…` for anything. One that begins with `# FILE` is saved, or appended after
//! `# FILE, at its end`.

use std::{fs, net::TcpListener, os::unix::process::CommandExt, process::Stdio};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use rustix::process::{Pid, Signal, kill_process_group};

use serde_json::json;

use crate::{
    harness::*,
    interop::{node, real_issuer_for},
    oauth_interop::{SignedIn, browse, free_port},
};

const NEXT: &str = "=== the next block ===";

struct Block {
    language: String,
    code: String,
}

fn blocks(page: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut open = None;
    for event in Parser::new(page) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                open = Some(Block { language: language.to_string(), code: String::new() });
            }
            (Event::Text(text), Some(block)) => block.code += &text,
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

fn script(blocks: &[Block]) -> String {
    let mut script = "set -eo pipefail\nexec > printed 2>&1\n".to_owned();
    for Block { language, code } in blocks {
        if language == "sh" {
            script += &format!("echo '{NEXT}'\n");
            for line in code.lines() {
                script += &match line.strip_suffix("# exits 1") {
                    Some(command) => format!("code=0; {command} || code=$?; test $code = 1\n"),
                    None => format!("{line}\n"),
                };
            }
        } else if let Some((heading, text)) = code.split_once('\n')
            && let Some(file) = heading.strip_prefix("# ").filter(|_| language != "text")
        {
            let target = match file.strip_suffix(", at its end") {
                Some(file) => format!(">> {file}"),
                None => format!("> {file}"),
            };
            script += &format!("cat {target} <<'END OF FILE'\n{text}END OF FILE\n");
        }
    }
    script + "wait\n"
}

/// The folder that it leaves, or what went otherwise than the page says.
fn follow(page: &str) -> Result<Project, String> {
    let mut page = page.to_owned();
    let ports =
        ["8080", "9000", "9464"].map(|port| (port, TcpListener::bind("127.0.0.1:0").unwrap()));
    for (port, free) in &ports {
        page = page.replace(port, &free.local_addr().unwrap().port().to_string());
    }
    let address = ports[0].1.local_addr().unwrap();
    drop(ports);
    let blocks =
        blocks(&page.replace("platform serve &", &format!("platform serve --listen {address} &")));

    let project = Project::of("platform");
    let programs =
        [binary("platform").with_file_name(""), crate::interop::script("node_modules/.bin")];
    let path = format!(
        "{}:{}:{}",
        programs[0].display(),
        programs[1].display(),
        std::env::var("PATH").unwrap()
    );
    let shell = project
        .run_by("bash".into())
        .env("PATH", &path)
        .env("PLATFORM", repository().to_str().unwrap());
    let mut shell = shell.command(&["-c", &script(&blocks)]);
    let mut shell = shell.stdin(Stdio::null()).process_group(0).spawn().unwrap();
    let status = shell.wait().unwrap();
    // A block that fails may leave its server running.
    let _ = kill_process_group(Pid::from_child(&shell), Signal::KILL);
    let printed = project.read("printed");
    if !status.success() {
        return Err(format!("a command failed:\n{printed}"));
    }

    let mut outputs = printed.split(NEXT).skip(1);
    let mut rest = "";
    for Block { language, code } in &blocks {
        if language == "sh" {
            rest = outputs.next().unwrap();
        } else if language == "text" {
            let output = rest;
            for part in code.split(['\n', '…']).map(str::trim) {
                let found = rest.split_once(part);
                rest =
                    found.ok_or_else(|| format!("{part:?} is not in its place in:\n{output}"))?.1;
            }
        }
    }
    Ok(project)
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn every_task_guide_does_what_it_says() {
    let tasks = fs::read_dir(repository().join("manual/tasks")).unwrap();
    let mut pages = Vec::from_iter(tasks.map(|entry| entry.unwrap().path()));
    assert!(pages.len() > 10);
    pages.push(repository().join("manual/start/first-tool.md"));
    let failures = pages.iter().filter_map(|page| {
        let why = follow(&fs::read_to_string(page).unwrap()).err()?;
        Some(format!("{}: {why}", page.display()))
    });
    let failures = Vec::from_iter(failures);
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_guide_that_is_wrong_is_found_out() {
    let page = |command: &str, shown: &str| format!("```sh\n{command}\n```\n```text\n{shown}\n```");
    assert_eq!(follow(&page("echo a b c", "a … c")).err(), None);
    assert_has(&follow(&page("echo a b c", "c … a")).err().unwrap(), &["is not in its place"]);
    for command in ["platform check", "platform init # exits 1"] {
        assert_has(&follow(&page(command, "")).err().unwrap(), &["a command failed"]);
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_gate_for_a_team_signs_people_in_over_tls_holds_a_leak_and_tells_an_approver() {
    let port = free_port().to_string();
    let gate = format!("https://localhost:{port}");
    let (_provider, issuer) = real_issuer_for(&format!("{gate}/oauth/callback"));
    let chat = Api::new(|_| Reply::empty(200));
    let mut page = fs::read_to_string(repository().join("manual/start/for-a-team.md")).unwrap();
    // What the page tells its reader to put in. Everybody at this provider is in the group `dev`.
    for (placeholder, own) in [
        ("8443", port.as_str()),
        ("https://id.example.com", &issuer),
        ("client_id = \"gate\"", "client_id = \"people\""),
        ("the secret from your provider", "people-secret"),
        ("https://hooks.slack.com/services/YOURS", &chat.url),
        ("developers", "dev"),
        ("group = \"security\"", "group = \"dev\""),
    ] {
        assert_has(&page, &[placeholder]);
        page = page.replace(placeholder, own);
    }
    let project = follow(&page).unwrap_or_else(|why| panic!("{why}"));
    let _server = Server::start(project.command(&["serve"]));

    let mut client = node("oauth_client.mjs");
    client.env("NODE_EXTRA_CA_CERTS", project.path("tls.pem"));
    let mut sam = SignedIn::at(client, LATEST, &format!("{gate}/mcp"), "sam");
    ok(sam.call("read_issue", json!({})));
    ok(sam.call("find_customer", json!({})));
    let comment = json!({ "text": "1 Example Street" });
    assert_has(&refused(sam.call("comment", comment.clone())), &["Approval required"]);

    eventually(|| !chat.received().is_empty());
    let message = chat.last().json().to_string();
    assert_has(&message, &["Approval needed", "corp:sam"]);
    let link = message.split('"').find(|text| text.starts_with(&gate)).unwrap();
    assert_has(&browse("lee", link), &["Approved by corp:lee"]);
    assert_eq!(ok(sam.call("comment", comment)).trim(), "Posted: 1 Example Street");
    assert_has(
        &project.run(&["audit", "list", "--tool", "comment"]).success(),
        &["approved by corp:lee"],
    );
}

#[test]
fn the_readmes_rule_is_proved_until_a_grant_breaks_it() {
    let readme = blocks(&fs::read_to_string(repository().join("README.md")).unwrap());
    let first = |language| &readme.iter().find(|block| block.language == language).unwrap().code;
    let project = Project::of("platform")
        .with("tools.yaml", "version: 1\npermissions: { refunds.write: Refund, refunds.approve: Approve }
tools: [{ name: refund, description: Refund., permission: refunds.write, command: { program: 'true' },
  input_schema: { type: object, properties: { amount: { type: integer } }, required: [amount] } }]")
        .with("platform.toml", "manifest.files = ['tools.yaml']\nmcp.exposed = ['refund']\n")
        .configured(first("toml"));
    assert_eq!(project.codes("faults"), [""; 0]);
    project.replace("platform.toml", "maximum = 500", "maximum = 5000");
    let said = project.run(&["check"]).stderr;
    assert_has(&said, &Vec::from_iter(first("text").split(['\n', '…']).map(str::trim)));
}
