//! Derives and attribute macros. None is expanded: each is known, trusted, or refused.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Attribute, LitStr, Meta, spanned::Spanned};

use super::{
    attributes,
    macros::is_sdk,
    mentions::Mention,
    resolve::Meaning,
    subject::Crate,
    surface::{Hidden, Surface},
    tree::Definition,
};

/// These leave a signature as its reader sees it.
const HARMLESS: [(&str, &str); 3] =
    [("tracing", "instrument"), ("async-trait", "async_trait"), ("tokio", "main")];
/// These expose nothing but what is written in them, so they count as trusted.
const WELL_KNOWN: [(&str, &str); 7] = [
    ("axum", "debug_handler"),
    ("axum", "debug_middleware"),
    ("axum-macros", "debug_handler"),
    ("axum-macros", "debug_middleware"),
    ("serde_with", "serde_as"),
    ("serde_with", "skip_serializing_none"),
    ("utoipa", "path"),
];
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
    /// The attributes of a reachable item.
    pub(super) fn attributes(
        &mut self,
        written: &[Attribute],
        item: &str,
        of: &Definition,
        hidden: &Hidden,
    ) {
        let applying = attributes::applying(written);
        let derives = applying.iter().filter(|meta| meta.path().is_ident("derive"));
        let derives = Vec::from_iter(derives.filter_map(attributes::arguments).flatten());
        let mut has_helpers = false;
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
            has_helpers = true;
            let understood = !named.is_empty()
                && named.iter().all(|mention| {
                    from(mention, &UNDERSTOOD)
                        || is_sdk(mention)
                        || built_in && mention.meaning == Ok(Meaning::Outside(Crate::Own))
                });
            if !understood && self.subject.trusts(path) {
                continue;
            }
            if !understood && (hidden.forbidden || named.is_empty()) {
                self.refuse(
                    "a derive that could expose what its private fields hold",
                    item,
                    path.span(),
                    of,
                );
                continue;
            }
            named.retain(|mention| !from(mention, &["thiserror"]));
            named.extend(hidden.own_types.iter().filter(|_| !understood).cloned());
            self.judge(named, item, &of.file);
        }
        for meta in applying
            .iter()
            .filter(|meta| !attributes::is_inert(meta) && !meta.path().is_ident("derive"))
        {
            let named = self.macro_named(meta.path(), of.scope);
            // The standard library's globs give no attribute.
            let imported = meta.path().get_ident().is_none()
                || named.iter().any(|mention| mention.meaning != Ok(Meaning::Outside(Crate::Own)))
                || self.is_imported(meta.path(), of.scope);
            let known_helper =
                ["serde", "schemars", "error"].iter().any(|name| meta.path().is_ident(name));
            if has_helpers && (known_helper || !imported) {
                self.helper(meta, item, of);
            } else if named.iter().any(is_sdk) {
                self.judge(named.into_iter().filter(is_sdk), item, &of.file);
            } else if self.is_among(&HARMLESS, meta.path(), of.scope) {
                self.subject.trusts(meta.path());
            } else if self.subject.trusts(meta.path())
                || self.is_among(&WELL_KNOWN, meta.path(), of.scope)
            {
                self.helper(meta, item, of);
            } else {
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
                (Meta::NameValue(pair), None) => ToTokens::to_token_stream(&pair.value),
                (Meta::Path(path), None) if path.get_ident().is_none() => {
                    ToTokens::to_token_stream(path)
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
}
