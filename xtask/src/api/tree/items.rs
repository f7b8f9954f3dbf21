//! Enters items into their scopes, also those inside function bodies.

use proc_macro2::Span;
use syn::{
    Block, ForeignItem, Ident, Item, ItemMod, Macro, Stmt, UseTree,
    ext::IdentExt,
    spanned::Spanned,
    visit::{self, Visit},
};

use super::{Binding, Definition, Name, Namespace, Position, Reader, Scope, Target, Visibility};
use crate::{api::attributes, finding::Finding};

fn visibility(written: &syn::Visibility) -> Visibility {
    match written {
        syn::Visibility::Public(_) => Visibility::Public,
        syn::Visibility::Restricted(_) => Visibility::Restricted,
        syn::Visibility::Inherited => Visibility::Private,
    }
}

fn is_include(invocation: &Macro) -> bool {
    invocation.path.segments.last().is_some_and(|last| last.ident == "include")
}

impl Reader<'_, '_> {
    pub(super) fn items<'i>(&mut self, items: impl IntoIterator<Item = &'i Item>, at: &Position) {
        for item in items {
            let at = &Position {
                is_api: at.is_api && !attributes::is_test_only(attributes::of_item(item)),
                ..at.clone()
            };
            match item {
                Item::Mod(module) => self.module(module, item, at),
                Item::Macro(item) if is_include(&item.mac) => {
                    self.read_include(&item.mac, true, at)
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
        self.read_module(module, &Position { scope, ..at.clone() });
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
                // So that `pub use name;` finds it.
                return written.ident.iter().for_each(|name| {
                    self.bind(
                        name,
                        Target::Definition(index, Namespace::Any),
                        &syn::Visibility::Inherited,
                        item,
                        at,
                    )
                });
            }
            _ => return self.unknown_syntax(item.span(), at),
        };
        let index = self.define(
            item.clone(),
            name.unraw().to_string(),
            visibility(written) == Visibility::Public,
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
                let binding = binding(Target::Import(path), written, item, glob.span(), at);
                return self.tree.scopes[at.scope].globs.push(binding);
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.unraw().to_string())),
        };
        if source != "self" || path.segments.is_empty() {
            path.segments.push(source.unraw().to_string());
        }
        let name = alias.or(path.segments.last().cloned()).unwrap_or_default();
        let binding = binding(Target::Import(path), written, item, source.span(), at);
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
        let binding = binding(target, written, item, name.span(), at);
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

    fn open_scope(&mut self, at: &Position, is_block: bool) -> usize {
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
}

fn binding(
    target: Target,
    written: &syn::Visibility,
    item: &Item,
    span: Span,
    at: &Position,
) -> Binding {
    let conditional = attributes::has(attributes::of_item(item), "cfg");
    Binding { target, visibility: visibility(written), conditional, file: at.file.clone(), span }
}

/// Looks through bodies and initialisers, where an `impl` counts as it does anywhere.
struct Bodies<'r, 's, 'w> {
    reader: &'r mut Reader<'s, 'w>,
    at: Position,
}

impl<'ast> Visit<'ast> for Bodies<'_, '_, '_> {
    fn visit_block(&mut self, block: &'ast Block) {
        let items = Vec::from_iter(block.stmts.iter().filter_map(|statement| {
            if let Stmt::Item(item) = statement { Some(item) } else { None }
        }));
        let outer = self.at.scope;
        if !items.is_empty() {
            self.at.scope = self.reader.open_scope(&self.at, true);
            self.reader.items(items, &self.at);
        }
        block
            .stmts
            .iter()
            .filter(|statement| !matches!(statement, Stmt::Item(_)))
            .for_each(|statement| self.visit_stmt(statement));
        self.at.scope = outer;
    }

    fn visit_macro(&mut self, invocation: &'ast Macro) {
        if is_include(invocation) {
            self.reader.read_include(invocation, false, &self.at);
        }
    }
}
