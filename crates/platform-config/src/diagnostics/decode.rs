use std::marker::PhantomData;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::transform_subschemas};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Diagnostic, Location, closest,
    odd_space::{is_odd_space, named},
    source::steps,
};

/// Reads parsed values as a `T`, reporting every mismatch and quoting no value.
///
/// It checks against the schema derived from `T`, which is the one published for editors. Give `T`
/// `#[serde(deny_unknown_fields)]` to have unknown keys reported.
#[derive(Debug)]
pub struct Decoder<T> {
    schema: Value,
    validator: Validator,
    decodes: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + JsonSchema> Decoder<T> {
    /// Prepares to decode any number of values.
    ///
    /// # Panics
    /// If a hand-written `JsonSchema` implementation in `T` gives an invalid schema.
    pub fn new() -> Self {
        Self::of(Self::derived().to_value())
    }

    /// One that takes every struct in `T` to deny unknown fields.
    pub fn closed() -> Self {
        let mut schema = Self::derived();
        close(&mut schema);
        Self::of(schema.to_value())
    }

    fn derived() -> Schema {
        let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
        settings.into_generator().into_root_schema_for::<T>()
    }

    fn of(schema: Value) -> Self {
        let validator = jsonschema::validator_for(&schema).expect("a derived schema is valid");
        Self { schema, validator, decodes: PhantomData }
    }

    /// The JSON Schema (draft-07) of `T`.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Decodes `value`, which is written at `at`, and adds what is wrong with it to `problems`.
    ///
    /// Faulty members are left out, so a value may come back beside problems. It serves only to
    /// find further faults in the same run.
    pub fn decode(
        &self,
        mut value: Value,
        at: &Location,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<T> {
        let already = problems.len();
        if !self.validator.is_valid(&value) {
            let mut faulty = Vec::new();
            for error in self.validator.iter_errors(&value) {
                self.explain(&error, at, problems, &mut faulty);
            }
            for (parent, key) in faulty {
                if let Some(Value::Object(members)) = value.pointer_mut(&parent) {
                    members.shift_remove(&key);
                }
            }
        }
        let error = match serde_path_to_error::deserialize(value) {
            Ok(decoded) => return Some(decoded),
            Err(error) => error,
        };
        if problems.len() == already {
            let place = error.path().iter().fold(at.clone(), |place, step| match step {
                serde_path_to_error::Segment::Seq { index } => place.child(index),
                step => place.child(step),
            });
            // Serde's own words would quote the value.
            let message = format!("`{}` has a value that cannot be used there", place.path());
            problems.push(Diagnostic::new(message).at(place).help("check its form and its range"));
        }
        None
    }

    /// The JSON pointers of the parts of `value` that have another type than `T` takes there.
    pub(crate) fn mistyped(&self, value: &Value) -> Vec<String> {
        let errors = self.validator.iter_errors(value);
        let mistyped = errors.filter(|error| matches!(error.kind(), Kind::Type { .. }));
        mistyped.map(|error| error.instance_path().to_string()).collect()
    }

    fn explain(
        &self,
        error: &ValidationError<'_>,
        root: &Location,
        problems: &mut Vec<Diagnostic>,
        faulty: &mut Vec<(String, String)>,
    ) {
        let pointer = error.instance_path().as_str();
        let at = root.join(pointer);
        let subject = Some(at.path()).filter(|path| !path.is_empty());
        let subject = subject.map_or("the file".to_owned(), |path| format!("`{path}`"));
        let rule = error.schema_path().as_str().rsplit_once('/').map(|(rule, _)| rule);
        let rule = rule.and_then(|rule| self.schema.pointer(rule)).unwrap_or(&Value::Null);
        let (message, help) = match error.kind() {
            Kind::AdditionalProperties { unexpected } => {
                let known = rule["properties"].as_object().into_iter().flat_map(|keys| keys.keys());
                let known: Vec<&str> = known.map(String::as_str).collect();
                for key in unexpected {
                    at.child(key).conceal();
                    let help = match closest(key, known.iter().copied()) {
                        Some(meant) => format!("did you mean `{meant}`?"),
                        None => {
                            format!("correct or remove it; the keys here are {}", known.join(", "))
                        }
                    };
                    let mut unknown = Diagnostic::new(format!("unknown key `{key}` in {subject}"));
                    if let Some(space) = key.chars().find(|c| is_odd_space(*c)) {
                        unknown = unknown.note(format!("it has {}", named(space)));
                    }
                    problems.push(unknown.at(at.child(key).key()).help(help));
                    faulty.push((pointer.to_owned(), key.clone()));
                }
                return;
            }
            Kind::Required { property } => {
                let key = property.as_str().unwrap_or_default();
                let missing = Diagnostic::new(format!("{subject} lacks the key `{key}`")).at(at);
                return problems
                    .push(missing.help(advice(&format!("add `{key}`"), &rule["properties"][key])));
            }
            Kind::Type { .. } => {
                let wanted = rule["type"]
                    .as_array()
                    .map_or(std::slice::from_ref(&rule["type"]), Vec::as_slice);
                let wanted = wanted.iter().filter_map(Value::as_str).filter(|name| *name != "null");
                let wanted = wanted.map(type_in_words).collect::<Vec<_>>().join(" or ");
                let given = type_in_words(type_of(error.instance()));
                let is_one_word = !error.instance().is_array() && !error.instance().is_object();
                let remedy = if wanted.starts_with("text") && is_one_word {
                    "put it in quotes".into()
                } else if error.instance().is_object()
                    && rule["items"]["type"] == "object"
                    && at.file().ends_with(".toml")
                {
                    format!("begin each entry with `[[{}]]`", at.path())
                } else {
                    format!("write {wanted}")
                };
                (format!("{subject} must be {wanted}, not {given}"), advice(&remedy, rule))
            }
            Kind::Enum { options } => {
                let all = options.as_array().into_iter().flatten().filter(|one| !one.is_null());
                let all = Vec::from_iter(all.map(Value::to_string)).join(", ");
                (
                    error.masked_with(subject).to_string(),
                    advice(&format!("write one of {all}"), rule),
                )
            }
            _ => (error.masked_with(subject).to_string(), advice("change it", rule)),
        };
        problems.push(Diagnostic::new(message).at(at).help(help));
        if let (Some((parent, _)), Some(key)) = (pointer.rsplit_once('/'), steps(pointer).last()) {
            faulty.push((parent.to_owned(), key));
        }
    }
}

impl<T: DeserializeOwned + JsonSchema> Default for Decoder<T> {
    fn default() -> Self {
        Self::new()
    }
}

fn close(schema: &mut Schema) {
    let has = |keyword: &str| schema.get(keyword).is_some();
    let has_keys = has("properties");
    // No part of a flattened enum knows all the keys.
    if has("allOf") || has_keys && (has("anyOf") || has("oneOf") || has("$ref")) {
        return;
    }
    if has_keys && !has("additionalProperties") {
        schema.insert("additionalProperties".to_owned(), false.into());
    }
    transform_subschemas(&mut close, schema);
}

/// A remedy, followed by what the key is for, which is the first paragraph of its description.
fn advice(remedy: &str, rule: &Value) -> String {
    match rule["description"].as_str().and_then(|whole| whole.split("\n\n").next()) {
        Some(purpose) => format!("{remedy}. {}", purpose.replace('\n', " ")),
        None => remedy.to_owned(),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn type_in_words(name: &str) -> &'static str {
    match name {
        "boolean" => "true or false",
        "integer" => "a whole number",
        "number" => "a number",
        "string" => "text",
        "array" => "a list",
        "object" => "a map of keys",
        _ => "empty",
    }
}
