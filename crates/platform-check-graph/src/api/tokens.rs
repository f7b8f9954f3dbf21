//! What can be told from a macro's tokens without expanding it.

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::{Macro, ext::IdentExt};

use super::name::Name;

/// Calls `visit` with the tokens up to each position, and those from it on, in every group.
pub(super) fn each_position(
    tokens: &TokenStream,
    visit: &mut impl FnMut(&[TokenTree], &[TokenTree]),
) {
    let trees = Vec::from_iter(tokens.clone());
    for (index, tree) in trees.iter().enumerate() {
        visit(&trees[..index], &trees[index..]);
        if let TokenTree::Group(group) = tree {
            each_position(&group.stream(), visit);
        }
    }
}

/// Whether the token is this word or this mark.
pub(super) fn is(token: Option<&TokenTree>, text: &str) -> bool {
    match token {
        Some(TokenTree::Ident(word)) => word == text,
        Some(TokenTree::Punct(mark)) => text.chars().eq([mark.as_char()]),
        _ => false,
    }
}

fn holds(tokens: &TokenStream, matches: impl Fn(&[TokenTree], &[TokenTree]) -> bool) -> bool {
    let mut found = false;
    each_position(tokens, &mut |before, rest| found |= matches(before, rest));
    found
}

pub(super) fn has_word(tokens: &TokenStream, word: &str) -> bool {
    holds(tokens, |_, rest| is(rest.first(), word))
}

/// An `impl` block, and not `impl Trait` as a type.
pub(super) fn has_impl(tokens: &TokenStream) -> bool {
    holds(tokens, |before, rest| {
        let after_arrow = is(before.last(), ">") && is(before.iter().nth_back(1), "-");
        let after_mark = [":", "&", "<", "mut"].iter().any(|lead| is(before.last(), lead));
        is(rest.first(), "impl") && !after_arrow && !after_mark
    })
}

/// `mod name;` or `pub use`, which bring in items that are written elsewhere.
pub(super) fn has_module_or_export(tokens: &TokenStream) -> bool {
    holds(tokens, |_, rest| {
        let name = 1 + usize::from(is(rest.get(1), "$"));
        is(rest.first(), "mod") && is(rest.get(name + 1), ";")
            || is(rest.first(), "pub") && is(rest.get(1), "use")
    })
}

/// Every run of words joined by `::`. `$crate` reads as `crate`, and other variables are skipped.
pub(super) fn paths_in(tokens: TokenStream) -> Vec<(Name, Span)> {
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
                if before.ends_with('$') && word != "crate"
                    || before.ends_with('.') && !before.ends_with("..") =>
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

pub(super) fn is_called(invocation: &Macro, name: &str) -> bool {
    invocation.path.segments.last().is_some_and(|last| last.ident == name)
}
