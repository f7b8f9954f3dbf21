//! Macros. None is expanded: each is known, trusted, or refused.

use proc_macro2::{Span, TokenStream};
use syn::{Attribute, Item, Macro, spanned::Spanned};

use super::{
    attributes,
    mentions::Mention,
    name::Name,
    resolve::{Guess, Meaning, Want},
    subject::Crate,
    surface::Surface,
    tokens::{has_impl, has_module_or_export, has_word, paths_in},
    tree::{Definition, Namespace, Target},
};

/// These declare statics with the visibility that is written, and nothing else.
const STATICS: [(&str, &str); 3] =
    [("std", "thread_local"), ("tokio", "task_local"), ("lazy_static", "lazy_static")];

/// These expose nothing but what is written in them, so they count as trusted.
const WELL_KNOWN: [(&str, &str); 6] = [
    ("bitflags", "bitflags"),
    ("inventory", "submit"),
    ("static_assertions", "assert_impl_all"),
    ("static_assertions", "assert_not_impl_any"),
    ("static_assertions", "const_assert"),
    ("static_assertions", "const_assert_eq"),
];

impl Surface<'_, '_, '_> {
    /// What matters wherever it stands, since it can add to the API from a private module.
    pub(super) fn unexpanded_macros(&mut self) {
        for definition in &self.tree.definitions {
            match &definition.item {
                Item::Macro(item) if item.ident.is_none() => {
                    self.invocation(&item.mac, &item.attrs, definition)
                }
                Item::Macro(item) if attributes::has(&item.attrs, "macro_export") => {
                    let mut named = self.named_in(item.mac.tokens.clone(), definition.scope);
                    // Its paths are resolved where it is called, so no module of ours hides the SDK.
                    for (path, span) in paths_in(item.mac.tokens.clone()) {
                        let meanings = self.resolver.any(
                            definition.scope,
                            &Name { global: true, ..path.clone() },
                            Guess::None,
                        );
                        named.extend(
                            self.mentioned(meanings, &path, span).into_iter().filter(is_sdk),
                        );
                    }
                    self.judge(named, &format!("{}!", definition.name), &definition.file);
                }
                Item::ExternCrate(item) if attributes::has(&item.attrs, "macro_use") => {
                    let crates = self.subject.crates.get(&definition.name);
                    if crates
                        .is_some_and(|crates| crates.iter().any(|one| matches!(one, Crate::Sdk(_))))
                    {
                        self.refuse(
                            "`#[macro_use]` on the SDK",
                            &definition.name,
                            item.ident.span(),
                            definition,
                        );
                    }
                }
                _ => {}
            }
        }
        // An impl counts even in a body.
        for of in &self.tree.invocations {
            let Item::Macro(item) = &of.item else { continue };
            let tokens = self.with_rules(&item.mac);
            if has_impl(&tokens)
                && self.named_in(tokens, of.scope).iter().any(is_sdk)
                && !self.subject.trusts(&item.mac.path)
            {
                let what = "a macro that writes an `impl` and names the SDK";
                self.refuse(what, &format!("{}!", of.name), item.mac.path.span(), of);
            }
        }
    }

    /// An invocation's arguments, and the rules of each macro of this crate that it could lead to.
    fn with_rules(&self, invocation: &Macro) -> TokenStream {
        let mut rules =
            Vec::from_iter(self.tree.definitions.iter().filter_map(|other| match &other.item {
                Item::Macro(item) if item.ident.is_some() => Some((&other.name, &item.mac.tokens)),
                _ => None,
            }));
        let (called, mut tokens) =
            (Name::from(&invocation.path).segments.pop(), invocation.tokens.clone());
        while let Some(index) = rules
            .iter()
            .position(|(name, _)| called.as_ref() == Some(name) || has_word(&tokens, name))
        {
            tokens.extend(quote::quote!(;).into_iter().chain(rules.swap_remove(index).1.clone()));
        }
        tokens
    }

    /// A macro where items go. Even a trusted one may not be given the SDK, or hold it.
    pub(super) fn invocation(
        &mut self,
        invocation: &Macro,
        written: &[Attribute],
        of: &Definition,
    ) {
        let name = Name::from(&invocation.path).segments.pop().unwrap_or_default();
        if attributes::is_test_only(written) || name == "compile_error" {
            return;
        }
        let (item, span) = (format!("{name}!"), invocation.path.span());
        let is_own = self
            .tree
            .definitions
            .iter()
            .any(|other| matches!(other.item, Item::Macro(_)) && other.name == name);
        let declares_statics = !is_own && self.is_among(&STATICS, &invocation.path, of.scope);
        let is_well_known = !is_own && self.is_among(&WELL_KNOWN, &invocation.path, of.scope);
        if !self.subject.trusts(&invocation.path) && !declares_statics && !is_well_known {
            return self.refuse("a macro that may generate public items", &item, span, of);
        }
        let tokens = self.with_rules(invocation);
        let is_public = has_word(&tokens, "pub") || has_impl(&tokens);
        if declares_statics && !is_public {
            return;
        }
        let mut named = self.named_in(tokens.clone(), of.scope);
        if has_module_or_export(&tokens) && !named.iter().any(is_sdk) {
            self.refuse("a module or re-export inside a macro", &item, span, of);
        }
        named.retain(|mention| {
            declares_statics
                || is_sdk(mention)
                || is_public && matches!(mention.meaning, Ok(Meaning::Definition(_)))
        });
        self.judge(named.into_iter().map(|mention| Mention { span, ..mention }), &item, &of.file);
    }

    /// Whether a path names one of these macros, each given with its package.
    pub(super) fn is_among(
        &mut self,
        known: &[(&str, &str)],
        path: &syn::Path,
        scope: usize,
    ) -> bool {
        let name = Name::from(path);
        let meanings = self.resolver.path(scope, &name, Want::new(Namespace::Macro, Guess::None));
        let renamed = self.tree.scopes[scope].names.get(&name.segments[0]).into_iter().flatten().any(|binding| {
            matches!(&binding.target, Target::Import(from) if name.segments.len() == 1 && from.segments.last() != name.segments.last())
        });
        known
            .iter()
            .filter(|(_, own)| !renamed && name.segments.last().is_some_and(|last| last == own))
            .any(|(package, _)| match &meanings[..] {
                [] => *package == "std",
                [Meaning::Outside(Crate::Own)] => *package == "std" && name.segments[0] == "std",
                [Meaning::Outside(Crate::Foreign(from))] => from == package,
                _ => false,
            })
    }

    /// Whether a macro of this name is imported, and not only guessed to come from a glob.
    pub(super) fn is_imported(&mut self, path: &syn::Path, scope: usize) -> bool {
        !self
            .resolver
            .path(scope, &path.into(), Want::new(Namespace::Macro, Guess::None))
            .is_empty()
    }

    pub(super) fn macro_named(&mut self, path: &syn::Path, scope: usize) -> Vec<Mention> {
        let name = Name::from(path);
        let mut meanings =
            self.resolver.path(scope, &name, Want::new(Namespace::Macro, Guess::All));
        meanings.retain(|meaning| matches!(meaning, Meaning::Outside(_)));
        self.mentioned(meanings, &name, path.span())
    }

    /// What the paths among some tokens mean. A lone word may be a variable, so it is taken for no
    /// crate but the SDK, and for a name of the SDK's glob only if it has a capital.
    pub(super) fn named_in(&mut self, tokens: TokenStream, scope: usize) -> Vec<Mention> {
        let mut named = Vec::new();
        for (path, span) in paths_in(tokens) {
            let (guess, only_sdk) = match &path.segments[..] {
                [word] if word.starts_with(char::is_uppercase) && word != "Self" => {
                    (Guess::Sdk, false)
                }
                [word] => (Guess::None, self.subject.crates.contains_key(word)),
                _ => (Guess::All, false),
            };
            let meanings = self.resolver.any(scope, &path, guess);
            named.extend(
                self.mentioned(meanings, &path, span)
                    .into_iter()
                    .filter(|mention| !only_sdk || is_sdk(mention)),
            );
        }
        named
    }

    /// Sees through type aliases.
    fn mentioned(&mut self, meanings: Vec<Meaning>, name: &Name, span: Span) -> Vec<Mention> {
        let written = name.segments.join("::");
        let mentions = meanings.into_iter().flat_map(|meaning| match &meaning {
            Meaning::Definition(index)
                if matches!(self.tree.definitions[*index].item, Item::Type(_)) =>
            {
                let Definition { item, scope, .. } = &self.tree.definitions[*index];
                let inner =
                    self.mentions(*scope, |mentions| syn::visit::Visit::visit_item(mentions, item));
                inner.into_iter().map(|mention| mention.meaning).collect()
            }
            _ => vec![Ok(meaning)],
        });
        mentions.map(|meaning| Mention { meaning, written: written.clone(), span }).collect()
    }

    pub(super) fn refuse(&mut self, what: &'static str, item: &str, span: Span, of: &Definition) {
        let written = span
            .source_text()
            .and_then(|text| text.lines().next().map(str::to_owned))
            .unwrap_or_default();
        self.judge([Mention { meaning: Err(what), written, span }], item, &of.file);
    }
}

pub(super) fn is_sdk(mention: &Mention) -> bool {
    mention.meaning.as_ref().is_ok_and(Meaning::is_sdk)
}
