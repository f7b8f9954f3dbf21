//! The log of a product's binary.

use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{
    field::MakeExt,
    filter::{Targets, filter_fn},
    fmt::format::debug_fn,
    prelude::*,
};

use crate::{SecretMarkers, ValueShape, diagnostics::printable};

/// Libraries that log payloads, URLs or connection parameters at any level below `error`.
const CAPPED: [&str; 7] = ["rmcp", "hyper", "h2", "reqwest", "rustls", "sqlx", "jsonschema"];

/// Logs to standard error, at the levels in `RUST_LOG` or else at `info`.
///
/// Fields with secret-shaped names are redacted, control characters are escaped, libraries that
/// log payloads are capped at `error`, and a panic is logged by its place and not its message,
/// which may quote an argument. Audit records are logged whatever `RUST_LOG` says, unless it names
/// `platform_audit`. Nothing happens if the process already has a `tracing` subscriber.
pub fn init_logging(markers: SecretMarkers) {
    let wanted = std::env::var("RUST_LOG").ok().filter(|levels| !levels.is_empty());
    let wanted = wanted.and_then(|levels| levels.parse::<Targets>().ok());
    let mut wanted = wanted.unwrap_or_else(|| Targets::new().with_default(Level::INFO));
    if !wanted.iter().any(|(target, _)| target == "platform_audit") {
        let level = wanted.default_level().unwrap_or(LevelFilter::INFO).max(LevelFilter::INFO);
        wanted = wanted.with_target("platform_audit", level);
    }
    let capped = filter_fn(|event| {
        // That module reports each caller who leaves as an error.
        *event.level() == Level::ERROR && event.target() != "rmcp::service"
            || !CAPPED.iter().any(|name| event.target().starts_with(name))
    });
    let fields = debug_fn(move |writer, field, value| match field.name() {
        "message" => writer.write_str(&printable(&format!("{value:?}"))),
        name if markers.is_secret(name, ValueShape::Text) => write!(writer, "{name}=[redacted]"),
        name => write!(writer, "{name}={}", printable(&format!("{value:?}"))),
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .fmt_fields(fields.delimited(" "));
    if tracing_subscriber::registry().with(lines).with(wanted).with(capped).try_init().is_ok() {
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
        }));
    }
}
