//! The APIs, servers and databases of one manifest, and the action that a tool takes on one.

use platform_hosting::diagnostics::Location;
use serde_json::Value;

#[cfg(feature = "servers")]
use crate::action::mcp;
#[cfg(feature = "sql")]
use crate::action::sql;
use crate::{
    action::{Inherited, Planned, command, content, http},
    format::{ManifestFile, OfferedAs, ToolEntry},
    reader::Reader,
};

#[derive(Default)]
pub(crate) struct Sources {
    pub(super) apis: http::Apis,
    #[cfg(feature = "servers")]
    pub(crate) servers: mcp::Servers,
    #[cfg(feature = "sql")]
    databases: sql::Databases,
}

impl Sources {
    pub(super) fn read(
        file: &ManifestFile<Value>,
        root: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        let mut sources = Self::default();
        let mut documents = http::Documents::new();
        for (name, entry) in file.apis.iter().flatten() {
            let at = root.child("apis").child(name);
            let api = http::DescribedApi::read(name, entry, &mut documents, &at, reader);
            sources.apis.insert(name.clone(), api);
        }
        #[cfg(feature = "servers")]
        for (name, entry) in file.servers.iter().flatten() {
            let server =
                mcp::DescribedServer::read(name, entry, &root.child("servers").child(name), reader);
            sources.servers.insert(name.clone(), server);
        }
        #[cfg(feature = "sql")]
        for (name, entry) in file.databases.iter().flatten() {
            let at = root.child("databases").child(name);
            sources
                .databases
                .insert(name.clone(), sql::DescribedDatabase::read(name, entry, &at, reader));
        }
        sources
    }

    /// `is_intact` is false if a faulty key was left out of the entry, and may have been its action.
    pub(super) fn plan(
        &self,
        entry: &ToolEntry,
        is_intact: bool,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Planned {
        if entry.sandbox.is_some() && entry.command.is_none() && is_intact {
            let help = "remove it; a server's goes in its entry under `servers`";
            reader.fault(at.child("sandbox").key(), "`sandbox` is for a `command`", help);
        }
        let has_content = entry.text.is_some() || entry.file.is_some();
        match (&entry.command, &entry.http, &entry.mcp, &entry.sql) {
            (None, None, None, None) if has_content => match (&entry.text, &entry.file) {
                (Some(text), None) => return content::plan_text(entry, text, at, reader),
                (None, Some(file)) => return content::plan_file(entry, file, at, reader),
                _ => needs_one_action(entry, at, reader),
            },
            _ if has_content => needs_one_action(entry, at, reader),
            (Some(command), None, None, None) => return command::plan(entry, command, at, reader),
            (None, Some(http), None, None) => {
                return http::plan(entry, http, &self.apis, at, reader);
            }
            #[cfg(feature = "servers")]
            (None, None, Some(mcp), None) => {
                return mcp::plan(entry, mcp, &self.servers, at, reader);
            }
            #[cfg(not(feature = "servers"))]
            (None, None, Some(_), None) => return lacking("mcp", "servers", at, reader),
            #[cfg(feature = "sql")]
            (None, None, None, Some(sql)) => {
                return sql::plan(entry, sql, &self.databases, at, reader);
            }
            #[cfg(not(feature = "sql"))]
            (None, None, None, Some(_)) => return lacking("sql", "sql", at, reader),
            (None, None, None, None) if !is_intact => {}
            _ => needs_one_action(entry, at, reader),
        }
        Planned::by_hand(entry, &Inherited::default(), at, reader)
    }
}

fn needs_one_action(entry: &ToolEntry, at: &Location, reader: &mut Reader<'_, '_>) {
    let (problem, help) = match entry.offered_as {
        OfferedAs::Tool => (
            "a tool needs exactly one of `command`, `http`, `mcp` and `sql`",
            "say what a call should do",
        ),
        OfferedAs::Prompt => {
            ("a prompt needs exactly one of `text` and `mcp`", "say where its messages come from")
        }
        OfferedAs::Resource { .. } => (
            "a resource needs exactly one of `text`, `file`, `command`, `http`, `mcp` and `sql`",
            "say where its content comes from",
        ),
    };
    reader.fault(at.child("name").key(), problem, help);
}

#[cfg(not(all(feature = "servers", feature = "sql")))]
fn lacking(key: &str, feature: &str, at: &Location, reader: &mut Reader<'_, '_>) -> Planned {
    let help =
        format!("build it with the feature `{feature}` of platform-cli or platform-mcp-manifest");
    reader.fault(at.child(key).key(), format!("this product is built without `{key}` tools"), help);
    Planned::empty()
}
