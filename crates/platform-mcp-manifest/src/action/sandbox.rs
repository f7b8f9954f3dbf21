//! Reads the `sandbox` of a command or a server.

use std::{path::PathBuf, sync::Arc};

use platform_hosting::{
    FilesRead, Finding,
    diagnostics::{Diagnostic, Location},
};
use platform_process::{Confinement, Network, Sandbox};

use crate::{
    confined::{Checks, Confined},
    format::{NetworkEntry, SandboxEntry},
    reader::Reader,
};

/// What an entry asks for.
#[derive(Debug)]
pub(crate) enum Wanted {
    /// `sandbox: none`.
    Nothing,
    AllButTheGate,
    Only(Sandbox),
}

impl Wanted {
    /// `at` is the entry that has the key `sandbox`.
    pub(crate) fn read(
        entry: Option<&SandboxEntry>,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        let at = at.child("sandbox");
        match entry {
            None => Self::AllButTheGate,
            Some(SandboxEntry::Word(word)) if word == "none" => Self::Nothing,
            Some(SandboxEntry::Word(_)) => {
                let help = "write `none`, or list what it may reach: `{ read: [], write: [], network: false }`";
                reader.fault(at, "`sandbox` is a word other than `none`", help);
                Self::Only(Sandbox::default())
            }
            Some(SandboxEntry::Listed { read, write, network }) => Self::Only(Sandbox {
                read: paths(read, &at.child("read"), reader),
                write: paths(write, &at.child("write"), reader),
                network: self::network(network.as_ref(), &at.child("network"), reader),
            }),
        }
    }

    pub(crate) fn confinement(self, files: &FilesRead) -> Option<Confinement> {
        match self {
            Self::Nothing => None,
            Self::AllButTheGate => Some(Confinement::new(None, files)),
            Self::Only(sandbox) => Some(Confinement::new(Some(sandbox), files)),
        }
    }
}

/// Each keeps its place. One that waits for a variable leads nowhere, and no program starts meanwhile.
fn paths(written: &[String], at: &Location, reader: &mut Reader<'_, '_>) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (index, text) in written.iter().enumerate() {
        let at = at.child(index);
        let expanded = reader.plain(text, &at);
        let path = reader.dir.join(expanded.as_deref().unwrap_or(text));
        match expanded.as_deref() {
            Some("") => reader.fault(at, "this path is empty", "give it a value, or remove it"),
            Some(_) if !path.exists() => {
                let missing = Diagnostic::new("this path is not on this machine, and a program cannot make it")
                    .at(at)
                    .help("it is relative to the manifest; for `~` write `${HOME}`, and for a new file list its folder");
                reader.report(Finding::advice("missing_path", missing));
            }
            _ => {}
        }
        paths.push(path);
    }
    paths
}

fn network(entry: Option<&NetworkEntry>, at: &Location, reader: &mut Reader<'_, '_>) -> Network {
    let written = match entry {
        None | Some(NetworkEntry::Whole(false)) => return Network::None,
        Some(NetworkEntry::Whole(true)) => return Network::Any,
        Some(NetworkEntry::Hosts(written)) => written,
    };
    let mut hosts = Vec::new();
    for (index, text) in written.iter().enumerate() {
        let Some(text) = reader.plain(text, &at.child(index)) else { continue };
        match text.parse() {
            Ok(host) => hosts.push(host),
            Err(_) => reader.fault(
                at.child(index),
                "this is not one host with its port",
                "write it like \"api.example.com:443\", with no scheme, path or `*`",
            ),
        }
    }
    Network::Hosts(hosts)
}

impl Confined {
    /// `at` is the entry that has the keys `command` and `sandbox`.
    pub(crate) fn new(
        confinement: Option<Arc<Confinement>>,
        at: &Location,
        reader: &Reader<'_, '_>,
    ) -> Self {
        Self(confinement.map(|confinement| {
            Arc::new(Checks {
                at: at
                    .child(if confinement.sandbox().is_some() { "sandbox" } else { "command" })
                    .key(),
                confinement,
                files: reader.declare.files_read().clone(),
                serves_http: reader.declare.serves_http(),
            })
        }))
    }

    /// All commands with no `sandbox` have the same.
    pub(crate) fn of_command(
        entry: Option<&SandboxEntry>,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        if entry.is_none()
            && let Some(usual) = &reader.usual_confinement
        {
            return usual.clone();
        }
        let confinement = Wanted::read(entry, at, reader).confinement(reader.declare.files_read());
        let confined = Self::new(confinement.map(Arc::new), at, reader);
        if entry.is_none() {
            reader.usual_confinement = Some(confined.clone());
        }
        confined
    }
}
