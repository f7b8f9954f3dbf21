//! The records of one call together, from its being held to its outcome.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use platform_hosting::{AuditQuery, AuditRecord};

use super::cells::{agreement, arguments, caller, latest, outcome, what};
use crate::{
    context::Viewer,
    layout,
    response::Problem,
    text::{moment, prose, shown},
};

/// A held call may be repeated any number of times.
const MOST: usize = 200;
/// How far a clock may have been set back between two records of one call.
const CLOCK_SLACK: Duration = Duration::from_secs(24 * 60 * 60);

/// A correlation is a version 7 UUID, so the search need not go far behind the time in it.
fn query(id: &str) -> AuditQuery {
    let digits =
        id.get(..13).filter(|_| id.get(13..15) == Some("-7")).map(|start| start.replace('-', ""));
    let millis = digits.and_then(|digits| u64::from_str_radix(&digits, 16).ok());
    let mut query = AuditQuery::default();
    query.correlation = Some(id.to_owned());
    query.since = millis.map(|millis| {
        SystemTime::UNIX_EPOCH + Duration::from_millis(millis).saturating_sub(CLOCK_SLACK)
    });
    query
}

pub(super) async fn records(viewer: &Viewer<'_>, id: &str) -> Result<Markup, Problem> {
    let mut records = latest(viewer, query(id), MOST).await?;
    if let Some(request) =
        records.iter().find_map(AuditRecord::approval).filter(|request| *request != id)
    {
        let mut all = latest(viewer, query(request), MOST).await?;
        all.retain(|other| !records.contains(other));
        records.extend(all);
    }
    records.sort_by(|one, other| one.id().cmp(other.id()));
    Ok(html! {
        (layout::back(viewer, "trail", "The whole trail"))
        (layout::heading(html! { "One call" }, &format!("The records of `{id:.64}`, oldest first, with those of its approval.")))
        @if records.is_empty() {
            (layout::empty("No record has this correlation", "Check that it is whole. Old records may have been pruned."))
        } @else if records.len() >= MOST {
            p.notice { (prose(&format!("Only the latest {MOST} are here. `audit list --correlation` prints them all."))) }
        }
        ol.timeline { @for record in &records { li.card { (whole(record)) } } }
    })
}

fn whole(record: &AuditRecord) -> Markup {
    let identifiers = [
        ("Request", record.approval()),
        ("Correlation", Some(record.correlation())),
        ("Trace", record.trace()),
        ("Policy", record.policy()),
    ];
    html! {
        header { (outcome(record)) span { (what(record)) } span.quiet { (moment(record.time())) } }
        dl.facts {
            dt { "By" } dd { (caller(record)) }
            @if !record.groups().is_empty() {
                dt { "Groups" } dd { @for group in record.groups() { span.tag { (shown(group)) } " " } }
            }
            @if record.arguments().is_some() { dt { "Arguments" } dd { (arguments(record)) } }
            @if record.approver().is_some() { dt { "Agreed" } dd { (agreement(record)) } }
            @if let Some(grant) = record.grant() { dt { "Under" } dd { (prose(grant)) } }
            @if let Some(reason) = record.reason() { dt { "Reason" } dd { (prose(reason)) } }
            @if let Some(ms) = record.duration_ms() { dt { "Took" } dd { (ms) " ms" } }
            @for (label, value) in identifiers {
                @if let Some(value) = value { dt { (label) } dd { code { (shown(value)) } } }
            }
        }
    }
}
