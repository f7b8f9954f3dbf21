//! What a statement puts out, and what it reads from. It is no parser: it follows clauses and parentheses.

use super::lexer::Term::{self, Sign};

/// After these, a value only decides which rows come, or is stored.
const UNSEEN_AFTER: [&str; 10] =
    ["where", "on", "using", "group", "having", "order", "limit", "offset", "window", "set"];
const BEFORE_TABLE: [&str; 4] = ["from", "join", "update", "into"];
const NO_ALIAS: [&str; 20] = [
    "as",
    "cross",
    "default",
    "except",
    "fetch",
    "for",
    "full",
    "inner",
    "intersect",
    "join",
    "lateral",
    "left",
    "natural",
    "only",
    "outer",
    "returning",
    "right",
    "select",
    "union",
    "values",
];

/// One entry of a list after `SELECT` or `RETURNING`.
#[derive(Debug)]
pub(super) struct Column {
    /// Without its alias, and without the clauses of a subquery that only choose rows.
    pub(super) expression: Vec<Term>,
    /// What it comes out as, if the statement says.
    pub(super) name: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Outline {
    pub(super) columns: Vec<Column>,
    /// Tables and their aliases.
    pub(super) tables: Vec<String>,
    /// What is given to functions after `FROM`, and to `VALUES` there.
    pub(super) arguments: Vec<Term>,
    /// Columns that it does not list take other names by their position, in a union or as in `t(a, b)`.
    pub(super) renames_by_position: bool,
}

/// What the columns of a query are called, whatever it calls them itself. `None` until that is settled.
type GivenNames = Option<Vec<Option<String>>>;

fn names_in(list: &[Term]) -> GivenNames {
    Some(list.iter().filter_map(Term::name).map(|name| Some(name.to_owned())).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Clause {
    With,
    List,
    From,
    Unseen,
}

/// A term, or all that is in one pair of parentheses. Square brackets with one text in them stay terms.
#[derive(Clone, Copy)]
enum Part<'a> {
    One(&'a Term),
    Group(&'a [Term]),
}

impl Part<'_> {
    fn is_any(self, keywords: &[&str]) -> bool {
        matches!(self, Self::One(term) if term.is_any(keywords))
    }

    fn name(&self) -> Option<&str> {
        match self {
            Self::One(term) => term.name(),
            Self::Group(_) => None,
        }
    }
}

fn parts(mut terms: &[Term]) -> Vec<Part<'_>> {
    let mut all = Vec::new();
    while let Some((first, rest)) = terms.split_first() {
        terms = rest;
        let is_key = matches!((first, rest), (Sign('['), [Term::Text(_), Sign(']'), ..]));
        if is_key || !matches!(first, Sign('(' | '[')) {
            all.push(Part::One(first));
            continue;
        }
        let mut depth = 1;
        let closes = |term: &Term| {
            match term {
                Sign('(' | '[') => depth += 1,
                Sign(')' | ']') => depth -= 1,
                _ => {}
            }
            depth == 0
        };
        let end = rest.iter().position(closes).unwrap_or(rest.len());
        all.push(Part::Group(&rest[..end]));
        terms = rest.get(end + 1..).unwrap_or_default();
    }
    all
}

fn is_query(terms: &[Term]) -> bool {
    let first = terms.iter().find(|term| **term != Sign('('));
    first
        .is_some_and(|term| term.is_any(&["select", "with", "insert", "update", "delete", "table"]))
}

impl Outline {
    pub(super) fn of(terms: &[Term]) -> Self {
        let mut outline = Self::default();
        outline.read_query(terms, &mut None);
        outline
    }

    /// The first list of a union settles the names of the later ones.
    fn read_query(&mut self, terms: &[Term], names: &mut GivenNames) {
        let parts = parts(terms);
        let mut is_stored = false;
        for (clause, parts) in clauses(&parts) {
            is_stored |= parts.first().is_some_and(|first| first.is_any(&["into"]));
            match clause {
                Clause::List if is_stored && parts[0].is_any(&["select"]) => {}
                Clause::List => self.read_list(&parts[1..], names),
                Clause::From => self.read_sources(parts),
                Clause::With => self.read_with(parts, names),
                Clause::Unseen => {}
            }
        }
    }

    /// The parts of `WITH`, and queries in parentheses that stand by themselves or in a union.
    fn read_with(&mut self, parts: &[Part<'_>], names: &mut GivenNames) {
        let mut listed = None;
        for (index, part) in parts.iter().enumerate() {
            let Part::Group(inner) = part else { continue };
            let before = &parts[..index];
            if before.last().is_some_and(|last| last.is_any(&["as", "materialized"])) {
                self.read_query(inner, &mut listed.take());
            } else if before.iter().any(|earlier| earlier.is_any(&["values"])) {
                self.arguments.extend(seen(inner));
            } else if is_query(inner) {
                self.read_query(inner, names);
            } else {
                listed = names_in(inner);
            }
        }
    }

    fn read_list(&mut self, mut list: &[Part<'_>], names: &mut GivenNames) {
        list = match list {
            [distinct, on, Part::Group(_), rest @ ..]
                if distinct.is_any(&["distinct"]) && on.is_any(&["on"]) =>
            {
                rest
            }
            [first, rest @ ..] if first.is_any(&["distinct", "all"]) => rest,
            all => all,
        };
        let entries = list.split(|part| matches!(part, Part::One(Sign(','))));
        let mut columns = Vec::from_iter(entries.map(Column::of));
        match names {
            // Past a `*`, positions are unknown.
            None => {
                let known = columns.iter().take_while(|column| !column.is_star());
                *names = Some(known.map(|column| column.name.clone()).collect());
            }
            Some(names) => {
                self.renames_by_position |= columns.iter().any(Column::is_star);
                for (index, column) in columns.iter_mut().enumerate() {
                    column.name = names.get(index).cloned().flatten();
                }
            }
        }
        self.columns.extend(columns);
    }

    fn read_sources(&mut self, parts: &[Part<'_>]) {
        let is_target = parts[0].is_any(&["into"]);
        let is_alias = |part: &Part<'_>| {
            part.name().is_some() && !part.is_any(&NO_ALIAS) && !part.is_any(&BEFORE_TABLE)
        };
        for (index, part) in parts.iter().enumerate().skip(1) {
            match (part, &parts[..index]) {
                (Part::Group(_), _) if is_target => {}
                (Part::Group(inner), _) if is_query(inner) => {
                    let mut after = parts[index + 1..].iter().filter(|part| !part.is_any(&["as"]));
                    let mut names = match (after.next(), after.next()) {
                        (Some(alias), Some(Part::Group(list))) if is_alias(alias) => names_in(list),
                        _ => None,
                    };
                    self.read_query(inner, &mut names);
                }
                // These name the columns of a subquery or a function.
                (Part::Group(_), [.., Part::Group(_), alias]) if is_alias(alias) => {}
                (Part::Group(_), [.., Part::Group(_), keyword, _]) if keyword.is_any(&["as"]) => {}
                (Part::Group(_), [.., table, alias])
                    if is_alias(alias) && (is_alias(table) || table.is_any(&["as"])) =>
                {
                    self.renames_by_position = true;
                }
                (Part::Group(inner), _) => self.arguments.extend(seen(inner)),
                // What a function gives is no row of a table.
                (_, [.., function, Part::Group(_)]) if is_alias(function) => {}
                (_, [.., function, Part::Group(_), keyword])
                    if is_alias(function) && keyword.is_any(&["as"]) => {}
                _ if is_alias(part) => self.tables.extend(part.name().map(str::to_owned)),
                _ => {}
            }
        }
    }
}

/// Each begins with its keyword.
fn clauses<'p, 'a>(parts: &'p [Part<'a>]) -> Vec<(Clause, &'p [Part<'a>])> {
    let mut all = Vec::new();
    let (mut clause, mut start) = (Clause::With, 0);
    let mut is_in_join = false;
    for (index, part) in parts.iter().enumerate() {
        // `distinct on`, `is distinct from` and `within group` are no clauses, nor is the column `t.set`.
        let before = index.checked_sub(1).map(|before| parts[before]);
        let is_phrase = before.is_some_and(|before| {
            before.is_any(&["distinct", "within", "as"]) && !part.is_any(&["select"])
                || matches!(before, Part::One(Sign('.')))
        });
        let next = if is_phrase {
            continue;
        } else if part.is_any(&["select", "returning"]) {
            Clause::List
        } else if part.is_any(&BEFORE_TABLE) || is_in_join && matches!(part, Part::One(Sign(','))) {
            Clause::From
        } else if part.is_any(&["union"]) {
            Clause::With
        } else if part.is_any(&UNSEEN_AFTER) {
            Clause::Unseen
        } else {
            continue;
        };
        is_in_join = clause == Clause::From && part.is_any(&["on", "using"]);
        all.push((clause, &parts[start..index]));
        (clause, start) = (next, index);
    }
    all.push((clause, &parts[start..]));
    all
}

/// The terms of an expression whose values can come out of it.
fn seen(terms: &[Term]) -> Vec<Term> {
    let parts = parts(terms);
    if !is_query(terms) {
        return seen_in(&parts);
    }
    let clauses = clauses(&parts).into_iter().filter(|(clause, _)| *clause != Clause::Unseen);
    clauses.flat_map(|(_, parts)| seen_in(parts)).collect()
}

fn seen_in(parts: &[Part<'_>]) -> Vec<Term> {
    let mut terms = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        let only_counts =
            index > 0 && parts[index - 1].is_any(&["count", "exists", "filter", "over"]);
        let is_tested = match &parts[index + 1..] {
            [is, null, ..] if null.is_any(&["null"]) => is.is_any(&["is"]),
            [is, not, null, ..] => {
                is.is_any(&["is"]) && not.is_any(&["not"]) && null.is_any(&["null"])
            }
            _ => false,
        };
        match part {
            _ if only_counts || is_tested => terms.push(Term::Placeholder),
            Part::One(term) => terms.push((*term).clone()),
            Part::Group(inner) => {
                terms.extend([vec![Sign('(')], seen(inner), vec![Sign(')')]].concat())
            }
        }
    }
    terms
}

impl Column {
    fn of(entry: &[Part<'_>]) -> Self {
        let (expression, alias) = match entry {
            [expression @ .., keyword, alias] if keyword.is_any(&["as"]) => {
                (expression, alias.name())
            }
            [expression @ .., alias]
                if alias.name().is_some()
                    && can_take_alias(expression)
                    && !alias.is_any(&["end"]) =>
            {
                (expression, alias.name())
            }
            expression => (expression, None),
        };
        let name = alias.or_else(|| own_name(expression)).map(str::to_owned);
        Self { expression: seen_in(expression), name }
    }

    /// `*` or `t.*`.
    pub(super) fn is_star(&self) -> bool {
        self.expression.last() == Some(&Sign('*'))
    }
}

/// Whether a name after it is surely an alias, although there is no `AS`.
fn can_take_alias(expression: &[Part<'_>]) -> bool {
    match expression {
        [only] if only.is_any(&["not"]) => false,
        [.., Part::Group(_) | Part::One(Term::Text(_))] => true,
        _ => own_name(expression).is_some(),
    }
}

/// That of `phone`, `c.phone` and `phone::text`.
fn own_name<'p>(expression: &'p [Part<'_>]) -> Option<&'p str> {
    match expression {
        [column] => column.name(),
        [_, Part::One(Sign('.')), rest @ ..] => own_name(rest),
        [column, Part::One(Sign(':')), Part::One(Sign(':')), _] => column.name(),
        _ => None,
    }
}
