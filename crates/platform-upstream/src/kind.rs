/// One of the four lists that a server has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PinKind {
    /// Known by its name.
    Tool,
    /// Known by its URI.
    Resource,
    /// A template of resources, known by that.
    Template,
    /// Known by its name.
    Prompt,
}

impl PinKind {
    /// In the order of a pin's file.
    pub const ALL: [Self; 4] = [Self::Tool, Self::Resource, Self::Template, Self::Prompt];

    /// That of the resource or the template which is written so.
    #[doc(hidden)]
    pub fn of_uri(uri: &str) -> Self {
        if uri.contains('{') { Self::Template } else { Self::Resource }
    }

    /// `tool`, `resource`, `template` or `prompt`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Template => "template",
            Self::Prompt => "prompt",
        }
    }

    /// The member that has the list, in a result and in a pin.
    pub(crate) fn list(self) -> &'static str {
        match self {
            Self::Tool => "tools",
            Self::Resource => "resources",
            Self::Template => "resourceTemplates",
            Self::Prompt => "prompts",
        }
    }

    pub(crate) fn list_method(self) -> &'static str {
        match self {
            Self::Tool => "tools/list",
            Self::Resource => "resources/list",
            Self::Template => "resources/templates/list",
            Self::Prompt => "prompts/list",
        }
    }

    /// It also begins the method of a notice of change.
    pub(crate) fn capability(self) -> &'static str {
        if self == Self::Template { "resources" } else { self.list() }
    }

    /// Those that are pinned, of which the first tells it from others. No other is shown to a model, or compared.
    pub(crate) fn members(self) -> &'static [&'static str] {
        match self {
            Self::Tool => {
                &["name", "title", "description", "inputSchema", "outputSchema", "annotations"]
            }
            Self::Resource => &["uri", "name", "title", "description", "mimeType"],
            Self::Template => &["uriTemplate", "name", "title", "description", "mimeType"],
            Self::Prompt => &["name", "title", "description", "arguments"],
        }
    }
}
