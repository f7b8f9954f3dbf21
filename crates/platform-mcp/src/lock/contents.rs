//! What a lock file holds. It is the same on every run and machine, and in whatever order things are written.

use std::collections::{BTreeMap, BTreeSet};

use platform_permissions::{Approval, Callers, Grant, Never, Permission};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::{Review, ToolCatalogue, ToolDefinition, ToolKind, catalogue::Entry};

/// What a lock of version 1 is compared with: the definitions of the exposed tools, with their permissions.
pub(super) fn first_format(catalogue: &ToolCatalogue) -> Value {
    let entries = catalogue.all().map(|tool| (tool.qualified_name().to_owned(), definition(tool)));
    json!({ "version": 1, "tools": sorted(entries.collect::<Map<_, _>>().into()) })
}

fn definition(definition: &ToolDefinition) -> Value {
    let mut entry = json!(definition);
    entry["permission"] = definition.permission().as_str().into();
    if definition.kind() != ToolKind::Tool {
        entry["inputSchema"] = definition.input_schema().clone();
        entry.as_object_mut().map(|entry| entry.remove("arguments"));
    }
    entry.as_object_mut().map(|entry| entry.remove("name"));
    entry
}

/// Also who may call them, what they do, and what is recorded of that.
pub(super) fn second_format(review: &Review) -> impl Serialize {
    #[derive(Serialize)]
    struct Lock<'a> {
        #[serde(flatten)]
        rules: Value,
        tools: Tools<'a>,
    }
    let rules = review.rules();
    let rules = json!({
        "version": 2,
        "instructions": review.instructions.as_deref(),
        "roles": Map::from_iter(rules.roles().map(|(role, permissions)| (role.to_owned(), names(permissions.iter())))),
        "grants": in_order(rules.grants().map(|one| grant(one))),
        "never": sorted(Map::from_iter(rules.never().map(|one| (one.name().to_owned(), never(one)))).into()),
    });
    Lock { rules, tools: Tools(review.catalogue()) }
}

/// They are described one at a time, since every startup takes the digest of them all.
struct Tools<'a>(&'a ToolCatalogue);

impl Serialize for Tools<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let by_name = self.0.entries().map(|tool| (tool.definition.qualified_name(), tool));
        let by_name = BTreeMap::from_iter(by_name);
        serializer.collect_map(by_name.into_iter().map(|(name, one)| (name, tool(one))))
    }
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

fn grant(grant: &Grant) -> Value {
    let mut entry = callers(grant.callers());
    entry["permissions"] = names(grant.permissions());
    if !grant.conditions().is_empty() {
        entry["where"] = conditions(grant.conditions());
    }
    match grant.approval().map(Approval::permission) {
        Some(Some(permission)) => entry["approved_by"] = permission.as_str().into(),
        Some(None) => entry["confirm"] = true.into(),
        None => {}
    }
    entry
}

fn never(never: &Never) -> Value {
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
pub(super) fn callers_in(entry: &Value) -> Callers {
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

fn names<'a>(permissions: impl Iterator<Item = &'a Permission>) -> Value {
    json!(BTreeSet::from_iter(permissions.map(Permission::as_str)))
}

fn in_order(values: impl Iterator<Item = Value>) -> Value {
    let mut values = Vec::from_iter(values);
    values.sort_by_cached_key(Value::to_string);
    values.dedup();
    values.into()
}

fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}
