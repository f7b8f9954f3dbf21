//! What the rules say of people: who must agree to a call, and who may.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use platform_hosting::{
    Finding, HostStartupError, Prepare, Principal,
    diagnostics::{Diagnostic, Location},
    memory::Obstacle,
};
use platform_permissions::{Approval, Callers, Decision, Permission};
use platform_schema::listed;
use serde_json::Value;

use super::{
    Refusal, conditions_in_words, obstacles,
    rulebook::{Rulebook, RuledGrant, RuledNever},
};
use crate::{
    catalogue::Entry,
    policy::{digest, locked},
};

/// Who must agree to one call.
#[derive(Clone, Default)]
pub(crate) struct Demand {
    /// Each must be met. A holder of any permission in it will do. If it has none, the caller confirms,
    /// and it comes last.
    pub(crate) needs: Vec<BTreeSet<Permission>>,
    /// The grant that demands it, in words.
    pub(crate) grant: Option<String>,
    /// The flow rules and budgets that do, each by its name, with the digest of what it says.
    pub(crate) rules: BTreeMap<String, String>,
    /// Why those do, in words that the caller may read.
    pub(crate) reasons: Vec<String>,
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
        Some((grant.number, Self { needs: vec![approvers], grant: Some(rule), ..Self::default() }))
    }

    /// What a grant demands, if anything, and what each obstacle does too.
    pub(crate) fn with(
        of_grant: Option<&Self>,
        obstacles: &[Obstacle],
        caller: &Principal,
    ) -> Result<Option<Self>, Refusal> {
        let mut demand = of_grant.cloned().unwrap_or_default();
        for obstacle in obstacles {
            let approval =
                obstacle.approval().ok_or_else(|| obstacles::refusal(obstacle, caller))?;
            let rule = match obstacle {
                Obstacle::Flow { flow, .. } => locked::flow(flow),
                Obstacle::Budget { charge, .. } => locked::budget(&charge.budget),
            };
            demand.needs.push(approval.permission().into_iter().cloned().collect());
            demand.rules.insert(obstacle.rule().to_owned(), digest(rule));
            demand.reasons.push(obstacles::reason(obstacle, caller));
        }
        demand.needs.sort_by_cached_key(|need| (need.is_empty(), need.clone()));
        demand.needs.dedup();
        Ok((!demand.needs.is_empty()).then_some(demand))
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
    pub(crate) fn met_by(
        &self,
        demand: &Demand,
        tool: &Entry,
        caller: &Principal,
        arguments: &Value,
    ) -> BTreeSet<String> {
        let is_met = |grant: &&RuledGrant| {
            grant
                .rule
                .permissions()
                .any(|permission| demand.needs.iter().any(|need| need.contains(permission)))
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
            || self.remembering.approvals_of(tool).next().is_some()
    }

    pub(crate) fn holds_calls(&self) -> bool {
        !self.demanding.is_empty() || self.remembering.approvals().next().is_some()
    }

    /// Whether a rule may have this caller confirm calls.
    pub(crate) fn has_to_confirm(&self, caller: &Principal) -> bool {
        self.demanding().any(|grant| grant.approver().is_none() && grant.rule.covers(caller))
            || self.remembering.approvals().any(|(approval, _)| approval.permission().is_none())
    }

    /// Every permission that calls are approved with.
    pub(crate) fn approvers(&self) -> BTreeSet<&Permission> {
        let of_others =
            self.remembering.approvals().filter_map(|(approval, _)| approval.permission());
        self.demanding().filter_map(RuledGrant::approver).chain(of_others).collect()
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

    /// Reports what keeps a rule's calls from ever being approved.
    pub(super) fn check_approval(&self, prepare: &mut Prepare<'_>) {
        let of_grants = self.grants.iter().filter_map(|RuledGrant { rule, .. }| {
            Some(Asking {
                noun: "grant",
                approval: rule.approval()?,
                at: rule.location(),
                callers: Some(rule.callers()),
            })
        });
        let of_others = self.remembering.approvals().map(|(approval, at)| Asking {
            noun: "rule",
            approval,
            at,
            callers: None,
        });
        let all = Vec::from_iter(of_grants.chain(of_others));
        let Some(first) = all.first() else { return };
        // One that remembers has its own fault for that.
        if !prepare.will_hold_calls() && first.callers.is_some() {
            let key = if first.approval.permission().is_some() { "approved_by" } else { "confirm" };
            let nowhere = Diagnostic::new(
                "this grant holds calls for approval, and there is nowhere to keep them",
            )
            .at(first.at.child(key))
            .help(
                "set `[audit] store` to a file or a PostgreSQL URL; a product adds `AuditModule`",
            );
            prepare.fault(HostStartupError::custom("approval_store_required", None, nowhere));
        }
        if !prepare.rules_are_whole() {
            return;
        }
        if !prepare.has_permission_providers() {
            for asking in &all {
                self.check_approvers(asking, prepare);
            }
        }
        if let Some(asking) = all.iter().find(|asking| asking.approval.permission().is_none())
            && prepare.authenticates()
            && !prepare.state_key().is_configured()
        {
            let random =
                Diagnostic::new("a confirmation works only on the process that asked for it")
                    .at(asking.at.child("confirm"))
                    .help("with several replicas, give them one `[host] state_key`");
            prepare.report(Finding::advice("random_state_key", random));
        }
    }

    fn check_approvers(
        &self,
        Asking { noun, approval, at, callers }: &Asking<'_>,
        prepare: &mut Prepare<'_>,
    ) {
        let Some(permission) = approval.permission() else { return };
        let caller = callers.and_then(sole);
        let giving = self.grants.iter().map(|grant| &grant.rule).filter(|grant| {
            grant.approval().is_none() && grant.permissions().any(|own| own == permission)
        });
        let approvers = Vec::from_iter(giving.map(|grant| grant.callers()).filter(|others| {
            others.issuer() != Principal::ANONYMOUS
                && prepare.may_be_matched(others)
                && (caller.is_none() || caller != sole(others))
        }));
        let at = at.child("approved_by");
        if approvers.is_empty() {
            let nobody = Diagnostic::new(format!(
                "nobody could approve this {noun}'s calls: no other caller holds `{permission}`"
            ))
            .at(at)
            .help("give it to the approvers in a grant of their own, with no `approved_by` or `confirm`");
            prepare.report(Finding::warning("no_approver", nobody));
        } else if !prepare.has_hold_page()
            && !approvers.iter().any(|others| others.issuer() == Principal::LOCAL)
        {
            let nowhere = Diagnostic::new(format!(
                "those who hold `{permission}` have no page on which to approve this {noun}'s calls"
            ))
            .at(at)
            .help("add a `[console]` section; a product with a page of its own calls `Declare::hold_page`");
            prepare.report(Finding::warning("no_approval_page", nowhere));
        }
    }
}

/// A rule that has calls held.
struct Asking<'a> {
    noun: &'static str,
    approval: &'a Approval,
    at: &'a Location,
    /// Those of a grant.
    callers: Option<&'a Callers>,
}

/// The issuer and subject, if these are one caller.
fn sole(callers: &Callers) -> Option<(&str, &str)> {
    let issuer = callers.issuer();
    let is_built_in = [Principal::LOCAL, Principal::ANONYMOUS].contains(&issuer);
    Some((issuer, if is_built_in { issuer } else { callers.subject()? }))
}
