//! The `never` rules, and whether each is proved.

use maud::{Markup, html};
use platform_hosting::permissions::{Approval, Grant, Never};
use platform_mcp::{Proof, ToolDefinition, conditions_in_words};

use super::view::{Access, some_of};
use crate::{
    layout,
    text::{prose, shown},
};

const NAMED_TOOLS: usize = 4;

pub(super) fn about<'a>(
    access: &Access<'a>,
    tool: &ToolDefinition,
) -> impl Iterator<Item = &'a Never> {
    access.review.rules().never().map(|never| &**never).filter(|never| tool.is_under(never))
}

/// Those that may forbid a call of `tool` under `grant`.
pub(super) fn binding<'a>(
    access: &Access<'a>,
    tool: &ToolDefinition,
    grant: &Grant,
) -> impl Iterator<Item = &'a Never> {
    let is_approved = grant.approval().and_then(Approval::permission).is_some();
    about(access, tool).filter(move |never| {
        !(never.yields_to_approval() && is_approved
            || never.exceptions().any(|callers| callers.includes(grant.callers())))
    })
}

/// The one that forbids every such call.
pub(super) fn closing<'a>(
    access: &Access<'a>,
    tool: &ToolDefinition,
    grant: &Grant,
) -> Option<&'a Never> {
    binding(access, tool, grant).find(|never| never.conditions().is_empty())
}

pub(super) fn all(access: &Access<'_>) -> Markup {
    let rules = Vec::from_iter(access.review.rules().never().map(|never| &**never));
    if rules.is_empty() {
        let next = "A `[[permissions.never]]` entry forbids calls whatever any grant says, and startup proves that no grant admits them.";
        return layout::empty("There is no never rule", next);
    }
    table(access, &rules)
}

pub(super) fn table(access: &Access<'_>, rules: &[&Never]) -> Markup {
    html! {
        div.card { table.thirds {
            thead { tr { th { "Rule" } th { "Forbids" } th { "Proof" } } }
            tbody { @for never in rules { (row(access, never)) } }
        } }
    }
}

/// The values that a rule forbids may be another tenant's.
fn forbidden(access: &Access<'_>, never: &Never) -> String {
    if !access.is_confined || never.conditions().is_empty() {
        return conditions_in_words(never.conditions());
    }
    let names = Vec::from_iter(never.conditions().keys().map(|name| format!("`{name}`")));
    format!("some values of {}", names.join(" with "))
}

fn row(access: &Access<'_>, never: &Never) -> Markup {
    let tools = Vec::from_iter(access.review.catalogue().all().filter(|tool| tool.is_under(never)));
    let (tone, status, meaning) = match access.review.proof_of(never.name()) {
        Some(Proof::Proved) => ("good", "proved", "No grant admits such a call."),
        Some(Proof::NotNeeded) => (
            "plain",
            "overrides grants",
            "It is enforced on every call, so there is nothing to prove.",
        ),
        _ => {
            ("held", "not proved", "A grant may admit such a call. The rule stops it all the same.")
        }
    };
    let is_shown = |number: &&usize| access.grants.iter().any(|one| one.number == **number);
    let doubted =
        Vec::from_iter(access.review.grants_in_doubt(never.name()).iter().filter(is_shown));
    html! {
        tr {
            td { strong { (shown(never.name())) } (some_of(tools.iter().map(|tool| access.tool(tool.qualified_name())), NAMED_TOOLS)) }
            td {
                (prose(&forbidden(access, never)))
                @if never.yields_to_approval() { small { "unless somebody else approves" } }
                @for callers in never.exceptions().filter(|callers| access.may_name(callers)) {
                    small { "except " (access.callers(callers)) }
                }
            }
            td { span.badge.(tone) { (status) } small { (meaning) } @for number in doubted { small { "It is not proved of grant " (number) "." } } }
        }
    }
}
