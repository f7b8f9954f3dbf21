//! The properties that a schema gives an object.

use std::{
    collections::{BTreeSet, HashSet},
    ptr,
};

use serde_json::{Map, Value, json};

use super::{Document, files::is_schema_name};
use crate::{field::steps, template::as_items};

/// How many subschemas gathering looks at before it gives up.
const FUEL: usize = 500;

/// The properties of an object, gathered through references and combinators.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) properties: Map<String, Value>,
    pub(super) required: Vec<String>,
}

impl Fields {
    /// `None` if the schema also admits something other than an object or null, or names no property.
    pub(super) fn of(document: &Document, schema: &Value) -> Result<Option<Self>, String> {
        let fields = Self::gather(document, schema, &[], &mut { FUEL })?;
        Ok(fields.filter(|fields| !fields.properties.is_empty()))
    }

    /// Adds the properties of the children of `parent`, if it has a `discriminator`, and gives their
    /// names. Which child is meant depends on the call, so none of them is required.
    pub(super) fn add_children(
        &mut self,
        document: &Document,
        parent: &Value,
    ) -> Result<Vec<String>, String> {
        let mut of_any = Self::default();
        for child in children(document, parent)? {
            if let Some(mut child) = Self::of(document, child)? {
                child.properties.retain(|name, _| !self.properties.contains_key(name));
                of_any.join(child.properties, "anyOf");
            }
        }
        let names = of_any.properties.keys().cloned().collect();
        self.properties.extend(of_any.properties);
        Ok(names)
    }

    fn gather(
        document: &Document,
        schema: &Value,
        open: &[&Value],
        fuel: &mut usize,
    ) -> Result<Option<Self>, String> {
        // A parent that lists its children, each of which extends it, adds nothing the second time.
        if open.iter().any(|outer| std::ptr::eq(*outer, schema)) {
            return Ok(Some(Self::default()));
        }
        let open = &[open, &[schema]].concat();
        let types = as_items(&schema["type"]);
        if *fuel == 0
            || types.iter().any(|kind| kind.is_string() && kind != "object" && kind != "null")
        {
            return Ok(None);
        }
        *fuel -= 1;
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        let listed = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        // Draft 3 wrote `required: true` on the property, and documents still do.
        let flagged = properties
            .iter()
            .filter(|(_, property)| property["required"] == true)
            .map(|(name, _)| name.as_str());
        let mut fields =
            Self { required: listed.chain(flagged).map(str::to_owned).collect(), properties };

        let referred =
            schema["$ref"].as_str().map(|reference| document.target(reference)).transpose()?;
        for part in referred.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
            let Some(part) = Self::gather(document, part, open, fuel)? else { return Ok(None) };
            fields.required.extend(part.required);
            fields.join(part.properties, "allOf");
        }
        for branches in
            ["oneOf", "anyOf"].into_iter().filter_map(|keyword| schema[keyword].as_array())
        {
            let is_null =
                |branch: &Value| branch["type"] == "null" || super::schema::is_null(branch);
            let (mut any, mut in_all) = (Self::default(), None::<Vec<String>>);
            for branch in branches.iter().filter(|branch| !is_null(branch)) {
                let Some(branch) = Self::gather(document, branch, open, fuel)? else {
                    return Ok(None);
                };
                in_all
                    .get_or_insert_with(|| branch.required.clone())
                    .retain(|name| branch.required.contains(name));
                any.join(branch.properties, "anyOf");
            }
            fields.required.extend(in_all.unwrap_or_default());
            // A branch's word on a shared property holds only in that branch.
            any.properties.retain(|name, _| !fields.properties.contains_key(name));
            fields.properties.extend(any.properties);
        }
        Ok(Some(fields))
    }

    fn join(&mut self, properties: Map<String, Value>, combinator: &str) {
        for (name, schema) in properties {
            match self.properties.get_mut(&name) {
                None => drop(self.properties.insert(name, schema)),
                Some(known) if *known == schema => {}
                Some(known) => {
                    let joined_before =
                        known.as_object().is_some_and(|keywords| keywords.len() == 1);
                    match known
                        .get_mut(combinator)
                        .and_then(Value::as_array_mut)
                        .filter(|_| joined_before)
                    {
                        Some(parts) => parts.extend((!parts.contains(&schema)).then_some(schema)),
                        None => *known = json!({ combinator: [known.take(), schema] }),
                    }
                }
            }
        }
    }
}

/// The schemas that a discriminator can choose: those that it maps, and those that extend its own.
fn children<'d>(document: &'d Document, written: &'d Value) -> Result<Vec<&'d Value>, String> {
    let mut parent = document.follow(written)?;
    // Before 3.1, a reference is wrapped like this to give it a description.
    if let [only] = as_items(&parent["allOf"])
        && only.is_object()
        && parent.get("properties").is_none()
        && ptr::eq(parent, written)
    {
        parent = document.follow(only)?;
    }
    // With a list of branches, the discriminator chooses among those.
    if parent["discriminator"].is_null() || parent.get("oneOf").or(parent.get("anyOf")).is_some() {
        return Ok(Vec::new());
    }
    let mut family = vec![parent];
    let mapped = parent["discriminator"]["mapping"].as_object().into_iter().flat_map(Map::values);
    for target in mapped.filter_map(Value::as_str) {
        let named = format!("{}/{target}", document.schemas_pointer());
        let found = document.target(if is_schema_name(target) { &named } else { target });
        family.extend(found.and_then(|found| document.follow(found)));
    }
    let all = document.members(document.schemas_pointer());
    let mut others = Vec::from_iter(all.filter_map(|(_, schema)| document.follow(schema).ok()));
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        let is_member =
            |part: &Value| document.follow(part).is_ok_and(|part| ptr::eq(part, member));
        family.extend(others.extract_if(.., |other| {
            other["allOf"].as_array().is_some_and(|parts| parts.iter().any(is_member))
        }));
        next += 1;
    }
    Ok(family.split_off(1))
}

/// Whether it is certain that what `schema` describes has no field at `path`, as `select` reads it.
pub(super) fn lacks(document: &Document, schema: &Value, path: &str) -> bool {
    let Ok(mut schema) = document.follow(schema) else { return false };
    if let Some(Ok(items)) = schema.get("items").map(|items| document.follow(items)) {
        schema = items;
    }
    let is_open = schema.get("additionalProperties").is_some_and(|others| *others != false)
        || schema.get("discriminator").is_some();
    match Fields::of(document, schema) {
        Ok(Some(Fields { properties, .. })) if !is_open && !properties.contains_key(path) => {
            let inner =
                path.split_once('.').and_then(|(field, rest)| Some((properties.get(field)?, rest)));
            inner.is_none_or(|(field, rest)| lacks(document, field, rest))
        }
        _ => false,
    }
}

/// The name of each field at any depth of `schemas`, beside that of the field which holds it.
/// Both are in lower case, and the holder of a field at the top is empty.
pub(super) fn nesting(document: &Document, schemas: &[&Value]) -> BTreeSet<(String, String)> {
    let mut pairs = BTreeSet::new();
    let mut seen = HashSet::new();
    let mut pending = Vec::from_iter(schemas.iter().map(|&schema| (String::new(), schema)));
    while let Some((holder, schema)) = pending.pop() {
        if !seen.insert((holder.clone(), ptr::from_ref(schema))) {
            continue;
        }
        let Ok(schema) = document.follow(schema) else { continue };
        for keyword in ["items", "additionalProperties", "allOf", "anyOf", "oneOf"] {
            let parts = as_items(&schema[keyword]).iter().filter(|part| part.is_object());
            pending.extend(parts.map(|part| (holder.clone(), part)));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let mut holder = holder.clone();
            for step in steps(name) {
                pairs.insert((holder, step.clone()));
                holder = step;
            }
            pending.push((holder, property));
        }
    }
    pairs
}
