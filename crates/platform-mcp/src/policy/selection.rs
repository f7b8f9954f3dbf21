//! The part of the catalogue that one caller is shown.

use std::sync::Arc;

use bytes::Bytes;

use super::{View, rules::Narrowing};
use crate::{
    ToolCatalogue, ToolDefinition,
    catalogue::{Frozen, Listed, frozen::list, search::OFFERED},
};

/// The tools of one caller.
#[derive(Clone)]
pub(crate) struct Selection {
    catalogue: Arc<Frozen>,
    /// For each of the catalogue's tools.
    views: Vec<View>,
    /// Those that are listed in place of the catalogue's.
    substitutes: &'static [ToolDefinition],
}

impl ToolCatalogue {
    /// `views` has one for each tool, in order.
    pub(crate) fn select(&self, views: Vec<View>) -> Selection {
        Selection { catalogue: self.0.clone(), views, substitutes: &[] }
    }
}

impl Listed {
    fn narrowed(&self, narrowing: &Narrowing) -> Bytes {
        as_listed([&narrowing.apply(&self.entry.definition)])
    }
}

fn as_listed<'a>(definitions: impl IntoIterator<Item = &'a ToolDefinition>) -> Bytes {
    let mut bytes = Vec::new();
    for definition in definitions {
        list(definition, &mut bytes);
    }
    bytes.into()
}

impl Selection {
    /// What a view with `search` lists.
    pub(crate) fn of_search() -> Self {
        Self { catalogue: Arc::default(), views: Vec::new(), substitutes: &*OFFERED }
    }

    /// Those in the catalogue of the tools that are shown.
    pub(crate) fn places(&self) -> Vec<usize> {
        (0..self.views.len()).filter(|place| !matches!(self.views[*place], View::Hidden)).collect()
    }

    pub(crate) fn definition(&self, place: usize) -> Option<ToolDefinition> {
        self.views[place].of(&self.catalogue.tools[place].entry.definition)
    }

    pub(crate) fn definitions(&self) -> impl Iterator<Item = ToolDefinition> {
        (0..self.views.len())
            .filter_map(|place| self.definition(place))
            .chain(self.substitutes.iter().cloned())
    }

    /// The length of all [runs](Self::next_run) together.
    pub(crate) fn listed_bytes(&self) -> usize {
        let each = self.catalogue.tools.iter().zip(&self.views).map(|(tool, view)| match view {
            View::Hidden => 0,
            View::Whole => tool.bytes.len(),
            View::Narrowed(narrowing) => tool.narrowed(narrowing).len(),
        });
        each.sum::<usize>() + as_listed(self.substitutes).len()
    }

    /// The JSON of the next narrowed tool, or of the next whole ones that stand side by side, each
    /// after a comma. `position` begins at 0, and is moved past them.
    pub(crate) fn next_run(&self, position: &mut usize) -> Option<Bytes> {
        if let Some(substitute) = self.substitutes.get(*position) {
            *position += 1;
            return Some(as_listed([substitute]));
        }
        let tools = &self.catalogue.tools;
        let first = *position
            + self.views.get(*position..)?.iter().position(|view| !matches!(view, View::Hidden))?;
        if let View::Narrowed(narrowing) = &self.views[first] {
            *position = first + 1;
            return Some(tools[first].narrowed(narrowing));
        }
        *position = first
            + self.views[first..].iter().take_while(|view| matches!(view, View::Whole)).count();
        Some(self.catalogue.listing.slice(tools[first].bytes.start..tools[*position - 1].bytes.end))
    }
}
