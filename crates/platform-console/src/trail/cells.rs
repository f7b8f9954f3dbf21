//! The records of a page, and the cells that show one.

use std::time::Duration;

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::{
    AuditQuery, AuditRecord, AuditSearch, AuditTally, BoxError, Principal, Tenancy,
    diagnostics::causes,
};

use super::{arguments::written, chart::Family};
use crate::{
    context::Viewer,
    response::Problem,
    text::{name, prose, shown},
};

pub(crate) async fn latest(
    viewer: &Viewer<'_>,
    query: AuditQuery,
    count: usize,
) -> Result<Vec<AuditRecord>, Problem> {
    let mut records =
        searched(
            viewer,
            query,
            move |search, query| async move { search.latest(&query, count).await },
        )
        .await?;
    records.retain(|record| viewer.tenancy.includes(record.tenant()));
    Ok(records)
}

pub(super) async fn tally(
    viewer: &Viewer<'_>,
    query: AuditQuery,
    step: Duration,
) -> Result<Vec<AuditTally>, Problem> {
    searched(viewer, query, move |search, query| async move { search.tally(&query, step).await })
        .await
}

/// A person gets only the records of their tenancy, whatever they ask.
async fn searched<T: Send + 'static, F: Future<Output = Result<T, BoxError>> + Send + 'static>(
    viewer: &Viewer<'_>,
    mut query: AuditQuery,
    ask: impl FnOnce(AuditSearch, AuditQuery) -> F,
) -> Result<T, Problem> {
    let search = viewer.console.search.as_ref().ok_or_else(|| {
        let remedy = "Its records are in the server's log. To read them here, set `[audit] store` to a file or a PostgreSQL URL.";
        Problem::new(StatusCode::NOT_FOUND, "This server keeps no trail of its own", remedy)
    })?;
    if viewer.tenancy != Tenancy::All {
        query.tenant = viewer.tenancy.clone();
    }
    search.in_turn(&viewer.person, |search| ask(search, query)).await.map_err(|error| {
        tracing::error!(error = causes(&*error), "cannot search the audit trail");
        let remedy = "The store is away, or the search took too long. Try again with a shorter span of time.";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The trail could not be searched", remedy)
    })
}

pub(crate) fn outcome(record: &AuditRecord) -> Markup {
    let tone = Family::of(record.outcome()).map_or("plain", Family::tone);
    html! { span.badge.(tone) { (shown(record.outcome().as_str())) } }
}

pub(super) fn caller(record: &AuditRecord) -> Markup {
    html! {
        (name(record.issuer(), record.subject()))
        @if let Some(tenant) = record.tenant().filter(|_| !is_decision(record)) { " " span.tag title="Tenant" { (shown(tenant)) } }
    }
}

/// It is filed under the tenant of its call, which need not be its maker's.
fn is_decision(record: &AuditRecord) -> bool {
    record.action() == "approval.decide" && record.target().is_some()
}

/// Who has agreed to it.
pub(super) fn agreement(record: &AuditRecord) -> Markup {
    let own = Principal::new(record.issuer(), record.subject()).to_string();
    let each = record.approver().into_iter().flat_map(|all| all.split(", "));
    let (by_caller, by_others): (Vec<_>, Vec<_>) = each.partition(|one| *one == own);
    html! {
        @if !by_caller.is_empty() { small { "confirmed by its caller" } }
        @if !by_others.is_empty() { small { "approved by " (shown(&by_others.join(", "))) } }
    }
}

pub(crate) fn reason(record: &AuditRecord) -> Markup {
    html! { @if let Some(reason) = record.reason() { small.reason { (prose(reason)) } } }
}

pub(crate) fn what(record: &AuditRecord) -> Markup {
    html! {
        @if record.action() != "tool.call" || record.target().is_none() { span.quiet { (shown(record.action())) " " } }
        @if let Some(target) = record.target() { strong { (shown(target)) } }
        @if let Some(tenant) = record.tenant().filter(|_| is_decision(record)) {
            span.quiet { " for " } span.tag title="The tenant of the call" { (shown(tenant)) }
        }
    }
}

pub(crate) fn arguments(record: &AuditRecord) -> Markup {
    html! {
        @for (name, value) in record.arguments().into_iter().flatten() {
            code { (shown(name)) "=" (shown(&written(value))) } " "
        }
    }
}
