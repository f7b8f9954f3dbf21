//! Tools that run one fixed statement on a database.

mod aliases;
mod database;
mod declared;
mod lexer;
mod outline;
mod plan;
mod postgres;
mod sqlite;
mod sqlite_math;
mod statement;
mod trouble;

use std::{convert::Infallible, sync::Arc};

use futures_util::future::BoxFuture;
use platform_hosting::diagnostics::Diagnostic;
use platform_mcp::{ToolBuilder, ToolError};
use serde_json::{Map, Value, json};

use super::{Action, Call, NoOutput, Pretended, Target};
use crate::{
    field::Field,
    reply::{Answer, Rows, Shaping},
    template::value_of,
};
use database::{Database, Query};
pub(crate) use database::{Databases, DescribedDatabase};
pub(crate) use plan::plan;
use statement::Statement;
use trouble::Trouble;

struct Sql {
    database: Arc<Database>,
    query: Arc<Query>,
}

impl Action for Sql {
    fn target(&self) -> Target<'_> {
        Target::Database(&self.database.name)
    }

    fn only_reads(&self) -> bool {
        self.query.statement.read_only
    }

    fn describe(&self, call: Call<'_>) -> Result<Value, ToolError> {
        let names = self.query.statement.names.iter().cloned();
        Ok(json!({
            "database": self.database.name,
            "statement": self.query.statement.numbered(),
            "parameters": Map::from_iter(names.zip(self.values(call))),
        }))
    }

    fn placeholders(&self) -> Vec<&str> {
        self.query.statement.names.iter().map(String::as_str).collect()
    }

    fn aliases_of(&self, fields: &[Field]) -> Result<Vec<Field>, Diagnostic> {
        aliases::of(&self.query.statement.lexed.terms, self.query.statement.dialect, fields)
    }

    fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        tool.backend(self.database.clone()).backend(self.database.connections.clone())
    }

    fn pretend(&self, reply: &Pretended, shaping: &Shaping<'_>) -> Result<Answer, ToolError> {
        reply.require_plain()?;
        if reply.failed {
            let message = reply.text.clone().unwrap_or_default();
            return Ok(trouble::failure("an error", &message, false, shaping));
        }
        let json = reply.json.as_ref().unwrap_or(&Value::Null);
        let listed = json.as_array().or(json["rows"].as_array());
        let mut rows = Rows::new(self.query.statement.max_rows, shaping);
        rows.affected = json["affected"].as_u64();
        rows.has_rows = listed.is_some();
        if !rows.has_rows && rows.affected.is_none() {
            let needed = "has `json` with a list of rows, or with `affected`";
            return Err(ToolError::new(format!("a statement's `reply` {needed}")));
        }
        for row in listed.into_iter().flatten() {
            let Ok(()) = rows.push(|| Ok::<_, Infallible>(Some(row.to_string())));
        }
        match self.query.statement.allow(rows.affected.unwrap_or(0)) {
            Ok(()) => Ok(Answer::Rows(rows)),
            Err(trouble) => Err(trouble.to_tool_error(&self.database.name)),
        }
    }

    fn run<'a>(
        &'a self,
        call: Call<'a>,
        shaping: &'a mut Shaping<'_>,
    ) -> BoxFuture<'a, Result<Answer, NoOutput>> {
        Box::pin(async move {
            let running = call.running.expect("only a real call runs");
            let rows = Rows::new(self.query.statement.max_rows, shaping);
            match self.database.run(&self.query, self.values(call), rows, running).await {
                Ok(rows) => Ok(Answer::Rows(rows)),
                Err(Trouble::Failed { code, message, is_of_values }) => {
                    Ok(trouble::failure(&code, &message, is_of_values, shaping))
                }
                Err(trouble) => Err(NoOutput::Failed {
                    error: trouble.to_tool_error(&self.database.name),
                    status: trouble.status(),
                    cause: trouble.to_string(),
                }),
            }
        })
    }
}

impl Sql {
    /// One for each of the statement's names. What is absent is null.
    fn values(&self, mut call: Call<'_>) -> Vec<Value> {
        let each = self.query.statement.names.iter().map(|name| {
            // An argument that is called `caller.tenant` must not pass for the caller's.
            if name.starts_with("caller.") {
                value_of(name, call.caller).into()
            } else {
                call.values.get_mut(name).map(Value::take).unwrap_or_default()
            }
        });
        each.collect()
    }
}
