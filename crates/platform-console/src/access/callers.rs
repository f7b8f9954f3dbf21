//! Everybody whom a grant names.

use std::collections::BTreeMap;

use maud::{Markup, html};
use platform_hosting::permissions::{Callers, Grant, Permission};

use super::{
    caller::form,
    rules,
    view::{Access, Numbered, some_of},
};
use crate::layout;

const NAMED_PERMISSIONS: usize = 4;

pub(super) fn all(access: &Access<'_>) -> Markup {
    if access.grants.is_empty() {
        return layout::empty(
            "There is no grant",
            "Add a `[[permissions.grants]]` entry to the configuration.",
        );
    }
    let mut held = BTreeMap::<&Callers, BTreeMap<&Permission, Vec<&Grant>>>::new();
    for Numbered { grant, .. } in &access.grants {
        for permission in grant.permissions() {
            held.entry(grant.callers()).or_default().entry(permission).or_default().push(grant);
        }
    }
    let callable = |permissions: &BTreeMap<&Permission, Vec<&Grant>>| {
        let tools = access.review.catalogue().all();
        tools
            .filter(|tool| {
                let mut grants = permissions.get(tool.permission()).into_iter().flatten();
                grants.any(|grant| rules::closing(access, tool, grant).is_none())
            })
            .count()
    };
    let found = Vec::from_iter(
        held.iter().filter(|(callers, _)| access.is_sought(&[&callers.to_string()])),
    );
    let (rows, pages) = access.paged(&found);
    html! {
        h2 { "What may one caller do?" }
        (form(access, None))
        h2 { "Everybody whom a grant names" }
        (access.search_box("callers", "Group, subject or scope"))
        @if rows.is_empty() {
            (layout::empty("No grant names such a caller", "They may still have one through a group. Look them up above."))
        } @else {
            div.card { table {
                thead { tr { th { "Granted to" } th { "Permissions" } th.end { "Tools" } } }
                tbody {
                    @for (callers, permissions) in rows {
                        tr {
                            td { (access.callers(callers)) }
                            td { (some_of(permissions.keys().map(|name| html! { code { (name) } }), NAMED_PERMISSIONS)) }
                            td.end data-label="Tools" { (callable(permissions)) }
                        }
                    }
                }
            } }
        }
        (pages)
    }
}
