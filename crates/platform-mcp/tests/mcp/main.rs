//! The crate as its user sees it.

mod errors;
mod exposure;
mod pipeline;
mod questions;
mod reloads;
mod rules;
mod schemas;
mod secrets;
mod startup;

use platform_hosting::{Config, Host, HostBuilder};
use platform_mcp::{McpHandle, McpModule, Tool, ToolBuilder, ToolTable};

fn tool(name: &str) -> ToolBuilder {
    Tool::builder(name, "A tool").permission("use")
}

/// A host whose tool `t` is exposed and granted to `local`.
fn host(t: Tool) -> (HostBuilder, McpHandle) {
    let config =
        "mcp.exposed = ['t']\n[[permissions.grants]]\nissuer = 'local'\npermissions = ['use']";
    let module = McpModule::new().producer(ToolTable::new("tests").tool(t));
    let handle = module.handle();
    (Host::builder(Config::parse(config).unwrap()).permission("use", "Use").module(module), handle)
}
