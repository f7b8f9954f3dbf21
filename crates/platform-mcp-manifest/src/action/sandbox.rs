//! How a tool's command or a server is confined, and what startup has to say of that.

use std::{path::PathBuf, sync::Arc};

use platform_hosting::{
    BoxError, FilesRead, Finding, Prepare,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::{Backend, BackendStart, ToolBuilder};
use platform_process::{Confinement, Network, Program, Sandbox};

use crate::{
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

/// A confinement, as one generation has it. The default is none. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Confined(Option<Arc<Checks>>);

struct Checks {
    confinement: Arc<Confinement>,
    files: FilesRead,
    /// Of the `sandbox`. Without one, of a `command`.
    at: Location,
    serves_http: bool,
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

    pub(crate) fn confinement(&self) -> Option<&Arc<Confinement>> {
        self.0.as_ref().map(|checks| &checks.confinement)
    }

    pub(crate) fn program(&self, command: std::process::Command) -> Program {
        match self.confinement() {
            Some(confinement) => Program::new(command).confined(confinement.clone()),
            None => Program::new(command),
        }
    }

    /// Has it checked, if `tool` is exposed.
    pub(crate) fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        match &self.0 {
            Some(checks) => tool.backend(checks.clone()),
            None => tool,
        }
    }
}

impl Backend for Checks {
    fn check(&self, prepare: &mut Prepare<'_>) {
        self.check_width(prepare);
        self.check_machine(prepare);
        // A server that a reload keeps has been following the files of an earlier generation.
        let (confinement, files) = (self.confinement.clone(), self.files.clone());
        prepare.on_success(move || confinement.follow(&files));
    }

    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        Ok(())
    }
}

impl Checks {
    fn check_width(&self, prepare: &mut Prepare<'_>) {
        for overreach in self.confinement.overreaches(&self.files) {
            let (key, verb) = if overreach.writes { ("write", "change") } else { ("read", "read") };
            let file = overreach.file.display();
            let wide = Diagnostic::new(format!("this would let the program {verb} {file}, which is the gate's"))
                .at(self.at.child(key).child(overreach.index))
                .help("list only the folders below it that the program needs, or move the gate's file elsewhere");
            prepare.report(Finding::fault("sandbox_too_wide", wide));
        }
    }

    fn check_machine(&self, prepare: &mut Prepare<'_>) {
        let Some(why) = self.confinement.obstacle() else { return };
        let unavailable = Diagnostic::new(format!("this machine cannot confine a program: {why}"))
            .at(self.at.clone());
        let is_for_others = self.serves_http && prepare.authenticates();
        if is_for_others || self.confinement.sandbox().is_some() {
            let help = "serve on a machine that can, or write `sandbox: none` beside each `command` that you trust with the gate's keys";
            prepare.fault_at_start(Finding::warning("sandbox_unavailable", unavailable.help(help)));
        } else {
            let unconfined = unavailable
                .note("programs run unconfined, since the gate serves only this machine")
                .help("write `sandbox: none` beside each `command` to say that this is meant");
            prepare.report(Finding::warning("sandbox_unavailable", unconfined));
            self.confinement.waive_if_unavailable();
        }
    }
}
