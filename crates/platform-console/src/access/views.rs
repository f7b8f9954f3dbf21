//! Which parts of the catalogue have a URL of their own.

use maud::{Markup, html};
use platform_mcp::ToolView;

use super::view::{Access, some_of};
use crate::{layout, visit::page_with};

const NAMED_TOOLS: usize = 8;

pub(super) fn all(access: &Access<'_>) -> Markup {
    let views = Vec::from_iter(access.review.views());
    let (rows, pages) = access.paged(&views);
    html! {
        @if rows.is_empty() {
            (layout::empty("There is no view", "A view offers clients a part of the tools, or a search among them. Add one under `[mcp.views]`."))
        } @else {
            div.card { table.thirds {
                thead { tr { th { "View" } th { "A client is sent" } th { "It has, for whoever may call them" } } }
                tbody { @for view in rows { (row(access, view)) } }
            } }
        }
        (pages)
    }
}

fn row(access: &Access<'_>, view: &ToolView) -> Markup {
    let members = Vec::from_iter(access.review.catalogue().all().filter(|tool| view.has(tool)));
    html! {
        tr {
            td { (link(access, view)) small { (access.viewer.visit.site.url()) (view.path()) } }
            td { @if view.is_searched() { code { "find_tools" } " and " code { "call_tool" } } @else { "The list of its tools" } }
            td { (some_of(members.iter().map(|tool| access.tool(tool.qualified_name())), NAMED_TOOLS)) }
        }
    }
}

/// To the list of all that it has.
pub(super) fn link(access: &Access<'_>, view: &ToolView) -> Markup {
    html! { a href=(access.viewer.link(&page_with("access", "in", view.name()))) { (view.name()) } }
}
