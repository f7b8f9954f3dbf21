//! Signing in and accounts, with other people's clients, providers and servers, in Chromium.
//! `cargo xtask interop` installs those, and runs these.

use std::{fs, io::Write, net::TcpListener, path::Path, process::Command, thread, time::Duration};

use serde_json::{Value, json};

use crate::{
    gitea::Gitea,
    harness::*,
    interop::{node, python, real_issuer_for, script},
    oauth::{STATE_KEY, events, register},
};

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance/dist/index.js";
/// Longer than any token here lasts.
const UNTIL_EXPIRY: Duration = Duration::from_millis(3500);

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The text of the page at which it ends.
#[track_caller]
pub(crate) fn browse(person: &str, url: &str) -> String {
    Ran::of(node("person.mjs").args([person, url])).success()
}

/// A gate on a port that is known before it starts.
struct Gate {
    port: u16,
}

impl Gate {
    fn url(&self, path: &str) -> String {
        format!("http://localhost:{}{path}", self.port)
    }

    /// `issuer` continues the issuer's entry, and `oauth` that section.
    fn settings(&self, issuer: &str, oauth: &str) -> String {
        format!(
            "[host]\nlisten = '127.0.0.1:{}'\npublic_url = '{}'\nstate_key = '{STATE_KEY}'\n[console]\n\
             [[identity.issuers]]\nname = 'corp'\n{issuer}\n[oauth]\nissuer = 'corp'\ntoken_lifetime = '2s'\n{oauth}\n",
            self.port,
            self.url(""),
        )
    }

    /// With oidc-provider, which keeps running with what is returned first.
    fn at_real_issuer(&self) -> (Process, String) {
        let (running, issuer) = real_issuer_for(&self.url("/oauth/callback"));
        let oauth = "client_id = 'people'\nclient_secret = 'people-secret'\nparameters.prompt = 'consent'\nclients = ['https://app.invalid']";
        let settings = self.settings(&format!("url = '{issuer}'"), oauth);
        (running, settings)
    }
}

/// An official client whose user has signed in.
pub(crate) struct SignedIn(Process);

impl SignedIn {
    #[track_caller]
    fn new(client: Command, revision: &str, gate: &Gate, person: &str) -> Self {
        Self::at(client, revision, &gate.url("/mcp"), person)
    }

    #[track_caller]
    pub(crate) fn at(mut client: Command, revision: &str, url: &str, person: &str) -> Self {
        client.args([revision, url]);
        let mut client = Process::start(client);
        browse(person, &client.line());
        Self(client)
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        writeln!(self.0.child.stdin.as_mut().unwrap(), "{}", json!([tool, arguments])).unwrap();
        let line = self.0.line();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("it asks its user again: {line}"))
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_official_clients_sign_in_and_refresh_given_only_the_url() {
    let gate = Gate { port: free_port() };
    let (_issuer, settings) = gate.at_real_issuer();
    let project = Project::fixture(&["whoami"], &settings)
        .configured(&grant("issuer = 'corp'\ngroup = 'dev'", &["read"]));
    let _server = Server::start(project.command(&["serve"]));
    let mut clients = Vec::new();
    for (client, revision) in [
        (node("oauth_client.mjs"), LATEST),
        (node("oauth_client.mjs"), "2025-11-25"),
        (node("oauth_client.mjs"), "2025-03-26"),
        (python("oauth_client.py"), LATEST),
        (python("oauth_client.py"), "2025-11-25"),
    ] {
        let person = format!("person-{}", clients.len());
        clients.push((SignedIn::new(client, revision, &gate, &person), person));
    }
    for _ in 0..2 {
        thread::sleep(UNTIL_EXPIRY);
        for (client, person) in &mut clients {
            assert_eq!(ok(client.call("whoami", json!({}))), format!("corp:{person}"));
        }
    }
    assert_eq!(events(&project), ["oauth.consent", "oauth.sign_in"].repeat(clients.len()));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn two_people_sign_in_at_gitea_and_each_opens_an_issue_under_their_own_name() {
    let (gitea, gate) = (Gitea::start(), Gate { port: free_port() });
    gitea.send("POST /user/repos", json!({ "name": "site" }));
    let [sign_in, api] = ["/oauth/callback", "/console/accounts/forge/callback"].map(|path| {
        let app =
            json!({ "name": path, "confidential_client": true, "redirect_uris": [gate.url(path)] });
        gitea.send("POST /user/applications/oauth2", app)
    });
    let url = &gitea.url;
    let manifest = format!(
        "apis:\n  forge:\n    base_url: {url}/api/v1\n    auth:\n      account:\n        \
         {{ authorize_url: '{url}/login/oauth/authorize', token_url: '{url}/login/oauth/access_token', client_id: {}, client_secret: {}, scopes: ['write:issue'] }}\n\
         tools:\n  - {{ name: open_issue, description: d, permission: use, reply: {{ select: [user.login] }},\n      \
         input_schema: {{ properties: {{ title: {{ type: string }} }} }}, http: {{ api: forge, method: POST, path: /repos/acme/site/issues }} }}\n",
        api["client_id"], api["client_secret"],
    );
    let settings = gate.settings(
        &format!("url = '{url}'\nsubject_claim = 'preferred_username'"),
        &format!(
            "client_id = {}\nclient_secret = {}",
            sign_in["client_id"], sign_in["client_secret"]
        ),
    );
    let project = Project::manifest(&manifest)
        .configured(&settings)
        .configured(&grant("issuer = 'corp'\neveryone = true", &["use"]));
    let _server = Server::start(project.command(&["serve"]));
    for (person, client) in [("ann", node("oauth_client.mjs")), ("bob", python("oauth_client.py"))]
    {
        let (email, password) = (format!("{person}@example.invalid"), format!("{person}-password"));
        gitea.send("POST /admin/users", json!({ "username": person, "email": email, "password": password, "must_change_password": false }));
        let mut client = SignedIn::new(client, LATEST, &gate, person);
        let said = refused(client.call("open_issue", json!({ "title": person })));
        let link = said.split(' ').find(|word| word.starts_with("http")).unwrap();
        assert_has(
            &browse(person, link),
            &["is connected", "write:issue", &format!("corp:{person}"), " client"],
        );
        thread::sleep(UNTIL_EXPIRY);
        assert_has(&ok(client.call("open_issue", json!({ "title": person }))), &[person]);
    }
    let issues = gitea.send("GET /repos/acme/site/issues", Value::Null);
    let authors = issues
        .as_array()
        .unwrap()
        .iter()
        .map(|issue| json!([issue["title"], issue["user"]["login"]]));
    assert_eq!(Value::from_iter(authors), json!([["bob", "bob"], ["ann", "ann"]]));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_server_behind_the_sdks_own_oauth_is_imported_and_called_as_each_person() {
    let mut notes = Process::start(python("protected_server.py"));
    let servers = json!({ "mcpServers": { "notes": { "url": notes.line() } } });
    let gate = Gate { port: free_port() };
    let (_issuer, settings) = gate.at_real_issuer();
    let project = Project::of("platform").with("mcp.json", &servers.to_string());
    let mut import = Process::start(project.command(&[
        "import",
        "--servers",
        "mcp.json",
        "--out",
        "notes.yaml",
    ]));
    assert_has(&browse("operator", &import.link_to_sign_in()), &["back to the terminal"]);
    assert_eq!(import.exit_code(), Some(0), "{}", import.log());

    let project = project
        .with(
            "platform.toml",
            &format!("manifest.files = ['notes.yaml']\nmcp.exposed = ['whoami']\n{settings}"),
        )
        .configured(&grant("issuer = 'corp'\ngroup = 'dev'", &["notes.write"]));
    let _server = Server::start(project.command(&["serve"]));
    let mut clients = ["ann", "bob"].map(|person| {
        let mut client = SignedIn::new(node("oauth_client.mjs"), LATEST, &gate, person);
        assert_has(&refused(client.call("whoami", json!({}))), &[&gate.url("/console/accounts")]);
        assert_has(&browse(person, &gate.url("/console/accounts")), &["is connected"]);
        (client, person)
    });
    for _ in 0..2 {
        thread::sleep(UNTIL_EXPIRY);
        for (client, person) in &mut clients {
            assert_eq!(ok(client.call("whoami", json!({}))), format!("You are {person}."));
        }
    }
}

/// How many checks have passed, and the ids of those that have not, from all folders in `results`.
fn checks_in(results: &Path) -> (usize, Vec<String>) {
    let (mut passed, mut others) = (0, Vec::new());
    for entry in fs::read_dir(results).unwrap().flatten() {
        if entry.path().is_dir() {
            let (more, others_too) = checks_in(&entry.path());
            passed += more;
            others.extend(others_too);
        } else if entry.file_name() == "checks.json" {
            for check in
                serde_json::from_slice::<Vec<Value>>(&fs::read(entry.path()).unwrap()).unwrap()
            {
                match check["status"].as_str().unwrap() {
                    "SUCCESS" => passed += 1,
                    "INFO" => {}
                    status => {
                        others.push(format!("{status} {} {}", check["id"], check["errorMessage"]))
                    }
                }
            }
        }
    }
    (passed, others)
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_conformance_suite_passes_the_authorization_server() {
    let gate = Gate { port: free_port() };
    let (_issuer, settings) = gate.at_real_issuer();
    let project = Project::fixture(&[], &settings);
    let server = Server::start(project.command(&["serve"]));
    let (_, client) = register(&server, json!({ "redirect_uris": ["http://127.0.0.1/callback"] }));
    let mut suite = node(SUITE);
    suite.args(["authorization", "--url", &gate.url(""), "--resource", &gate.url("/mcp")]);
    suite.args([
        "--client-id",
        client["client_id"].as_str().unwrap(),
        "--port",
        &free_port().to_string(),
    ]);
    suite.arg("--output-dir").arg(project.path("results"));
    let mut suite = Process::start(suite);
    browse(
        "ann",
        &std::iter::repeat_with(|| suite.line())
            .find(|line| line.contains("/oauth/authorize?"))
            .unwrap(),
    );
    suite.exit_code();
    assert_eq!(checks_in(&project.path("results")), (3, Vec::new()), "{}", suite.rest());
}

/// It runs every scenario that the suite requires of a client's authorization.
#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_conformance_suite_passes_the_gate_as_a_client_of_accounts() {
    let required = script(&format!(
        "node_modules/@modelcontextprotocol/conformance/requirements/{LATEST}.yaml"
    ));
    let required = fs::read_to_string(required).unwrap();
    let scenarios = required
        .lines()
        .filter_map(|line| line.strip_prefix("  - "))
        .filter(|name| name.starts_with("auth/"));
    let project = Project::of("platform");
    let (mut count, mut checks, mut failures) = (0, 0, Vec::new());
    for scenario in scenarios {
        let results = project.path(&count.to_string());
        let mut suite = node(SUITE);
        suite
            .args([
                "client",
                "--scenario",
                scenario,
                "--spec-version",
                LATEST,
                "--timeout",
                "120000",
                "--output-dir",
            ])
            .arg(&results);
        suite.args(["--command", &format!("node {}", script("gate_as_client.mjs").display())]);
        let ran = Ran::of(suite.env("PLATFORM", binary("platform")));
        let (passed, others) = checks_in(&results);
        if ran.code != 0 || passed == 0 || !others.is_empty() {
            failures.push(format!("{scenario}: {others:?}"));
        }
        count += 1;
        checks += passed;
    }
    println!("{count} scenarios, {checks} checks");
    // It takes the second sign-in for the step up. The first is the operator's, so here that is the third.
    assert_eq!(failures, [r#"auth/scope-step-up: ["WARNING \"scope-step-up-escalation\" null"]"#]);
    assert!(count >= 20, "{count}");
}
