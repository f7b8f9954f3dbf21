//! An argument as the text that PostgreSQL reads for a type.

use platform_store::postgres::Oid;
use serde_json::Value;

use super::types::{BIGINT, BuiltIn, INTEGER, NUMERIC, SMALLINT, Type};
use crate::{
    action::sql::{
        Trouble,
        statement::{bytes_of, whole_number},
    },
    template::as_text,
};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Takes {
    Plain,
    Json,
    Bytes,
    Array(Box<Takes>),
}

impl Takes {
    pub(super) fn of(settled: &Type) -> Self {
        match settled {
            Type::Array(item) => Self::Array(Box::new(Self::of(item))),
            Type::Named(name) if name == "json" || name == "jsonb" => Self::Json,
            Type::Named(name) if name == "bytea" => Self::Bytes,
            _ => Self::Plain,
        }
    }

    /// `None` is null. `name` is the parameter's.
    pub(super) fn text(&self, name: &str, value: &Value) -> Result<Option<String>, Trouble> {
        Ok(Some(match (self, value) {
            (_, Value::Null) => return Ok(None),
            (Self::Json, _) => value.to_string(),
            (Self::Bytes, _) => format!("\\x{}", hex::encode(bytes_of(name, value)?)),
            (Self::Array(item), Value::Array(items)) => item.array(name, items)?,
            // Text must not be read as a list of several values.
            (Self::Array(item), _) => item.array(name, std::slice::from_ref(value))?,
            (Self::Plain, _) => match whole_number(value) {
                Some(whole) => whole.to_string(),
                None => as_text(value).into_owned(),
            },
        }))
    }

    fn array(&self, name: &str, items: &[Value]) -> Result<String, Trouble> {
        let mut written = Vec::new();
        for item in items {
            written.push(match item {
                Value::Array(inner) if *self != Self::Json => self.array(name, inner)?,
                _ => match self.text(name, item)? {
                    Some(text) => {
                        format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
                    }
                    None => "NULL".to_owned(),
                },
            });
        }
        Ok(format!("{{{}}}", written.join(",")))
    }
}

/// Each with the least number that is too large for it.
const WHOLE_TYPES: [(BuiltIn, i128); 3] =
    [(SMALLINT, 1 << 15), (INTEGER, 1 << 31), (BIGINT, 1 << 63)];

/// A larger type, if `settled` is one of whole numbers that cannot hold `value`. A literal gets one too.
pub(super) fn widened(settled: Oid, value: &Value) -> Option<Oid> {
    let own =
        WHOLE_TYPES.iter().position(|(whole, _)| [whole.one, whole.list].contains(&settled))?;
    let fitting = (own..WHOLE_TYPES.len()).find(|index| fits(value, WHOLE_TYPES[*index].1));
    if fitting == Some(own) {
        return None;
    }
    let wider = fitting.map_or(NUMERIC, |index| WHOLE_TYPES[index].0);
    Some(if settled == WHOLE_TYPES[own].0.list { wider.list } else { wider.one })
}

/// What is no number is left for the server to refuse.
fn fits(value: &Value, bound: i128) -> bool {
    let is_within = |whole: i128| (-bound..bound).contains(&whole);
    match value {
        Value::Array(items) => items.iter().all(|item| fits(item, bound)),
        Value::Number(_) => whole_number(value).is_some_and(|whole| is_within(whole.into())),
        Value::String(digits) => digits.parse().map_or(true, is_within),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_of_an_array_stays_one_item() {
        let texts = Takes::Array(Box::new(Takes::Plain));
        let written = |value| texts.text("a", &value).unwrap().unwrap();
        assert_eq!(
            written(json!([r#"a","b\"#, "NULL", null, 2.0])),
            r#"{"a\",\"b\\","NULL",NULL,"2"}"#
        );
        assert_eq!(written(json!("{a,b}")), r#"{"{a,b}"}"#);
    }
}
