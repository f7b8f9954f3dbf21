//! Tells a model what is wrong with its arguments: the path and the rule, never the value.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use serde_json::Value;

use crate::{
    Validator,
    portability::is_portable_key,
    walk::{self, Detail},
};

const MAX_PROBLEMS: usize = 8;
const MAX_LISTED: usize = 40;
const MAX_REASON_CHARS: usize = 500;
/// How serde's messages begin. They quote the value, where a type's own says what its author chose.
const SERDES_OWN: [&str; 5] =
    ["invalid type", "invalid value", "invalid length", "unknown ", "data did not match"];

/// What some arguments break.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problems {
    /// For whoever has sent them. It may repeat a key that they chose.
    pub words: String,
    /// For a record: only parameters and keywords of the schema.
    pub summary: String,
}

impl Problems {
    /// `summary` must hold nothing that a caller chose.
    pub fn new(words: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { words: words.into(), summary: summary.into() }
    }
}

/// What `arguments` break, or `None` if they are valid. Their `2.0` becomes `2`: JSON Schema counts
/// it as an integer, and Rust types and command lines do not.
pub fn problems(validator: &Validator, schema: &Value, arguments: &mut Value) -> Option<Problems> {
    let exact = make_integers_whole(arguments);
    if validator.is_valid(arguments) {
        let pointer = if exact { None } else { walk::float_for_integer(schema, arguments) }?;
        let subject = written(pointer.split('/').skip(1).map(str::to_owned));
        return Some(Problems::new(
            format!("{subject} must be written in digits alone, and fit 64 bits"),
            format!("{} is no exact integer", parameter_at(&pointer, schema)),
        ));
    }
    let (mut lines, mut summaries) = (Vec::new(), Vec::new());
    for error in causes(&errors(validator, schema, arguments)) {
        describe(error, schema, &mut lines);
        summaries.push(summary(error, schema));
    }
    if lines.is_empty() {
        let why = "they break the input schema, and are too large or nest too deeply to say where";
        return Some(Problems::new(format!("{why}; send a smaller part of them to find out"), why));
    }
    lines.truncate(MAX_PROBLEMS);
    summaries.dedup();
    Some(Problems::new(lines.join("; "), summaries.join("; ")))
}

fn summary(error: &ValidationError<'_>, schema: &Value) -> String {
    let (pointer, keyword) = (error.instance_path().as_str(), error.kind().keyword());
    match (pointer, error.kind()) {
        ("", Kind::Required { property }) => {
            format!("`{}` is missing", property.as_str().unwrap_or_default())
        }
        ("", Kind::AdditionalProperties { .. } | Kind::UnevaluatedProperties { .. }) => {
            "a parameter is unknown".to_owned()
        }
        ("", _) => format!("the arguments break `{keyword}`"),
        _ => format!("{} breaks `{keyword}`", parameter_at(pointer, schema)),
    }
}

/// The parameter that `pointer` leads into. A name that the schema lacks is the caller's text.
fn parameter_at(pointer: &str, schema: &Value) -> String {
    match pointer.split('/').nth(1).filter(|name| schema["properties"].get(name).is_some()) {
        Some(name) => format!("`{name}`"),
        None => "an argument".to_owned(),
    }
}

/// The rule that a result breaks, as its place in the schema: one in the result could quote a caller.
pub fn broken_rule(validator: &Validator, schema: &Value, result: &Value) -> Option<String> {
    (!validator.is_valid(result)).then(|| {
        let errors = errors(validator, schema, result);
        errors.first().map_or("not known".to_owned(), |error| error.schema_path().to_string())
    })
}

fn errors<'a>(
    validator: &'a Validator,
    schema: &Value,
    invalid: &'a Value,
) -> Vec<ValidationError<'a>> {
    match walk::affordable_detail(schema, invalid) {
        Detail::Every => validator.errors(invalid).take(MAX_PROBLEMS).collect(),
        Detail::First => Vec::from_iter(validator.first_error(invalid)),
        Detail::None => Vec::new(),
    }
}

/// Without those that follow from another: a part that fails leaves all its members unevaluated.
fn causes<'a, 'e>(
    errors: &'a [ValidationError<'e>],
) -> impl Iterator<Item = &'a ValidationError<'e>> {
    let is_unevaluated =
        |error: &ValidationError<'_>| matches!(error.kind(), Kind::UnevaluatedProperties { .. });
    errors.iter().filter(move |error| {
        let is_its_cause = |other: &ValidationError<'_>| match other
            .instance_path()
            .as_str()
            .strip_prefix(error.instance_path().as_str())
        {
            Some("") => !is_unevaluated(other),
            below => below.is_some_and(|below| below.starts_with('/')),
        };
        !is_unevaluated(error) || !errors.iter().any(is_its_cause)
    })
}

/// False if some float is too large to be sure which integer was meant.
fn make_integers_whole(value: &mut Value) -> bool {
    const EXACT: f64 = (1u64 << 53) as f64;
    let each = |exact, inner| make_integers_whole(inner) && exact;
    match value {
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(float) if float.abs() >= EXACT => false,
            Some(float) if float.fract() == 0.0 => {
                *number = (float as i64).into();
                true
            }
            _ => true,
        },
        Value::Array(items) => items.iter_mut().fold(true, each),
        Value::Object(members) => members.values_mut().fold(true, each),
        _ => true,
    }
}

/// Reads a value that meets the schema of `T`. If it still does not fit, the error says why.
#[doc(hidden)]
pub fn read_as<'de, T: serde::Deserialize<'de>>(
    value: impl serde::Deserializer<'de, Error = serde_json::Error>,
) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| unreadable(&error))
}

fn unreadable(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let steps = error.path().iter().map(|step| match step {
        serde_path_to_error::Segment::Seq { index } => index.to_string(),
        step => step.to_string(),
    });
    let (subject, reason) = (written(steps), error.inner().to_string());
    if SERDES_OWN.iter().any(|start| reason.starts_with(start)) {
        format!("{subject} is out of range, or not in the form that the tool reads")
    } else {
        format!("{subject} is refused: {reason:.MAX_REASON_CHARS$}")
    }
}

/// Of the forms of a tagged enum, those whose tag the value has. If it has none, the error says so.
fn by_tag<'b, 'e>(
    branches: Vec<&'b Vec<ValidationError<'e>>>,
    pointer: &str,
) -> Result<Vec<&'b Vec<ValidationError<'e>>>, String> {
    let wrong_tag = |branch: &'b Vec<ValidationError<'e>>| {
        branch.iter().find_map(|inner| {
            let (parent, name) = inner.instance_path().as_str().rsplit_once('/')?;
            match inner.kind() {
                Kind::Constant { expected_value } if parent == pointer => {
                    Some((name, expected_value))
                }
                _ => None,
            }
        })
    };
    let member = |name: &str| written(pointer.split('/').skip(1).chain([name]).map(str::to_owned));
    let tags = Vec::from_iter(branches.iter().filter_map(|branch| wrong_tag(branch)));
    if let Some((name, _)) = tags.first()
        && tags.iter().filter(|(other, _)| other == name).count() == branches.len()
    {
        let options = listed(tags.iter().map(|(_, value)| value.to_string()));
        return Err(format!("{} must be one of {options}", member(name)));
    }
    let missing = |branch: &'b Vec<ValidationError<'e>>| {
        branch.iter().filter_map(|inner| match inner.kind() {
            Kind::Required { property } if inner.instance_path().as_str() == pointer => {
                property.as_str()
            }
            _ => None,
        })
    };
    let is_in_all =
        |name: &&str| branches.iter().all(|branch| missing(branch).any(|own| own == *name));
    if let Some(name) = branches.first().and_then(|first| missing(first).find(is_in_all)) {
        return Err(format!("{} is required", member(name)));
    }
    let tagged =
        Vec::from_iter(branches.iter().copied().filter(|branch| wrong_tag(branch).is_none()));
    Ok(if tagged.is_empty() { branches } else { tagged })
}

fn describe(error: &ValidationError<'_>, schema: &Value, lines: &mut Vec<String>) {
    let pointer = error.instance_path().as_str();
    let steps = || pointer.split('/').skip(1).map(str::to_owned);
    let subject = written(steps());
    let member = |name: &str| written(steps().chain([name.to_owned()]));
    lines.push(match error.kind() {
        Kind::Required { property } => {
            format!("{} is required", member(property.as_str().unwrap_or_default()))
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let names = listed(unexpected.iter().map(|name| member(name)).take(MAX_PROBLEMS));
            match schema["properties"].as_object().filter(|_| pointer.is_empty()) {
                Some(known) if known.is_empty() => {
                    format!("{names} is not allowed: the tool takes no arguments")
                }
                Some(known) => format!(
                    "{names} is not allowed: the parameters are {}",
                    listed(known.keys().cloned())
                ),
                None => format!("{names} is not allowed"),
            }
        }
        Kind::Enum { options } => {
            let options = options.as_array().into_iter().flatten().map(Value::to_string);
            format!("{subject} must be one of {}", listed(options))
        }
        Kind::Constant { expected_value } => format!("{subject} must be {expected_value}"),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            // A branch for another type of value is not what the caller was aiming at.
            let other_type = |inner: &ValidationError<'_>| {
                matches!(inner.kind(), Kind::Type { .. })
                    && inner.instance_path().as_str() == pointer
            };
            let aimed_at: Vec<_> =
                context.iter().filter(|branch| !branch.iter().any(other_type)).collect();
            let branches = if aimed_at.is_empty() { context.iter().collect() } else { aimed_at };
            let branches = match by_tag(branches, pointer) {
                Ok(branches) => branches,
                Err(line) => return lines.push(line),
            };
            let mut reasons = Vec::new();
            for inner in
                branches.iter().take(MAX_PROBLEMS).filter_map(|branch| causes(branch).next())
            {
                describe(inner, &Value::Null, &mut reasons);
            }
            reasons.dedup();
            match &reasons[..] {
                [only] => only.clone(),
                _ => format!(
                    "{subject} must take one of its allowed forms ({})",
                    reasons.join(", or ")
                ),
            }
        }
        // The library's words for these would quote what the caller sent.
        Kind::PropertyNames { .. } => format!("{subject} has a key that breaks `propertyNames`"),
        Kind::UnevaluatedItems { .. } | Kind::AdditionalItems { .. } => {
            format!("{subject} has too many items")
        }
        Kind::FromUtf8 { .. } => format!("{subject} is not encoded as the schema says"),
        Kind::Custom { message, .. } => format!("{subject} {message}"),
        Kind::FalseSchema => format!("{subject} is not allowed"),
        _ => error.masked_with(subject).to_string(),
    });
}

/// A path such as `users[0].name`. A key that looks more like data than a name is not repeated.
fn written(steps: impl Iterator<Item = String>) -> String {
    let path: String = steps
        .map(|step| match step.parse::<u32>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if is_portable_key(&step) => format!(".{step}"),
            Err(_) => ".<key>".to_owned(),
        })
        .collect();
    if path.is_empty() {
        "the argument object".to_owned()
    } else {
        format!("`{}`", path.trim_start_matches('.'))
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.take(MAX_LISTED + 1).collect();
    if let Some(beyond) = items.get_mut(MAX_LISTED) {
        *beyond = "and more".to_owned();
    }
    items.join(", ")
}

/// Whether the schema has nothing against the value of this one of `arguments`, whatever it has against the others.
#[doc(hidden)]
pub fn admits_member(validator: &Validator, arguments: &Value, name: &str) -> bool {
    let own = super::keywords::step("", name);
    validator.errors(arguments).all(|error| error.instance_path().as_str() != own)
}
