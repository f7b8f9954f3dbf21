//! The `[telemetry]` section, and the `OTEL_*` variables that OpenTelemetry's SDK does not read.

use std::{net::SocketAddr, time::Duration};

use opentelemetry_otlp::Protocol;
use platform_hosting::{
    FilesRead, Finding, Protection, Section,
    diagnostics::{Diagnostic, causes},
};
use platform_outbound::Tls;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

const TRACES_PATH: &str = "/v1/traces";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Metrics and traces. The usual `OTEL_*` variables count only where this section is written, and it may be empty.
///
/// | Variable | Sets |
/// |---|---|
/// | `OTEL_EXPORTER_OTLP_ENDPOINT` | The collector, unless `otlp` does |
/// | `OTEL_EXPORTER_OTLP_PROTOCOL` | `http/protobuf`, which is the default, or `http/json`. `grpc` is a fault |
/// | `OTEL_EXPORTER_OTLP_HEADERS`, `_COMPRESSION`, `_TIMEOUT` | Credentials, `gzip`, and milliseconds |
/// | `OTEL_EXPORTER_OTLP_CERTIFICATE`, `_CLIENT_CERTIFICATE`, `_CLIENT_KEY` | PEM files for TLS |
/// | `OTEL_SERVICE_NAME`, `OTEL_RESOURCE_ATTRIBUTES` | The service |
/// | `OTEL_TRACES_SAMPLER`, `OTEL_TRACES_SAMPLER_ARG` | Sampling. By default a client's choice is followed, and all else is kept |
/// | `OTEL_BSP_*` | The queue of spans. No call waits for the collector: spans beyond the queue are dropped |
/// | `OTEL_SDK_DISABLED=true`, `OTEL_TRACES_EXPORTER=none` | No traces |
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TelemetryOptions {
    /// The address on which `serve` offers /metrics to Prometheus, such as "127.0.0.1:9464". It asks for no
    /// credential and has no TLS, so keep it from clients.
    pub(crate) metrics: Option<String>,
    /// The collector that traces go to by OTLP over HTTP, such as "http://collector:4318".
    pub(crate) otlp: Option<String>,
}

pub(crate) fn metrics_address(
    section: &Section<TelemetryOptions>,
) -> Result<Option<SocketAddr>, Diagnostic> {
    section.metrics.as_deref().map(str::parse).transpose().map_err(|_| {
        Diagnostic::new("`telemetry.metrics` is not an IP address with a port")
            .at(section.location().child("metrics"))
            .help(
                "write \"127.0.0.1:9464\", or \"0.0.0.0:9464\" if Prometheus is on another machine",
            )
    })
}

/// Where traces go, and how.
pub(crate) struct Destination {
    pub(crate) url: Url,
    pub(crate) protocol: Protocol,
    pub(crate) timeout: Duration,
    pub(crate) tls: Tls,
}

impl Destination {
    pub(crate) fn read(section: &Section<TelemetryOptions>) -> Result<Option<Self>, Diagnostic> {
        let is =
            |name, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return Ok(None);
        }
        let url = match (&section.otlp, Setting::of("ENDPOINT")) {
            (Some(base), _) => url("`telemetry.otlp`", base, TRACES_PATH)
                .map_err(|fault| fault.at(section.location().child("otlp")))?,
            // The variable for traces alone is the whole URL.
            (None, Some(Setting { name, value })) if name.contains("TRACES") => {
                url(&name, &value, "")?
            }
            (None, Some(Setting { name, value })) => url(&name, &value, TRACES_PATH)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { url, protocol: protocol()?, timeout: timeout(), tls: tls()? }))
    }
}

/// For a configuration with no `[telemetry]`.
pub(crate) fn advice_on_variables() -> Option<Finding> {
    let Setting { name, .. } = Setting::of("ENDPOINT")?;
    let unused = Diagnostic::new(format!("{name} is set, and no traces are sent"))
        .help("add a `[telemetry]` section to send them; it may be empty");
    Some(Finding::advice("unused_variable", unused))
}

/// A variable of the OTLP exporter.
struct Setting {
    name: String,
    value: String,
}

impl Setting {
    /// The one for traces goes before the one for every signal.
    fn of(suffix: &str) -> Option<Self> {
        ["OTEL_EXPORTER_OTLP_TRACES", "OTEL_EXPORTER_OTLP"].into_iter().find_map(|prefix| {
            let name = format!("{prefix}_{suffix}");
            Some(Self { value: variable(&name)?, name })
        })
    }

    fn file(&self) -> Result<String, Diagnostic> {
        std::fs::read_to_string(&self.value).map_err(|error| self.unusable(&error))
    }

    fn unusable(&self, error: &dyn std::error::Error) -> Diagnostic {
        Diagnostic::new(format!("the file in {} cannot be used: {}", self.name, causes(error)))
            .help("give the path of a PEM file")
    }
}

/// To OpenTelemetry an empty variable is an unset one.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `text`, made to end in `path`. A fault does not quote it, since it may hold a password.
fn url(what: &str, text: &str, path: &str) -> Result<Url, Diagnostic> {
    let parsed = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url = parsed.ok_or_else(|| {
        Diagnostic::new(format!("{what} is not an http or https URL"))
            .help("give the collector's port for OTLP over HTTP, such as \"http://collector:4318\"")
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(Diagnostic::new(format!("{what} holds a user or a password"))
            .help("send credentials with OTEL_EXPORTER_OTLP_HEADERS"));
    }
    let base = url.path().trim_end_matches('/');
    if !path.is_empty() {
        url.set_path(&format!("{}{path}", base.trim_end_matches(path)));
    }
    Ok(url)
}

fn protocol() -> Result<Protocol, Diagnostic> {
    let Some(Setting { name, value }) = Setting::of("PROTOCOL") else {
        return Ok(Protocol::HttpBinary);
    };
    match &*value.to_ascii_lowercase() {
        "http/protobuf" => Ok(Protocol::HttpBinary),
        "http/json" => Ok(Protocol::HttpJson),
        _ => Err(Diagnostic::new(format!("{name} is `{value}`, and traces go over HTTP only"))
            .help("set it to http/protobuf or http/json, and use the collector's port 4318")),
    }
}

fn timeout() -> Duration {
    let millis = Setting::of("TIMEOUT").and_then(|setting| setting.value.parse().ok());
    millis.filter(|millis| *millis > 0).map_or(DEFAULT_TIMEOUT, Duration::from_millis)
}

/// Keeps the programs that the gate starts from the files of its connection to a collector.
pub(crate) fn protect_files(files: &FilesRead) {
    for (name, protection) in [
        ("CERTIFICATE", Protection::ReadOnly),
        ("CLIENT_CERTIFICATE", Protection::ReadOnly),
        ("CLIENT_KEY", Protection::Secret),
    ] {
        if let Some(setting) = Setting::of(name) {
            files.protect(setting.value.as_ref(), protection);
        }
    }
}

fn tls() -> Result<Tls, Diagnostic> {
    let mut tls = Tls::new();
    if let Some(authority) = Setting::of("CERTIFICATE") {
        tls = tls.authorities(&authority.file()?).map_err(|error| authority.unusable(&error))?;
    }
    match (Setting::of("CLIENT_CERTIFICATE"), Setting::of("CLIENT_KEY")) {
        (Some(chain), Some(key)) => {
            tls.identity(&chain.file()?, &key.file()?).map_err(|error| chain.unusable(&error))
        }
        (Some(alone), None) | (None, Some(alone)) => {
            Err(Diagnostic::new(format!("{} is set alone", alone.name))
                .help("set both the client's certificate and its key"))
        }
        (None, None) => Ok(tls),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_for_traces_is_added_once() {
        for (written, whole) in [
            ("http://collector:4318", "http://collector:4318/v1/traces"),
            ("https://collector/otlp/?a=1", "https://collector/otlp/v1/traces?a=1"),
            ("http://collector/v1/traces/", "http://collector/v1/traces"),
        ] {
            assert_eq!(url("it", written, TRACES_PATH).unwrap().as_str(), whole);
        }
        assert_eq!(url("it", "http://collector/in/", "").unwrap().path(), "/in/");
    }
}
