//! An entry for each pinned resource, template and prompt that can pass the startup checks.

use std::collections::BTreeSet;

use platform_mcp::{ToolKind, check_uri};
use platform_upstream::{PinKind, offered_uri};
use serde_json::{Map, Value, json};

use super::{
    LeftOut, ServerImport,
    options::{Pinned, unique},
    tools::{LONGEST_NAME, omissions, portable},
};
use crate::action::mcp::schema_of;

/// A server may list each file of a disk.
const MAX_RESOURCES: usize = 200;

/// A resource or a prompt of a server, as its entry in the manifest.
#[derive(Debug)]
pub struct ImportedOffer {
    kind: ToolKind,
    name: String,
    permission: String,
    pub(super) entry: Value,
}

impl ImportedOffer {
    /// Whether it is a resource or a prompt.
    pub fn kind(&self) -> ToolKind {
        self.kind
    }

    /// Its name among those of its kind.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The permission that it needs.
    pub fn permission(&self) -> &str {
        &self.permission
    }
}

/// It adds the permissions that they need.
pub(super) fn draft(
    servers: &[Pinned],
    import: &ServerImport,
    permissions: &mut Map<String, Value>,
    left_out: &mut Vec<LeftOut>,
) -> Vec<ImportedOffer> {
    let mut offers = Vec::new();
    let (mut resources, mut prompts) = (BTreeSet::new(), BTreeSet::new());
    let mut uris = BTreeSet::new();
    for Pinned { drafted, pin, .. } in servers {
        let server = &drafted.name;
        let permission = format!("{server}.read");
        for listed in [PinKind::Resource, PinKind::Template, PinKind::Prompt] {
            let (kind, taken) = match listed {
                PinKind::Prompt => (ToolKind::Prompt, &mut prompts),
                _ => (ToolKind::Resource, &mut resources),
            };
            for (key, definition) in pin.all(listed).take(MAX_RESOURCES) {
                let is_taken = kind == ToolKind::Resource && !uris.insert(offered_uri(key));
                let omit = match omitted(listed, key, definition, import) {
                    Ok(_) if is_taken => {
                        Err("another server has its URI; write an entry with a `uri` of its own"
                            .to_owned())
                    }
                    other => other,
                };
                let omit = match omit {
                    Ok(omit) => omit,
                    Err(why) => {
                        left_out.push(LeftOut::new(
                            &format!("{} `{key}` of `{server}`", listed.as_str()),
                            &why,
                        ));
                        continue;
                    }
                };
                let own = portable(definition["name"].as_str().unwrap_or(key), server);
                let mut name =
                    import.prefix.as_ref().map_or(own.clone(), |prefix| format!("{prefix}_{own}"));
                name.truncate(LONGEST_NAME);
                let name = unique(name, taken);
                let mut entry = json!({ "name": name, "permission": permission, "mcp": { "server": server, kind.as_str(): key } });
                if !omit.is_empty() {
                    entry["omit"] = json!(omit);
                }
                if listed == PinKind::Resource {
                    entry["writes"] = json!([]);
                }
                permissions.insert(
                    permission.clone(),
                    format!("Use what {server} says only reads").into(),
                );
                offers.push(ImportedOffer { kind, name, permission: permission.clone(), entry });
            }
            if let Some(more @ 1..) = pin.all(listed).count().checked_sub(MAX_RESOURCES) {
                let what = format!("{more} more {}s of `{server}`", listed.as_str());
                left_out.push(LeftOut::new(
                    &what,
                    "they are pinned; write an entry for each that you want",
                ));
            }
        }
        for what in pin.left_behind() {
            left_out.push(LeftOut::new(
                &format!("{what} of `{server}`"),
                "the gate does not pass those on",
            ));
        }
    }
    offers
}

/// What its entry must omit, or why it can have none.
fn omitted(
    kind: PinKind,
    key: &str,
    definition: &Value,
    import: &ServerImport,
) -> Result<Vec<String>, String> {
    if kind != PinKind::Prompt {
        check_uri(&offered_uri(key)).map_err(|problem| format!("its URI {problem}"))?;
    }
    omissions(&schema_of(kind, key, definition), &import.markers)
}
