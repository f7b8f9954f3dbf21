//! The host's own checks, once every module has declared.

use platform_config::Findings;
use serde_json::Value;

use crate::{
    Config, Finding, HostStartupError,
    diagnostics::{Diagnostic, Location},
    module::{Registries, changed_keys},
    options::HostSettings,
    restart_required,
    urls::{is_loopback, web_url},
    web::Route,
};

pub(super) fn sections(config: &Config, registries: &Registries, findings: &mut Findings) {
    let known: Vec<&str> = registries.sections.keys().map(String::as_str).collect();
    for name in config.section_names().filter(|name| !known.contains(name)) {
        let at = config.source().root().child(name);
        at.conceal();
        findings.fault(HostStartupError::invalid_configuration(
            Diagnostic::new(format!("unknown section `{name}`"))
                .at(at.key())
                .suggest(name, known.iter().copied())
                .help(format!("this product reads the sections {}", known.join(", "))),
        ));
    }
}

/// Refuses a change of what the process has read once, from `[host]`.
pub(super) fn same_process(
    config: &Config,
    settings: &HostSettings,
    first: &HostSettings,
    first_values: &Value,
    findings: &mut Findings,
) {
    let at = config.source().root().child("host");
    let values = config.values_of("host");
    let mut changed = Vec::new();
    for key in ["state_key", "previous_state_keys", "log_format", "secret_markers"] {
        changed.extend(changed_keys(&first_values[key], &values[key], at.child(key)));
    }
    if settings.listen != first.listen {
        changed.push(at.child("listen"));
    }
    if settings.has_tls != first.has_tls {
        changed.push(at.child("tls"));
    }
    for key in changed {
        findings.certain_fault(restart_required(key));
    }
}

pub(super) fn reach(
    settings: &HostSettings,
    registries: &Registries,
    has_durable_sink: bool,
    findings: &mut Findings,
) {
    let Some((cause, at)) = &settings.reachable else { return };
    let needs = |what: &str, help: &str| {
        let needed = Diagnostic::new(format!("{cause} needs {what}")).help(help);
        match at {
            Some(at) => needed.at(at.clone()),
            None => needed,
        }
    };
    if registries.authenticators.is_empty() {
        let help = "add `[[identity.api_keys]]` (see `key new`) or `[[identity.issuers]]`, or stay on loopback";
        findings.certain_fault(HostStartupError::authentication_required(needs(
            "an authenticator",
            help,
        )));
    }
    if !has_durable_sink {
        let help = "set `[audit] store` to a file or a PostgreSQL URL, or stay on loopback";
        findings.certain_fault(HostStartupError::durable_audit_required(needs(
            "a durable audit sink",
            help,
        )));
    }
}

/// `known` is `None` if some authenticator does not name its issuers.
pub(super) fn required_issuers(
    required: &[(String, Location)],
    known: Option<&[String]>,
    findings: &mut Findings,
) {
    let Some(known) = known else { return };
    for (name, at) in required.iter().filter(|(name, _)| !known.contains(name)) {
        findings.fault(HostStartupError::invalid_configuration(
            Diagnostic::new(format!("no issuer is called `{name}`"))
                .at(at.clone())
                .suggest(name, known.iter().map(String::as_str))
                .help("give the `name` of an entry of `[[identity.issuers]]`"),
        ));
    }
}

pub(super) fn public_url(
    config: &Config,
    settings: &HostSettings,
    registries: &Registries,
    findings: &mut Findings,
) {
    let Some(url) = settings.public_url.as_deref().and_then(web_url) else { return };
    let mut doubt = |message: String, help: String| {
        let at = config.source().root().join("/host/public_url");
        findings.report(Finding::warning(
            "doubtful_public_url",
            Diagnostic::new(message).at(at).help(help),
        ));
    };
    let is_plain = url.scheme_str() == Some("http");
    if is_plain && settings.has_tls {
        doubt(
            "`public_url` is not HTTPS, and the listener serves nothing else".into(),
            "begin it with https://".into(),
        );
    } else if is_plain && !url.host().is_some_and(is_loopback) {
        doubt(
            "`public_url` is not HTTPS, so credentials cross the network in the clear".into(),
            "set `[host] tls`, or put a TLS proxy in front, and give that URL".into(),
        );
    }
    let protected = registries
        .routes
        .iter()
        .filter(|(_, route)| matches!(route, Route::Protected { .. } | Route::Reserved));
    for (path, _) in protected.filter(|(path, _)| url.path().ends_with(*path) && *path != "/") {
        doubt(
            format!("`public_url` ends in `{path}`, so clients would have to use `{path}{path}`"),
            format!("leave `{path}` off"),
        );
    }
}
