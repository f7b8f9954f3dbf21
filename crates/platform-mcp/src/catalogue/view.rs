use std::{collections::BTreeSet, sync::Arc};

use super::search::Index;
use crate::ToolDefinition;

/// A part of what is exposed, at a URL of its own. It narrows what a caller is offered, and grants nothing.
#[derive(Debug)]
pub struct ToolView {
    pub(crate) name: String,
    /// By qualified name. `None` is all that is exposed.
    pub(crate) members: Option<BTreeSet<String>>,
    pub(crate) index: Option<Arc<Index>>,
    pub(crate) instructions: Option<Arc<str>>,
}

impl ToolView {
    /// Its key under `[mcp.views]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the host serves it.
    pub fn path(&self) -> String {
        Self::path_of(&self.name)
    }

    pub(crate) fn path_of(name: &str) -> String {
        format!("{PATH}/{name}")
    }

    /// Whether this exposed tool, resource or prompt is in it.
    pub fn has(&self, definition: &ToolDefinition) -> bool {
        self.members.as_ref().is_none_or(|members| members.contains(definition.qualified_name()))
    }

    /// Whether it lists `find_tools` and `call_tool` in place of its tools.
    pub fn is_searched(&self) -> bool {
        self.index.is_some()
    }
}

/// Where the host serves all that is exposed.
pub(crate) const PATH: &str = "/mcp";

/// Whether a request that has come through `view`, or through none, can reach it.
pub(crate) fn is_in(view: Option<&ToolView>, definition: &ToolDefinition) -> bool {
    view.is_none_or(|view| view.has(definition))
}
