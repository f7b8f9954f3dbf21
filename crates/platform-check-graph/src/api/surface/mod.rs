//! Everything that a user of the crate can reach, found by following names from its root.

mod items;

use std::{collections::HashSet, path::Path};

use syn::{Item, ItemImpl, visit::Visit};

use super::{
    mentions::{Mention, Mentions, PROJECTION},
    resolve::{Meaning, Resolver},
    subject::{Crate, Subject},
    tree::{Definition, ROOT, Target, Tree, Visibility},
};
use crate::finding::{Finding, Rule};

pub(super) struct Surface<'t, 's, 'w> {
    pub(super) tree: &'t Tree,
    pub(super) resolver: Resolver<'t>,
    pub(super) subject: &'s mut Subject<'w>,
    reached: HashSet<usize>,
    exported: HashSet<usize>,
    pending: Vec<Meaning>,
}

pub(super) fn check(tree: &Tree, subject: &mut Subject<'_>) {
    let crates = subject.crates.clone();
    let (reached, exported, pending) =
        (HashSet::new(), HashSet::new(), vec![Meaning::Module(ROOT)]);
    let mut surface = Surface {
        tree,
        resolver: Resolver::new(tree, &crates),
        subject,
        reached,
        exported,
        pending,
    };
    surface.unexpanded_macros();
    let mut impls = Vec::new();
    for (index, definition) in tree.definitions.iter().enumerate() {
        if let Item::Impl(block) = &definition.item {
            impls.push((index, surface.local_items_in_header(definition, block)));
        }
    }
    while !surface.pending.is_empty() {
        while let Some(meaning) = surface.pending.pop() {
            match meaning {
                Meaning::Module(module) if surface.exported.insert(module) => {
                    surface.exports(module)
                }
                Meaning::Definition(index) if surface.reached.insert(index) => {
                    surface.item(&tree.definitions[index])
                }
                _ => {}
            }
        }
        // An impl can be used once every type and trait of ours in its header can.
        let usable = impls.extract_if(.., |(_, header)| {
            header.iter().all(|meanings| meanings.iter().any(|item| surface.reached.contains(item)))
        });
        surface.pending.extend(usable.map(|(index, _)| Meaning::Definition(index)));
    }
}

impl<'t> Surface<'t, '_, '_> {
    pub(super) fn mentions(
        &mut self,
        scope: usize,
        visit: impl FnOnce(&mut Mentions<'_, 't>),
    ) -> Vec<Mention> {
        let mut mentions = Mentions::new(&mut self.resolver, self.tree, scope);
        visit(&mut mentions);
        mentions.found
    }

    /// For each path in the header that names something of ours, all that it can mean.
    fn local_items_in_header(
        &mut self,
        definition: &Definition,
        block: &ItemImpl,
    ) -> Vec<Vec<usize>> {
        let header = self.mentions(definition.scope, |mentions| {
            mentions.skips_defaults = true;
            mentions.declare(&block.generics);
            mentions.visit_type(&block.self_ty);
            block.trait_.iter().for_each(|(path, _)| mentions.visit_path(path));
        });
        // What a projection stands for is not known, so the impl may be public.
        if header.iter().any(|mention| mention.meaning == Err(PROJECTION)) {
            return Vec::new();
        }
        // A private constant as an argument does not make a type private.
        let is_type = |index: usize| {
            !matches!(self.tree.definitions[index].item, Item::Const(_) | Item::Fn(_))
        };
        let paths = header.chunk_by(|a, b| a.span.start() == b.span.start()).map(|mentions| {
            Vec::from_iter(mentions.iter().filter_map(|mention| match mention.meaning {
                Ok(Meaning::Definition(index)) if is_type(index) => Some(index),
                _ => None,
            }))
        });
        paths.filter(|meanings| !meanings.is_empty()).collect()
    }

    fn exports(&mut self, module: usize) {
        let scope = &self.tree.scopes[module];
        self.pending.extend(scope.declaration.map(Meaning::Definition));
        let named = scope.names.iter().flat_map(|(name, bindings)| {
            bindings.iter().map(move |binding| (name.as_str(), binding))
        });
        for (name, binding) in named.chain(scope.globs.iter().map(|glob| ("*", glob))) {
            if binding.visibility != Visibility::Public {
                continue;
            }
            let written = if let Target::Import(path) = &binding.target {
                path.segments.join("::")
            } else {
                name.to_owned()
            };
            let mut meanings = Vec::from_iter(
                self.resolver.export(module, binding, name == "*").into_iter().map(Ok),
            );
            meanings.extend(meanings.is_empty().then_some(Err("a name that resolves to nothing")));
            for meaning in meanings {
                if let Ok(Meaning::Module(_)) = meaning {
                    self.pending.extend(meaning.clone());
                }
                self.judge(
                    [Mention { meaning, written: written.clone(), span: binding.span }],
                    &format!("pub use {name}"),
                    &binding.file,
                );
            }
        }
    }

    /// Reports what the public `item` may not name, and follows what it names of ours.
    pub(super) fn judge(
        &mut self,
        mentions: impl IntoIterator<Item = Mention>,
        item: &str,
        file: &Path,
    ) {
        for Mention { meaning, written, span } in mentions {
            let own = &self.subject.package.name;
            let finding = match meaning {
                Ok(Meaning::Definition(index)) if self.tree.definitions[index].is_public => {
                    self.pending.push(Meaning::Definition(index));
                    continue;
                }
                Ok(Meaning::Outside(Crate::Sdk(name))) => {
                    let remedy = match ["serde", "schemars"]
                        .iter()
                        .any(|crate_name| written.contains(&format!("::{crate_name}")))
                    {
                        true => {
                            "that is only re-exported by the SDK: depend on its own crate directly, and name it from there"
                        }
                        false => {
                            "use a type of your own and convert in a private module, or make the item private"
                        }
                    };
                    Finding::new(
                        Rule::SdkInApi,
                        format!(
                            "`{item}` of `{own}` names `{written}`, from `{name}`, which is or depends on the SDK"
                        ),
                        remedy,
                    )
                }
                Ok(Meaning::Outside(Crate::Foreign(name))) => {
                    self.subject.names_foreign(name, written, item, file, span);
                    continue;
                }
                Ok(_) => continue,
                Err(what) => Finding::refusal(
                    format!("`{item}` of `{own}` has {what}: `{written}`"),
                    match ["a macro that", "a derive", "an attribute"]
                        .iter()
                        .any(|kind| what.starts_with(kind))
                    {
                        true => {
                            "write the item out, or review the macro and list it under `trusted-macros`"
                        }
                        false => "write the type or item out, and import what it names by name",
                    },
                ),
            };
            self.subject.report(Finding { item: Some(item.to_owned()), ..finding }, file, span);
        }
    }
}

/// What a type's private fields hold, which a derive could expose.
#[derive(Default)]
pub(super) struct Hidden {
    /// Something that the API may not name.
    pub(super) forbidden: bool,
    pub(super) own_types: Vec<Mention>,
}
