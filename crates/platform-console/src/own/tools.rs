//! What a person's clients are listed.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use platform_hosting::{KeyLimit, Principal, Rules, permissions::Grant};
use platform_mcp::ToolDefinition;

use crate::{
    access::{conditions, demand},
    context::Viewer,
    layout,
    response::Problem,
    text::{counted, shown},
};

/// Of one subject, each with rights of its own.
const MAX_KEYS: usize = 20;
/// With more tools than this, each permission's are folded away.
const UNFOLDED_TOOLS: usize = 30;

/// Each way in which they can call, with its list.
pub(super) struct Callable(Vec<(Principal, Vec<ToolDefinition>)>);

/// Whom the gate takes this person's clients for. The key that opens the console is none of theirs.
fn callers_of(viewer: &Viewer<'_>) -> Vec<Principal> {
    let person = &viewer.person;
    match person.issuer() {
        Principal::LOCAL => vec![Principal::anonymous(), Principal::local()],
        Principal::API_KEY => {
            let mut keys = Vec::new();
            for key in viewer.console.review.known_callers() {
                if key.id() == person.id() && KeyLimit::of(&key).is_none() && !keys.contains(&key) {
                    keys.push(key);
                }
            }
            keys.truncate(MAX_KEYS);
            keys
        }
        _ => vec![person.clone()],
    }
}

impl Callable {
    pub(super) async fn of(viewer: &Viewer<'_>) -> Result<Self, Problem> {
        let mut lists = Vec::new();
        for caller in callers_of(viewer) {
            let listed = viewer.console.review.list(&caller).await;
            lists.push((
                caller,
                listed.map_err(|_| Problem::unavailable("Permissions cannot be checked"))?,
            ));
        }
        Ok(Self(lists))
    }

    /// Whether any of their lists has this qualified name.
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.iter().flat_map(|(_, tools)| tools).any(|tool| tool.qualified_name() == name)
    }

    pub(super) fn show(&self, viewer: &Viewer<'_>) -> Markup {
        html! {
            @if self.0.is_empty() {
                (layout::empty("You have no key for a client", "The key that you signed in with opens only the console. An operator can make another."))
            }
            @for (caller, tools) in &self.0 { section.key { (list(viewer, caller, tools)) } }
        }
    }
}

fn list(viewer: &Viewer<'_>, caller: &Principal, tools: &[ToolDefinition]) -> Markup {
    let mut by_permission = BTreeMap::<_, Vec<_>>::new();
    for tool in tools {
        by_permission.entry(tool.permission()).or_default().push(tool);
    }
    let rules = viewer.console.review.rules();
    let own =
        Vec::from_iter(rules.grants().map(|grant| &**grant).filter(|grant| grant.covers(caller)));
    let named = |group: &&str| own.iter().any(|grant| grant.callers().group() == Some(group));
    let groups = BTreeSet::from_iter(caller.groups().filter(named));
    let how = match caller.issuer() {
        Principal::ANONYMOUS => "Over HTTP, a client sees ",
        Principal::LOCAL => "On standard input, a client sees ",
        Principal::API_KEY => "With one of your keys, a client sees ",
        _ => "Signed in as you, and with the same scopes, a client sees ",
    };
    html! {
        p {
            (how) strong { (counted(tools.len(), "tool")) }
            @if !groups.is_empty() { ", since you are in " @for group in groups { span.tag { (shown(group)) } " " } }
        }
        @for (permission, under) in &by_permission {
            @let grants = own.iter().filter(|grant| grant.permissions().any(|given| given == *permission));
            (holding(&Vec::from_iter(grants.copied()), &limits(rules, caller, under), under, tools.len() <= UNFOLDED_TOOLS))
        }
    }
}

/// The rules that may stop a call of these tools which a grant admits. A model is told their names too.
fn limits<'a>(rules: &'a Rules, caller: &Principal, tools: &[&ToolDefinition]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for never in rules.never().filter(|never| never.binds(caller)) {
        names.extend(tools.iter().any(|tool| tool.is_under(never)).then(|| never.name()));
    }
    for flow in rules.flows().filter(|flow| flow.binds(caller)) {
        let mut written = tools.iter().filter_map(|tool| tool.writes()).flatten();
        names.extend(written.any(|label| label == flow.to()).then(|| flow.name()));
    }
    for budget in rules.budgets().filter(|budget| budget.binds(caller)) {
        names.extend(tools.iter().any(|tool| tool.is_charged_to(budget)).then(|| budget.name()));
    }
    names
}

/// The tools of one permission, and on which terms.
fn holding(grants: &[&Grant], limits: &[&str], tools: &[&ToolDefinition], is_open: bool) -> Markup {
    html! {
        section.card.holding {
            details open[is_open] {
                summary { (counted(tools.len(), "tool")) }
                dl.facts {
                    @for tool in tools {
                        dt { code { (tool.qualified_name()) } }
                        dd { (shown(tool.description().lines().next().unwrap_or_default())) }
                    }
                }
            }
            @for grant in grants { p { "With " (conditions(grant)) " " @if grant.approval().is_some() || limits.is_empty() { (demand(grant)) } } }
            @if !limits.is_empty() {
                p.quiet { "These rules may still stop a call: " @for name in limits { span.tag { (shown(name)) } " " } }
            }
        }
    }
}
