//! Text with `{placeholders}`. It is parsed once, so nothing that fills one is ever read as one.

use std::borrow::Cow;

use platform_hosting::{
    Principal,
    diagnostics::{Diagnostic, Location, closest},
};
use serde_json::Value;

pub(crate) const CALLER: [&str; 2] = ["caller.subject", "caller.issuer"];
pub(crate) const CORRELATION: &str = "call.correlation";
/// What a header of an API may hold, beside attributes.
pub(crate) const IN_HEADERS: [&str; 3] = [CALLER[0], CALLER[1], CORRELATION];

/// The attribute that a placeholder names. What is nearly `subject` or `issuer` is a slip, and none.
pub(crate) fn attribute_in(placeholder: &str) -> Option<&str> {
    let name = placeholder.strip_prefix("caller.")?;
    (Principal::is_attribute_name(name) && closest(name, ["subject", "issuer"]).is_none())
        .then_some(name)
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Placeholder(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Template(pub(crate) Vec<Piece>);

impl Template {
    /// `None` if a `{` is never closed.
    pub(crate) fn parse(mut rest: &str) -> Option<Self> {
        let (mut pieces, mut text) = (Vec::new(), String::new());
        while let Some(character) = rest.chars().next() {
            if rest.starts_with("{{") || rest.starts_with("}}") {
                text.push(character);
                rest = &rest[2..];
            } else if character == '{' {
                let (name, after) = rest[1..].split_once('}')?;
                pieces.extend((!text.is_empty()).then(|| Piece::Text(std::mem::take(&mut text))));
                pieces.push(Piece::Placeholder(name.to_owned()));
                rest = after;
            } else {
                text.push(character);
                rest = &rest[character.len_utf8()..];
            }
        }
        pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
        Some(Self(pieces))
    }

    /// Parses text that is written at `at`, and in which only `known` placeholders may stand.
    pub(crate) fn checked(
        text: &str,
        known: &[&str],
        at: &Location,
        problems: &mut Vec<Diagnostic>,
    ) -> Self {
        let literal = "write `{{` and `}}` for literal braces";
        let Some(template) = Self::parse(text) else {
            problems.push(Diagnostic::new("a `{` is never closed").at(at.clone()).help(literal));
            return Self::default();
        };
        let takes_caller = known.starts_with(&CALLER);
        let is_known =
            |name: &&str| known.contains(name) || takes_caller && attribute_in(name).is_some();
        for name in template.placeholders().filter(|name| !is_known(name)) {
            // In a header or the like, what looks like a placeholder may be part of a secret.
            let quotable = !takes_caller || name.starts_with("caller") || name.starts_with("call.");
            let message = if quotable {
                format!("unknown placeholder `{{{name}}}`")
            } else {
                "unknown placeholder".into()
            };
            let listed = known.join(", ");
            let help = match known {
                _ if text.contains(&format!("${{{name}}}")) => {
                    "variables expand only in `apis`, `servers`, `databases`, `fixed`, `env` and `dir`".into()
                }
                _ if name == CORRELATION => "it can be sent only in the `headers` of an API".into(),
                [] => "declare the parameter in `input_schema`, or in `fixed`".to_owned(),
                _ if takes_caller => {
                    format!("the placeholders here are {listed} and caller.NAME for an attribute")
                }
                _ => format!("the placeholders here are {listed}"),
            };
            problems.push(
                Diagnostic::new(message)
                    .at(at.clone())
                    .suggest(name, known.iter().copied())
                    .help(help)
                    .help(literal),
            );
        }
        template
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    pub(crate) fn fill<'a, E>(
        &self,
        mut value: impl FnMut(&str) -> Result<Cow<'a, str>, E>,
    ) -> Result<String, E> {
        self.0.iter().try_fold(String::new(), |filled, piece| match piece {
            Piece::Text(text) => Ok(filled + text),
            Piece::Placeholder(name) => Ok(filled + &value(name)?),
        })
    }

    /// Fills a template whose placeholders are all the caller's.
    pub(crate) fn for_caller(&self, caller: &Principal) -> String {
        let Ok(filled) =
            self.fill(|name| Ok::<_, std::convert::Infallible>(value_of(name, caller).into()));
        filled
    }
}

/// What a `{caller.NAME}` stands for. A caller who lacks it is denied before this is asked.
pub(crate) fn value_of<'a>(placeholder: &str, caller: &'a Principal) -> &'a str {
    caller.placeholder(placeholder.trim_start_matches("caller.")).unwrap_or_default()
}

/// Those of the templates anywhere in a value.
pub(crate) fn placeholders_in(templates: &Value) -> Vec<String> {
    match templates {
        Value::String(text) => {
            Template::parse(text).unwrap_or_default().placeholders().map(str::to_owned).collect()
        }
        Value::Array(items) => items.iter().flat_map(placeholders_in).collect(),
        Value::Object(members) => members.values().flat_map(placeholders_in).collect(),
        _ => Vec::new(),
    }
}

/// Makes text stand for itself in a template.
pub(crate) fn escape(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// A string as it is, and anything else as JSON.
pub(crate) fn as_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// The items of an array, and anything else as the only item.
pub(crate) fn as_items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The value that templates give, if that depends neither on the caller nor on an unset variable.
pub(crate) fn constant(templates: &Value) -> Option<Value> {
    match templates {
        Value::String(text) => match &Template::parse(text)?.0[..] {
            [] => Some("".into()),
            [Piece::Text(text)] if !text.contains("${") => Some(text.as_str().into()),
            _ => None,
        },
        Value::Array(items) => items.iter().map(constant).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| Some((key.clone(), constant(member)?))).collect()
        }
        other => Some(other.clone()),
    }
}
