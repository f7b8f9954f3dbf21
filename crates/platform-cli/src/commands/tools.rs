use serde_json::json;

use crate::{
    Cli,
    arguments::Format,
    output::{Outcome, for_terminal, print, tell},
};

pub(super) async fn run(cli: Cli, format: Format) -> Outcome {
    let config = cli.config()?;
    let (host, mcp) = cli.into_host(config.clone());
    let host = host.prepare().await?;
    let catalogue = mcp.catalogue();
    let tools = Vec::from_iter(catalogue.iter());
    super::require_every_tool(&host, &config.section("mcp")?, &catalogue)?;
    if format == Format::Json {
        return print(format_args!("{:#}", json!({ "tools": tools })));
    }
    if tools.is_empty() {
        tell("No tool is exposed. List the ones to offer in `[mcp] exposed`.");
    }
    let names = tools.iter().map(|tool| tool.name().as_str().len()).max().unwrap_or(0);
    let permissions = tools.iter().map(|tool| tool.permission().as_str().len()).max().unwrap_or(0);
    tools.iter().try_for_each(|tool| {
        let summary = for_terminal(tool.description().trim().lines().next().unwrap_or_default());
        print(format_args!(
            "{:names$}  {:permissions$}  {summary}",
            tool.name(),
            tool.permission().as_str()
        ))
    })
}
