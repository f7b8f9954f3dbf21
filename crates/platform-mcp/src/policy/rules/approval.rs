//! What the rules say of people: who must agree to a call, and who may.

use std::collections::{BTreeSet, HashMap};

use platform_hosting::{Finding, HostStartupError, Prepare, Principal, diagnostics::Diagnostic};
use platform_permissions::{Callers, Decision, Permission};
use platform_schema::listed;
use serde_json::Value;

use super::{
    conditions_in_words,
    rulebook::{Rulebook, RuledGrant, RuledNever},
};
use crate::{catalogue::Entry, policy::digest};

/// Who must agree to one call.
#[derive(Clone)]
pub(crate) struct Demand {
    /// A holder of any of these will do. If there is none, the caller confirms.
    pub(crate) approvers: BTreeSet<Permission>,
    /// What demands it, in words.
    pub(crate) rule: String,
    /// The digest of each approver's `where` that the call meets, whoever approves. It says who may
    /// see the request once its arguments are erased.
    pub(crate) met: BTreeSet<String>,
}

impl Demand {
    /// The least that any of `grants` demands, with the number of that grant. All of them admit the
    /// call, and demand something.
    pub(super) fn least(
        grants: &[&RuledGrant],
        never: Option<&RuledNever>,
    ) -> Option<(usize, Self)> {
        let confirming = grants.iter().find(|grant| grant.approver().is_none());
        let grant = confirming.or(grants.first())?;
        let approvers = match confirming {
            Some(_) => BTreeSet::new(),
            None => grants.iter().filter_map(|grant| grant.approver().cloned()).collect(),
        };
        let mut rule =
            format!("{}, with {}", grant.label, conditions_in_words(grant.rule.conditions()));
        if let Some(never) = never {
            rule += &format!(", and the rule `{}`", never.rule.name());
        }
        Some((grant.number, Self { approvers, rule, met: BTreeSet::new() }))
    }
}

impl RuledGrant {
    /// The permission of whoever must approve a call under it.
    pub(super) fn approver(&self) -> Option<&Permission> {
        self.rule.approval()?.permission()
    }
}

/// The indexes of the grants that need somebody to agree, by the permissions that they give.
pub(super) fn by_permission(grants: &[RuledGrant]) -> HashMap<Permission, Vec<usize>> {
    let mut indexes: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, grant) in grants.iter().enumerate() {
        if grant.rule.approval().is_some() {
            for permission in grant.rule.permissions() {
                indexes.entry(permission.clone()).or_default().push(index);
            }
        }
    }
    indexes
}

impl Rulebook {
    fn demanding_for(&self, tool: &Entry) -> impl Iterator<Item = &RuledGrant> {
        let indexes = self.demanding.get(tool.definition.permission());
        indexes.into_iter().flatten().map(|index| &self.grants[*index])
    }

    /// The grants that need somebody to agree. One that gives several permissions comes several times.
    fn demanding(&self) -> impl Iterator<Item = &RuledGrant> {
        self.demanding.values().flatten().map(|index| &self.grants[*index])
    }

    /// This caller's grants under which somebody else approves. A decision leaves them out once
    /// another grant allows outright.
    pub(super) fn approved_for<'a>(
        &'a self,
        tool: &'a Entry,
        caller: &'a Principal,
    ) -> impl Iterator<Item = &'a RuledGrant> {
        self.demanding_for(tool)
            .filter(|grant| grant.approver().is_some() && grant.rule.covers(caller))
    }

    /// See [`Demand::met`].
    pub(super) fn met_by(
        &self,
        demand: &Demand,
        tool: &Entry,
        caller: &Principal,
        arguments: &Value,
    ) -> BTreeSet<String> {
        let is_met = |grant: &&RuledGrant| {
            grant.rule.permissions().any(|permission| demand.approvers.contains(permission))
                && grant.conditions.iter().all(|(_, condition)| condition.placeholders.is_empty())
                && grant.admits(tool, caller, arguments)
        };
        self.grants
            .iter()
            .filter(is_met)
            .map(|grant| digest(grant.rule.conditions().clone().into()))
            .collect()
    }

    /// Whether a call of this tool could be held.
    pub(crate) fn may_hold(&self, tool: &Entry) -> bool {
        self.demanding_for(tool).next().is_some()
    }

    /// Whether any caller could be asked to confirm a call of this tool.
    pub(crate) fn may_ask_about(&self, tool: &Entry) -> bool {
        self.demanding_for(tool).any(|grant| grant.approver().is_none())
    }

    pub(crate) fn holds_calls(&self) -> bool {
        !self.demanding.is_empty()
    }

    /// Whether a grant has this caller confirm calls.
    pub(crate) fn has_to_confirm(&self, caller: &Principal) -> bool {
        self.demanding().any(|grant| grant.approver().is_none() && grant.rule.covers(caller))
    }

    /// Every permission that calls are approved with.
    pub(crate) fn approvers(&self) -> BTreeSet<&Permission> {
        self.demanding().filter_map(RuledGrant::approver).collect()
    }

    /// Whether one of the grants in `decision` lets `person` approve these arguments. A grant that
    /// needs somebody to agree lets nobody approve.
    pub(crate) fn lets_approve(
        &self,
        tool: &Entry,
        person: &Principal,
        decision: &Decision,
        arguments: &Value,
    ) -> bool {
        listed::for_caller(person, || {
            self.grants_of(decision).any(|grant| {
                grant.rule.approval().is_none() && grant.admits(tool, person, arguments)
            })
        })
    }

    /// Reports what keeps a grant's calls from ever being approved.
    pub(super) fn check_approval(&self, prepare: &mut Prepare<'_>) {
        let mut demanding = self.grants.iter().filter(|grant| grant.rule.approval().is_some());
        let Some(first) = demanding.clone().next() else { return };
        if !prepare.will_hold_calls() {
            let key = if first.approver().is_some() { "approved_by" } else { "confirm" };
            let nowhere = Diagnostic::new(
                "this grant holds calls for approval, and there is nowhere to keep them",
            )
            .at(first.rule.location().child(key))
            .help(
                "set `[audit] store` to a file or a PostgreSQL URL; a product adds `AuditModule`",
            );
            prepare.fault(HostStartupError::custom("approval_store_required", None, nowhere));
        }
        if !prepare.rules_are_whole() {
            return;
        }
        if !prepare.has_permission_providers() {
            for grant in demanding.clone() {
                self.check_approvers(grant, prepare);
            }
        }
        if let Some(grant) = demanding.find(|grant| grant.approver().is_none())
            && prepare.authenticates()
            && !prepare.state_key().is_configured()
        {
            let random =
                Diagnostic::new("a confirmation works only on the process that asked for it")
                    .at(grant.rule.location().child("confirm"))
                    .help("with several replicas, give them one `[host] state_key`");
            prepare.report(Finding::advice("random_state_key", random));
        }
    }

    fn check_approvers(&self, held: &RuledGrant, prepare: &mut Prepare<'_>) {
        let Some(permission) = held.approver() else { return };
        let callers = held.rule.callers();
        let giving = self.grants.iter().map(|grant| &grant.rule).filter(|grant| {
            grant.approval().is_none() && grant.permissions().any(|own| own == permission)
        });
        let approvers = Vec::from_iter(giving.map(|grant| grant.callers()).filter(|others| {
            others.issuer() != Principal::ANONYMOUS
                && prepare.may_be_matched(others)
                && (sole(callers).is_none() || sole(callers) != sole(others))
        }));
        let at = held.rule.location().child("approved_by");
        if approvers.is_empty() {
            let nobody = Diagnostic::new(format!(
                "nobody could approve this grant's calls: no other caller holds `{permission}`"
            ))
            .at(at)
            .help("give it to the approvers in a grant of their own, with no `approved_by` or `confirm`");
            prepare.report(Finding::warning("no_approver", nobody));
        } else if !prepare.has_hold_page()
            && !approvers.iter().any(|others| others.issuer() == Principal::LOCAL)
        {
            let nowhere = Diagnostic::new(format!(
                "those who hold `{permission}` have no page on which to approve this grant's calls"
            ))
            .at(at)
            .help("add a `[console]` section; a product with a page of its own calls `Declare::hold_page`");
            prepare.report(Finding::warning("no_approval_page", nowhere));
        }
    }
}

/// The issuer and subject, if these are one caller.
fn sole(callers: &Callers) -> Option<(&str, &str)> {
    let issuer = callers.issuer();
    let is_built_in = [Principal::LOCAL, Principal::ANONYMOUS].contains(&issuer);
    Some((issuer, if is_built_in { issuer } else { callers.subject()? }))
}
