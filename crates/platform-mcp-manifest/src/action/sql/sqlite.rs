//! Statements on a SQLite file.
//!
//! Each call opens a connection of its own, which is cheap. So nothing that one call sets can reach
//! another, and a file that is replaced or gone is noticed at once.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use platform_hosting::Slot;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, Row,
    config::DbConfig,
    limits::Limit,
    types::{Value as Bound, ValueRef},
};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::{
    Statement, Trouble,
    declared::Kind,
    lexer::with_backticks,
    sqlite_math,
    statement::{
        RowText, bytes_of, require_distinct, whole_number, write_bytes, write_float, write_text,
    },
};
use crate::{
    reply::Rows,
    template::{Piece, as_text},
};

/// How long a call waits for another's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// SQLite refuses a longer value, unless the reply has room for it.
const MAX_VALUE_BYTES: usize = 16 << 20;
const STEPS_BETWEEN_LOOKS: i32 = 1000;

pub(super) struct Sqlite {
    path: Arc<Path>,
}

/// Tells the statement to stop when it is dropped.
#[derive(Default)]
struct Wanted(Arc<AtomicBool>);

impl Drop for Wanted {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

struct Column {
    name: String,
    declared: Declared,
}

/// SQLite stores these as numbers and as text.
#[derive(Clone, Copy)]
enum Declared {
    Boolean,
    Json,
    Other,
}

impl Sqlite {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path: path.into() }
    }

    pub(super) async fn prepare(&self, statement: Arc<Statement>) -> Result<(), Trouble> {
        let path = self.path.clone();
        off_thread(move || columns(&prepare(&open(&path, true)?, &statement)?).map(drop)).await
    }

    pub(super) async fn run(
        &self,
        statement: Arc<Statement>,
        values: Vec<Value>,
        mut rows: Rows,
        slot: Slot,
    ) -> Result<Rows, Trouble> {
        let path = self.path.clone();
        let wanted = Wanted::default();
        let is_dropped = wanted.0.clone();
        off_thread(move || {
            let _place = slot;
            // Closing it rolls back whatever is not committed.
            let mut connection = open(&path, statement.read_only)?;
            let longest = i32::try_from(rows.room().max(MAX_VALUE_BYTES)).unwrap_or(i32::MAX);
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest)?;
            let should_stop = is_dropped.clone();
            connection.progress_handler(
                STEPS_BETWEEN_LOOKS,
                Some(move || should_stop.load(Ordering::SeqCst)),
            )?;
            // A transaction that has read, as preparing may, cannot wait for the lock to write.
            let takes_lock = statement.lexed.writes() && !statement.read_only;
            connection.execute_batch(if takes_lock { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
            execute(&connection, &statement, &values, &mut rows)?;
            if !statement.read_only && !is_dropped.load(Ordering::SeqCst) {
                connection.execute_batch("COMMIT")?;
            }
            Ok(rows)
        })
        .await
    }
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Trouble> + Send + 'static,
) -> Result<T, Trouble> {
    spawn_blocking(work)
        .await
        .unwrap_or_else(|_| Err(Trouble::Unconfirmed("its thread failed".to_owned())))
}

fn open(path: &Path, read_only: bool) -> Result<Connection, Trouble> {
    if !path.is_file() {
        return Err(Trouble::Closed(format!(
            "there is no file {}, and none is ever created",
            path.display()
        )));
    }
    let access = if read_only {
        OpenFlags::SQLITE_OPEN_READ_ONLY
    } else {
        OpenFlags::SQLITE_OPEN_READ_WRITE
    };
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // The file's views and triggers may have text in double quotes.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, true)?;
    sqlite_math::add_to(&connection)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
    connection.pragma_update(None, "query_only", read_only)?;
    Ok(connection)
}

fn prepare<'c>(
    connection: &'c Connection,
    statement: &Statement,
) -> Result<rusqlite::Statement<'c>, Trouble> {
    let text = statement.marked(|slot| {
        // A `number` may be whole, and SQLite would then drop the quotient's fraction.
        if statement.declared[slot.name].kind == Kind::Number && slot.is_in_a_division {
            format!("CAST(?{} AS REAL)", slot.name + 1)
        } else {
            format!("(?{})", slot.name + 1)
        }
    });
    // A misspelt column in double quotes would be taken for text. In backticks it never is.
    if text.contains('"') {
        let strict = statement.lexed.pieces.iter().map(|piece| match piece {
            Piece::Text(own) => with_backticks(own),
            Piece::Placeholder(_) => "(?)".to_owned(),
        });
        connection.prepare(&String::from_iter(strict))?;
    }
    Ok(connection.prepare(&text)?)
}

fn columns(prepared: &rusqlite::Statement<'_>) -> Result<Vec<Column>, Trouble> {
    require_distinct(&Vec::from_iter(prepared.column_names().map(as_selected)))?;
    let each = prepared.columns().map(|column| {
        let declared = match &*column.decl_type().unwrap_or_default().to_ascii_uppercase() {
            "BOOLEAN" | "BOOL" => Declared::Boolean,
            "JSON" | "JSONB" => Declared::Json,
            _ => Declared::Other,
        };
        Column { name: column.name().to_owned(), declared }
    });
    Ok(each.collect())
}

/// SQLite calls a subquery's second `phone` `phone:1`, which no redaction would know.
fn as_selected(column: &str) -> &str {
    let renamed = column.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok());
    renamed.map_or(column, |(name, _)| name)
}

fn execute(
    connection: &Connection,
    statement: &Statement,
    values: &[Value],
    rows: &mut Rows,
) -> Result<(), Trouble> {
    let mut prepared = prepare(connection, statement)?;
    let columns = columns(&prepared)?;
    for (index, (name, value)) in statement.names.iter().zip(values).enumerate() {
        prepared.raw_bind_parameter(index + 1, bound(statement, name, value)?)?;
    }
    let mut all = prepared.raw_query();
    // A write must run to its end.
    while !(statement.read_only && rows.is_truncated())
        && let Some(row) = all.next()?
    {
        let room = rows.room();
        rows.push(|| row_text(row, &columns, room))?;
    }
    drop(all);
    rows.has_rows = !columns.is_empty();
    rows.affected = statement.counts(rows.has_rows).then(|| connection.changes());
    // A view's triggers write, and count as no change of the statement's own.
    statement.allow(if connection.changes() == 0 {
        connection.total_changes()
    } else {
        connection.changes()
    })
}

fn bound(statement: &Statement, name: &String, value: &Value) -> Result<Bound, Trouble> {
    Ok(match value {
        Value::Null => Bound::Null,
        _ if statement.encoded.contains(name) => Bound::Blob(bytes_of(name, value)?),
        Value::Bool(truth) => Bound::Integer((*truth).into()),
        Value::Number(number) => match whole_number(value) {
            Some(whole) => Bound::Integer(whole),
            None => number.as_f64().into(),
        },
        _ => Bound::Text(as_text(value).into_owned()),
    })
}

/// `None` if it is surely longer than `room`.
fn row_text(row: &Row<'_>, columns: &[Column], room: usize) -> Result<Option<String>, Trouble> {
    let mut text = RowText::new();
    for (index, column) in columns.iter().enumerate() {
        let json = text.member(&column.name);
        match (row.get_ref(index)?, column.declared) {
            (ValueRef::Text(bytes) | ValueRef::Blob(bytes), _)
                if json.len() + bytes.len() > room =>
            {
                return Ok(None);
            }
            (ValueRef::Null, _) => *json += "null",
            (ValueRef::Integer(0), Declared::Boolean) => *json += "false",
            (ValueRef::Integer(1), Declared::Boolean) => *json += "true",
            (ValueRef::Integer(whole), _) => *json += &whole.to_string(),
            (ValueRef::Real(float), _) => write_float(json, float),
            (ValueRef::Text(bytes), Declared::Json)
                if serde_json::from_slice::<IgnoredAny>(bytes).is_ok() =>
            {
                *json += &String::from_utf8_lossy(bytes);
            }
            (ValueRef::Text(bytes), _) => write_text(json, &String::from_utf8_lossy(bytes)),
            (ValueRef::Blob(bytes), _) => write_bytes(json, bytes),
        }
    }
    Ok(Some(text.end()))
}

impl From<rusqlite::Error> for Trouble {
    fn from(error: rusqlite::Error) -> Self {
        let (failure, message) = match error {
            rusqlite::Error::SqliteFailure(failure, message) => {
                (failure, message.unwrap_or_default())
            }
            rusqlite::Error::SqlInputError { error, msg, .. } => (error, msg),
            other => {
                return Self::Failed {
                    code: "an error".to_owned(),
                    message: other.to_string(),
                    is_of_values: false,
                };
            }
        };
        match failure.code {
            ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => {
                Self::Down("it is locked".to_owned())
            }
            ErrorCode::CannotOpen | ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt => {
                Self::Closed(failure.to_string())
            }
            other => Self::Failed {
                code: format!("SQLite error {}", failure.extended_code),
                message,
                is_of_values: matches!(
                    other,
                    ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch
                ),
            },
        }
    }
}
