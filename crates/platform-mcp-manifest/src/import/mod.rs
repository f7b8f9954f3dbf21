//! Writes a manifest for an OpenAPI document, or brings one up to a changed document. Or writes
//! one for the servers of an MCP client.

mod access;
#[cfg(feature = "servers")]
mod clients;
mod credentials;
mod draft;
mod imported;
mod names;
mod record;
mod screen;
mod servers;
mod text;
mod update;
mod verbs;

use std::path::PathBuf;

use platform_hosting::{SecretMarkers, diagnostics::Diagnostic};

#[cfg(feature = "servers")]
pub use clients::{ImportedServers, ServerImport};
pub use imported::{Change, ChangeKind, Imported, ImportedTool, LeftOut};

use crate::{document, openapi::Document};
use draft::{Draft, Existing};
use record::{Record, Selection};

/// Drafts a manifest with one entry for each operation of a Swagger or OpenAPI file.
///
/// The draft passes the startup checks as it stands. Nothing is written to disk.
#[derive(Debug)]
#[must_use]
pub struct Import {
    document: PathBuf,
    manifest: PathBuf,
    base_url: Option<String>,
    selection: Selection,
    prefix: Option<String>,
    markers: SecretMarkers,
}

/// Why nothing could be drafted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(Diagnostic);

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

    /// Reads the document and drafts the manifest. A draft with no tool is an error.
    pub fn run(self) -> Result<Imported, ImportError> {
        self.draft().map_err(ImportError)
    }

    /// Reads the document and the manifest that is there, and edits the manifest to match.
    ///
    /// New operations are added, and the tools of those that are gone are set aside. All else stays
    /// as it is written, comments included, and a tool that was deleted does not come back.
    pub fn update(self) -> Result<Imported, ImportError> {
        update::run(self).map_err(ImportError)
    }

    fn draft(self) -> Result<Imported, Diagnostic> {
        let document = self.read_document()?;
        let chosen =
            Vec::from_iter(document.operations().filter(|operation| self.selection.has(operation)));
        let draft = Draft::of(&self, &document, &chosen, &Existing::default())?;
        if draft.tools.is_empty() {
            return Err(draft.why_empty());
        }
        let text =
            if document::is_json(&self.manifest) { text::json(&draft) } else { text::yaml(&draft) };
        let mut record = Record::new(self.selection, self.prefix);
        record.operations.extend(draft.snapshots.clone());
        Ok(Imported::new(text, draft, Vec::new(), &record, &self.manifest))
    }

    fn read_document(&self) -> Result<Document, Diagnostic> {
        let document = Document::read(&self.document, &document::folder_of(&self.manifest))?;
        self.selection.check(&document)?;
        Ok(document)
    }
}

/// A document's text goes into comments and onto a terminal, and must stay text in both.
fn one_line(text: &str) -> String {
    text.replace(|c: char| c.is_control() || c.is_whitespace(), " ")
}
