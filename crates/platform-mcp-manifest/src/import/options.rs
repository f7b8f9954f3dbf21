//! What is to be imported.

use std::path::PathBuf;

use platform_hosting::SecretMarkers;

use super::record::Selection;

/// Drafts a manifest with one entry for each operation of a Swagger or OpenAPI file.
///
/// The draft passes the startup checks as it stands. Nothing is written to disk.
#[derive(Debug)]
#[must_use]
pub struct Import {
    pub(super) document: PathBuf,
    pub(super) manifest: PathBuf,
    pub(super) base_url: Option<String>,
    pub(super) selection: Selection,
    pub(super) prefix: Option<String>,
    pub(super) markers: SecretMarkers,
}

impl Import {
    /// Imports `document` for a manifest that will be saved at `manifest`, as YAML or as JSON.
    pub fn new(document: impl Into<PathBuf>, manifest: impl Into<PathBuf>) -> Self {
        Self {
            document: document.into(),
            manifest: manifest.into(),
            base_url: None,
            selection: Selection::default(),
            prefix: None,
            markers: SecretMarkers::new(),
        }
    }

    /// Where the API is, in place of the document's first server.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Takes the operations with this tag. With no tag and no operation, all are taken.
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.selection.tags.insert(tag.into());
        self
    }

    /// Takes the operation with this operationId, or this method and path.
    pub fn operation(mut self, operation: impl Into<String>) -> Self {
        self.selection.operations.insert(operation.into());
        self
    }

    /// Begins the name of each tool, permission and variable with this word, so that the same
    /// operations can be loaded twice, such as for two installations of an API.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }

    /// The markers that the manifest will be checked with.
    pub fn secret_markers(self, markers: SecretMarkers) -> Self {
        Self { markers, ..self }
    }
}
