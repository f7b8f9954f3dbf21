//! The one place that every startup check reports to.

use std::collections::HashSet;

use crate::{
    Finding, HostStartupError, Severity, StartupFailure,
    diagnostics::{Diagnostic, Location},
    fault::folded_advice,
    variables::Unexpanded,
};

/// All that the checks of one startup have found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    faults: Vec<HostStartupError>,
    /// What the faults concern.
    faulted: HashSet<String>,
    warnings: Vec<Finding>,
    advice: Vec<Finding>,
    /// Warnings to a check, and faults to a start.
    unset: Vec<HostStartupError>,
    /// Likewise, since they are about this machine.
    obstacles: Vec<Finding>,
    /// A variable in these may stay unset, unless it is in one of `needed` too.
    on_demand: Vec<Location>,
    needed: Vec<Location>,
    /// Values that are left as written, because a variable in them is unset or malformed.
    unexpanded: Vec<Location>,
    /// Some source of declarations could not be read, so a name that is missing proves nothing.
    incomplete: bool,
}

impl Findings {
    /// A value that waits for a variable cannot be judged, so nothing more is said of it.
    fn awaits_variable(&self, diagnostic: &Diagnostic) -> bool {
        diagnostic.location().is_some_and(|at| self.is_unexpanded(at))
    }

    /// How many faults there are so far.
    #[doc(hidden)]
    pub fn fault_count(&self) -> usize {
        self.faults.len()
    }

    /// Adds a fault, even if it is about a value that waits for a variable.
    #[doc(hidden)]
    pub fn certain_fault(&mut self, fault: HostStartupError) {
        self.faults.push(fault);
    }

    /// Adds a fault, unless it is about a value that waits for a variable.
    pub fn fault(&mut self, fault: HostStartupError) {
        if !self.awaits_variable(fault.diagnostic()) {
            self.faulted.extend(fault.tool().map(str::to_owned));
            self.faults.push(fault);
        }
    }

    /// Adds a fault, a warning or advice, likewise.
    pub fn report(&mut self, finding: Finding) {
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

    /// Adds a warning about this machine, which a start takes for a fault.
    #[doc(hidden)]
    pub fn fault_at_start(&mut self, warning: Finding) {
        self.obstacles.push(warning);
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

    /// Says that a source of declarations could not be read, so a name that is missing proves nothing.
    #[doc(hidden)]
    pub fn mark_incomplete(&mut self) {
        self.incomplete = true;
    }

    /// Whether a source of declarations could not be read.
    #[doc(hidden)]
    pub fn is_incomplete(&self) -> bool {
        self.incomplete
    }

    /// Whether something that is already reported may be why a name is not declared.
    #[doc(hidden)]
    pub fn explains_missing_names(&self) -> bool {
        self.incomplete && !(self.faults.is_empty() && self.unset.is_empty())
    }

    /// Says that a fault keeps this tool from being what its author wrote.
    #[doc(hidden)]
    pub fn mark_faulty(&mut self, tool: &str) {
        self.faulted.insert(tool.to_owned());
    }

    /// Whether something that is already reported may be why this tool is missing.
    pub fn explains_missing_tool(&self, tool: &str) -> bool {
        self.incomplete || self.faulted.contains(tool)
    }

    /// Lets the variables in the value at `at` stay unset, unless they are [needed](Self::need_variables).
    pub fn variables_on_demand(&mut self, at: Location) {
        self.on_demand.push(at);
    }

    /// Says that the variables in the value at `at` must be set for a start.
    pub fn need_variables(&mut self, at: Location) {
        self.needed.push(at);
    }

    /// Whether the value at `at` is left as it is written, because of a variable in it.
    #[doc(hidden)]
    pub fn is_unexpanded(&self, at: &Location) -> bool {
        self.unexpanded.iter().any(|other| other.is_same_value(at))
    }

    fn is_needed(&self, unset: &HostStartupError) -> bool {
        let Some(at) = unset.diagnostic().location() else { return true };
        let is_in = |places: &[Location]| places.iter().any(|place| at.is_within(place));
        !is_in(&self.on_demand) || is_in(&self.needed)
    }

    /// Whether the configuration itself has a fault, or an unset variable.
    #[doc(hidden)]
    pub fn has_faulty_configuration(&self) -> bool {
        let mut all = self.faults.iter().chain(&self.unset);
        all.any(|fault| matches!(fault, HostStartupError::InvalidConfiguration { .. }))
    }

    /// Turns each variable that is needed and unset into a fault, and what else only a start needs.
    #[doc(hidden)]
    pub fn require_variables(&mut self) {
        for obstacle in self.obstacles.drain(..) {
            self.faults.push(HostStartupError::custom(
                obstacle.code(),
                obstacle.tool(),
                obstacle.diagnostic().clone(),
            ));
        }
        for unset in std::mem::take(&mut self.unset) {
            if self.is_needed(&unset) {
                self.faults.push(unset);
            }
        }
    }

    /// The warnings, ordered by file and line.
    pub fn warnings(&self) -> Vec<Finding> {
        let unset = self
            .unset
            .iter()
            .filter(|fault| self.is_needed(fault))
            .map(|fault| Finding::warning("unset_variable", fault.diagnostic().clone()));
        let mut warnings: Vec<_> =
            self.warnings.iter().chain(&self.obstacles).cloned().chain(unset).collect();
        warnings.sort_by_cached_key(|warning| warning.diagnostic().order());
        warnings
    }

    /// The advice, likewise. Many pieces of one kind are folded into one.
    pub fn advice(&self) -> Vec<Finding> {
        let spare = self.unset.iter().filter(|fault| !self.is_needed(fault)).map(|fault| {
            Finding::advice(
                "unset_variable",
                fault.diagnostic().clone().note("nothing that is in use needs it"),
            )
        });
        folded_advice(self.advice.iter().cloned().chain(spare).collect())
    }

    /// An error if there is any fault.
    #[doc(hidden)]
    pub fn into_result(mut self) -> Result<Self, StartupFailure> {
        match std::mem::take(&mut self.faults) {
            faults if faults.is_empty() => Ok(self),
            faults => Err(StartupFailure::new(faults, self.warnings(), self.advice())),
        }
    }
}
