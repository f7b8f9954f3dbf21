//! From the rules as they are written to a [`Rulebook`], with all that is wrong with them.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use platform_hosting::{
    Prepare, Written,
    diagnostics::{Diagnostic, closest},
};
use platform_permissions::{Grant, Never};

use super::{
    Proof, approval,
    condition::Compiler,
    conditions::conditions,
    proof,
    reading::Owner,
    remembering,
    rulebook::{Rulebook, RuledGrant, RuledNever, address, invalid_rule},
    subjects,
};
use crate::{ToolKind, catalogue::Built, policy::locked};

/// A faulty rule is left out. It is reported, so startup fails before that could matter.
pub(crate) fn compile(built: &Built, prepare: &mut Prepare<'_>) -> Rulebook {
    let written = prepare.rules().clone();
    let mut book = Rulebook::default();
    let mut compiler = Compiler::default();
    let places = locked::places_of_grants(written.grants().map(|rule| &**rule));
    for (number, rule) in (1..).zip(written.grants()) {
        if let Some(conditions) = conditions(
            Owner::Grant,
            rule.conditions(),
            &rule.location().child("where"),
            &mut compiler,
            prepare,
        ) {
            book.by_address.insert(address(rule), book.grants.len());
            let label = label(number, places[number - 1], rule);
            book.grants.push(RuledGrant { number, label, rule: rule.clone(), conditions });
        }
    }
    let mut names = HashSet::new();
    for rule in written.never() {
        check_never(rule, names.insert(rule.name()), built, prepare);
        if let Some(conditions) = conditions(
            Owner::Never,
            rule.conditions(),
            &rule.location().child("where"),
            &mut compiler,
            prepare,
        ) {
            book.never.push(RuledNever {
                rule: rule.clone(),
                conditions,
                proof: Proof::Unproved,
                doubted: Vec::new(),
            });
        }
    }
    book.demanding = approval::by_permission(&book.grants);
    book.remembering = remembering::compile(&written, built, &mut compiler, prepare);
    book.check_approval(prepare);
    book.never_by_tool = never_by_tool(&book.never, built);
    subjects::check(&book, &written, &built.catalogue, prepare);
    if book.has_rules() {
        let proofs = proof::prove(&book, &built.catalogue, prepare);
        for (never, proof) in book.never.iter_mut().zip(proofs) {
            (never.proof, never.doubted) = proof;
        }
    }
    for callers in written.named_callers() {
        if let Some(group) = callers.group() {
            book.groups.entry(callers.issuer().to_owned()).or_default().insert(group.to_owned());
        }
    }
    Rulebook { written, ..book }
}

/// A record's `policy` names a lock, in which the grants are sorted.
fn label(number: usize, place_in_lock: usize, grant: &Grant) -> Arc<str> {
    let mut label = format!("grant {number}");
    if place_in_lock != number {
        label += &format!(" ({place_in_lock} in the lock)");
    }
    format!("{label}, to {}", grant.callers()).into()
}

fn check_never(
    rule: &Written<Never>,
    has_own_name: bool,
    built: &Built,
    prepare: &mut Prepare<'_>,
) {
    let at = rule.location();
    let name = rule.name();
    let mut flaws = Vec::new();
    if name.trim().is_empty() || !has_own_name {
        flaws.push(
            Diagnostic::new("a `never` rule needs a name of its own")
                .at(at.child("name"))
                .help("say in a few words what it forbids"),
        );
    }
    if ToolKind::ALL.iter().all(|kind| kind.named_by(rule).is_empty())
        && rule.permissions().next().is_none()
        && prepare.rules_are_whole()
    {
        flaws.push(
            Diagnostic::new(format!("the rule `{name}` is about no tool"))
                .at(at.child("name"))
                .help("add `tools`, `resources`, `prompts` or `permissions`"),
        );
    }
    let excepted = rule.exceptions().flat_map(|callers| {
        [Some(callers.issuer()), callers.subject(), callers.group(), callers.scope()]
    });
    if excepted.flatten().chain([name]).any(|text| text.contains("${")) {
        flaws.push(
            Diagnostic::new("a rule cannot hold a `${variable}`")
                .at(at.child("name"))
                .help("write the name itself, so that what is reviewed is what holds"),
        );
    }
    for &kind in ToolKind::ALL {
        flaws.extend(unknown_names(kind, rule, built, prepare));
    }
    for flaw in flaws {
        prepare.fault(invalid_rule(None, flaw));
    }
}

fn unknown_names(
    kind: ToolKind,
    rule: &Written<Never>,
    built: &Built,
    prepare: &Prepare<'_>,
) -> Vec<Diagnostic> {
    let noun = kind.as_str();
    let mut flaws = Vec::new();
    for (index, name) in kind.named_by(rule).into_iter().enumerate() {
        if built.is_registered(kind, name) || prepare.explains_missing_tool(&kind.qualify(name)) {
            continue;
        }
        let help = match closest(name, built.registered(kind)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if name.contains(':') => {
                "list bare names, under `tools`, `resources` or `prompts`".to_owned()
            }
            None => format!("list each {noun} by its exact name"),
        };
        let unknown = Diagnostic::new(format!(
            "the rule `{}` names `{name}`, and no such {noun} is registered",
            rule.name()
        ));
        flaws.push(unknown.at(rule.location().child(format!("{noun}s")).child(index)).help(help));
    }
    flaws
}

fn never_by_tool(all: &[RuledNever], built: &Built) -> HashMap<String, Vec<usize>> {
    let mut by_tool: HashMap<_, Vec<usize>> = HashMap::new();
    let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
    let mut by_permission: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, never) in all.iter().enumerate() {
        for &kind in ToolKind::ALL {
            for name in kind.named_by(&never.rule) {
                by_name.entry((kind, name)).or_default().push(index);
            }
        }
        for permission in never.rule.permissions() {
            by_permission.entry(permission).or_default().push(index);
        }
    }
    for tool in built.catalogue.all() {
        let named = by_name.get(&(tool.kind(), tool.name().as_str()));
        let both = named.into_iter().chain(by_permission.get(tool.permission())).flatten();
        let indexes = BTreeSet::from_iter(both.copied());
        if !indexes.is_empty() {
            by_tool.insert(tool.qualified_name().to_owned(), Vec::from_iter(indexes));
        }
    }
    by_tool
}
