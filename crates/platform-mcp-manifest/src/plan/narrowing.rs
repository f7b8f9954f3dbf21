//! A narrowing that closes less than its author meant, or that no value meets.

use std::sync::LazyLock;

use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::schema::{SchemaTypes, Step, Types, admits, admits_nothing, subschemas};
use regex::Regex;
use serde_json::{Value, json};

use super::declared::Declared;
use crate::{parameters::Parameter, reader::Reader};

/// The keywords that a validator ignores for a value of any other type.
const FOR_ONE_TYPE: [(Types, &str, &str); 4] = [
    (Types::STRING, "text", "pattern minLength maxLength"),
    (Types::NUMBER, "a number", "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"),
    (
        Types::ARRAY,
        "a list",
        "items prefixItems contains minContains maxContains minItems maxItems uniqueItems",
    ),
    (
        Types::OBJECT,
        "an object",
        "properties patternProperties additionalProperties propertyNames required minProperties maxProperties dependentRequired dependentSchemas",
    ),
];
/// Keywords that do nothing without the other.
const NEEDS: [(&str, &str); 4] =
    [("then", "if"), ("else", "if"), ("minContains", "contains"), ("maxContains", "contains")];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[A-Za-z_][^{}]*\}|\{caller\.[^{}]*\}").expect("it is valid"));

pub(super) fn check(
    declared: &Declared<'_>,
    narrowing: &Value,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let name = &declared.parameter.name;
    let faults_before = reader.problems.len();
    check_keywords(
        narrowing,
        &SchemaTypes::new(declared.all),
        &[Step::Member(declared.parameter.key())],
        at,
        reader,
    );
    if let Some(placeholder) = placeholder_in(narrowing) {
        let unfilled = Diagnostic::new(format!(
            "under `narrow`, `{placeholder}` is plain text, and nothing fills it"
        ))
        .at(at.clone())
        .help("write the values themselves, or fill the parameter on the server with `fixed`");
        return reader.report(Finding::fault("unexpanded_variable", unfilled));
    }
    if let Some(default) = narrowing.get("default").filter(|default| !default.is_null())
        && admits(narrowing, default) == Some(false)
    {
        let message = format!(
            "the narrowing of `{name}` refuses its own `default`, which would be sent all the same"
        );
        reader.fault(at.child("default"), message, "give a default that it admits");
    }
    if reader.problems.len() == faults_before {
        check_defaults(declared, narrowing, at, reader);
    }
    let wants_null = SchemaTypes::new(narrowing).at(&[]) == Types::NULL;
    let holder = declared.holder(&json!({ "allOf": [narrowing, if wants_null { json!(true) } else { json!({ "not": { "type": "null" } }) }] }));
    if reader.problems.len() == faults_before && admits_nothing(&holder) {
        let warning = Diagnostic::new(format!("no value meets both the schema of `{name}` and its narrowing"))
            .at(at.clone())
            .help("check its bounds and its type: a list is narrowed under `items`. To take it away, use `omit`");
        reader.report(Finding::warning("unsatisfiable_narrowing", warning));
    }
}

/// A default is not validated, whether we send it or the API applies it.
fn check_defaults(
    declared: &Declared<'_>,
    narrowing: &Value,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let Parameter { name, schema, needed, has_default_there, .. } = declared.parameter;
    let own = &narrowing["default"];
    let theirs = &schema["default"];
    if !own.is_null() {
        if admits(&declared.holder(&true.into()), &json!({ "value": own })) == Some(false) {
            let warning = Diagnostic::new(format!("the schema of `{name}` refuses this `default`"))
                .at(at.child("default"))
                .help("check its type and its bounds");
            reader.report(Finding::warning("unsatisfiable_narrowing", warning));
        }
    } else if narrowing.get("default").is_some()
        && !theirs.is_null()
        && !needed
        && *has_default_there
        && admits(narrowing, theirs) == Some(false)
    {
        let doubt = Diagnostic::new(format!(
            "if `{name}` is left out, the API applies a default that the narrowing refuses"
        ))
        .at(at.clone())
        .help("give the narrowing a `default` that it admits, or none, so that the parameter is required");
        reader.report(Finding::fault("open_narrowing", doubt));
    }
}

/// A keyword that can never apply lets every value through, where its author meant to close.
fn check_keywords(
    narrowing: &Value,
    types: &SchemaTypes<'_>,
    path: &[Step],
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let admitted = types.at(path) & SchemaTypes::new(&json!({ "type": narrowing["type"] })).at(&[]);
    for (keyword, _) in narrowing.as_object().into_iter().flatten() {
        let here = at.child(keyword).key();
        let typed = FOR_ONE_TYPE
            .iter()
            .find(|(_, _, keywords)| keywords.split(' ').any(|known| known == keyword));
        if let Some((_, needed, _)) =
            typed.filter(|(needed, ..)| admitted != Types::NONE && !admitted.meets(*needed))
        {
            let actual = FOR_ONE_TYPE.iter().find(|(kind, ..)| admitted.meets(*kind));
            let help = match actual {
                Some((Types::ARRAY, ..)) => {
                    "the value is a list: put what each item must meet under `items`".to_owned()
                }
                Some((_, actual, keywords)) => {
                    format!("the value is {actual}: use `enum`, or {}", keywords.replace(' ', ", "))
                }
                None => "use `const` or `enum`".to_owned(),
            };
            reader.fault(
                here,
                format!("`{keyword}` applies only to {needed}, so here it narrows nothing"),
                help,
            );
        } else if let Some((_, other)) =
            NEEDS.iter().find(|(one, other)| one == keyword && narrowing.get(other).is_none())
        {
            reader.fault(
                here,
                format!("`{keyword}` narrows nothing without `{other}`"),
                format!("add `{other}` beside it"),
            );
        }
    }
    let has_any =
        |keywords: &str| keywords.split(' ').any(|keyword| narrowing.get(keyword).is_some());
    let is_one_or_many = admitted != Types::ANY
        && admitted.meets(Types::ARRAY)
        && admitted.meets(Types::STRING | Types::NUMBER);
    if is_one_or_many
        && FOR_ONE_TYPE[..2].iter().any(|(.., keywords)| has_any(keywords))
        && !has_any("items enum const")
    {
        let doubt =
            Diagnostic::new("the value may also be a list, whose items this does not narrow")
                .at(at.clone())
                .help("repeat it under `items`, or add a `type` that rules out a list");
        reader.report(Finding::fault("open_narrowing", doubt));
    }
    for inner in subschemas(narrowing) {
        let at = at.join(&inner.pointer());
        let step = match (inner.keyword(), inner.key()) {
            _ if inner.is_in_place() => None,
            ("properties", Some(name)) => Some(Step::Member(name.to_owned())),
            ("prefixItems", Some(index)) => index.parse().ok().map(Step::Item),
            ("items" | "contains", None) => Some(Step::Item(usize::MAX)),
            _ => continue,
        };
        if let Some(Step::Member(name)) = &step
            && admitted.meets(Types::OBJECT)
        {
            check_property(name, types, path, at.clone().key(), reader);
        }
        let path = Vec::from_iter(path.iter().cloned().chain(step));
        check_keywords(inner.into_schema(), types, &path, &at, reader);
    }
}

/// For a property that is narrowed in the object at `path`.
fn check_property(
    name: &str,
    types: &SchemaTypes<'_>,
    path: &[Step],
    at: Location,
    reader: &mut Reader<'_, '_>,
) {
    let declared = types.property_names(path);
    if types.at(&[path, &[Step::Member(name.to_owned())]].concat()) == Types::NONE {
        reader.fault(
            at,
            "the object cannot have this property, so it narrows nothing",
            "check its spelling",
        );
    } else if !declared.is_empty() && !declared.contains(&name) {
        let advice = Diagnostic::new("the object's schema does not name this property").at(at);
        reader.report(Finding::fault(
            "open_narrowing",
            advice
                .suggest(name, declared)
                .help("check its spelling, since the property that was meant would stay open"),
        ));
    }
}

fn placeholder_in(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => PLACEHOLDER.find(text).map(|found| found.as_str()),
        Value::Array(items) => items.iter().find_map(placeholder_in),
        Value::Object(members) => {
            let is_prose = |key: &str| ["description", "title", "examples"].contains(&key);
            members
                .iter()
                .filter(|(key, _)| !is_prose(key))
                .find_map(|(_, member)| placeholder_in(member))
        }
        _ => None,
    }
}
