//! What is remembered of callers, for the people who look at it and clear it.

use std::{sync::Arc, time::SystemTime};

use platform_hosting::{
    AuditOutcome, AuditRecord, Principal, Tenancy, Written,
    memory::{Change, Holder, Memory, Quantity, Sheets},
};
use platform_permissions::{Approval, Budget, Per};

use super::{
    ApprovalError, Desk,
    error::unavailable,
    relation::Person,
    sight::{CLEAR, Remembrance, Sight, clearing},
};

/// Marks and charges, from [`Approvals::memories`](crate::Approvals::memories). It may be kept across
/// reloads. Cheap to clone.
///
/// Each `person` must be somebody whom your pages have signed in, and never the caller of a tool: a
/// model could then clear its own marks.
#[derive(Clone)]
pub struct Memories(pub(super) Arc<dyn Fn() -> Arc<Desk> + Send + Sync>);

/// Some holders, in no telling order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RemembrancePage {
    /// There may be fewer than were asked for, or none, although more follow.
    pub holders: Vec<Remembrance>,
    /// What to give as `after` for the next page. `None` on the last.
    pub next: Option<String>,
}

impl Memories {
    /// The permission with which a person clears the marks of others, for every rule.
    pub const CLEAR: &str = CLEAR;

    /// Whether there is any flow rule or budget.
    #[doc(hidden)]
    pub fn is_in_use(&self) -> bool {
        self.0().gate.rules.remembers()
    }

    /// Up to `count` of all holders. It is for the operator.
    pub async fn all(
        &self,
        after: Option<&str>,
        count: usize,
    ) -> Result<RemembrancePage, ApprovalError> {
        self.0().page(&Tenancy::All, after, count).await
    }

    /// What counts of this holder's past, whoever asks.
    pub async fn of(&self, holder: &Holder) -> Result<Remembrance, ApprovalError> {
        let mut found = self.0().recall(vec![holder.clone()]).await?;
        found.pop().ok_or(ApprovalError::NotFound)
    }

    /// Up to `count` holders, as far as this person may see them. Everybody sees their own past. Within their
    /// [tenancy](crate::Approvals::tenancy_of), whoever approves under a flow rule sees marks, whoever approves
    /// under a budget sees what is spent of it, and a holder of [`CLEAR`](Self::CLEAR) sees all.
    pub async fn seen_by(
        &self,
        person: &Principal,
        after: Option<&str>,
        count: usize,
    ) -> Result<RemembrancePage, ApprovalError> {
        let desk = self.0();
        let sight = Sight::of(&desk.gate, person).await?;
        let mut page = match sight.reaches_others() {
            true => desk.page(&sight.tenancy, after, count).await?,
            false => RemembrancePage {
                holders: desk.recall(vec![Holder::of(person)]).await?,
                next: None,
            },
        };
        page.holders.retain_mut(|one| sight.narrow(one));
        Ok(page)
    }

    /// Likewise, one holder. `None` if there is nothing for this person to see.
    pub async fn seen_of(
        &self,
        person: &Principal,
        holder: &Holder,
    ) -> Result<Option<Remembrance>, ApprovalError> {
        let sight = Sight::of(&self.0().gate, person).await?;
        let mut one = self.of(holder).await?;
        Ok(sight.narrow(&mut one).then_some(one))
    }

    /// The names of the flow rules for which this person may clear the marks of `holder`. Their own, they
    /// clear for rules with `confirm`. Another's take the rule's `approved_by`, or [`CLEAR`](Self::CLEAR).
    pub async fn clearable(
        &self,
        person: &Principal,
        holder: &Holder,
    ) -> Result<Vec<String>, ApprovalError> {
        Ok(match self.0().clearing_by(person, holder).await? {
            Some(Change::Lift { rules, .. }) => rules,
            Some(_) => {
                self.0().gate.rules.written.flows().map(|flow| flow.name().to_owned()).collect()
            }
            None => Vec::new(),
        })
    }

    /// Clears the marks of `holder` as far as this person [may](Self::clearable). That is recorded as their `caller.clear`.
    pub async fn clear(&self, person: &Principal, holder: &Holder) -> Result<(), ApprovalError> {
        let desk = self.0();
        match desk.clearing_by(person, holder).await? {
            Some(change) => desk.clear(person, holder, change).await,
            None => {
                // It says nothing of the holder, who may be another tenant's.
                let attempt = AuditRecord::new(person, "caller.clear", AuditOutcome::DENIED)
                    .with_reason("not_theirs: they may not clear these marks");
                desk.trail.record_now_or_later(attempt.with_policy(desk.policy.clone())).await;
                Err(ApprovalError::NotFound)
            }
        }
    }

    /// Drops all marks of `holder`, in the name of `local`. It is for the operator.
    pub async fn clear_all(&self, holder: &Holder) -> Result<(), ApprovalError> {
        let desk = self.0();
        let change = Change::Clear(desk.gate.rules.written.names_of(holder.clone()));
        desk.clear(&Principal::local(), holder, change).await
    }
}

impl std::fmt::Debug for Memories {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Memories").finish_non_exhaustive()
    }
}

impl Desk {
    fn memory(&self) -> Result<&Memory, ApprovalError> {
        self.memory.as_ref().ok_or(ApprovalError::NotFound)
    }

    async fn page(
        &self,
        tenancy: &Tenancy,
        after: Option<&str>,
        count: usize,
    ) -> Result<RemembrancePage, ApprovalError> {
        let listing = self.memory()?.list(tenancy, after.unwrap_or_default(), count);
        let sheets = listing.await.map_err(unavailable)?;
        let mut holders = Vec::from_iter(sheets.iter().map(|sheet| sheet.holder().clone()));
        let next = holders.last().filter(|_| holders.len() == count).map(Holder::id);
        holders.retain(|holder| tenancy.includes(holder.tenant()));
        let mut holders = self.recall(holders).await?;
        holders.retain(Remembrance::counts);
        holders.sort_by(|one, other| one.holder.cmp(&other.holder));
        Ok(RemembrancePage { holders, next })
    }

    async fn recall(&self, holders: Vec<Holder>) -> Result<Vec<Remembrance>, ApprovalError> {
        let names = Vec::from_iter(
            holders.into_iter().map(|holder| self.gate.rules.written.names_of(holder)),
        );
        let all = Vec::from_iter(names.iter().flatten());
        let sheets = self.memory()?.sheets(&all).await.map_err(unavailable)?;
        Ok(names.iter().map(|names| self.remembrance(names, &sheets)).collect())
    }

    fn remembrance(&self, names: &[Holder], sheets: &Sheets) -> Remembrance {
        let (rules, now) = (&self.gate.rules.written, SystemTime::now());
        let longest = rules.flows().map(|flow| flow.window()).max().unwrap_or_default();
        let marks = sheets.marks(names).into_iter().filter(|(_, mark)| mark.end(longest) > now);
        let is_theirs = |budget: &&Written<Budget>| {
            matches!(
                (budget.shared_by(), &names[0]),
                (Per::Caller, Holder::Caller { .. })
                    | (Per::Tenant, Holder::Tenant(_))
                    | (Per::Everyone, Holder::Everyone)
            )
        };
        let spent = rules
            .budgets()
            .filter(is_theirs)
            .map(|budget| (budget.clone(), sheets.spent(budget, names, now)));
        Remembrance {
            holder: names[0].clone(),
            marks: marks.map(|(label, mark)| (label.to_owned(), mark.clone())).collect(),
            flows: rules
                .flows()
                .filter(|flow| sheets.meeting(flow, names, now).is_some())
                .cloned()
                .collect(),
            spent: spent.filter(|(_, sum)| *sum > Quantity::default()).collect(),
        }
    }

    /// `None` if they may clear nothing.
    async fn clearing_by(
        &self,
        person: &Principal,
        holder: &Holder,
    ) -> Result<Option<Change>, ApprovalError> {
        let Holder::Caller { issuer, subject, .. } = holder else { return Ok(None) };
        let written = &self.gate.rules.written;
        let mut asking = Person::new(&self.gate, person);
        if !asking.tenancy().await?.includes(holder.tenant()) {
            return Ok(None);
        }
        let holders = written.names_of(holder.clone());
        let is_own = holders.contains(&Holder::of(person));
        let has_its_name =
            person.subject() == subject && written.share_subjects(person.issuer(), issuer);
        let is_another = !is_own && !has_its_name;
        if is_another && asking.holds(&clearing()).await? {
            return Ok(Some(Change::Clear(holders)));
        }
        let mut rules = Vec::new();
        for flow in Vec::from_iter(written.flows()) {
            let may_lift = match flow.approval().map(Approval::permission) {
                Some(Some(permission)) => is_another && asking.holds(permission).await?,
                Some(None) => is_own,
                None => false,
            };
            rules.extend(may_lift.then(|| flow.name().to_owned()));
        }
        Ok((!rules.is_empty()).then_some(Change::Lift { holders, rules, is_own: !is_another }))
    }

    async fn clear(
        &self,
        person: &Principal,
        holder: &Holder,
        change: Change,
    ) -> Result<(), ApprovalError> {
        let Holder::Caller { issuer, subject, .. } = holder else {
            return Err(ApprovalError::NotFound);
        };
        let reason = match &change {
            Change::Lift { rules, .. } => format!("rules: `{}`", rules.join("`, `")),
            _ => "all: every mark is dropped".to_owned(),
        };
        let record = AuditRecord::new(person, "caller.clear", AuditOutcome::SUCCEEDED)
            .with_target(Principal::new(issuer, subject).to_string())
            .with_tenant(holder.tenant())
            .with_reason(&reason)
            .with_policy(self.policy.clone());
        self.memory()?.change(change, Some(&record), None).await.map(drop).map_err(unavailable)
    }
}
