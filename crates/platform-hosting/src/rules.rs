//! Who may do what, as the configuration and the product's code say it.

use std::collections::{BTreeMap, BTreeSet};

use platform_config::Findings;
use platform_permissions::{
    Approval, Budget, Callers, Flow, Grant, Grants, Never, Permission, PermissionCatalogue,
    Principal,
};

use crate::{Written, declared::declared_permission, diagnostics::Location, memory::Holder};

/// The roles, grants, labels and other rules of a host, for the modules that enforce them.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(crate) shared_subjects: Vec<String>,
    pub(crate) roles: BTreeMap<String, Vec<Permission>>,
    pub(crate) grants: Vec<Written<Grant>>,
    pub(crate) never: Vec<Written<Never>>,
    /// Each with what its declarations say that it means.
    pub(crate) labels: BTreeMap<String, BTreeSet<String>>,
    pub(crate) flows: Vec<Written<Flow>>,
    pub(crate) budgets: Vec<Written<Budget>>,
}

impl Rules {
    /// Whether one subject is one person in both of these issuers, as `shared_subjects` can say.
    pub fn share_subjects(&self, issuer: &str, other: &str) -> bool {
        let is_listed = |name: &str| self.shared_subjects.iter().any(|listed| listed == name);
        issuer == other || is_listed(issuer) && is_listed(other)
    }

    /// This holder, followed by the same person in each issuer that shares its subjects. `local` and
    /// `anonymous` are one too: they are whoever is at the machine.
    pub fn names_of(&self, holder: Holder) -> Vec<Holder> {
        let mut names = Vec::new();
        if let Holder::Caller { issuer, subject, tenant } = &holder {
            for other in &self.shared_subjects {
                if other != issuer && self.share_subjects(issuer, other) {
                    let (issuer, subject, tenant) =
                        (other.clone(), subject.clone(), tenant.clone());
                    names.push(Holder::Caller { issuer, subject, tenant });
                }
            }
        }
        let at_the_machine =
            [Principal::local(), Principal::anonymous()].map(|one| Holder::of(&one));
        if at_the_machine.contains(&holder) {
            names.extend(at_the_machine.into_iter().filter(|other| *other != holder));
        }
        names.sort();
        names.dedup();
        names.insert(0, holder);
        names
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

    /// The declared labels, sorted.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.labels.keys().map(String::as_str)
    }

    /// What the declarations of this label say that it means.
    #[doc(hidden)]
    pub fn meaning_of(&self, label: &str) -> String {
        Vec::from_iter(self.labels.get(label).into_iter().flatten().cloned()).join("; ")
    }

    /// The flow rules, in the same order as the grants.
    pub fn flows(&self) -> impl Iterator<Item = &Written<Flow>> {
        self.flows.iter()
    }

    /// The budgets, likewise.
    pub fn budgets(&self) -> impl Iterator<Item = &Written<Budget>> {
        self.budgets.iter()
    }

    /// Everybody whom a grant names, or a rule excepts.
    #[doc(hidden)]
    pub fn named_callers(&self) -> impl Iterator<Item = &Callers> {
        let granted = self.grants.iter().map(|grant| grant.callers());
        granted
            .chain(self.never.iter().flat_map(|never| never.exceptions()))
            .chain(self.flows.iter().flat_map(|flow| flow.exceptions()))
            .chain(self.budgets.iter().flat_map(|budget| budget.exceptions()))
    }

    /// Checks the permissions that rules from code name, and puts those rules last.
    pub(crate) fn add(
        &mut self,
        from_code: Self,
        catalogue: &PermissionCatalogue,
        findings: &mut Findings,
    ) {
        let mut check =
            |holder: &str, named: Vec<&Permission>, approval: Option<&Approval>, at: &Location| {
                for permission in named.into_iter().chain(approval.and_then(Approval::permission)) {
                    declared_permission(
                        findings,
                        catalogue,
                        permission.as_str(),
                        holder,
                        None,
                        at.clone(),
                    );
                }
            };
        for grant in &from_code.grants {
            check("a grant", grant.permissions().collect(), grant.approval(), &grant.at);
        }
        for never in &from_code.never {
            check("a `never` rule", never.permissions().collect(), None, &never.at);
        }
        for flow in &from_code.flows {
            check("a flow rule", Vec::new(), flow.approval(), &flow.at);
        }
        for budget in &from_code.budgets {
            check("a budget", budget.permissions().collect(), budget.approval(), &budget.at);
        }
        self.grants.extend(from_code.grants);
        self.never.extend(from_code.never);
        self.labels.extend(from_code.labels);
        self.flows.extend(from_code.flows);
        self.budgets.extend(from_code.budgets);
    }

    pub(crate) fn provider(&self) -> Grants {
        Grants::sharing(self.grants.iter().map(|grant| grant.rule.clone()))
    }
}
