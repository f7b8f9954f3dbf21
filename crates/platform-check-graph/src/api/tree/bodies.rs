//! Looks through bodies and initialisers, where an `impl` counts as it does anywhere.

use proc_macro2::TokenTree;
use syn::{Block, ExprMacro, Macro, Stmt, StmtMacro, parse_quote, visit::Visit};

use super::{Definition, Position, Reader};
use crate::{
    api::{
        name::Name,
        tokens::{each_position, is, is_called},
    },
    finding::Finding,
};

pub(super) struct Bodies<'r, 's, 'w> {
    pub(super) reader: &'r mut Reader<'s, 'w>,
    pub(super) at: Position,
}

impl Bodies<'_, '_, '_> {
    fn invoked(&mut self, invocation: &Macro) {
        if self.at.is_api {
            self.reader.tree.invocations.push(Definition {
                item: syn::Item::Macro(syn::ItemMacro {
                    attrs: Vec::new(),
                    ident: None,
                    mac: invocation.clone(),
                    semi_token: None,
                }),
                name: Name::from(&invocation.path).segments.pop().unwrap_or_default(),
                is_public: false,
                scope: self.at.scope,
                file: self.at.file.clone(),
            });
        }
        self.visit_macro(invocation);
    }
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

    fn visit_stmt_macro(&mut self, statement: &'ast StmtMacro) {
        self.invoked(&statement.mac);
    }

    fn visit_expr_macro(&mut self, expression: &'ast ExprMacro) {
        self.invoked(&expression.mac);
    }

    /// Any macro's tokens can pull in a file.
    fn visit_macro(&mut self, invocation: &'ast Macro) {
        if is_called(invocation, "include") {
            return self.reader.read_include(invocation, false, &self.at);
        }
        each_position(&invocation.tokens, &mut |_, rest| match rest {
            [name, bang, arguments @ TokenTree::Group(_), ..]
                if is(Some(name), "include") && is(Some(bang), "!") =>
            {
                self.reader.read_include(&parse_quote!(#name #bang #arguments), false, &self.at);
            }
            [hash, TokenTree::Group(attribute), ..] if is(Some(hash), "#") => {
                let words = Vec::from_iter(attribute.stream());
                if is(words.first(), "path") && is(words.get(1), "=") {
                    let refusal = Finding::refusal(
                        "a module has its path inside a macro",
                        "declare it outside",
                    );
                    self.reader.subject.report(refusal, &self.at.file, hash.span());
                }
            }
            _ => {}
        });
    }
}
