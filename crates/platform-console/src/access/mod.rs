//! The page that says who may call what.

mod asked;
mod caller;
mod callers;
mod last_seen;
mod remembering;
mod rules;
mod suspended;
mod tools;
mod view;
mod views;

use std::collections::BTreeSet;

use maud::{Markup, html};

use crate::{
    context::Viewer,
    layout,
    response::{Answer, Problem},
    tab::Tab,
    text::prose,
    visit::page_with,
};
pub(crate) use suspended::suspend_or_resume;
use view::Access;
pub(crate) use view::{conditions, demand};

pub(crate) async fn page(viewer: &Viewer<'_>) -> Answer {
    // Not this replica's copy, since another may just have taken the viewer's own change.
    let suspensions = viewer.console.approvals.suspending().list().await;
    let access = Access::new(
        viewer,
        suspensions.map_err(|_| Problem::unavailable("The store did not answer"))?,
    );
    let query = &viewer.visit.query;
    let content = match (query.get("tool"), query.get("issuer"), query.get("view")) {
        (Some(tool), ..) => tools::one(&access, tool)?,
        (_, Some(issuer), _) => caller::one(&access, issuer).await?,
        (_, _, Some("callers")) => access.overview("callers", callers::all(&access)),
        (_, _, Some("rules")) => access.overview("rules", rules::all(&access)),
        (_, _, Some("flows")) => access.overview("flows", remembering::flows(&access)),
        (_, _, Some("budgets")) => access.overview("budgets", remembering::budgets(&access)),
        (_, _, Some("views")) => access.overview("views", views::all(&access)),
        (_, _, Some("suspended")) => access.overview("suspended", suspended::all(&access)),
        _ => access.overview("tools", tools::all(&access)?),
    };
    let content = html! {
        (content)
        @if access.is_confined {
            p.notice { (prose("These pages show only the grants that cover you or an API key of your tenant. The permission `console.all_tenants` shows the rest.")) }
        }
    };
    Ok(viewer.show(Tab::Access, "Access", content))
}

impl<'a> Access<'a> {
    fn overview(&self, current: &str, content: Markup) -> Markup {
        let holders = BTreeSet::from_iter(self.grants.iter().map(|one| one.grant.callers()));
        let views = [
            ("tools", "Tools", self.review.catalogue().all().count()),
            ("callers", "Callers", holders.len()),
            ("rules", "Never rules", self.review.rules().never().count()),
            ("flows", "Flows", self.review.rules().flows().count()),
            ("budgets", "Budgets", self.review.rules().budgets().count()),
            ("views", "Views", self.review.views().count()),
            ("suspended", "Suspended", self.suspended().len()),
        ];
        html! {
            (layout::heading(html! { "Access" }, "Who may call what, as this server is configured. No page changes the configuration."))
            nav.views aria-label="Lists" {
                @for (view, label, count) in views {
                    a href=(self.viewer.link(&page_with("access", "view", view))) aria-current=[(view == current).then_some("page")] {
                        (label) " " span.quiet { (count) }
                    }
                }
            }
            (content)
        }
    }
}
