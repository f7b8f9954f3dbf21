//! Grants in bundles, so that one proof can stand for many grants.
//!
//! A bundle has a *hull* for a parameter if all its grants bound that parameter, or all list its
//! values. The hull admits at least what any of them does. Where a rule is not proved of a hull, the
//! bundle's halves are tried, and at last each grant by itself. So a bundle only ever saves work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use platform_permissions::Permission;
use platform_schema::ValueSet;
use serde_json::{Value, json};

use super::logic::Logic;
use crate::policy::rules::{condition::Condition, rulebook::RuledGrant};

/// A larger bundle is split in two.
const MAX_UNSPLIT: usize = 8;
/// Beyond this, two bounds that differ may be one double.
const MAX_BOUND: f64 = 9e15;

/// By permission.
pub(super) struct Bundles<'a>(HashMap<&'a Permission, Vec<Bundle<'a>>>);

/// Grants that have conditions of the same kinds on the same parameters.
struct Bundle<'a> {
    /// Indexes among the grants that were given.
    members: Vec<usize>,
    has_one_condition: bool,
    hulls: Vec<(&'a str, Hull<'a>)>,
    halves: Vec<Bundle<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Bounds,
    List,
    Other,
}

enum Hull<'a> {
    Numbers(ValueSet),
    Values(Vec<&'a Value>),
}

/// One `never` rule, on the tools of one permission.
pub(super) struct Question<'a> {
    pub(super) conditions: &'a [(String, std::sync::Arc<Condition>)],
    /// Whether one of those tools has a twin of a parameter that the rule names.
    pub(super) has_twins: bool,
}

impl<'a> Bundles<'a> {
    pub(super) fn of(grants: &[&'a RuledGrant]) -> Self {
        let mut alike: HashMap<&Permission, BTreeMap<_, Vec<usize>>> = HashMap::new();
        for (index, grant) in grants.iter().enumerate() {
            let kinds = grant.conditions.iter().map(|(name, own)| (name.as_str(), Kind::of(own)));
            let kinds = BTreeMap::from_iter(kinds);
            for permission in BTreeSet::from_iter(grant.rule.permissions()) {
                alike.entry(permission).or_default().entry(kinds.clone()).or_default().push(index);
            }
        }
        let mut bundles = HashMap::new();
        for (permission, groups) in alike {
            let each = groups.iter().map(|(kinds, members)| Bundle::new(members, kinds, grants));
            bundles.insert(permission, each.collect());
        }
        Self(bundles)
    }

    /// Adds the grants of `permission` of which no hull proves the rule.
    pub(super) fn add_unproved(
        &self,
        permission: &Permission,
        question: &Question<'_>,
        logic: &mut Logic,
        unproved: &mut BTreeSet<usize>,
    ) {
        let mut pending = Vec::from_iter(self.0.get(permission).into_iter().flatten());
        while let Some(bundle) = pending.pop() {
            if bundle.proves(question, logic) {
                continue;
            }
            if bundle.halves.is_empty() {
                unproved.extend(&bundle.members);
            }
            pending.extend(&bundle.halves);
        }
    }
}

impl<'a> Bundle<'a> {
    fn new(members: &[usize], kinds: &BTreeMap<&'a str, Kind>, grants: &[&'a RuledGrant]) -> Self {
        let mut hulls = Vec::new();
        for (&name, kind) in kinds.iter().filter(|_| members.len() > 1) {
            let conditions = members.iter().filter_map(|index| grants[*index].condition_on(name));
            match kind {
                Kind::Bounds => hulls.push((name, Hull::of_bounds(conditions))),
                Kind::List => hulls.push((name, Hull::of_lists(conditions))),
                Kind::Other => {}
            }
        }
        let mut halves = Vec::new();
        if members.len() > MAX_UNSPLIT && !hulls.is_empty() {
            let (first, second) = members.split_at(members.len() / 2);
            halves = vec![Self::new(first, kinds, grants), Self::new(second, kinds, grants)];
        }
        Self { members: members.to_vec(), has_one_condition: kinds.len() == 1, hulls, halves }
    }

    fn proves(&self, question: &Question<'_>, logic: &mut Logic) -> bool {
        // A grant with several conditions may give a twin one of its own.
        if question.has_twins && !self.has_one_condition {
            return false;
        }
        self.hulls.iter().any(|(name, hull)| {
            let forbidden = question.conditions.iter().find(|(own, _)| own == name);
            forbidden.is_some_and(|(_, forbidden)| hull.excludes(forbidden, logic))
        })
    }
}

impl Kind {
    fn of(condition: &Condition) -> Self {
        let is_bound = |(keyword, value): (&String, &Value)| match keyword.as_str() {
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => {
                value.as_f64().is_some_and(|bound| bound.abs() < MAX_BOUND)
            }
            "type" => value == "integer" || value == "number",
            _ => false,
        };
        let keywords = condition.schema.as_object().filter(|keywords| !keywords.is_empty());
        if !condition.placeholders.is_empty() {
            Self::Other
        } else if condition.listed().is_some() {
            Self::List
        } else if keywords.is_some_and(|keywords| keywords.iter().all(is_bound)) {
            Self::Bounds
        } else {
            Self::Other
        }
    }
}

impl<'a> Hull<'a> {
    fn of_bounds(conditions: impl Iterator<Item = &'a Condition>) -> Self {
        let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
        for Condition { schema, .. } in conditions {
            let lower = schema["minimum"].as_f64().or(schema["exclusiveMinimum"].as_f64());
            let upper = schema["maximum"].as_f64().or(schema["exclusiveMaximum"].as_f64());
            least = least.min(lower.unwrap_or(f64::NEG_INFINITY));
            most = most.max(upper.unwrap_or(f64::INFINITY));
        }
        let mut hull = json!({ "type": "number" });
        for (keyword, bound) in [("minimum", least), ("maximum", most)] {
            if bound.is_finite() {
                hull[keyword] = bound.into();
            }
        }
        Self::Numbers(ValueSet::of(&hull))
    }

    fn of_lists(conditions: impl Iterator<Item = &'a Condition>) -> Self {
        let mut seen = HashSet::new();
        let values = conditions.filter_map(Condition::listed).flatten();
        Self::Values(values.filter(|value| seen.insert(*value)).collect())
    }

    fn excludes(&self, forbidden: &Condition, logic: &mut Logic) -> bool {
        if !forbidden.placeholders.is_empty() {
            return false;
        }
        match self {
            Self::Numbers(numbers) => logic.set(forbidden).and(numbers).is_empty(),
            Self::Values(values) => !values.iter().any(|value| forbidden.matches(Some(value))),
        }
    }
}
