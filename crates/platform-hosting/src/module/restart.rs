//! Settings that are read once, so that a change of one needs a restart.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::{
    HostStartupError,
    diagnostics::{Diagnostic, Location},
};

/// The fault `restart_required`, for the setting at `at`.
pub fn restart_required(at: Location) -> HostStartupError {
    let changed = Diagnostic::new(format!("`{}` has changed, and that needs a restart", at.path()))
        .at(at.key())
        .help("restart the server, or change it back and reload the rest");
    HostStartupError::custom("restart_required", None, changed)
}

/// Where `now`, which is written at `at`, differs from `before`.
pub(crate) fn changed_keys(before: &Value, now: &Value, at: Location) -> Vec<Location> {
    if before == now {
        return Vec::new();
    }
    let is_table = |value: &Value| value.is_object() || value.is_null();
    let mut changed = Vec::new();
    if is_table(before) && is_table(now) {
        let tables = [before, now].into_iter().filter_map(Value::as_object);
        for key in BTreeSet::from_iter(tables.flat_map(Map::keys)) {
            changed.extend(changed_keys(&before[key], &now[key], at.child(key)));
        }
    }
    if changed.is_empty() { vec![at] } else { changed }
}
