//! A schema as a graph: which values are subschemas, and where references lead.

use std::collections::{HashMap, HashSet};

use jsonschema::{Draft, Registry};
use serde_json::Value;

use crate::{
    InvalidSchema,
    keywords::{ABOUT, ALL, IN_PLACE, children, step},
};

/// Validation recurses once for each, on every call.
const MAX_CHAIN: usize = 64;
const BASE: &str = "json-schema:///";

/// Subschemas are told apart by where they are, since equal ones can stand in different places.
pub(crate) fn identity(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

/// Whether the schema's own `type` is `kind`, or a list that has it.
pub(crate) fn has_type(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
}

pub(crate) fn dangling(pointer: &str) -> InvalidSchema {
    let message = "a `$ref` leaves the document, or names nothing in it";
    InvalidSchema::new(
        pointer,
        message,
        "put what it refers to under `$defs`, and write `#/$defs/Name`",
    )
}

pub(crate) struct Graph<'a> {
    pub(crate) root: &'a Value,
    targets: HashMap<usize, Vec<&'a Value>>,
    pub(crate) flaw: Option<InvalidSchema>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(root: &'a Value, draft: Draft) -> Self {
        let mut graph = Self { root, targets: HashMap::new(), flaw: None };
        let values = everything_in(root);
        let refers = |value: &&Value| {
            ["$ref", "$dynamicRef", "$recursiveRef"].iter().any(|key| value[key].is_string())
        };
        if values.iter().any(refers) {
            graph.flaw = graph.resolve(&values, draft).err();
        }
        graph
    }

    fn resolve(&mut self, values: &[&'a Value], draft: Draft) -> Result<(), InvalidSchema> {
        let inside: HashMap<usize, &'a Value> =
            values.iter().map(|value| (identity(value), *value)).collect();
        let anchored = values.iter().filter(|value| {
            value["$dynamicAnchor"].is_string() || value["$recursiveAnchor"] == true
        });
        let anchored: Vec<&'a Value> = anchored.copied().collect();
        let registry = Registry::new()
            .draft(draft)
            .add(BASE, self.root)
            .and_then(|registry| registry.prepare());
        let registry = registry.map_err(|_| dangling(""))?;
        let base = registry.resolver(jsonschema::uri::from_str(BASE).map_err(|_| dangling(""))?);
        let base =
            base.in_subresource(draft.create_resource_ref(self.root)).map_err(|_| dangling(""))?;

        let (mut seen, mut pending, mut outcome) =
            (HashSet::new(), vec![(self.root, base)], Ok(()));
        while let Some((schema, resolver)) = pending.pop() {
            if !seen.insert(identity(schema)) {
                continue;
            }
            for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
                let Some(reference) = schema[keyword].as_str() else { continue };
                let found = resolver.lookup(reference).ok().map(|found| found.into_inner());
                match found.and_then(|(target, resolver, _)| {
                    Some((*inside.get(&identity(target))?, resolver))
                }) {
                    Some((target, resolver)) => {
                        let targets = self.targets.entry(identity(schema)).or_default();
                        targets.push(target);
                        // Which anchor a dynamic reference takes depends on the route, so all count.
                        targets.extend(anchored.iter().filter(|other| match keyword {
                            "$dynamicRef" => {
                                other["$dynamicAnchor"].as_str() == reference.rsplit('#').next()
                            }
                            "$recursiveRef" => other["$recursiveAnchor"] == true,
                            _ => false,
                        }));
                        pending.push((target, resolver));
                    }
                    None if outcome.is_ok() => {
                        outcome = Err(dangling(&step(&self.pointer_to(schema), keyword)))
                    }
                    None => {}
                }
            }
            for child in children(schema, &ALL) {
                let scoped = resolver.in_subresource(draft.create_resource_ref(child));
                pending.push((child, scoped.map_err(|_| dangling(&self.pointer_to(child)))?));
            }
        }
        outcome?;
        let mut lengths = HashMap::new();
        let mut referring =
            values.iter().filter(|value| self.targets.contains_key(&identity(value)));
        match referring.find(|schema| self.chain(schema, 0, &mut lengths) > MAX_CHAIN) {
            Some(schema) => Err(InvalidSchema::new(
                &self.pointer_to(schema),
                format!("more than {MAX_CHAIN} references and combinators follow each other"),
                "refer to the schema that is meant directly",
            )),
            None => Ok(()),
        }
    }

    /// The longest run of subschemas that apply to one value. A loop counts once.
    fn chain(&self, schema: &'a Value, depth: usize, lengths: &mut HashMap<usize, usize>) -> usize {
        if let Some(length) = lengths.get(&identity(schema)) {
            return *length;
        }
        if depth > MAX_CHAIN {
            return depth;
        }
        lengths.insert(identity(schema), 0);
        let next = children(schema, &[IN_PLACE, ABOUT]).into_iter().chain(self.targets(schema));
        let length = 1 + next.map(|next| self.chain(next, depth + 1, lengths)).max().unwrap_or(0);
        lengths.insert(identity(schema), length);
        length
    }

    /// Where the references of `schema` lead.
    pub(crate) fn targets(&self, schema: &Value) -> impl Iterator<Item = &'a Value> {
        self.targets.get(&identity(schema)).into_iter().flatten().copied()
    }

    /// The given schemas, and all that references and `keywords` apply beside them.
    pub(crate) fn closure(&self, schemas: &[&'a Value], keywords: &[&[&str]]) -> Vec<&'a Value> {
        let mut seen: HashSet<usize> = schemas.iter().map(|schema| identity(schema)).collect();
        let (mut all, mut next) = (schemas.to_vec(), 0);
        while let Some(&schema) = all.get(next) {
            let more = self.targets(schema).chain(children(schema, keywords));
            all.extend(more.filter(|schema| seen.insert(identity(schema))));
            next += 1;
        }
        all
    }

    pub(crate) fn pointer_to(&self, wanted: &Value) -> String {
        pointer_in(self.root, wanted)
    }
}

/// The JSON pointer from `root` to a part of it.
pub(crate) fn pointer_in(root: &Value, wanted: &Value) -> String {
    fn search(value: &Value, wanted: &Value) -> Option<String> {
        match value {
            _ if std::ptr::eq(value, wanted) => Some(String::new()),
            Value::Object(map) => map
                .iter()
                .find_map(|(key, child)| search(child, wanted).map(|rest| step("", key) + &rest)),
            Value::Array(list) => list
                .iter()
                .enumerate()
                .find_map(|(at, child)| search(child, wanted).map(|rest| format!("/{at}{rest}"))),
            _ => None,
        }
    }
    search(root, wanted).unwrap_or_default()
}

fn everything_in(root: &Value) -> Vec<&Value> {
    let (mut all, mut next) = (vec![root], 0);
    while let Some(&value) = all.get(next) {
        all.extend(value.as_array().into_iter().flatten());
        all.extend(value.as_object().into_iter().flat_map(|members| members.values()));
        next += 1;
    }
    all
}
