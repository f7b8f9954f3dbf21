//! Finds every name that a schema could ask a caller for, and judges it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use platform_config::{SecretMarkers, ValueShape};
use serde_json::Value;

use crate::{
    graph::{Graph, identity},
    keywords::{ABOUT, ELEMENTS, IN_PLACE, OTHER_MEMBERS, children},
    patterns, shape,
};

/// A place where a schema asks for something secret-shaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretParameter {
    names: Vec<String>,
    path: String,
    /// The JSON pointer to it in the schema.
    pub pointer: String,
    /// Whether its `format` gave it away, and not its name.
    pub by_format: bool,
}

impl SecretParameter {
    /// The way to it as faults give it: `users[].password`, with `*` for any key of a map.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The property names on that way, outermost first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }
}

/// One place in the arguments, with the schemas that describe it.
#[derive(Clone, Default)]
struct Position<'a> {
    names: Vec<String>,
    path: String,
    schemas: Vec<&'a Value>,
}

impl<'a> Position<'a> {
    fn member(&self, name: &str, schemas: Vec<&'a Value>) -> Self {
        let path =
            if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) };
        let names = self.names.iter().cloned().chain([name.to_owned()]).collect();
        Self { names, path, schemas }
    }
}

/// A member that is named somewhere: what declares it, and where it is first written.
struct Mention<'a> {
    declarations: Vec<&'a Value>,
    written: &'a Value,
    is_pattern: bool,
    /// Every schema that names it.
    by: Vec<&'a Value>,
}

impl<'a> Mention<'a> {
    /// Whether a declaration holds wherever the member is named. One under `if` or `not`, or in
    /// another branch, says nothing of what a caller may be asked for.
    fn is_typed(&self, name: &str, graph: &Graph<'a>, position: &[&'a Value]) -> bool {
        let declared_in = |schemas: &[&'a Value]| {
            graph.closure(schemas, &[&["allOf"]]).iter().any(|schema| {
                ["properties", "patternProperties"]
                    .iter()
                    .any(|key| schema[key].get(name).is_some())
            })
        };
        if declared_in(position) {
            return true;
        }
        let asserting = Vec::from_iter(IN_PLACE.iter().copied().filter(|key| *key != "if"));
        let asserted: HashSet<_> =
            graph.closure(position, &[&asserting]).into_iter().map(identity).collect();
        self.by.iter().all(|by| asserted.contains(&identity(by)) && declared_in(&[by]))
    }
}

pub(crate) fn find(graph: &Graph<'_>, markers: &SecretMarkers) -> Vec<SecretParameter> {
    let mut found = BTreeMap::new();
    let mut report = |at: &Position<'_>, written: &Value, by_format| {
        found.entry(at.path.clone()).or_insert_with(|| SecretParameter {
            names: at.names.clone(),
            path: at.path.clone(),
            pointer: graph.pointer_to(written),
            by_format,
        });
    };
    // Breadth first, so a schema that is reached in many ways is reported by the shortest.
    let mut pending =
        VecDeque::from([Position { schemas: vec![graph.root], ..Position::default() }]);
    let mut entered = HashSet::new();
    while let Some(position) = pending.pop_front() {
        if position.schemas.iter().filter(|schema| entered.insert(identity(schema))).count() == 0 {
            continue;
        }
        let schemas = graph.closure(&position.schemas, &[IN_PLACE, ABOUT]);
        let is_password = |format: &&Value| {
            format.as_str().is_some_and(|name| name.eq_ignore_ascii_case("password"))
        };
        if let Some(format) = schemas.iter().map(|schema| &schema["format"]).find(is_password) {
            report(&position, format, true);
        }
        for (name, mention) in mentions(graph, &schemas) {
            let shape = shape::of(graph, &mention.declarations);
            let spelt =
                if mention.is_pattern { patterns::names_in(name) } else { vec![name.to_owned()] };
            let secret_as = |shape| spelt.iter().any(|name| markers.is_secret(name, shape));
            let secret = secret_as(shape)
                || shape != ValueShape::Text
                    && secret_as(ValueShape::Text)
                    && !mention.is_typed(name, graph, &position.schemas);
            let member = position.member(name, mention.declarations);
            if secret {
                report(&member, mention.written, false);
            }
            pending.push_back(member);
        }
        for (keywords, suffix) in [(ELEMENTS, "[]"), (OTHER_MEMBERS, ".*")] {
            let inner: Vec<_> =
                schemas.iter().flat_map(|schema| children(schema, &[keywords])).collect();
            if !inner.is_empty() {
                let path = format!("{}{suffix}", position.path).trim_start_matches('.').to_owned();
                pending.push_back(Position { names: position.names.clone(), path, schemas: inner });
            }
        }
    }
    found.into_values().collect()
}

fn mentions<'a>(graph: &Graph<'a>, schemas: &[&'a Value]) -> BTreeMap<&'a str, Mention<'a>> {
    let mut all = BTreeMap::new();
    let mut mention =
        |by: &'a Value, name: &'a str, written: &'a Value, declares: bool, is_pattern: bool| {
            let entry = all.entry(name).or_insert(Mention {
                declarations: Vec::new(),
                written,
                is_pattern,
                by: Vec::new(),
            });
            entry.declarations.extend(declares.then_some(written));
            entry.by.push(by);
        };
    let entries =
        |schema: &'a Value, keyword: &str| schema[keyword].as_object().into_iter().flatten();
    for (keyword, is_pattern) in [("properties", false), ("patternProperties", true)] {
        for schema in schemas {
            entries(schema, keyword).for_each(|(name, declaration)| {
                mention(schema, name, declaration, true, is_pattern)
            });
        }
    }
    for schema in schemas {
        let mut listed: Vec<&Value> = schema["required"].as_array().into_iter().flatten().collect();
        for keyword in ["dependentRequired", "dependentSchemas", "dependencies"] {
            for (name, dependents) in entries(schema, keyword) {
                mention(schema, name, dependents, false, false);
                listed.extend(dependents.as_array().into_iter().flatten());
            }
        }
        // Here alone `const` and `enum` hold names, and not data.
        for rule in graph.closure(&children(schema, &[&["propertyNames"]]), &[IN_PLACE, ABOUT]) {
            listed.extend(rule["enum"].as_array().into_iter().flatten().chain(rule.get("const")));
            if let Some(pattern) = rule["pattern"].as_str() {
                mention(schema, pattern, &rule["pattern"], false, true);
            }
        }
        for written in listed {
            written
                .as_str()
                .into_iter()
                .for_each(|name| mention(schema, name, written, false, false));
        }
    }
    all
}
