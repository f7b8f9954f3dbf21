//! Asks the server what a statement takes and gives, and writes the text that calls then run.
//!
//! Every value is bound as text and cast to the type that the server infers for its place. So the
//! server's own rules read it, whatever the type.

use std::time::Duration;

use serde_json::Value;
use sqlx::{
    AssertSqlSafe, Column, Connection, Either, Executor, PgConnection, Row, SqlSafeStr,
    Statement as _, TypeInfo,
    postgres::{PgRow, PgStatement, PgTypeInfo, PgTypeKind},
};
use tokio::time::Instant;

use super::{arguments::Takes, columns::Shown};
use crate::action::sql::{
    Statement, Trouble,
    statement::{Marker, RowText, require_distinct},
};

/// The server could not infer a parameter's type.
const UNDETERMINED: &str = "SQLSTATE 42P18";
/// A column may change to a type that takes the old cast's result without an error.
const GOOD_FOR: Duration = Duration::from_secs(10);

pub(in crate::action::sql) struct Prepared {
    /// With the casts.
    text: String,
    /// For each of its `$1`, `$2` and so on.
    parameters: Vec<Parameter>,
    columns: Vec<(String, Shown)>,
    /// For a query that only reads: so many rows tell whether there are too many.
    limit: Option<usize>,
    since: Instant,
}

struct Parameter {
    /// Of its name in [`Statement::names`].
    name: usize,
    takes: Takes,
}

/// How placeholders become the server's parameters.
#[derive(Clone, Copy)]
enum Numbering {
    /// `GROUP BY` needs this, to see that two expressions are the same.
    ByName,
    /// `{a} is null or b = {a}` needs this, since its first use has no type.
    ByPosition,
}

impl Numbering {
    fn index(self, slot: Marker) -> usize {
        match self {
            Self::ByName => slot.name,
            Self::ByPosition => slot.position,
        }
    }
}

impl Prepared {
    /// `connection` is in a transaction, which stays usable.
    pub(super) async fn of(
        statement: &Statement,
        connection: &mut PgConnection,
    ) -> Result<Self, Trouble> {
        let by_name = statement.marked(|slot| format!("(${})", slot.name + 1));
        let (numbering, described) = match describe(connection, by_name).await {
            Err(Trouble::Failed { .. }) => {
                (Numbering::ByPosition, describe_by_position(statement, connection).await?)
            }
            described => (Numbering::ByName, described?),
        };
        let types = match described.parameters() {
            Some(Either::Left(types)) => types,
            _ => &[],
        };
        let mut casts = Vec::new();
        for inferred in types {
            casts.push((name_of(inferred, connection).await?, Takes::of(inferred)));
        }
        // Uses of one name that are cast alike share a parameter.
        let mut parameters: Vec<Parameter> = Vec::new();
        let mut is_whole = true;
        let text = statement.marked(|slot| {
            let Some((cast, takes)) = casts.get(numbering.index(slot)) else {
                is_whole = false;
                return String::new();
            };
            let is_same = |known: &Parameter| known.name == slot.name && known.takes == *takes;
            let index = parameters.iter().position(is_same).unwrap_or_else(|| {
                parameters.push(Parameter { name: slot.name, takes: takes.clone() });
                parameters.len() - 1
            });
            format!("(${}::text::{cast})", index + 1)
        });
        if !is_whole {
            return Err(Trouble::Unusable(
                "a statement of this kind takes no parameters".to_owned(),
            ));
        }
        let only_reads =
            statement.read_only && statement.lexed.reads() && !statement.lexed.writes_within;
        let columns = columns(&described)?;
        let limit = (only_reads && !columns.is_empty()).then_some(statement.max_rows + 1);
        Ok(Self { text, parameters, columns, limit, since: Instant::now() })
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.since.elapsed() < GOOD_FOR
    }

    pub(super) fn has_rows(&self) -> bool {
        !self.columns.is_empty()
    }

    /// A query that only reads is wrapped, so that the server sends neither more rows than are of
    /// use, nor a value of more than `room` bytes. A last column then says if it has held one back.
    pub(super) fn text(&self, room: usize) -> AssertSqlSafe<String> {
        let Some(limit) = self.limit else { return AssertSqlSafe(self.text.clone()) };
        let mut selected = Vec::new();
        let mut too_long = vec!["false".to_owned()];
        for (name, shown) in &self.columns {
            let column = format!("q.\"{}\"", name.replace('"', "\"\""));
            match shown.length_of(&column) {
                Some(length) => {
                    selected.push(format!("CASE WHEN {length} <= {room} THEN {column} END"));
                    too_long.push(format!("{length} > {room}"));
                }
                None => selected.push(column),
            }
        }
        AssertSqlSafe(format!(
            "SELECT {}, ({}) IS TRUE FROM (SELECT * FROM ({}\n) AS q LIMIT {limit}) AS q",
            selected.join(", "),
            too_long.join(" OR "),
            self.text
        ))
    }

    pub(super) fn arguments(
        &self,
        statement: &Statement,
        values: &[Value],
    ) -> Result<Vec<Option<String>>, Trouble> {
        let each = self
            .parameters
            .iter()
            .map(|Parameter { name, takes }| takes.text(&statement.names[*name], &values[*name]));
        each.collect()
    }

    /// `None` if a value of it was held back.
    pub(super) fn row_text(&self, row: &PgRow) -> Result<Option<String>, Trouble> {
        let changed = || Trouble::Unusable("its columns have changed; retry".to_owned());
        if self.limit.is_some() && row.try_get(self.columns.len()).map_err(|_| changed())? {
            return Ok(None);
        }
        let mut text = RowText::new();
        for (index, (name, shown)) in self.columns.iter().enumerate() {
            let column = row.try_column(index).map_err(|_| changed())?;
            if Shown::of(column.type_info()).as_ref() != Some(shown)
                || self.limit.is_none() && column.name() != name
            {
                return Err(changed());
            }
            let json = text.member(name);
            match row.try_get_raw(index).map_err(|_| changed())?.as_bytes() {
                Ok(bytes) => shown.write(bytes, json).ok_or_else(|| {
                    Trouble::Unusable(format!(
                        "a value of column `{name}` cannot be shown; select `{name}::text`"
                    ))
                })?,
                Err(_) => *json += "null",
            }
        }
        Ok(Some(text.end()))
    }
}

fn columns(described: &PgStatement) -> Result<Vec<(String, Shown)>, Trouble> {
    require_distinct(&Vec::from_iter(described.columns().iter().map(Column::name)))?;
    let mut columns = Vec::new();
    let mut unshown = Vec::new();
    for column in described.columns() {
        let (name, type_info) = (column.name(), column.type_info());
        match Shown::of(type_info) {
            Some(shown) => columns.push((name.to_owned(), shown)),
            None => unshown.push(format!(
                "column `{name}` is of the type {}, which cannot be shown; select `{}`",
                type_info.name().to_lowercase(),
                Shown::cast_for(name, type_info)
            )),
        }
    }
    if unshown.is_empty() { Ok(columns) } else { Err(Trouble::Unusable(unshown.join("; "))) }
}

/// A parameter whose type cannot be inferred is text.
async fn describe_by_position(
    statement: &Statement,
    connection: &mut PgConnection,
) -> Result<PgStatement, Trouble> {
    let mut as_text = Vec::new();
    loop {
        let text = statement.marked(|Marker { position, .. }| {
            format!(
                "(${}{})",
                position + 1,
                if as_text.contains(&(position + 1)) { "::text" } else { "" }
            )
        });
        let described = describe(connection, text).await;
        let Err(Trouble::Failed { code, message }) = &described else { return described };
        let digits = message
            .split('$')
            .nth(1)
            .and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        match digits.and_then(|digits| digits.parse::<usize>().ok()) {
            Some(number) if code == UNDETERMINED && !as_text.contains(&number) => {
                as_text.push(number)
            }
            _ => return described,
        }
    }
}

async fn describe(connection: &mut PgConnection, text: String) -> Result<PgStatement, Trouble> {
    connection.execute("SAVEPOINT describing").await?;
    // What the driver remembers of this text may be from before a change to the tables.
    connection.clear_cached_statements().await?;
    let described = connection.prepare(AssertSqlSafe(text).into_sql_str()).await;
    connection.execute("ROLLBACK TO describing").await?;
    Ok(described?)
}

/// With no length, and for a domain its base type, so that a cast to it cuts nothing.
async fn name_of(inferred: &PgTypeInfo, connection: &mut PgConnection) -> Result<String, Trouble> {
    let mut base = inferred;
    let mut brackets = "";
    loop {
        match base.kind() {
            PgTypeKind::Domain(inner) => base = inner,
            PgTypeKind::Array(item) if matches!(item.kind(), PgTypeKind::Domain(_)) => {
                base = item;
                brackets = "[]";
            }
            _ => break,
        }
    }
    let oid = base.oid().map_or(0, |oid| oid.0);
    let query = sqlx::raw_sql(AssertSqlSafe(format!("SELECT pg_catalog.format_type({oid}, -1)")));
    Ok(connection.fetch_one(query).await?.try_get::<String, _>(0)? + brackets)
}
