//! What the producers have given, once it is checked.

use std::{collections::BTreeSet, sync::Arc};

use platform_hosting::diagnostics::Location;

use crate::{ToolCatalogue, ToolDefinition, ToolKind, UnexposedTool, tool::DynBackend};

pub(crate) struct Built {
    pub(crate) catalogue: ToolCatalogue,
    /// Whether every exposed name made it in.
    pub(crate) is_whole: bool,
    /// The name of every tool, exposed or not, faulty or not.
    pub(super) registered: BTreeSet<(ToolKind, String)>,
    /// Sorted by kind and name.
    pub(crate) unexposed: Vec<UnexposedTool>,
    /// Of each exposed tool.
    pub(crate) needs: Vec<Needs>,
}

/// What must be there for a tool to be called.
pub(crate) struct Needs {
    pub(crate) tool: ToolDefinition,
    pub(crate) backends: Vec<Arc<dyn DynBackend>>,
    /// Where the settings are written whose variables must be set.
    pub(crate) settings: Vec<Location>,
}

impl Built {
    pub(crate) fn is_registered(&self, kind: ToolKind, name: &str) -> bool {
        self.registered.contains(&(kind, name.to_owned()))
    }

    pub(crate) fn registered(&self, kind: ToolKind) -> impl Iterator<Item = &str> {
        self.registered.iter().filter(move |(own, _)| *own == kind).map(|(_, name)| name.as_str())
    }
}
