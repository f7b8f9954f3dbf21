//! The part of the catalogue that one caller is shown.

use std::sync::Arc;

use bytes::Bytes;

use super::{View, rules::Narrowing};
use crate::{
    ToolCatalogue, ToolDefinition,
    catalogue::{Frozen, Listed, frozen::list},
};

/// The tools of one caller.
#[derive(Clone)]
pub(crate) struct Selection {
    catalogue: Arc<Frozen>,
    /// For each of the catalogue's tools.
    views: Vec<View>,
}

impl ToolCatalogue {
    /// `views` has one for each tool, in order.
    pub(crate) fn select(&self, views: Vec<View>) -> Selection {
        Selection { catalogue: self.0.clone(), views }
    }
}

impl Listed {
    fn narrowed(&self, narrowing: &Narrowing) -> Bytes {
        let mut bytes = Vec::new();
        list(&narrowing.apply(&self.entry.definition), &mut bytes);
        bytes.into()
    }
}

impl Selection {
    pub(crate) fn definitions(&self) -> impl Iterator<Item = ToolDefinition> {
        let each = self.catalogue.tools.iter().zip(&self.views);
        each.filter_map(|(tool, view)| view.of(&tool.entry.definition))
    }

    /// The length of all [runs](Self::next_run) together.
    pub(crate) fn listed_bytes(&self) -> usize {
        let each = self.catalogue.tools.iter().zip(&self.views).map(|(tool, view)| match view {
            View::Hidden => 0,
            View::Whole => tool.bytes.len(),
            View::Narrowed(narrowing) => tool.narrowed(narrowing).len(),
        });
        each.sum()
    }

    /// The JSON of the next narrowed tool, or of the next whole ones that stand side by side, each
    /// after a comma. `position` begins at 0, and is moved past them.
    pub(crate) fn next_run(&self, position: &mut usize) -> Option<Bytes> {
        let tools = &self.catalogue.tools;
        let first = *position
            + self.views[*position..].iter().position(|view| !matches!(view, View::Hidden))?;
        if let View::Narrowed(narrowing) = &self.views[first] {
            *position = first + 1;
            return Some(tools[first].narrowed(narrowing));
        }
        *position = first
            + self.views[first..].iter().take_while(|view| matches!(view, View::Whole)).count();
        Some(self.catalogue.listing.slice(tools[first].bytes.start..tools[*position - 1].bytes.end))
    }
}
