//! `[host] tls`.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, SystemTime},
};

use rcgen::{CertificateParams, IsCa, date_time_ymd};
use reqwest::tls::TlsInfo;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;

use crate::{harness::*, tls::Pem};

fn certificate(change: impl FnOnce(&mut CertificateParams)) -> Pem {
    Pem::self_signed("gate", |parameters| {
        parameters.is_ca = IsCa::NoCa;
        parameters.subject_alt_names =
            CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().subject_alt_names;
        change(parameters);
    })
}

fn install(project: &Project, pem: &Pem) {
    project.write("tls.pem", &pem.certificate);
    project.write("tls.key", &pem.key);
}

fn project(pem: &Pem) -> Project {
    let project = Project::fixture(
        &["echo", "effect"],
        "[host]\ntls = { cert = 'tls.pem', key = 'tls.key' }",
    );
    install(&project, pem);
    project
}

/// Less those of the fixture's own tools.
fn warnings(project: &Project) -> Vec<String> {
    Vec::from_iter(project.codes("warnings").into_iter().filter(|code| code != "unportable_schema"))
}

fn client(server: &Server, pem: &Pem) -> Client {
    Client::new(format!("https://{}/mcp", server.address), LATEST).trusting(&pem.certificate)
}

fn is_shown(client: &Client, pem: &Pem) -> bool {
    let response = client.post("tools/list", json!({})).send().unwrap();
    let shown =
        response.extensions().get::<TlsInfo>().unwrap().peer_certificate().unwrap().to_vec();
    response.text().unwrap();
    shown == *CertificateDer::from_pem_slice(pem.certificate.as_bytes()).unwrap()
}

#[test]
fn every_url_and_cookie_follows_the_listener() {
    let pem = certificate(|_| {});
    let project = project(&pem).configured("[console]\n");
    project.replace(
        "platform.toml",
        "issuer = 'anonymous'",
        "issuer = 'anonymous'\nconfirm = true",
    );
    let mut process = Process::start(project.command(&["serve", "--listen", "127.0.0.1:0"]));
    let printed = process.line();
    let mut server = Server::listening(process);
    let url = format!("https://{}", server.address);
    assert_has(&printed, &[&format!("at {url}/mcp")]);
    let mut secure = client(&server, &pem);
    assert_has(&refused(secure.call("effect", json!({}))), &[&format!("{url}/console/approvals/")]);

    let authority = reqwest::Certificate::from_pem(pem.certificate.as_bytes()).unwrap();
    let browser = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([authority])
        .redirect(reqwest::redirect::Policy::none());
    let signed_in =
        browser.build().unwrap().get(crate::console::link_of(&mut server)).send().unwrap();
    assert_has(signed_in.headers()["set-cookie"].to_str().unwrap(), &["; Secure"]);

    let plain = server.client().http.get(server.url("/health/live")).send().unwrap();
    assert_eq!(
        (plain.status().as_u16(), &*plain.text().unwrap()),
        (400, "This port serves TLS. Begin with https://.\n")
    );

    project.write("platform.toml", &(project.read("platform.toml") + &api_key("bot", &["read"])));
    server.process.reload();
    let challenge = secure.post("tools/list", json!({})).send().unwrap();
    assert_has(
        challenge.headers()["www-authenticate"].to_str().unwrap(),
        &[&format!("\"{url}/.well-known/")],
    );
}

#[test]
fn a_reload_reads_the_certificate_again_and_a_faulty_one_changes_nothing() {
    let (first, second) = (certificate(|_| {}), certificate(|_| {}));
    let project = project(&first);
    let server = Server::start(project.command(&["serve", "--watch", "--listen", "127.0.0.1:0"]));
    let open = client(&server, &first);
    assert!(is_shown(&open, &first));

    assert!(!server.process.reload_after(|| project.write("tls.pem", &second.certificate)));
    assert!(is_shown(&client(&server, &first), &first));
    assert!(server.process.reload_after(|| project.write("tls.key", &second.key)));
    assert!(is_shown(&client(&server, &second), &second));
    assert_has(&server.process.log(), &["edited=\"tls.key, tls.pem\""]);
    assert!(is_shown(&open, &first), "an open connection goes on");
}

#[test]
fn a_file_that_cannot_be_used_is_a_fault_that_names_it() {
    let sound = certificate(|_| {});
    let expired = certificate(|parameters| parameters.not_after = date_time_ymd(2020, 1, 2));
    let early = certificate(|parameters| parameters.not_before = date_time_ymd(4000, 1, 2));
    let with = |certificate: &str, key: &str| {
        project(&Pem { certificate: certificate.into(), key: key.into() })
    };
    let rewritten = |old: &str, new: &str| {
        let project = project(&sound);
        project.replace("platform.toml", old, new);
        project
    };
    let binary = project(&sound);
    let der = CertificateDer::from_pem_slice(sound.certificate.as_bytes()).unwrap();
    std::fs::write(binary.path("tls.pem"), der).unwrap();
    for (project, message) in [
        (rewritten("tls.pem", "lost.pem"), "cannot read lost.pem"),
        (rewritten("tls.key", "lost.key"), "cannot read lost.key"),
        (rewritten("tls.key", "${file:tls.key}"), "`host.tls.key` is not the path of a file"),
        (project(&expired), "tls.pem has a certificate that expired at 2020-01-02"),
        (project(&early), "tls.pem has a certificate that is not valid before 4000-01-02"),
        (
            with(&sound.certificate, &expired.key),
            "tls.key is not the key of the first certificate in tls.pem",
        ),
        (
            with(&(sound.certificate.clone() + &expired.certificate), &sound.key),
            "tls.pem has an intermediate certificate that expired at 2020-01-02",
        ),
        (
            with(&(sound.certificate.trim_end().to_owned() + &sound.certificate), &sound.key),
            "tls.pem has a certificate that does not begin on a line of its own",
        ),
        (binary, "tls.pem is not in PEM form"),
        (with(&sound.key, &sound.key), "tls.pem has no certificate"),
        (with(&sound.certificate[..200], &sound.key), "tls.pem has no certificate"),
        (with(&sound.certificate, &sound.certificate), "tls.key has no private key"),
    ] {
        assert_eq!(project.codes("faults"), ["invalid_tls"], "{message}");
        let ran = project.run(&["serve", "--listen", "127.0.0.1:0"]);
        assert_has(&ran.stderr, &[message]);
        assert!(ran.code == 1 && !ran.stderr.contains(sound.key.lines().nth(1).unwrap()));
        // What does not listen needs no certificate.
        project.run(&["lock"]).success();
        ok(project.call("echo", json!({})));
    }
    let both = format!("\u{feff}{}{}", sound.key, sound.certificate).replace('\n', "\r\n");
    assert_eq!(with(&both, &both).codes("faults"), [""; 0]);
    let elsewhere = rewritten("tls.key", "${TLS_KEY}");
    assert_eq!([elsewhere.codes("faults"), warnings(&elsewhere)], [vec![], vec!["unset_variable"]]);
}

#[test]
fn what_clients_will_soon_refuse_is_warned_of() {
    let ending = certificate(|parameters| {
        parameters.not_after = (SystemTime::now() + Duration::from_secs(86_400)).into()
    });
    assert_eq!(warnings(&project(&ending)), ["expiring_certificate"]);
    for (url, doubt) in [
        ("https://tools.example.com", "not for `tools.example.com`"),
        ("http://127.0.0.1", "serves nothing else"),
    ] {
        let project = project(&certificate(|_| {})).configured(&api_key("bot", &["read"]));
        project.replace("platform.toml", "[host]\n", &format!("[host]\npublic_url = '{url}'\n"));
        assert_has(&project.check()["warnings"].to_string(), &["doubtful_public_url", doubt]);
    }
    let mounted = project(&ending).configured(&api_key("bot", &["read"])).run(&["mounted"]);
    assert_has(&mounted.stderr, &["unused_tls"]);
}

#[test]
fn handshakes_that_stall_are_bounded_in_number_and_in_time() {
    let pem = certificate(|_| {});
    let project = project(&pem);
    let server = project.serve();
    let mut stalled = Vec::from_iter((0..600).map(|_| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.write_all(&[22, 3, 1]).unwrap();
        stream
    }));
    ok(client(&server, &pem).call("echo", json!({})));
    let is_closed = |stream: &mut TcpStream| {
        stream.set_nonblocking(true).unwrap();
        !stream.read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert!(stalled[..80].iter_mut().all(is_closed), "the oldest have made room");
    eventually(|| stalled.iter_mut().all(is_closed));
}
