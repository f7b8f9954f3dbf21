//! Enters items into their scopes, also those inside function bodies.

use proc_macro2::{Delimiter, Span, TokenTree};
use syn::{
    ForeignItem, Ident, Item, ItemMod, Macro, UseTree, ext::IdentExt, spanned::Spanned, visit,
};

use super::{
    Binding, Definition, Namespace, Position, ROOT, Reader, Scope, Target, Visibility,
    bodies::Bodies,
};
use crate::{
    api::{attributes, name::Name, tokens::is_called},
    finding::Finding,
};

impl Reader<'_, '_> {
    pub(super) fn items<'i>(&mut self, items: impl IntoIterator<Item = &'i Item>, at: &Position) {
        for item in items {
            let at = &Position {
                is_api: at.is_api && !attributes::is_test_only(attributes::of_item(item)),
                ..at.clone()
            };
            match item {
                Item::Mod(module) => self.module(module, item, at),
                Item::Macro(item) if is_called(&item.mac, "include") => {
                    self.read_include(&item.mac, true, at)
                }
                Item::Macro(item)
                    if is_called(&item.mac, "cfg_if")
                        && self.subject.crates.contains_key("cfg_if") =>
                {
                    self.branches(&item.mac, at)
                }
                _ => {
                    if at.is_api {
                        self.item(item, at);
                    }
                    visit::visit_item(&mut Bodies { reader: self, at: at.clone() }, item);
                }
            }
        }
    }

    /// Any branch of `cfg_if!` may be the one that is built.
    fn branches(&mut self, invocation: &Macro, at: &Position) {
        for token in invocation.tokens.clone() {
            let TokenTree::Group(group) = token else { continue };
            match (group.delimiter(), syn::parse2::<syn::File>(group.stream())) {
                (Delimiter::Brace, Ok(branch)) => {
                    self.items(&branch.items, &Position { conditional: true, ..at.clone() })
                }
                (Delimiter::Brace, Err(error)) => self.unknown_syntax(error.span(), at),
                _ => {}
            }
        }
    }

    fn module(&mut self, module: &ItemMod, item: &Item, at: &Position) {
        let scope = self.open_scope(at, false);
        if at.is_api {
            let declaration = Item::Mod(ItemMod {
                content: None,
                attrs: module.attrs.clone(),
                vis: module.vis.clone(),
                ident: module.ident.clone(),
                ..*module
            });
            self.tree.scopes[scope].declaration =
                Some(self.define(declaration, module.ident.to_string(), false, at));
            self.bind(&module.ident, Target::Module(scope), &module.vis, item, at);
        }
        self.read_module(module, &Position { scope, conditional: false, ..at.clone() });
    }

    fn item(&mut self, item: &Item, at: &Position) {
        let (name, written, namespace) = match item {
            Item::Const(item) => (&item.ident, &item.vis, Namespace::Value),
            Item::Static(item) => (&item.ident, &item.vis, Namespace::Value),
            Item::Fn(item) => (&item.sig.ident, &item.vis, Namespace::Value),
            Item::Struct(item) => (&item.ident, &item.vis, Namespace::Type),
            Item::Enum(item) => (&item.ident, &item.vis, Namespace::Type),
            Item::Union(item) => (&item.ident, &item.vis, Namespace::Type),
            Item::Trait(item) => (&item.ident, &item.vis, Namespace::Type),
            Item::Type(item) => (&item.ident, &item.vis, Namespace::Type),
            Item::Use(import) => {
                let prefix = Name { global: import.leading_colon.is_some(), segments: Vec::new() };
                return self.import(&import.tree, prefix, &import.vis, item, at);
            }
            Item::ExternCrate(declared) => {
                let name = declared.rename.as_ref().map_or(&declared.ident, |(_, name)| name);
                self.define(item.clone(), declared.ident.to_string(), false, at);
                return self.bind(
                    name,
                    Target::ExternCrate(declared.ident.unraw().to_string()),
                    &declared.vis,
                    item,
                    at,
                );
            }
            Item::ForeignMod(block) => {
                return block.items.iter().for_each(|foreign| self.foreign(foreign, item, at));
            }
            Item::Impl(_) => {
                self.define(item.clone(), "impl".to_owned(), false, at);
                return;
            }
            Item::Macro(written) => {
                self.tree.scopes[at.scope].has_macros |= written.ident.is_none();
                let name = written.ident.as_ref().map(ToString::to_string).unwrap_or_default();
                let index = self.define(item.clone(), name, false, at);
                let Some(name) = &written.ident else { return };
                let target = Target::Definition(index, Namespace::Macro);
                if !attributes::has(&written.attrs, "macro_export") {
                    return self.bind(name, target, &syn::Visibility::Inherited, item, at);
                }
                let public = syn::Visibility::Public(Default::default());
                self.bind(
                    name,
                    target.clone(),
                    &public,
                    item,
                    &Position { scope: ROOT, ..at.clone() },
                );
                return self.bind(name, target, &public, item, at);
            }
            _ => return self.unknown_syntax(item.span(), at),
        };
        let index = self.define(
            item.clone(),
            name.unraw().to_string(),
            matches!(written, syn::Visibility::Public(_)),
            at,
        );
        self.bind(name, Target::Definition(index, namespace), written, item, at);
    }

    /// An item of an `extern` block is entered as the ordinary item with the same signature.
    fn foreign(&mut self, foreign: &ForeignItem, block: &Item, at: &Position) {
        let ordinary = match foreign {
            ForeignItem::Fn(syn::ForeignItemFn { attrs, vis, sig, .. }) => {
                let syn::Signature { ident, generics, inputs, output, .. } = sig;
                syn::parse_quote!(#(#attrs)* #vis fn #ident #generics(#inputs) #output {})
            }
            ForeignItem::Static(syn::ForeignItemStatic { attrs, vis, ident, ty, .. }) => {
                syn::parse_quote!(#(#attrs)* #vis static #ident: #ty = ();)
            }
            _ => return self.unknown_syntax(block.span(), at),
        };
        self.items([&ordinary], at);
    }

    fn import(
        &mut self,
        tree: &UseTree,
        mut path: Name,
        written: &syn::Visibility,
        item: &Item,
        at: &Position,
    ) {
        let (source, alias) = match tree {
            UseTree::Path(step) => {
                path.segments.push(step.ident.unraw().to_string());
                return self.import(&step.tree, path, written, item, at);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.import(tree, path.clone(), written, item, at));
            }
            UseTree::Glob(glob) => {
                let binding = self.binding(Target::Import(path), written, item, glob.span(), at);
                return self.tree.scopes[at.scope].globs.push(binding);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.unraw().to_string())),
        };
        if source != "self" || path.segments.is_empty() {
            path.segments.push(source.unraw().to_string());
        }
        let name = alias.or(path.segments.last().cloned()).unwrap_or_default();
        let binding = self.binding(Target::Import(path), written, item, source.span(), at);
        self.tree.scopes[at.scope].names.entry(name).or_default().push(binding);
    }

    fn bind(
        &mut self,
        name: &Ident,
        target: Target,
        written: &syn::Visibility,
        item: &Item,
        at: &Position,
    ) {
        let binding = self.binding(target, written, item, name.span(), at);
        self.tree.scopes[at.scope].names.entry(name.unraw().to_string()).or_default().push(binding);
    }

    fn define(&mut self, item: Item, name: String, is_public: bool, at: &Position) -> usize {
        self.tree.definitions.push(Definition {
            item,
            name,
            is_public,
            scope: at.scope,
            file: at.file.clone(),
        });
        self.tree.definitions.len() - 1
    }

    pub(super) fn open_scope(&mut self, at: &Position, is_block: bool) -> usize {
        self.tree.scopes.push(Scope { parent: Some(at.scope), is_block, ..Scope::default() });
        self.tree.scopes.len() - 1
    }

    fn unknown_syntax(&mut self, span: Span, at: &Position) {
        self.subject.report(
            Finding::refusal(
                "this item has syntax that the check does not know",
                "write it in stable Rust",
            ),
            &at.file,
            span,
        );
    }

    fn binding(
        &self,
        target: Target,
        written: &syn::Visibility,
        item: &Item,
        span: Span,
        at: &Position,
    ) -> Binding {
        let conditional = at.conditional || attributes::has(attributes::of_item(item), "cfg");
        let visibility = match written {
            syn::Visibility::Public(_) => Visibility::Public,
            syn::Visibility::Inherited => Visibility::Within(at.scope),
            // It can only name a module around this one: from the root, or from here.
            syn::Visibility::Restricted(restricted) => {
                let (steps, around) = (
                    Name::from(&*restricted.path).segments,
                    Vec::from_iter(self.tree.modules_around(at.scope)),
                );
                let within = match steps[0].as_str() {
                    "crate" => around.iter().rev().nth(steps.len() - 1),
                    _ => around.get(steps.iter().filter(|step| *step == "super").count()),
                };
                Visibility::Within(within.copied().unwrap_or(ROOT))
            }
        };
        Binding { target, visibility, conditional, file: at.file.clone(), span }
    }
}
