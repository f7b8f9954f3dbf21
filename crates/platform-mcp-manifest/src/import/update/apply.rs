//! Makes the edits in a file, and checks that it then reads as it should.

use std::path::Path;

use platform_hosting::diagnostics::{Diagnostic, Source};
use serde_json::Value;

use super::{
    edits::{Edits, comparable},
    json, yaml,
};
use crate::{
    document::{self, RepeatedKeys},
    import::draft::Draft,
};

impl Edits {
    /// The text of the manifest at `path` after these edits, with the entries of `draft` added.
    pub(super) fn apply(
        &mut self,
        path: &Path,
        source: &Source,
        manifest: &Value,
        draft: &Draft,
    ) -> Result<String, Diagnostic> {
        let mut edited = self.attempt(path, source, manifest, draft);
        if edited.is_none() {
            for index in std::mem::take(&mut self.gone) {
                self.gone.push(index);
                if self.attempt(path, source, manifest, draft).is_none() {
                    self.stuck.extend(self.gone.pop());
                }
            }
            edited = self.attempt(path, source, manifest, draft);
        }
        let edited = edited.ok_or_else(|| {
            Diagnostic::new(format!("{} cannot be edited as it is laid out, and is unchanged", path.display()))
                .help("begin `permissions`, `apis` and `tools` on lines of their own, or import to another file and copy from that")
        })?;
        // Reading dropped these, and an update must not touch every line.
        let saved = std::fs::read_to_string(path).unwrap_or_default();
        let mark = if saved.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        Ok(mark.to_owned()
            + &edited.replace('\n', if saved.contains("\r\n") { "\r\n" } else { "\n" }))
    }

    fn attempt(
        &self,
        path: &Path,
        source: &Source,
        manifest: &Value,
        draft: &Draft,
    ) -> Option<String> {
        let edited = if document::is_json(path) {
            json::edited(source, self, draft)
        } else {
            yaml::edited(source, manifest, self, draft)
        }?;
        let read = document::parse(
            &document::embedded(&path.display().to_string(), &edited),
            RepeatedKeys::Refuse,
        )
        .ok()?;
        (comparable(read) == comparable(self.expected(manifest.clone(), draft)?)).then_some(edited)
    }
}
