//! A server with a `command`: how it is confined, and what must be there before it starts.

use std::{fs, sync::Arc};

use platform_hosting::{
    BoxError, FilesRead, Finding,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::{Backend, BackendStart, ToolBuilder};
use platform_upstream::Endpoint;

use super::{
    Launch,
    package::{Installation, Runner},
};
use crate::{
    action::sandbox::Wanted,
    confined::Confined,
    format::{SandboxEntry, ServerCommandEntry},
    reader::Reader,
};

/// The default is that of a server with a `url`.
#[derive(Clone, Default)]
pub(crate) struct Local {
    confined: Confined,
    installation: Option<Installation>,
    cache: Option<Arc<RunnersCache>>,
    files: FilesRead,
}

/// The folders in `HOME` that a runner makes at its first use. It could not, where that is above a file of the gate.
pub(crate) struct RunnersCache(Runner);

impl Local {
    /// `at` is the server's entry.
    pub(super) fn read(
        name: &str,
        entry: &ServerCommandEntry,
        sandbox: Option<&SandboxEntry>,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> (Endpoint, Self) {
        let launch = Launch::read(entry, &at.child("command"), reader);
        let mut wanted = Wanted::read(sandbox, at, reader);
        let listed = match &mut wanted {
            Wanted::Only(sandbox) => Some(sandbox),
            _ => None,
        };
        let (command, installation) = launch.command_in(listed, &reader.dir);
        if installation.as_ref().is_some_and(|installation| !installation.is_there()) {
            let missing = Diagnostic::new(
                "this package is not installed on this machine, and cannot be fetched in a sandbox",
            )
            .at(at.join("/command/args"))
            .help(format!("run `platform pin {name}` before serving"));
            reader.report(Finding::advice("missing_path", missing));
        }
        let cache = RunnersCache::of(&launch).filter(|_| matches!(wanted, Wanted::AllButTheGate));
        let files = reader.declare.files_read().clone();
        reader.settings.add(format!("{wanted:?}"));
        // A server that a reload keeps must keep its confinement, to be told of new files.
        let confinement = wanted
            .confinement(&files)
            .map(|made| reader.kept.get_or_make(&reader.settings, || made));
        let confined = Confined::new(confinement, at, reader);
        let endpoint = Endpoint::program(confined.program(command));
        (endpoint, Self { confined, installation, cache: cache.map(Arc::new), files })
    }

    pub(super) fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        match &self.cache {
            Some(cache) => self.confined.back(tool.backend(cache.clone())),
            None => self.confined.back(tool),
        }
    }

    /// Readies it to be started by its operator, outside a host.
    pub(super) async fn prepare(&self) -> Result<(), String> {
        if let Some(confinement) = self.confined.confinement() {
            confinement.waive_if_unavailable();
            if let Some(why) = confinement.obstacle().filter(|_| confinement.sandbox().is_some()) {
                return Err(format!("this machine cannot enforce its `sandbox`: {why}"));
            }
        }
        if let Some(cache) = &self.cache {
            cache.make();
        }
        match &self.installation {
            Some(installation) => installation.make(&self.files).await,
            None => Ok(()),
        }
    }
}

impl RunnersCache {
    pub(crate) fn of(launch: &Launch) -> Option<Self> {
        Runner::of(launch).map(Self)
    }

    /// If it cannot, the runner says so.
    pub(crate) fn make(&self) {
        let folders: &[&str] = match self.0 {
            Runner::Npx => &[".npm"],
            Runner::Uvx => &[".cache/uv", ".local/share/uv"],
        };
        for folder in folders {
            if let Some(home) = std::env::home_dir() {
                let _ = fs::create_dir_all(home.join(folder));
            }
        }
    }
}

impl Backend for RunnersCache {
    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        self.make();
        Ok(())
    }
}

impl std::fmt::Debug for Local {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Local").finish_non_exhaustive()
    }
}
