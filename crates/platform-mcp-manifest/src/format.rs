//! The manifest as it is written. These comments are what editors show for each key.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

/// Tools for AI clients. A manifest neither exposes nor grants: configuration does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Platform manifest")]
pub(crate) struct ManifestFile<T> {
    /// For editors. It is not read.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The format of this file, which is 1.
    pub(crate) version: u64,
    /// The permissions that this file declares, each with what it allows.
    pub(crate) permissions: Option<BTreeMap<String, String>>,
    /// The HTTP APIs that tools call, by name.
    pub(crate) apis: Option<BTreeMap<String, ApiEntry>>,
    /// The tools.
    pub(crate) tools: Option<Vec<T>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApiEntry {
    /// The URL that every path is appended to.
    pub(crate) base_url: String,
    /// Headers sent with every request. Credentials go here.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, Scalar>,
    /// Query parameters sent with every request.
    #[serde(default)]
    pub(crate) query: BTreeMap<String, Scalar>,
    /// A Swagger 2.0 or OpenAPI 3 file, relative to the manifest.
    pub(crate) openapi: Option<String>,
    /// Values filled on the server, for each tool of this API that has such a parameter.
    #[serde(default)]
    pub(crate) fixed: Map<String, Value>,
    /// The certificates to trust, and one to present.
    pub(crate) tls: Option<TlsEntry>,
    /// How to get an OAuth access token for each request.
    pub(crate) auth: Option<AuthEntry>,
    /// What the model gets of the replies, for each tool of this API.
    #[serde(default)]
    pub(crate) reply: SharedReplyEntry,
}

/// Each is a PEM file, relative to the manifest, or PEM text from a variable.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TlsEntry {
    /// The certificates to trust, in place of the system's.
    pub(crate) ca: Option<String>,
    /// The certificate to present, followed by its intermediates.
    pub(crate) cert: Option<String>,
    /// The private key of `cert`.
    pub(crate) key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AuthEntry {
    /// A token for the service itself, whoever calls.
    pub(crate) client_credentials: Option<GrantEntry>,
    /// A token for the caller, in exchange for the caller's own (RFC 8693).
    pub(crate) token_exchange: Option<GrantEntry>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GrantEntry {
    /// The authorization server's token endpoint.
    pub(crate) token_url: String,
    /// What the authorization server calls this service.
    pub(crate) client_id: Scalar,
    /// Its secret, such as "${file:secret}".
    pub(crate) client_secret: Scalar,
    /// Where the id and the secret go. The default is `basic`.
    pub(crate) client_auth: Option<ClientAuth>,
    /// The scopes to ask for.
    #[serde(default)]
    pub(crate) scopes: Vec<String>,
    /// What the authorization server calls the API.
    pub(crate) audience: Option<String>,
    /// The API's URL, for a server that takes resource indicators (RFC 8707).
    pub(crate) resource: Option<String>,
    /// For `token_exchange`: the `name` of the issuer whose tokens are exchanged.
    pub(crate) issuer: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ClientAuth {
    Basic,
    Body,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolEntry {
    /// What clients call the tool: letters, digits, `_` and `-`.
    pub(crate) name: String,
    /// A name for people to read.
    pub(crate) title: Option<String>,
    /// What the model is told that the tool does. An operation brings its own.
    pub(crate) description: Option<String>,
    /// The declared permission that a caller needs.
    pub(crate) permission: String,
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
    /// An HTTP request to send.
    pub(crate) http: Option<HttpEntry>,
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
    /// With `status`, the model gets a failure's status and not its body. The default is `body`.
    pub(crate) errors: Option<Errors>,
    /// What to replace with "[redacted]". A tool's list adds to its API's.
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
