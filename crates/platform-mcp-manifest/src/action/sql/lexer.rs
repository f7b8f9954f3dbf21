//! Finds a statement's placeholders and its verb, by the lexical rules of its dialect.

use crate::template::Piece;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dialect {
    Postgres,
    Sqlite,
}

const WRITES: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"];
const READS: [&str; 3] = ["SELECT", "VALUES", "TABLE"];
const OF_TRANSACTIONS: [&str; 8] =
    ["BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE"];

#[derive(Debug, Default)]
pub(super) struct Lexed {
    /// Without a final `;`.
    pub(super) pieces: Vec<Piece>,
    /// In upper case. After `WITH`, that of the main statement.
    pub(super) verb: String,
    /// A part of its `WITH` writes.
    pub(super) writes_within: bool,
    pub(super) terms: Vec<Term>,
}

/// A token that means something. Its text is in lower case, and without quotes.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Term {
    /// A keyword, a name or a number.
    Word(String),
    QuotedName(String),
    Text(String),
    Placeholder,
    Sign(char),
}

impl Term {
    fn of(token: Token, written: &str) -> Self {
        let lower = written.to_lowercase();
        let within_quotes = || lower[1..lower.len() - 1].to_owned();
        match (token, written.chars().next().unwrap_or_default()) {
            (Token::Word, _) => Self::Word(lower),
            (Token::Placeholder, _) => Self::Placeholder,
            (_, sign) if written.len() == 1 => Self::Sign(sign),
            (_, '"' | '`' | '[') => Self::QuotedName(within_quotes()),
            _ => Self::Text(within_quotes()),
        }
    }

    pub(super) fn name(&self) -> Option<&str> {
        match self {
            Self::Word(name) | Self::QuotedName(name) => Some(name),
            _ => None,
        }
    }

    pub(super) fn is_any(&self, keywords: &[&str]) -> bool {
        matches!(self, Self::Word(word) if keywords.contains(&word.as_str()))
    }
}

impl Lexed {
    pub(super) fn writes(&self) -> bool {
        WRITES.contains(&&*self.verb)
    }

    pub(super) fn reads(&self) -> bool {
        READS.contains(&&*self.verb)
    }
}

/// What is wrong with a statement, and the remedy.
#[derive(Debug, PartialEq)]
pub(super) struct Flaw(pub(super) &'static str, pub(super) &'static str);

const UNCLOSED: Flaw =
    Flaw("a quote, a comment or a `{` in the statement is never closed", "close it");

#[derive(Clone, Copy, PartialEq)]
enum Token {
    /// White space or a comment.
    Gap,
    Word,
    Placeholder,
    Other,
}

pub(super) fn lex(mut rest: &str, dialect: Dialect) -> Result<Lexed, Flaw> {
    let mut lexed = Lexed::default();
    let mut text = String::new();
    let mut depth = 0_usize;
    let mut has_ended = false;
    let mut before = "";
    while !rest.is_empty() {
        let (token, length) = next(rest, dialect)?;
        let written = &rest[..length];
        rest = &rest[length..];
        match (token, written) {
            (_, ";") => has_ended = true,
            (Token::Gap, _) if has_ended => {}
            _ if has_ended => {
                return Err(Flaw(
                    "a tool runs one statement, and this has a second",
                    "make each a tool, or join them with `WITH`",
                ));
            }
            (Token::Placeholder, _) => {
                lexed.pieces.push(Piece::Text(std::mem::take(&mut text)));
                lexed.pieces.push(Piece::Placeholder(written[1..length - 1].to_owned()));
            }
            _ => text += written,
        }
        match (token, written) {
            (Token::Gap, _) => continue,
            (Token::Word, word) => note_word(&mut lexed, &word.to_ascii_uppercase(), depth, before),
            (_, "(") => depth += 1,
            (_, ")") => depth = depth.saturating_sub(1),
            _ => {}
        }
        if !has_ended {
            lexed.terms.push(Term::of(token, written));
        }
        before = written;
    }
    lexed.pieces.push(Piece::Text(text));
    // Its main statement is in parentheses, which only a query can be.
    if lexed.verb == "WITH" {
        "SELECT".clone_into(&mut lexed.verb);
    }
    if lexed.verb.is_empty() {
        return Err(Flaw("the statement is empty", "write one, such as `select …`"));
    }
    if OF_TRANSACTIONS.contains(&&*lexed.verb) {
        return Err(Flaw(
            "a statement cannot begin or end a transaction",
            "leave that out: each call has one of its own",
        ));
    }
    Ok(lexed)
}

/// Text of a SQLite statement, with each name in backticks that it has in double quotes.
pub(super) fn with_backticks(mut rest: &str) -> String {
    let mut text = String::new();
    let mut follows_name = false;
    while !rest.is_empty() {
        let length = next(rest, Dialect::Sqlite).map_or(rest.len(), |(_, length)| length);
        let (written, after) = rest.split_at(length);
        let name = written.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
        match name {
            // A doubled quote is one within the name.
            Some(name) if follows_name => {
                text.pop();
                text += &format!("\"{}`", name.replace('`', "``"));
            }
            Some(name) => text += &format!("`{}`", name.replace('`', "``")),
            None => text += written,
        }
        follows_name = name.is_some();
        rest = after;
    }
    text
}

/// `before` is the token before it.
fn note_word(lexed: &mut Lexed, word: &str, depth: usize, before: &str) {
    let is_write = WRITES.contains(&word);
    // A part of `WITH` may be named like a verb, and the main statement follows its `)`.
    let is_main =
        lexed.verb == "WITH" && depth == 0 && (READS.contains(&word) || is_write && before == ")");
    if lexed.verb.is_empty() || is_main {
        word.clone_into(&mut lexed.verb);
    } else if lexed.verb == "WITH" && ["(", ")"].contains(&before) && is_write && word != "REPLACE"
    {
        lexed.writes_within = true;
    }
}

/// The token with which `rest` begins, and its length.
fn next(rest: &str, dialect: Dialect) -> Result<(Token, usize), Flaw> {
    let is_postgres = dialect == Dialect::Postgres;
    let through = |end: &str, from: usize| {
        rest[from..].find(end).map(|at| from + at + end.len()).ok_or(UNCLOSED)
    };
    let foreign = Flaw(
        "the statement has a placeholder of the database's own",
        "write a parameter as `{name}`",
    );
    Ok(match rest.as_bytes() {
        [b'-', b'-', ..] => {
            let ends_line = |c: char| c == '\n' || is_postgres && c == '\r';
            (Token::Gap, rest.find(ends_line).unwrap_or(rest.len()))
        }
        [b'/', b'*', ..] if is_postgres => (Token::Gap, nested_comment(rest).ok_or(UNCLOSED)?),
        [b'/', b'*', ..] => (Token::Gap, through("*/", 2)?),
        [b'e' | b'E', b'\'', ..] if is_postgres => {
            (Token::Other, escaped_text(rest).ok_or(UNCLOSED)?)
        }
        // A doubled quote reads as two texts side by side, which comes to the same.
        [b'\'' | b'"', ..] => (Token::Other, through(&rest[..1], 1)?),
        [b'`', ..] if !is_postgres => (Token::Other, through("`", 1)?),
        [b'[', ..] if !is_postgres => (Token::Other, through("]", 1)?),
        [b'{', ..] => (Token::Placeholder, through("}", 1)?),
        [b'$', b'{', ..] => {
            return Err(Flaw(
                "a variable cannot stand in a statement",
                "give it to a parameter under `fixed`",
            ));
        }
        [b'$', b'0'..=b'9', ..] => return Err(foreign),
        [b'?' | b':' | b'@' | b'$', ..] if !is_postgres => return Err(foreign),
        [b'$', ..] => {
            let tag = rest[1..]
                .find(|c| c == '$' || !is_in_word(c))
                .filter(|at| rest[1 + at..].starts_with('$'));
            (Token::Other, tag.map_or(Ok(1), |at| through(&rest[..at + 2], at + 2))?)
        }
        [first, ..] if first.is_ascii_whitespace() => (Token::Gap, 1),
        _ if rest.starts_with(is_in_word) => {
            (Token::Word, rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()))
        }
        _ => (Token::Other, 1),
    })
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_$".contains(character) || !character.is_ascii()
}

fn nested_comment(rest: &str) -> Option<usize> {
    let mut depth = 0;
    let mut at = 0;
    loop {
        match rest.as_bytes().get(at..at + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
        if depth == 0 {
            return Some(at);
        }
    }
}

/// `E'…'`, in which a backslash also escapes.
fn escaped_text(rest: &str) -> Option<usize> {
    let mut at = 2;
    loop {
        match rest.as_bytes().get(at..)? {
            [] => return None,
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{Dialect::*, *};

    fn placeholders(statement: &str, dialect: Dialect) -> Vec<String> {
        let pieces = lex(statement, dialect).unwrap().pieces;
        crate::template::Template(pieces).placeholders().map(str::to_owned).collect()
    }

    #[test]
    fn braces_in_what_the_dialect_quotes_stay_text() {
        for (dialect, statement) in [
            (Postgres, r#"select '{a}', 'it''s {b}', '{1,2}'::int[], "{c}", array[{x}]"#),
            (Postgres, r"select E'\'{a}''{b}', '\', {x}"),
            (Postgres, "select $$ {a} ' $$, $q$ $$ {b} $q$, a$b$, {x}, c$b$"),
            (Postgres, "select /* {a} /* {b} */ {c} */ {x} -- {d} ; '\n; -- end"),
            (Postgres, "select date'{a}', data ? {x}"),
            (Sqlite, r#"select '{a}', '\', `{b}`, [{c}], "{d}", {x}"#),
            (Sqlite, "select /* {a} /* */ {x} -- \r {b}"),
            (Sqlite, r"select e'\', {x}"),
        ] {
            assert_eq!(placeholders(statement, dialect), ["x"], "{statement}");
        }
    }

    #[test]
    fn only_names_get_backticks() {
        let written = with_backticks(r#"select "a""b`", '"c"' /* "d" */ from "t"."u""#);
        assert_eq!(written, r#"select `a"b```, '"c"' /* "d" */ from `t`.`u`"#);
    }

    #[test]
    fn what_is_no_single_statement_is_refused() {
        for (dialect, statement, words) in [
            (Postgres, "select 1; delete from t", "a second"),
            (Sqlite, "select 1 /* /* */ ; delete from t -- */", "a second"),
            (Postgres, "select 'a", "never closed"),
            (Postgres, "select $1", "the database's own"),
            (Sqlite, "select :name", "the database's own"),
            (Postgres, "select ${NAME}", "a variable"),
            (Postgres, " /* */ Commit", "a transaction"),
            (Sqlite, "-- nothing", "empty"),
        ] {
            assert!(lex(statement, dialect).unwrap_err().0.contains(words), "{statement}");
        }
    }

    #[test]
    fn the_verb_is_that_of_the_main_statement() {
        for (statement, verb, writes_within) in [
            ("with a as (select 1) (select * from a) union (select 2)", "SELECT", false),
            ("(select 1) union select 2", "SELECT", false),
            ("with a as (select replace(b, 'c', 'd')) delete from t", "DELETE", false),
            ("with a as ( Delete from t returning *) select * from a", "SELECT", true),
            ("with a as (with b as (select 1) update t set c = 1) select 1", "SELECT", true),
            ("with merge as (select 1 for update) insert into t select 1", "INSERT", false),
        ] {
            let lexed = lex(statement, Postgres).unwrap();
            assert_eq!((&*lexed.verb, lexed.writes_within), (verb, writes_within), "{statement}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn nothing_but_its_placeholders_is_taken_from_a_statement(tail in r#"[ae$'"\\{}/*\-\[\]`é \n]{0,12}"#) {
            let statement = format!("select {tail}");
            for lexed in [Postgres, Sqlite].into_iter().filter_map(|dialect| lex(&statement, dialect).ok()) {
                let whole = crate::template::Template(lexed.pieces).fill(|name| Ok::<_, ()>(format!("{{{name}}}").into()));
                prop_assert_eq!(whole, Ok(statement.clone()));
            }
        }
    }
}
