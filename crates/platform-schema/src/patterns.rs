//! The names that a regular expression spells out, such as `api_key` in `^(api|app)_key$`.
//!
//! regex-syntax cannot read look-around. So the structure comes from the parser that the validator
//! uses, which leaves character classes to regex-syntax.

use fancy_regex::{Expr, LookAround};
use regex_syntax::hir::{Class, HirKind};

const MAX_NAMES: usize = 256;
/// Stands for whatever is not a literal letter or digit, and parts words.
const BREAK: char = '_';

/// One name for each way through the alternatives.
pub(crate) fn names_in(pattern: &str) -> Vec<String> {
    let pattern = &*super::javascript::respelt(pattern);
    let translated = jsonschema_regex::to_rust_regex(pattern).unwrap_or(pattern.into());
    match Expr::parse_tree(&translated) {
        Ok(tree) => names(&tree.expr),
        // Its schema is refused as invalid.
        Err(_) => Vec::new(),
    }
}

fn names(expression: &Expr) -> Vec<String> {
    match expression {
        Expr::Empty => vec![String::new()],
        Expr::Literal { val, .. } => vec![val.chars().map(letter_or_break).collect()],
        Expr::Delegate { inner, .. } => vec![only_letter(inner).unwrap_or(BREAK).to_string()],
        Expr::Concat(parts) => {
            let mut so_far = vec![String::new()];
            for part in parts {
                so_far = joined(&so_far, &names(part));
            }
            so_far
        }
        Expr::Alt(choices) => choices.iter().flat_map(names).collect(),
        Expr::Group(inner) => names(inner),
        Expr::AtomicGroup(inner) => names(inner),
        Expr::Repeat { child, lo: 0, hi: 1, .. } => [names(child), vec![String::new()]].concat(),
        Expr::Repeat { child, .. } => joined(&names(child), &[BREAK.to_string()]),
        // What a name must not be is no name.
        Expr::LookAround(_, LookAround::LookAheadNeg | LookAround::LookBehindNeg) => {
            vec![String::new()]
        }
        Expr::LookAround(inner, _) => joined(&names(inner), &[BREAK.to_string()]),
        _ => vec![BREAK.to_string()],
    }
}

/// Each start with each end. A single start is let through with all of its ends, so that no name is
/// lost from one long list of alternatives.
fn joined(starts: &[String], ends: &[String]) -> Vec<String> {
    let all = starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")));
    all.take(MAX_NAMES.max(starts.len()).max(ends.len())).collect()
}

fn letter_or_break(character: char) -> char {
    if character.is_alphanumeric() { character } else { BREAK }
}

/// The letter that a class such as `[Pp]` stands for. Any wider class stands for none.
fn only_letter(class: &str) -> Option<char> {
    let members: String = match regex_syntax::parse(class).ok()?.into_kind() {
        HirKind::Literal(literal) => String::from_utf8(literal.0.into()).ok()?,
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().flat_map(|range| range.start()..=range.end()).take(3).collect()
        }
        _ => return None,
    };
    let members = members.to_lowercase();
    let first = members.chars().next()?;
    members.chars().all(|member| member == first).then(|| letter_or_break(first))
}

#[cfg(test)]
mod tests {
    use super::names_in;

    #[test]
    fn a_pattern_spells_its_names() {
        let cases: [(&str, &[&str]); 8] = [
            (r"[\w-.]+token", &["__token"]),
            ("^(api|app)[_-]?key$", &["_api_key_", "_apikey_", "_app_key_", "_appkey_"]),
            (r"[Pp]assword\d+", &["password__"]),
            (r"\x70ass\u0077ord", &["password"]),
            (r"[\]|)]token", &["_token"]),
            ("(?<name>secret)", &["secret"]),
            ("(?!password)x", &["x"]),
            ("(?=.*secret)x", &["__secret_x"]),
        ];
        for (pattern, expected) in cases {
            assert_eq!(names_in(pattern), expected, "{pattern}");
        }
    }

    #[test]
    fn many_choices_in_a_row_give_a_bounded_number_of_names() {
        assert_eq!(names_in(&"(a|b)".repeat(60)).len(), super::MAX_NAMES);
    }
}
