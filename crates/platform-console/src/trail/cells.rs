//! The records of a page, and the cells that show one.

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::{AuditQuery, AuditRecord, Tenancy, diagnostics::causes};
use serde_json::Value;

use super::chart::Family;
use crate::{
    context::Viewer,
    response::Problem,
    text::{name, shown},
};

/// A person gets only the records of their tenancy, whatever they ask.
pub(super) async fn latest(
    viewer: &Viewer<'_>,
    mut query: AuditQuery,
    count: usize,
) -> Result<Vec<AuditRecord>, Problem> {
    let search = viewer.console.search.as_ref().ok_or_else(|| {
        let remedy = "Its records are in the server's log. To read them here, set `[audit] store` to a file or a PostgreSQL URL.";
        Problem::new(StatusCode::NOT_FOUND, "This server keeps no trail of its own", remedy)
    })?;
    if viewer.tenancy != Tenancy::All {
        query.tenant = viewer.tenancy.clone();
    }
    let mut records = search.latest(&viewer.person, query, count).await.map_err(|error| {
        tracing::error!(error = causes(&*error), "cannot search the audit trail");
        let remedy = "The store is away, or the search took too long. Try again with a shorter span of time.";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The trail could not be searched", remedy)
    })?;
    records.retain(|record| viewer.tenancy.includes(record.tenant()));
    Ok(records)
}

pub(super) fn outcome(record: &AuditRecord) -> Markup {
    let tone = Family::of(record.outcome()).map_or("plain", Family::tone);
    html! { span.badge.(tone) { (shown(record.outcome().as_str())) } }
}

pub(super) fn caller(record: &AuditRecord) -> Markup {
    html! {
        (name(record.issuer(), record.subject()))
        @if let Some(tenant) = record.tenant() { " " span.tag title="Tenant" { (shown(tenant)) } }
    }
}

pub(super) fn what(record: &AuditRecord) -> Markup {
    html! {
        @if record.action() != "tool.call" || record.target().is_none() { span.quiet { (shown(record.action())) " " } }
        @if let Some(target) = record.target() { strong { (shown(target)) } }
    }
}

pub(super) fn arguments(record: &AuditRecord) -> Markup {
    html! {
        @for (name, value) in record.arguments().into_iter().flatten() {
            code { (shown(name)) "=" @match value {
                Value::String(text) => (shown(text)),
                other => (shown(&other.to_string())),
            } } " "
        }
    }
}
