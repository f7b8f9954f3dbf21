//! The console, as it is on the wire. `browser` has what needs a real one.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::harness::*;

on_both_stores!(one_tenant_sees_nothing_of_another, the_trail_is_filtered_paged_and_charted);

#[test]
fn what_opens_the_console_and_what_opens_mcp_are_apart() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    let stranger = server.stranger();
    let refused = stranger.post("sign-in", &[("key", "key-of-sam")]);
    assert_eq!((refused.status, refused.cookies()), (401, String::new()));
    assert_eq!(
        stranger
            .request("GET", "trail")
            .bearer_auth("key-of-boss-in-person")
            .send()
            .unwrap()
            .status(),
        303
    );
    assert_eq!(server.client().bearer("key-of-sam-in-person").status(), 401);

    let sam = server.person("sam");
    assert_eq!(sam.get("trail").status, 200);
    assert_eq!(server.client().header("cookie", &sam.cookie).status(), 401);
    assert_eq!(server.client().bearer(sam.cookie.split_once('=').unwrap().1).status(), 401);
    assert_eq!(sam.with(sam.cookie.replacen('.', ".9", 1)).get("trail").status, 303);

    let lee = server.person("lee");
    assert_eq!(["approvals", "access", "trail"].map(|page| lee.get(page).status), [200, 403, 403]);
    desk.project.replace(
        "platform.toml",
        "subject = 'lee'",
        "subject = 'lee'\nexpires = '2020-01-01'",
    );
    let replica = desk.project.serve();
    assert_eq!([&sam, &lee].map(|person| person.at(&replica).get("approvals").status), [200, 303]);

    assert_eq!(sam.post("sign-out", &[]).cookies(), "");
    assert_eq!([&server, &replica].map(|at| sam.at(at).get("approvals").status), [303, 303]);
    assert_eq!(replica.person("sam").get("approvals").status, 200);
}

#[test]
fn a_form_counts_only_from_the_consoles_own_origin_and_no_page_is_shared_or_framed() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    desk.project.replace(
        "platform.toml",
        "[host]",
        "[host]\nallowed_origins = ['https://app.example.com']",
    );
    let server = desk.project.serve();
    let id = held(server.client().bearer("key-of-sam").call("refund", json!({ "amount": 500 })));
    let lee = server.person("lee");
    for origin in
        ["https://app.example.com", "http://127.0.0.1:1", "https://other.example", "null", ""]
    {
        let mut elsewhere = lee.clone();
        elsewhere.origin = origin.to_owned();
        assert_eq!(elsewhere.try_approve(&id), 403, "{origin}");
        assert_eq!(elsewhere.post("sign-in", &[("key", "key-of-lee-in-person")]).status, 403);
    }
    for method in ["GET", "OPTIONS"] {
        let response = lee
            .request(method, "approvals")
            .header("origin", "https://app.example.com")
            .send()
            .unwrap();
        assert!(!response.headers().keys().any(|name| name.as_str().starts_with("access-control")));
    }
    for page in ["approvals", "sign-in", "nowhere", &format!("approvals/{id}?decision=approve")] {
        assert_has(
            lee.get(page).header("content-security-policy"),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
    }
    assert_eq!(
        lee.post(&format!("approvals/{id}"), &[("reason", &"x".repeat(20_000))]).status,
        400
    );
    lee.approve(&id);

    for next in ["//other.example", "https://other.example", "trail\r\nx: y"] {
        let page =
            server.stranger().post("sign-in", &[("key", "key-of-lee-in-person"), ("next", next)]);
        assert_eq!(page.header("location"), "./");
    }
}

#[test]
fn a_request_whose_tool_has_changed_promises_nothing() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    let ids = [500, 600]
        .map(|amount| held(server.client_of("sam").call("refund", json!({ "amount": amount }))));
    let lee = server.person("lee");
    lee.approve(&ids[0]);
    let pages = || ids.each_ref().map(|id| lee.get(&format!("approvals/{id}")).html).concat();
    assert_has(&pages(), &["It runs once", ">Approve<"]);
    desk.project.replace("tools.yaml", "/refunds", "/payouts");
    server.process.reload();
    let pages = pages();
    assert_eq!(
        ["Its tool has changed", "It runs once", ">Approve<"]
            .map(|words| pages.matches(words).count()),
        [2, 0, 0]
    );
}

#[test]
fn a_decision_from_somebody_who_is_not_signed_in_is_handed_back() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let server = desk.project.serve();
    let page = server
        .stranger()
        .post("approvals/any", &[("decision", "decline"), ("reason", "<b>Too much")]);
    assert_eq!(page.status, 401);
    assert_has(
        &page.html,
        &["Nothing was decided", "&lt;b&gt;Too much", "value=\"approvals/any\""],
    );
}

#[test]
fn a_decline_gets_a_window_of_its_own() {
    let store = Store::sqlite();
    let desk = Desk::new(&store);
    let brief = desk.project.run_by(binary("platform")).env("TIMEOUT", "2m").serve();
    let refund = || brief.client_of("sam").call("refund", json!({ "amount": 500 }));
    let last_time = |words: String| words.rsplit(' ').next().unwrap().to_owned();
    let (id, expiry) = (held(refund()), last_time(refused(refund())));
    desk.project.serve().person("lee").decline(&id, "No");
    assert!(last_time(refused(refund())) > expiry);
}

/// The one-time link that `serve` has printed.
pub(crate) fn link_of(server: &mut Server) -> String {
    server.process.line().strip_prefix("Console at ").unwrap().to_owned()
}

#[test]
fn with_no_authenticator_the_printed_link_signs_in_once() {
    let project = Project::of("platform");
    project.run(&["init"]).success();
    project.replace(
        "platform.toml",
        "[host]",
        &format!("[host]\nstate_key = '{}'", "k".repeat(32)),
    );
    let mut server = project.serve();
    let link = link_of(&mut server).replace(&server.url("/console/"), "");
    let stranger = server.stranger();
    assert_eq!(stranger.get(&format!("{link}0")).status, 401);
    let local = stranger.with(stranger.get(&link).cookies());
    assert_has(&stranger.get(&link).text(), &["has been used"]);
    assert_has(&local.get("access").text(), &["greet", "local:local"]);
    assert_has(&local.get("trail").text(), &["Nothing is recorded yet"]);

    let project = project.configured(&api_key("bot", &["examples.use"]));
    let mut server = project.serve();
    assert_eq!(link_of(&mut server), server.url("/console"));
    assert_eq!(local.at(&server).get("access").status, 303);
    assert_eq!(Project::fixture(&[], "").serve().stranger().get("sign-in").status, 404);
}

#[test]
fn through_an_issuer_only_its_access_token_for_this_server_signs_in() {
    let key = Key::new("k");
    let keys = Issuer::new(Some(&key));
    let token = Arc::new(Mutex::new(String::new()));
    let given = token.clone();
    let issuer = Api::new(move |request| {
        let url = format!("http://{}", request.headers["host"]);
        Reply::json(&match &*request.line {
            "POST /token" => {
                json!({ "access_token": *given.lock().unwrap(), "token_type": "Bearer" })
            }
            _ => {
                json!({ "issuer": url, "authorization_endpoint": format!("{url}/auth"), "token_endpoint": format!("{url}/token") })
            }
        })
    });
    let project = Project::fixture(&[], &format!("[host]\npublic_url = '{PUBLIC_URL}'"))
        .configured(&format!(
            "[[identity.issuers]]\nname = 'corp'\nurl = '{}'\njwks_url = '{}/keys'\n",
            issuer.url, keys.api.url
        ))
        .configured("[console]\nissuer = 'corp'\nclient_id = 'console'\nclient_secret = 'hush'\n")
        .configured(&grant("issuer = 'corp'\ngroup = 'group-299'", &["console.trail"]));
    let server = project.serve();
    let sign_in = |mut claims: serde_json::Value, state: Option<&str>| {
        claims["iss"] = issuer.url.clone().into();
        *token.lock().unwrap() = key.sign(&keys.claims(claims));
        let leaving = server.stranger().get("authorize?next=trail");
        let own = leaving.header("location").split("state=").nth(1).unwrap()[..64].to_owned();
        server
            .stranger()
            .with(leaving.cookies())
            .get(&format!("callback?code=c&state={}", state.unwrap_or(&own)))
    };
    let groups = |count: usize| Vec::from_iter((0..count).map(|number| format!("group-{number}")));

    assert_eq!(sign_in(json!({}), Some("another")).status, 401);
    assert_has(&sign_in(json!({ "aud": "console" }), None).text(), &["another audience"]);
    assert_has(&sign_in(json!({ "at_hash": "x" }), None).text(), &["no access token"]);
    assert_has(&sign_in(json!({ "groups": groups(1000) }), None).text(), &["too large"]);

    let back = sign_in(json!({ "groups": groups(300) }), None);
    assert_eq!(back.header("location"), "./trail");
    assert_has(back.header("set-cookie"), &["HttpOnly", "Secure", "SameSite=Lax"]);
    assert_eq!(server.stranger().with(back.cookies()).get("trail").status, 200);
    assert_eq!(issuer.last().form()["resource"], format!("{PUBLIC_URL}/mcp"));

    let brief = json!({ "groups": groups(300), "exp": jsonwebtoken::get_current_timestamp() + 2 });
    let person = server.stranger().with(sign_in(brief, None).cookies());
    eventually(|| person.get("trail").status == 303);
}

fn one_tenant_sees_nothing_of_another(store: &Store) {
    let desk = Desk::new(store);
    let project =
        desk.project.configured(&grant("issuer = 'api-key'\nsubject = 'gil'", &["console.trail"]));
    let server = project.serve();
    let id = held(
        server
            .client()
            .bearer("key-of-gil")
            .call("refund", json!({ "amount": 500, "order": "G-77" })),
    );
    let pages = [
        "approvals".to_owned(),
        format!("approvals/{id}"),
        "trail".to_owned(),
        "trail?tenant=globex".to_owned(),
        format!("trail?correlation={id}"),
        "access?view=callers".to_owned(),
    ];
    let [ada, gus, boss] = ["ada", "gus", "boss"].map(|name| server.person(name));
    for page in &pages {
        let seen = [&ada, &gus, &boss].map(|person| person.get(page).text());
        assert_eq!(seen.each_ref().map(|text| text.contains("gil")), [false, true, true], "{page}");
        assert!(!seen[0].contains("G-77") && !seen[0].contains("globex"), "{page}");
    }
    assert!(!ada.get("waiting").html.contains(&id));
    assert!(!ada.get("access?issuer=api-key&subject=gil").text().contains("support"));
}

fn the_trail_is_filtered_paged_and_charted(store: &Store) {
    let desk = Desk::new(store);
    let server = desk.project.serve();
    let mut sam = server.client().bearer("key-of-sam");
    for order in 0..60 {
        ok(sam.call("refund", json!({ "amount": 1, "order": format!("<{order}>") })));
    }
    refused(sam.call("refund", json!({})));
    let boss = server.person("boss");
    boss.approve(&held(sam.call("refund", json!({ "amount": 500, "order": "big" }))));
    ok(sam.call("refund", json!({ "amount": 500, "order": "big" })));

    let rows = |page: &str| boss.get(page).html.matches("<tr><td").count();
    let first = boss.get("trail");
    assert_has(
        &first.html,
        &["Outcomes over time: 61 succeeded, 2 held or approved, 1 refused", "&lt;59&gt;"],
    );
    let older =
        format!("trail?before={}", &first.html.split("trail?before=").nth(1).unwrap()[..36]);
    assert_eq!([rows("trail"), rows(&older)], [50, 14]);
    for (filters, count) in [
        ("argument=order%3D%3C7%3E", 1),
        ("outcome=approved&outcome=invalid_arguments&since=1h", 2),
        ("caller=api-key:boss&tool=refund&tenant=", 1),
        ("until=2020-01-01", 0),
    ] {
        assert_eq!(rows(&format!("trail?{filters}")), count, "{filters}");
    }
    assert_has(&boss.get("trail?since=lately").text(), &["Write From as"]);

    let last = &desk.project.records(&["--last", "1"])[0];
    let together =
        boss.get(&format!("trail?correlation={}", last["correlation"].as_str().unwrap()));
    assert_eq!(together.html.matches("<li class=\"card\"").count(), 4);
}

#[test]
fn access_answers_both_questions_among_400_tools_and_50_groups() {
    let mut tools = String::from("version: 1\npermissions:\n");
    let mut config = String::new();
    for group in 0..50 {
        tools += &format!("  p{group}: Use\n");
        config += &grant(
            &format!("issuer = 'corp'\ngroup = 'team-{group}'"),
            &[&format!("p{group}"), "p0"],
        );
    }
    tools += "tools:\n";
    let names = Vec::from_iter((0..400).map(|number| format!("tool_{number:03}")));
    for (number, name) in names.iter().enumerate() {
        tools += &format!(
            "  - {{ name: {name}, description: A tool., permission: p{}, command: {{ program: 'true' }} }}\n",
            number % 50
        );
    }
    let config = format!(
        "manifest.files = ['tools.yaml']\nmcp.exposed = {}\n[console]\n{config}",
        json!(names)
    );
    let project = Project::of("platform").with("tools.yaml", &tools).with("platform.toml", &config);
    let project = project.configured(&grant("issuer = 'local'", &["console.access"]));
    let mut server = project.serve();
    let link = link_of(&mut server).replace(&server.url("/console/"), "");
    let local = server.stranger().with(server.stranger().get(&link).cookies());

    assert_has(&local.get("access").text(), &["1–50 of 400", "and 47 more"]);
    assert_has(&local.get("access?page=8").text(), &["tool_399"]);
    assert_eq!(local.get("access?q=TOOL_12").html.matches("<tr><td").count(), 10);
    let who = local.get("access?tool=tool_057").text();
    assert!(who.contains("team-7") && !who.contains("team-8"), "{who}");
    let what = local.get("access?issuer=corp&group=team-7&group=team-9").text();
    assert_has(&what, &["24 tools of 400", "tool_057", "tool_359"]);
    assert_eq!(local.get("access?tool=none").status, 404);
}
