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
    pattern::pattern,
    template::Piece,
};

const OPERATOR_SIGNS: &str = "+-*/<>=~!@#%^&|`?";
const OF_EQUALITY: [&str; 3] = ["=", "<>", "!="];
const OF_ORDER: [&str; 4] = ["<", ">", "<=", ">="];

static BEFORE_BOUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\bbetween(?:\s+symmetric)?(?:\s+\S+\s+and)?$"));
static BEFORE_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bin\s*\((?:[^()]*,)?$"));
static JSON_CAST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:::\s*jsonb?\b|as\s+jsonb?\s*\))"));
static NULL_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^is\s+(?:not\s+)?null\b"));

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Use {
    /// Of its name in [`Statement::names`].
    pub(super) name: usize,
    /// [`INFERRED`] is among them.
    pub(super) choices: Vec<Oid>,
    /// It is all of one side of a comparison.
    pub(super) is_compared: bool,
    /// What stands beside it says too little of its type, as in `{a} < {b}` or `{a} + interval '1 day'`.
    pub(super) is_open: bool,
    /// It is a number, and is asked to be less or greater than something.
    pub(super) is_ordered_number: bool,
}

/// What stands next to a placeholder.
struct Place<'a> {
    before: &'a str,
    after: &'a str,
    operator_before: &'a str,
    operator_after: &'a str,
    /// All that lies between it and another placeholder is a comparison.
    faces_placeholder: bool,
}

/// One for each placeholder, in order.
pub(super) fn uses(statement: &Statement) -> Vec<Use> {
    let mut uses = Vec::new();
    let pieces = &statement.lexed.pieces;
    // With a word for each placeholder.
    let mut so_far = String::new();
    for (index, around) in pieces.windows(3).enumerate() {
        let [Piece::Text(before), Piece::Placeholder(name), Piece::Text(after)] = around else {
            continue;
        };
        so_far += before;
        let is_last = index + 3 == pieces.len();
        let faces_placeholder =
            index > 0 && is_comparison(before.trim()) || !is_last && is_comparison(after.trim());
        let place = Place { faces_placeholder, ..Place::between(&so_far, after) };
        let name = statement.index_of(name);
        let declared = statement.declared[name];
        uses.push(Use {
            name,
            choices: choices(declared, &place),
            is_compared: place.is_compared(),
            is_open: faces_placeholder || place.is_beside(&["+", "-"]),
            is_ordered_number: matches!(declared.kind, Kind::Integer | Kind::Number)
                && place.is_ordered(),
        });
        so_far += "placeholder";
    }
    uses
}

fn is_comparison(operator: &str) -> bool {
    OF_EQUALITY.contains(&operator) || OF_ORDER.contains(&operator)
}

impl<'a> Place<'a> {
    fn between(before: &'a str, after: &'a str) -> Self {
        let (mut before, mut after) = (before.trim_end(), after.trim_start());
        let is_sign = |character: char| OPERATOR_SIGNS.contains(character);
        // Parentheses after an operator are not those of a function.
        if let Some(outside) = before.strip_suffix('(').map(str::trim_end)
            && let Some(rest) = after.strip_prefix(')')
            && outside.ends_with(is_sign)
        {
            (before, after) = (outside, rest.trim_start());
        }
        let operator_before = &before[before.trim_end_matches(is_sign).len()..];
        let operator_after = &after[..after.len() - after.trim_start_matches(is_sign).len()];
        Self { before, after, operator_before, operator_after, faces_placeholder: false }
    }

    fn is_cast(&self) -> bool {
        self.after.starts_with("::")
    }

    fn is_beside(&self, operators: &[&str]) -> bool {
        let is_there =
            operators.contains(&self.operator_before) || operators.contains(&self.operator_after);
        is_there && !self.is_cast()
    }

    /// The one operator that applies to it, which is empty if there is none.
    fn only_operator(&self) -> Option<&str> {
        match (self.operator_before, self.operator_after) {
            _ if self.is_cast() => None,
            (only, "") | ("", only) => Some(only),
            _ => None,
        }
    }

    fn is_compared(&self) -> bool {
        let is_listed = || BEFORE_BOUND.is_match(self.before) || BEFORE_ITEM.is_match(self.before);
        let is_side =
            |operator: &str| is_comparison(operator) || operator.is_empty() && is_listed();
        !self.faces_placeholder && self.only_operator().is_some_and(is_side)
    }

    fn is_ordered(&self) -> bool {
        self.only_operator().is_some_and(|operator| {
            OF_ORDER.contains(&operator)
                || operator.is_empty() && BEFORE_BOUND.is_match(self.before)
        })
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
    } else if place.is_compared()
        || is_of_time && !place.is_beside(&["+", "-"]) && !place.faces_placeholder
    {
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
            ("where", "= id", INFERRED),
            ("id > (", ")", INFERRED),
            ("id between 1 and", "", INFERRED),
            ("id in (1,", ")", INFERRED),
            ("id > abs(", ")", NUMERIC.one),
            ("id >=", "* 2", NUMERIC.one),
            ("id >=", "::real", NUMERIC.one),
            ("data ->", "", NUMERIC.one),
            ("f(days =>", ")", NUMERIC.one),
        ] {
            assert_eq!(choices(number, &Place::between(before, after))[0], first, "{before}");
        }
    }
}
