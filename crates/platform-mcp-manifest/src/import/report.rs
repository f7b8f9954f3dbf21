//! What an import has to say of each operation.

use super::{lines::one_line, names::words};

/// An operation, or a tool of a server, that became a tool.
#[derive(Debug)]
pub struct ImportedTool {
    pub(super) name: String,
    /// For one whose own name is lost in ours.
    pub(super) title: Option<String>,
    pub(super) permission: String,
    pub(super) api: String,
    pub(super) operation: String,
    pub(super) omit: Vec<String>,
    pub(super) record: Vec<String>,
    pub(super) timeout: Option<String>,
    /// Its arguments go no further than its source, so it is drafted with `writes: []`.
    pub(super) writes_nothing: bool,
    /// It is a POST that probably changes nothing.
    pub(super) looks_like_a_read: bool,
}

/// An operation that cannot be a tool, or a server or a server's tool that cannot be used.
#[derive(Debug)]
pub struct LeftOut {
    operation: String,
    reason: String,
}

/// What a changed document means for one tool.
#[derive(Debug)]
pub struct Change {
    kind: ChangeKind,
    tool: String,
    detail: String,
}

/// The ways in which a document can change for a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// The tool was added.
    New,
    /// The document no longer has its operation.
    Gone,
    /// Its operation is not what it was.
    Changed,
    /// Its entry fails startup, or may allow more than was meant, until its author edits it.
    NeedsEdit,
}

impl ImportedTool {
    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The permission that it needs.
    pub fn permission(&self) -> &str {
        &self.permission
    }

    /// Whether its name, or its permission's, says that it is for administrators.
    #[doc(hidden)]
    pub fn is_for_administrators(&self) -> bool {
        let said = [&self.name, &self.permission].into_iter().flat_map(|text| words(text));
        said.into_iter().any(|word| {
            word.starts_with("admin") || ["sudo", "superuser", "root", "sysadmin"].contains(&&*word)
        })
    }
}

impl LeftOut {
    pub(super) fn new(operation: &str, reason: &str) -> Self {
        Self { operation: one_line(operation), reason: one_line(reason) }
    }

    /// Its operationId, or its method and path.
    pub fn operation(&self) -> &str {
        &self.operation
    }

    /// Why it was left out.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl Change {
    pub(super) fn new(kind: ChangeKind, tool: &str, detail: &str) -> Self {
        Self { kind, tool: one_line(tool), detail: one_line(detail) }
    }

    /// Which way it changed.
    pub fn kind(&self) -> ChangeKind {
        self.kind
    }

    /// The tool's name.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What changed, on one line.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}
