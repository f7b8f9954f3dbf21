//! The types that each use of a placeholder could have, the best first.
//!
//! A number or a boolean has the type that the schema gives, as a literal would: `day - {n}` must not
//! take `n` for a date. Text is left to the server, as a quoted literal is. So is whatever is only
//! compared, since the other side's own type is the one that its index serves.

use std::sync::LazyLock;

use platform_store::postgres::Oid;
use regex::Regex;

use super::types::{BOOLEAN, DATE, INFERRED, INTEGER, INTERVAL, NUMERIC, TEXT, TIMESTAMPTZ};
use crate::{
    action::sql::{
        Statement,
        declared::{Declared, Kind},
    },
    template::Piece,
};

const OPERATOR_SIGNS: &str = "+-*/<>=~!@#%^&|`?";
const OF_EQUALITY: [&str; 3] = ["=", "<>", "!="];
const OF_ORDER: [&str; 4] = ["<", ">", "<=", ">="];

static BETWEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bbetween$"));
static JSON_CAST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:::\s*jsonb?\b|as\s+jsonb?\s*\))"));
static NULL_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^is\s+(?:not\s+)?null\b"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Use {
    /// Of its name in [`Statement::names`].
    pub(super) name: usize,
    /// [`INFERRED`] is among them.
    pub(super) choices: Vec<Oid>,
    /// It is all of one side of a comparison.
    pub(super) is_compared: bool,
    /// It is a number, and is asked to be less or greater than something.
    pub(super) is_ordered_number: bool,
}

/// What stands next to a placeholder.
struct Place<'a> {
    before: &'a str,
    after: &'a str,
    operator_before: &'a str,
    operator_after: &'a str,
}

/// One for each placeholder, in order.
pub(super) fn uses(statement: &Statement) -> Vec<Use> {
    let mut uses = Vec::new();
    for around in statement.lexed.pieces.windows(3) {
        if let [Piece::Text(before), Piece::Placeholder(name), Piece::Text(after)] = around {
            let name = statement.index_of(name);
            let (declared, place) = (statement.declared[name], Place::between(before, after));
            let is_number = matches!(declared.kind, Kind::Integer | Kind::Number);
            uses.push(Use {
                name,
                choices: choices(declared, &place),
                is_compared: place.is_compared(),
                is_ordered_number: is_number && place.is_ordered(),
            });
        }
    }
    uses
}

impl<'a> Place<'a> {
    fn between(before: &'a str, after: &'a str) -> Self {
        let (before, after) = (before.trim_end(), after.trim_start());
        let is_sign = |character: char| OPERATOR_SIGNS.contains(character);
        let operator_before = &before[before.trim_end_matches(is_sign).len()..];
        let operator_after = &after[..after.len() - after.trim_start_matches(is_sign).len()];
        Self { before, after, operator_before, operator_after }
    }

    fn is_cast(&self) -> bool {
        self.after.starts_with("::")
    }

    fn is_beside(&self, operators: &[&str]) -> bool {
        let is_there =
            operators.contains(&self.operator_before) || operators.contains(&self.operator_after);
        is_there && !self.is_cast()
    }

    fn is_compared(&self) -> bool {
        let is_whole_side = self.operator_after.is_empty();
        is_whole_side && (self.is_beside(&OF_EQUALITY) || self.is_beside(&OF_ORDER))
    }

    fn is_ordered(&self) -> bool {
        let is_whole_side = self.operator_before.is_empty() || self.operator_after.is_empty();
        is_whole_side
            && (self.is_beside(&OF_ORDER) || BETWEEN.is_match(self.before) && !self.is_cast())
    }
}

fn choices(Declared { kind, is_list }: Declared, place: &Place<'_>) -> Vec<Oid> {
    if place.operator_before.is_empty() && NULL_TEST.is_match(place.after) {
        return vec![TEXT.one, INFERRED];
    }
    let own = match kind {
        Kind::Unknown => return vec![INFERRED],
        // Anywhere else that takes JSON, text is one JSON string, so that a caller's text stays text.
        Kind::Text if !is_list && JSON_CAST.is_match(place.after) => {
            return vec![TEXT.one, INFERRED];
        }
        Kind::Text if !is_list => return vec![INFERRED],
        Kind::Text => TEXT,
        Kind::Boolean => BOOLEAN,
        Kind::Integer => INTEGER,
        Kind::Number => NUMERIC,
        Kind::Date => DATE,
        Kind::DateTime => TIMESTAMPTZ,
        Kind::Duration => INTERVAL,
    };
    let is_of_time = matches!(kind, Kind::Date | Kind::DateTime | Kind::Duration);
    if is_list {
        // It may be meant as JSON.
        vec![INFERRED, own.list]
    } else if place.is_compared() || is_of_time && !place.is_beside(&["+", "-"]) {
        // A date may be meant as the very text that was sent.
        vec![INFERRED, own.one]
    } else if kind == Kind::Number {
        // Many schemas say `number` of what is always whole.
        vec![own.one, INTEGER.one, INFERRED]
    } else {
        vec![own.one, INFERRED]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_its_own_type_unless_it_is_only_compared() {
        let number = Declared { kind: Kind::Number, is_list: false };
        for (before, after, first) in [
            ("day -", "", NUMERIC.one),
            ("id =", "and", INFERRED),
            ("id >=", "* 2", NUMERIC.one),
            ("id >=", "::real", NUMERIC.one),
            ("data ->", "", NUMERIC.one),
            ("f(days =>", ")", NUMERIC.one),
        ] {
            assert_eq!(choices(number, &Place::between(before, after))[0], first, "{before}");
        }
    }
}
