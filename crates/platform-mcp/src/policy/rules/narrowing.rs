//! What one caller is shown of a tool. It may admit calls that the rules refuse, and never the reverse.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use jsonschema::json::cmp::equal;
use platform_hosting::Principal;
use platform_permissions::{Decision, Permission};
use platform_schema::{has_only_plain_references, holds_subschemas, is_in_latest_dialect, listed};
use serde_json::{Map, Value, json};

use super::{Conditions, condition::Condition, reading::conjoin, rulebook::Rulebook};
use crate::{ToolDefinition, catalogue::Entry};

/// Each bound with the one that admits just what it does not.
const OPPOSITES: [(&str, &str); 4] = [
    ("minimum", "exclusiveMaximum"),
    ("exclusiveMinimum", "maximum"),
    ("maximum", "exclusiveMinimum"),
    ("exclusiveMaximum", "minimum"),
];

/// A schema for each parameter that all of a caller's grants constrain.
pub(crate) type Granted = Arc<[(String, Value)]>;

/// Makes the views of one caller's list.
pub(crate) struct Viewer<'a> {
    rules: &'a Rulebook,
    caller: &'a Principal,
    /// `None` if the caller can use none of the grants.
    granted: HashMap<Permission, Option<Granted>>,
}

impl<'a> Viewer<'a> {
    pub(crate) fn new(rules: &'a Rulebook, caller: &'a Principal) -> Self {
        Self { rules, caller, granted: HashMap::new() }
    }

    /// `decision` is about the tool's permission.
    pub(crate) fn view(&mut self, tool: &Entry, decision: &Decision) -> View {
        if !self.rules.concerns(tool, decision) {
            return View::Whole;
        }
        let (rules, caller) = (self.rules, self.caller);
        let granted = match decision.conditional_grants() {
            [] => decision.is_allowed().then(Granted::default),
            _ => self
                .granted
                .entry(tool.definition.permission().clone())
                .or_insert_with(|| granted(rules, caller, decision))
                .clone(),
        };
        let Some(granted) = granted.filter(|_| tool.lacking_attribute(caller).is_none()) else {
            return View::Hidden;
        };
        let mut forbidden = Vec::new();
        for never in rules.never_about(tool).filter(|never| never.rule.binds(caller)) {
            if never.rule.yields_to_approval() && rules.approved_for(tool, caller).next().is_some()
            {
                continue;
            }
            let mut deciding = never
                .conditions
                .iter()
                .filter(|(_, condition)| condition.lacking(caller).is_none());
            match (deciding.next(), deciding.next()) {
                (None, _) => return View::Hidden,
                (Some(only), None) if never.rule.overrides_grants() => forbidden.push(only.clone()),
                _ => {}
            }
        }
        if granted.is_empty() && forbidden.is_empty() {
            return View::Whole;
        }
        View::Narrowed(Arc::new(Narrowing { caller: caller.clone(), granted, forbidden }))
    }
}

fn granted(rules: &Rulebook, caller: &Principal, decision: &Decision) -> Option<Granted> {
    let usable =
        Vec::from_iter(rules.grants_of(decision).filter(|grant| grant.lacking(caller).is_none()));
    let in_all = usable.first()?.conditions.iter().filter_map(|(parameter, _)| {
        let each = usable.iter().map(|grant| Some(grant.condition_on(parameter)?.filled(caller)));
        Some((parameter.clone(), any_of(each.collect::<Option<_>>()?)))
    });
    Some(in_all.collect())
}

/// Lists become one list, since more clients can read `enum` than `anyOf`.
fn any_of(schemas: Vec<Value>) -> Value {
    let mut seen = HashSet::new();
    let mut values = Vec::new();
    let mut choices = Vec::new();
    let mut chosen = HashSet::new();
    for schema in schemas {
        match schema["enum"]
            .as_array()
            .filter(|_| schema.as_object().is_some_and(|keywords| keywords.len() == 1))
        {
            Some(listed) => {
                values.extend(listed.iter().filter(|value| seen.insert(value.to_string())).cloned())
            }
            None if chosen.insert(schema.clone()) => choices.push(schema),
            None => {}
        }
    }
    if !values.is_empty() || choices.is_empty() {
        choices.insert(0, json!({ "enum": values }));
    }
    if choices.len() == 1 { choices.remove(0) } else { json!({ "anyOf": choices }) }
}

/// Makes a parameter required, since a rule takes no absent one, and gives its keywords.
pub(crate) fn demand<'s>(schema: &'s mut Value, parameter: &str) -> &'s mut Map<String, Value> {
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    if !required.contains(&parameter.into()) {
        required.push(parameter.into());
    }
    schema["required"] = required.into();
    let own = &mut schema["properties"][parameter];
    if !own.is_object() {
        *own = if *own == false { json!({ "not": {} }) } else { json!({}) };
    }
    let keywords = own.as_object_mut().expect("it was just made an object");
    keywords.shift_remove("default");
    keywords
}

/// Keywords are merged where that means the same as `allOf`.
pub(crate) fn narrow(own: &mut Map<String, Value>, more: &Value) {
    // In draft-07, whatever stands beside `$ref` is ignored.
    if let Some(reference) = own.shift_remove("$ref") {
        conjoin(own, json!({ "$ref": reference }));
    }
    let has_parts =
        own.keys().any(|keyword| holds_subschemas(keyword) || keyword.ends_with("Contains"));
    let mut rest = Map::new();
    for (keyword, value) in more.as_object().into_iter().flatten() {
        let numbers = own.get(keyword).and_then(Value::as_f64).zip(value.as_f64());
        let is_upper = keyword.starts_with("max") || keyword == "exclusiveMaximum";
        let is_lower = keyword.starts_with("min") || keyword == "exclusiveMinimum";
        match (own.get_mut(keyword), numbers) {
            _ if has_parts && holds_subschemas(keyword) => {
                drop(rest.insert(keyword.clone(), value.clone()))
            }
            (None, _) => drop(own.insert(keyword.clone(), value.clone())),
            (Some(known), _) if known == value || *known == "integer" && value == "number" => {}
            (Some(known), Some((before, after))) if is_upper || is_lower => {
                if is_upper && after < before || is_lower && after > before {
                    *known = value.clone();
                }
            }
            (Some(Value::Array(known)), _) if keyword == "enum" => {
                let others = value.as_array().map_or(&[][..], Vec::as_slice);
                let texts = HashSet::<_>::from_iter(others.iter().filter_map(Value::as_str));
                known.retain(|one| match one.as_str() {
                    Some(text) => texts.contains(text),
                    None => others.iter().any(|other| equal(one, other)),
                });
            }
            (Some(known), _)
                if keyword == "type"
                    && known.as_array().is_some_and(|types| types.contains(value)) =>
            {
                *known = value.clone()
            }
            _ => drop(rest.insert(keyword.clone(), value.clone())),
        }
    }
    if !rest.is_empty() {
        conjoin(own, rest.into());
    }
}

/// Only where that needs no `not`, which model APIs refuse and which would show what is forbidden.
pub(crate) fn exclude(own: &mut Map<String, Value>, forbidden: &Condition) {
    if let Some(Value::Array(values)) = own.get_mut("enum") {
        return values.retain(|value| !forbidden.matches(Some(value)));
    }
    let is_alone = forbidden.schema.as_object().is_some_and(|keywords| keywords.len() == 1);
    for (bound, opposite) in OPPOSITES {
        if let Some(limit) = forbidden.schema.get(bound).filter(|_| is_alone) {
            narrow(own, &json!({ opposite: limit }));
        }
    }
}

/// It is applied whenever the definition is needed, so a list that waits to be read stays small.
pub(crate) struct Narrowing {
    pub(crate) caller: Principal,
    pub(crate) granted: Granted,
    /// Those that each forbid a call by themselves.
    pub(crate) forbidden: Conditions,
}

/// For each parameter, all of `schema` that decides how much longer [`Narrowing::apply`] makes it there.
pub(crate) fn narrowed_parts(schema: &Value) -> impl Iterator<Item = (&String, String)> {
    let required = schema["required"].as_array();
    let of_all = (
        has_only_plain_references(schema),
        is_in_latest_dialect(schema),
        required.map(Vec::is_empty),
    );
    schema["properties"].as_object().into_iter().flatten().map(move |(name, own)| {
        let is_required = required.is_some_and(|required| required.iter().any(|one| one == name));
        (name, json!([name, own, is_required, of_all]).to_string())
    })
}

impl Narrowing {
    /// Those that it narrows, in order.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = &String> {
        let granted = self.granted.iter().map(|(name, _)| name);
        granted.chain(self.forbidden.iter().map(|(name, _)| name))
    }

    /// Two of one list that have the same, and the same parameters, narrow alike.
    pub(crate) fn identity(&self) -> Vec<usize> {
        let granted = if self.granted.is_empty() { 0 } else { self.granted.as_ptr().addr() };
        let forbidden = self.forbidden.iter().map(|(_, condition)| condition.id);
        [granted].into_iter().chain(forbidden).collect()
    }

    pub(crate) fn apply(&self, tool: &ToolDefinition) -> ToolDefinition {
        let mut schema = tool.input_schema().clone();
        // A reference to a narrowed parameter would narrow another one with it.
        if !has_only_plain_references(&schema) {
            return tool.clone();
        }
        let is_latest = is_in_latest_dialect(&schema);
        for (parameter, granted) in self.granted.iter() {
            let own = demand(&mut schema, parameter);
            // Earlier dialects would apply `items` to the items that `prefixItems` is about.
            if is_latest || !granted.to_string().contains("prefixItems") {
                narrow(own, granted);
            }
        }
        for (parameter, condition) in &self.forbidden {
            listed::for_caller(&self.caller, || exclude(demand(&mut schema, parameter), condition));
        }
        tool.with_input_schema(schema)
    }
}

/// What one caller is shown of one tool.
#[derive(Clone)]
pub(crate) enum View {
    Hidden,
    Whole,
    Narrowed(Arc<Narrowing>),
}

impl View {
    pub(crate) fn of(&self, whole: &ToolDefinition) -> Option<ToolDefinition> {
        match self {
            Self::Hidden => None,
            Self::Whole => Some(whole.clone()),
            Self::Narrowed(narrowing) => Some(narrowing.apply(whole)),
        }
    }
}
