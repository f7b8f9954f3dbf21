//! The log of a product's binary.

mod json;
mod outlet;
mod secret_fields;
mod stderr;
mod throttle;

use std::{
    fmt::{self, Write},
    sync::Arc,
};

use parking_lot::RwLock;
use platform_config::LogFormat;
use tracing::{Level, level_filters::LevelFilter};
use tracing_subscriber::{
    field::MakeExt,
    filter::{Targets, filter_fn},
    fmt::{FormatFields, format::debug_fn},
    prelude::*,
};

use crate::{Config, diagnostics::printable};
pub(crate) use outlet::Receipt;
use secret_fields::{REDACTED, SecretFields};
pub(crate) use stderr::{flush, is_stuck, with_receipt};
pub use throttle::{LogPermit, LogThrottle};

/// Libraries that log payloads, URLs or connection parameters at any level below `error`.
const CAPPED: [&str; 8] =
    ["rmcp", "hyper", "h2", "reqwest", "rustls", "sqlx", "jsonschema", "opentelemetry"];

/// Logs to standard error in the format that `[host]` sets, at the levels in `RUST_LOG` or else at `info`.
///
/// Fields with secret-shaped names are redacted, control characters are escaped, libraries that
/// log payloads are capped at `error`, and a panic is logged by its place and not its message,
/// which may quote an argument. Audit records are logged whatever `RUST_LOG` says, unless it names
/// `platform_audit`. Nothing happens if the process already has a `tracing` subscriber.
///
/// Logging does not wait for a reader. Up to 1 MiB of lines that standard error cannot take yet
/// are kept; any more are dropped, and counted in a later line.
pub fn init_logging_for(config: &Config) {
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
    let secret_fields =
        Arc::new(SecretFields { markers: config.secret_markers(), judged: RwLock::default() });
    let lines = tracing_subscriber::fmt::layer().with_writer(|| stderr::Line);
    let lines = match config.log_format() {
        LogFormat::Json => {
            let json = json::Json(secret_fields);
            lines.fmt_fields(json.clone()).event_format(json).boxed()
        }
        _ => lines.fmt_fields(as_text(secret_fields)).boxed(),
    };
    if tracing_subscriber::registry().with(lines).with(wanted).with(capped).try_init().is_ok() {
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
        }));
    }
}

fn as_text(secret_fields: Arc<SecretFields>) -> impl for<'w> FormatFields<'w> {
    let fields = debug_fn(move |writer, field, value| match field.name() {
        "message" => write!(Printable(writer), "{value:?}"),
        name if secret_fields.contains(name) => write!(writer, "{name}={REDACTED}"),
        name => write!(Printable(writer), "{name}={value:?}"),
    });
    fields.delimited(" ")
}

/// Escapes control characters on their way to a line.
struct Printable<W>(W);

impl<W: fmt::Write> fmt::Write for Printable<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.contains(char::is_control) {
            return self.0.write_str(&printable(text));
        }
        self.0.write_str(text)
    }
}
