use platform_hosting::{Host, Principal};
use platform_mcp::McpHandle;
use serde_json::json;

use crate::{
    Cli,
    output::{Outcome, counted, print, tell, tell_warnings},
};

pub(super) async fn run(cli: Cli, stdio: bool, listen: Option<String>) -> Outcome {
    let (name, config) = (cli.name.clone(), cli.config()?);
    let (host, mcp) =
        cli.into_host(listen.into_iter().fold(config, |config, address| config.listen(address)));
    let host = host.start().await?;
    tell_warnings(host.warnings());
    warn_of_empty_list(&host, &mcp, stdio).await;
    if stdio {
        return mcp.serve_stdio(host).await.map_err(|error| error.to_string().into());
    }

    let (mut flag, mut cursor) = ("", json!({}));
    if host.authenticates() {
        (flag, cursor) = (
            " --header \"Authorization: Bearer KEY\"",
            json!({ "headers": { "Authorization": "Bearer KEY" } }),
        );
    }
    let listening = host.bind().await?;
    let url = format!("{}/mcp", listening.url());
    cursor["url"] = url.clone().into();
    let mut vs_code = cursor.clone();
    (vs_code["name"], vs_code["type"]) = (name.clone().into(), "http".into());
    let banner = [
        format!("Serving {} at {url}", counted(mcp.catalogue().len(), "tool")),
        format!("Listening on {}\n", listening.local_addr()),
        format!("  Claude Code  claude mcp add --transport http {name} {url}{flag}"),
        format!("  VS Code      code --add-mcp '{vs_code}'"),
        format!(
            "  Cursor       in .cursor/mcp.json: {}",
            json!({ "mcpServers": { name: cursor } })
        ),
    ];
    // A server whose output nobody reads still serves.
    let _ = print(banner.join("\n"));
    listening.serve().await;
    Ok(())
}

/// An empty list is the commonest surprise of a server that offers nothing by default.
async fn warn_of_empty_list(host: &Host, mcp: &McpHandle, stdio: bool) {
    let caller = if stdio { Principal::local() } else { Principal::anonymous() };
    if mcp.catalogue().is_empty() {
        tell("warning: no tool is exposed; list the ones to offer in `[mcp] exposed`");
    } else if (stdio || !host.authenticates())
        && mcp.list(&caller).await.is_ok_and(|tools| tools.is_empty())
    {
        tell(format_args!(
            "warning: clients will see no tool; add a grant with issuer = \"{}\"",
            caller.issuer()
        ));
    }
}
