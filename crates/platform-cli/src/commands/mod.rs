//! One module for each command.

pub(crate) mod access;
pub(crate) mod approvals;
#[cfg(feature = "audit")]
pub(crate) mod audit;
pub(crate) mod call;
pub(crate) mod callers;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod dry_run;
pub(crate) mod explain;
#[cfg(feature = "manifest")]
pub(crate) mod import;
pub(crate) mod init;
#[cfg(feature = "identity")]
pub(crate) mod key;
pub(crate) mod lock;
#[cfg(feature = "servers")]
pub(crate) mod pin;
pub(crate) mod schema;
pub(crate) mod serve;
#[cfg(feature = "servers")]
mod sign_in;
pub(crate) mod test;
pub(crate) mod tools;

use platform_mcp::{McpHandle, McpOptions, Review, ToolCatalogue, ToolKind};

use crate::{
    Cli,
    output::{Failure, counted, tell_findings},
};
pub(crate) use schema::SchemaOf;

/// Runs the checks, and starts nothing. No certificate bears on who may call what, so none is read.
async fn reviewed(cli: Cli) -> Result<(Review, McpHandle), Failure> {
    let config = cli.config()?;
    let (host, mcp) = cli.into_host(config.clone().without("host", "tls"));
    let host = host.prepare().await?;
    let review = mcp.review().expect("a host that has passed its checks has one");
    // A manifest whose path waits for a variable passes the checks unread, and its tools are missing.
    let options = config.without("mcp", "limits").section::<McpOptions>("mcp")?;
    let mut exposed = ToolKind::ALL
        .iter()
        .flat_map(|kind| options.exposed_of(*kind).map(|name| kind.qualify(name)));
    if let Some(missing) = exposed.find(|name| review.catalogue().get(name).is_none()) {
        tell_findings(host.warnings());
        return Err(format!("tool `{missing}` cannot be read while a variable is unset").into());
    }
    Ok((review, mcp))
}

/// Such as "2 tools", or "2 tools, 1 resource".
fn exposed_in_words(catalogue: &ToolCatalogue) -> String {
    let mut counts = Vec::new();
    for &kind in ToolKind::ALL {
        let count = catalogue.all().filter(|one| one.kind() == kind).count();
        if count > 0 || kind == ToolKind::Tool {
            counts.push(counted(count, kind.as_str()));
        }
    }
    counts.join(", ")
}
