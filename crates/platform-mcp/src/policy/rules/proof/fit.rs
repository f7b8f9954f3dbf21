//! Whether each rule fits the tools that it is about, and whether a grant is of any use.

use std::collections::HashSet;

use platform_hosting::{
    Finding, Prepare,
    diagnostics::{Diagnostic, Location},
};

use super::{Prover, logic::Logic};
use crate::policy::rules::{
    reading::Owner,
    rulebook::{RuledGrant, RuledNever, invalid_rule},
};

impl<'a> Prover<'a> {
    /// Reports every tool that a condition does not fit. True if all fit.
    pub(super) fn grant_fits(&mut self, grant: &'a RuledGrant, prepare: &mut Prepare<'_>) -> bool {
        let permissions = self.permissions_behind(grant);
        let mut fits = true;
        for (name, condition) in &grant.conditions {
            let at = grant.rule.location().child("where").child(name);
            let unlike =
                Vec::from_iter(permissions.iter().flat_map(|one| self.unlike_in(one, name)));
            for flaw in self.futile(Owner::Grant, name, condition, &unlike, &at) {
                prepare.fault(invalid_rule(None, flaw));
                fits = false;
            }
            let fits_all = unlike.iter().all(|tool| {
                self.parameter(*tool, name).is_some_and(|parameter| {
                    self.is_late() || !self.logic.admits_nothing(&parameter, condition)
                })
            });
            if fits_all {
                continue;
            }
            for tool in
                Vec::from_iter(permissions.iter().flat_map(|one| self.tools_of(one)).copied())
            {
                let flaw = match self.parameter(tool, name) {
                    None => self.lacks(tool, name, &at),
                    Some(parameter) if !self.is_late() && self.logic.admits_nothing(&parameter, condition) => {
                        Diagnostic::new(format!("no value of `{name}` meets both the schema of tool `{}` and this condition", self.name(tool)))
                            .at(at.clone())
                            .help("check its type and its spelling. The items of a list are constrained under `items`, and `{caller.…}` is text")
                    }
                    Some(_) => continue,
                };
                prepare.fault(invalid_rule(Some(self.name(tool)), flaw));
                fits = false;
            }
        }
        fits
    }

    pub(super) fn never_fits(
        &mut self,
        never: &RuledNever,
        tools: &[usize],
        prepare: &mut Prepare<'_>,
    ) -> bool {
        let mut fits = true;
        for (name, condition) in &never.conditions {
            let at = never.rule.location().child("where").child(name);
            for &tool in tools {
                if self.parameter(tool, name).is_none() {
                    prepare.fault(invalid_rule(Some(self.name(tool)), self.lacks(tool, name, &at)));
                    fits = false;
                }
            }
            let mut flaws = self.futile(Owner::Never, name, condition, tools, &at);
            if Logic::forbids_nothing(condition) {
                let flaw = Diagnostic::new("this condition describes no value")
                    .at(at.clone())
                    .help("check its bounds, and that its keywords are for one type");
                flaws = vec![flaw];
            }
            fits &= flaws.is_empty();
            for flaw in flaws {
                prepare.fault(invalid_rule(None, flaw));
            }
            if fits {
                let expected = Owner::Never.expected_types(&condition.schema);
                let mut seen = HashSet::new();
                let mut is_other = |tool: &&usize| {
                    self.parameter(**tool, name)
                        .is_some_and(|own| seen.insert(own.id) && !own.types().meets(expected))
                };
                if let Some(&tool) = tools.iter().find(&mut is_other) {
                    let doubt = Diagnostic::new(format!("`{name}` of tool `{}` is of another type than this condition, so every value matches it", self.name(tool)))
                        .at(at)
                        .help("write it for the parameter's type. An item of a list is matched with `contains`");
                    prepare.report(Finding::warning("doubtful_rule", doubt));
                }
            }
        }
        fits
    }

    fn lacks(&self, tool: usize, name: &str, at: &Location) -> Diagnostic {
        Diagnostic::new(format!("tool `{}` is under this rule, and has no parameter `{name}`", self.name(tool)))
            .at(at.clone().key())
            .suggest(name, self.tools[tool].names.iter().map(String::as_str))
            .help("name a parameter as the model sees it, not one that is fixed or omitted. If the rule is not meant for this tool, give the tool another permission")
    }

    /// A condition has no effect while a wider grant gives the same callers the same permission.
    pub(super) fn warn_if_shadowed(&mut self, grant: &RuledGrant, prepare: &mut Prepare<'_>) {
        let is_a_way_past =
            |never: &RuledNever| never.rule.yields_to_approval() && never.rule.overrides_grants();
        if grant.approver().is_some() && self.book.never.iter().any(is_a_way_past) {
            return;
        }
        for other in &self.book.grants {
            let is_twin = other.rule.callers() == grant.rule.callers()
                && other.rule.conditions() == grant.rule.conditions()
                && other.rule.approval() == grant.rule.approval();
            let demands_no_more = match (other.approver(), grant.approver()) {
                (Some(theirs), own) => own == Some(theirs),
                (None, _) => other.rule.approval() <= grant.rule.approval(),
            };
            if is_twin && other.number >= grant.number
                || !demands_no_more
                || !other.rule.callers().includes(grant.rule.callers())
                || self.is_late()
            {
                continue;
            }
            let Some(permission) = grant
                .rule
                .permissions()
                .find(|own| other.rule.permissions().any(|theirs| theirs == *own))
            else {
                continue;
            };
            let is_wider = other.conditions.iter().all(|(name, wider)| {
                grant.condition_on(name).is_some_and(|own| self.logic.includes(wider, own))
            });
            if is_wider {
                let doubt = Diagnostic::new(format!("for `{permission}`, this grant's conditions hold nobody back: grant {} admits all that it does", other.number))
                    .at(grant.rule.location().child(demanding_key(grant)))
                    .note(format!("grant {} is at {}", other.number, other.rule.location()))
                    .help("narrow that grant, or remove this one");
                return prepare.report(Finding::warning("shadowed_grant", doubt));
            }
        }
    }
}

fn demanding_key(grant: &RuledGrant) -> &'static str {
    match (grant.rule.approval(), grant.approver()) {
        (None, _) => "where",
        (Some(_), None) => "confirm",
        (Some(_), Some(_)) => "approved_by",
    }
}
