//! The permission that a tool, a role or a rule names.

use platform_config::Findings;
use platform_permissions::{Permission, PermissionCatalogue};

use crate::{
    HostStartupError,
    diagnostics::{Diagnostic, Location},
};

/// Looking for a spelling reads every known name, so only the first faults of a run get one.
const SUGGESTIONS: usize = 100;

/// The declared permission that `holder` names, or else a fault.
pub(crate) fn declared_permission(
    findings: &mut Findings,
    catalogue: &PermissionCatalogue,
    name: &str,
    holder: &str,
    tool: Option<&str>,
    at: Location,
) -> Option<Permission> {
    let found = catalogue.get(name).cloned();
    let echoes_another_fault = tool.is_none() && findings.explains_missing_names();
    if found.is_none() && !echoes_another_fault {
        let suggests = findings.fault_count() < SUGGESTIONS;
        let diagnostic = undeclared(catalogue, name, holder, suggests).at(at);
        findings.fault(HostStartupError::unregistered_permission(name, tool, diagnostic));
    }
    found
}

fn undeclared(
    catalogue: &PermissionCatalogue,
    name: &str,
    holder: &str,
    suggests: bool,
) -> Diagnostic {
    if name.is_empty() {
        return Diagnostic::new(format!("{holder} names no permission"))
            .help("give it one that is declared; in code, with `.permission(…)` on its builder");
    }
    let mut diagnostic =
        Diagnostic::new(format!("{holder} names the permission `{name}`, which nobody declares"));
    if suggests {
        diagnostic = diagnostic.suggest(name, catalogue.iter().map(Permission::as_str));
    }
    diagnostic
        .help("declare it under `permissions` in a manifest, or with `.permission(…)` on the host")
}
