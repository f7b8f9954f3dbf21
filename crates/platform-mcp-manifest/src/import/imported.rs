//! What an import gives.

use std::path::{Path, PathBuf};

use super::{Change, Draft, ImportedTool, LeftOut, Record, lines::one_line};

/// A drafted or updated manifest.
#[derive(Debug)]
pub struct Imported {
    text: String,
    tools: Vec<ImportedTool>,
    left_out: Vec<LeftOut>,
    advice: Vec<String>,
    changes: Vec<Change>,
    record: String,
    record_path: PathBuf,
}

impl Imported {
    pub(super) fn new(
        text: String,
        draft: Draft,
        changes: Vec<Change>,
        record: &Record,
        manifest: &Path,
    ) -> Self {
        Self {
            text,
            tools: draft.tools,
            left_out: draft.left_out,
            advice: draft.advice.iter().map(|sentence| one_line(sentence)).collect(),
            changes,
            record: record.to_text(),
            record_path: Record::path_for(manifest),
        }
    }

    /// The manifest.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its tools. After an update, those that are new.
    pub fn tools(&self) -> &[ImportedTool] {
        &self.tools
    }

    /// The operations that it lacks.
    pub fn left_out(&self) -> &[LeftOut] {
        &self.left_out
    }

    /// What its user must still fill in or decide, one paragraph each.
    pub fn advice(&self) -> impl Iterator<Item = &str> {
        self.advice.iter().map(String::as_str)
    }

    /// After an update: what is new, gone and changed.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// What a later update compares the document with. Save it at [`record_path`](Self::record_path).
    pub fn record(&self) -> &str {
        &self.record
    }

    /// The manifest's path, followed by `.imported`.
    pub fn record_path(&self) -> &Path {
        &self.record_path
    }
}
