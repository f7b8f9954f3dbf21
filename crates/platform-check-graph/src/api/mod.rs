//! The rules on what a crate's source may name.
//!
//! `tree` reads the source, `resolve` says what a path means, `mentions` finds the paths in a
//! signature, and `surface` follows them from the crate's root to everything a user can reach.

mod allowed;
mod attributes;
mod derives;
mod foreign;
mod macros;
mod mentions;
mod name;
mod resolve;
mod subject;
mod surface;
mod tokens;
mod tree;

use std::collections::HashMap;

use cargo_metadata::{DependencyKind, Package, TargetKind};

use crate::{
    finding::{Finding, Rule},
    policy::declared,
    workspace::{Edge, Workspace, same_name},
};
use allowed::Allowed;
use subject::{Crate, Subject};

pub(crate) fn check(workspace: &Workspace) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut foreign = Vec::new();
    let mut members = Vec::new();
    let packages = workspace.metadata.packages.iter();
    for package in packages.filter(|one| one.source.is_none() || workspace.is_checked(one)) {
        let is_member = workspace.is_member(package);
        let declared = match declared(package) {
            // A member's faulty metadata is reported with the roles.
            Err(_) if is_member => {
                members.push((package, Allowed::unknown()));
                continue;
            }
            declared => declared.unwrap_or_default(),
        };
        let mut subject = read(workspace, package, Allowed::new(workspace, package, declared));
        let is_refusal = |finding: &Finding| finding.rule == Rule::CannotAnalyse;
        subject.allowed.is_all_read = !subject.findings.iter().any(is_refusal);
        // Only the SDK is held against a package outside the workspace.
        subject.findings.retain(|finding| workspace.is_checked(package) || !is_refusal(finding));
        findings.append(&mut subject.findings);
        if is_member {
            foreign.append(&mut subject.foreign);
            members.push((package, subject.allowed));
        }
    }
    findings.extend(foreign::findings(workspace, foreign));
    findings.extend(allowed::unused(workspace, &members));
    findings
}

/// Of a package outside the workspace only the library is read.
fn read<'w>(workspace: &'w Workspace, package: &'w Package, allowed: Allowed) -> Subject<'w> {
    let (is_member, has_api) = (workspace.is_member(package), workspace.is_checked(package));
    let mut subject = Subject {
        workspace,
        package,
        allowed,
        crates: crates(workspace, package),
        foreign: Vec::new(),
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
    subject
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
    // Outside the workspace, an optional dependency may be off. Its code is read all the same.
    for declared in package.dependencies.iter().filter(|declared| declared.optional) {
        let name = declared.name.clone();
        let in_source = declared.rename.as_ref().unwrap_or(&name).replace('-', "_");
        let is_sdk = workspace.policy.sdk.iter().any(|sdk| same_name(sdk, &name));
        let meaning = if is_sdk { Crate::Sdk(name) } else { Crate::Foreign(name) };
        if declared.kind == DependencyKind::Normal {
            crates.entry(in_source).or_insert(vec![meaning]);
        }
    }
    crates
}
