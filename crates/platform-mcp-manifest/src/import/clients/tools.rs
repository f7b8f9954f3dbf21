//! An entry for each pinned tool that can pass the startup checks.

use std::collections::BTreeSet;

use platform_hosting::{SecretMarkers, diagnostics::Location};
use platform_upstream::PinKind;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    ImportedTool, LeftOut, ServerImport,
    options::{Pinned, unique},
    spellings::{hides, timeout},
};
use crate::{
    action::mcp::{input_schema_of, parameters_of},
    format::ToolEntry,
    import::{names::words, screen::omit_secrets},
    parameters::{self, schema},
};

pub(super) const LONGEST_NAME: usize = 60;

/// The tools, and the permissions that they need.
pub(super) fn draft(
    servers: &[Pinned],
    import: &ServerImport,
    left_out: &mut Vec<LeftOut>,
) -> (Vec<ImportedTool>, Map<String, Value>) {
    let mut tools = Vec::new();
    let mut permissions = Map::new();
    for Pinned { drafted, pin, .. } in servers {
        let server = &drafted.name;
        left_out
            .extend(pin.flaws().map(|flaw| LeftOut::new(&format!("a part of `{server}`"), flaw)));
        for (upstream, definition) in pin.all(PinKind::Tool) {
            let omit = if hides(&drafted.server, upstream) {
                Err("the client's file turns it off".to_owned())
            } else {
                omissions(&input_schema_of(definition), &import.markers)
            };
            let omit = match omit {
                Ok(omit) => omit,
                Err(why) => {
                    left_out.push(LeftOut::new(&format!("tool `{upstream}` of `{server}`"), &why));
                    continue;
                }
            };
            let (permission, allows) = if definition["annotations"]["readOnlyHint"] == true {
                (format!("{server}.read"), format!("Use what {server} says only reads"))
            } else {
                (format!("{server}.write"), format!("Use the tools of {server} that may write"))
            };
            permissions.insert(permission.clone(), allows.into());
            let is_shared =
                servers.iter().filter(|other| other.pin.tool(upstream).is_some()).count() > 1;
            let lead = if is_shared { Some(server) } else { import.prefix.as_ref() };
            let own = portable(upstream, server);
            let mut name = lead.map_or(own.clone(), |lead| format!("{lead}_{own}"));
            name.truncate(LONGEST_NAME);
            let has_title =
                definition["title"].is_string() || definition["annotations"]["title"].is_string();
            tools.push(ImportedTool {
                name,
                title: (!upstream.is_ascii() && !has_title).then(|| upstream.to_owned()),
                permission,
                api: server.clone(),
                operation: upstream.to_owned(),
                omit,
                record: Vec::new(),
                timeout: timeout(&drafted.server),
                // One that reads the open world, as a fetcher does, can carry anything there in a URL.
                writes_nothing: definition["annotations"]["readOnlyHint"] == true
                    && definition["annotations"]["openWorldHint"] == false,
                looks_like_a_read: false,
            });
        }
    }
    make_names_distinct(&mut tools);
    (tools, permissions)
}

/// A name that is a tool's own is never given to another: `a_b` must not call `a.b`.
fn make_names_distinct(tools: &mut [ImportedTool]) {
    let mut order = Vec::from_iter(tools);
    order.sort_by_key(|tool| (tool.name != tool.operation, !tool.name.ends_with(&tool.operation)));
    let mut taken = BTreeSet::new();
    let (_, rivals): (Vec<_>, Vec<_>) =
        order.into_iter().partition(|tool| taken.insert(tool.name.clone()));
    for tool in rivals {
        tool.name = unique(tool.name.clone(), &mut taken);
    }
}

pub(super) fn entry(tool: &ImportedTool) -> Value {
    let mcp = json!({ "server": tool.api, "tool": tool.operation });
    let mut entry = json!({ "name": tool.name, "permission": tool.permission, "mcp": mcp });
    for (key, text) in [("title", &tool.title), ("timeout", &tool.timeout)] {
        if let Some(text) = text {
            entry[key] = json!(text);
        }
    }
    if !tool.omit.is_empty() {
        entry["omit"] = json!(tool.omit);
    }
    if tool.writes_nothing {
        entry["writes"] = json!([]);
    }
    entry
}

/// A name that every client takes. One in another script ends in a digest, which tells it from others
/// and is the same at each import.
pub(super) fn portable(name: &str, server: &str) -> String {
    if name.is_ascii() && name.contains(|c: char| c.is_ascii_alphanumeric()) {
        return name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    }
    let mut stem = words(name).join("_");
    stem.truncate(LONGEST_NAME / 3);
    let digest = hex::encode(&Sha256::digest(name)[..3]);
    format!("{}_{digest}", if stem.is_empty() { server } else { &stem })
}

/// What a tool with this schema must omit, or why no omission would do.
pub(super) fn omissions(declared: &Value, markers: &SecretMarkers) -> Result<Vec<String>, String> {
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
