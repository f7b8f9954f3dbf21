//! The stages that decide whether a call may run. They record nothing and run no tool, so a host
//! that has not started can be asked too.

use std::{collections::HashMap, sync::Arc, time::Duration};

use platform_hosting::{
    Prepare, Principal, SecretMarkers,
    memory::{Claim, Obstacle},
    sign_in::SignIns,
};
use platform_permissions::{Authorizer, Decision};
use platform_schema::explain::Problems;
use serde_json::Value;

use super::{
    Demand, Refusal, Selection, View,
    rejection::{Denial, Rejection},
    rules::{Rulebook, Ruling, Viewer},
    validate::{Unchecked, Validation, input_problems, invalid},
};
use crate::{
    ToolCatalogue, ToolDefinition, ToolKind, ToolView,
    catalogue::{Entry, is_in},
    options::Limits,
};

pub(crate) struct Gate {
    pub(crate) catalogue: ToolCatalogue,
    pub(crate) rules: Arc<Rulebook>,
    pub(crate) limits: Limits,
    pub(crate) authorizer: Authorizer,
    /// Something but the grants decides, and may look at the tool and the arguments.
    pub(crate) has_providers: bool,
    pub(crate) sign_ins: SignIns,
    pub(crate) markers: SecretMarkers,
    pub(crate) validation: Validation,
}

/// A call that may run.
pub(crate) struct Admitted {
    pub(crate) arguments: Value,
    pub(crate) decision: Decision,
    /// The number of the grant with conditions that admits it.
    pub(crate) grant: Option<usize>,
    /// Who must agree first.
    pub(crate) demand: Option<Demand>,
}

impl Gate {
    pub(crate) fn new(
        catalogue: ToolCatalogue,
        rules: Rulebook,
        limits: Limits,
        validation: Validation,
        prepare: &Prepare<'_>,
    ) -> Self {
        Self {
            catalogue,
            rules: rules.into(),
            limits,
            authorizer: prepare.authorizer().clone(),
            has_providers: prepare.has_permission_providers(),
            sign_ins: prepare.sign_ins().clone(),
            markers: prepare.secret_markers().clone(),
            validation,
        }
    }

    /// The caller is [authorised](Self::authorise), and the arguments are [valid](Self::validate_arguments).
    pub(crate) async fn apply_rules(
        &self,
        tool: &Arc<Entry>,
        caller: &Principal,
        mut decision: Decision,
        arguments: Value,
    ) -> Result<Admitted, Rejection> {
        if self.has_providers {
            decision = self
                .ask(caller, tool, Some(&arguments))
                .await
                .map_err(|Undecided| Rejection::Undecided)?;
            if !is_held(&decision) {
                let denial = Denial { permission: tool.definition.permission().clone(), decision };
                return Err(Rejection::Refused(Refusal::unexplained(
                    denial.for_operator(),
                    denial.reason(),
                )));
            }
        }
        if !self.rules.concerns(tool, &decision) {
            return Ok(Admitted { arguments, decision, grant: None, demand: None });
        }
        let judge = {
            let (rules, caller, decision) = (self.rules.clone(), caller.clone(), decision.clone());
            move |tool: &Entry, arguments: &mut Value| {
                rules.judge(tool, &caller, &decision, arguments)
            }
        };
        let (arguments, ruling) = self.check_arguments(judge, tool, caller, arguments).await?;
        match ruling {
            Ruling::Admitted(grant) => Ok(Admitted { arguments, decision, grant, demand: None }),
            Ruling::Held(grant, demand) => {
                Ok(Admitted { arguments, decision, grant: Some(grant), demand: Some(demand) })
            }
            Ruling::Refused(refusal) => Err(Rejection::Refused(refusal)),
        }
    }

    /// What an admitted call asks of its caller's past, if anything. It gives the arguments back.
    pub(crate) async fn claim(
        &self,
        tool: &Arc<Entry>,
        caller: &Principal,
        arguments: Value,
    ) -> Result<(Value, Option<Arc<Claim>>), Rejection> {
        let (arguments, claim) = if self.rules.has_harmless_calls(tool) {
            let (rules, own) = (self.rules.clone(), caller.clone());
            let claim =
                move |tool: &Entry, arguments: &mut Value| rules.claim(tool, &own, arguments);
            Box::pin(self.check_arguments(claim, tool, caller, arguments)).await?
        } else if self.rules.remembers_of(tool) {
            let claim = self.rules.claim(tool, caller, &arguments);
            (arguments, claim)
        } else {
            return Ok((arguments, None));
        };
        let claim = claim.map_err(Rejection::Refused)?;
        let is_needed = claim.holders().next().is_some();
        Ok((arguments, is_needed.then(|| Arc::new(claim))))
    }

    /// Who must agree to an admitted call that has these obstacles.
    pub(crate) async fn demand(
        &self,
        tool: &Arc<Entry>,
        caller: &Principal,
        admitted: &Admitted,
        obstacles: &[Obstacle],
    ) -> Result<Option<Demand>, Rejection> {
        let demand = Demand::with(admitted.demand.as_ref(), obstacles, caller)
            .map_err(Rejection::Refused)?;
        let Some(mut demand) = demand else { return Ok(None) };
        if !obstacles.is_empty() {
            let (rules, own, needs) = (self.rules.clone(), caller.clone(), demand.clone());
            let met = move |tool: &Entry, arguments: &mut Value| {
                rules.met_by(&needs, tool, &own, arguments)
            };
            demand.met =
                self.check_arguments(met, tool, caller, admitted.arguments.clone()).await?.1;
        }
        Ok(Some(demand))
    }

    /// The tools that this caller may call.
    pub(crate) async fn tools_of(
        &self,
        caller: &Principal,
        view: Option<&ToolView>,
    ) -> Result<Selection, Undecided> {
        let mut viewer = Viewer::new(&self.rules, caller);
        let mut views = Vec::with_capacity(self.catalogue.len());
        let mut by_permission = vec![None; self.catalogue.permission_count()];
        let has_never = self.rules.has_never();
        for listed in &self.catalogue.0.tools {
            let tool = &*listed.entry;
            if !is_in(view, &tool.definition) {
                views.push(View::Hidden);
                continue;
            }
            let decision = match &mut by_permission[listed.permission] {
                Some(decision) if !self.has_providers => decision,
                slot => slot.insert(self.ask(caller, tool, None).await?),
            };
            views.push(if decision.is_allowed() && !has_never && !listed.needs_attributes {
                View::Whole
            } else if is_held(decision) {
                viewer.view(tool, decision)
            } else {
                View::Hidden
            });
        }
        Ok(self.catalogue.select(views))
    }

    /// The resources or the prompts that this caller may use.
    pub(crate) async fn others_of(
        &self,
        kind: ToolKind,
        caller: &Principal,
        view: Option<&ToolView>,
    ) -> Result<Vec<ToolDefinition>, Undecided> {
        let mut viewer = Viewer::new(&self.rules, caller);
        let mut decisions = HashMap::new();
        let mut shown = Vec::new();
        for entry in self
            .catalogue
            .others()
            .filter(|entry| entry.definition.kind() == kind && is_in(view, &entry.definition))
        {
            let permission = entry.definition.permission();
            if self.has_providers || !decisions.contains_key(permission) {
                decisions.insert(permission, self.ask(caller, entry, None).await?);
            }
            let decision = &decisions[permission];
            if is_held(decision) {
                shown.extend(viewer.view(entry, decision).of(&entry.definition));
            }
        }
        Ok(shown)
    }

    /// The tool's own check and its handler each have the timeout. The rest is for the other stages.
    pub(crate) fn longest_call_of(&self, tool: &Entry) -> Duration {
        let runs = if tool.authorize.is_empty() { 1 } else { 2 };
        self.timeout_of(tool).saturating_mul(runs).saturating_add(Duration::from_secs(5))
    }

    pub(crate) fn timeout_of(&self, tool: &Entry) -> Duration {
        tool.timeout.unwrap_or(self.limits.timeout)
    }

    pub(crate) async fn validate_arguments(
        &self,
        tool: &Arc<Entry>,
        caller: &Principal,
        arguments: Value,
    ) -> Result<Value, Rejection> {
        match self.check_arguments(input_problems, tool, caller, arguments).await? {
            (arguments, None) => Ok(arguments),
            (_, Some(problem)) => Err(invalid(problem)),
        }
    }

    /// Gives the arguments back, with what `check` says of them.
    pub(crate) async fn check_arguments<T: Send + 'static>(
        &self,
        check: impl Fn(&Entry, &mut Value) -> T + Send + 'static,
        tool: &Arc<Entry>,
        caller: &Principal,
        arguments: Value,
    ) -> Result<(Value, T), Rejection> {
        let checked =
            self.validation.check(check, tool, arguments, caller, self.timeout_of(tool)).await;
        checked.map_err(|why| match why {
            Unchecked::TooCostly => {
                let why = "they take too long to check";
                invalid(Problems::new(format!("{why}; send shorter or fewer values"), why))
            }
            Unchecked::Busy => Rejection::ValidationBusy,
        })
    }
}

/// A provider could not answer.
pub(crate) struct Undecided;

/// Whether the caller holds the permission, outright or under conditions.
pub(super) fn is_held(decision: &Decision) -> bool {
    decision.is_allowed() || !decision.conditional_grants().is_empty()
}
