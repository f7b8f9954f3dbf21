//! The crate whose API is read.

use std::{collections::HashMap, path::Path};

use cargo_metadata::Package;
use proc_macro2::Span;

use super::{allowed::Allowed, foreign::Foreign};
use crate::{finding::Finding, workspace::Workspace};

/// What naming a dependency in a public API amounts to.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Crate {
    /// The standard library, or a crate that is checked in its turn.
    Own,
    /// The SDK, or a crate that depends on it and so could re-export it.
    Sdk(String),
    Foreign(String),
}

/// One member under analysis, and what is found in it.
pub(super) struct Subject<'w> {
    pub(super) workspace: &'w Workspace,
    pub(super) package: &'w Package,
    pub(super) allowed: Allowed,
    /// By the name that source code uses.
    pub(super) crates: HashMap<String, Vec<Crate>>,
    /// Each time that its API names a crate which it may not.
    pub(super) foreign: Vec<Foreign<'w>>,
    pub(super) findings: Vec<Finding>,
}

impl Subject<'_> {
    pub(super) fn report(&mut self, finding: Finding, file: &Path, span: Span) {
        self.findings.push(finding.in_file(self.workspace.relative(file), Some(span.start().line)));
    }

    /// Notes that the public `item` names `written`, which is from the crate `name`.
    pub(super) fn names_foreign(
        &mut self,
        name: String,
        written: String,
        item: &str,
        file: &Path,
        span: Span,
    ) {
        if !self.allowed.may_name(&name) {
            self.foreign.push(Foreign {
                name,
                file: self.workspace.relative(file),
                line: span.start().line,
                item: item.to_owned(),
                written,
                member: self.package,
            });
        }
    }

    pub(super) fn trusts(&mut self, path: &syn::Path) -> bool {
        path.segments.last().is_some_and(|last| self.allowed.trusts(&last.ident.to_string()))
    }
}
