//! The part of the catalogue that one caller is shown.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use sha2::{Digest, Sha256};

use super::{
    View,
    rules::{Narrowing, narrowed_parts},
};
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

type Likeness<'a> = (Vec<usize>, Vec<&'a [u8; 32]>);

impl Listed {
    fn narrowed(&self, narrowing: &Narrowing) -> Bytes {
        as_listed([&narrowing.apply(&self.entry.definition)])
    }

    /// Tools that have the same one are lengthened alike by `narrowing`. `None` if that cannot be told.
    fn likeness(&self, narrowing: &Narrowing) -> Option<Likeness<'_>> {
        let shapes = self.shapes.get_or_init(|| {
            let parts = narrowed_parts(self.entry.definition.input_schema());
            parts.map(|(name, part)| (name.clone(), Sha256::digest(part).into())).collect()
        });
        let own = narrowing.parameters().map(|name| shapes.get(name));
        Some((narrowing.identity(), own.collect::<Option<_>>()?))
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
        let mut growths = HashMap::new();
        let mut total = as_listed(self.substitutes).len();
        for (tool, view) in self.catalogue.tools.iter().zip(&self.views) {
            let whole = tool.bytes.len();
            total += match view {
                View::Hidden => 0,
                View::Whole => whole,
                View::Narrowed(narrowing) => {
                    let measure = || tool.narrowed(narrowing).len() as isize - whole as isize;
                    whole.saturating_add_signed(match tool.likeness(narrowing) {
                        Some(likeness) => *growths.entry(likeness).or_insert_with(measure),
                        None => measure(),
                    })
                }
            };
        }
        total
    }

    /// All runs in one piece that other callers share, if no tool is narrowed and there is room to keep it.
    pub(crate) fn joined(&self, listed_bytes: usize) -> Option<Bytes> {
        if !self.substitutes.is_empty() {
            return None;
        }
        let mut members = vec![0; self.views.len().div_ceil(8)];
        for (place, view) in self.views.iter().enumerate() {
            match view {
                View::Hidden => {}
                View::Whole => members[place / 8] |= 1 << (place % 8),
                View::Narrowed(_) => return None,
            }
        }
        if listed_bytes == self.catalogue.listing.len() {
            return Some(self.catalogue.listing.clone());
        }
        self.catalogue.joined.get_or_join(members, listed_bytes, || {
            let mut position = 0;
            Vec::from_iter(std::iter::from_fn(|| self.next_run(&mut position))).concat().into()
        })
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
