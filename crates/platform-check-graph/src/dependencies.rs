//! The rules on who may depend on whom.

use cargo_metadata::{DependencyKind, Package};

use crate::{
    finding::{Finding, Rule},
    policy::{Level, Role, declared, role},
    workspace::{Edge, Workspace},
};

pub(crate) fn check(workspace: &Workspace) -> Vec<Finding> {
    let mut findings = Vec::new();
    for needed in [Role::Framework, Role::Module] {
        if workspace.metadata.packages.iter().all(|package| role(package) != Some(needed)) {
            let vacuous = format!(
                "no package has the role `{}`, so the rules on it would hold of nothing",
                needed.name()
            );
            findings.push(Finding::refusal(
                vacuous,
                "give each crate its role under `[package.metadata.platform]`",
            ));
        }
    }
    for package in &workspace.metadata.packages {
        let mut own = Vec::new();
        if workspace.is_member(package) {
            own.extend(roles(workspace, package));
        }
        if workspace.is_member(package) || workspace.is_owner(package) {
            own.extend(sdk(workspace, package));
        }
        findings.extend(
            own.into_iter()
                .map(|finding| finding.in_file(workspace.relative(&package.manifest_path), None)),
        );
    }
    findings
}

fn roles(workspace: &Workspace, member: &Package) -> Vec<Finding> {
    let name = &member.name;
    let Some(own) = role(member) else {
        let remedy = format!(
            "under `[package.metadata.platform]`, set `role` to one of {}; \
             the same under `[workspace.metadata.platform]` is the default, and an application's crates are `product`",
            Role::ALL.map(Role::name).join(", ")
        );
        return vec![Finding::new(
            Rule::Roles,
            format!("`{name}` has no role, or a misspelt one"),
            remedy,
        )];
    };
    let declared = match declared(member) {
        Ok(declared) => declared,
        Err(error) => {
            return vec![Finding::refusal(
                format!("the metadata of `{name}` is faulty: {error}"),
                "mend `[package.metadata.platform]`",
            )];
        }
    };
    let extends = declared.extends;
    let is_extended = |package: &Package| {
        role(package) == Some(Role::Module) && extends.as_deref() == Some(package.name.as_str())
    };
    let is_beside = |package: &Package| {
        role(package) == Some(Role::Extension)
            && package.metadata["platform"]["extends"].as_str() == extends.as_deref()
    };
    let mut findings = Vec::new();
    if declared.foreign_in_api == Some(Level::Allow) && !own.is_a_program() {
        findings.push(Finding::new(
            Rule::Roles,
            format!(
                "{} `{name}` has `foreign-in-api = \"allow\"`, which is for products and tooling",
                own.name()
            ),
            "remove it, and list the crates that its API may name under `public-crates`",
        ));
    }
    let extends_a_module = workspace.metadata.packages.iter().any(is_extended);
    if own == Role::Extension && !extends_a_module || own != Role::Extension && extends.is_some() {
        let message = format!(
            "`{name}` must be an extension that `extends` a module, or else have no `extends`"
        );
        findings.push(Finding::new(
            Rule::Roles,
            message,
            "set `role = \"extension\"` and `extends` together, naming a module",
        ));
    }
    let allowed = match own {
        Role::Product | Role::Tooling => return findings,
        Role::Extension => {
            "framework crates, the module that it extends, and that module's other extensions"
        }
        Role::Framework | Role::Module => "framework crates",
    };
    let forbidden = |package: &Package| {
        role(package).is_some_and(|other| other != Role::Framework)
            && !(own == Role::Extension && (is_extended(package) || is_beside(package)))
    };
    findings.extend(workspace.chains(member, forbidden, |_| false).iter().map(|chain| {
        let reached = chain[chain.len() - 1].to;
        let other = role(reached).map(Role::name).unwrap_or_default();
        let message = format!("{} `{name}` depends on {other} `{}`", own.name(), reached.name);
        with_chain(
            Rule::Roles,
            message,
            &format!(
                "it may depend only on {allowed}: move what they share into a framework crate"
            ),
            chain,
        )
    }));
    findings
}

fn sdk(workspace: &Workspace, package: &Package) -> Vec<Finding> {
    let (name, owner) = (&package.name, &workspace.policy.sdk_owner);
    if workspace.is_owner(package) {
        let uses =
            workspace.edges(package).any(|edge| workspace.is_sdk(edge.to) && edge.is_normal());
        let remedy = "restore the dependency, or correct `sdk` and `sdk-owner` under `[workspace.metadata.platform]`";
        return Vec::from_iter((!uses).then(|| {
            Finding::new(
                Rule::SdkDependency,
                format!("`{name}` does not depend on the SDK"),
                remedy,
            )
        }));
    }
    let chains = workspace.chains_to_sdk(package);
    let findings = chains.iter().filter(|_| !workspace.is_sdk(package)).map(|chain| {
        let message = format!(
            "`{name}` reaches the SDK's `{}` other than through `{owner}`",
            chain[chain.len() - 1].to.name
        );
        let remedy = if chain[0].is_built() {
            format!("use the types of `{owner}`; code that needs the SDK belongs there")
        } else {
            "for a test's client, write `sdk-in-tests = \"allow\"` under `[package.metadata.platform]`".to_owned()
        };
        with_chain(Rule::SdkDependency, message, &remedy, chain)
    });
    findings.collect()
}

fn with_chain(rule: Rule, message: String, remedy: &str, chain: &[Edge<'_>]) -> Finding {
    let mut finding = Finding::new(rule, message, remedy);
    finding.chain =
        [chain[0].from.name.to_string()].into_iter().chain(chain.iter().map(step)).collect();
    if let Some(edge) = chain.iter().skip(1).find(|edge| edge.is_optional()) {
        finding.remedy += &format!(
            ". A feature of `{}` brings it in, and by feature unification one crate that turns it on does so for all",
            edge.from.name
        );
    }
    finding
}

/// A package's name, and whatever is not plain about the way to it.
fn step(edge: &Edge<'_>) -> String {
    let kinds = edge.dependency.dep_kinds.iter().flat_map(|kind| {
        [
            Some(kind.kind.to_string()).filter(|_| kind.kind != DependencyKind::Normal),
            kind.target.as_ref().map(ToString::to_string),
        ]
    });
    let renamed = edge
        .from
        .dependencies
        .iter()
        .filter(|declared| edge.to.name == declared.name)
        .find_map(|declared| declared.rename.as_ref());
    let notes = kinds.chain([
        edge.is_optional().then(|| "optional".to_owned()),
        renamed.map(|name| format!("as {name}")),
    ]);
    match Vec::from_iter(notes.flatten()).join(", ") {
        notes if notes.is_empty() => edge.to.name.to_string(),
        notes => format!("{} ({notes})", edge.to.name),
    }
}
