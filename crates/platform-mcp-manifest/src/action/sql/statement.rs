//! One tool's statement, with its limits.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{
    Trouble,
    declared::Declared,
    lexer::{Dialect, Lexed},
};
use crate::template::Piece;

pub(super) struct Statement {
    pub(super) tool: String,
    pub(super) dialect: Dialect,
    pub(super) lexed: Lexed,
    /// Those of its placeholders, each once, in order.
    pub(super) names: Vec<String>,
    /// The type of each of those.
    pub(super) declared: Vec<Declared>,
    /// The parameters whose schema says that they are bytes.
    pub(super) encoded: Vec<String>,
    pub(super) read_only: bool,
    pub(super) max_rows: usize,
    pub(super) max_affected: Option<u64>,
}

/// Where a placeholder stands.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    /// Among all placeholders, from 0.
    pub(super) position: usize,
    /// Of its name in [`Statement::names`].
    pub(super) name: usize,
    pub(super) is_in_a_division: bool,
}

impl Statement {
    /// Its text, with what `marker` gives for each placeholder.
    pub(super) fn marked(&self, mut marker: impl FnMut(Marker) -> String) -> String {
        let mut text = String::new();
        let mut position = 0;
        for (index, piece) in self.lexed.pieces.iter().enumerate() {
            match piece {
                Piece::Text(own) => text += own,
                Piece::Placeholder(name) => {
                    let is_in_a_division = text.trim_end().ends_with('/')
                        || matches!(self.lexed.pieces.get(index + 1),
                            Some(Piece::Text(after)) if after.trim_start().starts_with('/'));
                    text +=
                        &marker(Marker { position, name: self.index_of(name), is_in_a_division });
                    position += 1;
                }
            }
        }
        text
    }

    pub(super) fn index_of(&self, name: &str) -> usize {
        self.names.iter().position(|known| known == name).unwrap_or_default()
    }

    /// With the dialect's own placeholders, in the order of its names.
    pub(super) fn numbered(&self) -> String {
        let sign = if self.dialect == Dialect::Postgres { '$' } else { '?' };
        self.marked(|slot| format!("{sign}{}", slot.name + 1))
    }

    /// Whether a write of so many rows may be committed.
    pub(super) fn allow(&self, affected: u64) -> Result<(), Trouble> {
        match self.max_affected {
            Some(most) if affected > most => Err(Trouble::TooMany { most }),
            _ => Ok(()),
        }
    }

    /// Whether its result says how many rows it has changed.
    pub(super) fn counts(&self, has_rows: bool) -> bool {
        self.lexed.writes() || !has_rows
    }
}

/// The bytes that the parameter `name` has as Base64.
pub(super) fn bytes_of(name: &str, value: &Value) -> Result<Vec<u8>, Trouble> {
    let decoded = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    decoded.ok_or_else(|| Trouble::Argument(format!("`{name}` must be Base64")))
}

/// A whole number, also if it is written as `1.0`, which a schema takes for one.
pub(super) fn whole_number(value: &Value) -> Option<i64> {
    let exact = value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2_f64.powi(53));
    value.as_i64().or(exact.map(|float| float as i64))
}

/// A row is an object, so it cannot have a name twice.
pub(super) fn require_distinct(columns: &[&str]) -> Result<(), Trouble> {
    match columns.iter().enumerate().find(|(index, name)| columns[..*index].contains(name)) {
        Some((_, name)) => {
            Err(Trouble::Unusable(format!("two columns are called `{name}`; rename one with `AS`")))
        }
        None => Ok(()),
    }
}

/// Writes one row as a JSON object.
pub(super) struct RowText(String);

impl RowText {
    pub(super) fn new() -> Self {
        Self("{".to_owned())
    }

    /// Where the value of `column` is to be written.
    pub(super) fn member(&mut self, column: &str) -> &mut String {
        self.0.extend((self.0.len() > 1).then_some(','));
        write_text(&mut self.0, column);
        self.0.push(':');
        &mut self.0
    }

    pub(super) fn end(self) -> String {
        self.0 + "}"
    }
}

pub(super) fn write_text(json: &mut String, text: &str) {
    *json += &Value::from(text).to_string();
}

pub(super) fn write_bytes(json: &mut String, bytes: &[u8]) {
    write_text(json, &BASE64_STANDARD.encode(bytes));
}

/// JSON has no number for those that are not finite.
pub(super) fn write_float(json: &mut String, float: f64) {
    match float {
        f64::INFINITY => write_text(json, "Infinity"),
        f64::NEG_INFINITY => write_text(json, "-Infinity"),
        _ if float.is_nan() => write_text(json, "NaN"),
        _ => *json += &Value::from(float).to_string(),
    }
}
