//! Proves at startup that no grant admits a call that a `never` rule forbids.
//!
//! A rule forbids a call only if all of its conditions match, so one parameter on which the grant
//! rules that out is a proof. Failing that, a call is looked for. With neither, the rule is unproved.

mod bundles;
mod fit;
mod futile;
mod logic;
mod parameter;
mod witness;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
    time::{Duration, Instant},
};

use platform_hosting::{Finding, HostStartupError, Prepare, diagnostics::Diagnostic};
use platform_permissions::Permission;
use platform_schema::SchemaTypes;

use super::{
    Proof,
    condition::Condition,
    rulebook::{Rulebook, RuledGrant, RuledNever, covers_as_twin},
};
use crate::{ToolCatalogue, catalogue::Entry};
use bundles::{Bundles, Question};
use logic::Logic;
use parameter::{Parameter, Parameters};
pub(crate) use witness::one_of;
use witness::{Search, Witness};

/// For all proofs together. What is left after it is unproved.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The work on a rule ends once this many grants violate it, or this many are undecided.
const MAX_NAMED: usize = 20;

struct Prover<'a> {
    book: &'a Rulebook,
    tools: Vec<Known<'a>>,
    /// Indexes of `tools`.
    by_permission: HashMap<&'a Permission, Vec<usize>>,
    /// By permission and parameter: one tool for each way in which they describe it, or lack it.
    unlike: HashMap<(&'a Permission, String), Vec<usize>>,
    parameters: Parameters,
    logic: Logic,
    deadline: Instant,
}

struct Known<'a> {
    entry: &'a Entry,
    /// Of its parameters.
    names: BTreeSet<String>,
    /// Those that a rule has asked about.
    parameters: HashMap<String, Rc<Parameter>>,
}

enum Doubt {
    Violated(usize, Witness),
    Undecided(usize),
}

/// One for each `never` rule of `book`, with the numbers of the grants that are in doubt.
pub(super) fn prove(
    book: &Rulebook,
    catalogue: &ToolCatalogue,
    prepare: &mut Prepare<'_>,
) -> Vec<(Proof, Vec<usize>)> {
    let mut prover = Prover::new(book, catalogue, prepare);
    let fitting = Vec::from_iter(
        book.grants
            .iter()
            .filter(|grant| grant.conditions.is_empty() || prover.grant_fits(grant, prepare)),
    );
    let bundles = Bundles::of(if book.never.is_empty() { &[] } else { &fitting });
    let mut tools_of_rules = vec![Vec::new(); book.never.len()];
    for tool in 0..prover.tools.len() {
        for index in book.never_by_tool.get(prover.name(tool)).into_iter().flatten() {
            tools_of_rules[*index].push(tool);
        }
    }
    let mut proofs = Vec::new();
    for (never, tools) in book.never.iter().zip(tools_of_rules) {
        // With a key left out of a rule, a proof would be about another rule.
        let mut doubted = Vec::new();
        let proof = if !prover.never_fits(never, &tools, prepare) || !prepare.rules_are_whole() {
            Proof::Unproved
        } else if never.rule.overrides_grants() {
            Proof::NotNeeded
        } else {
            prover.prove(never, &tools, &fitting, &bundles, &mut doubted, prepare)
        };
        proofs.push((proof, doubted));
    }
    if prepare.rules_are_whole() {
        for grant in fitting.iter().filter(|grant| !grant.rule.is_outright()) {
            prover.warn_if_shadowed(grant, prepare);
        }
    }
    proofs
}

impl<'a> Prover<'a> {
    fn new(book: &'a Rulebook, catalogue: &'a ToolCatalogue, prepare: &Prepare<'_>) -> Self {
        let mut tools = Vec::new();
        let mut by_permission: HashMap<_, Vec<usize>> = HashMap::new();
        // A tool that another fault has maimed would seem to lack its parameters.
        for entry in catalogue
            .entries()
            .filter(|entry| !prepare.explains_missing_tool(entry.definition.qualified_name()))
        {
            let types = SchemaTypes::new(entry.definition.input_schema());
            let names = types.property_names(&[]).into_iter().map(str::to_owned).collect();
            by_permission.entry(entry.definition.permission()).or_default().push(tools.len());
            tools.push(Known { entry, names, parameters: HashMap::new() });
        }
        Self {
            book,
            tools,
            by_permission,
            unlike: HashMap::new(),
            parameters: Parameters::default(),
            logic: Logic::default(),
            deadline: Instant::now() + TIME_LIMIT,
        }
    }

    fn is_late(&self) -> bool {
        Instant::now() > self.deadline
    }

    fn name(&self, tool: usize) -> &'a str {
        self.tools[tool].entry.definition.qualified_name()
    }

    /// Those of the tools that its holders may call, and of those whose calls they may approve.
    fn permissions_behind(&self, grant: &'a RuledGrant) -> BTreeSet<&'a Permission> {
        let mut permissions = BTreeSet::from_iter(grant.rule.permissions());
        for (held, demanding) in &self.book.demanding {
            let mut approvers =
                demanding.iter().filter_map(|index| self.book.grants[*index].approver());
            if approvers.any(|approver| grant.rule.permissions().any(|own| own == approver)) {
                permissions.insert(held);
            }
        }
        permissions
    }

    fn tools_of(&self, permission: &Permission) -> &[usize] {
        self.by_permission.get(permission).map_or(&[], Vec::as_slice)
    }

    /// What holds of `name` in these tools of the permission holds of it in all.
    fn unlike_in(&mut self, permission: &'a Permission, name: &str) -> Vec<usize> {
        let key = (permission, name.to_owned());
        if !self.unlike.contains_key(&key) {
            let mut seen = HashSet::new();
            let mut tools = self.tools_of(permission).to_vec();
            tools.retain(|tool| seen.insert(self.parameter(*tool, name).map(|own| own.id)));
            self.unlike.insert(key.clone(), tools);
        }
        self.unlike[&key].clone()
    }

    /// `None` if the tool has none of this name.
    fn parameter(&mut self, tool: usize, name: &str) -> Option<Rc<Parameter>> {
        let known = &mut self.tools[tool];
        if !known.parameters.contains_key(name) && known.names.contains(name) {
            known
                .parameters
                .insert(name.to_owned(), self.parameters.of(&known.entry.definition, name));
        }
        known.parameters.get(name).cloned()
    }

    fn prove(
        &mut self,
        never: &RuledNever,
        tools: &[usize],
        grants: &[&RuledGrant],
        bundles: &Bundles<'_>,
        doubted: &mut Vec<usize>,
        prepare: &mut Prepare<'_>,
    ) -> Proof {
        let kinds = self.one_of_each_kind(never, tools);
        let mut violations = 0;
        let mut unproved_grants = BTreeSet::new();
        for (permission, tools) in &kinds {
            if self.is_late() {
                unproved_grants.extend(0..grants.len());
                break;
            }
            let has_twins = tools.iter().any(|tool| self.has_twins(never, *tool));
            let question = Question { conditions: &never.conditions, has_twins };
            bundles.add_unproved(permission, &question, &mut self.logic, &mut unproved_grants);
        }
        for grant in unproved_grants.into_iter().map(|index| grants[index]) {
            let permissions = BTreeSet::from_iter(grant.rule.permissions());
            let tools = Vec::from_iter(
                permissions
                    .into_iter()
                    .filter_map(|permission| kinds.get(permission))
                    .flatten()
                    .copied(),
            );
            if tools.is_empty()
                || never.rule.yields_to_approval() && grant.approver().is_some()
                || never.rule.exceptions().any(|callers| callers.includes(grant.rule.callers()))
            {
                continue;
            }
            if self.is_late() {
                let late = Diagnostic::new(format!(
                    "the rule `{}` was not proved within {} s",
                    never.rule.name(),
                    TIME_LIMIT.as_secs()
                ));
                prepare.report(unproved(late, never));
                return Proof::Unproved;
            }
            match self.examine(never, grant, &tools) {
                None => {}
                Some(Doubt::Violated(tool, witness)) => {
                    prepare.fault(violated(never, grant, self.name(tool), &witness));
                    violations += 1;
                }
                Some(Doubt::Undecided(tool)) => {
                    doubted.push(grant.number);
                    prepare.report(undecided(never, grant, self.name(tool)));
                }
            }
            if violations == MAX_NAMED || doubted.len() == MAX_NAMED {
                break;
            }
        }
        if violations == 0 && doubted.is_empty() { Proof::Proved } else { Proof::Unproved }
    }

    /// By permission. Tools that describe the rule's parameters alike have the same proofs.
    fn one_of_each_kind(
        &mut self,
        never: &RuledNever,
        tools: &[usize],
    ) -> HashMap<&'a Permission, Vec<usize>> {
        let mut seen = HashSet::new();
        let mut kinds: HashMap<_, Vec<usize>> = HashMap::new();
        for &tool in tools {
            let permission = self.tools[tool].entry.definition.permission();
            let ids = Vec::from_iter(
                never
                    .conditions
                    .iter()
                    .map(|(name, _)| self.parameter(tool, name).map(|parameter| parameter.id)),
            );
            if self.has_twins(never, tool) || seen.insert((permission, ids)) {
                kinds.entry(permission).or_default().push(tool);
            }
        }
        kinds
    }

    fn has_twins(&self, never: &RuledNever, tool: usize) -> bool {
        never.conditions.iter().any(|(name, _)| !self.twins(never, tool, name).is_empty())
    }

    /// The other parameters that the rule's condition on `name` covers.
    fn twins(&self, never: &RuledNever, tool: usize, name: &str) -> Vec<String> {
        let Known { entry, names, .. } = &self.tools[tool];
        let is_covered = |other: &&String| covers_as_twin(name, &never.conditions, entry, other);
        names.iter().filter(is_covered).cloned().collect()
    }

    /// Whether the grant rules out what is forbidden, for `name` and for each of its twins.
    fn excludes(
        &mut self,
        never: &RuledNever,
        grant: &RuledGrant,
        tool: usize,
        name: &str,
        forbidden: &Condition,
    ) -> bool {
        let mut covered = self.twins(never, tool, name);
        covered.push(name.to_owned());
        covered.iter().all(|one| {
            let granted = grant.condition_on(one).or(grant.condition_on(name));
            let parameter = self.parameter(tool, one);
            parameter.is_some_and(|parameter| self.logic.excludes(&parameter, granted, forbidden))
        })
    }

    /// `None` if it is proved for each of the tools.
    fn examine(
        &mut self,
        never: &RuledNever,
        grant: &RuledGrant,
        tools: &[usize],
    ) -> Option<Doubt> {
        // A caller who lacks an attribute matches each condition that needs it.
        let is_certain = |name: &String| {
            name == "issuer"
                || name == "subject"
                || grant.conditions.iter().any(|(_, own)| own.placeholders.contains(name))
        };
        let decisive: Vec<(&str, &Condition)> = Vec::from_iter(
            never
                .conditions
                .iter()
                .filter(|(_, condition)| condition.placeholders.iter().all(is_certain))
                .map(|(name, condition)| (name.as_str(), &**condition)),
        );
        // Most proofs need nothing of the tool, and then hold for all of them at once.
        let any = self.parameters.any();
        let may_name_a_twin =
            grant.conditions.len() > 1 && tools.iter().any(|tool| self.has_twins(never, *tool));
        if decisive
            .iter()
            .any(|(name, forbidden)| self.logic.excludes(&any, grant.condition_on(name), forbidden))
            && !may_name_a_twin
        {
            return None;
        }
        let mut undecided = None;
        for &tool in tools {
            let is_proved = decisive
                .iter()
                .any(|(name, forbidden)| self.excludes(never, grant, tool, name, forbidden));
            if !is_proved {
                let search = Search {
                    tool: self.tools[tool].entry,
                    grant,
                    never,
                    parameters: &mut self.parameters,
                };
                if let Some(witness) = search.run() {
                    return Some(Doubt::Violated(tool, witness));
                }
                undecided = undecided.or(Some(tool));
            }
            if self.is_late() {
                return Some(Doubt::Undecided(undecided.unwrap_or(tool)));
            }
        }
        undecided.map(Doubt::Undecided)
    }
}

fn violated(
    never: &RuledNever,
    grant: &RuledGrant,
    tool: &str,
    witness: &Witness,
) -> HostStartupError {
    let Witness { caller, arguments, is_whole } = witness;
    let attributes = String::from_iter(
        caller.attributes().map(|(name, value)| format!(" with {name} {value:?}")),
    );
    let rest = if *is_whole { "" } else { " and its other required arguments" };
    let remedy = match never.conditions.first() {
        _ if never.rule.yields_to_approval() => {
            "give the grant an `approved_by` or a narrower `where`".to_owned()
        }
        Some((name, _)) => format!("narrow the grant with a `where` on `{name}`"),
        None => "take the permission out of the grant".to_owned(),
    };
    let diagnostic = Diagnostic::new(format!("grant {}, to {}, admits a call that the rule `{}` forbids", grant.number, grant.rule.callers(), never.rule.name()))
        .at(grant.rule.location().clone())
        .note(format!("{caller}{attributes} could call `{tool}` with {arguments}{rest}"))
        .note(format!("the rule is at {}", never.rule.location()))
        .help(format!("{remedy}, name its callers under the rule's `except`, or make the rule a plain denial with `overrides_grants = true`"));
    HostStartupError::custom("rule_violated", Some(tool), diagnostic)
}

fn undecided(never: &RuledNever, grant: &RuledGrant, tool: &str) -> Finding {
    let doubt = Diagnostic::new(format!(
        "cannot decide whether grant {} admits a call of `{tool}` that the rule `{}` forbids",
        grant.number,
        never.rule.name()
    ));
    unproved(doubt.note(format!("the grant is at {}", grant.rule.location())), never)
        .with_tool(tool)
}

fn unproved(doubt: Diagnostic, never: &RuledNever) -> Finding {
    let help = "it is enforced on every call all the same. Lists and bounds can be proved, and patterns seldom; or set `overrides_grants = true`";
    Finding::warning("rule_unproved", doubt.at(never.rule.location().child("name")).help(help))
}
