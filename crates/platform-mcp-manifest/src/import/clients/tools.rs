//! An entry for each pinned tool that can pass the startup checks.

use std::collections::BTreeSet;

use platform_hosting::{SecretMarkers, diagnostics::Location};
use serde_json::{Map, Value, json};

use super::{
    ImportedTool, LeftOut, ServerImport,
    options::{Pinned, unique},
};
use crate::{
    action::mcp::parameters_of,
    format::ToolEntry,
    import::screen::omit_secrets,
    parameters::{self, schema},
};

const LONGEST_NAME: usize = 60;

/// The tools, and the permissions that they need.
pub(super) fn draft(
    servers: &[Pinned],
    import: &ServerImport,
    left_out: &mut Vec<LeftOut>,
) -> (Vec<ImportedTool>, Map<String, Value>) {
    let mut tools = Vec::new();
    let mut permissions = Map::new();
    let mut taken = BTreeSet::new();
    for Pinned { drafted, pin } in servers {
        let server = &drafted.name;
        for (upstream, definition) in pin.tools() {
            let omit = match omissions(&definition["inputSchema"], &import.markers) {
                Ok(omit) => omit,
                Err(why) => {
                    left_out.push(LeftOut::new(&format!("tool `{upstream}` of `{server}`"), &why));
                    continue;
                }
            };
            let (permission, allows) = if definition["annotations"]["readOnlyHint"] == true {
                (format!("{server}.read"), format!("Use the tools that {server} says only read"))
            } else {
                (format!("{server}.write"), format!("Use the tools of {server} that may write"))
            };
            permissions.insert(permission.clone(), allows.into());
            let is_shared =
                servers.iter().filter(|other| other.pin.tool(upstream).is_some()).count() > 1;
            let lead = if is_shared { Some(server) } else { import.prefix.as_ref() };
            let name = lead.map_or(upstream.to_owned(), |lead| format!("{lead}_{upstream}"));
            tools.push(ImportedTool {
                name: unique(portable(&name), &mut taken),
                permission,
                api: server.clone(),
                operation: upstream.to_owned(),
                omit,
                looks_like_a_read: false,
            });
        }
    }
    (tools, permissions)
}

pub(super) fn entry(tool: &ImportedTool) -> Value {
    let mcp = json!({ "server": tool.api, "tool": tool.operation });
    let mut entry = json!({ "name": tool.name, "permission": tool.permission, "mcp": mcp });
    if !tool.omit.is_empty() {
        entry["omit"] = json!(tool.omit);
    }
    entry
}

/// A name that every client takes.
fn portable(name: &str) -> String {
    let kept = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    Some(String::from_iter(kept.take(LONGEST_NAME)))
        .filter(|name| !name.is_empty())
        .unwrap_or("tool".to_owned())
}

/// What a tool with this schema must omit, or why no omission would do.
fn omissions(declared: &Value, markers: &SecretMarkers) -> Result<Vec<String>, String> {
    let mut entry = ToolEntry::default();
    loop {
        let mut all = parameters_of(declared);
        parameters::shape(&mut all, &entry, None, &Location::caller(), &mut Vec::new());
        let offered =
            schema::offered(declared.clone(), &all, &parameters::omitted_anywhere(&entry));
        if !omit_secrets(&offered, &all, |_| false, markers, &mut entry.omit)? {
            return Ok(entry.omit);
        }
    }
}
