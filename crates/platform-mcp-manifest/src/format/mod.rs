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

/// A manifest describes tools, resources and prompts, in YAML or JSON. It neither exposes nor grants: the
/// configuration does.
///
/// `${NAME}` and `${file:PATH}` are filled in under `apis`, `servers`, `databases`, `fixed`, `env`, `dir` and
/// `sandbox`, and never in text that the model sees. `fixed`, `headers`, `query` and `env` also take
/// `{caller.subject}`, `{caller.issuer}`, and `{caller.NAME}` for an attribute. An API's `headers` take
/// `{call.correlation}` too. `{{` and `}}` are literal braces. Paths are relative to the manifest.
///
/// A file may be 32 MiB. It is read as YAML 1.2, so `no` and `007` are text. JSON may have comments and trailing
/// commas.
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
    ///
    /// Requests go through the proxy in `HTTP_PROXY`, `HTTPS_PROXY` or `ALL_PROXY`, unless `NO_PROXY` names the
    /// host or it is this machine. The caller's own token and headers are never forwarded, and nothing is retried.
    /// Up to five redirects are followed, and none leaves the API's origin.
    ///
    /// An OpenAPI document may be in several files, under its own folder or the manifest's. No URL is fetched. A
    /// flaw in an operation that no tool uses is no fault.
    pub(crate) apis: Option<BTreeMap<String, ApiEntry>>,
    /// The MCP servers that tools call, by name.
    ///
    /// A server starts only if something of it is exposed. Revisions 2024-11-05 to 2026-07-28 are spoken. A call
    /// that may have run is never sent again, and the model is told whether another try could help.
    ///
    /// | The server | What the gate does |
    /// |---|---|
    /// | Does not start within 60 s | Logs the end of its standard error |
    /// | Crashes, or ends its session | Starts or reaches it again, with a backoff of up to 10 s |
    /// | Hangs | Times its calls out. If it then lists no tools, starts it anew |
    /// | Answers 401 | Replaces its token once |
    /// | Answers 429, or 503 with `Retry-After` | Tells the model when to retry, and does not call that tool until then |
    /// | Closes a stream before its answer | Resumes the stream, if that has ids |
    /// | Prints noise, or writes to standard error | Skips it. After the first call it could quote arguments, so it is not logged |
    /// | Sends over 16 MiB or 500,000 values in one message | Fails the call |
    pub(crate) servers: Option<BTreeMap<String, ServerEntry>>,
    /// The databases that tools query, by name.
    ///
    /// Each call is one transaction, and nothing that it sets reaches the next. A timeout or a cancellation stops
    /// the statement and rolls it back; on PostgreSQL a cancellation needs version 14. PgBouncer works with no
    /// setting, in session and in transaction mode.
    ///
    /// The statements of exposed tools are prepared at startup, so a wrong column stops it. `check` opens no
    /// database, and cannot find that. While a database is away its tools answer `unavailable`.
    pub(crate) databases: Option<BTreeMap<String, DatabaseEntry>>,
    /// The tools. Each has exactly one of `command`, `http`, `mcp` and `sql`.
    ///
    /// `fixed`, `only`, `omit`, `narrow` and `rename` shape what the model is offered. They take a parameter's name
    /// as the API spells it, and one that matches nothing is a fault. A caller can never supply a fixed or an
    /// omitted parameter.
    ///
    /// A narrowed parameter becomes required, since leaving it out would leave the choice to the API. To keep it
    /// optional, give it a `default` under `narrow`, or `default: null` if it may go unsent.
    ///
    /// An `input_schema` admits no argument that it does not name, unless it says `additionalProperties`. A
    /// `pattern` means what it does in JavaScript, and `format` is not enforced.
    pub(crate) tools: Option<Vec<T>>,
    /// What clients read by a URI. Each has exactly one of `text`, `file`, `command`, `http`, `mcp` and `sql`.
    ///
    /// - Its variables are parameters, so a rule can name them. A value is percent-decoded once.
    /// - It cannot send PUT, PATCH or DELETE. An API's 404 or 410 means that it is not found.
    /// - A value in `text` is escaped if `media_type` is JSON, XML or HTML.
    /// - A server's resource keeps the server's URI, so the links in a tool's result can be read. Give it a `uri`
    ///   if two servers have the same.
    /// - A refused or failed read is a JSON-RPC error, with the outcome in `data.outcome`.
    /// - A client can complete a value that has an `enum`, a list in a grant, or a server that suggests it. It is
    ///   offered only what that caller may send.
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
    ///
    /// - No shell is involved. A value that would begin an argument with `-` is refused, unless a literal `--`
    ///   comes before it. Write `--limit={n}` to allow a negative number.
    /// - In an argument such as `docs/{name}`, a value cannot leave the folder with `..`.
    /// - An absent argument takes its schema's default. Without one, its element is dropped. A list repeats the
    ///   element.
    /// - The result is standard output. It is read as JSON if the tool has `output_schema` or `reply.select`. A
    ///   failure gives the exit code and both outputs.
    /// - The program's whole process group ends with the call.
    pub(crate) command: Option<CommandEntry>,
    /// With `command`: all that the program may reach, or `none`. Absent, it has its user's access, except to the
    /// gate.
    ///
    /// Beside what is listed, the program has the system's programs, libraries and certificates, its own
    /// installation, and a private `HOME` and `TMPDIR`. Python's `multiprocessing` also needs `/dev/shm` under
    /// `write`.
    ///
    /// A list of hosts is kept by a proxy in the gate, which `HTTPS_PROXY` names. A program that ignores that
    /// variable, such as a database's client, needs `network: true`.
    ///
    /// A sandbox does not bound memory, processor time or disk space. Set those on the gate's service or container.
    pub(crate) sandbox: Option<SandboxEntry>,
    /// An HTTP request to send: either an `operation` of the API's OpenAPI document, or a `method` and a `path`.
    ///
    /// Path values are percent-encoded. One that is empty, or has a slash or a `..` segment, is refused. Without an
    /// operation, the other arguments go to the query for GET, HEAD and DELETE, and otherwise to a JSON body.
    ///
    /// An operation's path, query and header parameters and the properties of its body become one flat object of
    /// arguments:
    ///
    /// - `allOf`, `oneOf` and `anyOf` of objects are flattened, and each parameter's `style` is followed.
    /// - `readOnly` properties, cookies, credentials, and whatever the API's `headers` or `query` set are not
    ///   offered.
    /// - If two parameters share a name, the later becomes `id_in_body`. In the keys that shape a tool, `id` then
    ///   means both, and `body.id` or `path.id` one.
    /// - Only your own `read_only: true` lets a call run before it is recorded, whatever the method is.
    ///
    /// | The operation's body | The model gives |
    /// |---|---|
    /// | JSON, or a form | Each property, or else `body` |
    /// | Text, such as XML | `body`, which is sent as it is |
    /// | Multipart | Each part. A file is base64, and `NAME_filename` beside it gives its name |
    /// | Anything else | `body` as base64, and `content_type` if the API takes several |
    pub(crate) http: Option<HttpEntry>,
    /// A tool of another MCP server to call.
    ///
    /// Its schemas, title, description and annotations come from the pin. The entry may replace all but the input
    /// schema, which it can only shape.
    ///
    /// Content, progress, cancellation and the trace context pass through, masked and redacted. The server's
    /// instructions, log messages and subscriptions do not, and its requests for sampling or roots are refused. A
    /// part that is too large or is not valid MCP is left out, with a notice.
    pub(crate) mcp: Option<McpEntry>,
    /// A statement to run.
    ///
    /// A query gives `{"rows": […], "truncated": false}`, and a write `{"affected": 1}`. With `read_only: true` the
    /// database itself refuses any write, so mark every query.
    ///
    /// - `{name}` is a parameter or a `fixed` value. `{caller.NAME}` is the caller's, so `where tenant =
    ///   {caller.tenant}` keeps each tenant to its rows.
    /// - Braces inside quotes are text. Write `like '%' || {name} || '%'`.
    /// - An absent argument takes its schema's default, or else is null.
    /// - For a list, write `id = any({ids})` on PostgreSQL, and `id in (select value from json_each({ids}))` on
    ///   SQLite.
    /// - On PostgreSQL a statement runs as it does in psql with the same URL, time zone included. A placeholder has
    ///   the type that a literal of its schema's type would. To choose another, cast it: `{n}::integer`.
    ///
    /// | In JSON | PostgreSQL | SQLite |
    /// |---|---|---|
    /// | A number, or text if JavaScript would round it | Integers, floats, `numeric` | `INTEGER`, `REAL` |
    /// | Text | `text` and its kin, enums, `uuid` | `TEXT` |
    /// | Text in ISO 8601, with `timestamptz` in UTC | Dates, times, `interval` | As stored |
    /// | `true`, `false` | `boolean` | 1 and 0 in a `BOOLEAN` column |
    /// | Any value | `json`, `jsonb` | Text in a `JSON` column |
    /// | A list | Arrays | Sent as JSON text |
    /// | Base64 | `bytea` | `BLOB`. Mark a parameter with `contentEncoding: base64` |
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
    ///
    /// | The reply | The result |
    /// |---|---|
    /// | Status 400 or more | An error with the status, and the body if that is text |
    /// | JSON | The text as it came. An object is also structured content, unless it was cut |
    /// | Other text | As it came, read in its `charset` |
    /// | PNG, JPEG, GIF, WebP, WAV or MP3 | An image or audio block |
    /// | Other bytes | An embedded resource |
    ///
    /// A number that JavaScript would round is exact in the text, and is a string in structured content.
    ///
    /// The gate's own secrets are masked in every reply. Those are values with a secret-shaped name, the text of
    /// `${file:…}`, variables in an API's `headers` or `query`, and the token that the call was sent with.
    ///
    /// A tool that may write refuses arguments that hold `[redacted]`, or the notice that a reply was cut. A model
    /// that edits what it has read would otherwise store them in place of the real text.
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
    /// A write that changes more rows than this is rolled back. Rows that triggers and cascades change are not
    /// counted.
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
    ///
    /// It applies to text, structured content, the headers that are shown, and failures.
    ///
    /// - A field's whole value goes, even if it is an object. A redacted number becomes text, so under an
    ///   `output_schema` write `type: [integer, string]`.
    /// - A field is also found by its label, as in `{"name": "phone", "value": …}`, and in JSON that stands within
    ///   other text.
    /// - In a SQL statement, a column that is made of a redacted one is redacted too, as in `trim(phone) as
    ///   contact`. Such a tool gives only the code of a failure, since a database's message can quote any value.
    /// - Fields and patterns are also found behind the escapes of JSON, URLs and HTML.
    /// - What cannot be redacted is withheld, and the model is told whether the tool ran. That is a reply in XML,
    ///   YAML or CSV that names a redacted field, bytes that have a match, UTF-16 with no `charset`, and one that
    ///   keeps your expressions busy for over a second for each MiB. Images and audio are not searched.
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
    /// Fields of JSON, in any case and at any depth. `a.b` is a field of a field, and `$.b` is only that of the
    /// reply itself.
    #[serde(default)]
    pub(crate) fields: Vec<String>,
    /// `email`, `card`, or `{ regex: … }`.
    ///
    /// `email` finds whatever has the form of an address. `card` finds 13 to 19 digits that begin as a payment card
    /// does and pass its checksum. In JSON, each string, key and number is searched by itself.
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
