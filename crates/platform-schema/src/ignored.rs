//! Keywords that a validator passes over in silence, so that a schema admits more than its author wrote.

use jsonschema::Draft;
use platform_config::diagnostics::closest;
use serde_json::Value;

use crate::{Types, draft::dialect, evasions::FOR_ONE_TYPE, holds_subschemas, step, subschemas};

const ASSERTIONS: &str = "type enum const minContains maxContains";
/// They are not meant to refuse a value.
const OTHERS: &str = "$schema $id $ref $anchor $comment $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $vocabulary \
    title description default examples example deprecated readOnly writeOnly format contentEncoding contentMediaType \
    nullable discriminator externalDocs markdownDescription enumNames enumDescriptions";
const NOT_IN_DRAFT_7: &str = "prefixItems dependentRequired dependentSchemas minContains maxContains unevaluatedItems unevaluatedProperties";

/// A keyword that has no effect where it stands.
pub struct Ignored {
    /// The JSON pointer to it in the schema.
    pub pointer: String,
    /// What is wrong.
    pub problem: String,
    /// How to mend it.
    pub help: String,
}

/// Every such keyword in a schema.
pub fn keywords(root: &Value) -> Vec<Ignored> {
    let Ok(draft) = dialect(root) else { return Vec::new() };
    let text = std::cell::LazyCell::new(|| root.to_string());
    let mut found = Vec::new();
    let mut pending = vec![(String::new(), root)];
    while let Some((pointer, schema)) = pending.pop() {
        for keyword in schema.as_object().into_iter().flat_map(|keywords| keywords.keys()) {
            let pointer = step(&pointer, keyword);
            // A reference may lead under a keyword of the author's own, such as `components`.
            if let Some((problem, help)) = why_ignored(keyword, schema, draft)
                && !text.contains(&format!("\"#{pointer}/"))
            {
                found.push(Ignored { pointer, problem, help });
            }
        }
        for inner in subschemas(schema) {
            pending.push((format!("{pointer}{}", inner.pointer()), inner.into_schema()));
        }
    }
    found
}

/// With the remedy.
fn why_ignored(keyword: &str, schema: &Value, draft: Draft) -> Option<(String, String)> {
    let is_in = |list: &str| list.split_whitespace().any(|known| known == keyword);
    let typed = FOR_ONE_TYPE.iter().find(|(_, keywords)| is_in(keywords));
    let restricts = typed.is_some() || is_in(ASSERTIONS);
    let is_draft_7 = draft == Draft::Draft7;
    let (problem, help) = if !restricts
        && !is_in(OTHERS)
        && !holds_subschemas(keyword)
        && !keyword.starts_with("x-")
    {
        let lists = FOR_ONE_TYPE.iter().map(|(_, keywords)| *keywords).chain([ASSERTIONS, OTHERS]);
        let help = match closest(keyword, lists.flat_map(str::split_whitespace)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => {
                format!("use a keyword of JSON Schema, or call a note of your own `x-{keyword}`")
            }
        };
        ("is no keyword of JSON Schema", help)
    } else if typed.is_some_and(|(types, _)| !Types::named(&schema["type"]).meets(*types)) {
        let own =
            FOR_ONE_TYPE.iter().find(|(types, _)| Types::named(&schema["type"]).meets(*types));
        let keywords = own.map_or("enum const", |(_, keywords)| keywords);
        (
            "does not apply to a value of this `type`",
            format!("for this type, use {}", keywords.replace(' ', ", ")),
        )
    } else if is_draft_7 && is_in(NOT_IN_DRAFT_7)
        || draft == Draft::Draft201909 && keyword == "prefixItems"
    {
        (
            "is not in the dialect that `$schema` names",
            "remove `$schema`, so that the schema is read as 2020-12".to_owned(),
        )
    } else if is_draft_7 && restricts && keyword != "type" && schema.get("$ref").is_some() {
        ("counts for nothing beside `$ref` in draft-07", "put the `$ref` under `allOf`".to_owned())
    } else if ["then", "else"].contains(&keyword) && schema.get("if").is_none() {
        ("does nothing without `if`", "add `if` beside it".to_owned())
    } else {
        return None;
    };
    Some((format!("`{keyword}` {problem}"), help))
}
