use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use serde_json::{Map, Value};

use super::{Entry, joined::JoinedListings};
use crate::{ToolDefinition, ToolKind, ToolName};

/// The exposed tools, resources and prompts, frozen. Cheap to clone.
///
/// Tools that are not exposed are dropped when startup has checked them, so nothing here can reach
/// one. Nothing can be added, removed or run through it either.
#[derive(Clone, Default)]
pub struct ToolCatalogue(pub(crate) Arc<Frozen>);

#[derive(Default)]
pub(crate) struct Frozen {
    /// Sorted by name.
    pub(crate) tools: Vec<Listed>,
    by_name: HashMap<ToolName, usize>,
    /// How many different permissions the tools need.
    permission_count: usize,
    /// Every definition as JSON after a comma, in order. All replies to `tools/list` share it.
    pub(crate) listing: Bytes,
    /// Parts of that which callers have asked for, each in one piece.
    pub(crate) joined: JoinedListings,
    /// Resources and prompts, by qualified name.
    others: BTreeMap<String, Arc<Entry>>,
    /// Resources, by their URI or template as it is written.
    by_uri: HashMap<String, Arc<Entry>>,
    /// Those with no variable, by their percent-decoded URI.
    fixed: HashMap<Vec<u8>, Arc<Entry>>,
    /// The resources whose URI has variables. No URI belongs to two of them.
    templates: Vec<Arc<Entry>>,
    kinds: Vec<ToolKind>,
}

pub(crate) struct Listed {
    pub(crate) entry: Arc<Entry>,
    /// The number of its permission, so that a listing asks about each once and not for every tool.
    pub(crate) permission: usize,
    /// Whether it needs an attribute of its caller. It is here so that a listing need not load the entry.
    pub(crate) needs_attributes: bool,
    /// Its place in `listing`.
    pub(crate) bytes: Range<usize>,
    /// For each parameter, a digest of all in its schema that bears on narrowing it. The first listing that needs it fills it.
    pub(crate) shapes: OnceLock<HashMap<String, [u8; 32]>>,
}

impl ToolCatalogue {
    /// The exposed tool of this name, or the resource or prompt of this [qualified name](ToolKind).
    pub fn get(&self, name: &str) -> Option<&ToolDefinition> {
        self.named(name).map(|entry| &entry.definition)
    }

    /// All that is exposed: the tools, and then the prompts and resources, sorted by qualified name.
    pub fn all(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.entries().map(|entry| &entry.definition)
    }

    /// The exposed tools, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &ToolDefinition> {
        self.0.tools.iter().map(|tool| &tool.entry.definition)
    }

    /// How many tools are exposed.
    pub fn len(&self) -> usize {
        self.0.tools.len()
    }

    /// Whether none is.
    pub fn is_empty(&self) -> bool {
        self.0.tools.is_empty()
    }

    pub(crate) fn freeze(mut exposed: Vec<Arc<Entry>>) -> Self {
        exposed.sort_by(|a, b| a.definition.name().cmp(b.definition.name()));
        let mut frozen = Frozen::default();
        let mut places = HashMap::new();
        let mut listing = Vec::new();
        for entry in exposed {
            if !frozen.kinds.contains(&entry.definition.kind()) {
                frozen.kinds.push(entry.definition.kind());
            }
            if entry.definition.kind() != ToolKind::Tool {
                frozen.add_other(entry);
                continue;
            }
            let next = places.len();
            let permission = *places.entry(entry.definition.permission().clone()).or_insert(next);
            let start = listing.len();
            list(&entry.definition, &mut listing);
            frozen.by_name.insert(entry.definition.name().clone(), frozen.tools.len());
            frozen.tools.push(Listed {
                needs_attributes: !entry.attributes.is_empty(),
                entry,
                permission,
                bytes: start..listing.len(),
                shapes: OnceLock::new(),
            });
        }
        frozen.listing = listing.into();
        frozen.permission_count = places.len();
        Self(Arc::new(frozen))
    }

    /// Only a tool.
    pub(crate) fn entry(&self, name: &str) -> Option<&Arc<Entry>> {
        self.0.by_name.get(name).map(|index| &self.0.tools[*index].entry)
    }

    /// The tool that shows what a held call of this qualified name would act on.
    pub(crate) fn preview_of(&self, qualified: &str) -> Option<&Arc<Entry>> {
        self.entry(self.named(qualified)?.preview.as_ref()?)
    }

    /// Of any kind, by its qualified name.
    pub(crate) fn named(&self, qualified: &str) -> Option<&Arc<Entry>> {
        self.entry(qualified).or_else(|| self.0.others.get(qualified))
    }

    /// The resource whose URI or template is written like this.
    pub(crate) fn written_as(&self, uri: &str) -> Option<&Arc<Entry>> {
        self.0.by_uri.get(uri)
    }

    /// The resource at this URI, with the values of its variables.
    pub(crate) fn at(&self, uri: &str) -> Option<(&Arc<Entry>, Map<String, Value>)> {
        let exact = self.written_as(uri).filter(|one| !one.definition.is_template());
        // Or an escaped letter would lead past its rules, into a template that it lies within.
        if let Some(fixed) = exact.or_else(|| self.0.fixed.get(&decoded(uri))) {
            return Some((fixed, Map::new()));
        }
        self.0.templates.iter().find_map(|one| Some((one, one.uri.as_ref()?.arguments_in(uri)?)))
    }

    pub(crate) fn offers(&self, kind: ToolKind) -> bool {
        self.0.kinds.contains(&kind)
    }

    /// Whether any has arguments that a client could have completed.
    pub(crate) fn completes(&self) -> bool {
        self.offers(ToolKind::Prompt) || !self.0.templates.is_empty()
    }

    /// Of every kind.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.tools.iter().map(|tool| &*tool.entry).chain(self.others())
    }

    /// The resources and prompts.
    pub(crate) fn others(&self) -> impl Iterator<Item = &Entry> {
        self.0.others.values().map(|entry| &**entry)
    }

    pub(crate) fn permission_count(&self) -> usize {
        self.0.permission_count
    }
}

impl Frozen {
    fn add_other(&mut self, entry: Arc<Entry>) {
        if let Some(uri) = entry.definition.uri() {
            self.by_uri.insert(uri.to_owned(), entry.clone());
            if !entry.definition.is_template() {
                self.fixed.insert(decoded(uri), entry.clone());
            }
        }
        if entry.definition.is_template() {
            self.templates.push(entry.clone());
        }
        self.others.insert(entry.definition.qualified_name().to_owned(), entry);
    }
}

/// Appends a comma and the definition.
pub(crate) fn list(definition: &ToolDefinition, listing: &mut Vec<u8>) {
    listing.push(b',');
    serde_json::to_writer(listing, definition).expect("a definition is plain JSON");
}

impl std::fmt::Debug for ToolCatalogue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.all().map(ToolDefinition::qualified_name)).finish()
    }
}

fn decoded(uri: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(uri).collect()
}
