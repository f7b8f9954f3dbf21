//! Rules on arguments: grants with conditions, and `never` rules.
//!
//! They are compiled and [proved](proof) at startup. Afterwards they [judge](judge) each call, and
//! [narrow](narrowing) each caller's list.

mod approval;
mod compile;
mod condition;
mod judge;
mod narrowing;
mod proof;
mod reading;
mod subjects;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

use std::{collections::HashMap, sync::Arc};

use platform_hosting::{Principal, Rules, Written};
use platform_permissions::{Decision, Grant, Never, Permission};
use serde_json::Value;

pub(crate) use approval::Demand;
pub(crate) use compile::{check_attribute, compile};
use condition::Condition;
pub(crate) use judge::{Refusal, Ruling};
pub(crate) use narrowing::{Narrowing, Viewer};
pub use proof::Proof;
pub(crate) use proof::one_of;
pub use words::conditions_in_words;

use crate::catalogue::Entry;

/// Each with the name of its parameter.
type Conditions = Vec<(String, Arc<Condition>)>;

#[derive(Default)]
pub(crate) struct Rulebook {
    pub(crate) written: Rules,
    grants: Vec<RuledGrant>,
    /// The index of each grant by its address, which is how a decision names it.
    by_address: HashMap<usize, usize>,
    /// Indexes of the grants that need somebody to agree.
    demanding: HashMap<Permission, Vec<usize>>,
    never: Vec<RuledNever>,
    /// Indexes of `never`, by qualified name.
    never_by_tool: HashMap<String, Vec<usize>>,
}

struct RuledGrant {
    /// Its place among the grants, from 1.
    number: usize,
    /// What records call it.
    label: Arc<str>,
    rule: Written<Grant>,
    conditions: Conditions,
}

struct RuledNever {
    rule: Written<Never>,
    conditions: Conditions,
    proof: Proof,
}

/// Whether the condition on `name` covers `other` too: it is a twin, and the rule does not name it.
fn covers_as_twin(name: &str, conditions: &Conditions, tool: &Entry, other: &str) -> bool {
    tool.are_twins(name, other) && conditions.iter().all(|(named, _)| named != other)
}

/// The arguments that the condition on `name` covers beside its own.
fn twins_of<'a>(
    name: &'a str,
    conditions: &'a Conditions,
    tool: &'a Entry,
    arguments: &'a Value,
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    arguments.as_object().into_iter().flatten().filter(move |(other, value)| {
        !value.is_null() && covers_as_twin(name, conditions, tool, other)
    })
}

fn address(grant: &Grant) -> usize {
    std::ptr::from_ref(grant).addr()
}

impl Rulebook {
    /// Whether any grant has a condition or needs approval, or there is a `never` rule.
    pub(crate) fn has_rules(&self) -> bool {
        !self.never.is_empty() || self.grants.iter().any(|grant| !grant.rule.is_outright())
    }

    /// Whether a call under this decision needs to be [judged](Self::judge) at all.
    pub(crate) fn concerns(&self, tool: &Entry, decision: &Decision) -> bool {
        !decision.is_allowed()
            || !tool.attributes.is_empty()
            || self.never_about(tool).next().is_some()
    }

    /// The names in every `{caller.NAME}`.
    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &String> {
        let of_never = self.never.iter().flat_map(|never| &never.conditions);
        self.grants
            .iter()
            .flat_map(|grant| &grant.conditions)
            .chain(of_never)
            .flat_map(|(_, condition)| &condition.placeholders)
    }

    /// What allowed a call, for its records. `admitting` is the number of a grant that is not outright.
    pub(crate) fn allowance(&self, decision: &Decision, admitting: Option<usize>) -> Arc<str> {
        let index = match admitting {
            Some(number) => self.grants.binary_search_by_key(&number, |grant| grant.number).ok(),
            None => {
                decision.grant().and_then(|grant| self.by_address.get(&address(grant)).copied())
            }
        };
        match index {
            Some(index) => self.grants[index].label.clone(),
            // Not the provider's reason, which may quote an argument.
            None => format!("provider `{}`", decision.source()).into(),
        }
    }

    pub(crate) fn proof_of(&self, name: &str) -> Option<Proof> {
        self.never.iter().find(|never| never.rule.name() == name).map(|never| never.proof)
    }

    fn never_about(&self, tool: &Entry) -> impl Iterator<Item = &RuledNever> {
        self.never_by_tool
            .get(tool.definition.qualified_name())
            .into_iter()
            .flatten()
            .map(|index| &self.never[*index])
    }

    /// A grant that startup has not seen is left out, and so admits nothing.
    fn grants_of<'a>(&'a self, decision: &'a Decision) -> impl Iterator<Item = &'a RuledGrant> {
        let known = decision
            .conditional_grants()
            .iter()
            .filter_map(|grant| self.by_address.get(&address(grant)));
        known.map(|index| &self.grants[*index])
    }
}

impl RuledGrant {
    /// An attribute that it needs, and that the caller lacks.
    fn lacking(&self, caller: &Principal) -> Option<&str> {
        self.conditions.iter().find_map(|(_, condition)| condition.lacking(caller))
    }

    /// Call it inside `listed::for_caller`.
    fn admits(&self, tool: &Entry, caller: &Principal, arguments: &Value) -> bool {
        self.lacking(caller).is_none() && self.unmet(tool, arguments).next().is_none()
    }

    /// The parameters whose arguments it does not admit. Likewise.
    fn unmet<'a>(
        &'a self,
        tool: &'a Entry,
        arguments: &'a Value,
    ) -> impl Iterator<Item = &'a String> {
        self.conditions.iter().flat_map(move |(name, condition)| {
            let twins = twins_of(name, &self.conditions, tool, arguments)
                .map(|(twin, value)| (twin, Some(value)));
            let covered = [(name, arguments.get(name))].into_iter().chain(twins);
            covered.filter(|(_, value)| !condition.admits(*value)).map(|(name, _)| name)
        })
    }

    fn condition_on(&self, parameter: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|(name, _)| name == parameter)
            .map(|(_, condition)| &**condition)
    }
}

impl RuledNever {
    /// Call it inside `listed::for_caller`.
    fn matches(&self, tool: &Entry, caller: &Principal, arguments: &Value) -> bool {
        let is_met = |(name, condition): &(String, Arc<Condition>)| {
            condition.lacking(caller).is_some()
                || condition.matches(arguments.get(name))
                || twins_of(name, &self.conditions, tool, arguments)
                    .any(|(_, value)| condition.matches(Some(value)))
        };
        self.rule.binds(caller) && self.conditions.iter().all(is_met)
    }
}
