//! What one admitted call asks of its caller's past.

use platform_hosting::{
    Principal, Written,
    memory::{Charge, Claim, Holder, Quantity},
};
use platform_permissions::{Budget, Per};
use platform_schema::listed;
use serde_json::Value;

use super::{
    Refusal,
    rulebook::{Rulebook, RuledFlow, Under, unmet},
};
use crate::{catalogue::Entry, policy::reason::Reason};

impl Rulebook {
    fn under(&self, tool: &Entry) -> Option<&Under> {
        self.remembering.by_tool.get(tool.definition.qualified_name())
    }

    /// Whether a call of this tool has a [claim](Self::claim).
    pub(crate) fn remembers_of(&self, tool: &Entry) -> bool {
        self.under(tool).is_some()
    }

    /// Whether that runs validators, which spend.
    pub(crate) fn has_harmless_calls(&self, tool: &Entry) -> bool {
        self.under(tool).is_some_and(|under| under.flows.iter().any(|(_, may_be)| *may_be))
    }

    /// That of a call whose tool has said something, and has not run.
    pub(crate) fn marks_alone(&self, tool: &Entry, caller: &Principal) -> Claim {
        let mut claim = Claim::default();
        claim.callers = self.written.names_of(Holder::of(caller));
        claim.tool = tool.definition.qualified_name().to_owned();
        if !self.remembering.flows.is_empty() {
            claim.reads = tool.definition.reads().unwrap_or_default().to_vec();
            claim.marked_for = self.remembering.marked_for;
        }
        claim
    }

    /// It fails if a budget cannot be charged for the call.
    pub(crate) fn claim(
        &self,
        tool: &Entry,
        caller: &Principal,
        arguments: &Value,
    ) -> Result<Claim, Refusal> {
        let mut claim = self.marks_alone(tool, caller);
        let Some(under) = self.under(tool) else { return Ok(claim) };
        for &(index, may_be_harmless) in &under.flows {
            let flow = &self.remembering.flows[index];
            if flow.rule.binds(caller)
                && !(may_be_harmless && is_harmless(flow, tool, caller, arguments))
            {
                claim.flows.push(flow.rule.clone());
            }
        }
        for &index in &under.budgets {
            let (budget, limit) = &self.remembering.budgets[index];
            if !budget.binds(caller) {
                continue;
            }
            let holders = match (budget.shared_by(), caller.tenant()) {
                (Per::Caller, _) => claim.callers.clone(),
                (Per::Tenant, Some(tenant)) => vec![Holder::Tenant(tenant.to_owned())],
                (Per::Tenant, None) => {
                    return Err(Refusal::lacking(Principal::TENANT, &place(budget), budget.name()));
                }
                _ => vec![Holder::Everyone],
            };
            claim.charges.push(Charge::new(
                budget.clone(),
                *limit,
                amount(budget, tool, arguments)?,
                holders,
            ));
        }
        Ok(claim)
    }
}

fn place(budget: &Written<Budget>) -> String {
    format!("the budget `{}` at {}", budget.name(), budget.location())
}

fn is_harmless(flow: &RuledFlow, tool: &Entry, caller: &Principal, arguments: &Value) -> bool {
    flow.harmless.iter().all(|(_, condition)| condition.lacking(caller).is_none())
        && listed::for_caller(caller, || unmet(&flow.harmless, tool, arguments).next().is_none())
}

fn amount(budget: &Written<Budget>, tool: &Entry, arguments: &Value) -> Result<Quantity, Refusal> {
    let Some(parameter) = budget.summed() else { return Ok(Quantity::ONE) };
    // Whoever is called could take the other spelling for the amount.
    let mut given = arguments.as_object().into_iter().flatten();
    let has_a_twin =
        given.any(|(other, value)| !value.is_null() && tool.are_twins(parameter, other));
    Quantity::of_amount(&arguments[parameter]).filter(|_| !has_a_twin).ok_or_else(|| Refusal {
        for_model: format!(
            "Denied: the budget `{}` adds up `{parameter}`, so give that once, as a number that is not negative. The tool did not run.",
            budget.name()
        ),
        for_operator: format!("its `{parameter}` is absent, negative or given twice, and is summed by {}", place(budget)),
        reason: Reason::new("budget", format!("`{}` cannot add up `{parameter}`", budget.name())).under(budget.name()),
        lacking: None,
    })
}
