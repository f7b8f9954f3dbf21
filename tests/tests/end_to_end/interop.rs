//! Other people's software against ours. `cargo xtask interop` installs it and runs these.

use std::{collections::BTreeMap, fs, net::TcpListener, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{
    harness::*,
    sample::repository_with_a_commit,
    tls::{Pem, calling},
};

pub(crate) fn script(name: &str) -> PathBuf {
    repository().join("tests/interop").join(name)
}

pub(crate) fn node(name: &str) -> Command {
    let mut node = Command::new("node");
    node.arg(script(name));
    node
}

pub(crate) fn python(name: &str) -> Command {
    let mut python = Command::new(
        std::env::var("PLATFORM_TEST_PYTHON").expect("run this through `cargo xtask interop`"),
    );
    python.arg(script(name));
    python
}

/// A real authorization server, and its URL.
fn real_issuer() -> (Process, String) {
    real_issuer_for("http://localhost/unused")
}

/// One that sends people back to this URL.
pub(crate) fn real_issuer_for(redirect_uri: &str) -> (Process, String) {
    let mut command = node("issuer.mjs");
    command.arg(redirect_uri);
    let mut issuer = Process::start(command);
    let url =
        std::iter::repeat_with(|| issuer.line()).find(|line| line.starts_with("http")).unwrap();
    (issuer, url.trim_end_matches('/').to_owned())
}

fn token_of(server: &Server, issuer: &str, client: &str, resource: &str) -> String {
    let request = server
        .client()
        .http
        .post(format!("{issuer}/token"))
        .basic_auth(client, Some(format!("{client}-secret")));
    let reply = request
        .form(&[("grant_type", "client_credentials"), ("scope", "tools"), ("resource", resource)])
        .send();
    let reply: Value = serde_json::from_str(&reply.unwrap().text().unwrap()).unwrap();
    reply["access_token"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_official_clients_list_and_call_on_both_transports_in_both_eras() {
    let project = repository_with_a_commit();
    let server = project.serve();
    let calls = json!([["git_log", { "limit": 1 }], ["list_files", { "path": "docs" }], ["read_file", { "path": 1 }]]).to_string();
    let stdio =
        [binary("sample-repo-tools").display().to_string(), "serve".into(), "--stdio".into()];
    for client in [|| node("client.mjs"), || python("client.py")] {
        for target in [&[server.url("/mcp")][..], &stdio] {
            for revision in [LATEST, "2025-11-25"] {
                let seen = Ran::of(
                    client().args([revision, &calls]).args(target).current_dir(project.path("")),
                )
                .json();
                assert_eq!(seen["revision"], revision);
                assert_eq!(
                    seen["tools"],
                    json!(["git_blame", "git_log", "git_search", "list_files", "read_file"])
                );
                assert_has(&ok(seen["results"][0].clone()), &["First"]);
                assert_eq!(seen["results"][1]["structuredContent"]["files"], json!(["docs/a.txt"]));
                refused(seen["results"][2].clone());
            }
        }
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_official_clients_call_over_tls() {
    let project =
        Project::fixture(&["echo"], "[host]\ntls = { cert = 'tls.pem', key = 'tls.key' }");
    let making = "req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout tls.key -out tls.pem";
    Ran::of(Command::new("openssl").args(making.split(' ')).current_dir(project.path("")))
        .success();
    let server = project.serve();
    let url = format!("https://{}/mcp", server.address.replace("127.0.0.1", "localhost"));
    let calls = json!([["echo", { "count": 1 }]]).to_string();
    for client in [|| node("client.mjs"), || python("client.py")] {
        assert_ne!(Ran::of(client().args([LATEST, &calls, &url])).code, 0, "it trusts anybody");
        for revision in [LATEST, "2025-11-25"] {
            let mut client = client();
            client.envs(
                ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]
                    .map(|name| (name, project.path("tls.pem"))),
            );
            let seen = Ran::of(client.args([revision, &calls, &url])).json();
            assert_eq!(ok(seen["results"][0].clone()), r#"{"count":1}"#);
        }
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_official_client_learns_of_a_reload() {
    let project = Project::fixture(&["echo"], "");
    let server = Server::start(project.command(&["serve", "--watch", "--listen", "127.0.0.1:0"]));
    let stdio = [
        binary("fixture").display().to_string(),
        "serve".into(),
        "--stdio".into(),
        "--watch".into(),
    ];
    let cases = [(LATEST, &[server.url("/mcp")][..]), (LATEST, &stdio), ("2025-11-25", &stdio)];
    for ((revision, target), (old, new)) in
        cases.into_iter().zip([("echo", "hang"), ("hang", "fail"), ("fail", "echo")])
    {
        let mut client = node("listener.mjs");
        client.arg(revision).args(target).current_dir(project.path(""));
        let mut client = Process::start(client);
        assert_eq!(client.line(), old);
        project.replace("platform.toml", old, new);
        assert_eq!(client.line(), new);
        assert_eq!(client.exit_code(), Some(0));
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_official_clients_confirm_in_the_call_wherever_they_can_be_asked() {
    let project = crate::confirmation::project();
    let server = project.serve();
    let stdio = [binary("fixture").display().to_string(), "serve".into(), "--stdio".into()];
    let calls = json!([["effect", {}], ["effect", { "then_wait_ms": 1 }]]).to_string();
    for client in [|| node("client.mjs"), || python("client.py")] {
        for target in [&[server.url("/mcp")][..], &stdio] {
            for revision in [LATEST, "2025-11-25"] {
                let mut client = client();
                client.args([revision, &calls]).args(target).env("ANSWERS", "accept,decline");
                let mut seen = Ran::of(client.current_dir(project.path(""))).json();
                let [first, second] = [0, 1].map(|index| seen["results"][index].take());
                if revision != LATEST && target.len() == 1 {
                    let id = held(first);
                    project.run(&["approvals", "approve", &id]).success();
                    ok(server.client().call("effect", json!({})));
                } else {
                    ok(first);
                    assert_has(&refused(second), &["Declined"]);
                }
            }
        }
    }
    assert_eq!(project.read("effects").lines().count(), 8);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_official_clients_read_resources_get_prompts_and_answer_questions() {
    let tool = "test_input_required_result_multi_round";
    let more = "exposed_resources = ['template']\nexposed_prompts = ['test_prompt_with_arguments']";
    let project = Project::fixture(&[tool], more);
    let server = project.serve();
    let stdio = [binary("fixture").display().to_string(), "serve".into(), "--stdio".into()];
    let calls = json!([
        ["test://template/7/data", {}],
        ["prompt:test_prompt_with_arguments", { "arg1": "Hi", "arg2": "Ho" }],
        [tool, {}],
    ]);
    for client in [|| node("client.mjs"), || python("client.py")] {
        for target in [&[server.url("/mcp")][..], &stdio] {
            for revision in [LATEST, "2025-11-25"] {
                let mut client = client();
                client.args([revision, &calls.to_string()]).args(target);
                client
                    .env("ANSWERS", "accept,accept")
                    .env("FORM", r#"{"name":"Ann","color":"red"}"#);
                let mut results =
                    Ran::of(client.current_dir(project.path(""))).json()["results"].take();
                assert_eq!(results[0]["contents"][0]["text"], r#"{"id":7}"#);
                assert_eq!(results[1]["messages"][0]["content"]["text"], "Hi");
                if revision != LATEST && target.len() == 1 {
                    assert_has(&refused(results[2].take()), &["this client cannot be asked"]);
                } else {
                    assert_eq!(ok(results[2].take()), "Ann likes red");
                }
            }
        }
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_trace_of_an_official_client_runs_through_us_to_an_api() {
    let (api, collector) = (crate::telemetry::api(), Api::silent());
    let project = crate::telemetry::project(&api, &format!("otlp = '{}'", collector.url));
    let mut server = project.serve();
    let call = ["call", &server.url("/mcp"), "fetch", r#"{"status": 204}"#];
    let client = Ran::of(python("traced.py").args(call)).json();
    server.process.signal(rustix::process::Signal::TERM);
    server.process.exit_code();

    let exported =
        Vec::from_iter(collector.received().into_iter().flat_map(|request| request.bytes));
    fs::write(project.path("exported"), exported).unwrap();
    let spans = Ran::of(python("traced.py").arg("decode").arg(project.path("exported"))).json();
    let (ours, request) = (&spans["tools/call fetch"], &spans["GET"]);
    assert_eq!([&ours["trace"], &ours["parent"]], [&client["trace"], &client["id"]]);
    assert_eq!([&request["trace"], &request["parent"]], [&client["trace"], &ours["id"]]);
    let [trace, id] = ["trace", "id"].map(|part| request[part].as_str().unwrap());
    assert_eq!(api.last().headers["traceparent"], format!("00-{trace}-{id}-01"));
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_client_of_march_2025_reads_every_kind_of_content() {
    let tools = ["echo", "test_audio_content", "test_multiple_content_types"];
    let project = Project::fixture(&tools, "");
    let server = project.serve();
    let calls = json!(tools.map(|tool| json!([tool, {}]))).to_string();
    let stdio = [binary("fixture").display().to_string(), "serve".into(), "--stdio".into()];
    for target in [&[server.url("/mcp")][..], &stdio] {
        let mut client = node("old_client.mjs");
        let seen = Ran::of(client.arg(&calls).args(target).current_dir(project.path(""))).json();
        assert_eq!(seen["tools"], json!(tools));
        assert_eq!(seen["results"][1]["content"][0]["type"], "audio");
        assert_eq!(ok(seen["results"][2].clone()), "A mix:\nnote: test://note");
    }
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn an_official_client_finds_a_real_authorization_server_from_our_challenge() {
    let [(_first, ours), (_second, other)] = [real_issuer(), real_issuer()];
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let project = Project::fixture(
        &["whoami"],
        &format!("[host]\nlisten = '{address}'\npublic_url = 'http://{address}'"),
    )
    .configured(&format!(
        "[[identity.issuers]]\nname = 'corp'\nurl = '{ours}'\n{}",
        grant("issuer = 'corp'\nscope = 'tools'", &["read"])
    ));
    let server = Server::start(project.command(&["serve"]));
    let resource = server.url("/mcp");

    let mut client = node("client.mjs");
    client
        .args([LATEST, r#"[["whoami", {}]]"#, &resource])
        .env("CLIENT_ID", "agent")
        .env("CLIENT_SECRET", "agent-secret");
    assert_eq!(ok(Ran::of(&mut client).json()["results"][0].take()), "corp:agent");

    let token =
        |issuer: &str, client: &str, resource: &str| token_of(&server, issuer, client, resource);
    let status = |token: &str| server.client().bearer(token).status();
    let (good, brief) = (token(&ours, "agent", &resource), token(&ours, "brief", &resource));
    assert_eq!(status(&good), 200);
    assert_eq!(status(&token(&ours, "agent", "https://elsewhere.example/mcp")), 401);
    assert_eq!(status(&token(&other, "agent", &resource)), 401);
    let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(&good).unwrap();
    let shared = jsonwebtoken::EncodingKey::from_secret(b"agent-secret").unwrap();
    assert_eq!(
        status(
            &jsonwebtoken::encode(
                &jsonwebtoken::Header::new(jsonwebtoken::Algorithm::HS256),
                &claims,
                &shared
            )
            .unwrap()
        ),
        401
    );
    // The header is {"alg":"none"}.
    assert_eq!(status(&format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap())), 401);
    eventually(|| status(&brief) == 401);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn both_grants_get_their_tokens_from_a_real_authorization_server() {
    let (_running, issuer) = real_issuer();
    let api = Api::silent();
    let client =
        format!("token_url: '{issuer}/token', client_id: gate, client_secret: '${{file:secret}}'");
    let own = format!(
        "client_credentials: {{ {client}, scopes: [tools], resource: 'https://billing.example' }}"
    );
    let project = crate::api_credentials::project(&api, &format!("auth: {{ {own} }}"))
        .with("secret", "a+b:c%d ~\n")
        .configured(&format!("[host]\npublic_url = '{PUBLIC_URL}'\n[[identity.issuers]]\nname = 'corp'\nurl = '{issuer}'\n"))
        .configured(&grant("issuer = 'corp'\nscope = 'tools'", &["use"]));
    let call = || {
        let server = project.serve();
        let token = token_of(&server, &issuer, "agent", &format!("{PUBLIC_URL}/mcp"));
        server.client().bearer(&token).call("t", json!({}))
    };
    let seen_by_the_api = || {
        let sent = api.last().headers["authorization"].replace("Bearer ", "");
        let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(&sent).unwrap();
        json!([claims["sub"], claims["aud"]])
    };
    ok(call());
    assert_eq!(seen_by_the_api(), json!(["gate", "https://billing.example"]));

    project.replace(
        "tools.yaml",
        &own,
        &format!("token_exchange: {{ {client}, issuer: corp, audience: billing }}"),
    );
    ok(call());
    assert_eq!(seen_by_the_api(), json!(["agent", "billing"]));

    project.replace("tools.yaml", "audience: billing", "audience: payroll");
    refused(call());
    project.write("secret", "wrong");
    refused(call());
    let outcomes = project.outcomes(&[]).into_iter().filter(|outcome| outcome != "started");
    assert_eq!(Vec::from_iter(outcomes), ["succeeded", "succeeded", "unavailable", "unavailable"]);
}

#[test]
#[ignore = "run by `cargo xtask interop`"]
fn a_certificate_as_openssl_makes_it_is_trusted_where_it_is_named() {
    for names in [&[][..], &["-addext", "subjectAltName=DNS:localhost"]] {
        let folder = Project::of("platform");
        let request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -keyout key.pem -out ca.pem";
        Ran::of(
            Command::new("openssl")
                .args(request.split(' '))
                .args(names)
                .current_dir(folder.path("")),
        )
        .success();
        let own = Pem { certificate: folder.read("ca.pem"), key: folder.read("key.pem") };
        let calling =
            |settings| calling(own.server(None), settings).with("ca.pem", &own.certificate);
        ok(calling("tls: { ca: ca.pem }").call("t", json!({})));
        ok(calling("").env("SSL_CERT_FILE", "ca.pem").call("t", json!({})));
        refused(calling("").call("t", json!({})));
    }
}

/// Compares each check with `expected-failures.txt`, both ways. A scenario that runs no check fails.
#[test]
#[ignore = "run by `cargo xtask interop`"]
fn the_conformance_suite_passes_but_for_features_that_we_lack() {
    let registered = Project::fixture(&[], "").run(&["tools", "--all", "--format", "json"]).json();
    let names =
        registered["unexposed"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap());
    let of_kind = |prefix: &str| {
        json!(Vec::from_iter(names.clone().filter_map(|name| name.strip_prefix(prefix))))
    };
    let is_asked_for = |name: &&str| {
        name.starts_with("test_") || ["json_schema_2020_12_tool", "regional"].contains(name)
    };
    let tools = Vec::from_iter(names.clone().filter(is_asked_for));
    let others = format!(
        "exposed_resources = {}\nexposed_prompts = {}",
        of_kind("resource:"),
        of_kind("prompt:")
    );
    let project = Project::fixture(&tools, &others);
    let server = project.serve();
    let expected = fs::read_to_string(script("expected-failures.txt")).unwrap();
    let mut expected = BTreeMap::from_iter(
        expected
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(|line| (line, false)),
    );
    let mut unexpected = Vec::new();

    for (revision, at_least) in [(LATEST, 32), ("2025-11-25", 22)] {
        let scored = scored_scenarios(revision);
        let (results, mut suite) = (
            project.path(revision),
            node("node_modules/@modelcontextprotocol/conformance/dist/index.js"),
        );
        Ran::of(
            suite
                .args([
                    "server",
                    "--url",
                    &server.url("/mcp"),
                    "--requirements",
                    revision,
                    "--output-dir",
                ])
                .arg(&results),
        );
        let (mut clean, mut passed, mut failed) = (0, 0, 0);
        for folder in fs::read_dir(results).unwrap().flatten() {
            // The folder is `server-SCENARIO-TIME`.
            let name = folder.file_name().into_string().unwrap();
            let scenario = &name["server-".len()..name.len() - "-2026-01-01T00-00-00-000Z".len()];
            let checks: Vec<Value> =
                serde_json::from_slice(&fs::read(folder.path().join("checks.json")).unwrap())
                    .unwrap();
            let with =
                |status: &'static str| checks.iter().filter(move |check| check["status"] == status);
            // Every scenario checks the wire format, which says nothing of its own subject.
            let ran = with("SUCCESS").any(|check| check["id"] != "wire-schema-valid");
            let mut failures = Vec::from_iter(
                with("FAILURE").chain(with("WARNING")).map(|check| check["id"].as_str().unwrap()),
            );
            failures.extend((!ran && failures.is_empty()).then_some("no-check-ran"));
            if scored.iter().any(|one| one == scenario) {
                clean += usize::from(failures.is_empty());
                passed += with("SUCCESS").count();
                failed += failures.len();
            }
            for failure in failures.iter().map(|check| format!("{scenario}:{check}")) {
                match expected.iter_mut().find(|(entry, _)| {
                    entry
                        .strip_suffix('*')
                        .map_or(**entry == failure, |start| failure.starts_with(start))
                }) {
                    Some((_, met)) => *met = true,
                    None => unexpected.push(format!("{revision} {failure}")),
                }
            }
            println!(
                "{revision} {scenario}: checks passed {}, not passed {}",
                with("SUCCESS").count(),
                failures.len()
            );
        }
        println!(
            "{revision}: {clean} of {} scored scenarios pass; their checks passed {passed}, not passed {failed}",
            scored.len()
        );
        assert!(clean >= at_least);
    }
    assert_eq!(unexpected, [""; 0]);
    assert_eq!(
        Vec::from_iter(expected.iter().filter(|(_, met)| !**met)),
        [],
        "these no longer fail"
    );
}

/// Those that the suite lists under `server` in its requirements for a revision.
fn scored_scenarios(revision: &str) -> Vec<String> {
    let path = script(&format!(
        "node_modules/@modelcontextprotocol/conformance/requirements/{revision}.yaml"
    ));
    let text = fs::read_to_string(path).unwrap();
    let listed = text.lines().skip_while(|line| *line != "server:").skip(1);
    listed.map_while(|line| line.strip_prefix("  - ")).map(str::to_owned).collect()
}
