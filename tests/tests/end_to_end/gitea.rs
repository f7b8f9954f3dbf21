//! The manual's worked example, against a real Gitea on loopback.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::harness::*;

const MANIFEST: &str =
    include_str!("../../../crates/platform-mcp-manifest/examples/gitea/tools.yaml");

const CONFIG: &str =
    include_str!("../../../crates/platform-mcp-manifest/examples/gitea/platform.toml");
const POLICY: &str =
    include_str!("../../../crates/platform-mcp-manifest/examples/gitea/policy.yaml");

pub(crate) struct Gitea {
    _process: Process,
    _home: tempfile::TempDir,
    pub(crate) url: String,
    token: String,
    http: reqwest::blocking::Client,
}

impl Gitea {
    pub(crate) fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::set_permissions(home.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let (dir, port) = (
            home.path().display(),
            TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
        );
        let settings = home.path().join("app.ini");
        let text = format!(
            "WORK_PATH = {dir}\n[server]\nHTTP_ADDR = 127.0.0.1\nROOT_URL = http://127.0.0.1:{port}/\nHTTP_PORT = {port}\nOFFLINE_MODE = true\nDISABLE_SSH = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Fatal\n"
        );
        fs::write(&settings, text).unwrap();
        fs::set_permissions(&settings, fs::Permissions::from_mode(0o666)).unwrap();
        let gitea = |line: &str| {
            let mut command = Command::new("gitea");
            command.arg("--config").arg(&settings).args(line.split(' ')).current_dir(&home);
            command.env("HOME", home.path()).env("GITEA_WORK_DIR", home.path());
            // Gitea refuses to run as root.
            if rustix::process::geteuid().is_root() {
                std::os::unix::fs::chown(&settings, Some(NOBODY), None).unwrap();
                command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
            }
            command
        };
        let run = |line: &str| Ran::of(&mut gitea(line)).success();
        run("migrate");
        for user in
            ["acme --email a@example.invalid --admin", "triage-bot --email b@example.invalid"]
        {
            run(&format!(
                "admin user create --random-password --must-change-password=false --username {user}"
            ));
        }
        let token = run("admin user generate-access-token --username acme --scopes all --raw")
            .trim()
            .to_owned();
        let url = format!("http://127.0.0.1:{port}");
        let (process, http) = (Process::start(gitea("web")), Client::new(url.clone(), LATEST).http);
        eventually(|| {
            http.get(format!("{url}/api/healthz"))
                .send()
                .is_ok_and(|response| response.status() == 200)
        });
        Self { _process: process, _home: home, url, token, http }
    }

    /// The worked example with this manifest, and with the description that this Gitea serves.
    pub(crate) fn example(&self, manifest: &str) -> Project {
        let description = self.http.get(format!("{}/swagger.v1.json", self.url)).send().unwrap();
        let tools = json!([
            "list_issues",
            "read_file",
            "open_issue",
            "comment_on_issue",
            "label_issue",
            "close_issue"
        ]);
        let key = api_key("triage-bot", &["forge.read", "forge.write"]);
        let config = format!("manifest.files = ['tools.yaml']\nmcp.exposed = {tools}\n{key}");
        Project::of("platform")
            .with("tools.yaml", manifest)
            .with("swagger.v1.json", &description.text().unwrap())
            .with("platform.toml", &config)
            .env("GITEA_URL", &self.url)
            .env("GITEA_TOKEN", &self.token)
    }

    /// As its administrator. The answer is null unless it is JSON.
    pub(crate) fn send(&self, route: &str, body: Value) -> Value {
        let (method, path) = route.split_once(' ').unwrap();
        let request = self
            .http
            .request(method.parse().unwrap(), format!("{}/api/v1{path}", self.url))
            .bearer_auth(&self.token);
        let response = request
            .header("content-type", "application/json")
            .body(body.to_string())
            .send()
            .unwrap();
        assert!(response.status().is_success(), "{route}: {}", response.text().unwrap());
        serde_json::from_str(&response.text().unwrap()).unwrap_or_default()
    }
}

#[test]
#[cfg_attr(not(gitea), ignore = "needs `gitea` on PATH")]
fn the_worked_example_runs_against_a_real_gitea() {
    let (gitea, intro) = (Gitea::start(), "# Intro\n\nÜber \"quotes\" & {braces}\n");
    for name in ["site", "infra", "payroll"] {
        gitea.send("POST /user/repos", json!({ "name": name, "auto_init": true }));
    }
    gitea.send("PUT /repos/acme/site/collaborators/triage-bot", json!({ "permission": "write" }));
    gitea.send(
        "POST /repos/acme/site/contents/docs/guide/intro.md",
        json!({ "content": BASE64_STANDARD.encode(intro) }),
    );
    gitea.send("POST /repos/acme/site/labels", json!({ "name": "bug", "color": "#ff0000" }));
    for (title, labels) in [("Broken", json!([1])), ("Idea", json!([])), ("Slow", json!([1]))] {
        gitea.send("POST /repos/acme/site/issues", json!({ "title": title, "labels": labels }));
    }
    let key = |subject: &str, group: &str| {
        api_key(subject, &[]).replacen("sha256", &format!("groups = ['{group}']\nsha256"), 1)
    };
    let lead = key("lee-in-person", "leads").replacen("sha256", "console = true\nsha256", 1);
    let config = CONFIG.to_owned()
        + &key("triage-bot", "support")
        + &key("acme", "platform")
        + &key("al", "auditors")
        + &lead;
    let project =
        gitea.example(MANIFEST).with("platform.toml", &config).with("policy.yaml", POLICY);
    project.run(&["check", "--deny-warnings"]).success();
    assert_eq!(project.run(&["test", "policy.yaml"]).success(), "6 passed, 0 failed\n");
    let server = project.serve();
    let mut client = server.client().bearer("key-of-triage-bot");

    let listed =
        ok(client.call("list_issues", json!({ "repo": "site", "labels": "bug", "limit": 1 })));
    let (issues, count) = listed.split_once('\n').unwrap();
    let newest = json!([{ "number": 3, "title": "Slow", "state": "open", "labels": [{ "name": "bug" }], "user": { "login": "acme" } }]);
    assert_eq!(
        (serde_json::from_str::<Value>(issues).unwrap(), count),
        (newest, "X-Total-Count: 2")
    );
    assert_eq!(
        ok(client.call("read_file", json!({ "repo": "site", "path": "docs/guide/intro.md" }))),
        intro
    );

    let opened =
        client.call("open_issue", json!({ "repo": "site", "title": "New", "body": "Text" }));
    assert_eq!(
        opened["structuredContent"],
        json!({ "number": 4, "title": "New", "user": { "login": "triage-bot" } })
    );
    let comment =
        client.call("comment_on_issue", json!({ "repo": "site", "index": 4, "body": "Seen" }));
    assert_eq!(comment["structuredContent"]["user"]["login"], "triage-bot");
    assert_eq!(
        ok(client.call("label_issue", json!({ "repo": "site", "index": 4, "labels": ["bug"] }))),
        r#"[{"name":"bug"}]"#
    );
    assert_eq!(
        client.call("close_issue", json!({ "repo": "site", "index": 4 }))["structuredContent"],
        json!({ "number": 4, "state": "closed" })
    );
    gitea.send(
        "POST /repos/acme/site/contents/AUTHORS",
        json!({ "content": BASE64_STANDARD.encode("Ann <ann@example.com>\n") }),
    );
    let authors = client.call("read_file", json!({ "repo": "site", "path": "AUTHORS" }));
    assert_eq!(ok(authors), "Ann <[redacted]>\n");
    let mail = client.call("open_issue", json!({ "repo": "site", "title": "Ask ann@example.com" }));
    assert_eq!(mail["structuredContent"]["title"], "Ask [redacted]");
    let missing = client.call("read_file", json!({ "repo": "site", "path": "ann@example.com" }));
    let missing = refused(missing);
    assert!(missing.starts_with("HTTP 404") && !missing.contains("ann@"), "{missing}");
    let closing = project.records(&["--tool", "close_issue", "--argument", "index=4"]);
    assert_eq!([&closing[1]["subject"], &closing[1]["outcome"]], ["triage-bot", "succeeded"]);

    assert_has(
        &refused(client.call("list_issues", json!({ "repo": "infra" }))),
        &["You may send `repo` = `site`."],
    );
    refused(
        client.call("read_file", json!({ "repo": "site", "path": "../../payroll/raw/README.md" })),
    );

    // Gitea takes either spelling for the same repository, and lets its owner do anything.
    gitea.send("POST /repos/acme/Payroll/issues", json!({ "title": "Salaries" }));
    gitea.send("GET /repos/acme/payroll/issues/1", Value::Null);
    let mut owner = server.client().bearer("key-of-acme");
    ok(owner.call("open_issue", json!({ "repo": "infra", "title": "Disk" })));
    let disk = json!({ "repo": "infra", "index": 1 });
    let request = held(owner.call("delete_issue", disk.clone()));
    gitea.send("GET /repos/acme/infra/issues/1", Value::Null);
    server.person("lee").approve(&request);
    ok(owner.call("delete_issue", disk));
    assert_has(&ok(owner.call("list_issues", json!({ "repo": "infra" }))), &["X-Total-Count: 0"]);
    for repo in ["payroll", "Payroll"] {
        assert_has(
            &refused(owner.call("list_issues", json!({ "repo": repo }))),
            &["nobody touches payroll"],
        );
    }
    project.replace("platform.toml", r#"["site", "infra"]"#, r#"["site", "Payroll"]"#);
    assert_eq!(project.codes("faults"), ["rule_violated", "rule_violated"]);
}
