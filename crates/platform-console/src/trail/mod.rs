//! The page that reads the audit trail.

mod call;
mod cells;
mod chart;
mod filters;

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::{AuditQuery, AuditRecord};

use crate::{
    context::Viewer,
    layout,
    response::{Answer, Problem},
    tab::Tab,
    text::{clock, shown},
    visit::page_with,
};
use cells::{arguments, caller, latest, outcome, what};

const PAGE: usize = 50;
const CHARTED: usize = 10_000;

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
