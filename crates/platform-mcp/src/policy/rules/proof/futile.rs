//! Conditions that are well-formed, and would not forbid what their author meant.

use std::{collections::BTreeMap, rc::Rc};

use platform_hosting::diagnostics::{Diagnostic, Location, closest};
use platform_schema::{
    Types,
    listed::placeholder,
    loose::folded,
    parts::{Part, Sense, parts},
};
use serde_json::Value;

use super::{Prover, logic::Logic, parameter::Parameter};
use crate::policy::rules::{condition::Condition, reading::Owner, syntax::listed_values};

/// They hold only if every member meets them, so one more member would get past a rule.
const OF_EVERY_MEMBER: [&str; 3] = ["additionalProperties", "patternProperties", "propertyNames"];

/// The distinct descriptions of one parameter, each with a tool that has it.
type Described = BTreeMap<usize, (usize, Rc<Parameter>)>;

impl Prover<'_> {
    /// What is wrong with the parts of a condition on `name` that forbid.
    pub(super) fn futile(
        &mut self,
        owner: Owner,
        name: &str,
        condition: &Condition,
        tools: &[usize],
        at: &Location,
    ) -> Vec<Diagnostic> {
        let mut forbidding = parts(&condition.schema, owner.sense());
        forbidding.retain(|part| part.sense == Sense::Forbids);
        if forbidding.is_empty() {
            return Vec::new();
        }
        let mut described = Described::new();
        for &tool in tools {
            if let Some(parameter) = self.parameter(tool, name) {
                described.entry(parameter.id).or_insert((tool, parameter));
            }
        }

        let mut flaws = Vec::new();
        for part in &forbidding {
            let at = at.join(&part.pointer);
            for keyword in
                OF_EVERY_MEMBER.into_iter().filter(|keyword| part.schema.get(keyword).is_some())
            {
                let flaw = Diagnostic::new(format!(
                    "`{keyword}` is about every member, so a call with one more member would not be forbidden"
                ));
                flaws.push(flaw.at(at.child(keyword).key()).help(format!("to forbid any such member, write `not = {{ {keyword} = … }}` with what each must meet")));
            }
            flaws.extend(
                self.futile_values(owner, name, part, &described)
                    .into_iter()
                    .map(|flaw| flaw.at(at.clone())),
            );
        }
        let is_futile = |(_, parameter): &(usize, Rc<Parameter>)| {
            Logic::forbids_nothing_of(parameter, condition)
        };
        if owner == Owner::Never
            && flaws.is_empty()
            && !described.is_empty()
            && described.values().all(is_futile)
        {
            let flaw = Diagnostic::new(format!(
                "no value that `{name}` can have meets this condition, so it forbids none"
            ));
            flaws.push(
                flaw.at(at.clone())
                    .help("compare it with the parameter's schema, or remove the rule"),
            );
        }
        flaws
    }

    fn futile_values(
        &mut self,
        owner: Owner,
        name: &str,
        part: &Part<'_>,
        described: &Described,
    ) -> Vec<Diagnostic> {
        let each = described
            .values()
            .map(|(tool, whole)| (*tool, self.parameters.within(whole, &part.path)));
        let places = Vec::from_iter(each);
        let mut flaws = Vec::new();
        for value in listed_values(part.schema)
            .into_iter()
            .flatten()
            .filter(|value| placeholder(value).is_none())
        {
            let is_listed = places
                .iter()
                .any(|(_, place)| place.listed().is_some_and(|all| all.contains(&value)));
            if let Some(text) = value.as_str().filter(|text| is_a_wildcard(text) && !is_listed) {
                let flaw = Diagnostic::new(format!(
                    "`{text}` is compared as plain text: a rule has no wildcards"
                ));
                flaws.push(flaw.help(format!(
                    "write `{{ pattern = '{}' }}`, in which `\\*` is a star itself",
                    as_pattern(text)
                )));
                continue;
            }
            let lacking =
                Vec::from_iter(places.iter().filter(|(_, place)| cannot_be(place, value)));
            let misspelt =
                lacking.iter().find_map(|(tool, place)| Some((*tool, meant_by(value, place)?)));
            let has_own_spelling = |meant: &str| {
                listed_values(part.schema).is_some_and(|all| all.iter().any(|one| one == meant))
            };
            let is_nowhere = owner == Owner::Never && lacking.len() == places.len();
            let (tool, help) = match (misspelt, lacking.first()) {
                (Some((tool, meant)), _) if !has_own_spelling(&meant) => (
                    tool,
                    format!("did you mean `{meant}`? List it too if another tool has this value"),
                ),
                (_, Some((tool, _))) if is_nowhere => {
                    (*tool, "compare it with the parameter's schema, or remove it".to_owned())
                }
                _ => continue,
            };
            let flaw = format!(
                "`{name}` of tool `{}` can never be {value}, so that forbids nothing",
                self.name(tool)
            );
            flaws.push(Diagnostic::new(flaw).help(help));
        }
        flaws
    }
}

fn is_a_wildcard(text: &str) -> bool {
    let is_percentage = text.trim_end_matches('%').parse::<f64>().is_ok();
    text.contains('*')
        || text.len() > 1 && (text.starts_with(['^', '%']) || text.ends_with('%') && !is_percentage)
}

fn as_pattern(text: &str) -> String {
    if text.starts_with('^') || text.contains(".*") {
        return text.to_owned();
    }
    let pieces = text.split(['*', '%']).map(|piece| regex::escape(piece).replace(r"\-", "-"));
    format!("^{}$", Vec::from_iter(pieces).join(".*"))
}

/// A value of another type than the parameter's is not futile: it makes every value match.
fn cannot_be(parameter: &Parameter, value: &Value) -> bool {
    if !parameter.types().meets(Types::of(value)) || parameter.admits(value) {
        return false;
    }
    let Some(text) = value.as_str() else { return value.is_number() };
    match parameter.listed() {
        Some(all) => {
            !all.iter().filter_map(|own| own.as_str()).any(|own| folded(own) == folded(text))
        }
        None => ![folded(text), text.to_uppercase()]
            .into_iter()
            .any(|form| parameter.admits(&form.into())),
    }
}

/// The listed value of which this one is a slip, or a shortening.
fn meant_by(value: &Value, parameter: &Parameter) -> Option<String> {
    let text = folded(value.as_str()?);
    let listed = Vec::from_iter(parameter.listed()?.into_iter().filter_map(Value::as_str));
    let is_longer_or_shorter = |own: &&str| {
        own.len().min(text.len()) >= 3
            && (folded(own).starts_with(&text) || text.starts_with(&folded(own)))
    };
    listed
        .iter()
        .copied()
        .find(is_longer_or_shorter)
        .or(closest(&text, listed.iter().copied()))
        .map(str::to_owned)
}
