//! The type that each use of a placeholder should have.
//!
//! A number or a boolean has the type that the schema gives, as a literal would: `day - {n}` must not
//! take `n` for a date. Text is left to the server, as a quoted literal is. So is whatever is only
//! compared or cast, since the other side's own type is the one that its index serves.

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
const COMPARISONS: [&str; 7] = ["=", "<", ">", "<=", ">=", "<>", "!="];

static BEFORE_CAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bcast\s*\($"));
static NULL_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^is\s+(?:not\s+)?null\b"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Use {
    /// Of its name in [`Statement::names`].
    pub(super) name: usize,
    /// The schema's type, or [`INFERRED`] if it gives none.
    pub(super) declared: Oid,
    /// Whether that goes before what the server would infer.
    pub(super) is_preferred: bool,
}

/// One for each placeholder, in order.
pub(super) fn uses(statement: &Statement) -> Vec<Use> {
    let mut uses = Vec::new();
    for around in statement.lexed.pieces.windows(3) {
        if let [Piece::Text(before), Piece::Placeholder(name), Piece::Text(after)] = around {
            let name = statement.index_of(name);
            let (declared, is_preferred) =
                typed(statement.declared[name], before.trim_end(), after.trim_start());
            uses.push(Use { name, declared, is_preferred });
        }
    }
    uses
}

fn typed(Declared { kind, is_list }: Declared, before: &str, after: &str) -> (Oid, bool) {
    let is_sign = |character: char| OPERATOR_SIGNS.contains(character);
    let operator_before = &before[before.trim_end_matches(is_sign).len()..];
    let operator_after = &after[..after.len() - after.trim_start_matches(is_sign).len()];
    if operator_before.is_empty() && NULL_TEST.is_match(after) {
        return (TEXT.one, true);
    }
    let built_in = match kind {
        Kind::Unknown => return (INFERRED, false),
        Kind::Text if !is_list => return (INFERRED, false),
        Kind::Text => TEXT,
        Kind::Boolean => BOOLEAN,
        Kind::Integer => INTEGER,
        Kind::Number => NUMERIC,
        Kind::Date => DATE,
        Kind::DateTime => TIMESTAMPTZ,
        Kind::Duration => INTERVAL,
    };
    // A list may be meant as JSON, and a date as the very text that was sent.
    if is_list {
        return (built_in.list, false);
    }
    if matches!(kind, Kind::Date | Kind::DateTime | Kind::Duration) {
        let is_summed = [operator_before, operator_after].iter().any(|op| ["+", "-"].contains(op));
        return (built_in.one, is_summed && !after.starts_with("::"));
    }
    let is_compared = COMPARISONS.contains(&operator_before) && operator_after.is_empty();
    let is_cast =
        after.starts_with("::") || BEFORE_CAST.is_match(before) && operator_after.is_empty();
    (built_in.one, !is_compared && !is_cast)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_its_own_type_unless_its_place_says_another() {
        let number = Declared { kind: Kind::Number, is_list: false };
        for (before, after, is_preferred) in [
            ("day -", "", true),
            ("id =", "and", false),
            ("id >=", "* 2", true),
            ("data ->", "", true),
            ("f(days =>", ")", true),
            ("1 +", "::real", false),
            ("CAST (", "as real)", false),
        ] {
            assert_eq!(typed(number, before, after), (NUMERIC.one, is_preferred), "{before}");
        }
    }
}
