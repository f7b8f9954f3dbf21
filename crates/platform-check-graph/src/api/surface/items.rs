//! Which parts of each kind of item a user sees.

use quote::ToTokens;
use syn::{
    Attribute, Field, Generics, ImplItem, Item, ItemImpl, TraitItem, Visibility, spanned::Spanned,
    visit::Visit,
};

use super::{Hidden, Surface};
use crate::api::{
    attributes::{self, is_test_only},
    mentions::{Mention, Mentions},
    resolve::Meaning,
    subject::Crate,
    tree::Definition,
};

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

impl<'t> Surface<'t, '_, '_> {
    /// Judges one part of a definition, with the definition's generic parameters in scope.
    fn part(
        &mut self,
        of: &Definition,
        name: &str,
        generics: &Generics,
        visit: impl FnOnce(&mut Mentions<'_, 't>),
    ) {
        let mentions = self.mentions(of.scope, |mentions| {
            mentions.declare(generics);
            visit(mentions);
        });
        self.judge(mentions, name, &of.file);
    }

    pub(super) fn item(&mut self, definition: &Definition) {
        let (name, none) = (definition.name.as_str(), Generics::default());
        let mut hidden = Hidden::default();
        match &definition.item {
            Item::Fn(function) => self
                .part(definition, name, &none, |mentions| mentions.visit_signature(&function.sig)),
            Item::Const(constant) => {
                self.part(definition, name, &none, |mentions| mentions.visit_type(&constant.ty))
            }
            Item::Static(value) => {
                self.part(definition, name, &none, |mentions| mentions.visit_type(&value.ty))
            }
            Item::Type(alias) => {
                self.part(definition, name, &none, |mentions| mentions.visit_item_type(alias))
            }
            Item::Struct(item) => {
                hidden = self.fields(definition, &item.generics, &item.fields, false)
            }
            Item::Union(item) => {
                hidden = self.fields(definition, &item.generics, &item.fields.named, false)
            }
            Item::Enum(item) => {
                self.fields(definition, &item.generics, [], true);
                for variant in item.variants.iter().filter(|variant| !is_test_only(&variant.attrs))
                {
                    self.fields(definition, &item.generics, &variant.fields, true);
                    self.part(definition, name, &item.generics, |mentions| {
                        variant
                            .discriminant
                            .iter()
                            .for_each(|(_, value)| mentions.visit_expr(value))
                    });
                    self.helper_attributes(&variant.attrs, name, definition);
                }
            }
            Item::Trait(item) => {
                self.part(definition, name, &none, |mentions| {
                    mentions.visit_generics(&item.generics);
                    item.supertraits
                        .iter()
                        .for_each(|bound| mentions.visit_type_param_bound(bound));
                });
                item.items
                    .iter()
                    .for_each(|member| self.trait_member(definition, &item.generics, member));
            }
            Item::Impl(block) => return self.impl_block(definition, block),
            _ => {}
        }
        self.attributes(attributes::of_item(&definition.item), name, definition, &hidden);
    }

    /// Judges the public fields, and says what the others hold.
    fn fields<'f>(
        &mut self,
        of: &Definition,
        generics: &Generics,
        fields: impl IntoIterator<Item = &'f Field>,
        all_public: bool,
    ) -> Hidden {
        self.part(of, &of.name, generics, |mentions| mentions.visit_generics(generics));
        let mut hidden = Hidden::default();
        for (index, field) in
            fields.into_iter().enumerate().filter(|(_, field)| !is_test_only(&field.attrs))
        {
            let name = format!(
                "{}.{}",
                of.name,
                field.ident.as_ref().map_or(index.to_string(), ToString::to_string)
            );
            let mentions = self.mentions(of.scope, |mentions| {
                mentions.declare(generics);
                mentions.visit_type(&field.ty);
            });
            // `#[from]` makes a public `From` of a private field.
            if all_public || is_public(&field.vis) || attributes::has(&field.attrs, "from") {
                self.judge(mentions, &name, &of.file);
            } else {
                hidden.forbidden |= mentions.iter().any(|mention| match &mention.meaning {
                    Ok(Meaning::Outside(Crate::Foreign(name))) => {
                        !self.subject.allowed.could_name(name)
                    }
                    Ok(Meaning::Outside(Crate::Sdk(_))) | Err(_) => true,
                    Ok(_) => false,
                });
                let is_own =
                    |mention: &Mention| matches!(mention.meaning, Ok(Meaning::Definition(_)));
                hidden.own_types.extend(mentions.into_iter().filter(is_own));
            }
            self.helper_attributes(&field.attrs, &name, of);
        }
        hidden
    }

    fn trait_member(&mut self, of: &Definition, generics: &Generics, member: &TraitItem) {
        match member {
            TraitItem::Fn(item) => {
                self.member(of, &of.name, &item.sig.ident, &item.attrs, generics, |mentions| {
                    mentions.visit_signature(&item.sig)
                })
            }
            TraitItem::Const(item) => {
                self.member(of, &of.name, &item.ident, &item.attrs, generics, |mentions| {
                    mentions.visit_type(&item.ty)
                })
            }
            TraitItem::Type(item) => {
                self.member(of, &of.name, &item.ident, &item.attrs, generics, |mentions| {
                    mentions.visit_trait_item_type(item)
                })
            }
            TraitItem::Macro(item) => self.invocation(&item.mac, &item.attrs, of),
            other => self.unknown_member(of, other),
        }
    }

    fn impl_block(&mut self, of: &Definition, block: &ItemImpl) {
        let written = |tokens: &dyn ToTokens| tokens.to_token_stream().to_string().replace(' ', "");
        let (owner, generics) = (written(&block.self_ty), &block.generics);
        let name = block.trait_.as_ref().map_or(format!("impl {owner}"), |(path, _)| {
            format!("impl {} for {owner}", written(path))
        });
        self.part(of, &name, generics, |mentions| {
            mentions.visit_generics(generics);
            mentions.visit_type(&block.self_ty);
            block.trait_.iter().for_each(|(path, _)| mentions.visit_path(path));
        });
        self.attributes(&block.attrs, &name, of, &Hidden::default());
        let seen = |visibility| block.trait_.is_some() || is_public(visibility);
        for member in &block.items {
            // An attribute on a private method can still generate a public one.
            match member {
                ImplItem::Fn(item) => {
                    self.member(of, &owner, &item.sig.ident, &item.attrs, generics, |mentions| {
                        if seen(&item.vis) {
                            mentions.visit_signature(&item.sig);
                        }
                    })
                }
                ImplItem::Const(item) if !seen(&item.vis) => {}
                ImplItem::Const(item) => {
                    self.member(of, &owner, &item.ident, &item.attrs, generics, |mentions| {
                        mentions.visit_type(&item.ty)
                    })
                }
                ImplItem::Type(item) => {
                    self.member(of, &owner, &item.ident, &item.attrs, generics, |mentions| {
                        mentions.visit_impl_item_type(item)
                    })
                }
                ImplItem::Macro(item) => self.invocation(&item.mac, &item.attrs, of),
                other => self.unknown_member(of, other),
            }
        }
    }

    fn member(
        &mut self,
        of: &Definition,
        owner: &str,
        name: &syn::Ident,
        attributes: &[Attribute],
        generics: &Generics,
        visit: impl FnOnce(&mut Mentions<'_, 't>),
    ) {
        if !is_test_only(attributes) {
            let name = format!("{owner}::{name}");
            self.part(of, &name, generics, visit);
            self.attributes(attributes, &name, of, &Hidden::default());
        }
    }

    fn unknown_member(&mut self, of: &Definition, member: &impl ToTokens) {
        let written = member.to_token_stream().to_string();
        self.judge(
            [Mention { meaning: Err("unknown syntax"), written, span: member.span() }],
            &of.name,
            &of.file,
        );
    }
}
