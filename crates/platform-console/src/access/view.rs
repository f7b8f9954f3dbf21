//! What the lists of the Access page share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use maud::{Markup, html};
use platform_hosting::{
    Principal, Tenancy,
    permissions::{Approval, Callers, Grant, Permission},
    suspension::SuspensionList,
};
use platform_mcp::{Review, conditions_in_words};

use crate::{
    context::Viewer,
    text::{prose, shown},
    visit::{Fields, page_with},
};

const PAGE: usize = 50;
/// Of one cell.
const MAX_FOLDED: usize = 200;

/// The rules, as far as the viewer may see them.
///
/// A grant belongs to no tenant, and its names and values may be any tenant's. So somebody who is
/// confined to one sees only the grants that cover themselves, or a known caller of that tenant.
pub(super) struct Access<'a> {
    pub(super) viewer: &'a Viewer<'a>,
    pub(super) review: &'a Review,
    pub(super) grants: Vec<Numbered<'a>>,
    by_permission: BTreeMap<&'a Permission, Vec<Numbered<'a>>>,
    pub(super) known: Vec<Principal>,
    pub(super) is_confined: bool,
    pub(super) suspensions: Arc<SuspensionList>,
}

#[derive(Clone, Copy)]
pub(super) struct Numbered<'a> {
    pub(super) number: usize,
    pub(super) grant: &'a Grant,
}

impl<'a> Access<'a> {
    pub(super) fn new(viewer: &'a Viewer<'a>, suspensions: Arc<SuspensionList>) -> Self {
        let review = &viewer.console.review;
        let mut known = review.known_callers();
        known.retain(|caller| viewer.tenancy.includes(caller.tenant()));
        let is_confined = match viewer.tenancy {
            Tenancy::All => false,
            Tenancy::Without => viewer.console.callers.may_have_tenants(),
            _ => true,
        };
        let mut access = Self {
            viewer,
            review,
            grants: Vec::new(),
            by_permission: BTreeMap::new(),
            known,
            is_confined,
            suspensions,
        };
        for (number, grant) in (1..).zip(review.rules().grants()) {
            if access.may_name(grant.callers()) {
                access.grants.push(Numbered { number, grant });
                for permission in BTreeSet::from_iter(grant.permissions()) {
                    access
                        .by_permission
                        .entry(permission)
                        .or_default()
                        .push(Numbered { number, grant });
                }
            }
        }
        access
    }

    pub(super) fn may_name(&self, callers: &Callers) -> bool {
        !self.is_confined
            || callers.covers(&self.viewer.person)
            || self.known.iter().any(|caller| callers.covers(caller))
    }

    pub(super) fn giving(&self, permission: &Permission) -> &[Numbered<'a>] {
        self.by_permission.get(permission).map_or(&[], Vec::as_slice)
    }

    /// Whether the search box is empty, or one of `texts` has what is in it.
    pub(super) fn is_sought(&self, texts: &[&str]) -> bool {
        let sought = self.viewer.visit.query.get("q").unwrap_or_default().trim().to_lowercase();
        texts.iter().any(|text| text.to_lowercase().contains(&sought))
    }

    pub(super) fn search_box(&self, view: &str, label: &str) -> Markup {
        let query = &self.viewer.visit.query;
        html! {
            form.search role="search" action=(self.viewer.link("access")) {
                input type="hidden" name="view" value=(view);
                @if let Some(name) = query.get("in") { input type="hidden" name="in" value=(name); }
                input type="search" name="q" value=[query.get("q")] aria-label=(label) placeholder=(label);
                button { "Search" }
            }
        }
    }

    /// The page of `all` that is asked for, and links to the others.
    pub(super) fn paged<'t, T>(&self, all: &'t [T]) -> (&'t [T], Markup) {
        let query = &self.viewer.visit.query;
        let last = all.len().div_ceil(PAGE).max(1);
        let number =
            query.get("page").and_then(|text| text.parse().ok()).unwrap_or(1).clamp(1, last);
        let range = (number - 1) * PAGE..all.len().min(number * PAGE);
        let link = |number: usize| {
            self.viewer.link(&query.with("page", &number.to_string()).after("access"))
        };
        let links = html! {
            @if last > 1 {
                nav.pages aria-label="More rows" {
                    span.quiet { (range.start + 1) "–" (range.end) " of " (all.len()) }
                    @if number > 1 { a.button href=(link(number - 1)) rel="prev" { "Previous" } }
                    @if number < last { a.button href=(link(number + 1)) rel="next" { "Next" } }
                }
            }
        };
        (&all[range], links)
    }

    /// A link to what these callers may do.
    pub(super) fn callers(&self, callers: &Callers) -> Markup {
        let mut fields = Fields::default().with("issuer", callers.issuer());
        let mut parts = Vec::new();
        for (kind, name) in
            [("subject", callers.subject()), ("group", callers.group()), ("scope", callers.scope())]
        {
            if let Some(name) = name {
                fields = fields.with(kind, name);
                parts.push((kind, name));
            }
        }
        html! {
            a.who href=(self.viewer.link(&fields.after("access"))) {
                @if parts.is_empty() { span.quiet { "all of " } (shown(callers.issuer())) } @else { span.quiet { (shown(callers.issuer())) } }
                @for (kind, name) in parts { span.quiet { " " (kind) " " } (shown(name)) }
            }
        }
    }

    pub(super) fn tool(&self, name: &str) -> Markup {
        html! { a.tool href=(self.viewer.link(&page_with("access", "tool", name))) { (name) } }
    }
}

pub(crate) fn conditions(grant: &Grant) -> Markup {
    html! { span.quiet[grant.conditions().is_empty()] { (prose(&conditions_in_words(grant.conditions()))) } }
}

pub(crate) fn demand(grant: &Grant) -> Markup {
    match grant.approval().map(Approval::permission) {
        None => html! { span.badge.good { "runs at once" } },
        Some(None) => html! { span.badge.held { "caller confirms" } },
        Some(Some(permission)) => {
            html! { span.badge.held { "needs approval" } " " code { (permission) } }
        }
    }
}

/// The first `most` of them, with the rest folded away.
pub(super) fn some_of(mut all: impl ExactSizeIterator<Item = Markup>, most: usize) -> Markup {
    let more = all.len().saturating_sub(most);
    html! {
        ul.inline { @for one in all.by_ref().take(most) { li { (one) } } }
        @if more > 0 {
            details {
                summary.quiet { "and " (more) " more" }
                ul.inline {
                    @for one in all.take(MAX_FOLDED) { li { (one) } }
                    @if more > MAX_FOLDED { li.quiet { "and " (more - MAX_FOLDED) " that " code { "platform access" } " prints" } }
                }
            }
        }
    }
}
