//! Macros, derives and attributes. None is expanded: each is known, trusted, or refused.

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::{Attribute, Item, LitStr, Macro, Meta, ext::IdentExt, spanned::Spanned};

use super::{
    Crate, attributes,
    mentions::Mention,
    resolve::Meaning,
    surface::Surface,
    tree::{Definition, Name, Namespace},
};

const STD_DERIVES: [&str; 9] =
    ["Clone", "Copy", "Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"];
/// Their derives implement one trait and expose no field. That trait is the standard library's for
/// `thiserror`, and the crate's own for the others.
const UNDERSTOOD: [&str; 3] = ["serde", "schemars", "thiserror"];
/// In a helper attribute, a string after one of these is prose and not a path.
const PROSE: [&str; 10] = [
    "error",
    "rename",
    "rename_all",
    "alias",
    "tag",
    "content",
    "expecting",
    "title",
    "description",
    "doc",
];

impl Surface<'_, '_, '_> {
    /// What matters wherever it stands, since it can add to the API from a private module.
    pub(super) fn unexpanded_macros(&mut self) {
        for definition in &self.tree.definitions {
            match &definition.item {
                Item::Macro(item) if item.ident.is_none() => {
                    self.invocation(&item.mac, &item.attrs, definition)
                }
                Item::Macro(item) => {
                    let named = self.named_in(item.mac.tokens.clone(), definition.scope);
                    let name = format!("{}!", definition.name);
                    if attributes::has(&item.attrs, "macro_export") {
                        self.judge(named, &name, &definition.file);
                    } else if named.iter().any(is_sdk)
                        && paths_in(item.mac.tokens.clone())
                            .iter()
                            .any(|(path, _)| path.segments == ["impl"])
                    {
                        self.refuse(
                            "a macro that writes an `impl` and names the SDK",
                            &name,
                            item.span(),
                            definition,
                        );
                    }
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
        if !self.subject.trusts(&invocation.path) {
            return self.refuse(
                "a macro that may generate public items",
                &format!("{name}!"),
                invocation.path.span(),
                of,
            );
        }
        let rules = self.tree.definitions.iter().filter(|other| other.name == name);
        let rules = rules.filter_map(|other| {
            if let Item::Macro(item) = &other.item { Some(item.mac.tokens.clone()) } else { None }
        });
        for tokens in rules.chain([invocation.tokens.clone()]) {
            let named = self.named_in(tokens, of.scope).into_iter().filter(is_sdk);
            self.judge(
                named.map(|mention| Mention { span: invocation.path.span(), ..mention }),
                &format!("{name}!"),
                &of.file,
            );
        }
    }

    /// The attributes of a reachable item. `hides_foreign` is whether a derive could expose something.
    pub(super) fn attributes(
        &mut self,
        written: &[Attribute],
        item: &str,
        of: &Definition,
        hides_foreign: bool,
    ) {
        let applying = attributes::applying(written);
        let derives = applying.iter().filter(|meta| meta.path().is_ident("derive"));
        let derives = Vec::from_iter(derives.filter_map(attributes::arguments).flatten());
        for derive in &derives {
            let (path, mut named) = (derive.path(), self.macro_named(derive.path(), of.scope));
            let from = |mention: &Mention, names: &[&str]| matches!(&mention.meaning, Ok(Meaning::Outside(Crate::Foreign(name))) if names.contains(&name.as_str()));
            let built_in = path
                .segments
                .last()
                .is_some_and(|last| STD_DERIVES.iter().any(|name| last.ident == name));
            if built_in
                && (named.is_empty()
                    || self.tree.scopes[of.scope].names.keys().all(|name| !path.is_ident(name))
                        && path.get_ident().is_some())
            {
                continue;
            }
            let understood = !named.is_empty()
                && named.iter().all(|mention| {
                    from(mention, &UNDERSTOOD)
                        || is_sdk(mention)
                        || built_in && mention.meaning == Ok(Meaning::Outside(Crate::Own))
                });
            if !understood && self.subject.trusts(path) {
                continue;
            }
            if !understood && (hides_foreign || named.is_empty()) {
                self.refuse(
                    "a derive that could expose what its private fields hold",
                    item,
                    path.span(),
                    of,
                );
                continue;
            }
            named.retain(|mention| !from(mention, &["thiserror"]));
            self.judge(named, item, &of.file);
        }
        for meta in applying
            .iter()
            .filter(|meta| !attributes::is_inert(meta) && !meta.path().is_ident("derive"))
        {
            let named = self.macro_named(meta.path(), of.scope);
            let imported = meta.path().get_ident().is_none_or(|name| {
                self.tree.scopes[of.scope].names.contains_key(&name.to_string())
            });
            let known_helper =
                ["serde", "schemars", "error"].iter().any(|name| meta.path().is_ident(name));
            if !derives.is_empty() && (known_helper || !imported && named.is_empty()) {
                self.helper(meta, item, of);
            } else if named.iter().any(is_sdk) {
                self.judge(named.into_iter().filter(is_sdk), item, &of.file);
            } else if !self.subject.trusts(meta.path()) {
                self.refuse("an attribute macro that may rewrite it", item, meta.path().span(), of);
            }
        }
    }

    /// On a field or a variant, an attribute can only be a derive's helper.
    pub(super) fn helper_attributes(&mut self, written: &[Attribute], item: &str, of: &Definition) {
        attributes::applying(written)
            .iter()
            .filter(|meta| !attributes::is_inert(meta))
            .for_each(|meta| self.helper(meta, item, of));
    }

    /// Derives read paths from strings, as in `#[serde(from = "…")]`.
    fn helper(&mut self, meta: &Meta, item: &str, of: &Definition) {
        let mut pending = vec![meta.clone()];
        while let Some(meta) = pending.pop() {
            let tokens = match (&meta, attributes::arguments(&meta)) {
                _ if PROSE.iter().any(|key| meta.path().is_ident(key)) => continue,
                (_, Some(inner)) => {
                    pending.extend(inner);
                    continue;
                }
                (Meta::List(list), None) => list.tokens.clone(),
                (Meta::NameValue(pair), None) => quote::ToTokens::to_token_stream(&pair.value),
                (Meta::Path(path), None) if path.get_ident().is_none() => {
                    quote::ToTokens::to_token_stream(path)
                }
                (Meta::Path(_), None) => continue,
            };
            let unquoted = tokens.into_iter().flat_map(|token| {
                let text = syn::parse2::<LitStr>(token.clone().into())
                    .and_then(|text| text.parse::<TokenStream>());
                text.unwrap_or(token.into())
            });
            let named = self.named_in(unquoted.collect(), of.scope);
            self.judge(named.into_iter().filter(is_sdk), item, &of.file);
        }
    }

    fn macro_named(&mut self, path: &syn::Path, scope: usize) -> Vec<Mention> {
        let mut named = self.mentioned(&Name::from(path), path.span(), scope);
        named.retain(|mention| matches!(mention.meaning, Ok(Meaning::Outside(_))));
        named
    }

    /// What the paths among some tokens mean. A lone word may be anything, so it counts only if
    /// it is imported by name or is an alias.
    fn named_in(&mut self, tokens: TokenStream, scope: usize) -> Vec<Mention> {
        let names = &self.tree.scopes[scope].names;
        let paths = paths_in(tokens)
            .into_iter()
            .filter(|(path, _)| path.segments.len() > 1 || names.contains_key(&path.segments[0]));
        paths.flat_map(|(path, span)| self.mentioned(&path, span, scope)).collect()
    }

    fn mentioned(&mut self, name: &Name, span: Span, scope: usize) -> Vec<Mention> {
        let written = name.segments.join("::");
        let meanings = self.resolver.path(scope, name, Namespace::Any);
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

    fn refuse(&mut self, what: &'static str, item: &str, span: Span, of: &Definition) {
        let written = span
            .source_text()
            .and_then(|text| text.lines().next().map(str::to_owned))
            .unwrap_or_default();
        self.judge([Mention { meaning: Err(what), written, span }], item, &of.file);
    }
}

fn is_sdk(mention: &Mention) -> bool {
    matches!(mention.meaning, Ok(Meaning::Outside(Crate::Sdk(_))))
}

/// Every run of words joined by `::`. `$crate` reads as `crate`, and other variables are skipped.
fn paths_in(tokens: TokenStream) -> Vec<(Name, Span)> {
    let (mut paths, mut before, mut extends): (Vec<(Name, Span)>, String, bool) =
        Default::default();
    let mut nested = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Punct(punct) => {
                before.push(punct.as_char());
                continue;
            }
            TokenTree::Ident(word)
                if before.ends_with('$') && word != "crate" || before.ends_with('.') =>
            {
                extends = false
            }
            TokenTree::Ident(word) => {
                let text = word.unraw().to_string();
                // After a keyword, `::` starts a path.
                let is_segment = syn::parse_str::<syn::PathSegment>(&word.to_string()).is_ok();
                match paths.last_mut().filter(|_| extends && before == "::") {
                    Some((path, _)) => path.segments.push(text),
                    None => paths.push((
                        Name { global: before.ends_with("::"), segments: vec![text] },
                        word.span(),
                    )),
                }
                extends = is_segment;
            }
            TokenTree::Group(group) => {
                // `use sdk::{A, B}` names the crate, though no word follows its `::`.
                if let Some((path, _)) = paths.last_mut().filter(|_| extends && before == "::") {
                    path.segments.push("*".to_owned());
                }
                nested.extend(paths_in(group.stream()));
                extends = false;
            }
            TokenTree::Literal(_) => extends = false,
        }
        before.clear();
    }
    paths.extend(nested);
    paths
}
