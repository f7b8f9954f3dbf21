//! The one place that every startup check reports to.

use std::collections::HashSet;

use platform_permissions::{Permission, PermissionCatalogue};

use crate::{
    Finding, HostStartupError, Severity, StartupFailure,
    config::variables::Unexpanded,
    diagnostics::{Diagnostic, Location},
    fault::folded_advice,
};

/// Looking for a spelling reads every known name, so only the first faults of a run get one.
const SUGGESTIONS: usize = 100;

#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub(crate) faults: Vec<HostStartupError>,
    /// What the faults concern.
    pub(crate) faulted: HashSet<String>,
    warnings: Vec<Finding>,
    advice: Vec<Finding>,
    /// Warnings to a check, and faults to a start.
    unset: Vec<HostStartupError>,
    /// A variable in these may stay unset, unless it is in one of `needed` too.
    pub(crate) on_demand: Vec<Location>,
    pub(crate) needed: Vec<Location>,
    /// Values that are left as written, because a variable in them is unset or malformed.
    unexpanded: Vec<Location>,
    /// Some source of declarations could not be read, so a name that is missing proves nothing.
    pub(crate) incomplete: bool,
}

impl Findings {
    /// A value that waits for a variable cannot be judged, so nothing more is said of it.
    fn awaits_variable(&self, diagnostic: &Diagnostic) -> bool {
        diagnostic.location().is_some_and(|at| self.is_unexpanded(at))
    }

    pub(crate) fn fault(&mut self, fault: HostStartupError) {
        if !self.awaits_variable(fault.diagnostic()) {
            self.faulted.extend(fault.tool().map(str::to_owned));
            self.faults.push(fault);
        }
    }

    pub(crate) fn report(&mut self, finding: Finding) {
        let (code, diagnostic) = (finding.code(), finding.diagnostic());
        match finding.severity() {
            _ if self.awaits_variable(diagnostic) => {}
            Severity::Fault => {
                self.fault(HostStartupError::custom(code, finding.tool(), diagnostic.clone()))
            }
            Severity::Warning => self.warnings.push(finding),
            Severity::Advice => self.advice.push(finding),
        }
    }

    pub(crate) fn expanded(
        &mut self,
        expansion: Result<String, Unexpanded>,
        at: &Location,
        fault: impl Fn(Diagnostic) -> HostStartupError,
    ) -> Option<String> {
        match expansion {
            Ok(text) => return Some(text),
            Err(Unexpanded::Unset(unset)) => self.unset.extend(unset.into_iter().map(fault)),
            Err(Unexpanded::Malformed(problem)) => self.faults.push(fault(problem)),
        }
        self.unexpanded.push(at.clone());
        None
    }

    /// For a value that is left as it is written, and of which nothing more is said.
    pub(crate) fn unexpandable(&mut self, fault: HostStartupError, at: &Location) {
        self.faults.push(fault);
        self.unexpanded.push(at.clone());
    }

    pub(crate) fn is_unexpanded(&self, at: &Location) -> bool {
        self.unexpanded.iter().any(|other| other.is_same_value(at))
    }

    fn is_needed(&self, unset: &HostStartupError) -> bool {
        let Some(at) = unset.diagnostic().location() else { return true };
        let is_in = |places: &[Location]| places.iter().any(|place| at.is_within(place));
        !is_in(&self.on_demand) || is_in(&self.needed)
    }

    /// The declared permission that `holder` names, or else a fault.
    pub(crate) fn permission(
        &mut self,
        catalogue: &PermissionCatalogue,
        name: &str,
        holder: &str,
        tool: Option<&str>,
        at: Location,
    ) -> Option<Permission> {
        let found = catalogue.get(name).cloned();
        let echoes_another_fault =
            self.incomplete && tool.is_none() && !(self.faults.is_empty() && self.unset.is_empty());
        if found.is_none() && !echoes_another_fault {
            let diagnostic = self.undeclared(catalogue, name, holder).at(at);
            self.fault(HostStartupError::unregistered_permission(name, tool, diagnostic));
        }
        found
    }

    fn undeclared(&self, catalogue: &PermissionCatalogue, name: &str, holder: &str) -> Diagnostic {
        if name.is_empty() {
            return Diagnostic::new(format!("{holder} names no permission")).help(
                "give it one that is declared; in code, with `.permission(…)` on its builder",
            );
        }
        let mut diagnostic = Diagnostic::new(format!(
            "{holder} names the permission `{name}`, which nobody declares"
        ));
        if self.faults.len() < SUGGESTIONS {
            diagnostic = diagnostic.suggest(name, catalogue.iter().map(Permission::as_str));
        }
        diagnostic.help(
            "declare it under `permissions` in a manifest, or with `.permission(…)` on the host",
        )
    }

    pub(crate) fn has_faulty_configuration(&self) -> bool {
        let mut all = self.faults.iter().chain(&self.unset);
        all.any(|fault| matches!(fault, HostStartupError::InvalidConfiguration { .. }))
    }

    pub(crate) fn require_variables(&mut self) {
        for unset in std::mem::take(&mut self.unset) {
            if self.is_needed(&unset) {
                self.faults.push(unset);
            }
        }
    }

    pub(crate) fn warnings(&self) -> Vec<Finding> {
        let unset = self
            .unset
            .iter()
            .filter(|fault| self.is_needed(fault))
            .map(|fault| Finding::warning("unset_variable", fault.diagnostic().clone()));
        let mut warnings: Vec<_> = self.warnings.iter().cloned().chain(unset).collect();
        warnings.sort_by_cached_key(|warning| warning.diagnostic().order());
        warnings
    }

    pub(crate) fn advice(&self) -> Vec<Finding> {
        let spare = self.unset.iter().filter(|fault| !self.is_needed(fault)).map(|fault| {
            Finding::advice(
                "unset_variable",
                fault.diagnostic().clone().note("nothing that is in use needs it"),
            )
        });
        folded_advice(self.advice.iter().cloned().chain(spare).collect())
    }

    pub(crate) fn into_result(mut self) -> Result<Self, StartupFailure> {
        match std::mem::take(&mut self.faults) {
            faults if faults.is_empty() => Ok(self),
            faults => Err(StartupFailure::new(faults, self.warnings(), self.advice())),
        }
    }
}
