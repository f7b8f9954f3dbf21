//! Drafts a manifest for the servers in the file of an MCP client.

mod arguments;
mod entry;
mod file;
mod offers;
mod options;
mod sandbox;
#[cfg(feature = "oauth")]
mod sign_in;
mod spellings;
mod tools;
mod variables;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use futures_util::{StreamExt, stream};
use platform_hosting::{Protection, diagnostics::Diagnostic};
use platform_mcp::ToolKind;
use platform_upstream::{Endpoint, Pin};
use serde_json::{Map, Value, json};

use super::{
    ImportError, ImportedTool, LeftOut,
    lines::{self, one_line},
    names::identifier,
};
use crate::document;
use entry::{Drafted, Reach};
use file::Listed;
pub use offers::ImportedOffer;
pub use options::ServerImport;
use options::{Pinned, unique};
use sandbox::Confined;
use variables::Variables;

/// Programs that start together slow each other down, and could miss their deadline.
const STARTED_AT_ONCE: usize = 4;

/// A drafted manifest, and the pins that it names.
#[derive(Debug)]
pub struct ImportedServers {
    text: String,
    pins: Vec<(PathBuf, Pin)>,
    tools: Vec<ImportedTool>,
    offers: Vec<ImportedOffer>,
    left_out: Vec<LeftOut>,
    variables: Vec<(String, String)>,
    notes: Vec<String>,
}

impl ImportedServers {
    /// The manifest.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Each pin, with where it is to be saved.
    pub fn pins(&self) -> impl ExactSizeIterator<Item = (&Path, &Pin)> {
        self.pins.iter().map(|(path, pin)| (path.as_path(), pin))
    }

    /// The tools in the manifest.
    pub fn tools(&self) -> &[ImportedTool] {
        &self.tools
    }

    /// Its resources and prompts.
    pub fn offers(&self) -> &[ImportedOffer] {
        &self.offers
    }

    /// The servers, and the parts of them, that are not in it.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    /// A sentence for each server of whose confinement its operator should know.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Each variable that the manifest needs, with words that say where its value is.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, origin)| (name.as_str(), origin.as_str()))
    }
}

impl ServerImport {
    /// Runs the programs that the file names. A draft with nothing to offer is an error.
    pub async fn run(self) -> Result<ImportedServers, ImportError> {
        let listed = file::servers(&self.file).map_err(ImportError)?;
        let mut left_out = Vec::new();
        let mut variables = Variables::new(&self.markers);
        let drafted = self.draft(&listed, &mut variables, &mut left_out);
        self.protected.protect(&self.manifest, Protection::ReadOnly);
        let pinned = self.pin(drafted, &variables, &mut left_out).await;
        let (tools, mut permissions) = tools::draft(&pinned, &self, &mut left_out);
        let offers = offers::draft(&pinned, &self, &mut permissions, &mut left_out);
        if tools.is_empty() && offers.is_empty() {
            let empty =
                Diagnostic::new(format!("no server in {} gave a tool", self.file.display()));
            let note = |empty: Diagnostic, left: &LeftOut| {
                empty.note(format!("{}: {}", left.operation(), left.reason()))
            };
            return Err(ImportError(left_out.iter().fold(empty, note)));
        }
        let servers = Map::from_iter(pinned.iter().map(|Pinned { drafted, .. }| {
            (drafted.name.clone(), super::labels::with_defaults(drafted.entry.clone()))
        }));
        let mut lists = vec![("tools", Vec::from_iter(tools.iter().map(tools::entry)))];
        for (key, kind) in [("resources", ToolKind::Resource), ("prompts", ToolKind::Prompt)] {
            let entries =
                offers.iter().filter(|offer| offer.kind() == kind).map(|offer| offer.entry.clone());
            lists.push((key, entries.collect()));
        }
        lists.retain(|(_, entries)| !entries.is_empty());
        let text = if document::is_json(&self.manifest) {
            let mut file = json!({ "version": 1, "permissions": permissions, "labels": super::labels::declared(), "servers": servers });
            for (key, entries) in lists {
                file[key] = entries.into();
            }
            format!("{file:#}\n")
        } else {
            yaml(&permissions, &servers, &lists, &left_out)
        };
        let variables = variables.named_in(&text);
        let notes = Vec::from_iter(pinned.iter().filter_map(|Pinned { drafted, note, .. }| {
            Some(one_line(&format!("`{}` {}.", drafted.name, note.as_ref()?)))
        }));
        let pins = pinned.into_iter().map(|Pinned { drafted, pin, .. }| {
            (self.manifest.with_file_name(entry::pinned_file(&drafted.name)), pin)
        });
        Ok(ImportedServers {
            text,
            pins: pins.collect(),
            tools,
            offers,
            left_out,
            variables,
            notes,
        })
    }

    fn draft(
        &self,
        listed: &[Listed],
        variables: &mut Variables<'_>,
        left_out: &mut Vec<LeftOut>,
    ) -> Vec<Drafted> {
        let folder = document::folder_of(&self.manifest);
        for Listed { server, .. } in listed {
            variables.reserve_those_in(&server.to_string());
        }
        let mut taken = BTreeSet::new();
        let mut all = Vec::new();
        for one in listed {
            let written = &one.written;
            let prefixed = format!("{} {written}", self.prefix.as_deref().unwrap_or_default());
            let name = unique(identifier(&prefixed, 30).unwrap_or("server".to_owned()), &mut taken);
            match entry::draft(one, name, &folder, variables) {
                Ok(drafted) => all.push(drafted),
                Err(why) => left_out.push(LeftOut::new(&format!("server `{written}`"), &why)),
            }
        }
        all
    }

    async fn pin(
        &self,
        all: Vec<Drafted>,
        variables: &Variables<'_>,
        left_out: &mut Vec<LeftOut>,
    ) -> Vec<Pinned> {
        // One by one, since two servers may be the same package.
        let mut reached = Vec::new();
        for mut drafted in all {
            let confined = match &drafted.reach {
                Reach::Url(endpoint) => Ok(Confined { endpoint: endpoint.clone(), note: None }),
                Reach::Program(launch) => self.confine(launch.clone(), &mut drafted.entry).await,
            };
            reached.push((drafted, confined.map_err(|why| variables.mask().text(&why))));
        }
        let fetching = stream::iter(reached).map(async |(mut drafted, confined)| {
            let fetching = async {
                let (Confined { endpoint, note }, mask) = (confined?, variables.mask());
                let endpoint = endpoint.masking(move |text| mask.text(text));
                Ok::<_, String>((fetch(&mut drafted, &endpoint, self.sign_in).await?, note))
            };
            (fetching.await, drafted)
        });
        let mut pinned = Vec::new();
        for (fetched, drafted) in fetching.buffered(STARTED_AT_ONCE).collect::<Vec<_>>().await {
            match fetched {
                Ok((pin, note)) => pinned.push(Pinned { drafted, pin, note }),
                Err(why) => {
                    let reason = match &variables.unset_in(&drafted.entry.to_string())[..] {
                        [] if drafted.entry.get("sandbox").is_some() => format!(
                            "{why}. If it needs more than a drafted sandbox has, and you trust it, import with `--without-sandbox`"
                        ),
                        [] => why,
                        unset => format!("{why}. Set {}, and import again", unset.join(" and ")),
                    };
                    left_out.push(LeftOut::new(&format!("server `{}`", drafted.written), &reason));
                }
            }
        }
        pinned
    }
}

#[cfg_attr(not(feature = "oauth"), expect(unused_variables))]
async fn fetch(
    drafted: &mut Drafted,
    endpoint: &Endpoint,
    show: Option<fn(&str, &str)>,
) -> Result<Pin, String> {
    let fetched = Pin::fetch(endpoint).await;
    #[cfg(feature = "oauth")]
    if let (Err(refusal), Some(show), Some(_)) = (&fetched, show, &drafted.open_url)
        && refusal.refuses_credential()
    {
        let pinned = sign_in::pin(drafted, endpoint, show).await;
        return pinned.map_err(|why| format!("{refusal}. Signing in with OAuth failed: {why}"));
    }
    fetched.map_err(|why| why.to_string())
}

fn yaml(
    permissions: &Map<String, Value>,
    servers: &Map<String, Value>,
    lists: &[(&str, Vec<Value>)],
    left_out: &[LeftOut],
) -> String {
    let members = |entry: &Value| {
        let members = entry.as_object().into_iter().flatten();
        Vec::from_iter(members.map(|(key, value)| lines::member(key, value)))
    };
    let mut lines = vec!["version: 1\n\npermissions:".to_owned()];
    lines.extend(
        permissions.iter().map(|(name, allows)| format!("  {}", lines::member(name, allows))),
    );
    lines.extend(super::labels::section());
    lines.push("\nservers:".to_owned());
    for (name, entry) in servers {
        lines.push(format!("  {}:\n    {}", lines::scalar(name), members(entry).join("\n    ")));
    }
    for (key, entries) in lists {
        lines.push(format!("\n{key}:"));
        lines.extend(entries.iter().map(|entry| format!("  - {}", members(entry).join("\n    "))));
    }
    if !left_out.is_empty() {
        lines.push("\n# Left out:".to_owned());
        // Why a server failed may quote its own words, which could hold anything.
        lines.extend(left_out.iter().map(|left| one_line(&format!("# - {}", left.operation()))));
    }
    lines.join("\n") + "\n"
}
