//! The lock file: what was offered, and to whom, when somebody last reviewed it.

mod access;
pub(crate) mod changes;
mod contents;
mod hidden;
mod remembering;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use platform_hosting::{
    Finding, HostStartupError, Prepare, Section,
    diagnostics::{Diagnostic, Outline, Source},
};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{McpOptions, Review};
pub use changes::LockChange;
pub use hidden::hidden_in_lock;

const LATEST: u64 = 5;
const MAX_MIB: u64 = 64;
const REMEDY: &str = "review the change, then run the `lock` command to accept it";

/// Why no lock file can be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// A grant names its callers by a variable that is not set.
    #[error("a grant cannot be locked while a variable in it is unset")]
    UnsetVariable,
}

/// A lock file to save, and how it differs from the one before.
#[derive(Debug)]
pub struct LockUpdate {
    text: String,
    changes: Vec<LockChange>,
}

impl LockUpdate {
    /// The file.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What has changed in all that the earlier file held.
    pub fn changes(&self) -> &[LockChange] {
        &self.changes
    }
}

pub(crate) fn update(review: &Review, existing: Option<&str>) -> Result<LockUpdate, LockError> {
    if review.awaits_variable() {
        return Err(LockError::UnsetVariable);
    }
    let changes = match existing.and_then(|text| parse(text).ok()) {
        Some(old) => changes::between(&old, &current(review, version_of(&old)), Some("the lock")),
        None => Vec::new(),
    };
    Ok(LockUpdate { text: format!("{:#}\n", current(review, LATEST)), changes })
}

/// The SHA-256 of the text that the `lock` command would write.
pub(crate) fn digest(review: &Review) -> Arc<str> {
    let digest = review.digest.get_or_init(|| {
        let text = serde_json::to_vec_pretty(&contents::whole(review));
        let hash = Sha256::new_with_prefix(text.expect("it is plain JSON")).chain_update("\n");
        hex::encode(hash.finalize()).into()
    });
    digest.clone()
}

/// What the `lock` command would say, had it a lock of the `earlier` generation.
pub(crate) fn changes_since(earlier: &Review, review: &Review) -> Vec<String> {
    if digest(earlier) == digest(review) {
        return Vec::new();
    }
    let changes = changes::between(&current(earlier, LATEST), &current(review, LATEST), None);
    let each = changes.iter().map(|change| {
        let parts = Vec::from_iter(std::iter::once(change.summary()).chain(change.details()));
        parts.join("; ")
    });
    each.collect()
}

/// Where the lock file is, if there is one.
pub(crate) fn path(options: &Section<McpOptions>) -> PathBuf {
    options.path(options.lock().unwrap_or(McpOptions::DEFAULT_LOCK.as_ref()))
}

fn version_of(lock: &Value) -> u64 {
    lock["version"].as_u64().unwrap_or_default()
}

fn current(review: &Review, version: u64) -> Value {
    if version == 1 {
        contents::first_format(review.catalogue())
    } else {
        serde_json::json!(contents::whole(review))
    }
}

/// Holds the host to the lock file, if the configuration names one or has one beside it.
pub(crate) fn check(
    options: &Section<McpOptions>,
    review: &Review,
    has_every_tool: bool,
    prepare: &mut Prepare<'_>,
) {
    let at = options.location().child("lock");
    let Some(path) = in_force(options) else { return };
    // What is missing or maimed because of another fault has not drifted.
    if !has_every_tool || !options.is_whole() {
        return;
    }
    let file = path.display().to_string();
    let locked = match read(&path) {
        Ok(locked) => locked,
        Err(Unusable { problem, help }) => {
            let unusable = Diagnostic::new(format!("cannot use the lock file {file}: {problem}"));
            return prepare
                .fault(HostStartupError::catalogue_drift(None, unusable.at(at).help(help)));
        }
    };
    if version_of(&locked) == 1
        && (review.gate.rules.has_rules()
            || review.gate.rules.remembers()
            || !review.views.is_empty())
    {
        let warning =
            Diagnostic::new(format!("{file} is of version 1, which does not hold the rules"))
                .at(at.clone())
                .help("run the `lock` command, which writes the latest version");
        prepare.report(Finding::warning("unlocked_rules", warning));
    }
    let is_intact = prepare.rules_are_whole()
        && !review.awaits_variable()
        && review
            .catalogue()
            .all()
            .all(|tool| !prepare.explains_missing_tool(tool.qualified_name()));
    let changes = changes::between(&locked, &current(review, version_of(&locked)), Some(&file));
    let drifted = Vec::from_iter(changes.iter().filter(|change| {
        change.tool().map_or(is_intact, |tool| !prepare.explains_missing_tool(tool))
    }));
    for change in drifted {
        let mut diagnostic = Diagnostic::new(change.summary()).at(at.clone());
        for detail in change.details() {
            diagnostic = diagnostic.note(detail);
        }
        prepare.fault(HostStartupError::catalogue_drift(change.tool(), diagnostic.help(REMEDY)));
    }
}

/// For a reload of a host that has had a lock, and now has none. It would let any later edit through.
pub(crate) fn vanished(options: &Section<McpOptions>) -> HostStartupError {
    let gone = Diagnostic::new("the lock file that was in force is gone")
        .at(options.location().child("lock"))
        .help("restore it, or run the `lock` command; to do without one, restart the server");
    HostStartupError::catalogue_drift(None, gone)
}

/// Whatever stands under the default name counts, so that one which cannot be read is a fault.
pub(crate) fn in_force(options: &Section<McpOptions>) -> Option<PathBuf> {
    let path = path(options);
    (options.lock().is_some() || path.symlink_metadata().is_ok()).then_some(path)
}

struct Unusable {
    problem: String,
    help: &'static str,
}

impl Unusable {
    fn broken(problem: impl ToString) -> Self {
        Self { problem: problem.to_string(), help: "run the `lock` command to write it" }
    }
}

fn read(path: &Path) -> Result<Value, Unusable> {
    parse(Source::read(path, MAX_MIB, |_| Outline::default()).map_err(Unusable::broken)?.text())
}

fn parse(text: &str) -> Result<Value, Unusable> {
    let lock: Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Unusable::broken)?;
    match lock["version"].as_u64() {
        None => Err(Unusable::broken("it has no `version`")),
        Some(1..=LATEST) if lock["tools"].is_object() => Ok(lock),
        Some(1..=LATEST) => Err(Unusable::broken("it has no `tools` object")),
        Some(version) => Err(Unusable {
            problem: format!(
                "it has format version {version}, and this release reads up to {LATEST}"
            ),
            help: "use the release that wrote it, or run the `lock` command again",
        }),
    }
}

impl Review {
    /// Whether a grant names its callers by a variable that is not set, so that it cannot be locked.
    pub(crate) fn awaits_variable(&self) -> bool {
        self.rules().grants().any(|grant| grant.callers().to_string().contains("${"))
    }

    /// The text of a lock file, and what has changed since the `existing` one.
    /// Text that is no lock file of a known format counts as none, so it is replaced.
    pub fn lock(&self, existing: Option<&str>) -> Result<LockUpdate, LockError> {
        update(self, existing)
    }
}
