//! One module for each command.

mod access;
pub(crate) mod approvals;
#[cfg(feature = "audit")]
pub(crate) mod audit;
mod call;
mod check;
mod completions;
mod dry_run;
#[cfg(feature = "manifest")]
pub(crate) mod import;
mod init;
#[cfg(feature = "identity")]
pub(crate) mod key;
mod lock;
#[cfg(feature = "servers")]
mod pin;
mod schema;
mod serve;
mod test;
mod tools;

use platform_mcp::{McpHandle, McpOptions, Review, ToolCatalogue, ToolKind};

use crate::{
    Cli,
    arguments::Command,
    output::{Failure, Outcome, counted, tell_findings},
};

pub(crate) async fn run(cli: Cli, command: Command) -> Outcome {
    match command {
        Command::Init { dir } => init::run(&cli, dir),
        Command::Check { format, deny_warnings } => check::run(cli, format, deny_warnings).await,
        Command::Serve { stdio, listen } => serve::run(cli, stdio, listen).await,
        Command::Tools { all, caller, format } => {
            tools::run(cli, all, caller.described(), format).await
        }
        Command::Access { format } => access::run(cli, format).await,
        Command::Test { files, format } => test::run(cli, &files, format).await,
        Command::Call { name, json, dry_run, caller, format } => {
            match (dry_run, caller.described()) {
                (true, caller) => {
                    dry_run::run(cli, &name, call::arguments(json)?, caller, format).await
                }
                (false, None) => call::run(cli, &name, call::arguments(json)?, format).await,
                (false, Some(_)) => Err(Failure::Usage(
                    "`--as` needs `--dry-run`: nobody acts under another's name".to_owned(),
                )),
            }
        }
        #[cfg(feature = "manifest")]
        Command::Import(arguments) => import::run(&cli, arguments).await,
        #[cfg(feature = "servers")]
        Command::Pin { server } => pin::run(cli, server).await,
        Command::Approvals(command) => approvals::run(cli, command).await,
        Command::Lock => lock::run(cli).await,
        #[cfg(feature = "identity")]
        Command::Key(command) => key::run(&cli, command),
        #[cfg(feature = "audit")]
        Command::Audit(command) => audit::run(&cli, command).await,
        Command::Schema { file } => schema::run(cli, file),
        Command::Completions { shell } => completions::run(&cli, shell),
    }
}

/// Runs the checks, and starts nothing.
async fn reviewed(cli: Cli) -> Result<(Review, McpHandle), Failure> {
    let config = cli.config()?;
    let (host, mcp) = cli.into_host(config.clone());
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
