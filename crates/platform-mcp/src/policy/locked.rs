//! A tool or a rule as a lock file has it. Approvals and records name these bytes too.

use std::{collections::BTreeSet, time::Duration};

use platform_hosting::memory::Quantity;

use platform_permissions::{Approval, Budget, Callers, Flow, Grant, Never, Permission};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{ToolDefinition, ToolKind, catalogue::Entry};

pub(crate) fn definition(definition: &ToolDefinition) -> Value {
    let mut entry = json!(definition);
    entry["permission"] = definition.permission().as_str().into();
    if definition.kind() != ToolKind::Tool {
        entry["inputSchema"] = definition.input_schema().clone();
        entry.as_object_mut().map(|entry| entry.remove("arguments"));
    }
    entry.as_object_mut().map(|entry| entry.remove("name"));
    entry
}

/// All that a lock holds of one tool, but for its name.
pub(crate) fn tool(tool: &Entry) -> Value {
    let mut entry = definition(&tool.definition);
    if let Some(plan) = &tool.plan {
        entry["does"] = plan.behaviour();
    }
    if !tool.recorded.is_empty() {
        entry["record"] = json!(BTreeSet::from_iter(&tool.recorded));
    }
    if let Some(preview) = &tool.preview {
        entry["preview"] = preview.as_str().into();
    }
    for (key, labels) in [("reads", tool.definition.reads()), ("writes", tool.definition.writes())]
    {
        if let Some(labels) = labels {
            entry[key] = labels.into();
        }
    }
    for (key, form) in &tool.questions {
        entry["asks"][key] = form.shown.clone();
    }
    sorted(entry)
}

/// The place of each of these grants in a lock, from 1.
pub(crate) fn places_of_grants<'a>(grants: impl Iterator<Item = &'a Grant>) -> Vec<usize> {
    let texts = Vec::from_iter(grants.map(|one| grant(one).to_string()));
    let in_lock = Vec::from_iter(BTreeSet::from_iter(&texts));
    texts.iter().map(|text| in_lock.partition_point(|other| *other < text) + 1).collect()
}

pub(crate) fn grant(grant: &Grant) -> Value {
    let mut entry = callers(grant.callers());
    entry["permissions"] = names(grant.permissions());
    if !grant.conditions().is_empty() {
        entry["where"] = conditions(grant.conditions());
    }
    with_approval(entry, grant.approval())
}

pub(crate) fn flow(flow: &Flow) -> Value {
    let entry = json!({
        "from": BTreeSet::from_iter(flow.from()),
        "to": flow.to(),
        "within": duration_in_words(flow.window()),
        "unless": conditions(flow.harmless()),
        "except": in_order(flow.exceptions().map(callers)),
    });
    with_approval(entry, flow.approval())
}

pub(crate) fn budget(budget: &Budget) -> Value {
    let entry = json!({
        "tools": BTreeSet::from_iter(budget.tools()),
        "permissions": names(budget.permissions()),
        "sum": budget.summed(),
        "limit": Quantity::of_limit(budget.limit()),
        "within": duration_in_words(budget.window()),
        "per": budget.shared_by().as_str(),
        "except": in_order(budget.exceptions().map(callers)),
    });
    with_approval(entry, budget.approval())
}

/// A window, as it could be written in the configuration.
#[doc(hidden)]
pub fn duration_in_words(window: Duration) -> String {
    const HOUR: u64 = 60 * 60;
    match (window.as_secs() / HOUR, window.as_secs() % HOUR, window.subsec_nanos()) {
        (hours @ 1..=48, 0, 0) => format!("{hours}h"),
        (hours @ 1.., 0, 0) if hours % 24 == 0 => format!("{}d", hours / 24),
        _ => humantime::format_duration(window).to_string(),
    }
}

fn with_approval(mut entry: Value, approval: Option<&Approval>) -> Value {
    match approval.map(Approval::permission) {
        Some(Some(permission)) => entry["approved_by"] = permission.as_str().into(),
        Some(None) => entry["confirm"] = true.into(),
        None => {}
    }
    entry
}

pub(crate) fn never(never: &Never) -> Value {
    let mut tools = BTreeSet::new();
    for kind in ToolKind::ALL {
        tools.extend(kind.named_by(never).into_iter().map(|name| kind.qualify(name)));
    }
    let mut entry = json!({
        "tools": tools,
        "permissions": names(never.permissions()),
        "where": conditions(never.conditions()),
        "except": in_order(never.exceptions().map(callers)),
        "overrides_grants": never.overrides_grants(),
    });
    if never.yields_to_approval() {
        entry["unless_approved"] = true.into();
    }
    entry
}

/// A single value is held as a list of one.
fn conditions(written: &Map<String, Value>) -> Value {
    let each = written.iter().map(|(parameter, condition)| {
        let condition = match condition {
            Value::Object(_) => condition.clone(),
            Value::Array(values) => in_order(values.iter().cloned()),
            single => json!([single]),
        };
        (parameter.clone(), condition)
    });
    sorted(Map::from_iter(each).into())
}

fn callers(callers: &Callers) -> Value {
    let parts = [
        ("issuer", Some(callers.issuer())),
        ("subject", callers.subject()),
        ("group", callers.group()),
        ("scope", callers.scope()),
    ];
    parts.into_iter().filter_map(|(key, part)| Some((key, part?))).collect()
}

/// The reverse of how callers are written.
pub(crate) fn callers_in(entry: &Value) -> Callers {
    let mut callers = Callers::from_issuer(entry["issuer"].as_str().unwrap_or_default());
    if let Some(subject) = entry["subject"].as_str() {
        callers = callers.with_subject(subject);
    }
    if let Some(group) = entry["group"].as_str() {
        callers = callers.with_group(group);
    }
    if let Some(scope) = entry["scope"].as_str() {
        callers = callers.with_scope(scope);
    }
    callers
}

pub(crate) fn names<'a>(permissions: impl Iterator<Item = &'a Permission>) -> Value {
    json!(BTreeSet::from_iter(permissions.map(Permission::as_str)))
}

pub(crate) fn in_order(values: impl Iterator<Item = Value>) -> Value {
    let mut values = Vec::from_iter(values);
    values.sort_by_cached_key(Value::to_string);
    values.dedup();
    values.into()
}

pub(crate) fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

pub(crate) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    hex::encode(Sha256::digest(value.to_string()))
}
