//! What is to be imported, and what was found of one server.

use std::{collections::BTreeSet, path::PathBuf};

use platform_hosting::{FilesRead, SecretMarkers};
use platform_upstream::Pin;

use super::entry::Drafted;

/// Starts each server in a file of Claude Desktop, Claude Code, Codex, Cursor, Gemini, VS Code or Zed,
/// pins it, and drafts its tools.
///
/// A credential in the file becomes a variable. A program is started in the sandbox that is drafted
/// for it. Nothing is written to disk but the packages of `npx` and `uvx`, beside the manifest.
#[derive(Debug)]
#[must_use]
pub struct ServerImport {
    pub(super) file: PathBuf,
    pub(super) manifest: PathBuf,
    pub(super) prefix: Option<String>,
    pub(super) markers: SecretMarkers,
    pub(super) protected: FilesRead,
    pub(super) drafts_sandboxes: bool,
    /// Shows the operator a server's name, and the URL at which to sign in there.
    pub(super) sign_in: Option<fn(&str, &str)>,
}

/// A server that has answered.
pub(super) struct Pinned {
    pub(super) drafted: Drafted,
    pub(super) pin: Pin,
    /// Of how it is confined, after its name.
    pub(super) note: Option<String>,
}

impl ServerImport {
    /// Imports a client's `file` for a manifest that will be saved at `manifest`, as YAML or as JSON.
    pub fn new(file: impl Into<PathBuf>, manifest: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            manifest: manifest.into(),
            prefix: None,
            markers: SecretMarkers::new(),
            protected: FilesRead::default(),
            drafts_sandboxes: true,
            sign_in: None,
        }
    }

    /// Begins the name of each server, tool and permission with this word.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }

    /// Signs the operator in to each server that asks for OAuth, and drafts it with an `account`. `show`
    /// is given the server's name and the URL to open. No token is kept.
    #[cfg(feature = "oauth")]
    pub fn signing_in(self, show: fn(&str, &str)) -> Self {
        Self { sign_in: Some(show), ..self }
    }

    /// The files of the gate that is to serve the manifest. No server reaches them, and no sandbox lists them.
    #[doc(hidden)]
    pub fn protecting(self, files: &FilesRead) -> Self {
        Self { protected: files.for_reload(), ..self }
    }

    /// Drafts no `sandbox`, so that each program keeps its user's access, except to the gate.
    pub fn without_sandboxes(self) -> Self {
        Self { drafts_sandboxes: false, ..self }
    }

    /// The markers that the manifest will be checked with.
    pub fn secret_markers(self, markers: SecretMarkers) -> Self {
        Self { markers, ..self }
    }
}

/// `wanted`, or else that with the first number which makes it new.
pub(super) fn unique(wanted: String, taken: &mut BTreeSet<String>) -> String {
    let mut name = wanted.clone();
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}
