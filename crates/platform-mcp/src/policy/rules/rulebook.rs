//! The rules once they are compiled.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use platform_hosting::{
    HostStartupError, Principal, Rules, Written, diagnostics::Diagnostic, diagnostics::Location,
    memory::Quantity,
};
use platform_permissions::{Approval, Budget, Decision, Flow, Grant, Never, Permission};
use serde_json::Value;

use super::{Proof, condition::Condition};
use crate::catalogue::Entry;

pub(super) fn invalid_rule(tool: Option<&str>, diagnostic: Diagnostic) -> HostStartupError {
    HostStartupError::custom("invalid_rule", tool, diagnostic)
}

/// Each with the name of its parameter.
pub(crate) type Conditions = Vec<(String, Arc<Condition>)>;

#[derive(Default)]
pub(crate) struct Rulebook {
    pub(crate) written: Rules,
    pub(super) grants: Vec<RuledGrant>,
    /// The index of each grant by its address, which is how a decision names it.
    pub(super) by_address: HashMap<usize, usize>,
    /// Indexes of the grants that need somebody to agree.
    pub(super) demanding: HashMap<Permission, Vec<usize>>,
    pub(super) never: Vec<RuledNever>,
    /// Indexes of `never`, by qualified name.
    pub(super) never_by_tool: HashMap<String, Vec<usize>>,
    pub(super) remembering: Remembering,
    /// For each issuer, the groups that a grant or a rule names.
    pub(super) groups: HashMap<String, HashSet<String>>,
}

/// The rules that need a caller's past.
#[derive(Default)]
pub(super) struct Remembering {
    pub(super) flows: Vec<RuledFlow>,
    /// Each with its limit.
    pub(super) budgets: Vec<(Written<Budget>, Quantity)>,
    /// The longest window of a flow rule.
    pub(super) marked_for: Duration,
    /// By qualified name, for each tool that makes a mark or is under one of them.
    pub(super) by_tool: HashMap<String, Under>,
}

pub(super) struct RuledFlow {
    pub(super) rule: Written<Flow>,
    pub(super) harmless: Conditions,
}

/// Indexes of the rules that one tool is under.
pub(super) struct Under {
    /// Each with whether the rule has an `unless`, and the tool has all its parameters.
    pub(super) flows: Vec<(usize, bool)>,
    pub(super) budgets: Vec<usize>,
}

impl Remembering {
    /// Who each rule asks, if anybody, with the place where it is written.
    pub(super) fn approvals(&self) -> impl Iterator<Item = (&Approval, &Location)> {
        let flows = self.flows.iter().map(|flow| (flow.rule.approval(), flow.rule.location()));
        let budgets = self.budgets.iter().map(|(rule, _)| (rule.approval(), rule.location()));
        flows.chain(budgets).filter_map(|(approval, at)| Some((approval?, at)))
    }

    /// Who may be asked about a call of this tool.
    pub(super) fn approvals_of(&self, tool: &Entry) -> impl Iterator<Item = &Approval> {
        self.by_tool.get(tool.definition.qualified_name()).into_iter().flat_map(|under| {
            let flows = under.flows.iter().map(|(index, _)| self.flows[*index].rule.approval());
            flows
                .chain(under.budgets.iter().map(|index| self.budgets[*index].0.approval()))
                .flatten()
        })
    }
}

pub(super) struct RuledGrant {
    /// Its place among the grants, from 1.
    pub(super) number: usize,
    /// What records call it.
    pub(super) label: Arc<str>,
    pub(super) rule: Written<Grant>,
    pub(super) conditions: Conditions,
}

impl RuledGrant {
    pub(super) fn name(&self) -> String {
        format!("grant {}", self.number)
    }
}

pub(super) struct RuledNever {
    pub(super) rule: Written<Never>,
    pub(super) conditions: Conditions,
    pub(super) proof: Proof,
    /// The numbers of some grants of which it could not be proved.
    pub(super) doubted: Vec<usize>,
}

/// Whether the condition on `name` covers `other` too: it is a twin, and the rule does not name it.
pub(super) fn covers_as_twin(
    name: &str,
    conditions: &Conditions,
    tool: &Entry,
    other: &str,
) -> bool {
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

/// The parameters whose arguments a grant's conditions do not admit. Call it inside `listed::for_caller`.
pub(super) fn unmet<'a>(
    conditions: &'a Conditions,
    tool: &'a Entry,
    arguments: &'a Value,
) -> impl Iterator<Item = &'a String> {
    conditions.iter().flat_map(move |(name, condition)| {
        let twins =
            twins_of(name, conditions, tool, arguments).map(|(twin, value)| (twin, Some(value)));
        let covered = [(name, arguments.get(name))].into_iter().chain(twins);
        covered.filter(|(_, value)| !condition.admits(*value)).map(|(name, _)| name)
    })
}

pub(super) fn address(grant: &Grant) -> usize {
    std::ptr::from_ref(grant).addr()
}

impl Rulebook {
    /// Whether any grant has a condition or needs approval, or there is a `never` rule.
    pub(crate) fn has_rules(&self) -> bool {
        !self.never.is_empty() || self.grants.iter().any(|grant| !grant.rule.is_outright())
    }

    /// Those of the caller's groups that a grant or a rule names, sorted. The others are nobody's business.
    pub(crate) fn groups_of(&self, caller: &Principal) -> Vec<String> {
        let Some(named) = self.groups.get(caller.issuer()) else { return Vec::new() };
        let own = caller.groups().filter(|group| named.contains(*group));
        let mut own = Vec::from_iter(own.map(str::to_owned));
        own.sort();
        own.dedup();
        own
    }

    pub(crate) fn has_never(&self) -> bool {
        !self.never.is_empty()
    }

    /// Whether there is a flow rule or a budget.
    pub(crate) fn remembers(&self) -> bool {
        !self.remembering.flows.is_empty() || !self.remembering.budgets.is_empty()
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

    pub(crate) fn grants_in_doubt(&self, name: &str) -> &[usize] {
        self.never
            .iter()
            .find(|never| never.rule.name() == name)
            .map_or(&[], |never| &never.doubted)
    }

    pub(crate) fn proof_of(&self, name: &str) -> Option<Proof> {
        self.never.iter().find(|never| never.rule.name() == name).map(|never| never.proof)
    }

    pub(super) fn never_about(&self, tool: &Entry) -> impl Iterator<Item = &RuledNever> {
        self.never_by_tool
            .get(tool.definition.qualified_name())
            .into_iter()
            .flatten()
            .map(|index| &self.never[*index])
    }

    /// A grant that startup has not seen is left out, and so admits nothing.
    pub(super) fn grants_of<'a>(
        &'a self,
        decision: &'a Decision,
    ) -> impl Iterator<Item = &'a RuledGrant> {
        let known = decision
            .conditional_grants()
            .iter()
            .filter_map(|grant| self.by_address.get(&address(grant)));
        known.map(|index| &self.grants[*index])
    }
}

impl RuledGrant {
    /// An attribute that it needs, and that the caller lacks.
    pub(super) fn lacking(&self, caller: &Principal) -> Option<&str> {
        self.conditions.iter().find_map(|(_, condition)| condition.lacking(caller))
    }

    /// Call it inside `listed::for_caller`.
    pub(super) fn admits(&self, tool: &Entry, caller: &Principal, arguments: &Value) -> bool {
        self.lacking(caller).is_none() && self.unmet(tool, arguments).next().is_none()
    }

    /// The parameters whose arguments it does not admit. Likewise.
    pub(super) fn unmet<'a>(
        &'a self,
        tool: &'a Entry,
        arguments: &'a Value,
    ) -> impl Iterator<Item = &'a String> {
        unmet(&self.conditions, tool, arguments)
    }

    pub(super) fn condition_on(&self, parameter: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|(name, _)| name == parameter)
            .map(|(_, condition)| &**condition)
    }
}

impl RuledNever {
    /// Call it inside `listed::for_caller`.
    pub(super) fn matches(&self, tool: &Entry, caller: &Principal, arguments: &Value) -> bool {
        let is_met = |(name, condition): &(String, Arc<Condition>)| {
            condition.lacking(caller).is_some()
                || condition.matches(arguments.get(name))
                || twins_of(name, &self.conditions, tool, arguments)
                    .any(|(_, value)| condition.matches(Some(value)))
        };
        self.rule.binds(caller) && self.conditions.iter().all(is_met)
    }
}
