use platform_permissions::Permission;

use crate::{ToolDefinition, ToolKind, ToolName};

/// What an operator may know of a tool that is registered and not exposed. Nothing in it can call
/// or offer the tool.
#[derive(Clone, Debug)]
pub struct UnexposedTool {
    kind: ToolKind,
    name: ToolName,
    permission: Permission,
    description: String,
}

impl UnexposedTool {
    pub(crate) fn of(definition: &ToolDefinition) -> Self {
        Self {
            kind: definition.kind(),
            name: definition.name().clone(),
            permission: definition.permission().clone(),
            description: definition.description().to_owned(),
        }
    }

    /// Whether it is a tool, a resource or a prompt.
    pub fn kind(&self) -> ToolKind {
        self.kind
    }

    /// The name that the configuration would expose it by.
    pub fn name(&self) -> &ToolName {
        &self.name
    }

    /// What a caller would need.
    pub fn permission(&self) -> &Permission {
        &self.permission
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.description
    }
}
