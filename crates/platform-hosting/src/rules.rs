//! Who may do what, as the configuration and the product's code say it.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use platform_config::Findings;
use platform_permissions::{Approval, Grant, Grants, Never, Permission, PermissionCatalogue};

use crate::{declared::declared_permission, diagnostics::Location};

/// The roles, grants and `never` rules of a host, for the modules that enforce them.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(crate) shared_subjects: Vec<String>,
    pub(crate) roles: BTreeMap<String, Vec<Permission>>,
    pub(crate) grants: Vec<Written<Grant>>,
    pub(crate) never: Vec<Written<Never>>,
}

impl Rules {
    /// Whether one subject is one person in both of these issuers, as `shared_subjects` can say.
    pub fn share_subjects(&self, issuer: &str, other: &str) -> bool {
        let is_listed = |name: &str| self.shared_subjects.iter().any(|listed| listed == name);
        issuer == other || is_listed(issuer) && is_listed(other)
    }

    /// Each role's name and permissions, sorted by name.
    pub fn roles(&self) -> impl Iterator<Item = (&str, &[Permission])> {
        self.roles.iter().map(|(name, permissions)| (name.as_str(), permissions.as_slice()))
    }

    /// Those of the configuration in their order, and then those from code. Decisions count them from 1.
    pub fn grants(&self) -> impl Iterator<Item = &Written<Grant>> {
        self.grants.iter()
    }

    /// The `never` rules, in the same order.
    pub fn never(&self) -> impl Iterator<Item = &Written<Never>> {
        self.never.iter()
    }

    /// Checks the permissions that rules from code name, and puts those rules last.
    pub(crate) fn add(
        &mut self,
        from_code: Self,
        catalogue: &PermissionCatalogue,
        findings: &mut Findings,
    ) {
        for grant in &from_code.grants {
            let of_approver = grant.approval().and_then(Approval::permission);
            for permission in grant.permissions().chain(of_approver) {
                declared_permission(
                    findings,
                    catalogue,
                    permission.as_str(),
                    "a grant",
                    None,
                    grant.at.clone(),
                );
            }
        }
        for never in &from_code.never {
            for permission in never.permissions() {
                declared_permission(
                    findings,
                    catalogue,
                    permission.as_str(),
                    "a `never` rule",
                    None,
                    never.at.clone(),
                );
            }
        }
        self.grants.extend(from_code.grants);
        self.never.extend(from_code.never);
    }

    pub(crate) fn provider(&self) -> Grants {
        Grants::sharing(self.grants.iter().map(|grant| grant.rule.clone()))
    }
}

/// A rule with the place where it is written. It dereferences to the rule, at the same address as
/// in a decision that names it.
#[derive(Clone, Debug)]
pub struct Written<T> {
    rule: Arc<T>,
    at: Location,
}

impl<T> Written<T> {
    pub(crate) fn new(rule: T, at: Location) -> Self {
        Self { rule: Arc::new(rule), at }
    }

    /// Its table in the configuration, or the line of code that added it.
    pub fn location(&self) -> &Location {
        &self.at
    }
}

impl<T> Deref for Written<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.rule
    }
}
