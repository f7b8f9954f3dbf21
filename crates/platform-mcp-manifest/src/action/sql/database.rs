//! An entry of `databases`, and the statements that run on it.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use platform_hosting::{
    BoxError, Finding, Principal, Slots,
    diagnostics::{Diagnostic, Location, Outline, Source},
    observe::{Attribute, Operation, OperationKind},
};
use platform_mcp::{Backend, BackendStart, ToolCall};
use platform_store::PostgresUrl;
use serde_json::Value;

use super::{
    Statement, Trouble,
    lexer::Dialect,
    postgres::{Described, Postgres, Turn},
    sqlite::Sqlite,
};
use crate::{
    action::tls::MAX_PEM_MIB,
    format::DatabaseEntry,
    reader::Reader,
    reply::{Rows, Settings},
};

const DEFAULT_CONNECTIONS: usize = 10;
const SQLITE: &str = "sqlite:";

pub(crate) type Databases = BTreeMap<String, DescribedDatabase>;

pub(crate) struct DescribedDatabase {
    pub(super) database: Arc<Database>,
    /// `None` while it depends on a variable that is not set.
    pub(super) dialect: Option<Dialect>,
    /// What its tools begin with.
    pub(super) reply: Settings,
}

pub(super) struct Database {
    pub(super) name: String,
    pub(super) connections: Arc<Connections>,
    queries: Mutex<Vec<Arc<Query>>>,
}

/// A statement on one database.
pub(super) struct Query {
    pub(super) statement: Arc<Statement>,
    described: Described,
}

/// What stays open across a reload that leaves the database's settings alone.
pub(super) struct Connections {
    /// `None` stops startup.
    engine: Option<Engine>,
    /// One for each connection. A caller leaves a quarter of them to others.
    slots: Slots,
}

enum Engine {
    Postgres(Box<Postgres>),
    Sqlite(Sqlite),
}

impl DescribedDatabase {
    pub(crate) fn read(
        name: &str,
        entry: &DatabaseEntry,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        reader.begin_settings(at);
        let url = reader.setting("", &entry.url, &at.child("url"));
        let dialect = match url.as_ref().unwrap_or(&entry.url) {
            url if url.starts_with(SQLITE) => Some(Dialect::Sqlite),
            url => PostgresUrl::is_meant_by(url).then_some(Dialect::Postgres),
        };
        let engine = url.and_then(|url| engine(name, &url, at.child("url"), reader));
        let most = entry.max_connections.unwrap_or(DEFAULT_CONNECTIONS);
        reader.settings.add(most.to_be_bytes());
        let connections = reader.kept.get_or_make(&reader.settings, || Connections {
            engine,
            slots: Slots::new(most, most - most / 4),
        });
        let database = Database { name: name.to_owned(), connections, queries: Mutex::default() };
        let reply =
            Settings::default().with(&entry.reply, &at.child("reply"), &mut reader.problems);
        Self { database: Arc::new(database), dialect, reply }
    }
}

fn engine(name: &str, url: &str, at: Location, reader: &mut Reader<'_, '_>) -> Option<Engine> {
    if let Some(path) = url.strip_prefix(SQLITE) {
        let path = reader.dir.join(path.strip_prefix("//").unwrap_or(path));
        if !path.is_file() {
            let missing =
                Diagnostic::new("the SQLite file is not on this machine, which would stop startup")
                    .at(at)
                    .help("its path is relative to the manifest, and it is never created");
            reader.report(Finding::advice("missing_path", missing));
        }
        return Some(Engine::Sqlite(Sqlite::new(path)));
    }
    if !PostgresUrl::is_meant_by(url) {
        reader.fault(
            at,
            "`url` is not that of a database",
            "write `postgres://…`, or `sqlite:PATH`",
        );
        return None;
    }
    let url = PostgresUrl::parse(url, &format!("databases.{name}.url"))
        .map_err(|problem| reader.problems.push(problem.at(at.clone())))
        .ok()?;
    for finding in url.findings(&at) {
        reader.report(finding);
    }
    url.protect(reader.declare.files_read());
    for file in url.tls_files() {
        reader.declare.files_read().note(&file);
        // One that cannot be read fails the first connection, which says why.
        let pem = Source::read(&file, MAX_PEM_MIB, |_| Outline::default());
        reader.settings.add(pem.as_ref().map_or("", Source::text));
    }
    Some(Engine::Postgres(Box::new(Postgres::new(url))))
}

impl Database {
    /// It is prepared at the start, if its tool is exposed.
    pub(super) fn add(&self, statement: Statement) -> Arc<Query> {
        let query =
            Arc::new(Query { statement: Arc::new(statement), described: Described::default() });
        self.queries.lock().push(query.clone());
        query
    }

    /// Runs a statement in a transaction of its own. Dropping the future stops it and rolls it back.
    pub(super) async fn run(
        &self,
        Query { statement, described }: &Query,
        values: Vec<Value>,
        rows: Rows,
        call: &ToolCall,
    ) -> Result<Rows, Trouble> {
        let system = if statement.dialect == Dialect::Postgres { "postgresql" } else { "sqlite" };
        let attributes = [("db.system.name", Attribute::Text(system))];
        let operation = Operation::new(OperationKind::Query, &statement.lexed.verb);
        let observed = call.observe(operation.with_target(&self.name).with_attributes(&attributes));

        let slots = &self.connections.slots;
        let turn = match slots.try_take(call.caller(), 1) {
            Some(slot) => Turn { slot, has_waited: false },
            None => Turn { slot: slots.take(call.caller(), 1).await, has_waited: true },
        };
        let ended = match self.engine() {
            Engine::Postgres(postgres) => {
                postgres.run(statement, described, &values, rows, turn, call.deadline()).await
            }
            Engine::Sqlite(sqlite) => sqlite.run(statement.clone(), values, rows, turn.slot).await,
        };
        let failure = ended.as_ref().err().map(Trouble::status);
        observed.end(failure.unwrap_or("succeeded"), failure);
        ended
    }

    fn engine(&self) -> &Engine {
        self.connections.engine.as_ref().expect("a faulty entry stops startup")
    }
}

impl Backend for Database {
    async fn start(&self, start: &BackendStart) -> Result<(), BoxError> {
        let database = &self.name;
        let mut queries = std::mem::take(&mut *self.queries.lock());
        queries.retain(|query| start.tools().any(|tool| tool.as_str() == query.statement.tool));
        let mut faults = Vec::new();
        for query in queries {
            let Query { statement, described } = &*query;
            let prepared = match self.engine() {
                Engine::Postgres(postgres) => {
                    let slot = self.connections.slots.try_take(&Principal::local(), 1);
                    postgres.prepare(statement, described, slot).await
                }
                Engine::Sqlite(sqlite) => sqlite.prepare(statement.clone()).await,
            };
            let why = match prepared {
                Ok(()) => continue,
                Err(Trouble::Down(cause)) => {
                    tracing::warn!(
                        database,
                        cause,
                        "a database is down, and its tools are unavailable"
                    );
                    break;
                }
                Err(Trouble::Closed(why)) => {
                    return Err(format!("database `{database}` cannot be opened: {why}").into());
                }
                // No value has been sent that it could quote.
                Err(Trouble::Failed { message, .. }) => message,
                Err(other) => other.to_string(),
            };
            faults.push(format!(
                "the statement of tool `{}` cannot be used on `{database}`: {why}",
                statement.tool
            ));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ").into()) }
    }
}

impl Backend for Connections {
    /// Each is opened when it is first needed.
    async fn start(&self, _: &BackendStart) -> Result<(), BoxError> {
        Ok(())
    }

    async fn stop(&self) {
        if let Some(Engine::Postgres(postgres)) = &self.engine {
            postgres.close().await;
        }
    }
}
