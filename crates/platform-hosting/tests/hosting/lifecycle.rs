use std::sync::{Arc, Mutex};

use http::{Request, Response};
use platform_hosting::{web::Body, *};
use tower_service::Service;

type Journal = Arc<Mutex<Vec<String>>>;

struct Noting(&'static str, Journal);

impl Noting {
    fn note(&self, phase: &str) {
        self.1.lock().unwrap().push(format!("{phase} {}", self.0));
    }
}

impl Module for Noting {
    fn name(&self) -> &str {
        self.0
    }

    fn declare(&mut self, _: &mut Declare<'_>) {
        self.note("declare");
    }

    async fn prepare(&mut self, _: &mut Prepare<'_>) {
        self.note("prepare");
    }

    async fn start(&mut self, _: &mut Start<'_>) -> Result<(), BoxError> {
        self.note("start");
        if self.0 == "failing" { Err("no".into()) } else { Ok(()) }
    }

    async fn drain(&mut self, _: &Drain) {
        self.note("drain");
    }

    async fn stop(&mut self, _: &Stop) {
        self.note("stop");
    }
}

fn builder(config: &str, modules: &[&'static str]) -> (HostBuilder, impl Fn() -> String + use<>) {
    let journal = Journal::default();
    let builder = Host::builder(Config::parse(config).unwrap());
    let builder =
        modules.iter().fold(builder, |builder, name| builder.module(Noting(name, journal.clone())));
    (builder, move || journal.lock().unwrap().join(", "))
}

#[tokio::test]
async fn every_module_ends_a_phase_before_the_next_and_they_stop_in_reverse() {
    let (host, journal) = builder("", &["a", "b"]);
    host.start().await.unwrap().shutdown().await;
    assert_eq!(
        journal(),
        "declare a, declare b, prepare a, prepare b, start a, start b, drain b, drain a, stop b, stop a"
    );
}

#[tokio::test]
async fn a_start_that_fails_half_way_is_unwound() {
    let (host, journal) = builder("", &["a", "b", "failing", "c"]);
    assert_eq!(host.start().await.unwrap_err().faults()[0].code(), "start_failed");
    assert!(
        journal().ends_with("start a, start b, start failing, drain b, drain a, stop b, stop a"),
        "{}",
        journal()
    );

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, journal) =
        builder(&format!("host.listen = '{}'", taken.local_addr().unwrap()), &["a"]);
    host.start().await.unwrap().serve().await.unwrap_err();
    assert!(journal().ends_with("stop a"));
}

#[tokio::test]
async fn with_a_fault_nothing_starts() {
    let (host, journal) = builder("[unknown]", &["a"]);
    let failure = host.permission("p", "").permission("p", "").start().await.unwrap_err();
    assert_eq!(
        Vec::from_iter(failure.faults().iter().map(HostStartupError::code)),
        ["duplicate_permission", "invalid_configuration"]
    );
    assert_eq!(journal(), "declare a, prepare a");
}

/// Takes the bearer token for the name of an issuer.
struct Credulous;

impl Authenticator for Credulous {
    async fn authenticate(
        &self,
        request: &AuthenticationRequest<'_>,
    ) -> Result<Option<Principal>, AuthenticationError> {
        match request.bearer_token() {
            Some("down") => Err(AuthenticationError::unavailable("down")),
            issuer => Ok(issuer.map(|issuer| Principal::new(issuer, "someone"))),
        }
    }
}

#[tokio::test]
async fn a_mounted_host_needs_an_authenticator_and_protects_its_routes() {
    let open = builder("", &[]).0.start().await.unwrap();
    assert_eq!(open.service().unwrap_err().faults()[0].code(), "authentication_required");

    let host = builder("", &[]).0.authenticator(Credulous).declare(|declare| {
        declare.protected_route("/private", async |caller, request| {
            assert!(caller.issuer() == "app" && !request.headers().contains_key("authorization"));
            Response::default()
        });
        declare.public_route("/public", async |_| Response::default());
        declare.health_check("broken", async || Err("why".into()));
    });
    let host = host.start().await.unwrap();
    for (path, token, status) in [
        ("/private", Some("app"), 200),
        ("/private", None, 401),
        ("/private", Some("local"), 401),
        ("/private", Some("down"), 503),
        ("/public", None, 200),
        ("/other", Some("app"), 404),
        ("/health/ready", None, 503),
    ] {
        let request = Request::get(path).header("host", "localhost");
        let request = token.into_iter().fold(request, |request, token| {
            request.header("authorization", format!("bearer {token}"))
        });
        let response =
            host.service().unwrap().call(request.body(Body::default()).unwrap()).await.unwrap();
        assert_eq!(response.status(), status, "{path} {token:?}");
    }
}

#[tokio::test]
async fn another_crate_brings_its_own_fault_codes_and_advice() {
    let host = |is_faulty: bool| {
        Host::builder(Config::parse("").unwrap()).declare(move |declare| {
            declare.report(Finding::advice("shadowed", diagnostics::Diagnostic::new("wider")));
            if is_faulty {
                let diagnostic = diagnostics::Diagnostic::new("no value passes");
                declare.fault(HostStartupError::custom("invalid_rule", Some("t"), diagnostic));
            }
        })
    };
    let started = host(false).start().await.unwrap();
    assert!(started.warnings().is_empty());
    assert_eq!(started.advice()[0].to_string(), "advice[shadowed]: wider");
    let failure = host(true).prepare().await.unwrap_err();
    assert_eq!(
        serde_json::json!([failure.faults(), failure.advice()]),
        serde_json::json!([
            [{ "code": "invalid_rule", "message": "no value passes", "tool": "t" }],
            [{ "code": "shadowed", "message": "wider" }],
        ])
    );
}

/// No signature says whether an `async fn` gives a future that may change threads.
#[tokio::test]
async fn a_host_can_be_run_on_a_task_of_its_own() {
    let start = || Host::builder(Config::parse("host.listen = '127.0.0.1:0'").unwrap()).start();
    let host = async || tokio::spawn(start()).await.unwrap().unwrap();
    let listening = tokio::spawn(host().await.bind()).await.unwrap().unwrap();
    tokio::spawn(listening.serve_until(async {})).await.unwrap();
    tokio::spawn(host().await.shutdown()).await.unwrap();
    assert_eq!(tokio::spawn(host().await.run_until(async { 1 })).await.unwrap(), Some(1));
    assert_eq!(tokio::spawn(host().await.run_beside(|_| async { 2 })).await.unwrap(), Some(2));
}
