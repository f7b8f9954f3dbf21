//! Values that meet the letter of a restriction, and that whoever is called would read past it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::{
    Types, Validator,
    loose::{cleaned, climbs, is_same_name, resolved},
    parts::{Inside, Part, Sense, any_at, change_at, parts},
};

/// Each of these keywords says nothing of a value of another type.
pub const FOR_ONE_TYPE: [(Types, &str); 4] = [
    (Types::STRING, "pattern minLength maxLength"),
    (Types::NUMBER, "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
    (Types::ARRAY, "items prefixItems contains minItems maxItems uniqueItems"),
    (
        Types::OBJECT,
        "properties patternProperties additionalProperties propertyNames required minProperties maxProperties dependentRequired",
    ),
];

/// The parts of a pattern that are no literal letters.
static CLASS_OR_ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\[pP]\{[^}]*\}|\\.|\[(?:\\.|[^\]])*\]").expect("it is valid"));

/// How a value would get past a restriction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Evasion {
    /// An object has a restricted member under another spelling, such as `Repo` beside `repo`.
    Respelt,
    /// A text whose beginning a pattern fixes has a `..` segment.
    Climbs,
    /// A forbidden pattern matches the text once its case and its invisible characters are put aside.
    Disguised,
    /// It is of another type than the keywords that restrict it.
    OtherType,
}

impl Evasion {
    /// The rule that it breaks, to follow a parameter's name.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Respelt => "has a key that is another spelling of a restricted one",
            Self::Climbs => "must not have a `..` segment",
            Self::Disguised => "is another spelling of a value that is not allowed",
            Self::OtherType => "is not of the type that it is restricted to",
        }
    }
}

enum Probe {
    /// The members that are named there.
    Names(Vec<String>),
    Anchored,
    Forbidden {
        pattern: Validator,
        has_letters: bool,
    },
    Typed(Types),
}

/// The ways past one restriction.
#[derive(Default)]
pub struct Evasions {
    probes: Vec<(Vec<Inside>, Probe)>,
    /// Where it speaks of numbers, and perhaps of texts too.
    numeric: Vec<Vec<Inside>>,
}

impl Evasions {
    /// For a schema that a value must meet, beside that of its parameter.
    #[doc(hidden)]
    pub fn of_narrowing(narrowing: &Value) -> Self {
        let mut evasions = Self::of(narrowing, Sense::Admits);
        for Part { schema, path, .. } in
            parts(narrowing, Sense::Admits).into_iter().filter(|part| !part.is_conditional)
        {
            let implied = FOR_ONE_TYPE.iter().filter(|(_, keywords)| has_any(schema, keywords));
            let mut types = implied.fold(Types::NONE, |all, (one, _)| all | *one);
            if types != Types::NONE && !has_any(schema, "type enum const anyOf oneOf") {
                if schema.get("default").is_some() {
                    types = types | Types::NULL;
                }
                evasions.probes.push((path, Probe::Typed(types)));
            }
        }
        evasions
    }

    /// For the schema of a parameter that may be a path. Only its patterns are taken as restrictions.
    #[doc(hidden)]
    pub fn of_paths(schema: &Value) -> Self {
        let mut evasions = Self::of(schema, Sense::Admits);
        evasions.probes.retain(|(_, probe)| matches!(probe, Probe::Anchored));
        evasions
    }

    /// The ways past `restriction`, which admits or forbids as `sense` says.
    pub fn of(restriction: &Value, sense: Sense) -> Self {
        let mut evasions = Self::default();
        for Part { schema, path, sense, is_conditional, .. } in parts(restriction, sense) {
            let declared =
                schema["properties"].as_object().into_iter().flat_map(|members| members.keys());
            let required =
                schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            evasions.add_names(&path, declared.map(String::as_str).chain(required));
            if let Some(pattern) = schema["pattern"].as_str() {
                evasions.add_pattern(&path, pattern, sense);
            }
            let lists_a_number = schema["const"].is_number()
                || schema["enum"].as_array().is_some_and(|all| all.iter().any(Value::is_number));
            if is_conditional
                && (has_any(schema, FOR_ONE_TYPE[1].1) || lists_a_number && sense != Sense::Admits)
            {
                evasions.numeric.push(path);
            }
        }
        evasions
    }

    fn add_names<'n>(&mut self, path: &[Inside], names: impl Iterator<Item = &'n str>) {
        let names = Vec::from_iter(names.map(str::to_owned));
        match self
            .probes
            .iter_mut()
            .find(|(own, probe)| own == path && matches!(probe, Probe::Names(_)))
        {
            Some((_, Probe::Names(known))) => known.extend(names),
            _ if names.is_empty() => {}
            _ => self.probes.push((path.to_owned(), Probe::Names(names))),
        }
    }

    fn add_pattern(&mut self, path: &[Inside], pattern: &str, sense: Sense) {
        if pattern.starts_with('^') || pattern.contains('/') {
            self.probes.push((path.to_owned(), Probe::Anchored));
        }
        let is_negated = pattern.contains("(?!") || pattern.contains("(?<!");
        if sense != Sense::Admits
            && let Ok(validator) = Validator::for_rule(&json!({ "pattern": pattern }))
        {
            // One of classes alone, such as `^[A-Z]+$`, is about case.
            let has_letters = !is_negated
                && CLASS_OR_ESCAPE.replace_all(pattern, "").contains(char::is_alphabetic);
            self.probes
                .push((path.to_owned(), Probe::Forbidden { pattern: validator, has_letters }));
        }
    }

    /// The first that `value` takes.
    #[doc(hidden)]
    pub fn taken_by(&self, value: &Value) -> Option<Evasion> {
        let (_, probe) = self
            .probes
            .iter()
            .find(|(path, probe)| any_at(value, path, &|inner| probe.trips(inner)))?;
        Some(match probe {
            Probe::Names(_) => Evasion::Respelt,
            Probe::Anchored => Evasion::Climbs,
            Probe::Forbidden { .. } => Evasion::Disguised,
            Probe::Typed(_) => Evasion::OtherType,
        })
    }

    /// `value` with the numbers that its texts spell, where a branch of the restriction is about
    /// numbers. `None` if there is no such text.
    #[doc(hidden)]
    pub fn with_numbers(&self, value: &Value) -> Option<Value> {
        let mut changed = None;
        for path in self
            .numeric
            .iter()
            .filter(|path| any_at(value, path, &|inner| spelt_by(inner).is_some()))
        {
            change_at(changed.get_or_insert_with(|| value.clone()), path, &|inner| {
                if let Some(number) = spelt_by(inner) {
                    *inner = number;
                }
            });
        }
        changed
    }
}

impl std::fmt::Debug for Evasions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Evasions").finish_non_exhaustive()
    }
}

impl Probe {
    fn trips(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Names(names), Value::Object(members)) => members.keys().any(|key| {
                !names.contains(key) && names.iter().any(|name| is_same_name(name, key))
            }),
            (Self::Anchored, Value::String(text)) => climbs(text),
            (Self::Forbidden { pattern, has_letters }, Value::String(text)) => {
                let cleaned = cleaned(text);
                let mut forms = vec![resolved(&cleaned), cleaned];
                if *has_letters {
                    let cased =
                        forms.iter().flat_map(|form| [form.to_lowercase(), form.to_uppercase()]);
                    forms.extend(Vec::from_iter(cased));
                }
                forms.retain(|form| form != text);
                !forms.is_empty()
                    && !pattern.is_valid(value)
                    && forms.into_iter().any(|form| pattern.is_valid(&form.into()))
            }
            (Self::Typed(types), _) => !types.meets(Types::of(value)),
            _ => false,
        }
    }
}

fn has_any(schema: &Value, keywords: &str) -> bool {
    keywords.split(' ').any(|keyword| schema.get(keyword).is_some())
}

fn spelt_by(value: &Value) -> Option<Value> {
    let digits = cleaned(value.as_str()?).replace(['_', ','], "");
    let number: f64 =
        digits.parse().ok().filter(|_| digits.contains(|one: char| one.is_ascii_digit()))?;
    Some(digits.parse::<i64>().map_or(json!(number.clamp(f64::MIN, f64::MAX)), Value::from))
}
