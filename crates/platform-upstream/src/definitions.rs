//! What is kept of the definitions that a server lists, and when two of them differ.

use std::collections::{BTreeMap, BTreeSet};

use platform_schema::{difference::keys, step, subschemas_mut, visible::visible};
use serde_json::Value;

use crate::PinKind;

/// The order of these lists means nothing, and some servers take it from a hash table.
const SETS: [&str; 6] = ["required", "enum", "type", "allOf", "anyOf", "oneOf"];

/// Those of one list.
pub(crate) struct Definitions {
    kind: PinKind,
    /// What is pinned of each, by its name or its URI.
    pub(crate) all: BTreeMap<String, Value>,
    /// Names with two meanings, which are left out.
    ambiguous: BTreeSet<String>,
    /// What was left out, and why.
    pub(crate) flaws: BTreeSet<String>,
}

impl Definitions {
    pub(crate) fn new(kind: PinKind) -> Self {
        Self { kind, all: BTreeMap::new(), ambiguous: BTreeSet::new(), flaws: BTreeSet::new() }
    }

    /// Says whether any of them is new.
    pub(crate) fn add(&mut self, listed: Vec<Value>) -> bool {
        let mut has_news = false;
        let (kind, members) = (self.kind.as_str(), self.kind.members());
        for mut definition in listed {
            let Some(name) = definition[members[0]].as_str().map(str::to_owned) else {
                self.note(&format!("one of its {kind}s has no `{}`", members[0]));
                continue;
            };
            let members =
                members.iter().filter_map(|key| Some((*key, definition.get_mut(key)?.take())));
            let pinned = Value::from_iter(members.filter(|(_, member)| !member.is_null()));
            match self.all.get(&name) {
                _ if self.ambiguous.contains(&name) => {}
                Some(known) if differences(known, &pinned).is_empty() => {}
                Some(_) => {
                    self.note(&format!("two different {kind}s of it are called `{name}`"));
                    self.all.remove(&name);
                    self.ambiguous.insert(name);
                }
                None => {
                    self.all.insert(name, pinned);
                    has_news = true;
                }
            }
        }
        has_news
    }

    pub(crate) fn note(&mut self, flaw: &str) {
        self.flaws.insert(visible(flaw));
    }
}

/// The JSON pointers at which two definitions say something else.
pub(crate) fn differences(one: &Value, other: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    if one != other {
        collect("", &in_order(one), &in_order(other), &mut pointers);
    }
    pointers
}

fn collect(pointer: &str, one: &Value, other: &Value, pointers: &mut Vec<String>) {
    if !one.is_object() || !other.is_object() {
        pointers.push(pointer.to_owned());
        return;
    }
    for key in keys(one, other).into_iter().filter(|key| one.get(key) != other.get(key)) {
        collect(&step(pointer, key), &one[key], &other[key], pointers);
    }
}

fn in_order(definition: &Value) -> Value {
    let mut definition = definition.clone();
    definition.sort_all_objects();
    for key in ["inputSchema", "outputSchema"] {
        if let Some(schema) = definition.get_mut(key) {
            sort_sets(schema);
        }
    }
    definition
}

fn sort_sets(schema: &mut Value) {
    for inner in subschemas_mut(schema) {
        sort_sets(inner.into_schema());
    }
    for keyword in SETS {
        if let Some(Value::Array(members)) = schema.get_mut(keyword) {
            members.sort_by_cached_key(Value::to_string);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_order_of_a_set_is_no_difference() {
        let with = |list: Value| {
            let inner = json!({ "enum": list, "default": { "required": list } });
            json!({ "inputSchema": { "required": list, "properties": { "a/b": inner } } })
        };
        assert_eq!(
            differences(&with(json!(["a", "b"])), &with(json!(["b", "a"]))),
            ["/inputSchema/properties/a~1b/default/required"]
        );
    }
}
