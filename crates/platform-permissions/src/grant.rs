use std::{collections::HashMap, sync::Arc};

use crate::{BoxError, Permission, PermissionProvider, PermissionRequest, Principal, Verdict};

/// Gives permissions to those callers of one issuer who meet every condition set on it.
#[derive(Clone, Debug)]
pub struct Grant {
    issuer: String,
    subject: Option<String>,
    group: Option<String>,
    scope: Option<String>,
    permissions: Vec<(Permission, Option<String>)>,
}

impl Grant {
    /// A grant to every caller of `issuer`, until a condition narrows it.
    pub fn everyone_from(issuer: impl Into<String>) -> Self {
        Self { issuer: issuer.into(), subject: None, group: None, scope: None, permissions: vec![] }
    }

    /// Only this subject.
    #[must_use]
    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Only members of this group.
    #[must_use]
    pub fn group(self, group: impl Into<String>) -> Self {
        Self { group: Some(group.into()), ..self }
    }

    /// Only requests whose credential carries this scope.
    #[must_use]
    pub fn scope(self, scope: impl Into<String>) -> Self {
        Self { scope: Some(scope.into()), ..self }
    }

    /// Gives one permission.
    #[must_use]
    pub fn permission(mut self, permission: Permission) -> Self {
        self.permissions.push((permission, None));
        self
    }

    /// Gives the permissions of a role. Decisions name the role.
    #[must_use]
    pub fn role(mut self, name: &str, permissions: impl IntoIterator<Item = Permission>) -> Self {
        self.permissions.extend(permissions.into_iter().map(|one| (one, Some(name.to_owned()))));
        self
    }

    fn covers(&self, caller: &Principal) -> bool {
        self.issuer == caller.issuer()
            && self.subject.as_deref().is_none_or(|subject| subject == caller.subject())
            && self.group.as_deref().is_none_or(|group| caller.groups().any(|held| held == group))
            && self.scope.as_deref().is_none_or(|scope| caller.scopes().any(|held| held == scope))
    }
}

/// The provider, named `grants`, that answers from a fixed list of [`Grant`]s.
///
/// It allows or abstains, and never denies.
#[derive(Clone, Debug, Default)]
pub struct Grants(HashMap<Permission, Vec<(Arc<Grant>, Verdict)>>);

impl Grants {
    /// Whether any caller at all could hold this permission.
    pub fn reaches(&self, permission: &Permission) -> bool {
        self.0.contains_key(permission)
    }
}

impl FromIterator<Grant> for Grants {
    fn from_iter<I: IntoIterator<Item = Grant>>(grants: I) -> Self {
        let mut index = Self::default();
        for (number, grant) in (1..).zip(grants.into_iter().map(Arc::new)) {
            for (permission, role) in &grant.permissions {
                let through = role.as_ref().map(|role| format!(", through role `{role}`"));
                let reason = format!("grant {number}{}", through.unwrap_or_default());
                let holders = index.0.entry(permission.clone()).or_default();
                holders.push((grant.clone(), Verdict::allow(reason)));
            }
        }
        index
    }
}

impl PermissionProvider for Grants {
    fn name(&self) -> &str {
        "grants"
    }

    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        let mut holders = self.0.get(request.permission()).into_iter().flatten();
        let found = holders.find(|(grant, _)| grant.covers(request.principal()));
        Ok(found.map_or_else(Verdict::abstain, |(_, verdict)| verdict.clone()))
    }
}
