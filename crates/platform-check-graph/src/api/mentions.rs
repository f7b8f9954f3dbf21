//! The things that a signature names, with type aliases seen through.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{
    Expr, GenericParam, Generics, Item, Path, Type, TypeParamBound,
    ext::IdentExt,
    spanned::Spanned,
    visit::{self, Visit},
};

use super::{
    name::Name,
    resolve::{Guess, Meaning, Resolver, Want},
    tree::{Namespace, Tree},
};

pub(super) const PROJECTION: &str = "a projection through a private type or trait";

#[derive(Clone)]
pub(super) struct Mention {
    /// `Err` says what is not understood.
    pub(super) meaning: Result<Meaning, &'static str>,
    pub(super) written: String,
    pub(super) span: Span,
}

pub(super) struct Mentions<'r, 't> {
    resolver: &'r mut Resolver<'t>,
    tree: &'t Tree,
    scope: usize,
    parameters: Vec<String>,
    aliases: Vec<usize>,
    /// For finding what is surely named: an alias's default may be overridden.
    pub(super) skips_defaults: bool,
    pub(super) found: Vec<Mention>,
}

impl<'r, 't> Mentions<'r, 't> {
    pub(super) fn new(resolver: &'r mut Resolver<'t>, tree: &'t Tree, scope: usize) -> Self {
        Self {
            resolver,
            tree,
            scope,
            parameters: vec!["Self".to_owned()],
            aliases: Vec::new(),
            skips_defaults: false,
            found: Vec::new(),
        }
    }

    /// Generic parameters hide whatever else has their names.
    pub(super) fn declare(&mut self, generics: &Generics) {
        self.parameters.extend(generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(parameter.ident.unraw().to_string()),
            GenericParam::Const(parameter) => Some(parameter.ident.unraw().to_string()),
            GenericParam::Lifetime(_) => None,
        }));
    }

    fn not_understood(&mut self, what: &'static str, node: &impl ToTokens) {
        self.found.push(Mention {
            meaning: Err(what),
            written: node.to_token_stream().to_string(),
            span: node.span(),
        });
    }

    fn path(&mut self, path: &Path, namespace: Namespace) {
        let name = Name::from(path);
        if name.global
            || name.segments.first().is_some_and(|first| !self.parameters.contains(first))
        {
            let mut meanings =
                self.resolver.path(self.scope, &name, Want::new(namespace, Guess::All));
            // A constant as a generic argument parses as a type.
            if meanings.is_empty() {
                meanings = self.resolver.any(self.scope, &name, Guess::All);
            }
            if meanings.is_empty() {
                self.not_understood("a name that resolves to nothing", path);
            }
            let written = name.segments.join("::");
            meanings.into_iter().for_each(|meaning| self.mention(meaning, &written, path.span()));
        }
        path.segments.iter().for_each(|segment| self.visit_path_arguments(&segment.arguments));
    }

    fn mention(&mut self, meaning: Meaning, written: &str, span: Span) {
        let tree = self.tree;
        let (Meaning::Definition(index), Some(Item::Type(alias))) =
            (&meaning, definition(tree, &meaning))
        else {
            return self.found.push(Mention {
                meaning: Ok(meaning),
                written: written.to_owned(),
                span,
            });
        };
        if !self.aliases.contains(index) {
            let mut inner = Mentions::new(self.resolver, tree, tree.definitions[*index].scope);
            inner.aliases = self.aliases.iter().copied().chain([*index]).collect();
            inner.skips_defaults = self.skips_defaults;
            if self.skips_defaults {
                inner.declare(&alias.generics);
            } else {
                inner.visit_generics(&alias.generics);
            }
            inner.visit_type(&alias.ty);
            let through = inner.found.into_iter().map(|found| Mention {
                written: format!("{written} = {}", found.written),
                span,
                ..found
            });
            self.found.extend(through);
        }
    }

    /// `<T as Trait>::Name`: the path holds the trait, and the rest is an associated item.
    fn qualified(&mut self, qself: &Option<syn::QSelf>, path: &Path, namespace: Namespace) {
        let Some(qself) = qself else { return self.path(path, namespace) };
        let before = self.found.len();
        self.visit_type(&qself.ty);
        if qself.position > 0 {
            self.path(path, Namespace::Type);
        } else {
            path.segments.iter().for_each(|segment| self.visit_path_arguments(&segment.arguments));
        }
        // The impl that answers it is not public, so it is not looked at, and could hold anything.
        let is_private = |found: &Mention| matches!(found.meaning, Ok(Meaning::Definition(index)) if !self.tree.definitions[index].is_public);
        if self.found[before..].iter().any(is_private) {
            self.not_understood(PROJECTION, path);
        }
    }
}

fn definition<'t>(tree: &'t Tree, meaning: &Meaning) -> Option<&'t Item> {
    if let Meaning::Definition(index) = meaning {
        Some(&tree.definitions[*index].item)
    } else {
        None
    }
}

impl<'ast> Visit<'ast> for Mentions<'_, '_> {
    fn visit_generics(&mut self, generics: &'ast Generics) {
        self.declare(generics);
        visit::visit_generics(self, generics);
    }

    fn visit_path(&mut self, path: &'ast Path) {
        self.path(path, Namespace::Type);
    }

    fn visit_type(&mut self, written: &'ast Type) {
        match written {
            Type::Path(path) => self.qualified(&path.qself, &path.path, Namespace::Type),
            Type::Verbatim(tokens) => self.not_understood("unknown syntax", tokens),
            _ => visit::visit_type(self, written),
        }
    }

    fn visit_expr(&mut self, written: &'ast Expr) {
        match written {
            Expr::Path(path) => self.qualified(&path.qself, &path.path, Namespace::Value),
            Expr::Verbatim(tokens) => self.not_understood("unknown syntax", tokens),
            _ => visit::visit_expr(self, written),
        }
    }

    fn visit_type_param_bound(&mut self, bound: &'ast TypeParamBound) {
        match bound {
            TypeParamBound::Verbatim(tokens) => self.not_understood("unknown syntax", tokens),
            _ => visit::visit_type_param_bound(self, bound),
        }
    }

    fn visit_macro(&mut self, invocation: &'ast syn::Macro) {
        self.not_understood("a macro", &invocation.path);
    }

    fn visit_attribute(&mut self, _: &'ast syn::Attribute) {}

    fn visit_pat(&mut self, _: &'ast syn::Pat) {}
}
