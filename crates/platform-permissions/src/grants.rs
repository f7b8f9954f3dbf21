use std::{collections::HashMap, sync::Arc};

use crate::{
    BoxError, Callers, Grant, Permission, PermissionProvider, PermissionRequest, Principal,
    Verdict, provider::Stance,
};

/// The provider, named `grants`, that answers from a fixed list of [`Grant`]s.
///
/// It allows or abstains, and never denies.
#[derive(Clone, Debug, Default)]
pub struct Grants(HashMap<Permission, HashMap<String, Holders>>);

/// The grants of one permission to one issuer's callers. Each is filed under its narrowest
/// condition, so a decision looks only at those that name the caller, however many there are.
#[derive(Clone, Debug, Default)]
struct Holders {
    by_subject: HashMap<String, Vec<Holding>>,
    by_group: HashMap<String, Vec<Holding>>,
    by_scope: HashMap<String, Vec<Holding>>,
    everyone: Vec<Holding>,
}

#[derive(Clone, Debug)]
struct Holding {
    /// The grant's place in the list, from 1.
    number: usize,
    /// The grant, if it has more conditions than the one that it is filed under.
    to_check: Option<Arc<Grant>>,
    verdict: Verdict,
}

impl Holding {
    /// The grant, if it does not allow outright.
    fn conditional(&self) -> Option<&Arc<Grant>> {
        match &self.verdict.0 {
            Stance::AllowUnder(grants) => grants.first(),
            _ => None,
        }
    }
}

impl Holders {
    fn add(&mut self, number: usize, grant: &Arc<Grant>, verdict: Verdict) {
        let filed = match &grant.callers {
            Callers { subject: Some(name), .. } => self.by_subject.entry(name.clone()).or_default(),
            Callers { group: Some(name), .. } => self.by_group.entry(name.clone()).or_default(),
            Callers { scope: Some(name), .. } => self.by_scope.entry(name.clone()).or_default(),
            Callers { .. } => &mut self.everyone,
        };
        let Callers { subject, group, scope, .. } = &grant.callers;
        let conditions = [subject, group, scope].into_iter().flatten().count();
        // Most lists never get a second grant, and there may be one list for each caller.
        if filed.is_empty() {
            filed.reserve_exact(1);
        }
        filed.push(Holding { number, to_check: (conditions > 1).then(|| grant.clone()), verdict });
    }

    /// Every grant that covers this caller of the issuer.
    fn covering<'a>(&'a self, caller: &'a Principal) -> impl Iterator<Item = &'a Holding> {
        let own = [self.by_subject.get(caller.subject()), Some(&self.everyone)];
        let by_group = caller.groups().map(|group| self.by_group.get(group));
        let by_scope = caller.scopes().map(|scope| self.by_scope.get(scope));
        let filed = own.into_iter().chain(by_group).chain(by_scope).flatten().flatten();
        filed.filter(|holding| holding.to_check.as_ref().is_none_or(|grant| grant.covers(caller)))
    }
}

impl Grants {
    /// Whether any caller at all could hold this permission.
    pub fn reaches(&self, permission: &Permission) -> bool {
        self.0.contains_key(permission)
    }
}

impl FromIterator<Grant> for Grants {
    fn from_iter<I: IntoIterator<Item = Grant>>(grants: I) -> Self {
        Self::sharing(grants.into_iter().map(Arc::new))
    }
}

impl Grants {
    /// Like `from_iter`. A [conditional decision](crate::Decision::conditional_grants) gives these
    /// very values back, so whoever enforces conditions can know them by `Arc::ptr_eq`.
    pub fn sharing(grants: impl IntoIterator<Item = Arc<Grant>>) -> Self {
        let mut index = Self::default();
        for (number, grant) in (1..).zip(grants) {
            for (permission, role) in &grant.permissions {
                let through = role.as_ref().map(|role| format!(", through role `{role}`"));
                let reason = format!("grant {number}{}", through.unwrap_or_default());
                let by_issuer = index.0.entry(permission.clone()).or_default();
                let holders = by_issuer.entry(grant.callers.issuer.clone()).or_default();
                let verdict = if grant.is_outright() {
                    Verdict(Stance::Allow(reason.into(), Some(grant.clone())))
                } else {
                    Verdict(Stance::AllowUnder([grant.clone()].into()))
                };
                holders.add(number, &grant, verdict);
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
        let caller = request.principal();
        let by_issuer = self.0.get(request.permission());
        let Some(holders) = by_issuer.and_then(|by_issuer| by_issuer.get(caller.issuer())) else {
            return Ok(Verdict::abstain());
        };
        let outright = holders.covering(caller).filter(|holding| holding.conditional().is_none());
        if let Some(first) = outright.min_by_key(|holding| holding.number) {
            return Ok(first.verdict.clone());
        }
        let mut conditional = Vec::from_iter(holders.covering(caller));
        conditional.sort_by_key(|holding| holding.number);
        conditional.dedup_by_key(|holding| holding.number);
        Ok(match conditional[..] {
            [] => Verdict::abstain(),
            [only] => only.verdict.clone(),
            _ => Verdict(Stance::AllowUnder(
                conditional.iter().filter_map(|holding| holding.conditional()).cloned().collect(),
            )),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_a_scan_of_every_grant_finds() {
        let permission = Permission::new("p").unwrap();
        let values = [None, Some("a".to_owned()), Some("b".to_owned())];
        // Every mix of conditions, by the digits of a number.
        let grants = Vec::from_iter((0..54).map(|mix: usize| {
            let callers = Callers {
                issuer: ["a", "b"][mix / 27].to_owned(),
                subject: values[mix % 3].clone(),
                group: values[mix / 3 % 3].clone(),
                scope: values[mix / 9 % 3].clone(),
            };
            Grant::to(callers).permission(permission.clone())
        }));
        let index = Grants::from_iter(grants.clone());
        let sets: [&[&str]; 4] = [&[], &["a"], &["b", "c"], &["b", "a"]];
        for mix in 0..96 {
            let caller = Principal::new(["a", "b"][mix / 48], ["a", "b", "c"][mix / 16 % 3])
                .with_groups(sets[mix % 4].iter().copied())
                .with_scopes(sets[mix / 4 % 4].iter().copied());
            let scanned = (1..).zip(&grants).filter(|(_, grant)| grant.covers(&caller));
            let mut found = Vec::from_iter(
                index.0["p"][caller.issuer()].covering(&caller).map(|one| one.number),
            );
            found.sort_unstable();
            assert_eq!(found, Vec::from_iter(scanned.map(|(number, _)| number)), "{caller:?}");
        }
    }
}
