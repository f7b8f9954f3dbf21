use platform_hosting::diagnostics::closest;
use platform_mcp_manifest::ManifestServer;
use platform_upstream::Pin;

use super::sign_in;
use crate::{
    Cli,
    files::write,
    output::{Failure, Outcome, counted, for_terminal, print, tell, tell_findings},
};

pub(crate) async fn run(cli: Cli, only: Option<String>, redirect_port: u16) -> Outcome {
    let config = cli.config()?;
    let servers = cli.servers.clone();
    // Faults matter only if they are in the way. A pin that is missing or stale is one that is not.
    let checked = cli.into_host(config).0.prepare().await;
    let all = servers.all();
    let is_chosen =
        |server: &&ManifestServer| only.as_ref().is_none_or(|only| server.name() == only);
    let chosen = Vec::from_iter(all.iter().filter(is_chosen));
    if chosen.is_empty() {
        // It may be in a manifest that cannot be read.
        if let Err(failure) = checked {
            drop(Failure::from(failure));
        }
        return Err(none_chosen(only.as_deref(), &all).into());
    }
    if chosen.iter().any(|server| !server.is_reachable()) {
        match checked {
            Ok(host) => tell_findings(&[host.warnings(), host.advice()].concat()),
            Err(failure) => drop(Failure::from(failure)),
        }
    }
    let mut verdict = Ok(());
    for server in chosen {
        match pin(server, redirect_port).await {
            Err(Failure::Error(why)) => {
                tell(for_terminal(&format!(
                    "error: server `{}` is not pinned: {why}",
                    server.name()
                )));
                verdict = Err(Failure::Reported);
            }
            other => other?,
        }
    }
    verdict
}

/// Such as "13 tools, 2 templates and 1 prompt".
pub(super) fn contents_in_words(pin: &Pin) -> String {
    listed(
        pin.kinds().into_iter().map(|kind| counted(pin.all(kind).count(), kind.as_str())).collect(),
    )
}

pub(super) fn listed(mut parts: Vec<String>) -> String {
    let last = parts.pop().unwrap_or_default();
    if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) }
}

fn none_chosen(only: Option<&str>, all: &[ManifestServer]) -> String {
    let Some(name) = only else { return "no manifest has `servers`".to_owned() };
    let meant = closest(name, all.iter().map(ManifestServer::name));
    let suggestion = meant.map(|meant| format!(" Did you mean `{meant}`?")).unwrap_or_default();
    format!("no server is called `{name}`.{suggestion}")
}

async fn pin(server: &ManifestServer, redirect_port: u16) -> Outcome {
    let pin = sign_in::fetch_pin(server, redirect_port).await.map_err(|error| error.to_string())?;
    let none = Pin::default();
    let earlier = server.pin().unwrap_or(&none);
    let pin = pin.ordered_as(earlier);
    let file = server.pinned_file();
    write(file, &pin.to_text())?;
    let changes = pin.changes_since(earlier);
    print(for_terminal(&format!(
        "Pinned {} of `{}` in {}{}",
        contents_in_words(&pin),
        server.name(),
        file.display(),
        if changes.is_empty() { ", with no change" } else { "" }
    )))?;
    for flaw in pin.flaws() {
        tell(for_terminal(&format!("warning: server `{}`: {flaw}", server.name())));
    }
    for change in changes {
        print(format_args!("  {}", change.summary()))?;
        for detail in change.details() {
            print(format_args!("    {detail}"))?;
        }
    }
    Ok(())
}
