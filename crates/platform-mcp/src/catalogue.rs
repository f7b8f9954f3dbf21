use std::{collections::HashMap, sync::Arc, time::Duration};

use jsonschema::Validator;
use platform_permissions::Permission;

use crate::{ToolDefinition, ToolName, tool::Handler};

/// The exposed tools, frozen. Cheap to clone.
///
/// Tools that are not exposed are dropped when startup has checked them, so nothing here can reach
/// one. Nothing can be added, removed or run through it either.
#[derive(Clone, Default)]
pub struct ToolCatalogue(Arc<Frozen>);

#[derive(Default)]
struct Frozen {
    /// Sorted by name, each with the index of its permission.
    entries: Vec<(Entry, usize)>,
    by_name: HashMap<ToolName, usize>,
    /// Each once, so that a listing asks about a permission once and not for every tool.
    permissions: Vec<Permission>,
}

pub(crate) struct Entry {
    pub(crate) definition: ToolDefinition,
    /// The definition as JSON, ready for `tools/list`.
    pub(crate) listing: Box<str>,
    pub(crate) has_header_parameters: bool,
    pub(crate) input: Validator,
    pub(crate) output: Option<Validator>,
    pub(crate) handler: Handler,
    pub(crate) timeout: Option<Duration>,
    pub(crate) records_intent: bool,
}

impl ToolCatalogue {
    /// The exposed tool of this name.
    pub fn get(&self, name: &str) -> Option<&ToolDefinition> {
        self.entry(name).map(|entry| &entry.definition)
    }

    /// The exposed tools, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.0.entries.iter().map(|(entry, _)| &entry.definition)
    }

    /// How many tools are exposed.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    /// The text of a lock file for these tools. It is the same on every run and machine.
    pub fn to_lock(&self) -> String {
        crate::lock::write(self)
    }

    pub(crate) fn freeze(mut exposed: Vec<Entry>) -> Self {
        exposed.sort_by(|a, b| a.definition.name().cmp(b.definition.name()));
        let (mut frozen, mut indices) = (Frozen::default(), HashMap::new());
        for entry in exposed {
            let permission =
                *indices.entry(entry.definition.permission().clone()).or_insert_with(|| {
                    frozen.permissions.push(entry.definition.permission().clone());
                    frozen.permissions.len() - 1
                });
            frozen.by_name.insert(entry.definition.name().clone(), frozen.entries.len());
            frozen.entries.push((entry, permission));
        }
        Self(Arc::new(frozen))
    }

    pub(crate) fn entry(&self, name: &str) -> Option<&Entry> {
        self.0.by_name.get(name).map(|index| &self.0.entries[*index].0)
    }

    pub(crate) fn permissions(&self) -> &[Permission] {
        &self.0.permissions
    }

    /// The tools of a caller who holds those of [`permissions`](Self::permissions) that are true.
    pub(crate) fn entries_for(&self, held: Vec<bool>) -> impl Iterator<Item = &Entry> {
        self.0
            .entries
            .iter()
            .filter(move |(_, permission)| held[*permission])
            .map(|(entry, _)| entry)
    }
}

impl std::fmt::Debug for ToolCatalogue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.iter().map(ToolDefinition::name)).finish()
    }
}
