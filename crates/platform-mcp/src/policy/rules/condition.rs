//! One condition on one parameter, compiled.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use platform_hosting::{
    Principal,
    diagnostics::{Diagnostic, Location},
};
use platform_schema::{
    Evasions, Types, Validator,
    listed::{LISTED, placeholder},
    subschemas_mut,
};
use serde_json::{Value, json};

use super::{
    reading::{Owner, conjoin},
    syntax,
};

pub(crate) struct Condition {
    /// Conditions that are written alike are one, and share this number.
    pub(super) id: usize,
    owner: Owner,
    /// What its author wrote, as a schema.
    pub(super) schema: Value,
    /// The names in its `{caller.NAME}`.
    pub(super) placeholders: BTreeSet<String>,
    /// What the validator was compiled from.
    enforced: Value,
    validator: Validator,
    evasions: Evasions,
}

/// Compiles each distinct condition once.
#[derive(Default)]
pub(super) struct Compiler(HashMap<(Owner, String), Arc<Condition>>);

impl Compiler {
    pub(super) fn compile(
        &mut self,
        owner: Owner,
        written: &Value,
        at: &Location,
    ) -> Result<Arc<Condition>, Diagnostic> {
        let key = (owner, written.to_string());
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let schema = syntax::as_schema(written);
        let placeholders = syntax::check(&schema, at)?;
        let compile = |schema: &Value| {
            Validator::for_rule(schema).map_err(|error| {
                Diagnostic::new(format!("the condition is not valid JSON Schema: {error}"))
                    .at(at.join(&error.pointer))
                    .help(error.help)
            })
        };
        // The readings take for granted that the keywords have their usual forms.
        if written.is_object() {
            compile(&schema)?;
        }
        let enforced = owner.read(&schema);
        let validator = compile(&enforced)?;
        let evasions = Evasions::of(&schema, owner.sense());
        let condition = Condition {
            id: self.0.len(),
            owner,
            schema,
            placeholders,
            enforced,
            validator,
            evasions,
        };
        Ok(self.0.entry(key).or_insert(condition.into()).clone())
    }
}

impl Condition {
    /// A name among its placeholders that stands for nothing with this caller.
    pub(super) fn lacking(&self, caller: &Principal) -> Option<&str> {
        let mut names = self.placeholders.iter().map(String::as_str);
        names.find(|name| caller.placeholder(name).is_none_or(str::is_empty))
    }

    /// For a grant's. If it has placeholders, call it inside `listed::for_caller`.
    pub(super) fn admits(&self, argument: Option<&Value>) -> bool {
        let Some(value) = argument.filter(|value| !value.is_null()) else { return false };
        self.validator.is_valid(value)
            && self.evasions.taken_by(value).is_none()
            && self
                .evasions
                .with_numbers(value)
                .is_none_or(|numbers| self.validator.is_valid(&numbers))
    }

    /// For that of a `never` rule, likewise.
    pub(super) fn matches(&self, argument: Option<&Value>) -> bool {
        let Some(value) = argument.filter(|value| !value.is_null()) else { return true };
        self.validator.is_valid(value)
            || self.evasions.taken_by(value).is_some()
            || self
                .evasions
                .with_numbers(value)
                .is_some_and(|numbers| self.validator.is_valid(&numbers))
    }

    /// Its values, if it has a `const` or an `enum`.
    pub(super) fn listed(&self) -> Option<&[Value]> {
        syntax::listed_values(&self.schema)
    }

    /// A grant's as plain JSON Schema, with this caller's values in it.
    pub(super) fn filled(&self, caller: &Principal) -> Value {
        let mut schema = self.enforced.clone();
        fill(&mut schema, caller);
        schema
    }

    /// Plain JSON Schema that admits at least what it does for any caller. With `known`, it is only
    /// about a value that is that placeholder's.
    pub(super) fn at_most(&self, known: Option<&Value>) -> Value {
        let mut schema = self.enforced.clone();
        approximate(&mut schema, Error::TooMany, known);
        if self.owner == Owner::Never {
            drop_patterns(&mut schema);
        }
        schema
    }

    /// Plain JSON Schema that admits only what it does for every caller.
    pub(super) fn at_least(&self) -> Value {
        let mut schema = self.enforced.clone();
        approximate(&mut schema, Error::TooFew, None);
        schema
    }
}

/// A written value, with the caller's own in place of a placeholder.
pub(super) fn for_caller(value: &Value, caller: &Principal) -> Value {
    placeholder(value)
        .and_then(|name| caller.placeholder(name))
        .map_or_else(|| value.clone(), Value::from)
}

fn fill(schema: &mut Value, caller: &Principal) {
    if let Some(listed) = schema.as_object_mut().and_then(|keywords| keywords.shift_remove(LISTED))
    {
        schema["enum"] = listed["values"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|value| for_caller(value, caller))
            .collect();
    }
    for inner in subschemas_mut(schema) {
        fill(inner.into_schema(), caller);
    }
}

/// A pattern that forbids also matches other spellings, which plain JSON Schema cannot say.
fn drop_patterns(schema: &mut Value) {
    for inner in subschemas_mut(schema).into_iter().filter(|inner| inner.keyword() != "not") {
        drop_patterns(inner.into_schema());
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("pattern");
    }
}

/// Which way an approximation may be wrong.
#[derive(Clone, Copy, PartialEq)]
enum Error {
    TooMany,
    TooFew,
}

/// Replaces our keyword with standard ones.
fn approximate(schema: &mut Value, error: Error, known: Option<&Value>) {
    for inner in subschemas_mut(schema) {
        let error = match (inner.keyword(), error) {
            ("not", Error::TooMany) => Error::TooFew,
            ("not", Error::TooFew) => Error::TooMany,
            _ => error,
        };
        let known = known.filter(|_| inner.is_in_place());
        approximate(inner.into_schema(), error, known);
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    let Some(listed) = keywords.shift_remove(LISTED) else { return };
    let values = listed["values"].as_array().map_or(&[][..], Vec::as_slice);
    if known.is_some_and(|known| values.contains(known)) {
        return;
    }
    let literal = Vec::from_iter(values.iter().filter(|value| placeholder(value).is_none()));
    let mut choices = vec![json!({ "enum": literal })];
    let vague = values.iter().filter(|value| {
        error == Error::TooMany && (listed["loosely"] == true || placeholder(value).is_some())
    });
    let types = vague.map(Types::of).fold(Types::NONE, |all, one| all | one);
    for (one, name) in
        [(Types::STRING, "string"), (Types::ARRAY, "array"), (Types::OBJECT, "object")]
    {
        if types.meets(one) {
            choices.push(json!({ "type": name }));
        }
    }
    conjoin(keywords, json!({ "anyOf": choices }));
}
