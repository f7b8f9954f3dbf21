//! What holds for all values of one parameter. Each answer is true only if it is proved.
//!
//! Where the values are few, each is tried on the validators that enforce the rules. Only otherwise
//! is the set algebra asked.

use std::collections::HashMap;

use platform_schema::{Types, ValueSet, listed::placeholder};
use serde_json::{Value, json};

use super::parameter::Parameter;
use crate::policy::rules::{condition::Condition, reading::Owner, syntax::listed_values};

#[derive(Default)]
pub(super) struct Logic {
    /// By the id of a condition.
    sets: HashMap<usize, ValueSet>,
    complements: HashMap<usize, ValueSet>,
    /// By the ids of a parameter, a grant's condition and that of a `never` rule.
    excluded: HashMap<(usize, Option<usize>, usize), bool>,
    unmet: HashMap<(usize, usize), bool>,
}

impl Logic {
    pub(super) fn set(&mut self, condition: &Condition) -> ValueSet {
        self.sets
            .entry(condition.id)
            .or_insert_with(|| ValueSet::of(&condition.at_most(None)))
            .clone()
    }

    /// No value of the parameter meets a grant's condition.
    pub(super) fn admits_nothing(&mut self, parameter: &Parameter, granted: &Condition) -> bool {
        if let Some(values) = granted.listed().filter(|_| granted.placeholders.is_empty()) {
            return !values
                .iter()
                .any(|value| parameter.admits(value) && granted.admits(Some(value)));
        }
        let key = (parameter.id, granted.id);
        if !self.unmet.contains_key(&key) {
            let is_empty = self.set(granted).and(parameter.set()).is_empty();
            self.unmet.insert(key, is_empty);
        }
        self.unmet[&key]
    }

    /// A `never` rule's condition describes no value at all.
    pub(super) fn forbids_nothing(forbidden: &Condition) -> bool {
        forbidden.placeholders.is_empty()
            && ValueSet::of(&Owner::Grant.surely(&forbidden.schema)).is_empty()
    }

    /// It describes no value that this parameter can have.
    pub(super) fn forbids_nothing_of(parameter: &Parameter, forbidden: &Condition) -> bool {
        if !forbidden.placeholders.is_empty() {
            return false;
        }
        match parameter.listed() {
            Some(values) => {
                !values.into_iter().any(|value| !value.is_null() && forbidden.matches(Some(value)))
            }
            // Texts are compared loosely, which the algebra knows nothing of.
            None => {
                parameter.types() & Types::NUMBER == parameter.types()
                    && ValueSet::of(&Owner::Grant.surely(&forbidden.schema))
                        .and(parameter.set())
                        .is_empty()
            }
        }
    }

    /// No value that the parameter and the grant admit matches `forbidden`, for any caller who has
    /// all of its placeholders.
    pub(super) fn excludes(
        &mut self,
        parameter: &Parameter,
        granted: Option<&Condition>,
        forbidden: &Condition,
    ) -> bool {
        if granted.is_none() && (!parameter.is_required || parameter.admits(&Value::Null)) {
            return false;
        }
        let key = (parameter.id, granted.map(|granted| granted.id), forbidden.id);
        if !self.excluded.contains_key(&key) {
            let is_proved = self.prove_exclusion(parameter, granted, forbidden);
            self.excluded.insert(key, is_proved);
        }
        self.excluded[&key]
    }

    fn prove_exclusion(
        &mut self,
        parameter: &Parameter,
        granted: Option<&Condition>,
        forbidden: &Condition,
    ) -> bool {
        // Both sides compare these texts loosely, so the one refuses all that the other matches.
        let lists_texts =
            forbidden.listed().is_some_and(|values| values.iter().all(Value::is_string));
        if lists_texts
            && granted.is_some_and(|granted| same_list(&granted.schema["not"], &forbidden.schema))
        {
            return true;
        }
        if let Some(values) = granted.and_then(Condition::listed) {
            return values
                .iter()
                .all(|value| self.excludes_listed(value, parameter, granted, forbidden));
        }
        if let Some(granted) = granted
            .filter(|granted| granted.placeholders.is_empty() && forbidden.placeholders.is_empty())
            && let Some(values) = representatives(&granted.schema, &forbidden.schema)
                .filter(|_| granted.listed().is_none())
            && !values.iter().any(|value| forbidden.matches(Some(value)))
        {
            return true;
        }
        // What a schema lists is plain text, even if it looks like a placeholder.
        if let Some(values) = parameter.listed()
            && values
                .iter()
                .all(|value| self.excludes_literal(value, parameter, granted, forbidden))
        {
            return true;
        }
        let mut common = self.set(forbidden);
        if let Some(granted) = granted {
            common = self.set(granted).and(&common);
        }
        common.and(parameter.set()).is_empty()
    }

    fn excludes_listed(
        &mut self,
        value: &Value,
        parameter: &Parameter,
        granted: Option<&Condition>,
        forbidden: &Condition,
    ) -> bool {
        if placeholder(value).is_none() {
            return self.excludes_literal(value, parameter, granted, forbidden);
        }
        // It is some text, and the same text as that placeholder is in the other rule.
        let matched = ValueSet::of(
            &json!({ "type": "string", "minLength": 1, "allOf": [forbidden.at_most(Some(value))] }),
        );
        matched.and(parameter.set()).is_empty()
    }

    fn excludes_literal(
        &mut self,
        value: &Value,
        parameter: &Parameter,
        granted: Option<&Condition>,
        forbidden: &Condition,
    ) -> bool {
        let is_refused = granted
            .is_some_and(|granted| granted.placeholders.is_empty() && !granted.admits(Some(value)));
        if is_refused || !parameter.admits(value) {
            true
        } else if forbidden.placeholders.is_empty() {
            !forbidden.matches(Some(value))
        } else {
            ValueSet::of(&json!({ "const": value })).and(&self.set(forbidden)).is_empty()
        }
    }

    /// One grant's condition admits all that another's does.
    pub(super) fn includes(&mut self, wider: &Condition, narrower: &Condition) -> bool {
        if wider.id == narrower.id {
            return true;
        }
        if !wider.placeholders.is_empty() {
            return false;
        }
        if let Some(values) = narrower.listed().filter(|_| narrower.placeholders.is_empty()) {
            return values.iter().all(|value| wider.admits(Some(value)));
        }
        let own = self.set(narrower);
        let beyond = self
            .complements
            .entry(wider.id)
            .or_insert_with(|| ValueSet::of(&json!({ "not": wider.at_least() })));
        own.and(beyond).is_empty()
    }
}

/// Whether `refused` is nothing but a list of the values that `forbidden` lists.
fn same_list(refused: &Value, forbidden: &Value) -> bool {
    refused.as_object().is_some_and(|keywords| keywords.len() == 1)
        && listed_values(refused) == listed_values(forbidden)
}

/// If `forbidden` looks only at one item or one member, whose values the grant lists: the smallest
/// value around each of those. Whenever it matches a value that the grant admits, it matches one of these.
fn representatives(granted: &Value, forbidden: &Value) -> Option<Vec<Value>> {
    if let Some(values) = listed_values(granted) {
        return Some(values.to_vec());
    }
    let only = |members: &'_ Value| {
        members.as_object().filter(|members| members.len() == 1)?.keys().next().cloned()
    };
    match only(forbidden)?.as_str() {
        keyword @ ("contains" | "items") if granted.get("prefixItems").is_none() => Some(
            representatives(&granted["items"], &forbidden[keyword])?
                .into_iter()
                .map(|item| json!([item]))
                .collect(),
        ),
        "properties" => {
            let name = only(&forbidden["properties"])?;
            let members =
                representatives(&granted["properties"][&name], &forbidden["properties"][&name])?;
            Some(members.into_iter().map(|member| json!({ &name: member })).collect())
        }
        _ => None,
    }
}
