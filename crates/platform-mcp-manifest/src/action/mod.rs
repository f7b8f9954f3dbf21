//! What a tool does. Each kind is one folder here, which plans an [`Action`] from a tool's entry.
//!
//! An action gets values that are already validated and bound, and gives its output as it came.
//! Selecting, masking and bounding that are the same for all, and are not its business.

mod auth;
pub(crate) mod command;
pub(crate) mod content;
pub(crate) mod http;
#[cfg(feature = "servers")]
pub(crate) mod mcp;
pub(crate) mod program;
pub(crate) mod sandbox;
#[cfg(feature = "sql")]
pub(crate) mod sql;
mod tls;

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use platform_hosting::{
    Principal,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::{ToolBuilder, ToolCall, ToolError};
use platform_outbound::TokenError;
use serde_json::{Map, Value, json};

use crate::{
    field::Field,
    format::{Annotations, ToolEntry},
    parameters::{self, Parameter, schema},
    reader::Reader,
    reply::{Answer, Captured, Settings, Shaping},
};

pub(crate) trait Action: Send + Sync {
    /// What the log calls that which it reaches.
    fn target(&self) -> Target<'_>;

    /// What a call would send. Nothing is sent, started or fetched.
    fn describe(&self, call: Call<'_>) -> Result<Value, ToolError>;

    /// The placeholders in its own settings, of which those of the caller count.
    fn placeholders(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Whether it is known only to read, without its author's word for that.
    fn only_reads(&self) -> bool {
        false
    }

    /// The other names under which its output has `fields`. The error is a way in which it shows one under no known name.
    fn aliases_of(&self, _fields: &[Field]) -> Result<Vec<Field>, Diagnostic> {
        Ok(Vec::new())
    }

    /// Whether a call that is [completing](Call::completing) gives values.
    fn completes(&self) -> bool {
        false
    }

    /// Gives its tool whatever must be running for it.
    fn back(&self, tool: ToolBuilder) -> ToolBuilder {
        tool
    }

    /// What decides its calls and is not written in the manifest, for the lock file.
    fn resolved(&self) -> Value {
        Value::Null
    }

    /// Its output, had it been answered as a test says.
    fn pretend(&self, reply: &Pretended, shaping: &Shaping<'_>) -> Result<Answer, ToolError>;

    /// Dropping the future ends the work.
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        shaping: &'a mut Shaping<'_>,
    ) -> BoxFuture<'a, Result<Answer, NoOutput>>;
}

pub(crate) struct Call<'a> {
    pub(crate) caller: &'a Principal,
    /// `None` in a dry run.
    pub(crate) running: Option<&'a ToolCall>,
    /// By parameter key.
    pub(crate) values: Map<String, Value>,
    /// A parameter's key, and what has been typed of it. Each part of the output is then a value for that.
    #[cfg_attr(not(feature = "servers"), expect(dead_code))]
    pub(crate) completing: Option<(String, String)>,
}

/// A test's `reply`.
#[derive(serde::Deserialize)]
pub(crate) struct Pretended {
    pub(crate) status: Option<u16>,
    pub(crate) exit_code: Option<i32>,
    #[serde(default)]
    pub(crate) headers: Map<String, Value>,
    pub(crate) json: Option<Value>,
    pub(crate) text: Option<String>,
    #[serde(default)]
    pub(crate) failed: bool,
}

impl Pretended {
    /// For an action that has neither a status nor an exit code.
    fn require_plain(&self) -> Result<(), ToolError> {
        if self.status.is_some() || self.exit_code.is_some() || !self.headers.is_empty() {
            let keys = "has `json`, `text` and `failed`, and no `status`, `exit_code` or `headers`";
            return Err(ToolError::new(format!("the `reply` of a server or a database {keys}")));
        }
        Ok(())
    }

    fn body(&self, shaping: &Shaping<'_>) -> Captured {
        let mut body = shaping.capture();
        body.push(
            self.json
                .as_ref()
                .map(Value::to_string)
                .or(self.text.clone())
                .unwrap_or_default()
                .as_bytes(),
        );
        body
    }
}

pub(crate) enum Target<'a> {
    Api(&'a str),
    Program(&'a str),
    Server(&'a str),
    Database(&'a str),
    /// The content is at hand.
    Nothing,
}

pub(crate) enum NoOutput {
    /// The call itself is at fault, and the operator has nothing to learn.
    Refused(ToolError),
    /// `status` and `cause` are for the log, and hold no value.
    Failed { error: ToolError, status: &'static str, cause: String },
}

impl NoOutput {
    /// `kind` and `name` say for what there is none.
    fn without_token(kind: &str, name: &str, why: &TokenError) -> Self {
        let error = if why.is_denial() {
            ToolError::denied(format!(
                "The {kind} `{name}` is called as you, and your credential cannot be exchanged for one that it takes. Nothing was sent."
            ))
        } else {
            ToolError::unavailable(format!(
                "The token for the {kind} `{name}` is temporarily unavailable. Nothing was sent. Retry shortly."
            ))
        };
        Self::Failed {
            error: error.had_no_effect(true),
            status: "no token",
            cause: why.to_string(),
        }
    }
}

impl From<ToolError> for NoOutput {
    fn from(error: ToolError) -> Self {
        Self::Refused(error)
    }
}

/// What an entry comes to, whichever action it names.
pub(crate) struct Planned {
    pub(crate) parameters: Vec<Parameter>,
    /// Of what the model supplies.
    pub(crate) schema: Value,
    /// The schema of an object that has the parameters by their keys, before any is shaped. It may
    /// lack those that are neither narrowed nor fixed.
    pub(crate) declarations: Value,
    /// Whether the parameters go as JSON. Of an operation, that is those in its body.
    pub(crate) has_json_body: bool,
    /// `None` for a faulty entry. It is still registered, so that its other faults show too.
    pub(crate) action: Option<Box<dyn Action>>,
    /// These count where the entry has none of its own.
    pub(crate) description: Option<String>,
    pub(crate) title: Option<String>,
    pub(crate) uri: Option<String>,
    pub(crate) media_type: Option<String>,
    pub(crate) inferred: Annotations,
    /// It counts only while the reply is passed on as it is.
    pub(crate) output_schema: Option<Value>,
    /// Those of its source.
    pub(crate) reply: Settings,
}

impl Planned {
    pub(crate) fn empty() -> Self {
        Self {
            parameters: Vec::new(),
            schema: json!({ "type": "object", "properties": {} }),
            declarations: Value::Null,
            has_json_body: false,
            action: None,
            description: None,
            title: None,
            uri: None,
            media_type: None,
            inferred: Annotations::default(),
            output_schema: None,
            reply: Settings::default(),
        }
    }

    /// The parameters of an entry that writes its own `input_schema`, with no action yet.
    pub(crate) fn by_hand(
        entry: &ToolEntry,
        inherited: &Inherited<'_>,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        let written = entry.input_schema.clone().unwrap_or(Self::empty().schema);
        let mut parameters = schema::declared_by(&written);
        // A fixed value needs no declaration. One of the API's joins only a tool that has a use for it.
        let used = inherited
            .used
            .iter()
            .filter(|name| inherited.fixed.is_some_and(|fixed| fixed.contains_key(*name)));
        for name in entry.fixed.keys().chain(used) {
            if parameters.iter().all(|parameter| parameter.name != *name) {
                parameters.push(Parameter::new(name, None, false, Value::Null));
            }
        }
        Self::shaped(written, parameters, entry, inherited.fixed, at, reader)
    }

    /// `parameters` are those that `written` declares.
    fn shaped(
        written: Value,
        mut parameters: Vec<Parameter>,
        entry: &ToolEntry,
        inherited: Option<&Map<String, Value>>,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        parameters::shape(&mut parameters, entry, inherited, at, &mut reader.problems);
        let schema =
            schema::offered(written.clone(), &parameters, &parameters::omitted_anywhere(entry));
        Self { parameters, schema, declarations: written, ..Self::empty() }
    }
}

/// The `fixed` of a tool's API, and the names that the tool's action uses.
#[derive(Default)]
pub(crate) struct Inherited<'a> {
    pub(crate) fixed: Option<&'a Map<String, Value>>,
    pub(crate) used: Vec<String>,
}

/// The API, server or database that a tool names at `at`. `key` is where those of its kind are defined.
fn source<'s, T>(
    all: &'s BTreeMap<String, T>,
    name: &str,
    (kind, key): (&str, &str),
    at: Location,
    reader: &mut Reader<'_, '_>,
) -> Option<&'s T> {
    if !all.contains_key(name) {
        let unknown = Diagnostic::new(format!("no {kind} is called `{name}`"))
            .at(at)
            .suggest(name, all.keys().map(String::as_str));
        reader.problems.push(unknown.help(format!("define it under `{key}`")));
    }
    all.get(name)
}
