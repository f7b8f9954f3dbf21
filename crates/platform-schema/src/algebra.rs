//! Questions about all values at once. This is the only user of the validator's canonical form,
//! which is experimental: it informs startup's findings, and never decides a call.

use jsonschema::canonical::{CanonicalSchema, Satisfiability};
use serde_json::Value;

use crate::{javascript::with_respelt_patterns, subschemas};

/// The algebra cannot be interrupted, so it is given no schema that is larger or has more cases.
const MAX_BYTES: usize = 32 << 10;
const MAX_CASES: usize = 64;

/// Whether it is proved that no value meets `schema`. In doubt, false.
pub fn admits_nothing(schema: &Value) -> bool {
    ValueSet::of(schema).is_empty()
}

/// At least the values that meet a schema. Where the algebra gives up, that is all values.
#[derive(Clone)]
pub struct ValueSet(Option<CanonicalSchema>);

impl ValueSet {
    /// The values that `schema` admits, as far as that can be known.
    pub fn of(schema: &Value) -> Self {
        if schema.to_string().len() > MAX_BYTES || cases(schema, false) > MAX_CASES {
            return Self(None);
        }
        let options = jsonschema::canonical::options().should_validate_formats(false);
        Self(options.canonicalize(&with_respelt_patterns(schema)).ok())
    }

    /// At least the values that are in both.
    pub fn and(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(own), Some(other)) => {
                Self(Some(own.intersect(other).unwrap_or_else(|_| own.clone())))
            }
            (Some(_), None) => self.clone(),
            (None, _) => other.clone(),
        }
    }

    /// Whether that is proved. In doubt, false.
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(|set| matches!(set.satisfiability(), Satisfiability::No))
    }
}

/// About how many cases a schema has once its choices are multiplied out. Negation turns each
/// conjunction into a choice, and each choice into a conjunction.
fn cases(schema: &Value, is_negated: bool) -> usize {
    let both = |one: usize, other: usize| {
        if is_negated { one.saturating_add(other) } else { one.saturating_mul(other) }
    };
    let either = |one: usize, other: usize| {
        if is_negated { one.saturating_mul(other) } else { one.saturating_add(other) }
    };
    let mut all = 1;
    let mut choices = None;
    let mut of_parts = 1;
    for inner in subschemas(schema) {
        let (keyword, is_in_place) = (inner.keyword(), inner.is_in_place());
        let inner = inner.into_schema();
        let own = cases(inner, is_negated != (keyword == "not"));
        match keyword {
            "anyOf" => choices = Some(choices.map_or(own, |so_far| either(so_far, own))),
            "oneOf" | "if" => all = both(all, own.saturating_add(1)),
            _ if is_in_place => all = both(all, own),
            _ => of_parts = of_parts.max(own),
        }
    }
    choices.map_or(all, |choices| both(all, choices)).max(of_parts)
}
