//! Holds one valid call to the rules.

use std::sync::Arc;

use platform_hosting::Principal;
use platform_permissions::Decision;
use platform_schema::listed;
use serde_json::Value;

use super::{
    Demand, Refusal,
    condition::{self, Condition},
    rulebook::{Rulebook, RuledGrant, RuledNever},
    words,
};
use crate::{catalogue::Entry, policy::reason::Reason};

/// How many grants a refusal describes.
const MAX_ALTERNATIVES: usize = 8;

pub(crate) enum Ruling {
    /// With the number of the grant that admits it, if the caller has only grants with conditions.
    Admitted(Option<usize>),
    /// Under the grant of this number, once somebody has agreed.
    Held(usize, Demand),
    Refused(Refusal),
}

impl Rulebook {
    /// `decision` is an allowance, outright or conditional. The validators spend, so the meter can end it.
    pub(crate) fn judge(
        &self,
        tool: &Entry,
        caller: &Principal,
        decision: &Decision,
        arguments: &Value,
    ) -> Ruling {
        let mut ruling = self.ruling(tool, caller, decision, arguments);
        if let Ruling::Held(_, demand) = &mut ruling {
            demand.met = self.met_by(demand, tool, caller, arguments);
        }
        ruling
    }

    fn ruling(
        &self,
        tool: &Entry,
        caller: &Principal,
        decision: &Decision,
        arguments: &Value,
    ) -> Ruling {
        listed::for_caller(caller, || {
            let mut unless_approved = None;
            for never in
                self.never_about(tool).filter(|never| never.matches(tool, caller, arguments))
            {
                if !never.rule.yields_to_approval() {
                    return Ruling::Refused(self.forbidden(never, caller, decision));
                }
                unless_approved = unless_approved.or(Some(never));
            }
            if let Some(name) = tool.lacking_attribute(caller) {
                let own = tool.definition.qualified_name();
                return Ruling::Refused(Refusal::lacking(name, "the tool", own));
            }
            let Some(never) = unless_approved else {
                return self.under_grants(tool, caller, decision, arguments);
            };
            let approved = self.approved_for(tool, caller);
            let admitting =
                Vec::from_iter(approved.filter(|grant| grant.admits(tool, caller, arguments)));
            match Demand::least(&admitting, Some(never)) {
                Some((grant, demand)) => Ruling::Held(grant, demand),
                None => Ruling::Refused(self.forbidden(never, caller, decision)),
            }
        })
    }

    /// Whether a call that has these arguments, and perhaps others, could be admitted or held.
    pub(crate) fn leaves_room_for(
        &self,
        tool: &Entry,
        caller: &Principal,
        decision: &Decision,
        known: &Value,
    ) -> bool {
        let admits = |grant: &RuledGrant| {
            let is_met = |(name, condition): &(String, Arc<Condition>)| {
                known.get(name).is_none_or(|value| condition.admits(Some(value)))
            };
            grant.lacking(caller).is_none() && grant.conditions.iter().all(is_met)
        };
        let forbids = |never: &RuledNever| {
            never.conditions.iter().all(|(name, _)| known.get(name).is_some())
                && never.matches(tool, caller, known)
                && !(never.rule.yields_to_approval() && self.approved_for(tool, caller).any(admits))
        };
        listed::for_caller(caller, || {
            !self.never_about(tool).any(forbids)
                && (decision.is_allowed() || self.grants_of(decision).any(admits))
        })
    }

    /// Whether the rules can judge a value of `parameter` beside those that are `known`, whatever else is sent.
    pub(crate) fn need_no_more(
        &self,
        tool: &Entry,
        caller: &Principal,
        decision: &Decision,
        known: &Value,
        parameter: &str,
    ) -> bool {
        let settles = |grant: &RuledGrant| {
            let is_met = |(name, condition): &(String, Arc<Condition>)| {
                name == parameter
                    || known.get(name).is_some_and(|value| condition.admits(Some(value)))
            };
            grant.lacking(caller).is_none() && grant.conditions.iter().all(is_met)
        };
        let mut ruled = self.never_about(tool).flat_map(|never| &never.conditions);
        ruled.all(|(name, _)| name == parameter || known.get(name).is_some())
            && listed::for_caller(caller, || {
                decision.is_allowed() || self.grants_of(decision).any(settles)
            })
    }

    /// The values that any of this caller's grants lists for a parameter.
    pub(crate) fn listed_for(
        &self,
        caller: &Principal,
        decision: &Decision,
        parameter: &str,
    ) -> Vec<Value> {
        let conditions = self.grants_of(decision).filter_map(|grant| grant.condition_on(parameter));
        let usable = conditions.filter(|condition| condition.lacking(caller).is_none());
        let values = usable.filter_map(Condition::listed).flatten();
        values.map(|value| condition::for_caller(value, caller)).collect()
    }

    /// Of the grants that admit the call, the least demanding counts.
    fn under_grants(
        &self,
        tool: &Entry,
        caller: &Principal,
        decision: &Decision,
        arguments: &Value,
    ) -> Ruling {
        if decision.is_allowed() {
            return Ruling::Admitted(None);
        }
        let mut demanding = Vec::new();
        for grant in self.grants_of(decision).filter(|grant| grant.admits(tool, caller, arguments))
        {
            if grant.rule.approval().is_none() {
                return Ruling::Admitted(Some(grant.number));
            }
            demanding.push(grant);
        }
        match Demand::least(&demanding, None) {
            Some((grant, demand)) => Ruling::Held(grant, demand),
            None => Ruling::Refused(self.not_admitted(tool, caller, decision, arguments)),
        }
    }

    fn forbidden(&self, never: &RuledNever, caller: &Principal, decision: &Decision) -> Refusal {
        let name = never.rule.name();
        let rule = format!("the `never` rule `{name}` at {}", never.rule.location());
        if let Some(attribute) =
            never.conditions.iter().find_map(|(_, condition)| condition.lacking(caller))
        {
            return Refusal::lacking(attribute, &rule, name);
        }
        // A list of forbidden values may name things that this caller should not learn of.
        let matched = Vec::from_iter(never.conditions.iter().map(|(parameter, condition)| {
            match condition.listed() {
                Some(_) => format!("this `{parameter}`"),
                None => words::for_model(parameter, &condition.schema, caller),
            }
        }));
        let what = if matched.is_empty() {
            "you this tool".to_owned()
        } else {
            format!(
                "{}, and counts a value that is absent, empty or of another type as that",
                matched.join(" with ")
            )
        };
        let for_model = format!(
            "Denied: the rule `{name}` forbids {what}.{} The tool did not run.",
            self.alternatives(caller, decision)
        );
        Refusal {
            for_model,
            for_operator: format!("forbidden by {rule}"),
            reason: Reason::naming("never", name),
            lacking: None,
        }
    }

    fn not_admitted(
        &self,
        tool: &Entry,
        caller: &Principal,
        decision: &Decision,
        arguments: &Value,
    ) -> Refusal {
        let unmet = |grant: &RuledGrant| {
            // A twin's name is the caller's text, unless the schema has it.
            let declared = &tool.definition.input_schema()["properties"];
            let each = grant.unmet(tool, arguments).map(|name| {
                match declared.get(name).is_some() || grant.condition_on(name).is_some() {
                    true => format!("`{name}`"),
                    false => "other spelling of a parameter".to_owned(),
                }
            });
            Vec::from_iter(each)
        };
        let place =
            |grant: &RuledGrant| format!("grant {} at {}", grant.number, grant.rule.location());
        let usable = self.grants_of(decision).filter(|grant| grant.lacking(caller).is_none());
        if let Some((nearest, unmet)) =
            usable.map(|grant| (grant, unmet(grant))).min_by_key(|(_, unmet)| unmet.len())
        {
            let unmet = unmet.join(" and ");
            let concerning =
                format!("{unmet} is not admitted by the nearest grant, {}", nearest.label);
            return Refusal {
                reason: Reason::new("not_admitted", concerning).under(nearest.name()),
                for_model: format!(
                    "Denied: you may not make this call with this {unmet}.{} The tool did not run.",
                    self.alternatives(caller, decision)
                ),
                for_operator: format!(
                    "no grant admits it; the nearest, {}, refuses its {unmet}",
                    place(nearest)
                ),
                lacking: None,
            };
        }
        match self.grants_of(decision).find_map(|grant| Some((grant.lacking(caller)?, grant))) {
            Some((attribute, grant)) => Refusal::lacking(attribute, &place(grant), &grant.name()),
            None => Refusal {
                reason: Reason::new("not_admitted", "the host was not given its grants"),
                for_model: "Denied: no grant admits this call. The tool did not run.".to_owned(),
                for_operator:
                    "its grants have conditions, and were not given to the host with `grant`"
                        .to_owned(),
                lacking: None,
            },
        }
    }

    /// A sentence on what this caller's grants admit, if they have conditions.
    fn alternatives(&self, caller: &Principal, decision: &Decision) -> String {
        let usable = Vec::from_iter(
            self.grants_of(decision).filter(|grant| grant.lacking(caller).is_none()),
        );
        let mut each = Vec::from_iter(usable.iter().take(MAX_ALTERNATIVES).map(|grant| {
            let conditions = grant
                .conditions
                .iter()
                .map(|(name, condition)| words::for_model(name, &condition.schema, caller));
            let mut words = Vec::from_iter(conditions).join(" and ");
            if words.is_empty() {
                words += "other arguments";
            }
            match grant.rule.approval() {
                Some(_) => words + ", if a person agrees",
                None => words,
            }
        }));
        if usable.len() > MAX_ALTERNATIVES {
            each.push("what your list of tools shows".to_owned());
        }
        if each.is_empty() {
            String::new()
        } else {
            format!(" You may send {}.", each.join("; or "))
        }
    }
}
