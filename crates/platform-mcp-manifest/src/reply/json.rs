//! JSON whose numbers stay as they were written.
//!
//! A JavaScript client reads every number as a double. In text a number is safe, and in structured
//! content one that a double cannot hold becomes text.

use jsonc_parser::{ast::Value as Json, parse_to_ast};
use platform_mcp::{
    schema::{SchemaTypes, Step, Types},
    significant_digits,
};
use serde_json::{Map, Value};

use crate::document::strict_options;

/// What clients' parsers take, less the levels of the message around it.
const MAX_DEPTH: usize = 120;
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;
/// No double needs more digits to be told from its neighbours.
const MAX_DIGITS: usize = 17;

pub(super) fn parse(text: &str) -> Option<Json<'_>> {
    parse_to_ast(text.trim_start_matches('\u{feff}'), &Default::default(), &strict_options())
        .ok()?
        .value
}

pub(super) fn write_compactly(json: &Json<'_>, text: &mut String) {
    match json {
        Json::NullKeyword(_) => *text += "null",
        Json::BooleanLit(boolean) => *text += if boolean.value { "true" } else { "false" },
        Json::NumberLit(number) => *text += number.value,
        Json::StringLit(string) => *text += &Value::from(&*string.value).to_string(),
        Json::Array(array) => {
            text.push('[');
            for (index, item) in array.elements.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                write_compactly(item, text);
            }
            text.push(']');
        }
        Json::Object(object) => {
            text.push('{');
            for (index, member) in object.properties.iter().enumerate() {
                text.extend((index > 0).then_some(','));
                *text += &Value::from(member.name.as_str()).to_string();
                text.push(':');
                write_compactly(&member.value, text);
            }
            text.push('}');
        }
    }
}

/// The value for structured content. `None` if it nests too deeply for clients.
///
/// Where `output_schema` admits no text, a number has to stay one.
pub(super) fn to_value(json: Json<'_>, output_schema: Option<&Value>) -> Option<Value> {
    Conversion { output_schema, types: None, path: Vec::new() }.value(json)
}

struct Conversion<'a> {
    output_schema: Option<&'a Value>,
    /// Made for the first number that needs it.
    types: Option<SchemaTypes<'a>>,
    path: Vec<Step>,
}

impl Conversion<'_> {
    fn value(&mut self, json: Json<'_>) -> Option<Value> {
        Some(match json {
            _ if self.path.len() > MAX_DEPTH => return None,
            Json::NumberLit(number) if is_rounded(number.value) && self.admits_text() => {
                number.value.into()
            }
            Json::Array(array) => {
                let items = array.elements.into_iter().enumerate();
                items
                    .map(|(index, item)| self.inside(Step::Item(index), item))
                    .collect::<Option<Value>>()?
            }
            Json::Object(object) => {
                let mut members = Map::new();
                for member in object.properties {
                    let name = member.name.into_string();
                    members.insert(name.clone(), self.inside(Step::Member(name), member.value)?);
                }
                members.into()
            }
            scalar => scalar.into(),
        })
    }

    fn inside(&mut self, step: Step, json: Json<'_>) -> Option<Value> {
        self.path.push(step);
        let value = self.value(json);
        self.path.pop();
        value
    }

    fn admits_text(&mut self) -> bool {
        let Some(schema) = self.output_schema else { return true };
        self.types
            .get_or_insert_with(|| SchemaTypes::new(schema))
            .at(&self.path)
            .meets(Types::STRING)
    }
}

/// Whether a client that reads this number as a double gets another.
fn is_rounded(written: &str) -> bool {
    let magnitude = written.trim_start_matches('-');
    if magnitude.bytes().all(|byte| byte.is_ascii_digit()) {
        return !magnitude.parse().is_ok_and(|whole: u64| whole <= MAX_SAFE_INTEGER);
    }
    let Ok(double) = magnitude.parse::<f64>() else { return true };
    let digits = significant_digits(magnitude);
    // C's `%.17g` writes the double 0.1 as 0.10000000000000001, and nothing is lost in reading that.
    let to_as_many = || format!("{double:.*e}", digits.len().saturating_sub(1));
    digits.len() > MAX_DIGITS
        || significant_digits(&format!("{double:e}")) != digits
            && significant_digits(&to_as_many()) != digits
}

#[cfg(test)]
mod tests {
    use super::is_rounded;

    #[test]
    fn a_number_is_rounded_if_a_double_cannot_tell_it_from_another() {
        for exact in [
            "0",
            "-0.0",
            "9007199254740991",
            "-9007199254740991",
            "1.10",
            "0.1",
            "0.10000000000000001",
            "1e22",
            "5e-324",
        ] {
            assert!(!is_rounded(exact), "{exact}");
        }
        for rounded in [
            "9007199254740992",
            "-9007199254740993",
            "9007199254740993.0",
            "123456789012345678901234567890",
            "0.123456789012345678",
            "1e400",
            "1e-400",
        ] {
            assert!(is_rounded(rounded), "{rounded}");
        }
    }
}
