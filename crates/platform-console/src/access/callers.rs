//! What may this caller do?

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use platform_hosting::{
    Principal,
    permissions::{Callers, Never, Permission},
};
use platform_mcp::ToolDefinition;

use super::{
    rules,
    view::{Access, Numbered, conditions, demand, some_of},
};
use crate::{
    layout::{self, field},
    response::Problem,
    text::{counted, shown},
};

const NAMED_PERMISSIONS: usize = 4;
/// With more tools than this, each permission's are folded away.
const UNFOLDED_TOOLS: usize = 30;

pub(super) fn all(access: &Access<'_>) -> Markup {
    if access.grants.is_empty() {
        return layout::empty(
            "There is no grant",
            "Add a `[[permissions.grants]]` entry to the configuration.",
        );
    }
    let mut held = BTreeMap::<&Callers, BTreeSet<&Permission>>::new();
    for Numbered { grant, .. } in &access.grants {
        held.entry(grant.callers()).or_default().extend(grant.permissions());
    }
    let mut tools = BTreeMap::<&Permission, usize>::new();
    for tool in access.review.catalogue().all() {
        *tools.entry(tool.permission()).or_default() += 1;
    }
    let found = Vec::from_iter(
        held.iter().filter(|(callers, _)| access.is_sought(&[&callers.to_string()])),
    );
    let (rows, pages) = access.paged(&found);
    html! {
        h2 { "What may one caller do?" }
        (form(access))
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
                            td { (some_of(permissions.iter().map(|name| html! { code { (name) } }), NAMED_PERMISSIONS)) }
                            td.end data-label="Tools" { (permissions.iter().filter_map(|name| tools.get(name)).sum::<usize>()) }
                        }
                    }
                }
            } }
        }
        (pages)
    }
}

fn form(access: &Access<'_>) -> Markup {
    let query = &access.viewer.visit.query;
    let mut issuers =
        BTreeSet::from_iter(access.grants.iter().map(|one| one.grant.callers().issuer()));
    issuers.extend(query.get("issuer"));
    html! {
        form.card.filters action=(access.viewer.link("access")) aria-label="Look up one caller" {
            label { "Issuer"
                select name="issuer" autocomplete="off" {
                    @for issuer in issuers { option value=(issuer) selected[query.get("issuer") == Some(issuer)] { (issuer) } }
                }
            }
            (field("Subject", "subject", query.get("subject"), "anybody"))
            @for (label, name) in [("Group", "group"), ("Scope", "scope")] {
                @for value in query.all(name) { (field(label, name, Some(value), "")) }
                (field(label, name, None, "add one"))
            }
            button.primary { "Look up" }
        }
    }
}

/// A key's own groups and attributes apply. Anybody else has every attribute that a rule needs.
fn described(access: &Access<'_>, issuer: &str) -> Principal {
    let query = &access.viewer.visit.query;
    let mut callers = Callers::from_issuer(issuer);
    if let Some(subject) = query.get("subject") {
        callers = callers.with_subject(subject);
    }
    let known = access
        .known
        .iter()
        .filter(|known| known.issuer() == issuer && Some(known.subject()) == callers.subject());
    // Of several keys with one subject, the same one every time.
    let caller = match known
        .min_by_key(|known| (Vec::from_iter(known.groups()), Vec::from_iter(known.attributes())))
    {
        Some(known) => (*known).clone(),
        None => access.review.stand_in(&callers),
    };
    caller.with_groups(query.all("group")).with_scopes(query.all("scope"))
}

pub(super) async fn one(access: &Access<'_>, issuer: &str) -> Result<Markup, Problem> {
    let caller = described(access, issuer);
    let listed = access.review.list(&caller).await;
    let mut listed = listed.map_err(|_| Problem::unavailable("Permissions cannot be checked"))?;
    if access.is_confined {
        listed.retain(|tool| {
            access.giving(tool.permission()).iter().any(|one| one.grant.covers(&caller))
        });
    }
    let mut tools = BTreeMap::<&Permission, Vec<&ToolDefinition>>::new();
    for tool in &listed {
        tools.entry(tool.permission()).or_default().push(tool);
    }
    let own = access.grants.iter().filter(|one| one.grant.covers(&caller));
    let mut others = BTreeSet::from_iter(own.flat_map(|one| one.grant.permissions()));
    others.retain(|permission| !tools.contains_key(permission));
    // An exception that the viewer may not see must not show by the rule's absence either.
    let is_excepted = |never: &Never| {
        never.exceptions().any(|callers| callers.covers(&caller) && access.may_name(callers))
    };
    let binding = access.review.rules().never().filter(|never| !is_excepted(never));
    let never = Vec::from_iter(binding.map(|never| &**never));
    let groups = BTreeSet::from_iter(caller.groups());
    Ok(html! {
        (layout::back(access.viewer, "access?view=callers", "All callers"))
        header.heading {
            h1 { "What this caller may do" }
            p {
                "They see " strong { (counted(listed.len(), "tool")) } " of " (access.review.catalogue().all().count())
                @if !groups.is_empty() { ", as a member of " @for group in groups { span.tag { (shown(group)) } " " } }
            }
        }
        (form(access))
        @if listed.is_empty() {
            (layout::empty("They can call no tool", "If they are in a group, or their token has a scope, add that above."))
        }
        @for (permission, tools) in &tools {
            (under(access, &caller, permission, tools, listed.len() <= UNFOLDED_TOOLS))
        }
        @if !others.is_empty() {
            h2.section { "Other permissions that they hold" }
            @for permission in others { (under(access, &caller, permission, &[], true)) }
        }
        @if !never.is_empty() {
            h2.section { "What is forbidden to them all the same" }
            (rules::table(access, &never))
        }
    })
}

/// One permission: on which terms the caller holds it, and its tools.
fn under(
    access: &Access<'_>,
    caller: &Principal,
    permission: &Permission,
    tools: &[&ToolDefinition],
    is_open: bool,
) -> Markup {
    let grants =
        Vec::from_iter(access.giving(permission).iter().filter(|one| one.grant.covers(caller)));
    html! {
        section.card.holding {
            h3 { code { (permission) } }
            @if grants.is_empty() { p.quiet { "A provider of the product's own allows it." } }
            @for Numbered { number, grant } in grants {
                p { "With " (conditions(grant)) " " @if !tools.is_empty() { (demand(grant)) " " } span.quiet { "by grant " (number) } }
            }
            @if !tools.is_empty() {
                details open[is_open] {
                    summary { (counted(tools.len(), "tool")) }
                    ul.inline { @for tool in tools { li { (access.tool(tool.qualified_name())) } } }
                }
            }
        }
    }
}
