//! Which tools each grant and rule is about, without a look at every tool for each.

use std::collections::{HashMap, HashSet};

use platform_hosting::permissions::{Approval, Grant, Never, Permission};
use platform_mcp::{Review, ToolKind};

use super::remembering;

pub(super) struct Index<'a> {
    /// The qualified names of all that is exposed, in the catalogue's order. The rest has places in it.
    names: Vec<&'a str>,
    by_name: HashMap<&'a str, usize>,
    by_permission: HashMap<&'a Permission, Vec<usize>>,
    /// For each approver's permission, those of the grants whose calls it decides.
    held_for: HashMap<&'a Permission, HashSet<&'a Permission>>,
    /// Likewise, the tools that a flow rule or a budget holds for it.
    stopped_for: HashMap<&'a Permission, Vec<&'a str>>,
}

impl<'a> Index<'a> {
    pub(super) fn of(review: &'a Review) -> Self {
        let mut index = Self {
            names: Vec::new(),
            by_name: HashMap::new(),
            by_permission: HashMap::new(),
            held_for: HashMap::new(),
            stopped_for: HashMap::new(),
        };
        for (place, tool) in review.catalogue().all().enumerate() {
            index.names.push(tool.qualified_name());
            index.by_name.insert(tool.qualified_name(), place);
            index.by_permission.entry(tool.permission()).or_default().push(place);
        }
        let rules = review.rules();
        for grant in rules.grants() {
            if let Some(approver) = grant.approval().and_then(Approval::permission) {
                index.held_for.entry(approver).or_default().extend(grant.permissions());
            }
        }
        for flow in rules.flows() {
            if let Some(approver) = flow.approval().and_then(Approval::permission) {
                let writing = review.tools_along(flow).writing;
                index.stopped_for.entry(approver).or_default().extend(writing);
            }
        }
        for budget in rules.budgets() {
            if let Some(approver) = budget.approval().and_then(Approval::permission) {
                let charged = remembering::charged_to(review, budget);
                index.stopped_for.entry(approver).or_default().extend(charged);
            }
        }
        index
    }

    /// All that is exposed and needs one of `permissions`.
    pub(super) fn tools_of<'p>(
        &self,
        permissions: impl Iterator<Item = &'p Permission>,
    ) -> Vec<&'a str> {
        self.in_order(self.places_of(permissions))
    }

    pub(super) fn tools_under(&self, never: &Never) -> Vec<&'a str> {
        let mut places = self.places_of(never.permissions());
        for &kind in ToolKind::ALL {
            let names = kind.named_by(never);
            places.extend(names.iter().filter_map(|name| self.by_name.get(&*kind.qualify(name))));
        }
        self.in_order(places)
    }

    /// The exposed tools whose held calls the holders of `grant` may approve.
    pub(super) fn approved_by(&self, grant: &Grant) -> Vec<&'a str> {
        if grant.approval().is_some() {
            return Vec::new();
        }
        let held = grant.permissions().filter_map(|own| self.held_for.get(own));
        let mut all = self.tools_of(held.flatten().copied());
        all.extend(grant.permissions().filter_map(|own| self.stopped_for.get(own)).flatten());
        let mut seen = HashSet::new();
        all.retain(|name| seen.insert(*name));
        all
    }

    fn places_of<'p>(&self, permissions: impl Iterator<Item = &'p Permission>) -> Vec<usize> {
        permissions.filter_map(|one| self.by_permission.get(one)).flatten().copied().collect()
    }

    fn in_order(&self, mut places: Vec<usize>) -> Vec<&'a str> {
        places.sort();
        places.dedup();
        places.into_iter().map(|place| self.names[place]).collect()
    }
}
