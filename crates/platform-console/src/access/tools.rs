//! Who may call this?

use std::collections::BTreeSet;

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::permissions::Grant;
use platform_mcp::{Proof, ToolDefinition};

use super::{
    rules,
    view::{Access, Numbered, conditions, demand, some_of},
    views,
};
use crate::{layout, response::Problem, text::shown};

const NAMED_CALLERS: usize = 3;
const SUMMARY_CHARS: usize = 90;

pub(super) fn all(access: &Access<'_>) -> Result<Markup, Problem> {
    let catalogue = access.review.catalogue();
    if catalogue.all().next().is_none() {
        return Ok(layout::empty(
            "No tool is exposed",
            "List the ones to offer under `[mcp] exposed`, and restart the server.",
        ));
    }
    let unknown = || {
        Problem::new(
            StatusCode::NOT_FOUND,
            "There is no such view",
            "Look for it under Access, in Views.",
        )
    };
    let named = access.viewer.visit.query.get("in");
    let view = named.map(|name| access.review.view(name).ok_or_else(unknown)).transpose()?;
    let is_sought = |tool: &&ToolDefinition| {
        view.is_none_or(|view| view.has(tool))
            && access.is_sought(&[
                tool.qualified_name(),
                tool.permission().as_str(),
                tool.description(),
            ])
    };
    let found = Vec::from_iter(catalogue.all().filter(is_sought));
    let (rows, pages) = access.paged(&found);
    Ok(html! {
        @if let Some(view) = view { p.notice { "Only what the view " strong { (view.name()) } " has." } }
        (access.search_box("tools", "Tool or permission"))
        @if rows.is_empty() {
            (layout::empty("No tool matches", "Search for a part of its name, its permission or its description."))
        } @else {
            div.card { table.thirds {
                thead { tr { th { "Tool" } th { "Permission" } th { "Who may call it" } } }
                tbody { @for tool in rows { (row(access, tool)) } }
            } }
        }
        (pages)
    })
}

fn row(access: &Access<'_>, tool: &ToolDefinition) -> Markup {
    let grants = access.giving(tool.permission());
    let usable = grants.iter().filter(|one| rules::closing(access, tool, one.grant).is_none());
    let holders = BTreeSet::from_iter(usable.map(|one| one.grant.callers()));
    let closing = grants.iter().filter_map(|one| rules::closing(access, tool, one.grant));
    let excepted = BTreeSet::from_iter(
        closing.flat_map(|never| never.exceptions()).filter(|callers| access.may_name(callers)),
    );
    let line = tool.description().lines().next().unwrap_or_default();
    let ellipsis = if line.chars().count() > SUMMARY_CHARS { "…" } else { "" };
    html! {
        tr {
            td { (access.tool(tool.qualified_name())) small { (shown(&format!("{line:.SUMMARY_CHARS$}{ellipsis}"))) } }
            td {
                code { (tool.permission()) }
                ul.inline {
                    @if grants.iter().any(|one| !one.grant.conditions().is_empty()) { li { span.badge.plain { "conditions" } } }
                    @if grants.iter().any(|one| one.grant.approval().is_some()) { li { span.badge.held { "approval" } } }
                    @if rules::about(access, tool).next().is_some() { li { span.badge.bad { "never rule" } } }
                }
            }
            td {
                @if grants.is_empty() {
                    span.quiet { @if access.is_confined { "No grant for your tenant gives it" } @else { "No grant gives it" } }
                } @else if holders.is_empty() && excepted.is_empty() {
                    span.quiet { "A never rule forbids it" }
                }
                (some_of(holders.iter().map(|callers| access.callers(callers)), NAMED_CALLERS))
                @if !excepted.is_empty() {
                    small { "Excepted from a never rule, if a grant covers them:" }
                    (some_of(excepted.iter().map(|callers| access.callers(callers)), NAMED_CALLERS))
                }
            }
        }
    }
}

pub(super) fn one(access: &Access<'_>, name: &str) -> Result<Markup, Problem> {
    let tool = access.review.catalogue().get(name).ok_or_else(|| {
        Problem::new(
            StatusCode::NOT_FOUND,
            "No such tool is exposed",
            "Look for it in the list under Access.",
        )
    })?;
    let grants = access.giving(tool.permission());
    let approving =
        BTreeSet::from_iter(grants.iter().filter_map(|one| one.grant.approval()?.permission()));
    let never = Vec::from_iter(rules::about(access, tool));
    let (rows, pages) = access.paged(grants);
    let ungranted = if access.is_confined {
        "No grant for your tenant gives this permission"
    } else {
        "No grant gives this permission"
    };
    Ok(html! {
            (layout::back(access.viewer, "access", "All tools"))
            header.heading {
                h1 { "Who may call " code { (name) } }
                p { @for line in tool.description().lines() { (shown(line)) " " } }
                p { "It needs the permission " code { (tool.permission()) } "." }
                @for (verb, labels) in [("reads", tool.reads()), ("writes", tool.writes())] {
                    @if let Some(labels) = labels.filter(|labels| !labels.is_empty()) {
                        p { "It " (verb) @for label in labels { " " span.badge.plain title=(access.review.rules().meaning_of(label)) { (label) } } }
                    }
                }
                @for view in access.review.views().filter(|view| view.has(tool)) {
                    p { "It is in the view " (views::link(access, view)) "." }
                }
    @for budget in access.review.rules().budgets().filter(|budget| tool.is_charged_to(budget)) {
                    p { "It is charged to the budget " strong { (shown(budget.name())) } "." }
                }
            }
            @if grants.is_empty() {
                (layout::empty(ungranted, "Add a `[[permissions.grants]]` entry to the configuration."))
            } @else {
                (table(access, rows, Some(tool)))
                (pages)
            }
            @for permission in approving {
                @let approvers = Vec::from_iter(access.giving(permission).iter().copied().filter(|one| one.grant.approval().is_none()));
                h2.section { "Who may approve, with " code { (permission) } }
                @if approvers.is_empty() {
                    (layout::empty(ungranted, "Grant it to the people who should approve."))
                } @else {
                    (table(access, &approvers, None))
                }
            }
            @if !never.is_empty() {
                h2.section { "What is forbidden all the same" }
                (rules::table(access, &never))
            }
        })
}

/// What becomes of a call of `tool` that `grant` admits.
fn fate(access: &Access<'_>, tool: &ToolDefinition, grant: &Grant) -> Markup {
    if let Some(never) = rules::closing(access, tool, grant) {
        return html! {
            span.badge.bad { "forbidden" } " by " strong { (shown(never.name())) }
            @if never.exceptions().any(|callers| access.may_name(callers)) { small { "but for its exceptions" } }
        };
    }
    let overriding = rules::binding(access, tool, grant)
        .filter(|never| access.review.proof_of(never.name()) != Some(Proof::Proved));
    html! { (demand(grant)) @for never in overriding { small { "unless " strong { (shown(never.name())) } " forbids it" } } }
}

/// With no `tool`, they are of approvers.
fn table(access: &Access<'_>, grants: &[Numbered<'_>], tool: Option<&ToolDefinition>) -> Markup {
    html! {
        div.card { table {
            thead { tr { th { "Who" } th { "With" } @if tool.is_some() { th { "Then it" } } th.end { "Grant" } } }
            tbody {
                @for Numbered { number, grant } in grants {
                    tr {
                        td { (access.callers(grant.callers())) }
                        td data-label="With" { (conditions(grant)) }
                        @if let Some(tool) = tool { td { (fate(access, tool, grant)) } }
                        td.end.quiet data-label="Grant" { (number) }
                    }
                }
            }
        } }
    }
}
