//! The two oldest revisions, whose clients refuse a whole result for one block that they do not know.

use serde_json::Value;

use crate::{Content, ToolResult, tool::Block};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OldRevision {
    /// It has neither audio nor resource links.
    November2024,
    /// It has no resource links. It alone has batches.
    March2025,
}

impl OldRevision {
    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::November2024, Self::March2025].into_iter().find(|revision| revision.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::November2024 => "2024-11-05",
            Self::March2025 => "2025-03-26",
        }
    }

    /// Structured content stays, since these clients ignore members that they do not know.
    pub(crate) fn readable(self, mut result: ToolResult) -> ToolResult {
        if let Some(structured) = &result.structured_content
            && result.content.iter().all(|content| content.as_text().is_none())
        {
            result.content.push(Content::text(structured.value().to_string()));
        }
        for content in &mut result.content {
            if let Block::Other(block) = &content.0
                && let Some(replacement) = self.in_place_of(block)
            {
                *content = replacement;
            }
        }
        result
    }

    fn in_place_of(self, block: &Value) -> Option<Content> {
        let member = |name: &str| block[name].as_str().unwrap_or_default();
        match member("type") {
            "resource_link" => {
                Some(Content::text(format!("{}: {}", member("name"), member("uri"))))
            }
            "audio" if self == Self::November2024 => Some(Content::encoded_resource(
                "platform:audio",
                member("data"),
                member("mimeType"),
            )),
            _ => None,
        }
    }
}
