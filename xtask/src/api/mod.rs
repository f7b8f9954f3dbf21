//! The rules on what a crate's source may name.
//!
//! `tree` reads the source, `resolve` says what a path means, `mentions` finds the paths in a
//! signature, and `surface` follows them from the crate's root to everything a user can reach.

mod attributes;
mod derives;
mod macros;
mod mentions;
mod resolve;
mod surface;
mod tokens;
mod tree;

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use cargo_metadata::{Package, TargetKind};
use proc_macro2::Span;

use crate::{
    finding::{Finding, Rule},
    workspace::{Declared, Edge, Workspace, declared, same_name},
};

/// What naming a dependency in a public API amounts to.
#[derive(Clone, Debug, PartialEq)]
enum Crate {
    /// The standard library, or a crate that is checked in its turn.
    Own,
    /// The SDK, or a crate that depends on it and so could re-export it.
    Sdk(String),
    Foreign(String),
}

/// One member under analysis, and what is found in it.
struct Subject<'w> {
    workspace: &'w Workspace,
    package: &'w Package,
    declared: Declared,
    /// By the name that source code uses.
    crates: HashMap<String, Vec<Crate>>,
    used_entries: BTreeSet<String>,
    findings: Vec<Finding>,
}

/// Of a package outside the workspace only the library is read, and only the SDK is held against it.
pub(crate) fn check(workspace: &Workspace, package: &Package) -> Vec<Finding> {
    let (is_member, has_api) = (workspace.is_member(package), workspace.is_checked(package));
    // A member's faulty metadata is reported with the roles.
    let declared = match declared(package) {
        Err(_) if is_member => return Vec::new(),
        declared => declared.unwrap_or_default(),
    };
    let crates = crates(workspace, package);
    let mut subject = Subject {
        workspace,
        package,
        declared,
        crates,
        used_entries: BTreeSet::new(),
        findings: Vec::new(),
    };
    for target in &package.targets {
        let programs = [
            TargetKind::Bin,
            TargetKind::Test,
            TargetKind::Bench,
            TargetKind::Example,
            TargetKind::CustomBuild,
        ];
        let is_library = !target.kind.iter().any(|kind| programs.contains(kind));
        if is_member || is_library {
            let tree = tree::Tree::read(
                target.src_path.as_std_path(),
                is_library && has_api,
                &mut subject,
            );
            if is_library && has_api && !workspace.is_sdk(package) {
                surface::check(&tree, &mut subject);
            }
        }
    }
    let counts = |finding: &Finding| match finding.rule {
        Rule::ForeignInApi => is_member,
        Rule::CannotAnalyse => has_api,
        _ => true,
    };
    subject.finish().into_iter().filter(counts).collect()
}

fn crates(workspace: &Workspace, package: &Package) -> HashMap<String, Vec<Crate>> {
    let mut crates: HashMap<_, _> = ["std", "core", "alloc", "proc_macro"]
        .map(|name| (name.to_owned(), vec![Crate::Own]))
        .into();
    for edge in workspace.edges(package).filter(Edge::is_normal) {
        let name = edge.to.name.to_string();
        let reaches_sdk = || !workspace.chains_to_sdk(edge.to).is_empty();
        crates.entry(edge.dependency.name.clone()).or_default().push(match edge.to {
            to if workspace.is_sdk(to) => Crate::Sdk(name),
            to if workspace.is_member(to) => Crate::Own,
            to if !workspace.is_owner(to) && reaches_sdk() => Crate::Sdk(name),
            to if workspace.is_checked(to) => Crate::Own,
            _ => Crate::Foreign(name),
        });
    }
    crates
}

impl Subject<'_> {
    fn report(&mut self, finding: Finding, file: &Path, span: Span) {
        self.findings.push(finding.in_file(self.workspace.relative(file), Some(span.start().line)));
    }

    /// Whether `name` is on an allow-list, which then has a use for that entry.
    fn allows(&mut self, list: fn(&Declared) -> &Vec<String>, name: &str) -> bool {
        let entry = list(&self.declared).iter().find(|entry| same_name(entry, name));
        self.used_entries.extend(entry.cloned());
        entry.is_some()
    }

    fn trusts(&mut self, path: &syn::Path) -> bool {
        path.segments.last().is_some_and(|last| {
            self.allows(|declared| &declared.trusted_macros, &last.ident.to_string())
        })
    }

    fn finish(mut self) -> Vec<Finding> {
        // An entry may be there for the very part that could not be read.
        if self.findings.iter().all(|finding| finding.rule != Rule::CannotAnalyse) {
            for (key, list) in [
                ("public-crates", &self.declared.public_crates),
                ("trusted-macros", &self.declared.trusted_macros),
            ] {
                for entry in list.iter().filter(|entry| !self.used_entries.contains(*entry)) {
                    let message = format!(
                        "`{key}` of `{}` lists `{entry}`, which matches nothing",
                        self.package.name
                    );
                    let stale = Finding::new(
                        Rule::ForeignInApi,
                        message,
                        "remove the entry, or correct its spelling",
                    );
                    self.findings.push(
                        stale.in_file(self.workspace.relative(&self.package.manifest_path), None),
                    );
                }
            }
        }
        self.findings
    }
}
