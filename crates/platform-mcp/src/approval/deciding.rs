//! Listing and deciding, for a person and for the pipeline.

use std::time::{Duration, Instant};

use platform_hosting::{
    AuditOutcome, AuditRecord, BoxError, Principal, Tenancy,
    hold::{HoldQuery, HoldState, Holds},
    notice::EventKind,
};

use super::{
    ApprovalError, Desk, HeldCall, HeldStatus, Verdict,
    decision::Decision,
    error::{MAX_REASON_CHARS, unavailable},
    held,
    relation::{Person, Relation},
};

/// How many are read from the store at once.
const PAGE: usize = 100;

/// How many calls one page looks at, and for how long, to find those that a person may decide.
const MOST_EXAMINED: usize = 1000;

const LONGEST_LOOK: Duration = Duration::from_secs(5);

/// Somebody else may meet another need of the same call at the same moment.
const ATTEMPTS: usize = 3;

/// Some of the waiting calls, oldest first.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HeldPage {
    /// There may be fewer than were asked for, or none, although more follow.
    pub calls: Vec<HeldCall>,
    /// What to give as `after` for the next page. `None` on the last.
    pub next: Option<String>,
}

impl Desk {
    pub(super) fn holds_calls(&self) -> bool {
        self.gate.rules.holds_calls()
    }

    pub(super) async fn may_concern(&self, person: &Principal) -> Result<bool, ApprovalError> {
        let rules = &self.gate.rules;
        let confirms = rules.has_to_confirm(person)
            || person.issuer() == Principal::LOCAL && rules.has_to_confirm(&Principal::anonymous());
        Ok(confirms || Person::new(&self.gate, person).approves_any().await?)
    }

    pub(super) async fn tenancy_of(&self, person: &Principal) -> Result<Tenancy, ApprovalError> {
        Person::new(&self.gate, person).tenancy().await
    }

    pub(super) async fn all_waiting(
        &self,
        after: Option<&str>,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        self.scan(HoldQuery::default(), None, after, count).await
    }

    pub(super) async fn waiting_for(
        &self,
        person: &Principal,
        after: Option<&str>,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        let mut decider = Person::new(&self.gate, person);
        let mut query = HoldQuery::default();
        query.tenant = decider.tenancy().await?;
        if person.issuer() != Principal::LOCAL && !decider.approves_any().await? {
            query.caller_key = Some(held::key_of(person));
        }
        self.scan(query, Some(decider), after, count).await
    }

    pub(super) async fn waiting_of(
        &self,
        person: &Principal,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        let mut query = HoldQuery::default();
        query.caller_key = Some(held::key_of(person));
        self.scan(query, None, None, count).await
    }

    async fn scan(
        &self,
        mut query: HoldQuery,
        mut person: Option<Person<'_>>,
        after: Option<&str>,
        count: usize,
    ) -> Result<HeldPage, ApprovalError> {
        let mut calls = Vec::new();
        let Some(holds) = &self.holds else { return Ok(HeldPage::default()) };
        query.after = after.map(str::to_owned);
        let began = Instant::now();
        let mut examined = 0;
        loop {
            let page = holds.waiting(&query, PAGE).await.map_err(unavailable)?;
            let is_last = page.len() < PAGE;
            for stored in page {
                if examined == MOST_EXAMINED || examined > 0 && began.elapsed() > LONGEST_LOOK {
                    return Ok(HeldPage { calls, next: query.after });
                }
                examined += 1;
                let held =
                    HeldCall::read(stored).map_err(unavailable)?.proved(holds.decision_key());
                let id = held.id().to_owned();
                let is_wanted = match &mut person {
                    Some(person) => person.relation(&held).await?.is_awaited_by(&held),
                    None => true,
                };
                if is_wanted
                    && held.status() == HeldStatus::Waiting
                    && !self.is_cut_off(&held).await?
                {
                    if calls.len() == count {
                        return Ok(HeldPage { calls, next: Some(query.after.unwrap_or_default()) });
                    }
                    calls.push(held);
                }
                query.after = Some(id);
            }
            if is_last {
                return Ok(HeldPage { calls, next: None });
            }
        }
    }

    pub(super) async fn get(
        &self,
        person: &Principal,
        id: &str,
    ) -> Result<HeldCall, ApprovalError> {
        match self.look_up(person, id).await? {
            (_, Relation::Stranger) => Err(ApprovalError::NotFound),
            (held, _) => Ok(held),
        }
    }

    pub(super) async fn may_decide(
        &self,
        person: &Principal,
        held: &HeldCall,
    ) -> Result<bool, ApprovalError> {
        let relation = Person::new(&self.gate, person).relation(held).await?;
        Ok(match held.status() {
            HeldStatus::Waiting => relation.is_awaited_by(held),
            HeldStatus::Approved => matches!(relation, Relation::Decider(_)),
            _ => false,
        })
    }

    pub(super) async fn approve(
        &self,
        person: &Principal,
        id: &str,
    ) -> Result<HeldCall, ApprovalError> {
        self.decide(person, id, Verdict::Approve).await
    }

    pub(super) async fn decline(
        &self,
        person: &Principal,
        id: &str,
        reason: Option<&str>,
    ) -> Result<HeldCall, ApprovalError> {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(ApprovalError::ReasonTooLong);
        }
        self.decide(person, id, |_| Verdict::Decline(reason.map(str::to_owned))).await
    }

    async fn look_up(
        &self,
        person: &Principal,
        id: &str,
    ) -> Result<(HeldCall, Relation), ApprovalError> {
        let stored = self.holds()?.get(id).await.map_err(unavailable)?;
        let held = HeldCall::read(stored.ok_or(ApprovalError::NotFound)?).map_err(unavailable)?;
        let held = held.proved(self.holds()?.decision_key());
        let relation = Person::new(&self.gate, person).relation(&held).await?;
        let is_unproved = held.status() == HeldStatus::Approved
            && held.arguments().is_some()
            && !held.is_proved_for(&held, self.holds()?.decision_key());
        let is_void = is_unproved || self.is_cut_off(&held).await?;
        Ok((if is_void { held.voided() } else { held }, relation))
    }

    /// `verdict` is given the places of the needs that the person can meet.
    async fn decide(
        &self,
        person: &Principal,
        id: &str,
        verdict: impl Fn(Vec<usize>) -> Verdict,
    ) -> Result<HeldCall, ApprovalError> {
        for _ in 0..ATTEMPTS {
            let (held, relation) = self.look_up(person, id).await?;
            let Relation::Decider(needs) = relation else {
                // It says nothing of the call, which may be another tenant's.
                let is_own = relation == Relation::Caller;
                let attempt = AuditRecord::new(person, "approval.decide", AuditOutcome::DENIED)
                    .with_approval(held.id())
                    .with_reason(if is_own {
                        "own_call: somebody else must decide it"
                    } else {
                        "not_theirs: they may not decide this request"
                    })
                    .with_groups(self.gate.rules.groups_of(person))
                    .with_policy(self.policy.clone());
                self.trail.record_now_or_later(attempt).await;
                return Err(if is_own { ApprovalError::OwnCall } else { ApprovalError::NotFound });
            };
            let settling = self.settle(self.holds()?, &held, person, verdict(needs));
            if let Some(decided) = settling.await.map_err(unavailable)? {
                return Ok(decided);
            }
            if held.needs().count() == 1 {
                break;
            }
        }
        Err(ApprovalError::NotWaiting(Box::new(self.get(person, id).await?)))
    }

    /// Stores the decision of somebody who may make it, with its record. `None` if it came too late.
    pub(crate) async fn settle(
        &self,
        holds: &Holds,
        held: &HeldCall,
        person: &Principal,
        mut verdict: Verdict,
    ) -> Result<Option<HeldCall>, BoxError> {
        let held = &held.clone().proved(holds.decision_key());
        if let Verdict::Approve(places) = &mut verdict {
            places.retain(|place| {
                held.needs().nth(*place).is_some_and(|need| need.met_by().is_none())
            });
            if places.is_empty() {
                return Ok(None);
            }
        }
        let from = match (held.status(), &verdict) {
            (HeldStatus::Waiting, _) => HoldState::Waiting,
            (HeldStatus::Approved, Verdict::Decline(_) | Verdict::Withdraw) => HoldState::Approved,
            _ => return Ok(None),
        };
        let decided = held.decided(
            Decision::by(person, &self.gate.markers),
            &verdict,
            self.gate.limits.approval_timeout,
            holds.decision_key(),
        );
        let outcome = match verdict {
            Verdict::Approve(_) => AuditOutcome::APPROVED,
            Verdict::Decline(_) | Verdict::Withdraw => AuditOutcome::DECLINED,
        };
        let mut record = held.record(person, outcome).with_policy(self.policy.clone());
        // It is filed under the call's tenant, which is not to learn the groups of another.
        if person.tenant() == held.tenant() {
            record = record.with_groups(self.gate.rules.groups_of(person));
        }
        if decided.status() == HeldStatus::Declined {
            record = record.with_reason(&decided.why_declined().to_string());
        }
        let notices = self.notices(EventKind::ApprovalDecided, &decided, &record);
        let record = record.with_entries(notices);
        Ok(holds.replace(from, decided.stored(), &record).await?.then_some(decided))
    }
}
