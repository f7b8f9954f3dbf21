//! What is around every page, and the parts that several pages have.

use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use crate::{
    context::Viewer,
    layout,
    response::{self, Problem, Response},
    tab::Tab,
    text::{name, prose, shown},
    visit::Visit,
};

pub(crate) fn frame(
    visit: &Visit,
    viewer: Option<&Viewer<'_>>,
    current: Option<Tab>,
    title: &str,
    content: Markup,
) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Platform" }
                link rel="icon" href=(visit.link("icon.svg"));
                link rel="stylesheet" href=(visit.link("console.css"));
                script type="module" src=(visit.link("console.js")) {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.top { div {
                    a.brand href=(visit.link("")) { img src=(visit.link("icon.svg")) alt="" width="22" height="22"; "Platform" }
                    @if let Some(viewer) = viewer {
                        (navigation(viewer, current))
                    }
                } }
                main #content { (content) }
            }
        }
    }
}

fn navigation(viewer: &Viewer<'_>, current: Option<Tab>) -> Markup {
    let person = &viewer.person;
    html! {
        nav.tabs aria-label="Pages" {
            @for tab in &viewer.tabs {
                a href=(viewer.link(tab.page())) aria-current=[(current == Some(*tab)).then_some("page")] { (tab.label()) }
            }
        }
        form.person method="post" action=(viewer.link("sign-out")) {
            span { (name(person.issuer(), person.subject())) }
            @if let Some(tenant) = person.tenant() { span.tag title="Tenant" { (shown(tenant)) } }
            button.plain { "Sign out" }
        }
    }
}

pub(crate) fn problem(visit: &Visit, viewer: Option<&Viewer<'_>>, problem: &Problem) -> Response {
    let content = html! {
        section.card.empty role="alert" {
            h1 { (problem.title) }
            p { (prose(&problem.remedy)) }
            a.button href=(visit.link("")) { "Go to the start" }
        }
    };
    response::page(problem.status, frame(visit, viewer, None, problem.title, content))
}

pub(crate) fn heading(title: Markup, lead: &str) -> Markup {
    html! { header.heading { h1 { (title) } p { (prose(lead)) } } }
}

/// There is nothing to show, and `next` says what to do.
pub(crate) fn empty(title: &str, next: &str) -> Markup {
    html! { section.card.empty { h2 { (title) } p { (prose(next)) } } }
}

/// A link to the page above this one.
pub(crate) fn back(viewer: &Viewer<'_>, page: &str, label: &str) -> Markup {
    html! { a.back href=(viewer.link(page)) { "← " (label) } }
}

/// A field of a form that is sent with GET, filled from the query.
pub(crate) fn field(label: &str, name: &str, value: Option<&str>, example: &str) -> Markup {
    html! {
        label { (label) input name=(name) value=[value] placeholder=(example) autocomplete="off" autocapitalize="none" spellcheck="false"; }
    }
}

impl Viewer<'_> {
    pub(crate) fn show(&self, tab: Tab, title: &str, content: Markup) -> Response {
        response::page(
            StatusCode::OK,
            layout::frame(self.visit, Some(self), Some(tab), title, content),
        )
    }
}
