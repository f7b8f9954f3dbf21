#![doc = include_str!("../README.md")]

mod collector;
mod metrics;
mod module;
mod options;
mod traces;

pub use module::TelemetryModule;

/// The one method whose target is a tool.
const TOOLS_CALL: &str = "tools/call";

/// The JSON-RPC code in an `error.type`, if that is what it holds.
fn rpc_code(error: Option<&str>) -> Option<&str> {
    error.filter(|error| error.parse::<i64>().is_ok())
}
