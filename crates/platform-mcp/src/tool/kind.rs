use platform_permissions::Never;

/// How a client reaches a [`Tool`](super::Tool).
///
/// Resources and prompts are tools of another kind. They are registered, checked, exposed, authorised,
/// validated, approved and audited in the same way. Each kind has names of its own. Where one text must
/// name any of them, it is a *qualified name*: `NAME` for a tool, `resource:NAME`, or `prompt:NAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ToolKind {
    /// The model calls it.
    Tool,
    /// A client reads it by its URI.
    Resource,
    /// A person picks it, and the client gets its messages.
    Prompt,
}

impl ToolKind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Tool, Self::Resource, Self::Prompt];

    /// `tool`, `resource` or `prompt`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Prompt => "prompt",
        }
    }

    /// The key of `[mcp]` that exposes those of this kind.
    pub fn exposed_by(self) -> &'static str {
        match self {
            Self::Tool => "exposed",
            Self::Resource => "exposed_resources",
            Self::Prompt => "exposed_prompts",
        }
    }

    /// The qualified name of the one of this kind that is called `name`.
    pub fn qualify(self, name: &str) -> String {
        match self {
            Self::Tool => name.to_owned(),
            _ => format!("{}:{name}", self.as_str()),
        }
    }

    /// The kind and the name in a qualified name.
    pub fn split(qualified: &str) -> (Self, &str) {
        match qualified.split_once(':') {
            Some(("resource", name)) => (Self::Resource, name),
            Some(("prompt", name)) => (Self::Prompt, name),
            _ => (Self::Tool, qualified),
        }
    }

    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::Tool => "tools/call",
            Self::Resource => "resources/read",
            Self::Prompt => "prompts/get",
        }
    }

    /// What the trail calls a call of one.
    pub(crate) fn action(self) -> &'static str {
        match self {
            Self::Tool => "tool.call",
            Self::Resource => "resource.read",
            Self::Prompt => "prompt.get",
        }
    }

    /// Those of this kind that a rule names.
    #[doc(hidden)]
    pub fn named_by(self, never: &Never) -> Vec<&str> {
        match self {
            Self::Tool => never.tools().collect(),
            Self::Resource => never.resources().collect(),
            Self::Prompt => never.prompts().collect(),
        }
    }
}

/// What a message calls the one of this qualified name, such as "resource `guide`".
pub(crate) fn called(qualified: &str) -> String {
    let (kind, name) = ToolKind::split(qualified);
    format!("{} `{name}`", kind.as_str())
}
