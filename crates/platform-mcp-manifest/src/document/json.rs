use std::{collections::HashSet, ops::Range};

use jsonc_parser::{ParseOptions, ast, common::Ranged, errors::ParseError, parse_to_ast};
use platform_hosting::diagnostics::{Diagnostic, Outline, Source};
use serde_json::Value;

use super::RepeatedKeys;

/// JSON, with no liberty at all.
pub(crate) fn strict_options() -> ParseOptions {
    ParseOptions {
        allow_comments: false,
        allow_trailing_commas: false,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    }
}

/// JSON as editors save it: comments and trailing commas, and no other liberty.
pub(crate) fn editors_options() -> ParseOptions {
    ParseOptions { allow_comments: true, allow_trailing_commas: true, ..strict_options() }
}

fn tree(text: &str) -> Result<Option<ast::Value<'_>>, ParseError> {
    Ok(parse_to_ast(text, &Default::default(), &editors_options())?.value)
}

fn bytes(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

pub(super) fn parse(source: &Source, repeated: RepeatedKeys) -> Result<Value, Diagnostic> {
    let tree = tree(source.text()).map_err(|error| {
        if let Some(odd_space) = source.odd_space_near(error.range().start, "JSON") {
            return odd_space;
        }
        let at = source.span(error.range().start..error.range().end);
        Diagnostic::new(format!("not valid JSON: {}", error.kind()))
            .at(at)
            .help("mend the JSON here")
    })?;
    match tree.as_ref().filter(|_| repeated == RepeatedKeys::Refuse).and_then(repeated_key) {
        Some(key) => Err(Diagnostic::new(format!("duplicate key `{}`", key.as_str()))
            .at(source.span(bytes(key)))
            .help("keep one of the two")),
        None => Ok(tree.map_or(Value::Null, Value::from)),
    }
}

fn repeated_key<'a>(value: &'a ast::Value<'a>) -> Option<&'a ast::ObjectPropName<'a>> {
    match value {
        ast::Value::Array(array) => array.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            object.properties.iter().find_map(|member| {
                if seen.insert(member.name.as_str()) {
                    repeated_key(&member.value)
                } else {
                    Some(&member.name)
                }
            })
        }
        _ => None,
    }
}

pub(super) fn outline(text: &str) -> Outline {
    let mut outline = Outline::default();
    if let Ok(Some(root)) = tree(text) {
        visit(&root, None, &mut Vec::new(), &mut outline);
    }
    outline
}

fn visit(
    value: &ast::Value<'_>,
    key: Option<Range<usize>>,
    path: &mut Vec<String>,
    outline: &mut Outline,
) {
    let children: Vec<_> = match value {
        ast::Value::Object(object) => {
            let members = object.properties.iter();
            members
                .map(|member| {
                    (member.name.as_str().to_owned(), Some(bytes(&member.name)), &member.value)
                })
                .collect()
        }
        ast::Value::Array(array) => array
            .elements
            .iter()
            .enumerate()
            .map(|(at, item)| (at.to_string(), None, item))
            .collect(),
        _ => return outline.scalar(path, key, bytes(value)),
    };
    outline.container(path, key, value.start()..value.start() + 1);
    for (step, key, child) in children {
        path.push(step);
        visit(child, key, path, outline);
        path.pop();
    }
}
