//! Writes a manifest for an OpenAPI document, or brings one up to a changed document. Or writes
//! one for the servers of an MCP client.

mod access;
#[cfg(feature = "servers")]
mod clients;
mod credentials;
mod draft;
mod imported;
mod labels;
mod lines;
mod names;
mod options;
mod record;
mod report;
mod screen;
mod servers;
mod text;
mod update;
mod verbs;

use platform_hosting::{FilesRead, diagnostics::Diagnostic};

use crate::{document, openapi::Document};
#[cfg(feature = "servers")]
pub use clients::{ImportedOffer, ImportedServers, ServerImport};
use draft::{Draft, Existing};
pub use imported::Imported;
pub use options::Import;
use record::Record;
pub use report::{Change, ChangeKind, ImportedTool, LeftOut};

/// Why nothing could be drafted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(Diagnostic);

impl Import {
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
        let document = Document::read(
            &self.document,
            &document::folder_of(&self.manifest),
            &FilesRead::default(),
        )?;
        self.selection.check(&document)?;
        Ok(document)
    }
}
