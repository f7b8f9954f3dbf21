//! The page that reads the audit trail.

mod call;
mod chart;
mod filters;
mod searches;

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::{AuditQuery, AuditRecord, Tenancy, diagnostics::causes};
use serde_json::Value;

use crate::{
    console::Viewer,
    layout::{self, Tab},
    response::{Answer, Problem},
    text::{clock, name, shown},
    visit::page_with,
};
use chart::Family;
pub(crate) use searches::Searches;

const PAGE: usize = 50;
const CHARTED: usize = 10_000;

/// A person gets only the records of their tenancy, whatever they ask.
async fn latest(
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

pub(crate) async fn page(viewer: &Viewer<'_>) -> Answer {
    let fields = &viewer.visit.query;
    if let Some(id) = fields.get("correlation") {
        return Ok(viewer.show(Tab::Trail, "One call", call::records(viewer, id.trim()).await?));
    }
    let query = filters::query(fields);
    let found = match &query {
        Ok(query) => results(viewer, query.clone()).await?,
        Err(mistake) => html! { p.notice.bad role="alert" { (crate::text::prose(mistake)) } },
    };
    let content = html! {
        (layout::heading(html! { "Trail" }, "Every call and every decision, newest first. Times are in UTC."))
        (filters::form(viewer))
        (found)
    };
    let mut response = viewer.show(Tab::Trail, "Trail", content);
    if query.is_err() {
        *response.status_mut() = StatusCode::BAD_REQUEST;
    }
    Ok(response)
}

async fn results(viewer: &Viewer<'_>, mut query: AuditQuery) -> Result<Markup, Problem> {
    let fields = &viewer.visit.query;
    let charted = latest(viewer, query.clone(), CHARTED).await?;
    if charted.is_empty() {
        return Ok(if fields.is_empty() {
            layout::empty(
                "Nothing is recorded yet",
                "Call a tool from a client, or with the `call` command, and reload this page.",
            )
        } else {
            layout::empty(
                "No record matches",
                "Names must be whole and exact. An argument is found only if its tool lists it under `record`.",
            )
        });
    }
    query.before = fields.get("before").map(str::to_owned);
    let older = match query.before {
        Some(_) => Some(latest(viewer, query, PAGE + 1).await?),
        None => None,
    };
    let records = older.as_ref().unwrap_or(&charted);
    Ok(html! {
        (chart::chart(&charted, charted.len() == CHARTED))
        div.card { table.records {
            thead { tr { th { "Time" } th { "Outcome" } th { "Caller" } th { "What" } th.end { "Took" } } }
            tbody { @for record in records.iter().take(PAGE) { (row(viewer, record)) } }
        } }
        nav.pages aria-label="More records" {
            @if older.is_some() { a.button href=(viewer.link(&fields.without("before").after("trail"))) { "Newest" } }
            @if records.len() > PAGE {
                a.button rel="next" href=(viewer.link(&fields.with("before", records[PAGE - 1].id()).after("trail"))) { "Older" }
            }
        }
    })
}

fn row(viewer: &Viewer<'_>, record: &AuditRecord) -> Markup {
    let together = viewer.link(&page_with("trail", "correlation", record.correlation()));
    html! {
        tr {
            td.when { a href=(together) title="All records of this call" { (clock(record.time())) } }
            td { (outcome(record)) }
            td { (caller(record)) }
            td {
                (what(record)) " " (arguments(record))
                @if let Some(approver) = record.approver() { small { "approved by " (shown(approver)) } }
            }
            td.end.quiet { @if let Some(ms) = record.duration_ms() { (ms) " ms" } }
        }
    }
}

fn outcome(record: &AuditRecord) -> Markup {
    let tone = Family::of(record.outcome()).map_or("plain", Family::tone);
    html! { span.badge.(tone) { (shown(record.outcome().as_str())) } }
}

fn caller(record: &AuditRecord) -> Markup {
    html! {
        (name(record.issuer(), record.subject()))
        @if let Some(tenant) = record.tenant() { " " span.tag title="Tenant" { (shown(tenant)) } }
    }
}

fn what(record: &AuditRecord) -> Markup {
    html! {
        @if record.action() != "tool.call" || record.target().is_none() { span.quiet { (shown(record.action())) " " } }
        @if let Some(target) = record.target() { strong { (shown(target)) } }
    }
}

fn arguments(record: &AuditRecord) -> Markup {
    html! {
        @for (name, value) in record.arguments().into_iter().flatten() {
            code { (shown(name)) "=" @match value {
                Value::String(text) => (shown(text)),
                other => (shown(&other.to_string())),
            } } " "
        }
    }
}
