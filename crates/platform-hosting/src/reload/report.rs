//! What a reload says of itself: to whoever asked, in the log, and in the trail.

use std::sync::Arc;

use crate::{
    AuditOutcome, AuditRecord, Config, Finding, Principal, StartupFailure, generation::Generation,
};

/// Of faults, of warnings and of changes. One more line counts the rest.
const MOST_LOGGED: usize = 200;

/// What has asked for a reload.
#[derive(Clone, Copy)]
pub(super) enum Trigger {
    Signal,
    Watch,
    /// The product's own code.
    Program,
}

/// A reload that has succeeded.
#[derive(Clone, Debug)]
pub struct Reloaded {
    policy: Option<Arc<str>>,
    changes: Vec<String>,
    warnings: Vec<Finding>,
    /// The keys of the configuration, and the files, that differ. The policy does not hold them all.
    edited: String,
}

impl Reloaded {
    pub(super) fn of(next: &mut Generation, earlier: &Config) -> Self {
        let mut edited = next.config.keys_changed_from(earlier);
        let [now, before] = [&next.config, earlier].map(|config| config.files_read().stamps());
        edited.extend(now.changed_from(&before).map(|file| file.display().to_string()));
        edited.truncate(MOST_LOGGED);
        Self {
            edited: edited.join(", "),
            policy: next.serving.policy.clone(),
            changes: std::mem::take(&mut next.started.changes),
            warnings: next.findings.warnings(),
        }
    }

    /// The digest of the tools and rules that are now in force, as records have it.
    pub fn policy(&self) -> Option<&str> {
        self.policy.as_deref()
    }

    /// What has become possible, and what no longer is, in the words of the `lock` command.
    pub fn changes(&self) -> &[String] {
        &self.changes
    }

    /// What the checks warned of.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }
}

fn record(outcome: AuditOutcome, policy: Option<Arc<str>>, trigger: Trigger) -> AuditRecord {
    let trigger = match trigger {
        Trigger::Signal => "signal",
        Trigger::Watch => "watch",
        Trigger::Program => "program",
    };
    let record = AuditRecord::new(&Principal::local(), "config.reload", outcome)
        .with_argument("trigger", &trigger.into());
    match policy {
        Some(digest) => record.with_policy(digest),
        None => record,
    }
}

pub(super) fn success(reloaded: &Reloaded, trigger: Trigger) -> AuditRecord {
    record(AuditOutcome::SUCCEEDED, reloaded.policy.clone(), trigger)
        .with_argument("edited", &reloaded.edited.as_str().into())
}

/// `policy` is the one that stays in force.
pub(super) fn failure(
    failure: &StartupFailure,
    policy: Option<Arc<str>>,
    trigger: Trigger,
) -> AuditRecord {
    let faults = failure.faults().iter().take(MOST_LOGGED).map(|fault| {
        let diagnostic = fault.diagnostic();
        match diagnostic.location() {
            Some(at) => format!("{}: {} ({at})", fault.code(), diagnostic.message()),
            None => format!("{}: {}", fault.code(), diagnostic.message()),
        }
    });
    record(AuditOutcome::FAILED, policy, trigger).with_reason(&Vec::from_iter(faults).join("; "))
}

pub(super) fn log_success(reloaded: &Reloaded) {
    for warning in reloaded.warnings.iter().take(MOST_LOGGED) {
        tracing::warn!(code = warning.code(), "{}", warning.diagnostic());
    }
    for change in reloaded.changes.iter().take(MOST_LOGGED) {
        tracing::info!("{change}");
    }
    tracing::info!(
        policy = reloaded.policy(),
        edited = reloaded.edited,
        changes = reloaded.changes.len(),
        not_logged = beyond_the_log(reloaded.changes.len()),
        "the configuration is reloaded"
    );
}

pub(super) fn log_failure(failure: &StartupFailure) {
    for fault in failure.faults().iter().take(MOST_LOGGED) {
        tracing::error!(code = fault.code(), "{}", fault.diagnostic());
    }
    tracing::error!(
        faults = failure.faults().len(),
        not_logged = beyond_the_log(failure.faults().len()),
        "the reload is refused, and the configuration in force stays"
    );
}

fn beyond_the_log(count: usize) -> Option<usize> {
    (count > MOST_LOGGED).then(|| count - MOST_LOGGED)
}
