//! Cutting one caller off, and letting them back in.

use std::{sync::Arc, time::SystemTime};

use platform_hosting::{
    AuditOutcome, AuditRecord, BoxError, Principal, Tenancy,
    diagnostics::causes,
    memory::Holder,
    suspension::{Suspension, SuspensionList},
};
use platform_permissions::Permission;

use super::{Desk, relation::Person};

/// Each replica reads them all, the resumed ones too. So people may add only so many, and `local` any number.
const MOST_IN_ONE_TENANCY: usize = 1000;
const MOST_IN_ALL: usize = 20_000;
const MAX_NAME_BYTES: usize = 1024;

/// Suspends and resumes callers, from [`Approvals::suspending`](crate::Approvals::suspending). It may be kept
/// across reloads. Cheap to clone.
///
/// Each `person` must be somebody whom your pages have signed in. `local` may do anything, since it has the store anyway.
#[derive(Clone)]
pub struct Suspending(pub(super) Arc<dyn Fn() -> Arc<Desk> + Send + Sync>);

/// Why a caller was not suspended or resumed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SuspendError {
    /// The person lacks the permission, or the tenant is not theirs.
    #[error("that takes the permission `console.suspend`, within the caller's tenant")]
    NotAllowed,
    /// They could not undo it.
    #[error("nobody suspends themselves; ask somebody else")]
    Oneself,
    /// The reason is beyond [`Suspension::MAX_REASON_CHARS`], or the name beyond 1,024 bytes.
    #[error(
        "the reason is longer than {} characters, or the name is longer than any caller's",
        Suspension::MAX_REASON_CHARS
    )]
    TooLong,
    /// 1,000 names of this tenancy have been suspended at some time, or 20,000 in all.
    #[error(
        "too many have been suspended from here; an operator still can, with `callers suspend`"
    )]
    TooMany,
    /// There is nothing to resume within this tenancy.
    #[error("they are not suspended")]
    NotSuspended,
    /// Only somebody who acts for all tenants can end it.
    #[error("they are suspended in every tenant, and that cannot be ended for one alone")]
    SuspendedEverywhere,
    /// The configuration has none.
    #[error("a suspension needs a store; set `[audit] store` to a file or a PostgreSQL URL")]
    NoStore,
    /// The store or a permission provider did not answer, and the log says why. It may have counted all the same.
    #[error("the store did not answer; look whether it has counted, and try again")]
    Unavailable,
}

fn unavailable(error: impl Into<BoxError>) -> SuspendError {
    tracing::error!(error = causes(&*error.into()), "cannot suspend or resume a caller");
    SuspendError::Unavailable
}

impl Suspending {
    /// The permission with which a person suspends and resumes others.
    pub const PERMISSION: &str = "console.suspend";

    /// Whether this person may do so at all.
    pub async fn is_open_to(&self, person: &Principal) -> Result<bool, SuspendError> {
        let desk = self.0();
        Ok(desk.suspensions.can_be_kept() && desk.may_suspend(person).await?)
    }

    /// The suspensions of this moment, whoever asks.
    pub async fn list(&self) -> Result<Arc<SuspensionList>, SuspendError> {
        self.0().suspensions.read().await.map_err(unavailable)
    }

    /// A sign-in is checked against a copy, with which a person could otherwise undo their own suspension.
    async fn list_for(&self, person: &Principal) -> Result<Arc<SuspensionList>, SuspendError> {
        let list = self.list().await?;
        if person.issuer() != Principal::LOCAL && list.refuses(person) {
            return Err(SuspendError::NotAllowed);
        }
        Ok(list)
    }

    /// Refuses the callers of this issuer and subject within `tenancy`, and the same person in each issuer that
    /// shares its subjects. That ends their sign-ins, their held calls and the unused approvals that they gave.
    /// It is recorded as the person's `caller.suspend`.
    pub async fn suspend(
        &self,
        person: &Principal,
        name: &Principal,
        tenancy: &Tenancy,
        reason: Option<&str>,
    ) -> Result<(), SuspendError> {
        let desk = self.0();
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > Suspension::MAX_REASON_CHARS)
            || name.issuer().len() + name.subject().len() > MAX_NAME_BYTES
        {
            return Err(SuspendError::TooLong);
        }
        let mut intent = desk.intent("caller.suspend", person, name, tenancy).await?;
        let names = desk.names_of(name);
        let is_own = |name: &Principal| {
            (name.issuer(), name.subject()) == (person.issuer(), person.subject())
        };
        if person.issuer() != Principal::LOCAL
            && names.iter().any(is_own)
            && tenancy.includes(person.tenant())
        {
            return Err(SuspendError::Oneself);
        }
        let list = self.list_for(person).await?;
        let is_full =
            list.count_within(tenancy) >= MOST_IN_ONE_TENANCY || list.count() >= MOST_IN_ALL;
        if is_full && person.issuer() != Principal::LOCAL {
            return Err(SuspendError::TooMany);
        }
        if let Some(reason) = reason {
            intent = intent.with_reason(&format!("given: {reason}"));
        }
        let each = names.iter().map(|name| Suspension::new(name, tenancy.clone(), person, reason));
        desk.store(intent, each.collect()).await?;
        // Those that are left count for nothing either, and are erased when they expire.
        let _ = desk.void_those_of_the_suspended().await;
        Ok(())
    }

    /// Ends each suspension of that name that lies within `tenancy`. It is recorded as the person's `caller.resume`.
    pub async fn resume(
        &self,
        person: &Principal,
        name: &Principal,
        tenancy: &Tenancy,
    ) -> Result<(), SuspendError> {
        let desk = self.0();
        let intent = desk.intent("caller.resume", person, name, tenancy).await?;
        let (names, list) = (desk.names_of(name), self.list_for(person).await?);
        let mut theirs = list.in_force();
        theirs.retain(|one| names.contains(&Principal::new(one.issuer(), one.subject())));
        if *tenancy != Tenancy::All {
            if theirs.iter().any(|one| *one.tenancy() == Tenancy::All) {
                return Err(SuspendError::SuspendedEverywhere);
            }
            theirs.retain(|one| one.tenancy() == tenancy);
        }
        if theirs.is_empty() {
            return Err(SuspendError::NotSuspended);
        }
        desk.store(intent, theirs.iter().map(|one| one.resumed()).collect()).await
    }
}

impl std::fmt::Debug for Suspending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Suspending").finish_non_exhaustive()
    }
}

impl Desk {
    async fn may_suspend(&self, person: &Principal) -> Result<bool, SuspendError> {
        let permission = Permission::new(Suspending::PERMISSION).expect("it is a valid name");
        Ok(person.issuer() == Principal::LOCAL
            || Person::new(&self.gate, person).holds(&permission).await.map_err(unavailable)?)
    }

    /// Each is only an issuer and a subject.
    fn names_of(&self, name: &Principal) -> Vec<Principal> {
        let bare = Principal::new(name.issuer(), name.subject());
        let names = self.gate.rules.written.names_of(Holder::of(&bare));
        names.iter().filter_map(Holder::caller).collect()
    }

    /// The record with which the action begins, if the person may take it. If not, that is recorded.
    async fn intent(
        &self,
        action: &'static str,
        person: &Principal,
        name: &Principal,
        tenancy: &Tenancy,
    ) -> Result<AuditRecord, SuspendError> {
        if !self.suspensions.can_be_kept() {
            return Err(SuspendError::NoStore);
        }
        let record =
            |outcome| AuditRecord::new(person, action, outcome).with_policy(self.policy.clone());
        let own = self.tenancy_of(person).await.map_err(unavailable)?;
        if !self.may_suspend(person).await? || own != Tenancy::All && own != *tenancy {
            let why = "missing_permission: `console.suspend`, within the caller's tenant";
            self.trail.record_now_or_later(record(AuditOutcome::DENIED).with_reason(why)).await;
            return Err(SuspendError::NotAllowed);
        }
        let tenant = if let Tenancy::Of(tenant) = tenancy { Some(tenant.as_str()) } else { None };
        Ok(record(AuditOutcome::STARTED).with_target(name.to_string()).with_tenant(tenant))
    }

    async fn store(
        &self,
        intent: AuditRecord,
        changed: Vec<Suspension>,
    ) -> Result<(), SuspendError> {
        self.trail.record(&intent).await.map_err(unavailable)?;
        let storing = async {
            for suspension in &changed {
                self.suspensions.put(suspension).await.map_err(unavailable)?;
            }
            Ok(())
        };
        let stored = storing.await;
        let outcome = if stored.is_ok() { AuditOutcome::SUCCEEDED } else { AuditOutcome::FAILED };
        let took = SystemTime::now().duration_since(intent.time()).unwrap_or_default();
        self.trail.record_now_or_later(intent.followed_by(outcome).with_duration(took)).await;
        stored
    }
}
