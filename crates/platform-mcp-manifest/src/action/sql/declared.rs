//! The type that a tool's schema gives a parameter.

use platform_mcp::schema::{SchemaTypes, Step, Types};
use serde_json::Value;

use crate::{
    parameters::{Parameter, Supply},
    template::as_items,
};

/// Lists within lists are followed so far.
const DEEPEST: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Declared {
    /// Of a list, that of its items.
    pub(super) kind: Kind,
    pub(super) is_list: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    /// An object, or any of several types.
    #[default]
    Unknown,
    Boolean,
    Integer,
    Number,
    Text,
    Date,
    DateTime,
    Duration,
}

impl Declared {
    /// `schema` is that of all parameters, as it is written.
    pub(super) fn of(parameter: &Parameter, schema: &SchemaTypes<'_>) -> Self {
        match &parameter.supply {
            Supply::Fixed(value) if parameter.schema.is_null() => Self::of_value(value),
            _ => Self::at(vec![Step::Member(parameter.name.clone())], schema),
        }
    }

    fn of_value(value: &Value) -> Self {
        let kind = match value {
            Value::Bool(_) => Kind::Boolean,
            Value::Number(number) if number.is_f64() => Kind::Number,
            Value::Number(_) => Kind::Integer,
            Value::String(_) => Kind::Text,
            Value::Array(items) => {
                let first = items.first().map(Self::of_value).unwrap_or_default();
                return Self { is_list: true, ..first };
            }
            Value::Null | Value::Object(_) => Kind::Unknown,
        };
        Self { kind, is_list: false }
    }

    fn at(mut path: Vec<Step>, schema: &SchemaTypes<'_>) -> Self {
        let says = |keyword: &str, word: &str| {
            let written = schema.keyword_at(&path, keyword);
            written.into_iter().flat_map(as_items).any(|item| item == word)
        };
        let admitted = schema.at(&path) | Types::NULL;
        let is_only = |types: Types| admitted == types | Types::NULL;
        let kind = if is_only(Types::ARRAY) && path.len() <= DEEPEST {
            path.push(Step::Item(0));
            return Self { is_list: true, ..Self::at(path, schema) };
        } else if is_only(Types::BOOLEAN) {
            Kind::Boolean
        } else if is_only(Types::NUMBER) && says("type", "number") {
            Kind::Number
        } else if is_only(Types::NUMBER) {
            Kind::Integer
        } else if !is_only(Types::STRING) {
            Kind::Unknown
        } else if says("format", "date") {
            Kind::Date
        } else if says("format", "date-time") {
            Kind::DateTime
        } else if says("format", "duration") {
            Kind::Duration
        } else {
            Kind::Text
        };
        Self { kind, is_list: false }
    }
}
