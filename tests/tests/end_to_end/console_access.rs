//! The Access page and `--as` answer as a real call does.

use std::collections::BTreeSet;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::*;

const TOOLS: usize = 5;
const SUBJECTS: [&str; 3] = ["pat", "kim", "noor"];
const GROUPS: [&str; 3] = ["support", "finance", "CN=ops,O=acme"];

fn key(name: &str, subject: &str, groups: &[&str], more: &str) -> String {
    format!("{}groups = {}\n{more}\n", key_entry(name, subject), json!(groups))
}

/// Each tool `tN` has the permission `pN`. `ada` may see all.
fn site(configuration: &str) -> Project {
    let mut manifest = format!(
        "version: 1\npermissions: {}\ntools:\n",
        serde_json::Value::from_iter((0..TOOLS).map(|n| (format!("p{n}"), "Use")))
    );
    for n in 0..TOOLS {
        manifest += &format!(
            "  - {{ name: t{n}, description: d, permission: p{n}, input_schema: {{ properties: {{ repo: {{ type: string }} }} }}, command: {{ program: echo, args: ['x{{repo}}'] }} }}\n"
        );
    }
    let exposed = json!(Vec::from_iter((0..TOOLS).map(|n| format!("t{n}"))));
    let viewer = key("ada-in-person", "ada", &[], "console = true")
        + &grant("issuer = 'api-key'\nsubject = 'ada'", &["console.access", "console.all_tenants"]);
    Project::of("platform")
        .with("tools.yaml", &manifest)
        .with("platform.toml", &format!("manifest.files = ['tools.yaml']\nmcp.exposed = {exposed}\n[console]\n{viewer}{configuration}"))
}

fn never(tool: usize, more: &str) -> String {
    format!(
        "[[permissions.never]]\nname = 'closed'\ntools = ['t{tool}']\noverrides_grants = true\n{more}\n"
    )
}

fn of_group(group: &str, permissions: &[&str]) -> String {
    grant(&format!("issuer = 'api-key'\ngroup = '{group}'"), permissions)
}

/// For each key on the page, the tools that it is said to have.
fn said(html: &str) -> BTreeSet<Vec<usize>> {
    let of_key = |section: &str| {
        let held = section.split("What is forbidden").next().unwrap();
        Vec::from_iter((0..TOOLS).filter(|n| held.contains(&format!(">t{n}</a>"))))
    };
    html.split("<section class=\"key\">").skip(1).map(of_key).collect()
}

#[test]
fn the_page_agrees_with_real_calls_on_seeded_sites() {
    let mut sizes = BTreeSet::new();
    for seed in 0..6_u8 {
        let mut bytes = (0..8_u8).flat_map(|block| Sha256::digest([seed, block]));
        let mut below = |limit: usize| usize::from(bytes.next().unwrap()) % limit;
        let mut configuration = never(
            below(TOOLS),
            &format!("except = [{{ issuer = 'api-key', group = '{}' }}]", GROUPS[below(3)]),
        );
        for _ in 0..6 {
            let whom = if below(3) == 0 {
                format!("subject = '{}'", SUBJECTS[below(3)])
            } else {
                format!("group = '{}'", GROUPS[below(3)])
            };
            configuration +=
                &grant(&format!("issuer = 'api-key'\n{whom}"), &[&format!("p{}", below(TOOLS))]);
        }
        let owners = Vec::from_iter((0..7).map(|_| SUBJECTS[below(3)]));
        for (number, subject) in owners.iter().enumerate() {
            let groups = Vec::from_iter(GROUPS.into_iter().filter(|_| below(2) == 0));
            configuration += &key(
                &number.to_string(),
                subject,
                &groups,
                ["expires = '2020-01-01'", "console = true", "", "", ""][below(5)],
            );
        }
        let project = site(&configuration);
        let server = project.serve();
        let ada = server.person("ada");
        for subject in SUBJECTS {
            let real = BTreeSet::from_iter((0..7).filter(|number| owners[*number] == subject).map(|number| {
                let mut client = server.client_of(&number.to_string());
                let is_let_in = client.status() == 200;
                Vec::from_iter((0..TOOLS).filter(|n| is_let_in && client.reply_to_call(&format!("t{n}"), json!({}))["result"]["isError"] == false))
            }));
            for typed in [subject.to_owned(), format!("{subject}%20"), format!("api-key:{subject}")]
            {
                assert_eq!(
                    said(&ada.get(&format!("access?issuer=api-key&subject={typed}")).html),
                    real,
                    "{seed} {typed}"
                );
            }
            sizes.insert(real.len());
        }
    }
    assert!(sizes.len() > 2, "{sizes:?}");
}

/// The tools of which the page says that this person of `corp` has them.
fn said_of(ada: &Person, subject: &str) -> Vec<usize> {
    let html = ada.get(&format!("access?issuer=corp&subject={subject}")).html;
    assert_has(&html, &["as last seen"]);
    let held = html.split("What is forbidden").next().unwrap();
    Vec::from_iter((0..TOOLS).filter(|n| held.contains(&format!(">t{n}</a>"))))
}

#[test]
fn it_agrees_on_an_issuers_people_as_last_seen_and_under_conditions() {
    let key = Key::new("k");
    let issuer = Issuer::new(Some(&key));
    let conditions = [
        "",
        "where = { repo = 'a' }",
        "where = { repo = ['b', 'c'] }",
        "where = { repo = '{caller.tenant}' }",
    ];
    let mut answers = BTreeSet::new();
    for seed in 0..6_u8 {
        let mut bytes = (0..8_u8).flat_map(|block| Sha256::digest([seed, block, 1]));
        let mut below = |limit: usize| usize::from(bytes.next().unwrap()) % limit;
        let mut configuration = format!(
            "[host]\npublic_url = '{PUBLIC_URL}'\n[[identity.issuers]]\nname = 'corp'\nurl = '{}/realm'\nattributes.tenant = 'org'\n",
            issuer.api.url
        );
        configuration += &never(
            below(TOOLS),
            &format!("except = [{{ issuer = 'corp', group = '{}' }}]", GROUPS[below(3)]),
        );
        for _ in 0..8 {
            let whom = format!(
                "issuer = 'corp'\ngroup = '{}'\n{}",
                GROUPS[below(3)],
                conditions[below(4)]
            );
            configuration += &grant(&whom, &[&format!("p{}", below(TOOLS))]);
        }
        let project = site(&configuration);
        let server = project.serve();
        let mut stranger = server.stranger();
        stranger.origin = PUBLIC_URL.to_owned();
        let ada =
            stranger.with(stranger.post("sign-in", &[("key", "key-of-ada-in-person")]).cookies());
        // The second time they have other groups.
        for subject in SUBJECTS.into_iter().chain(SUBJECTS) {
            let groups = Vec::from_iter(GROUPS.into_iter().filter(|_| below(2) == 0));
            let claims = json!({ "sub": subject, "groups": groups, "org": ([None, Some("acme")][below(2)]) });
            let mut client = server.client().bearer(&key.sign(&issuer.claims(claims)));
            let mut runs = |n: &usize| {
                let mut reply =
                    |repo: &str| client.reply_to_call(&format!("t{n}"), json!({ "repo": repo }));
                ["a", "b", "acme"].into_iter().any(|repo| reply(repo)["result"]["isError"] == false)
            };
            let real = Vec::from_iter((0..TOOLS).filter(&mut runs));
            assert_eq!(said_of(&ada, subject), real, "{seed} {subject}");
            answers.insert(real);
        }
    }
    assert!(answers.len() > 8, "{answers:?}");
}

pub(crate) fn small_site() -> Project {
    let keys = key("a", "pat", &[], "")
        + &key("b", "pat", &["support"], "")
        + &key("c", "kim", &["support"], "expires = '2020-01-01'");
    let grants = of_group("support", &["p0", "p1"])
        + &of_group("finance", &["p2"])
        + &of_group(GROUPS[2], &["p3"]);
    let of_corp =
        grant("issuer = 'corp'\neveryone = true\nwhere = { repo = '{caller.team}' }", &["p0"])
            + &grant(
                "issuer = 'corp'\neveryone = true\nwhere = { repo = { pattern = '^a\\d$' } }",
                &["p4"],
            );
    let many = String::from_iter((0..5).map(|n| of_group(&format!("team-{n}"), &["p2"])));
    let doubtful = "[[permissions.never]]\nname = 'odd'\ntools = ['t4']\nwhere = { repo = { pattern = '^(b|c)+(?=x)' } }\n";
    site(&(keys + &grants + &of_corp + &many + &never(1, "") + doubtful))
}

#[test]
fn the_page_says_what_it_assumes_and_what_a_rule_forbids() {
    let project = small_site();
    let server = project.serve();
    let ada = server.person("ada");
    for (query, words, absent) in [
        ("issuer=api-key&subject=pta", "No API key has this subject", "They see"),
        ("issuer=api-key&group=support,%20finance", "2 tools of 5", "no tool"),
        ("issuer=api-key&group=CN%3Dops,O%3Dacme", "1 tool of 5", "no tool"),
        ("issuer=api-key&group=support", "such a keyapi-key subject pat", "kim"),
        ("issuer=corp&subject=sam", "takes them to have some team", "1 tool of"),
        ("issuer=corp&subject=sam&attribute=team%3D", "1 tool of 5", "to have some"),
        ("issuer=corp&attribute=team", "Write Attribute like", "They see"),
        ("tool=t1", "forbidden by closed", "runs at once"),
        ("tool=t4", "matching the pattern ^a\\d$", "{"),
        ("view=rules", "not proved of grant 6", "grant 5"),
        ("q=t1", "A never rule forbids it", "support"),
    ] {
        let page = ada.get(&format!("access?{query}")).text();
        assert!(page.contains(words) && !page.contains(absent), "{query}: {page}");
    }
    assert_has(&ada.get("access?view=callers&q=support").html, &["data-label=\"Tools\">1<"]);
}

#[test]
fn the_list_names_whom_a_rule_excepts() {
    let project = site(
        &(of_group("support", &["p1"])
            + &never(1, "except = [{ issuer = 'api-key', subject = 'amy' }]")),
    );
    let page = project.serve().person("ada").get("access?q=t1").text();
    assert!(page.contains("subject amy") && !page.contains("forbids it"), "{page}");
}

#[test]
fn as_refuses_to_guess_among_keys_or_to_answer_for_an_expired_one() {
    let project = small_site();
    for (subject, words) in [
        ("api-key:pat", "Say which with `--group`"),
        ("api-key:kim", "has expired"),
        ("api-key:ada", "only for the console"),
    ] {
        for command in [
            &["tools", "--as", subject][..],
            &["call", "t0", "--dry-run", "--as", subject, "--attribute", "team=a"],
        ] {
            let ran = project.run(command);
            assert_eq!(ran.code, 1);
            assert_has(&ran.stderr, &[words]);
        }
    }
    assert_has(
        &project.run(&["tools", "--as", "api-key:pat", "--group", "support"]).success(),
        &["t0"],
    );
}
