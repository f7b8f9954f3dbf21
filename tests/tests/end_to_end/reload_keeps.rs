//! What belongs to the process goes on across a reload.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{console::link_of, harness::*, sql, tls::Pem};

on_both_stores!(held_calls_and_sign_ins_survive_and_an_approver_can_lose_their_right);

#[test]
fn an_unchanged_server_keeps_its_process_and_a_changed_one_gets_another() {
    let mock = Mock::new("stateless", &[("answer", "")]).shared();
    let project = mock.project.run_by(binary("platform")).with("token", "first-token");
    project.replace("tools.yaml", "${TOKEN}", "${file:token}");
    let server = project.serve();
    let is_served_by = |count: usize| {
        ok(server.client().call("answer", Mock::empty_answer()));
        let started = mock.started();
        assert_eq!(started.len(), count);
        eventually(|| started.iter().filter(|id| is_running(id)).eq(started.last()));
    };
    project.replace(
        "tools.yaml",
        "tools:\n",
        "tools:\n  - { name: again, permission: use, mcp: { server: m, tool: answer } }\n",
    );
    project.replace("platform.toml", "\"calm\",", "\"calm\",\"again\",");
    server.process.reload();
    ok(server.client().call("again", Mock::empty_answer()));
    is_served_by(1);

    project.write("token", "second-token");
    server.process.reload();
    is_served_by(2);
    assert_eq!(project.read("other/started").lines().count(), 1);

    project.replace("platform.toml", ",\"again\",\"answer\"", "");
    server.process.reload();
    eventually(|| !mock.started().iter().any(|id| is_running(id)));
    project.replace("platform.toml", "\"calm\"", "\"calm\",\"answer\"");
    server.process.reload();
    is_served_by(3);
}

#[test]
fn a_reload_that_fails_as_it_starts_leaves_no_child_and_takes_none_away() {
    let store = Store::sqlite();
    store.execute("CREATE TABLE people (name text)");
    let mock = Mock::new("stateless", &[("answer", "")]).shared();
    let server = mock.project.serve();
    let database = format!(
        "databases: {{ db: {{ url: 'sqlite:{}' }} }}\ntools:\n{}",
        store.address(),
        sql::tool("who", "select nome from people", "", sql::READS)
    );
    mock.project.replace("tools.yaml", "tools:\n", &database);
    mock.project.replace("tools.yaml", "'${TOKEN}'", "'${TOKEN}', MORE: x");
    mock.project.replace("platform.toml", "\"calm\",", "\"calm\",\"who\",");
    assert!(!server.process.try_reload());
    assert_eq!(Vec::from_iter(mock.started().iter().map(|id| is_running(id))), [true, false]);
    ok(server.client().call("answer", Mock::empty_answer()));
    ok(server.client().call("calm", Mock::empty_answer()));
    assert_eq!(mock.project.read("other/started").lines().count(), 1);
}

#[test]
fn a_rate_is_not_counted_anew() {
    let project = Project::fixture(&["echo"], "limits.calls_per_second = 1");
    let server = project.serve();
    let began = std::time::Instant::now();
    let mut admitted = 0;
    for _ in 0..8 {
        admitted += u64::from(server.client().call("echo", json!({}))["isError"] == false);
        server.process.reload();
    }
    // The limit itself, however slow this machine is.
    assert!((1..=began.elapsed().as_secs() + 1).contains(&admitted), "{admitted}");
}

#[test]
fn running_calls_count_against_a_new_limit_and_can_still_be_cancelled() {
    let project = Project::fixture(&["echo", "effect"], "limits.concurrent_calls = 5");
    let server = project.serve();
    let _running = server.begin_call("effect", json!({ "then_wait_ms": 50_000 }));
    eventually(|| !project.read("effects").is_empty());
    project.replace("platform.toml", "concurrent_calls = 5", "concurrent_calls = 1");
    server.process.reload();
    assert_has(&refused(server.client().call("echo", json!({}))), &["limit of concurrent calls"]);

    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }).to_string();
    let _sent = server.begin(cancel.len(), cancel.as_bytes());
    eventually(|| project.outcomes(&["--tool", "effect"]) == ["started", "cancelled"]);
}

fn held_calls_and_sign_ins_survive_and_an_approver_can_lose_their_right(store: &Store) {
    let desk = Desk::new(store);
    desk.project.replace("platform.toml", "state_key = ", "# ");
    let server = desk.project.serve();
    let mut sam = server.client().bearer("key-of-sam");
    let lee = server.person("lee");
    let [first, second] =
        [500, 600].map(|amount| held(sam.call("refund", json!({ "amount": amount }))));
    desk.project.replace("platform.toml", "[mcp]\n", "[mcp]\ninstructions = 'Be brief.'\n");
    server.process.reload();
    lee.approve(&first);
    lee.approve(&second);
    server.process.reload();
    ok(sam.call("refund", json!({ "amount": 500 })));

    desk.project.replace("platform.toml", "maximum = 1000", "maximum = 550");
    server.process.reload();
    let again = held(sam.call("refund", json!({ "amount": 600 })));
    assert_eq!((desk.runs(), lee.try_approve(&again)), (1, 404));
}

#[test]
fn the_first_grant_that_holds_calls_can_come_with_a_reload() {
    let project = Project::fixture(&["effect"], "[telemetry]\nmetrics = '127.0.0.1:0'");
    let server = project.serve();
    project.replace(
        "platform.toml",
        "issuer = 'anonymous'",
        "issuer = 'anonymous'\nconfirm = true",
    );
    server.process.reload();
    let id = held(server.client().call("effect", json!({})));
    assert_has(&server.metrics(), &["platform_calls_held 1"]);
    project.run(&["approvals", "approve", &id]).success();
    ok(server.client().call("effect", json!({})));
}

#[test]
fn the_printed_link_and_a_sign_out_outlast_a_reload_with_no_store() {
    let console =
        "[console]\n[[permissions.grants]]\nissuer = 'local'\npermissions = ['console.access']\n";
    let project = Project::fixture(&["echo"], "[audit]\nstore = 'log'").configured(console);
    let mut server = project.serve();
    let link = link_of(&mut server).replace(&server.url("/console/"), "");
    server.process.reload();
    let local = server.stranger().with(server.stranger().get(&link).cookies());
    server.process.reload();
    assert_eq!([local.get("access").status, server.stranger().get(&link).status], [200, 401]);
    local.post("sign-out", &[]);
    server.process.reload();
    assert_eq!(local.get("access").status, 303);

    project.replace("platform.toml", console, "# off\n");
    server.process.reload();
    assert_eq!(local.get("access").status, 404);
    project.replace("platform.toml", "# off\n", console);
    assert!(!server.process.try_reload());
    assert_has(&server.process.log(), &["restart_required", "printed only at the start"]);
}

#[test]
fn an_issuer_that_is_down_locks_nobody_out() {
    let key = Key::new("one");
    let issuer = Issuer::new(Some(&key));
    let project = issuer.project().env("RUST_LOG", "info");
    let server = project.serve();
    let mut client = server.client().bearer(&key.sign(&issuer.claims(json!({}))));
    ok(client.call("whoami", json!({})));
    issuer.publish(None);
    project.replace("platform.toml", "name = 'corp'\n", "name = 'corp'\nsubject_claim = 'iss'\n");
    server.process.reload();
    assert_has(&ok(client.call("whoami", json!({}))), &["corp:http"]);
}

#[test]
fn a_fetched_token_is_kept_until_its_secret_changes() {
    let api = Api::new(|_| {
        Reply::json(
            &json!({ "access_token": "an-access-token", "token_type": "Bearer", "expires_in": 3600 }),
        )
    });
    let project = Project::manifest(&format!(
        "apis:\n  a:\n    base_url: {0}\n    auth: {{ client_credentials: {{ token_url: {0}/token, client_id: c, client_secret: '${{file:secret}}' }} }}\n\
         tools:\n  - {{ name: get, description: d, permission: use, http: {{ api: a, method: GET, path: /x }} }}",
        api.url
    ))
    .with("secret", "the-first-secret");
    let server = project.serve();
    let fetched_after_a_reload = || {
        server.process.reload();
        ok(server.client().call("get", json!({})));
        api.received().iter().filter(|request| !request.bytes.is_empty()).count()
    };
    assert_eq!([fetched_after_a_reload(), fetched_after_a_reload()], [1, 1]);
    project.write("secret", "the-second-secret");
    assert_eq!(fetched_after_a_reload(), 2);
}

fn entry(subject: &str) -> String {
    let hash = hex::encode(Sha256::digest(format!("key-of-{subject}")));
    format!(
        "[[api_keys]]\nsubject = '{subject}'\nsha256 = '{hash}'\ngroups = ['support']\nattributes.tenant = 'acme'\n"
    )
}

#[test]
fn the_file_of_keys_and_a_reload_never_wait_for_each_other() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let project = desk.project.with("keys.toml", &entry("kim"));
    project.replace(
        "platform.toml",
        "[console]\n",
        "[console]\n[identity]\napi_keys_file = 'keys.toml'\n",
    );
    let server = project.serve();
    let status_of = |name: &str| server.client().bearer(&format!("key-of-{name}")).status();
    let ada = server.person("ada");
    server.process.reload();

    let sound = project.read("platform.toml");
    project.write("platform.toml", "not TOML");
    assert!(!server.process.try_reload());
    project.write("keys.toml", &entry("noor"));
    eventually(|| [status_of("kim"), status_of("noor")] == [401, 200]);
    let page = ada.get("access?issuer=api-key&subject=noor").text();
    assert!(page.contains("support") && !page.contains("They can call no tool"), "{page}");
    assert_has(&ada.get("access?issuer=api-key&subject=kim").text(), &["has this subject"]);

    project.write("keys.toml", &(entry("noor") + &entry("sam") + &entry("eve") + "expirse = 1\n"));
    eventually(|| status_of("sam") == 401);
    project.write(
        "platform.toml",
        &sound.replace("subject = 'sue'", "revoked = true\nsubject = 'sue'"),
    );
    server.process.reload();
    assert_eq!(["noor", "eve", "sue", "gil"].map(status_of), [200, 401, 401, 200]);
}

#[test]
fn a_reload_takes_the_file_of_keys_as_it_is_and_refuses_a_key_in_both_places() {
    let project = Project::fixture(&["echo"], "[identity]\napi_keys_file = 'keys.toml'")
        .with("keys.toml", &entry("kim"))
        .with("other.toml", &(entry("eve") + "expirse = 1\n"));
    let server = Server::start(project.command(&["serve", "--watch", "--listen", "127.0.0.1:0"]));
    let status_of = |name: &str| server.client().bearer(&format!("key-of-{name}")).status();
    project.write("keys.toml", &entry("noor"));
    server.process.reload();
    assert_eq!(["kim", "noor"].map(status_of), [401, 200]);

    let sound = project.read("platform.toml");
    let write = |text: &str| server.process.reload_after(|| project.write("platform.toml", text));
    assert!(!write(&(sound.clone() + &api_key("noor", &["read"]))));
    assert_has(&server.process.log(), &["a key of api-key:noor is in keys.toml too"]);
    assert_eq!(status_of("noor"), 200);

    assert!(!write(&sound.replace("keys.toml", "other.toml")));
    assert!(server.process.reload_after(|| project.write("other.toml", &entry("eve"))));
    assert_eq!(["noor", "eve"].map(status_of), [401, 200]);
}

mod only_postgres {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL: see tests/README.md"]
    fn a_pool_goes_with_the_authority_that_it_trusted() {
        let store = Store::postgres();
        let [right, wrong] = ["right", "wrong"]
            .map(|name| Pem::self_signed(name, |parameters| parameters.is_ca = rcgen::IsCa::NoCa));
        let pooler = Pooler::with_tls(&store, &right.key, &right.certificate);
        let project = sql::with_tools(&store, &[sql::tool("one", "select 1 as n", "", sql::READS)])
            .env("DB", &format!("{}?sslmode=require&sslrootcert=ca.pem", pooler.url))
            .with("ca.pem", &right.certificate);
        let server =
            Server::start(project.command(&["serve", "--watch", "--listen", "127.0.0.1:0"]));
        ok(server.client().call("one", json!({})));
        assert!(server.process.reload_after(|| project.write("ca.pem", &wrong.certificate)));
        assert_has(&refused(server.client().call("one", json!({}))), &["unavailable"]);
    }

    #[test]
    #[ignore = "needs PostgreSQL: see tests/README.md"]
    fn an_unchanged_pool_keeps_its_connections() {
        let store = Store::postgres();
        let project = sql::with_tools(
            &store,
            &[sql::tool("which", "select pg_backend_pid() as id", "", sql::READS)],
        );
        let server = project.serve();
        let backend = || ok(server.client().call("which", json!({})));
        let first = backend();
        server.process.reload();
        assert_eq!(backend(), first);

        project.replace("tools.yaml", "url: '${DB}'", "url: '${DB}', max_connections: 3");
        server.process.reload();
        assert_ne!(backend(), first);
        let id = String::from_iter(first.chars().filter(char::is_ascii_digit));
        eventually(|| store.count(&format!("pg_stat_activity WHERE pid = {id}")) == 0);
    }
}
