//! What may stand in a `where`. Whatever would be ignored, and so admit more than it says, is refused.

use std::collections::BTreeSet;

use platform_hosting::diagnostics::{Diagnostic, Location, without_shell_variables};
use platform_schema::{evasions::FOR_ONE_TYPE, listed::placeholder, subschemas};
use serde_json::{Value, json};

const MAX_DEPTH: usize = 10;
pub(super) const PROSE: [&str; 3] = ["title", "description", "$comment"];
const FOR_ANY_TYPE: &str = "type const enum not allOf anyOf oneOf if then else";

/// A condition as the schema that it stands for.
pub(super) fn as_schema(written: &Value) -> Value {
    match written {
        Value::Object(_) => written.clone(),
        Value::Array(_) => json!({ "enum": written }),
        _ => json!({ "const": written }),
    }
}

/// The values of a schema's `const` or `enum`.
pub(super) fn listed_values(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

/// The names in the `{caller.NAME}` of a condition, or else its first flaw.
pub(super) fn check(schema: &Value, at: &Location) -> Result<BTreeSet<String>, Diagnostic> {
    let mut placeholders = BTreeSet::new();
    check_schema(schema, at, 0, &mut placeholders)?;
    Ok(placeholders)
}

fn flaw<T>(at: Location, message: impl AsRef<str>, help: impl AsRef<str>) -> Result<T, Diagnostic> {
    Err(Diagnostic::new(message).at(at).help(help))
}

fn check_schema(
    schema: &Value,
    at: &Location,
    depth: usize,
    placeholders: &mut BTreeSet<String>,
) -> Result<(), Diagnostic> {
    if depth > MAX_DEPTH {
        return flaw(
            at.clone(),
            format!("the condition nests more than {MAX_DEPTH} levels"),
            "flatten it",
        );
    }
    if !schema.is_object() && !schema.is_boolean() {
        return flaw(
            at.clone(),
            "inside a table, a condition is JSON Schema",
            "write `{ const = … }` or `{ enum = […] }`",
        );
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        check_keyword(keyword, schema, at)?;
        if !platform_schema::holds_subschemas(keyword)
            && !["const", "enum"].contains(&keyword.as_str())
            && !PROSE.contains(&keyword.as_str())
        {
            check_literal(value, &at.child(keyword))?;
        }
    }
    for value in listed_values(schema).into_iter().flatten() {
        match placeholder(value) {
            Some(name) => drop(placeholders.insert(name.to_owned())),
            None => check_literal(value, at)?,
        }
    }
    for inner in subschemas(schema) {
        let at = at.join(&inner.pointer());
        let is_one_of = inner.keyword() == "oneOf";
        let mut found = BTreeSet::new();
        check_schema(inner.into_schema(), &at, depth + 1, &mut found)?;
        if is_one_of && !found.is_empty() {
            return flaw(at, "`{caller.…}` cannot stand under `oneOf`", "use `anyOf`");
        }
        placeholders.append(&mut found);
    }
    Ok(())
}

fn check_keyword(keyword: &str, schema: &Value, at: &Location) -> Result<(), Diagnostic> {
    let here = || at.child(keyword).key();
    let mut known = FOR_ONE_TYPE
        .iter()
        .map(|(_, keywords)| *keywords)
        .chain([FOR_ANY_TYPE])
        .flat_map(|keywords| keywords.split(' '));
    let has = |other: &str| schema.get(other).is_some();
    match keyword {
        "format" => flaw(here(), "`format` is never enforced", "use `pattern`"),
        "pattern" if schema[keyword].as_str().is_some_and(is_a_glob) => flaw(at.child(keyword), "in a `pattern`, `*` repeats the character before it", "for any text write `.*`, and begin with `^`, as in `^docs/.*`"),
        "const" if has("enum") => flaw(here(), "a condition has both `const` and `enum`", "keep one"),
        "then" | "else" if !has("if") => flaw(here(), format!("`{keyword}` does nothing without `if`"), "add `if`"),
        "if" if !has("then") && !has("else") => flaw(here(), "`if` does nothing by itself", "add `then`"),
        _ if PROSE.contains(&keyword) || known.clone().any(|known| known == keyword) => Ok(()),
        _ => Err(Diagnostic::new(format!("a condition cannot use the keyword `{keyword}`"))
            .at(here())
            .suggest(keyword, &mut known)
            .help("a table is JSON Schema with no references; the members of an object go under `properties`")),
    }
}

/// As `docs/*` and `^prod-*$` are.
fn is_a_glob(pattern: &str) -> bool {
    let before_star = pattern.trim_end_matches('$').strip_suffix('*');
    before_star.is_some_and(|before| before.trim_end_matches('*').ends_with(['/', '-', '_', ':']))
}

fn is_a_shells_variable(text: &str, at: &Location) -> bool {
    !text.contains(char::is_lowercase) && without_shell_variables(text, at).is_err()
}

fn check_literal(value: &Value, at: &Location) -> Result<(), Diagnostic> {
    match value {
        Value::String(text) if text.contains("${") || is_a_shells_variable(text, at) => flaw(
            at.clone(),
            "a rule cannot hold a `${variable}`",
            "write the value itself, so that what is reviewed is what holds",
        ),
        Value::String(text) if text.contains("{caller") => flaw(
            at.clone(),
            "`{caller.NAME}` can stand only for a whole value",
            "give the caller an attribute that holds the whole value, and write it alone or in a list",
        ),
        Value::Array(items) => items.iter().try_for_each(|item| check_literal(item, at)),
        Value::Object(members) => members.values().try_for_each(|member| check_literal(member, at)),
        _ => Ok(()),
    }
}
