//! `[[permissions.flows]]` and `[[permissions.budgets]]`, as they are written.

use std::time::Duration;

use platform_config::Findings;
use platform_permissions::{Approval, Budget, Flow, Per, PermissionCatalogue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Number, Value};

use crate::{
    HostStartupError,
    diagnostics::{Diagnostic, Location},
    rule_parts::{ExceptionOptions, approval, declared},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FlowOptions {
    /// What it guards against, in a few words. A caller whom it stops is told them.
    name: String,
    /// Labels, all of which the caller has read.
    from: Vec<String>,
    /// The label that the call writes.
    to: String,
    /// How long the latest read of each label counts: from "1s" to "400d". The default is "8h".
    within: Option<String>,
    /// Leaves out the calls whose arguments meet all of these, by parameter, as a grant's `where` does.
    #[serde(default)]
    unless: Map<String, Value>,
    /// Holds the call until somebody else, who has this permission, approves it. Otherwise it is denied.
    approved_by: Option<String>,
    /// Holds the call until the caller confirms it.
    #[serde(default)]
    confirm: bool,
    /// Callers whom it leaves out.
    #[serde(default)]
    except: Vec<ExceptionOptions>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BudgetOptions {
    /// What it limits, in a few words. What is spent goes with this name. So a new limit or window keeps it, and a
    /// new name or another `per` begins at nothing.
    name: String,
    /// The tools whose calls are charged.
    #[serde(default)]
    tools: Vec<String>,
    /// So are those of every tool, resource and prompt that needs one of these.
    #[serde(default)]
    permissions: Vec<String>,
    /// The parameter whose values are added up. Without it, calls are counted.
    sum: Option<String>,
    /// The most that may be spent within the window: below 10¹⁸, with up to nine decimal places.
    limit: Number,
    /// The sliding window, such as "24h".
    within: String,
    /// Who shares it. The default is "caller". Under "tenant", a caller who has none is denied.
    per: Option<PerOption>,
    /// Holds a call beyond the limit until somebody else, who has this permission, approves it. Otherwise it is denied.
    approved_by: Option<String>,
    /// Holds a call beyond the limit until the caller confirms it.
    #[serde(default)]
    confirm: bool,
    /// Callers whom it leaves out.
    #[serde(default)]
    except: Vec<ExceptionOptions>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum PerOption {
    Caller,
    Tenant,
    Everyone,
}

fn window(written: &str, rule: &Location, findings: &mut Findings) -> Duration {
    humantime::parse_duration(written).unwrap_or_else(|_| {
        let unread = Diagnostic::new("`within` is not a duration")
            .at(rule.child("within"))
            .help("write it like \"30m\", \"24h\" or \"7d\"");
        findings.fault(HostStartupError::custom("invalid_rule", None, unread));
        Flow::DEFAULT_WINDOW
    })
}

impl FlowOptions {
    pub(crate) fn resolve(
        &self,
        catalogue: &PermissionCatalogue,
        at: &Location,
        findings: &mut Findings,
    ) -> Flow {
        let mut flow = Flow::new(&self.name, &self.from, &self.to);
        if let Some(written) = &self.within {
            flow = flow.within(window(written, at, findings));
        }
        for (parameter, condition) in &self.unless {
            flow = flow.unless(parameter, condition.clone());
        }
        for exception in &self.except {
            flow = flow.except(exception.callers());
        }
        match approval("a flow rule", (&self.approved_by, self.confirm), catalogue, at, findings) {
            Some(Approval::By(permission)) => flow.approved_by(permission),
            Some(_) => flow.confirm(),
            None => flow,
        }
    }
}

impl BudgetOptions {
    pub(crate) fn resolve(
        &self,
        catalogue: &PermissionCatalogue,
        at: &Location,
        findings: &mut Findings,
    ) -> Budget {
        let per = match self.per {
            None | Some(PerOption::Caller) => Per::Caller,
            Some(PerOption::Tenant) => Per::Tenant,
            Some(PerOption::Everyone) => Per::Everyone,
        };
        let window = window(&self.within, at, findings);
        let mut budget = Budget::new(&self.name, self.limit.clone(), window).per(per);
        for tool in &self.tools {
            budget = budget.tool(tool);
        }
        for permission in
            declared(&self.permissions, catalogue, "a budget", &at.child("permissions"), findings)
        {
            budget = budget.permission(permission);
        }
        if let Some(parameter) = &self.sum {
            budget = budget.sum(parameter);
        }
        for exception in &self.except {
            budget = budget.except(exception.callers());
        }
        match approval("a budget", (&self.approved_by, self.confirm), catalogue, at, findings) {
            Some(Approval::By(permission)) => budget.approved_by(permission),
            Some(_) => budget.confirm(),
            None => budget,
        }
    }
}
