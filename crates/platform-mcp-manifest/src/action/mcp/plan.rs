//! From an entry's `mcp`, and the pinned definition that it names, to its action.

use platform_hosting::diagnostics::{Diagnostic, Location};
use platform_mcp::schema::{admits, mended, step};
use platform_upstream::{Forwarded, PinKind, offered_uri};
use serde_json::{Value, json};

use super::{Mcp, Servers, offers};
use crate::{
    action::{Planned, source},
    format::{Annotations, McpEntry, OfferedAs, ToolEntry},
    parameters::{Parameter, Supply, schema},
    reader::Reader,
};

pub(crate) fn plan(
    tool: &ToolEntry,
    entry: &McpEntry,
    servers: &Servers,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Planned {
    let (kind, name) = offers::named_by(tool, entry, at, reader);
    let what = kind.as_str();
    if tool.input_schema.is_some() {
        let key = if kind == PinKind::Prompt { "arguments" } else { "input_schema" };
        reader.fault(
            at.child(key).key(),
            format!("a server's {what} brings its own `{key}`"),
            format!("remove it, and shape the {what} with `only`, `omit`, `narrow` and `rename`"),
        );
    }
    let named_at = at.join("/mcp/server");
    let Some(server) = source(servers, &entry.server, ("server", "servers"), named_at, reader)
    else {
        return Planned::empty();
    };
    let Some(upstream) = &server.upstream else {
        reader.declare.tool_is_incomplete(reader.tool.as_deref().unwrap_or(&tool.name));
        return Planned::empty();
    };
    let Some(definition) = upstream.pin().get(kind, name) else {
        let server = &entry.server;
        let unknown =
            Diagnostic::new(format!("the pin of server `{server}` has no {what} `{name}`"))
                .at(at.child("mcp").child(if kind == PinKind::Template {
                    "resource"
                } else {
                    what
                }))
                .suggest(name, upstream.pin().all(kind).map(|(name, _)| name))
                .help(format!("if the server has gained it, run `platform pin {server}`"));
        reader.problems.push(unknown);
        return Planned::empty();
    };
    let declared = if kind == PinKind::Tool {
        input_schema_of(definition)
    } else {
        offers::schema_of(kind, name, definition)
    };
    let parameters = parameters_of(&declared);
    let shaped = Planned::shaped(declared, parameters, tool, None, at, reader);
    let action = Mcp {
        server: entry.server.clone(),
        upstream: upstream.clone(),
        credentials: server.listed.credentials.clone(),
        local: server.listed.local.clone(),
        forwarded: forwarded(kind, name, tool, &shaped.parameters),
    };
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let hint = |name: &str| definition["annotations"][name].as_bool();
    Planned {
        has_json_body: true,
        action: Some(Box::new(action)),
        description: text(&definition["description"])
            .or_else(|| text(&definition["name"]).filter(|_| kind != PinKind::Tool)),
        uri: entry.resource.as_deref().map(offered_uri),
        media_type: text(&definition["mimeType"]),
        title: text(&definition["title"]).or(text(&definition["annotations"]["title"])),
        inferred: Annotations {
            read_only: hint("readOnlyHint"),
            destructive: hint("destructiveHint"),
            idempotent: hint("idempotentHint"),
            open_world: hint("openWorldHint"),
        },
        // Structured content that is no object is not passed on as such, and a broken schema promises nothing.
        output_schema: definition
            .get("outputSchema")
            .map(mended)
            .filter(|schema| schema["type"] == "object" && admits(schema, &Value::Null).is_some()),
        reply: server.reply.clone(),
        ..shaped
    }
}

/// With the texts of the definition that this entry keeps from the model.
fn forwarded(kind: PinKind, name: &str, tool: &ToolEntry, parameters: &[Parameter]) -> Forwarded {
    let mut forwarded = Forwarded::new(kind, name);
    if let OfferedAs::Resource { media_type: Some(_), .. } = tool.offered_as {
        forwarded = forwarded.replacing("/mimeType");
    }
    if tool.description.is_some() {
        forwarded = forwarded.replacing("/description");
    }
    if tool.title.is_some() {
        forwarded = forwarded.replacing("/title").replacing("/annotations/title");
    }
    for parameter in parameters {
        let property = step("/inputSchema/properties", &parameter.name);
        for text in ["description", "title"] {
            let is_replaced = match &parameter.supply {
                Supply::Caller { narrow, .. } => narrow.iter().any(|own| own.contains_key(text)),
                Supply::Fixed(_) | Supply::Nobody => true,
            };
            if is_replaced {
                forwarded = forwarded.replacing(step(&property, text));
            }
        }
    }
    forwarded
}

/// A pinned tool's, in a form that can be enforced. With none, the tool takes no arguments.
pub(crate) fn input_schema_of(definition: &Value) -> Value {
    definition.get("inputSchema").map_or(json!({ "type": "object" }), mended)
}

/// Those that a server's input schema declares.
pub(crate) fn parameters_of(declared: &Value) -> Vec<Parameter> {
    let mut parameters = schema::declared_by(declared);
    for parameter in &mut parameters {
        let required = declared["required"].as_array();
        parameter.needed =
            required.is_some_and(|names| names.iter().any(|name| *name == *parameter.name));
        parameter.has_default_there = true;
    }
    parameters
}
