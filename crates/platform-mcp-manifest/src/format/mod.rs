//! The manifest as it is written. These comments are what editors show for each key.

mod offered_as;
mod offers;
mod sandbox;
mod sources;

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use offered_as::OfferedAs;
#[cfg(feature = "servers")]
pub(crate) use offers::schema_of_variables;
pub(crate) use offers::{PromptEntry, ResourceEntry};
pub(crate) use sandbox::{NetworkEntry, SandboxEntry};
pub(crate) use sources::*;

/// Tools, resources and prompts for AI clients. A manifest neither exposes nor grants: configuration does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Platform manifest")]
pub(crate) struct ManifestFile<T, R = T, P = T> {
    /// For editors. It is not read.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The format of this file, which is 1.
    pub(crate) version: u64,
    /// The permissions that this file declares, each with what it allows.
    pub(crate) permissions: Option<BTreeMap<String, String>>,
    /// The labels that this file declares, each with what it means. Tools read and write them.
    pub(crate) labels: Option<BTreeMap<String, String>>,
    /// The HTTP APIs that tools call, by name.
    pub(crate) apis: Option<BTreeMap<String, ApiEntry>>,
    /// The MCP servers that tools call, by name.
    pub(crate) servers: Option<BTreeMap<String, ServerEntry>>,
    /// The databases that tools query, by name.
    pub(crate) databases: Option<BTreeMap<String, DatabaseEntry>>,
    /// The tools.
    pub(crate) tools: Option<Vec<T>>,
    /// What clients read by a URI.
    pub(crate) resources: Option<Vec<R>>,
    /// Messages that a person picks in their client.
    pub(crate) prompts: Option<Vec<P>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolEntry {
    #[serde(skip)]
    pub(crate) offered_as: OfferedAs,
    /// These two are actions of resources and prompts alone.
    #[serde(skip)]
    pub(crate) text: Option<String>,
    #[serde(skip)]
    pub(crate) file: Option<String>,
    /// What clients call the tool: letters, digits, `_` and `-`.
    pub(crate) name: String,
    /// A name for people to read.
    pub(crate) title: Option<String>,
    /// What the model is told that the tool does. An operation or a server's tool brings its own.
    pub(crate) description: Option<String>,
    /// The declared permission that a caller needs.
    pub(crate) permission: String,
    /// The labels of what its result may hold. Flow rules count them.
    pub(crate) reads: Option<Vec<String>>,
    /// The labels of where its arguments may end up.
    pub(crate) writes: Option<Vec<String>>,
    /// Hints to clients about what the tool does.
    #[serde(default)]
    pub(crate) annotations: Annotations,
    /// A JSON Schema for the arguments. Absent, the tool takes none.
    pub(crate) input_schema: Option<Value>,
    /// A JSON Schema that the tool's JSON reply must meet.
    pub(crate) output_schema: Option<Value>,
    /// How long a call may run, such as "10s".
    pub(crate) timeout: Option<String>,
    /// A program to run.
    pub(crate) command: Option<CommandEntry>,
    /// With `command`: all that the program may reach, or `none`. Absent, it has its user's access, except to the gate.
    pub(crate) sandbox: Option<SandboxEntry>,
    /// An HTTP request to send.
    pub(crate) http: Option<HttpEntry>,
    /// A tool of another MCP server to call.
    pub(crate) mcp: Option<McpEntry>,
    /// A statement to run.
    pub(crate) sql: Option<SqlEntry>,
    /// Parameters filled on the server and hidden from the model.
    #[serde(default)]
    pub(crate) fixed: Map<String, Value>,
    /// The only parameters to offer.
    pub(crate) only: Option<Vec<String>>,
    /// Parameters never to offer or send, even if the document requires them. `**/name` is that property at any depth.
    #[serde(default)]
    pub(crate) omit: Vec<String>,
    /// Further schema keywords that a parameter must meet.
    #[serde(default)]
    pub(crate) narrow: BTreeMap<String, Map<String, Value>>,
    /// The API's name for a parameter, and the name that the model sees.
    #[serde(default)]
    pub(crate) rename: BTreeMap<String, String>,
    /// The parameters that name the object, and whose values the audit trail keeps.
    #[serde(default)]
    pub(crate) record: Vec<String>,
    /// A read-only tool that shows what this one would act on. When a call is held, it is called with the
    /// arguments that the two share, and the approver sees its result.
    pub(crate) preview: Option<String>,
    /// What the model gets of the reply.
    #[serde(default)]
    pub(crate) reply: ReplyEntry,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Annotations {
    /// The tool changes nothing, so a call needs one audit record and not two.
    pub(crate) read_only: Option<bool>,
    /// The tool may delete or overwrite.
    pub(crate) destructive: Option<bool>,
    /// Repeating a call has no further effect.
    pub(crate) idempotent: Option<bool>,
    /// The tool reaches things outside the product.
    pub(crate) open_world: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommandEntry {
    /// A name on `PATH`, or a path relative to the manifest. No shell is involved.
    pub(crate) program: String,
    /// One element is one argument, and `{name}` is a parameter. An inner list is kept or dropped whole.
    #[serde(default)]
    pub(crate) args: Vec<Argument>,
    /// The program's environment, beside `PATH` and `HOME`.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, Scalar>,
    /// The working directory, relative to the manifest.
    pub(crate) dir: Option<String>,
    /// With `json`, the arguments are sent to standard input.
    pub(crate) stdin: Option<Stdin>,
    /// The exit codes that mean success. The default is `[0]`.
    pub(crate) ok_exit_codes: Option<Vec<i32>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stdin {
    Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HttpEntry {
    /// The name of an entry under `apis`.
    pub(crate) api: String,
    /// An operationId, or a method and a path such as "GET /pets/{id}".
    pub(crate) operation: Option<String>,
    /// Without an operation: the method. The default is GET.
    pub(crate) method: Option<String>,
    /// Without an operation: the path, in which `{name}` is a parameter.
    pub(crate) path: Option<String>,
    /// Without an operation: parameters that go in the query.
    #[serde(default)]
    pub(crate) query: Vec<String>,
    /// Without an operation: parameters that go in the JSON body.
    #[serde(default)]
    pub(crate) body: Vec<String>,
    /// Path parameters whose value may hold `/`.
    #[serde(default)]
    pub(crate) slashes: Vec<String>,
    /// Path parameters whose value may hold `/`, which is sent as `%2F`.
    #[serde(default)]
    pub(crate) encoded_slashes: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpEntry {
    /// The name of an entry under `servers`.
    pub(crate) server: String,
    /// What that server calls the tool. The default is the tool's own name.
    pub(crate) tool: Option<String>,
    /// Under `resources`, in place of `tool`: the URI or the template of one of that server's.
    pub(crate) resource: Option<String>,
    /// Under `prompts`: what that server calls the prompt. The default is the prompt's own name.
    pub(crate) prompt: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SqlEntry {
    /// The name of an entry under `databases`.
    pub(crate) database: String,
    /// One statement, in which `{name}` is a parameter. Its value is bound, and never spliced.
    pub(crate) statement: String,
    /// How many rows the model gets. The default is 100.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub(crate) max_rows: Option<usize>,
    /// A write that changes more rows than this is rolled back.
    pub(crate) max_affected: Option<u64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplyEntry {
    /// The fields of a JSON reply to keep. `a.b` is a field of a field, also through arrays.
    pub(crate) select: Option<Vec<String>>,
    /// Reply headers to show.
    #[serde(default)]
    pub(crate) headers: Vec<String>,
    #[serde(flatten)]
    pub(crate) shared: SharedReplyEntry,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct SharedReplyEntry {
    /// How much the model gets. The default is 262144.
    #[schemars(range(min = 1, max = 67_108_864))]
    pub(crate) max_bytes: Option<usize>,
    /// How much it gets of images and sound, beside that. The default is `max_bytes` if that is set, and otherwise 5242880.
    #[schemars(range(min = 1, max = 67_108_864))]
    pub(crate) max_media_bytes: Option<usize>,
    /// With `status`, the model gets a failure's status and not its body. The default is `body`.
    pub(crate) errors: Option<Errors>,
    /// What to replace with "[redacted]". A tool's list adds to that of its source.
    #[serde(default)]
    pub(crate) redact: RedactEntry,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Errors {
    Body,
    Status,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RedactEntry {
    /// Fields of JSON, in any case. `a.b` is a field of a field, and `**/b` is `b` at any depth.
    #[serde(default)]
    pub(crate) fields: Vec<String>,
    /// `email`, `card`, or `{ regex: … }`.
    #[serde(default)]
    pub(crate) patterns: Vec<PatternEntry>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum PatternEntry {
    Named(String),
    Own { regex: String },
}

impl JsonSchema for PatternEntry {
    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "examples": ["email", "card"],
            "properties": { "regex": { "type": "string", "description": "A regular expression, without look-around." } },
            "required": ["regex"],
            "additionalProperties": false,
        })
    }
}

/// Text, which a whole number or a boolean need not be quoted to be. A fraction must: as a
/// number, `1.10` would silently become `1.1`.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub(crate) struct Scalar(pub(crate) String);

impl From<Value> for Scalar {
    fn from(value: Value) -> Self {
        Self(crate::template::as_text(&value).into_owned())
    }
}

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer", "boolean"] })
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Argument {
    Group(Vec<Scalar>),
    Single(Scalar),
}

impl JsonSchema for Argument {
    fn schema_name() -> Cow<'static, str> {
        "Argument".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer", "boolean", "array"], "items": Scalar::json_schema(generator) })
    }
}
