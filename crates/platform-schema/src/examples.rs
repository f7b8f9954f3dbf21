//! Values that are worth trying against some schemas. Nothing says that one meets them.

use std::collections::BTreeSet;

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Map, Value, json};

use crate::{javascript::respelt, subschemas};

const MAX_DEPTH: usize = 3;
const MAX_SCHEMAS: usize = 64;
const MAX_EXAMPLES: usize = 200;
const MAX_LENGTH: u64 = 4096;
const BOUNDS: [&str; 5] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];

/// The values that the first of `schemas` names come first, and empty ones last. References are
/// looked up in `root`.
pub fn examples(schemas: &[&Value], root: &Value) -> Vec<Value> {
    at_depth(schemas, root, 0)
}

fn at_depth(schemas: &[&Value], root: &Value, depth: usize) -> Vec<Value> {
    let schemas = in_place(schemas, root);
    let mut all = Vec::new();
    for schema in &schemas {
        let listed =
            ["enum", "examples"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        all.extend(
            listed
                .take(MAX_EXAMPLES)
                .chain(schema.get("const"))
                .chain(schema.get("default"))
                .cloned(),
        );
    }
    let mut texts =
        Vec::from_iter(all.iter().filter_map(Value::as_str).take(16).map(str::to_owned));
    all.extend(numbers(&schemas));
    texts.extend(texts_of(&schemas));
    for text in texts {
        all.extend(
            [
                text.clone(),
                text.to_uppercase(),
                text.to_lowercase(),
                text.clone() + " ",
                text + "x",
            ]
            .map(Value::from),
        );
    }
    all.extend([json!("example"), json!("x"), json!(1), json!(0), json!(true), json!(false)]);
    if depth < MAX_DEPTH {
        all.extend(lists(&schemas, root, depth));
        all.extend(objects(&schemas, root, depth));
    }
    all.extend([
        json!(["x"]),
        json!({ "x": 1 }),
        json!(" "),
        json!(""),
        json!([]),
        json!({}),
        Value::Null,
    ]);
    let mut seen = BTreeSet::new();
    all.retain(|value| seen.insert(value.to_string()));
    all
}

/// With all that they apply to the same value.
fn in_place<'s>(schemas: &[&'s Value], root: &'s Value) -> Vec<&'s Value> {
    let mut all = Vec::new();
    let mut pending = Vec::from_iter(schemas.iter().rev().copied());
    while let Some(schema) = pending.pop().filter(|_| all.len() < MAX_SCHEMAS) {
        all.push(schema);
        let inner = subschemas(schema).into_iter().filter(|inner| inner.is_in_place());
        pending.extend(inner.map(|inner| inner.into_schema()).rev());
        pending.extend(
            schema["$ref"]
                .as_str()
                .and_then(|reference| root.pointer(reference.strip_prefix('#')?)),
        );
    }
    all
}

/// Each bound, its neighbours, and what lies between two.
fn numbers(schemas: &[&Value]) -> Vec<Value> {
    let bounds = Vec::from_iter(
        schemas
            .iter()
            .flat_map(|schema| BOUNDS.map(|key| &schema[key]))
            .filter(|bound| bound.is_number())
            .take(8),
    );
    let mut whole = Vec::new();
    let mut near = Vec::new();
    for bound in &bounds {
        if let Some(bound) = bound.as_number().and_then(|number| number.as_i128()) {
            whole.extend(
                [bound + 1, bound, bound - 1]
                    .into_iter()
                    .filter_map(serde_json::Number::from_i128)
                    .map(Value::from),
            );
        }
        let one = bound.as_f64().unwrap_or_default();
        near.extend([one, one.floor() + 1.0, one.ceil() - 1.0, one + 0.5, one - 0.5, one * 2.0]);
        for other in bounds.iter().filter_map(|other| other.as_f64()) {
            near.extend([f64::midpoint(one, other), ((one / other).floor() + 1.0) * other]);
        }
    }
    let written = |number: f64| {
        if number.fract() == 0.0 && number.abs() < 1e15 {
            json!(number as i64)
        } else {
            json!(number)
        }
    };
    whole
        .into_iter()
        .chain(near.into_iter().filter(|number| number.is_finite()).map(written))
        .collect()
}

fn texts_of(schemas: &[&Value]) -> Vec<String> {
    let samples = Vec::from_iter(
        schemas.iter().filter_map(|schema| sample(schema["pattern"].as_str()?)).take(4),
    );
    let mut texts = samples.clone();
    for first in &samples {
        texts.extend(samples.iter().map(|second| format!("{first}{second}")));
    }
    let lengths = schemas
        .iter()
        .flat_map(|schema| ["minLength", "maxLength"].map(|key| schema[key].as_u64()))
        .flatten();
    for length in lengths.filter(|length| *length <= MAX_LENGTH).take(4) {
        let start = samples.first().map_or("", String::as_str);
        texts.push(format!("{start:x<0$}", length as usize));
    }
    texts
}

/// A short text that the pattern matches, if it needs no backtracking.
fn sample(pattern: &str) -> Option<String> {
    let respelt = respelt(pattern);
    let parsed = regex_syntax::parse(&jsonschema_regex::to_rust_regex(&respelt).ok()?).ok()?;
    (parsed.properties().minimum_len()? as u64 <= MAX_LENGTH).then(|| shortest(&parsed))
}

fn shortest(expression: &Hir) -> String {
    match expression.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |wanted: &char| {
                class.iter().any(|range| (range.start()..=range.end()).contains(wanted))
            };
            String::from_iter(
                ['x', 'X', '1']
                    .into_iter()
                    .find(has)
                    .or(class.ranges().first().map(|range| range.start())),
            )
        }
        HirKind::Repetition(repetition) if repetition.min > 0 => {
            shortest(&repetition.sub).repeat(repetition.min as usize)
        }
        HirKind::Capture(capture) => shortest(&capture.sub),
        HirKind::Concat(parts) => parts.iter().map(shortest).collect(),
        HirKind::Alternation(choices) => {
            let least = choices
                .iter()
                .min_by_key(|choice| choice.properties().minimum_len().unwrap_or(usize::MAX));
            least.map(shortest).unwrap_or_default()
        }
        _ => String::new(),
    }
}

fn lists(schemas: &[&Value], root: &Value, depth: usize) -> Vec<Value> {
    let of_items = Vec::from_iter(
        schemas.iter().flat_map(|schema| [schema.get("contains"), schema.get("items")]).flatten(),
    );
    let bounds = schemas.iter().flat_map(|schema| {
        [
            schema["minItems"].as_u64(),
            schema["maxItems"].as_u64().map(|most| most.saturating_add(1)),
        ]
    });
    let lengths =
        BTreeSet::from_iter(bounds.flatten().chain([1]).filter(|length| (1..=64).contains(length)));
    if of_items.is_empty() && lengths.len() == 1 {
        return Vec::new();
    }
    let items = at_depth(&of_items, root, depth + 1);
    let each = lengths
        .into_iter()
        .flat_map(|length| items.iter().map(move |item| json!(vec![item; length as usize])));
    each.take(MAX_EXAMPLES).collect()
}

/// Objects with every named property, which differ from the likeliest one in one property each.
fn objects(schemas: &[&Value], root: &Value, depth: usize) -> Vec<Value> {
    let declared = schemas
        .iter()
        .filter_map(|schema| schema["properties"].as_object())
        .flat_map(Map::keys)
        .map(String::as_str);
    let required = schemas
        .iter()
        .filter_map(|schema| schema["required"].as_array())
        .flatten()
        .filter_map(Value::as_str);
    let mut choices: Vec<(&str, Vec<Value>)> = Vec::new();
    for name in required.chain(declared) {
        if choices.len() < 8 && choices.iter().all(|(known, _)| *known != name) {
            let own =
                Vec::from_iter(schemas.iter().filter_map(|schema| schema["properties"].get(name)));
            let mut values = at_depth(&own, root, depth + 1);
            let stated = own.iter().rev().find_map(|schema| schema["type"].as_str());
            values.sort_by_key(|value| stated.is_some_and(|stated| !has_type(value, stated)));
            choices.push((name, values));
        }
    }
    let likeliest = Map::from_iter(
        choices.iter().map(|(name, values)| ((*name).to_owned(), values[0].clone())),
    );
    let mut objects = Vec::new();
    for (name, values) in &choices {
        for value in values.iter().take(MAX_EXAMPLES / choices.len() / (depth + 1)) {
            let mut object = likeliest.clone();
            object.insert((*name).to_owned(), value.clone());
            objects.push(object.into());
        }
    }
    objects
}

fn has_type(value: &Value, name: &str) -> bool {
    super::Types::of(value).meets(super::Types::named(&name.into()))
        && (name != "integer" || !value.is_f64())
}
