//! The console's sign-in at an issuer, directly and behind the manual's nginx.

use std::{
    net::{TcpListener, TcpStream},
    process::Command,
};

use serde_json::json;

use crate::harness::*;

/// A gate whose issuer says that it sends `iss`, and puts everybody in 200 groups as Entra ID names them.
struct Office {
    project: Project,
    issuer: Api,
    token: String,
    _keys: Issuer,
}

impl Office {
    fn new() -> Self {
        let key = Key::new("k");
        let keys = Issuer::new(Some(&key));
        let groups = Vec::from_iter(
            (0..200).map(|number| format!("{number:08}-0000-4000-8000-000000000000")),
        );
        let claims = keys.claims(json!({ "groups": groups, "sub": "s".repeat(43) }));
        let token_of = move |issuer: &str| {
            let mut claims = claims.clone();
            claims["iss"] = issuer.into();
            key.sign(&claims)
        };
        let token_of = std::sync::Arc::new(token_of);
        let signing = token_of.clone();
        let issuer = Api::new(move |request| {
            let url = format!("http://{}", request.headers["host"]);
            Reply::json(&json!({
                "issuer": url, "authorization_endpoint": format!("{url}/auth"), "token_endpoint": format!("{url}/token"),
                "authorization_response_iss_parameter_supported": true, "access_token": signing(&url),
            }))
        });
        let project =
            Project::fixture(&["whoami"], &format!("[host]\npublic_url = '{PUBLIC_URL}'"))
                .configured(&format!(
                    "[[identity.issuers]]\nname = 'corp'\nurl = '{}'\njwks_url = '{}/keys'\n",
                    issuer.url, keys.api.url
                ))
                .configured(
                    "[console]\nissuer = 'corp'\nclient_id = 'console'\nclient_secret = 'hush'\n",
                )
                .configured(&grant(
                    &format!("issuer = 'corp'\ngroup = '{}'", groups[199]),
                    &["console.trail", "read"],
                ));
        Self { project, token: token_of(&issuer.url), issuer, _keys: keys }
    }
}

fn come_back(stranger: &Person, more: &str) -> Page {
    let leaving = stranger.get("authorize?next=trail");
    let state = &leaving.header("location").split("state=").nth(1).unwrap()[..64];
    stranger.with(leaving.cookies()).get(&format!("callback?code=c&state={state}{more}"))
}

#[test]
fn a_code_is_redeemed_only_if_its_own_issuer_sent_it() {
    let office = Office::new();
    let server = office.project.serve();
    for (more, words) in
        [("&iss=https://other.invalid", "from another issuer"), ("", "lacks the `iss`")]
    {
        let page = come_back(&server.stranger(), more);
        assert_eq!((page.status, page.cookies()), (401, String::new()));
        assert_has(&page.text(), &[&words.replace('`', "")]);
    }
    assert!(office.issuer.received().iter().all(|request| request.line != "POST /token"));
    assert_eq!(come_back(&server.stranger(), &format!("&iss={}", office.issuer.url)).status, 303);
}

mod heavy {
    use super::*;

    /// The manual's block, without TLS, in front of `server`. Gives its URL too.
    fn nginx(block: &str, server: &Server, project: &Project) -> (Process, String) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let behind = server.url("").replace("http://", "");
        let lines = block.lines().filter(|line| !line.contains("ssl_") && !line.contains(":8081"));
        let block = Vec::from_iter(lines).join("\n").replace("443 ssl", &address.to_string());
        let block = block.replace("127.0.0.1:8080", &behind);
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let whole = format!(
            "daemon off; master_process off; pid pid; error_log stderr; events {{}}\nhttp {{ access_log off; {}\n{block}\n}}",
            folders.concat()
        );
        project.write("nginx.conf", &whole);
        let mut command = Command::new("nginx");
        command.arg("-p").arg(project.path("")).args(["-c", "nginx.conf", "-e", "stderr"]);
        let process = Process::start(command);
        eventually(|| TcpStream::connect(address).is_ok());
        (process, format!("http://{address}"))
    }

    #[test]
    #[ignore = "needs nginx"]
    fn the_manuals_nginx_passes_a_person_in_200_groups() {
        let manual = include_str!("../../../manual/tasks/behind-a-proxy.md");
        let block = manual.split("```nginx\n").nth(1).unwrap().split("```").next().unwrap();
        let unsized_block =
            Vec::from_iter(block.lines().filter(|line| !line.contains("k;"))).join("\n");
        let office = Office::new();
        let server = office.project.serve();
        for (block, statuses) in [(block, [303, 200]), (&unsized_block, [502, 400])] {
            let (_nginx, url) = nginx(block, &server, &office.project);
            let stranger = server.stranger().through(&url);
            let back = come_back(&stranger, &format!("&iss={}", office.issuer.url));
            let client = Client::new(format!("{url}/mcp"), LATEST).bearer(&office.token);
            assert_eq!([back.status, client.status()], statuses);
            if back.status == 303 {
                assert_eq!(stranger.with(back.cookies()).get("trail").status, 200);
            }
        }
    }
}
