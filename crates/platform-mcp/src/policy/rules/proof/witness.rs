//! Looks for a call that a grant admits and a `never` rule forbids. Whatever it finds is confirmed
//! by the code that judges real calls.

use std::collections::BTreeSet;

use platform_hosting::Principal;
use platform_permissions::Callers;
use platform_schema::{examples::examples, listed};
use serde_json::{Map, Value};

use super::parameter::{Parameters, are_independent};
use crate::{
    catalogue::Entry,
    policy::rules::{
        condition::for_caller,
        rulebook::{RuledGrant, RuledNever},
    },
};

/// How many texts are tried as the caller's own values.
const MAX_CALLERS: usize = 12;

pub(super) struct Witness {
    pub(super) caller: Principal,
    pub(super) arguments: Value,
    /// False if no value was found for some other required parameter, on which neither rule depends.
    pub(super) is_whole: bool,
}

pub(super) struct Search<'a> {
    pub(super) tool: &'a Entry,
    pub(super) grant: &'a RuledGrant,
    pub(super) never: &'a RuledNever,
    pub(super) parameters: &'a mut Parameters,
}

/// One of these callers, with `subject` unless they have one.
pub(crate) fn one_of(callers: &Callers, subject: &str) -> Principal {
    Principal::new(callers.issuer(), callers.subject().unwrap_or(subject))
        .with_groups(callers.group())
        .with_scopes(callers.scope())
}

impl Search<'_> {
    pub(super) fn run(mut self) -> Option<Witness> {
        let names = BTreeSet::from_iter(
            self.grant
                .conditions
                .iter()
                .flat_map(|(_, condition)| &condition.placeholders)
                .map(String::as_str),
        );
        let mut partial = None;
        for text in self.caller_texts() {
            let is_named = |name: &str| {
                names.contains(name) || self.tool.attributes.iter().any(|own| own == name)
            };
            let mut caller = one_of(
                self.grant.rule.callers(),
                if is_named("subject") { &text } else { "somebody" },
            );
            let attributes =
                names.iter().copied().chain(self.tool.attributes.iter().map(String::as_str));
            for name in attributes.filter(|name| Principal::is_attribute_name(name)) {
                caller = caller.with_attribute(name, &text);
            }
            match listed::for_caller(&caller, || self.call_by(&caller)) {
                Some(witness) if witness.is_whole => return Some(witness),
                found => partial = partial.or(found),
            }
        }
        partial
    }

    /// What the caller's own values could be, for the grant to admit a forbidden one.
    fn caller_texts(&mut self) -> Vec<String> {
        let mut texts = Vec::new();
        for (name, _) in
            self.grant.conditions.iter().filter(|(_, condition)| !condition.placeholders.is_empty())
        {
            let parameter = self.parameters.of(&self.tool.definition, name);
            let mut pending = self.candidates(name);
            pending.retain(|value| parameter.admits(value));
            pending.reverse();
            while let Some(value) = pending.pop() {
                match value {
                    Value::String(text)
                        if !text.trim().is_empty()
                            && !text.contains("{caller")
                            && !texts.contains(&text) =>
                    {
                        texts.push(text)
                    }
                    Value::Array(items) => pending.extend(items),
                    Value::Object(members) => {
                        pending.extend(members.into_iter().map(|(_, member)| member))
                    }
                    _ => {}
                }
            }
        }
        texts.truncate(MAX_CALLERS);
        texts.push("example".to_owned());
        texts
    }

    fn candidates(&self, name: &str) -> Vec<Value> {
        let root = self.tool.definition.input_schema();
        let conditions = self
            .never
            .conditions
            .iter()
            .chain(&self.grant.conditions)
            .filter(|(own, _)| own == name);
        let mut schemas =
            Vec::from_iter(conditions.clone().map(|(_, condition)| &condition.schema));
        schemas.push(&root["properties"][name]);
        let mut candidates = examples(&schemas, root);
        // However long a list is, one of its last values may be the one.
        candidates.extend(
            schemas.iter().filter_map(|schema| schema["enum"].as_array()).flatten().cloned(),
        );
        candidates
    }

    fn call_by(&mut self, caller: &Principal) -> Option<Witness> {
        let root = self.tool.definition.input_schema();
        let (grant, never) = (self.grant, self.never);
        let ruled = Vec::from_iter(
            never.conditions.iter().chain(&grant.conditions).map(|(name, _)| name.as_str()),
        );
        let required = root["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut arguments = Map::new();
        let mut is_whole = true;
        for name in ruled.iter().copied().chain(required) {
            if arguments.contains_key(name) {
                continue;
            }
            let parameter = self.parameters.of(&self.tool.definition, name);
            let forbidden = never
                .conditions
                .iter()
                .find(|(own, condition)| own == name && condition.lacking(caller).is_none());
            let fits = |value: &Value| {
                parameter.admits(value)
                    && grant.condition_on(name).is_none_or(|granted| granted.admits(Some(value)))
                    && forbidden.is_none_or(|(_, forbidden)| forbidden.matches(Some(value)))
            };
            let found = self.candidates(name).iter().map(|value| filled(value, caller)).find(fits);
            match found {
                Some(value) if !value.is_null() || parameter.is_required => {
                    drop(arguments.insert(name.to_owned(), value))
                }
                _ if parameter.is_required && ruled.contains(&name) => return None,
                _ => is_whole &= !parameter.is_required,
            }
        }
        let arguments = Value::Object(arguments);
        let is_valid =
            if is_whole { self.tool.input.is_valid(&arguments) } else { are_independent(root) };
        (is_valid
            && grant.admits(self.tool, caller, &arguments)
            && never.matches(self.tool, caller, &arguments))
        .then(|| Witness { caller: caller.clone(), arguments, is_whole })
    }
}

fn filled(value: &Value, caller: &Principal) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| filled(item, caller)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), filled(member, caller))).collect()
        }
        single => for_caller(single, caller),
    }
}
