//! How two locks of one format differ.

use platform_schema::difference::{compare, keys};
use serde_json::Value;

use super::{access, hidden::hide_alike, remembering};
use crate::tool::called;

const MAX_DETAILS: usize = 20;

/// One difference between a lock file and the host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockChange {
    tool: Option<String>,
    summary: String,
    details: Vec<String>,
}

impl LockChange {
    /// The [qualified name](crate::ToolKind) of the tool whose definition or behaviour has changed, if that is what it is about.
    pub fn tool(&self) -> Option<&str> {
        self.tool.as_deref()
    }

    /// One sentence.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The values that differ, as lines that begin with `-` and `+`.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        self.details.iter().map(String::as_str)
    }

    fn new(summary: String) -> Self {
        Self { tool: None, summary, details: Vec::new() }
    }

    fn of_values(summary: String, old: &Value, new: &Value) -> Self {
        let mut details = Vec::new();
        compare("", Some(old), Some(new), &mut details);
        details.truncate(MAX_DETAILS);
        Self { tool: None, summary, details }
    }
}

/// It is empty only if the two are the same. `file` is what to call the old one, if it is a file.
pub(super) fn between(old: &Value, new: &Value, file: Option<&str>) -> Vec<LockChange> {
    let mut old_tools = old["tools"].clone();
    hide_alike(&mut old_tools, &new["tools"]);
    let mut changes = of_tools(&old_tools, &new["tools"], file);
    if new["version"] == 1 {
        return changes;
    }
    let of_grants = access::of_grants(old, new);
    let is_explained = !of_grants.is_empty();
    changes.extend(
        of_grants
            .into_iter()
            .chain(access::of_never(&old["never"], &new["never"]))
            .chain(remembering::of_rules(old, new))
            .map(LockChange::new),
    );
    changes.extend(of_views(&old["views"], &new["views"]));
    if old["instructions"] != new["instructions"] {
        let [old, new] =
            [old, new].map(|lock| serde_json::json!({ "instructions": lock["instructions"] }));
        changes.push(LockChange::of_values(
            "the model is given other `instructions`".to_owned(),
            &old,
            &new,
        ));
    }
    if old["roles"] != new["roles"] {
        changes.push(LockChange::of_values(
            "the roles are others".to_owned(),
            &old["roles"],
            &new["roles"],
        ));
    }
    if old["grants"] != new["grants"] && !is_explained {
        let mut change = LockChange::new(
            "the grants are others, though they admit the same calls of the exposed tools"
                .to_owned(),
        );
        for (sign, these, others) in [('-', old, new), ('+', new, old)] {
            let is_kept =
                |grant: &&Value| others["grants"].as_array().is_some_and(|all| all.contains(grant));
            let differing =
                these["grants"].as_array().into_iter().flatten().filter(|grant| !is_kept(grant));
            change
                .details
                .extend(differing.take(MAX_DETAILS).map(|grant| format!("{sign} {grant}")));
        }
        changes.push(change);
    }
    changes
}

fn of_views(old: &Value, new: &Value) -> Vec<LockChange> {
    let changed = keys(old, new).into_iter().filter(|name| old[name] != new[name]);
    let each = changed.map(|name| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) => {
            LockChange::of_values(format!("the view `{name}` offers something else"), old, new)
        }
        (None, _) => LockChange::new(format!("the view `{name}` is new")),
        (_, None) => LockChange::new(format!("the view `{name}` is gone")),
    });
    each.collect()
}

fn of_tools(old: &Value, new: &Value, file: Option<&str>) -> Vec<LockChange> {
    let changed = keys(old, new).into_iter().filter(|name| old[name] != new[name]);
    let each = changed.map(|name| {
        let it = called(name);
        let (old, new) = (old.get(name), new.get(name));
        let (alone, against) = match (old, new) {
            (None, _) => ("is exposed", ", and is not in FILE"),
            (_, None) => ("is no longer exposed", ", but is in FILE"),
            (Some(old), Some(new)) if old["does"] != new["does"] => {
                ("now does something else", " than FILE says")
            }
            _ => ("differs", " from FILE"),
        };
        let against = file.map(|file| against.replace("FILE", file)).unwrap_or_default();
        let mut summary = format!("{it} {alone}{against}");
        if let Some(labels) = old.zip(new).and_then(|(old, new)| remembering::of_tool(old, new)) {
            summary += &format!(": it {labels}");
        }
        let change = match old.zip(new) {
            Some((old, new)) => LockChange::of_values(summary, old, new),
            None => LockChange::new(summary),
        };
        LockChange { tool: Some(name.to_owned()), ..change }
    });
    each.collect()
}
