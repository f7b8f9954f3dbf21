//! Finds the servers in a client's file.

use std::path::{Path, PathBuf};

use platform_hosting::diagnostics::Diagnostic;
use serde_json::Value;

use super::spellings::respelt;
use crate::document;

/// Of Claude, Cursor and Gemini; of Zed; of Codex; and the rest of VS Code.
const PLACES: [&str; 7] = [
    "/mcpServers",
    "/context_servers",
    "/mcp_servers",
    "/servers",
    "/mcp/servers",
    "/mcp.servers",
    "/settings/mcp/servers",
];
/// A client's file in one of these is about the folder above.
const CLIENTS_FOLDERS: [&str; 5] = [".vscode", ".cursor", ".gemini", ".codex", ".zed"];
/// Below the home folder, these hold a user's own settings.
const SETTINGS_FOLDERS: [&str; 3] = [".config", "Library", "AppData"];

/// One server of the file.
pub(super) struct Listed {
    /// What messages call it.
    pub(super) written: String,
    /// With each key as Claude spells it.
    pub(super) server: Value,
    pub(super) workspace: Workspace,
}

/// The folder that the client would have open.
#[derive(Clone, PartialEq)]
pub(super) struct Workspace {
    pub(super) folder: PathBuf,
    /// The client runs the server there. Of a user's own settings, that is not known.
    pub(super) is_project: bool,
}

pub(super) fn servers(file: &Path) -> Result<Vec<Listed>, Diagnostic> {
    let whole = read(file)?;
    let is_geminis = file.parent().is_some_and(|folder| folder.ends_with(".gemini"));
    let workspace = Workspace::around(file);
    let mut servers: Vec<Listed> = Vec::new();
    for listed in PLACES.into_iter().filter_map(|place| whole.pointer(place)?.as_object()) {
        for (name, server) in listed {
            let mut server = respelt(server, is_geminis);
            let lists =
                |key: &str| Some(whole["mcp"][key].as_array()?.contains(&name.as_str().into()));
            if server.is_object()
                && (lists("allowed") == Some(false) || lists("excluded") == Some(true))
            {
                server["disabled"] = true.into();
            }
            match servers.iter().find(|other| other.written == *name) {
                Some(other) if other.server == server => {}
                Some(_) => {
                    let twice =
                        format!("{} has two different servers called `{name}`", file.display());
                    return Err(Diagnostic::new(twice).help("keep one of the two"));
                }
                None => servers.push(Listed {
                    written: name.clone(),
                    server,
                    workspace: workspace.clone(),
                }),
            }
        }
    }
    for (folder, project) in whole["projects"].as_object().into_iter().flatten() {
        add_those_of_project(Path::new(folder), project, &mut servers);
    }
    if servers.is_empty() {
        return Err(Diagnostic::new(format!("{} lists no server", file.display())).help(
            "give a client's file that has `mcpServers`, `servers`, `context_servers` or `mcp_servers`",
        ));
    }
    Ok(servers)
}

/// Claude Code keeps a project's own servers in the user's file.
fn add_those_of_project(folder: &Path, project: &Value, servers: &mut Vec<Listed>) {
    for (name, server) in project["mcpServers"].as_object().into_iter().flatten() {
        let mut server = respelt(server, false);
        let disabled = project["disabledMcpServers"].as_array();
        if disabled.is_some_and(|names| names.contains(&name.as_str().into())) && server.is_object()
        {
            server["disabled"] = true.into();
        }
        let rival = servers.iter().find(|other| other.written == *name);
        let written = match rival {
            Some(rival) if rival.server == server && server["url"].is_string() => continue,
            Some(_) => format!("{name} in {}", folder.file_name().unwrap_or_default().display()),
            None => name.clone(),
        };
        let workspace = Workspace { folder: folder.to_owned(), is_project: true };
        servers.push(Listed { written, server, workspace });
    }
}

impl Workspace {
    pub(super) fn around(file: &Path) -> Self {
        let mut folder = document::folder_of(file);
        if CLIENTS_FOLDERS.iter().any(|own| folder.ends_with(own)) {
            folder.pop();
        }
        let is_users = std::env::home_dir().is_some_and(|home| {
            folder == home || SETTINGS_FOLDERS.iter().any(|own| folder.starts_with(home.join(own)))
        });
        Self { folder, is_project: !is_users }
    }
}

/// No error has an excerpt, which could show a credential.
fn read(file: &Path) -> Result<Value, Diagnostic> {
    if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        let source = document::read(file)?;
        return toml::from_str(source.text()).map_err(|error| {
            let before = source.text().get(..error.span().unwrap_or_default().start);
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            Diagnostic::new(format!("{}:{line}: {}", file.display(), error.message()))
                .help("mend the TOML there")
        });
    }
    document::read_json(file).map_err(|problem| match problem.location() {
        Some(at) => {
            Diagnostic::new(format!("{at}: {}", problem.message())).help("mend the JSON there")
        }
        None => problem,
    })
}
