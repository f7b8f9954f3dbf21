//! The filters, which are all in the URL.

use std::time::SystemTime;

use maud::{Markup, html};
use platform_hosting::{AuditOutcome, AuditQuery, Tenancy};

use crate::{context::Viewer, layout::field, visit::Fields};

/// Each one becomes a part of the store's query.
const MAX_REPEATS: usize = 16;

/// An error says which filter is wrong, and how to write it.
pub(super) fn query(fields: &Fields) -> Result<AuditQuery, String> {
    let text = |name| fields.get(name).map(|text| text.trim().to_owned());
    let mut query = AuditQuery::default();
    query.caller = text("caller");
    query.tenant = text("tenant").map_or(Tenancy::All, Tenancy::Of);
    query.target = text("tool");
    query.since = text("since").map(|text| moment(&text, "From")).transpose()?;
    query.until = text("until").map(|text| moment(&text, "Until")).transpose()?;
    query.outcomes = fields.all("outcome").map(|name| AuditOutcome::new(name.to_owned())).collect();
    for written in fields.all("argument") {
        let (name, value) = written.split_once('=').ok_or("Write Argument like `index=42`.")?;
        query.arguments.push((name.trim().to_owned(), value.to_owned()));
    }
    if query.outcomes.len().max(query.arguments.len()) > MAX_REPEATS {
        return Err(format!("Give at most {MAX_REPEATS} outcomes, and as many arguments."));
    }
    Ok(query)
}

fn moment(text: &str, label: &str) -> Result<SystemTime, String> {
    if let Ok(age) = humantime::parse_duration(text) {
        return Ok(SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH));
    }
    let mut completed = ["", ":00", " 00:00:00"].into_iter().map(|rest| format!("{text}{rest}"));
    completed.find_map(|whole| humantime::parse_rfc3339_weak(&whole).ok()).ok_or_else(|| {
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
            select name="outcome" {
                option value="" { "any" }
                @for name in names { option selected[chosen == Some(name)] { (name) } }
            }
        }
    }
}
