//! The page that reads the audit trail.

mod arguments;
mod call;
mod cells;
mod chart;
mod filters;
mod rows;

use std::time::{Duration, SystemTime};

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::{AuditQuery, AuditRecord};

use crate::{
    context::Viewer,
    layout,
    response::{Answer, Problem},
    tab::Tab,
    text::clock,
    visit::page_with,
};
use cells::{agreement, caller, tally};
pub(crate) use cells::{arguments, latest, outcome, reason, what};
use rows::Rows;

/// With no From, the chart has so much, and reaches further back only to the oldest row.
const USUAL_SPAN: Duration = Duration::from_secs(24 * 3600);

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
    query.before = fields.get("before").map(str::to_owned);
    let Rows { records, next } = rows::page(viewer, &query).await?;
    let is_older = query.before.take().is_some();
    if records.is_empty() && next.is_none() && !is_older {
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
    let chart = charted(viewer, query, records.last()).await;
    Ok(html! {
        (chart)
        div.card { table.records {
            thead { tr { th { "Time" } th { "Outcome" } th { "Caller" } th { "What" } th.end { "Took" } } }
            tbody { @for record in &records { (row(viewer, record)) } }
        } }
        nav.pages aria-label="More records" {
            @if is_older { a.button href=(viewer.link(&fields.without("before").after("trail"))) { "Newest" } }
            @if let Some(next) = &next {
                a.button rel="next" href=(viewer.link(&fields.with("before", next).after("trail"))) { "Older" }
            }
        }
    })
}

async fn charted(
    viewer: &Viewer<'_>,
    mut query: AuditQuery,
    oldest: Option<&AuditRecord>,
) -> Markup {
    let now = SystemTime::now();
    let end = query.until.map_or(now, |until| until.min(now));
    let usual = end.checked_sub(USUAL_SPAN).unwrap_or(end).max(SystemTime::UNIX_EPOCH);
    let span =
        *query.since.get_or_insert(oldest.map_or(usual, |oldest| oldest.time().min(usual)))..end;
    match tally(viewer, query, chart::width_for(&span)).await {
        Ok(tallies) => chart::chart(&tallies, &span),
        Err(_) => {
            html! { p.notice { "There is no chart, since the records could not be counted in time. Try a shorter span." } }
        }
    }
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
                (agreement(record)) (reason(record))
            }
            td.end.quiet { @if let Some(ms) = record.duration_ms() { (ms) " ms" } }
        }
    }
}
