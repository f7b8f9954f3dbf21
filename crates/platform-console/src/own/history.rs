//! What has become of a person's own calls.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use platform_hosting::{AuditOutcome, AuditQuery, AuditRecord, Principal, Tenancy};
use platform_mcp::{HeldCall, HeldStatus};

use super::tools::Callable;
use crate::{
    context::Viewer,
    response::Problem,
    text::{clock, counted, shown},
    trail::{arguments, latest, outcome, reason, what},
};

const SPAN: Duration = Duration::from_secs(24 * 3600);
const READ: usize = 200;
const SHOWN: usize = 25;

pub(super) struct History {
    /// The newest first.
    requests: Vec<HeldCall>,
    /// Likewise. `None` if the trail cannot be read.
    refused: Option<Vec<AuditRecord>>,
}

impl History {
    pub(super) async fn of(viewer: &Viewer<'_>) -> Result<Self, Problem> {
        let mut history = Self::of_one(viewer, &viewer.person).await?;
        // Whoever is at the machine calls as `anonymous` too.
        if viewer.person.issuer() == Principal::LOCAL {
            let other = Self::of_one(viewer, &Principal::anonymous()).await?;
            history.requests.extend(other.requests);
            history.refused =
                history.refused.zip(other.refused).map(|(own, other)| [own, other].concat());
        }
        history.requests.sort_by(|one, other| other.id().cmp(one.id()));
        if let Some(refused) = &mut history.refused {
            refused.sort_by(|one, other| other.id().cmp(one.id()));
        }
        Ok(history)
    }

    async fn of_one(viewer: &Viewer<'_>, caller: &Principal) -> Result<Self, Problem> {
        let approvals = &viewer.console.approvals;
        let mut requests = approvals.waiting_of(caller, SHOWN).await?.calls;
        let held = [AuditOutcome::APPROVAL_REQUIRED, AuditOutcome::INPUT_REQUIRED];
        let records = own_records(viewer, caller, &held).await.unwrap_or_default();
        let mut ids = Vec::from_iter(records.iter().filter_map(AuditRecord::approval));
        ids.sort_by(|one, other| other.cmp(one));
        ids.dedup();
        for id in ids.into_iter().take(SHOWN) {
            if requests.iter().all(|known| known.id() != id) {
                requests.extend(approvals.get(caller, id).await.ok());
            }
        }
        let refusals = [
            AuditOutcome::DENIED,
            AuditOutcome::UNKNOWN_TOOL,
            AuditOutcome::INVALID_ARGUMENTS,
            AuditOutcome::DECLINED,
            AuditOutcome::RATE_LIMITED,
            AuditOutcome::ACCOUNT_REQUIRED,
        ];
        Ok(Self { requests, refused: own_records(viewer, caller, &refusals).await })
    }

    pub(super) fn requests(&self, viewer: &Viewer<'_>, callable: &Callable) -> Markup {
        let requests =
            Vec::from_iter(self.requests.iter().filter(|held| callable.has(held.tool())));
        html! {
            @if requests.is_empty() { p.quiet { "No call of yours has needed a person's word lately." } } @else {
                div.card { table.records {
                    thead { tr { th { "Asked, in UTC" } th { "Stands" } th { "What" } } }
                    tbody { @for held in requests { tr {
                        td.when { a href=(viewer.link(&format!("approvals/{}", held.id()))) { (clock(held.created())) } }
                        td { (status(held)) }
                        td {
                            strong { (shown(held.tool())) }
                            @if let Some(reason) = held.reason() { small { q { (shown(reason)) } } }
                        }
                    } } }
                } }
            }
        }
    }

    /// A call of a hidden tool is counted with those of tools that do not exist, as its model was answered.
    pub(super) fn refusals(&self, callable: &Callable) -> Markup {
        let Some(refused) = &self.refused else {
            return html! { p.quiet { "The trail cannot be read here now." } };
        };
        let (known, unknown): (Vec<_>, Vec<_>) = refused.iter().partition(|record| {
            !record.is_call() || record.qualified_target().is_some_and(|name| callable.has(&name))
        });
        html! {
            @if refused.is_empty() { p.quiet { "Nothing." } }
            @if !known.is_empty() {
                div.card { table.records {
                    thead { tr { th { "Time, in UTC" } th { "Outcome" } th { "What, and why" } } }
                    tbody { @for record in known.iter().take(SHOWN) { tr {
                        td.when { (clock(record.time())) }
                        td { (outcome(record)) }
                        td { (what(record)) " " (arguments(record)) (reason(record)) }
                    } } }
                } }
            }
            @if known.len() > SHOWN || refused.len() >= READ { p.quiet { "Only the latest are here." } }
            @if !unknown.is_empty() {
                p.notice { (counted(unknown.len(), "call")) " asked for a tool that is not in your list. If you need one, ask an operator." }
            }
        }
    }
}

/// Those of their calls and their credentials, and not of what they have decided for others.
async fn own_records(
    viewer: &Viewer<'_>,
    caller: &Principal,
    outcomes: &[AuditOutcome],
) -> Option<Vec<AuditRecord>> {
    let mut query = AuditQuery::default();
    query.caller = Some(caller.to_string());
    query.tenant = Tenancy::only(caller.tenant());
    query.actions =
        AuditRecord::CALLS.into_iter().chain(["authenticate"]).map(str::to_owned).collect();
    query.outcomes = outcomes.to_vec();
    query.since = SystemTime::now().checked_sub(SPAN);
    let mut records = latest(viewer, query, READ).await.ok()?;
    records.retain(|record| {
        (record.issuer(), record.subject(), record.tenant())
            == (caller.issuer(), caller.subject(), caller.tenant())
            && (record.is_call() || record.action() == "authenticate")
    });
    Some(records)
}

fn status(held: &HeldCall) -> Markup {
    let (tone, words) = match held.status() {
        HeldStatus::Waiting => ("held", "waiting"),
        HeldStatus::Approved => ("good", "approved: repeat the call"),
        HeldStatus::Used => ("good", "approved, and used"),
        HeldStatus::Declined => ("bad", "declined"),
        HeldStatus::Void => ("plain", "void"),
        _ => ("plain", "expired"),
    };
    html! { span.badge.(tone) { (words) } }
}
