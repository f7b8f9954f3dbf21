use platform_hosting::{Host, LogFormat, Principal};
use platform_mcp::McpHandle;
use serde_json::json;

use crate::{
    Cli,
    output::{Outcome, print, tell, tell_findings},
};

pub(crate) async fn run(
    mut cli: Cli,
    stdio: bool,
    listen: Option<String>,
    watch: bool,
    view: Option<String>,
) -> Outcome {
    if let Some(name) = &view {
        cli.mcp = cli.mcp.only_view(name);
    }
    let hung_up = listen_for_hangup();
    let name = cli.name.clone();
    let mut config = cli.config()?;
    if let Some(address) = listen {
        config = config.listen(address);
    }
    let log_format = config.log_format();
    let console = console_of(&cli);
    let (host, mcp) = cli.into_host(config);
    let host = if stdio { host.without_http() } else { host };
    let mut host = host.start().await?.reload_on_hangup();
    if watch {
        host = host.reload_on_change();
    }
    if hung_up() {
        let reloader = host.reloader();
        tokio::spawn(async move { reloader.reload().await });
    }
    report(&host, why_the_list_is_empty(&host, &mcp, stdio).await, log_format);
    let serving = async {
        if stdio {
            mcp.serve_stdio(host).await.map_err(|error| error.to_string().into())
        } else {
            serve_http(host, &mcp, &name, view.as_deref(), console).await
        }
    };
    tokio::select! {
        outcome = serving => outcome,
        never = platform_process::reap_orphans() => match never {},
    }
}

/// SIGHUP must not end a server that is still starting. What this gives tells whether one has come.
#[cfg(unix)]
fn listen_for_hangup() -> impl FnOnce() -> bool {
    use std::task::{Context, Waker};

    use tokio::signal::unix::{SignalKind, signal};

    let mut hangups = signal(SignalKind::hangup()).expect("SIGHUP can always be handled");
    move || hangups.poll_recv(&mut Context::from_waker(Waker::noop())).is_ready()
}

#[cfg(not(unix))]
fn listen_for_hangup() -> impl FnOnce() -> bool {
    || false
}

/// Gives the console's URL from the host's.
#[cfg(feature = "console")]
fn console_of(cli: &Cli) -> impl Fn(&str) -> Option<String> + use<> {
    let link = cli.console.link();
    move |host_url| link.url(host_url)
}

#[cfg(not(feature = "console"))]
fn console_of(_: &Cli) -> impl Fn(&str) -> Option<String> + use<> {
    |_| None
}

async fn serve_http(
    host: Host,
    mcp: &McpHandle,
    name: &str,
    only_view: Option<&str>,
    console: impl Fn(&str) -> Option<String>,
) -> Outcome {
    let needs_key = host.authenticates();
    let listening = host.bind().await?;
    let url = format!("{}/mcp", listening.url());
    let console = console(&listening.url()).map(|url| format!("Console at {url}\n"));
    let mut served = super::exposed_in_words(&mcp.catalogue());
    let mut views = String::new();
    match (only_view, mcp.review()) {
        (Some(name), _) => served = format!("the view `{name}`"),
        (None, Some(review)) => {
            views.extend(review.views().map(|view| {
                format!("View `{}` at {}{}\n", view.name(), listening.url(), view.path())
            }));
        }
        (None, None) => {}
    }
    // A server whose output nobody reads still serves.
    let _ = print(format_args!(
        "Serving {served} at {url}\n{views}Listening on {}\n{}\n{}",
        listening.local_addr(),
        console.unwrap_or_default(),
        how_to_connect(name, &url, needs_key),
    ));
    listening.serve().await;
    Ok(())
}

fn how_to_connect(name: &str, url: &str, needs_key: bool) -> String {
    let mut flag = "";
    let mut cursor = json!({});
    if needs_key {
        flag = " --header \"Authorization: Bearer KEY\"";
        cursor["headers"] = json!({ "Authorization": "Bearer KEY" });
    }
    cursor["url"] = url.into();
    let mut vs_code = cursor.clone();
    vs_code["name"] = name.into();
    vs_code["type"] = "http".into();
    let mut lines = vec![
        format!("  Claude Code  claude mcp add --transport http {name} {url}{flag}"),
        format!("  VS Code      code --add-mcp '{vs_code}'"),
        format!(
            "  Cursor       in .cursor/mcp.json: {}",
            json!({ "mcpServers": { name: cursor } })
        ),
    ];
    if needs_key {
        lines.push("\nA client that signs in with OAuth leaves out the header.".to_owned());
    }
    lines.join("\n")
}

/// Whatever reads a JSON log gets these as lines of it.
fn report(host: &Host, empty_list: Option<String>, log_format: LogFormat) {
    if log_format == LogFormat::Text {
        tell_findings(host.advice());
        tell_findings(host.warnings());
        if let Some(why) = empty_list {
            tell(format_args!("warning: {why}"));
        }
        return;
    }
    for advice in host.advice() {
        tracing::info!(code = advice.code(), "{}", advice.diagnostic().message());
    }
    for warning in host.warnings() {
        tracing::warn!(code = warning.code(), "{}", warning.diagnostic().message());
    }
    if let Some(why) = empty_list {
        tracing::warn!("{why}");
    }
}

/// An empty list is the commonest surprise of a server that offers nothing by default.
async fn why_the_list_is_empty(host: &Host, mcp: &McpHandle, stdio: bool) -> Option<String> {
    let caller = if stdio { Principal::local() } else { Principal::anonymous() };
    if mcp.catalogue().all().next().is_none() {
        return Some("no tool is exposed; list the ones to offer in `[mcp] exposed`".to_owned());
    }
    let is_empty = (stdio || !host.authenticates())
        && mcp.review()?.list(&caller).await.is_ok_and(|tools| tools.is_empty());
    let issuer = caller.issuer();
    is_empty.then(|| format!("clients will see no tool; add a grant with issuer = \"{issuer}\""))
}
