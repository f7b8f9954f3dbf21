//! The filters, which are all in the URL.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use platform_hosting::{AuditOutcome, AuditQuery, Tenancy};

use super::arguments;
use crate::{context::Viewer, layout::field, visit::Fields};

/// Each one becomes a part of the store's query.
const MAX_REPEATS: usize = 16;
const NAMES: [&str; 8] =
    ["tool", "caller", "tenant", "outcome", "argument", "since", "until", "before"];
/// What completes each way to write a time, with the seconds that it stands for.
const COMPLETIONS: [(&str, u64); 3] = [("", 1), (":00", 60), (" 00:00:00", 24 * 3600)];

/// An error says which filter is wrong, and how to write it.
pub(super) fn query(fields: &Fields) -> Result<AuditQuery, String> {
    if let Some(unknown) = fields.names().find(|name| !NAMES.contains(name)) {
        return Err(format!(
            "There is no filter `{unknown:.40}`. The filters are `{}`.",
            NAMES[..7].join("`, `")
        ));
    }
    let text = |name| fields.get(name).map(|text| text.trim().to_owned());
    let mut query = AuditQuery::default();
    query.caller = text("caller");
    query.tenant = text("tenant").map_or(Tenancy::All, Tenancy::Of);
    query.target = text("tool");
    query.since =
        text("since").map(|text| period(&text, "From")).transpose()?.map(|period| period.start);
    query.until =
        text("until").map(|text| period(&text, "Until")).transpose()?.map(|period| period.end);
    if query.since.zip(query.until).is_some_and(|(since, until)| since >= until) {
        return Err("From must be before Until.".to_owned());
    }
    query.outcomes = fields.all("outcome").map(|name| AuditOutcome::new(name.to_owned())).collect();
    for written in fields.all("argument") {
        query.arguments.extend(arguments::read(written)?);
    }
    if query.outcomes.len().max(query.arguments.len()) > MAX_REPEATS {
        return Err(format!("Give at most {MAX_REPEATS} outcomes, and as many arguments."));
    }
    Ok(query)
}

/// A date is all of its day, and a time all of its minute or second.
fn period(text: &str, label: &str) -> Result<std::ops::Range<SystemTime>, String> {
    if let Ok(age) = humantime::parse_duration(text) {
        let then = SystemTime::now()
            .checked_sub(age)
            .unwrap_or(SystemTime::UNIX_EPOCH)
            .max(SystemTime::UNIX_EPOCH);
        return Ok(then..then);
    }
    let text = text.trim_end_matches("UTC").trim_end_matches('Z').trim_end();
    let completed = COMPLETIONS.into_iter().find_map(|(rest, seconds)| {
        let start = humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok()?;
        Some(start..start + Duration::from_secs(seconds))
    });
    completed.ok_or_else(|| {
        format!("Write {label} as an age such as `1h` or `7d`, or in UTC such as `2026-01-31` or `2026-01-31 12:00`.")
    })
}

pub(super) fn form(viewer: &Viewer<'_>) -> Markup {
    let fields = &viewer.visit.query;
    // One field for each value in the URL, or else one that is empty.
    let each = |name| {
        let mut values = Vec::from_iter(fields.all(name).take(MAX_REPEATS).map(Some));
        values.resize(values.len().max(1), None);
        values
    };
    html! {
        form.card.filters role="search" action=(viewer.link("trail")) {
            (field("Tool", "tool", fields.get("tool"), "any"))
            (field("Caller", "caller", fields.get("caller"), "anybody"))
            @if viewer.tenancy == Tenancy::All { (field("Tenant", "tenant", fields.get("tenant"), "any")) }
            @for chosen in each("outcome") { (outcomes(chosen)) }
            @for value in each("argument") { (field("Argument", "argument", value, "index=42")) }
            (field("From", "since", fields.get("since"), "1h or date"))
            (field("Until", "until", fields.get("until"), "now"))
            div.submit {
                button.primary { "Filter" }
                @if !fields.is_empty() { a href=(viewer.link("trail")) { "Clear" } }
            }
        }
    }
}

fn outcomes(chosen: Option<&str>) -> Markup {
    let mut names = Vec::from_iter(AuditOutcome::KNOWN.iter().map(AuditOutcome::as_str));
    if let Some(other) = chosen.filter(|name| !names.contains(name)) {
        names.push(other);
    }
    html! {
        label { "Outcome"
            select name="outcome" autocomplete="off" {
                option value="" { "any" }
                @for name in names { option selected[chosen == Some(name)] { (name) } }
            }
        }
    }
}
