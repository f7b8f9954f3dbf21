//! Goes through a value beside its schema, to learn what the validator does not tell.

use serde_json::Value;

use crate::{
    draft::dialect,
    graph::{Graph, has_type, identity, pointer_in},
    keywords::{ABOUT, ELEMENTS, IN_PLACE, OTHER_MEMBERS, children},
    meter::{STEP, spend},
};

/// How many errors the validator may be made to build for one value.
const MAX_ERRORS: usize = 20_000;
const MAX_STEPS: usize = 500_000;

/// How much the validator can afford to say of a value that it refuses.
pub(crate) enum Detail {
    Every,
    First,
    None,
}

/// An `anyOf` or `oneOf` that fails reports every error of every branch, even as a first error. In
/// a recursive schema that multiplies with each level, and 300 bytes can take gigabytes.
pub(crate) fn affordable_detail(schema: &Value, value: &Value) -> Detail {
    let (mut all, mut in_choices) = (0, 0);
    let finished = walk(schema, value, |part, _, in_choice| {
        let errors = 1 + part["required"].as_array().map_or(0, Vec::len);
        all += errors;
        in_choices += if in_choice { errors } else { 0 };
        in_choices <= MAX_ERRORS
    });
    match finished {
        true if all <= MAX_ERRORS => Detail::Every,
        true => Detail::First,
        false => Detail::None,
    }
}

/// Where `value` has a float in a place that takes integers and no other numbers. The validator
/// admits one that is whole, though it may be an integer that was rounded to fit.
pub(crate) fn float_for_integer(schema: &Value, value: &Value) -> Option<String> {
    let (mut suspects, mut cleared) = (Vec::new(), std::collections::HashSet::new());
    walk(schema, value, |part, inner, _| {
        if inner.is_f64() && has_type(part, "number") {
            cleared.insert(identity(inner));
        } else if inner.as_f64().is_some_and(|float| inner.is_f64() && float.fract() == 0.0)
            && has_type(part, "integer")
        {
            suspects.push(inner);
        }
        true
    });
    let float = suspects.into_iter().find(|float| !cleared.contains(&identity(float)))?;
    Some(pointer_in(value, float))
}

/// Calls `visit` with each subschema and each part of `value` that it could apply to, and with
/// whether an `anyOf` or `oneOf` lies on the way there. False if `visit` or the limit ended that.
fn walk<'v>(
    schema: &Value,
    value: &'v Value,
    mut visit: impl FnMut(&Value, &'v Value, bool) -> bool,
) -> bool {
    let Ok(draft) = dialect(schema) else { return false };
    let graph = Graph::new(schema, draft);
    let (mut pending, mut steps) = (vec![(schema, value, false)], 0);
    while let Some((schema, value, in_choice)) = pending.pop() {
        if !visit(schema, value, in_choice) {
            return false;
        }
        steps += value.as_object().map_or(0, |members| members.len());
        let chooses = in_choice || ["anyOf", "oneOf"].iter().any(|key| schema.get(key).is_some());
        let beside = children(schema, &[IN_PLACE, ABOUT]).into_iter().chain(graph.targets(schema));
        let for_items = children(schema, &[ELEMENTS]);
        let items = value.as_array().filter(|_| !for_items.is_empty()).into_iter().flatten();
        let items = items.flat_map(|item| for_items.iter().map(move |part| (*part, item)));
        let (by_pattern, for_others) =
            (children(schema, &[&["patternProperties"]]), children(schema, &[OTHER_MEMBERS]));
        let members = value.as_object().into_iter().flatten().flat_map(|(name, member)| {
            let declared = schema["properties"].get(name);
            let others = for_others.iter().filter(move |_| declared.is_none());
            declared
                .into_iter()
                .chain(others.chain(&by_pattern).copied())
                .map(move |part| (part, member))
        });
        let inside = items.chain(members).map(|(part, inner)| (part, inner, in_choice));
        for next in beside.map(|part| (part, value, chooses)).chain(inside) {
            // A step here costs many of the validator's.
            spend(16 * STEP);
            steps += 1;
            if steps > MAX_STEPS {
                return false;
            }
            pending.push(next);
        }
    }
    true
}
