//! Resources and prompts as they are written. Each comes to a tool's entry, and is planned as one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Annotations, CommandEntry, HttpEntry, McpEntry, OfferedAs, ReplyEntry, SandboxEntry,
    SharedReplyEntry, SqlEntry, ToolEntry,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResourceEntry {
    /// What the configuration, the rules and the trail call it.
    name: String,
    /// What clients read. `{name}` is a parameter that fills one segment, and `{+name}` one that may fill several. A server's resource brings its own.
    uri: Option<String>,
    /// A name for people to read.
    title: Option<String>,
    /// What it holds. An operation or a server's tool brings its own.
    description: Option<String>,
    /// The declared permission that a caller needs.
    permission: String,
    /// The labels of what its result may hold. Flow rules count them.
    reads: Option<Vec<String>>,
    /// The labels of where its arguments may end up.
    writes: Option<Vec<String>>,
    /// What its content is, such as text/markdown. A file's is taken from its name.
    media_type: Option<String>,
    /// A JSON Schema for the URI's variables. Absent, each is text.
    input_schema: Option<Value>,
    /// How long a read may take, such as "10s".
    timeout: Option<String>,
    /// Its content, in which `{name}` is a variable of the URI.
    text: Option<String>,
    /// A file with its content, relative to the manifest. It is read at startup.
    file: Option<String>,
    /// A program to run.
    command: Option<CommandEntry>,
    /// With `command`: all that the program may reach, or `none`.
    sandbox: Option<SandboxEntry>,
    /// An HTTP request to send.
    http: Option<HttpEntry>,
    /// A resource of another MCP server to read, or a tool of one to call.
    mcp: Option<McpEntry>,
    /// A statement to run. It can only read.
    sql: Option<SqlEntry>,
    /// Parameters filled on the server.
    #[serde(default)]
    fixed: Map<String, Value>,
    /// The only parameters to keep.
    only: Option<Vec<String>>,
    /// Parameters never to send.
    #[serde(default)]
    omit: Vec<String>,
    /// Further schema keywords that a parameter must meet.
    #[serde(default)]
    narrow: BTreeMap<String, Map<String, Value>>,
    /// The API's name for a parameter, and its name in the URI.
    #[serde(default)]
    rename: BTreeMap<String, String>,
    /// The variables whose values the audit trail keeps.
    #[serde(default)]
    record: Vec<String>,
    /// What the client gets of the reply.
    #[serde(default)]
    reply: ReplyEntry,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PromptEntry {
    /// What clients call the prompt.
    name: String,
    /// A name for people to read.
    title: Option<String>,
    /// What it is for. A server's prompt brings its own.
    description: Option<String>,
    /// The declared permission that a caller needs.
    permission: String,
    /// The labels of what its result may hold. Flow rules count them.
    reads: Option<Vec<String>>,
    /// The labels of where its arguments may end up.
    writes: Option<Vec<String>>,
    /// What a person fills in, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, ArgumentEntry>")]
    arguments: Map<String, Value>,
    /// The message, in which `{name}` is an argument.
    text: Option<String>,
    /// In place of `text` and `arguments`: a prompt of another MCP server.
    mcp: Option<McpEntry>,
    /// How long that may take, such as "10s".
    timeout: Option<String>,
    /// Arguments filled on the server.
    #[serde(default)]
    fixed: Map<String, Value>,
    /// The only arguments to offer.
    only: Option<Vec<String>>,
    /// Arguments never to offer or send.
    #[serde(default)]
    omit: Vec<String>,
    /// Further schema keywords that an argument must meet.
    #[serde(default)]
    narrow: BTreeMap<String, Map<String, Value>>,
    /// The server's name for an argument, and the name that a person sees.
    #[serde(default)]
    rename: BTreeMap<String, String>,
    /// The arguments whose values the audit trail keeps.
    #[serde(default)]
    record: Vec<String>,
    /// What the client gets of a server's messages.
    #[serde(default)]
    reply: SharedReplyEntry,
}

/// Apart from `required`, its keys are those of JSON Schema.
#[derive(JsonSchema, Serialize)]
#[schemars(deny_unknown_fields)]
struct ArgumentEntry {
    /// A name for people to read.
    title: Option<String>,
    /// What to fill in.
    description: Option<String>,
    /// Whether it must be given. Otherwise it may be absent, and stands for its `default` or for no text.
    required: Option<bool>,
    /// What its text is read as, for rules. The default is `string`.
    #[schemars(extend("enum" = ["string", "integer", "number", "boolean"]))]
    r#type: Option<String>,
    /// The values that it may have, which clients complete.
    r#enum: Option<Vec<Value>>,
    /// Its value when it is absent.
    default: Option<Value>,
}

const READ_ONLY: Annotations =
    Annotations { read_only: Some(true), destructive: None, idempotent: None, open_world: None };

impl From<ResourceEntry> for ToolEntry {
    fn from(entry: ResourceEntry) -> Self {
        let brings_schema =
            entry.mcp.is_some() || entry.http.as_ref().is_some_and(|http| http.operation.is_some());
        let of_variables = || {
            (!brings_schema).then(|| schema_of_variables(entry.uri.as_deref().unwrap_or_default()))
        };
        Self {
            input_schema: entry.input_schema.or_else(of_variables),
            offered_as: OfferedAs::Resource { uri: entry.uri, media_type: entry.media_type },
            name: entry.name,
            title: entry.title,
            description: entry.description,
            permission: entry.permission,
            reads: entry.reads,
            writes: entry.writes,
            annotations: READ_ONLY,
            output_schema: None,
            timeout: entry.timeout,
            text: entry.text,
            file: entry.file,
            command: entry.command,
            sandbox: entry.sandbox,
            http: entry.http,
            mcp: entry.mcp,
            sql: entry.sql,
            fixed: entry.fixed,
            only: entry.only,
            omit: entry.omit,
            narrow: entry.narrow,
            rename: entry.rename,
            record: entry.record,
            preview: None,
            reply: entry.reply,
        }
    }
}

/// What is wrong with the URI itself is found with every resource's, from code too.
pub(crate) fn schema_of_variables(uri: &str) -> Value {
    let names = uri.split('{').skip(1).filter_map(|rest| rest.split_once('}'));
    let mut properties = Map::new();
    for (name, _) in names {
        properties.insert(name.trim_start_matches('+').to_owned(), json!({ "type": "string" }));
    }
    json!({ "type": "object", "properties": properties, "required": Vec::from_iter(properties.keys()) })
}

impl From<PromptEntry> for ToolEntry {
    fn from(entry: PromptEntry) -> Self {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, argument) in entry.arguments {
            let mut keywords = argument.as_object().cloned().unwrap_or_default();
            keywords.retain(|_, value| !value.is_null());
            if keywords.shift_remove("required") == Some(true.into()) {
                required.push(name.clone());
            }
            if !keywords.contains_key("enum") {
                keywords.entry("type").or_insert("string".into());
            }
            properties.insert(name, keywords.into());
        }
        let has_schema = entry.mcp.is_none() || !properties.is_empty();
        Self {
            offered_as: OfferedAs::Prompt,
            name: entry.name,
            title: entry.title,
            description: entry.description,
            permission: entry.permission,
            reads: entry.reads,
            writes: entry.writes,
            annotations: READ_ONLY,
            input_schema: has_schema.then(
                || json!({ "type": "object", "properties": properties, "required": required }),
            ),
            text: entry.text,
            mcp: entry.mcp,
            timeout: entry.timeout,
            fixed: entry.fixed,
            only: entry.only,
            omit: entry.omit,
            narrow: entry.narrow,
            rename: entry.rename,
            reply: ReplyEntry { shared: entry.reply, ..ReplyEntry::default() },
            record: entry.record,
            ..Self::default()
        }
    }
}
