//! What a statement takes and gives, and the text that calls run.

use std::{collections::HashMap, time::Duration};

use platform_store::postgres::{Argument, Column, Form, Oid, Row, Session};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    arguments::{Takes, widened},
    columns::Shown,
    describe::{Description, Parameter, describe},
    kept::{Keeping, Step},
    shared::Look,
    types::{BIGINT, NUMERIC, Types},
};
use crate::action::sql::{
    Statement, Trouble,
    lexer::Term,
    statement::{RowText, require_distinct},
};

/// A table may change in a way that no call takes for an error.
const GOOD_FOR: Duration = Duration::from_secs(10);
/// A large argument may give a column one of these.
const WIDER_TYPES: [Oid; 4] = [BIGINT.one, BIGINT.list, NUMERIC.one, NUMERIC.list];

/// The server reads these when it parses a statement, so a kept one would stay at that moment.
const OF_THE_MOMENT: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

pub(in crate::action::sql) struct Prepared {
    text: String,
    may_be_kept: bool,
    parameters: Vec<(Parameter, Takes)>,
    columns: Vec<(String, Shown)>,
    /// Every type that a call's columns may have.
    shown: HashMap<Oid, Shown>,
    /// See [`wrapped`].
    is_wrapped: bool,
    /// For a write through a pooler.
    pub(super) look: Option<Look>,
    since: Instant,
}

/// The columns of one call's rows.
pub(super) struct Heading<'a> {
    columns: Vec<(&'a str, &'a Shown)>,
}

impl Prepared {
    /// `session` is in a transaction.
    pub(super) async fn of(
        statement: &Statement,
        is_shared: bool,
        session: &mut Session,
    ) -> Result<Self, Trouble> {
        let Description { text, parameters, columns } = describe(statement, session).await?;
        let taken = parameters.iter().map(|parameter| parameter.settled);
        let given = columns.iter().map(|column| column.type_oid);
        let types = Types::read(taken.chain(given).chain(WIDER_TYPES), session).await?;

        let mut look = None;
        if is_shared && !statement.read_only {
            look = Look::after(&text, session).await?;
        }

        let parameters = Vec::from_iter(parameters.into_iter().map(|parameter| {
            let takes = Takes::of(&types.get(parameter.settled));
            (parameter, takes)
        }));
        let columns = shown_columns(columns, &types)?;
        let shown = types.oids().filter_map(|oid| Some((oid, Shown::of(&types.get(oid))?)));
        let is_wrapped = statement.read_only
            && statement.lexed.reads()
            && !statement.lexed.writes_within
            && !columns.is_empty();
        let text = if is_wrapped {
            wrapped(&text, &columns, statement, parameters.len() + 1)
        } else {
            text
        };
        Ok(Self {
            may_be_kept: may_be_kept(statement, &parameters),
            text,
            parameters,
            shown: shown.collect(),
            is_wrapped,
            columns,
            look,
            since: Instant::now(),
        })
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.since.elapsed() < GOOD_FOR
    }

    pub(super) fn has_rows(&self) -> bool {
        !self.columns.is_empty()
    }

    pub(super) fn step<'a>(&'a self, arguments: &'a [Argument]) -> Step<'a> {
        let mut pairs = self.parameters.iter().zip(arguments);
        let is_widened = pairs.any(|((parameter, _), given)| parameter.asked != given.type_oid);
        let is_kept = self.may_be_kept && !is_widened;
        let keeping = if is_kept { Keeping::AsDescribedAt(self.since) } else { Keeping::Not };
        Step { text: &self.text, arguments, form: Form::Binary, keeping }
    }

    pub(super) fn arguments(
        &self,
        statement: &Statement,
        values: &[Value],
        room: usize,
    ) -> Result<Vec<Argument>, Trouble> {
        let mut arguments = Vec::new();
        for (Parameter { name, asked, settled }, takes) in &self.parameters {
            let value = &values[*name];
            arguments.push(Argument {
                type_oid: widened(*settled, value).unwrap_or(*asked),
                text: takes.text(&statement.names[*name], value)?,
            });
        }
        if self.is_wrapped {
            arguments.push(Argument { type_oid: BIGINT.one, text: Some(room.to_string()) });
        }
        Ok(arguments)
    }

    /// For rows that the server says have these columns.
    pub(super) fn heading(&self, sent: &[Column]) -> Result<Heading<'_>, Trouble> {
        let changed = || Trouble::Unusable("its columns have changed; retry".to_owned());
        let is_wrapped = self.is_wrapped;
        if sent.len() != self.columns.len() + usize::from(is_wrapped) {
            return Err(changed());
        }
        let mut columns = Vec::new();
        for ((name, _), sent) in self.columns.iter().zip(sent) {
            match self.shown.get(&sent.type_oid) {
                Some(shown) if is_wrapped || sent.name == *name => columns.push((&**name, shown)),
                _ => return Err(changed()),
            }
        }
        Ok(Heading { columns })
    }
}

impl Heading<'_> {
    /// `None` if a value of it was held back.
    pub(super) fn row_text(&self, row: &Row) -> Result<Option<String>, Trouble> {
        let values = row.values()?;
        if let Some(Some([1])) = values.get(self.columns.len()) {
            return Ok(None);
        }
        let mut text = RowText::new();
        for ((name, shown), value) in self.columns.iter().zip(values) {
            let json = text.member(name);
            match value {
                Some(bytes) => shown.write(bytes, json).ok_or_else(|| {
                    Trouble::Unusable(format!(
                        "a value of column `{name}` cannot be shown; select `{name}::text`"
                    ))
                })?,
                None => *json += "null",
            }
        }
        Ok(Some(text.end()))
    }
}

/// A plan that is made for any list takes it for a short one, and compares each row with each item.
fn may_be_kept(statement: &Statement, parameters: &[(Parameter, Takes)]) -> bool {
    let names_a_moment = |term: &Term| matches!(term, Term::Text(text) if OF_THE_MOMENT.iter().any(|word| text.contains(word)));
    let has_a_list = parameters.iter().any(|(_, takes)| matches!(takes, Takes::Array(_)));
    let lexed = &statement.lexed;
    (lexed.reads() || lexed.writes()) && !has_a_list && !lexed.terms.iter().any(names_a_moment)
}

/// A query that only reads is wrapped, so that the server sends neither more rows than are of use, nor a
/// value of more bytes than the parameter numbered `room` says. A last column says if it has held one back.
fn wrapped(query: &str, columns: &[(String, Shown)], statement: &Statement, room: usize) -> String {
    let mut selected = Vec::new();
    let mut too_long = vec!["false".to_owned()];
    for (name, shown) in columns {
        let column = format!("q.\"{}\"", name.replace('"', "\"\""));
        match shown.length_of(&column) {
            Some(length) => {
                selected.push(format!("CASE WHEN {length} <= ${room} THEN {column} END"));
                too_long.push(format!("{length} > ${room}"));
            }
            None => selected.push(column),
        }
    }
    format!(
        "SELECT {}, ({}) IS TRUE FROM (SELECT * FROM ({query}\n) AS q LIMIT {}) AS q",
        selected.join(", "),
        too_long.join(" OR "),
        statement.max_rows + 1,
    )
}

fn shown_columns(described: Vec<Column>, types: &Types) -> Result<Vec<(String, Shown)>, Trouble> {
    require_distinct(&Vec::from_iter(described.iter().map(|column| column.name.as_str())))?;
    let mut columns = Vec::new();
    let mut unshown = Vec::new();
    for Column { name, type_oid } in described {
        let its_type = types.get(type_oid);
        match Shown::of(&its_type) {
            Some(shown) => columns.push((name, shown)),
            None => unshown.push(format!(
                "column `{name}` is of the type {}, which cannot be shown; select `{}`",
                its_type.name(),
                Shown::cast_for(&name, &its_type)
            )),
        }
    }
    if unshown.is_empty() { Ok(columns) } else { Err(Trouble::Unusable(unshown.join("; "))) }
}
