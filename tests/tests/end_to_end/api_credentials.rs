//! Secrets from files, and tokens from a mock endpoint. `interop` has a real one.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jsonwebtoken::get_current_timestamp;
use serde_json::{Value, json};

use crate::harness::*;

/// It answers with the credential that it got: 401 under `/refuse`, and otherwise 200.
fn echoing() -> Api {
    Api::new(|request| {
        let status = if request.line.ends_with("/refuse") { 401 } else { 200 };
        Reply::typed(status, "text/plain", request.headers["authorization"].clone())
    })
}

/// It gives `token-1`, `token-2` and so on, with `more` in each answer.
fn token_endpoint(more: Value) -> Api {
    let given = AtomicUsize::new(0);
    Api::new(move |_| {
        // Time for other calls to come, which must wait for this answer and not ask again.
        std::thread::sleep(Duration::from_millis(100));
        let number = given.fetch_add(1, Ordering::Relaxed) + 1;
        let mut answer = json!({ "access_token": format!("token-{number}"), "token_type": "bearer", "expires_in": 600 });
        answer.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Reply::json(&answer)
    })
}

pub(crate) fn project(api: &Api, settings: &str) -> Project {
    Project::manifest(&format!(
        "apis: {{ billing: {{ base_url: '{}', {settings} }} }}
tools: [{{ name: t, description: d, permission: use, input_schema: {{ properties: {{ to: {{ default: x }} }} }}, http: {{ api: billing, path: '/{{to}}' }} }}]",
        api.url
    ))
}

fn granting(grant: &str, endpoint: &Api, more: &str) -> String {
    format!(
        "auth: {{ {grant}: {{ token_url: '{}/token', client_id: 'the gate', client_secret: 's3:cr~t', {more} }} }}",
        endpoint.url
    )
}

#[test]
fn a_file_fills_whatever_a_variable_does_and_is_a_secret() {
    let api = echoing();
    let project = project(
        &api,
        "headers: { Authorization: 'x ${file:n.txt}', X-Other: '${file:-x} ${file:gone:-y}' }",
    );
    std::fs::create_dir(project.path("in")).unwrap();
    std::fs::rename(project.path("tools.yaml"), project.path("in/tools.yaml")).unwrap();
    project.replace("platform.toml", "'tools.yaml'", "'in/tools.yaml'");
    assert_eq!(project.codes("warnings"), ["unset_variable"]);
    assert_has(&project.run(&["call", "t"]).stderr, &["in/n.txt, which cannot be read"]);
    project.write("in/n.txt", "\u{feff}{ab}\r\n");
    assert_eq!(ok(project.call("t", json!({}))), "[redacted]");
    assert_eq!(
        ["authorization", "x-other"].map(|name| api.last().headers[name].clone()),
        ["x {ab}", "x y"]
    );
    project.replace("in/tools.yaml", "'/{to}' }", "'/{to}' }, fixed: { to: '${file:n.txt}' }");
    project.write("in/n.txt", "ab\n\n");
    assert_has(&project.check()["faults"].to_string(), &["control character"]);
}

#[test]
fn a_value_that_is_only_a_variable_may_be_a_number_or_a_boolean() {
    let settings =
        "coerce_arguments = '${ON}'\nlimits.message_values = '${file:n}'\ninstructions = '${ON}'";
    let project = Project::fixture(&["echo"], settings);
    assert_eq!(project.codes("faults"), [""; 0]);
    assert_eq!(project.codes("warnings")[..2], ["unset_variable"; 2]);
    let project = project.env("ON", "true").with("n", "20\n");
    let server = project.serve();
    ok(server.client().call("echo", json!({ "count": "1" })));
    assert_has(
        &server.client().reply_to_call("echo", json!({ "value": vec![0; 20] })).to_string(),
        &["limit of 20 JSON values"],
    );
    for (old, new) in
        [("'${ON}'\nlimits", "'tr${UE:-ue}'\nlimits"), ("'tr${UE:-ue}'", "'${ON_OR_OFF:-yes}'")]
    {
        project.replace("platform.toml", old, new);
        assert_has(&project.check()["faults"].to_string(), &["must be true or false"]);
    }
}

#[test]
fn a_hundred_calls_fetch_one_token_and_a_refused_one_is_dropped() {
    let (api, endpoint) = (echoing(), token_endpoint(json!({})));
    let project = project(
        &api,
        &granting("client_credentials", &endpoint, "scopes: [a, b], audience: billing"),
    );
    project.replace(
        "platform.toml",
        "[mcp]",
        "[mcp]\nlimits = { calls_per_second = 0, concurrent_calls_per_caller = 100 }",
    );
    project.run(&["check", "--deny-warnings"]).success();
    let server = project.serve();
    assert!(endpoint.received().is_empty());
    let client = server.client();
    std::thread::scope(|threads| {
        for _ in 0..100 {
            threads
                .spawn(|| assert_eq!(ok(client.clone().call("t", json!({}))), "Bearer [redacted]"));
        }
    });
    assert_eq!(
        (endpoint.received().len(), &*api.last().headers["authorization"]),
        (1, "Bearer token-1")
    );
    assert_eq!(
        json!(endpoint.last().form()),
        json!({ "grant_type": "client_credentials", "scope": "a b", "audience": "billing" })
    );
    assert_eq!(
        endpoint.last().headers["authorization"],
        format!("Basic {}", BASE64_STANDARD.encode("the+gate:s3%3Acr~t"))
    );

    assert_eq!(
        refused(server.client().call("t", json!({ "to": "refuse" }))),
        "HTTP 401 Unauthorized\nBearer [redacted]"
    );
    assert_eq!(api.received().len(), 101);
    ok(server.client().call("t", json!({})));
    assert_eq!(api.last().headers["authorization"], "Bearer token-2");
}

#[test]
fn an_expired_token_is_not_used_and_the_secret_may_go_in_the_body() {
    let (api, endpoint) = (echoing(), token_endpoint(json!({ "expires_in": "0" })));
    let server = project(&api, &granting("client_credentials", &endpoint, "client_auth: body"));
    let server = server.serve();
    for expected in ["Bearer token-1", "Bearer token-2"] {
        ok(server.client().call("t", json!({})));
        assert_eq!(api.last().headers["authorization"], expected);
    }
    assert_eq!(
        (&*endpoint.last().form()["client_secret"], endpoint.last().headers.get("authorization")),
        ("s3:cr~t", None)
    );
}

#[test]
fn an_endpoint_that_gives_no_token_makes_the_call_unavailable() {
    let (api, elsewhere) = (echoing(), token_endpoint(json!({})));
    let redirect = format!("Location: {}\r\n", elsewhere.url);
    let mut down = Api::silent();
    down.url = format!(
        "http://{}",
        std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
    );
    for (endpoint, cause) in [
        (down, "gave no answer"),
        (
            Api::new(|_| {
                Reply::typed(
                    401,
                    "application/json",
                    r#"{"error":"invalid_client","error_description":"s3:cr~t"}"#,
                )
            }),
            "HTTP 401 (invalid_client)",
        ),
        (Api::new(move |_| Reply::Whole(307, redirect.clone(), vec![])), "HTTP 307"),
        (Api::new(|_| Reply::Endless), "larger than"),
        (token_endpoint(json!({ "access_token": "a\r\nb" })), "no `access_token`"),
        (token_endpoint(json!({ "token_type": "DPoP" })), "not a bearer token"),
    ] {
        let project = project(&api, &granting("client_credentials", &endpoint, ""));
        let ran = project.run(&["call", "t"]);
        assert_has(&ran.stdout, &["temporarily unavailable. Nothing was sent"]);
        assert_has(&ran.stderr, &["billing", cause]);
        assert!(!ran.stderr.contains("cr~t"));
        assert_eq!(project.outcomes(&[]), ["started", "unavailable"]);
    }
    assert!(api.received().is_empty() && elsewhere.received().is_empty());
}

fn exchanging(api: &Api, endpoint: &Api, issuer: &Issuer) -> Project {
    project(api, &granting("token_exchange", endpoint, "issuer: corp, audience: billing"))
        .configured(&format!("[host]\npublic_url = '{PUBLIC_URL}'\n[[identity.issuers]]\nname = 'corp'\nurl = '{}/realm'\n", issuer.api.url))
        .configured(&grant("issuer = 'corp'\neveryone = true", &["use"]))
}

#[test]
fn each_callers_token_is_exchanged_and_goes_to_the_endpoint_alone() {
    let (api, endpoint, key) = (echoing(), token_endpoint(json!({})), Key::new("k"));
    let (issuer, other) = (Issuer::new(Some(&key)), Issuer::new(Some(&key)));
    let project = exchanging(&api, &endpoint, &issuer)
        .configured(&format!(
            "[[identity.issuers]]\nname = 'other'\nurl = '{}/realm'\n",
            other.api.url
        ))
        .configured(
            &(grant("issuer = 'other'\neveryone = true", &["use"]) + &api_key("bot", &["use"])),
        )
        .env("RUST_LOG", "trace");
    let server = project.serve();
    let [first, second] =
        ["a", "b"].map(|subject| key.sign(&issuer.claims(json!({ "sub": subject }))));
    for (token, expected) in
        [(&first, "Bearer token-1"), (&second, "Bearer token-2"), (&first, "Bearer token-1")]
    {
        assert_eq!(ok(server.client().bearer(token).call("t", json!({}))), "Bearer [redacted]");
        assert_eq!(api.last().headers["authorization"], expected);
    }
    let asked = endpoint.last().form();
    assert_eq!(
        ["grant_type", "subject_token", "subject_token_type", "audience"].map(|name| &asked[name]),
        [
            "urn:ietf:params:oauth:grant-type:token-exchange",
            &second,
            "urn:ietf:params:oauth:token-type:access_token",
            "billing"
        ]
    );
    for credential in ["key-of-bot", &key.sign(&other.claims(json!({ "sub": "a" })))] {
        assert_has(
            &refused(server.client().bearer(credential).call("t", json!({}))),
            &["cannot be exchanged"],
        );
    }
    refused(project.call("t", json!({})));
    assert_eq!(project.outcomes(&["--outcome", "denied"]).len(), 3);
    assert_eq!((endpoint.received().len(), api.received().len()), (2, 3));
    let seen = format!("{:?}{}{:?}", api.received(), server.process.log(), project.records(&[]));
    assert!(!seen.contains(&first) && !server.process.log().contains("token-1"));
}

#[test]
fn an_exchange_lasts_no_longer_than_the_callers_token_and_may_be_refused() {
    let (api, key) = (echoing(), Key::new("k"));
    let issuer = Issuer::new(Some(&key));
    let answer =
        Arc::new(Mutex::new((200, json!({ "access_token": "exchanged", "expires_in": 600 }))));
    let current = answer.clone();
    let endpoint = Api::new(move |_| {
        let (status, body) = &*current.lock().unwrap();
        Reply::typed(*status, "application/json", body.to_string())
    });
    let project =
        exchanging(&api, &endpoint, &issuer).configured("[telemetry]\nmetrics = '127.0.0.1:0'\n");
    let server = project.serve();
    // Expired, and taken only because clocks may differ.
    let expired = || key.sign(&issuer.claims(json!({ "exp": get_current_timestamp() })));
    eventually(|| {
        let (client, before) = (server.client().bearer(&expired()), endpoint.received().len());
        let both = [(); 2].map(|()| client.try_call("t", json!({})));
        both.iter().all(Option::is_some) && endpoint.received().len() == before + 2
    });

    let token = key.sign(&issuer.claims(json!({})));
    let described = |code: &str, words: &str| json!({ "error": code, "error_description": words });
    for (next, outcome) in [
        (
            (400, described("invalid_request", &format!("Unknown audience for {token}"))),
            "unavailable",
        ),
        ((400, json!({ "error": "invalid_target" })), "unavailable"),
        (
            (403, described("access_denied", "Client is not within the token audience")),
            "unavailable",
        ),
        ((403, described("access_denied", "User is disabled")), "denied"),
        ((400, json!({ "error": "invalid_grant" })), "denied"),
        ((400, json!({ "error": "invalid_client" })), "unavailable"),
        ((200, json!({ "access_token": token })), "unavailable"),
    ] {
        *answer.lock().unwrap() = next;
        refused(server.client().bearer(&token).call("t", json!({})));
        assert_eq!(project.outcomes(&[]).pop().unwrap(), outcome);
    }
    assert_has(&server.process.log(), &["HTTP 400 (invalid_request): Unknown audience for …"]);
    assert_has(&server.metrics(), &[r#"{upstream="billing",status="no_token"} 5"#]);
    assert!(
        api.received().iter().all(|request| request.headers["authorization"] == "Bearer exchanged")
    );
}

#[test]
fn the_examples_of_the_guide_pass_the_checks() {
    let examples = Vec::from_iter(
        include_str!("../../../manual/tasks/api-credentials.md").split("```yaml\n").skip(1),
    );
    assert_eq!(examples.len(), 3);
    let own = crate::tls::Pem::self_signed("gate", |_| {});
    for example in examples {
        let project = Project::manifest(example.split("```").next().unwrap())
            .configured(&format!("[host]\npublic_url = '{PUBLIC_URL}'\n[[identity.issuers]]\nname = 'corp'\nurl = 'https://id.invalid'"));
        for (file, text) in [
            ("secrets/billing", "s"),
            ("secrets/gate", "s"),
            ("corp-ca.pem", &own.certificate),
            ("client.pem", &own.certificate),
            ("client.key", &own.key),
        ] {
            project.write(file, text);
        }
        project.run(&["check", "--deny-warnings"]).success();
    }
}

#[test]
fn a_grant_that_cannot_work_stops_startup() {
    let (api, endpoint) = (echoing(), Api::silent());
    let plain = granting("client_credentials", &endpoint, "");
    for (settings, words) in [
        (plain.replace(&endpoint.url, "http://id.invalid"), "not a secure URL"),
        (format!("{plain}, headers: {{ authorization: x }}"), "also an `Authorization` header"),
        ("auth: {}".to_owned(), "exactly one of"),
        (granting("client_credentials", &endpoint, "issuer: corp"), "has no `issuer`"),
        (granting("token_exchange", &endpoint, ""), "lacks the key `issuer`"),
        (granting("token_exchange", &endpoint, "issuer: corp"), "no issuer is called `corp`"),
    ] {
        let faults = project(&api, &settings).check()["faults"].take();
        assert_eq!(faults.as_array().unwrap().len(), 1, "{faults}");
        assert_has(&faults.to_string(), &[words]);
    }
}
