//! From one entry of `tools` to a tool like any other.

use std::sync::Arc;

use platform_hosting::{
    StartupWarning, ValueShape,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::{Tool, ToolBuilder, ToolCall, ToolError};
use serde_json::{Map, Value, json};

use crate::{
    command::Command,
    format::{Annotations, HttpEntry, ToolEntry},
    http::{self, Api, HttpTool, Plan},
    loader::{Apis, Description, Loader},
    mask::Mask,
    parameters::{self, Binding, Parameter, Place, Supply, schema},
    reply::Reply,
    template::Template,
};

enum Action {
    Command(Command),
    Http(HttpTool),
}

/// What an entry comes to, whichever way it is written.
struct Parts {
    parameters: Vec<Parameter>,
    schema: Value,
    action: Option<Action>,
    description: Option<String>,
    inferred: Annotations,
}

/// A tool that waits for the mask, which is whole only when every manifest is read.
pub(crate) struct ManifestTool {
    builder: ToolBuilder,
    binding: Binding,
    fixed: Vec<Parameter>,
    reply: Reply,
    /// `None` for a faulty entry. It is still registered, so that its other faults show too.
    action: Option<Action>,
}

impl ManifestTool {
    pub(crate) fn fixes(&self, name: &str) -> bool {
        self.fixed.iter().any(|parameter| parameter.answers_to(name))
    }

    pub(crate) fn finish(self, mask: Arc<Mask>) -> Tool {
        let shared = Arc::new((self.binding, self.reply, self.action, mask));
        self.builder.handler(move |call: ToolCall, arguments: Map<String, Value>| {
            let shared = shared.clone();
            async move {
                let (binding, reply, action, mask) = &*shared;
                let values = binding.bind(arguments, call.caller())?;
                let running = async {
                    match action.as_ref().expect("a faulty entry stops startup") {
                        Action::Command(command) => {
                            Box::pin(command.run(&call, values, reply, mask)).await
                        }
                        Action::Http(http) => Box::pin(http.run(&call, values, reply, mask)).await,
                    }
                };
                // Dropping the work ends its process group, or closes its connection.
                tokio::select! {
                    result = running => result,
                    () = call.cancelled() => Err(ToolError::new("The call was cancelled.")),
                }
            }
        })
    }
}

pub(crate) fn build(
    mut entry: ToolEntry,
    apis: &Apis,
    at: &Location,
    loader: &mut Loader<'_, '_>,
) -> ManifestTool {
    // What a faulty key left out of the entry is not a further fault.
    let intact = loader.problems.is_empty();
    entry.fixed = loader.fixed(&entry.fixed, &at.child("fixed"));
    let by_operation = entry.http.as_ref().is_some_and(|http| http.operation.is_some());
    let api = entry.http.as_ref().and_then(|http| find_api(http, apis, at, loader));
    let parts = match (&entry.http, api) {
        (Some(http), Some(api)) if by_operation => from_operation(&entry, http, api, at, loader),
        _ if by_operation => None,
        _ => Some(by_hand(&entry, api.map(|(api, _)| api), at, loader)),
    };
    let Parts { parameters, schema, action, description, inferred } =
        parts.unwrap_or_else(Parts::empty);
    warn_of_renamed_secrets(&entry, &parameters, at, loader);

    let mut fault = |at: Location, message: &str, help: &str| {
        loader.problems.push(Diagnostic::new(message).at(at).help(help))
    };
    if entry.command.is_some() == entry.http.is_some() && (intact || entry.http.is_some()) {
        fault(
            at.child("name").key(),
            "a tool needs exactly one of `command` and `http`",
            "say what a call should do",
        );
    }
    if entry.description.is_none() && !by_operation && intact {
        fault(
            at.child("name").key(),
            "the tool has no `description`",
            "say what it does, for the model to read",
        );
    }
    if entry.command.is_some() && !entry.reply.headers.is_empty() {
        fault(
            at.join("/reply/headers"),
            "a command's reply has no headers",
            "remove `reply.headers`",
        );
    }
    let timeout = entry
        .timeout
        .as_deref()
        .map(|text| humantime::parse_duration(text).ok().filter(|limit| !limit.is_zero()));
    if timeout == Some(None) {
        fault(
            at.child("timeout"),
            "`timeout` is not a duration above zero",
            "write it like 500ms, 30s or 2m",
        );
    }

    let (binding, reply) =
        (Binding::new(&parameters, parameters::omitted_anywhere(&entry)), Reply::new(&entry.reply));
    let mut builder =
        Tool::builder(entry.name, entry.description.or(description).unwrap_or_default())
            .permission(entry.permission)
            .input_schema(schema)
            .written_at(at.clone());
    builder = entry.title.into_iter().fold(builder, ToolBuilder::title);
    builder = entry.output_schema.into_iter().fold(builder, ToolBuilder::output_schema);
    builder = timeout.flatten().into_iter().fold(builder, ToolBuilder::timeout);
    let fixed = parameters
        .into_iter()
        .filter(|parameter| matches!(parameter.supply, Supply::Fixed(_)))
        .collect();
    ManifestTool {
        builder: annotate(builder, entry.annotations, inferred),
        binding,
        fixed,
        reply,
        action,
    }
}

impl Parts {
    fn empty() -> Self {
        let schema = json!({ "type": "object", "properties": {} });
        Self {
            parameters: Vec::new(),
            schema,
            action: None,
            description: None,
            inferred: Annotations::default(),
        }
    }
}

fn find_api<'a>(
    http: &HttpEntry,
    apis: &'a Apis,
    at: &Location,
    loader: &mut Loader<'_, '_>,
) -> Option<&'a (Arc<Api>, Description)> {
    let found = apis.get(&http.api);
    if found.is_none() {
        let unknown =
            Diagnostic::new(format!("no API is called `{}`", http.api)).at(at.join("/http/api"));
        loader.problems.push(
            unknown
                .suggest(&http.api, apis.keys().map(String::as_str))
                .help("define it under `apis`"),
        );
    }
    found
}

fn by_hand(
    entry: &ToolEntry,
    api: Option<&Arc<Api>>,
    at: &Location,
    loader: &mut Loader<'_, '_>,
) -> Parts {
    let mut parts = Parts::empty();
    let written = entry.input_schema.clone().unwrap_or(parts.schema);
    let mut parameters = schema::declared_by(&written);
    // A fixed value needs no declaration. One of the API's joins only a tool that has a use for it.
    let used = entry.http.iter().flat_map(|http| {
        let path = http.path.as_deref().and_then(Template::parse).unwrap_or_default();
        Vec::from_iter(
            path.placeholders()
                .map(str::to_owned)
                .chain(http.query.iter().chain(&http.body).cloned()),
        )
    });
    let inherited = used.filter(|name| api.is_some_and(|api| api.fixed.contains_key(name)));
    for name in entry.fixed.keys().cloned().chain(inherited) {
        if parameters.iter().all(|parameter| parameter.name != name) {
            parameters.push(Parameter::new(&name, None, false, Value::Null));
        }
    }
    parameters::shape(&mut parameters, entry, api.map(|api| &api.fixed), at, &mut loader.problems);
    parts.schema = schema::offered(written, &parameters, &parameters::omitted_anywhere(entry));
    if let Some(command) = &entry.command {
        parts.action = Some(Action::Command(Command::new(
            entry,
            command,
            &parameters,
            &at.child("command"),
            loader,
        )));
    } else if let Some((http, api)) = entry.http.as_ref().zip(api) {
        let plan = http::plan_by_hand(http, &parameters, &at.child("http"), &mut loader.problems);
        parts.action = Some(http_action(entry, http, api, plan, at, loader));
    }
    Parts { parameters, ..parts }
}

fn from_operation(
    entry: &ToolEntry,
    http: &HttpEntry,
    (api, description): &(Arc<Api>, Description),
    at: &Location,
    loader: &mut Loader<'_, '_>,
) -> Option<Parts> {
    let (wanted, here) = (http.operation.as_deref()?, at.join("/http/operation"));
    let problems = &mut loader.problems;
    if http.method.is_some()
        || http.path.is_some()
        || !http.query.is_empty()
        || !http.body.is_empty()
        || entry.input_schema.is_some()
    {
        let fault = Diagnostic::new(
            "an operation brings its own `method`, `path`, `query`, `body` and `input_schema`",
        );
        problems.push(
            fault
                .at(here.clone())
                .help("remove those, and shape it with `only`, `omit`, `narrow` and `rename`"),
        );
    }
    let document = match description {
        Description::Read(document) => document,
        Description::Unreadable => return None,
        Description::None => {
            let fault = Diagnostic::new(format!(
                "API `{}` has no `openapi` file to find the operation in",
                api.name
            ));
            problems.push(fault.at(here).help("add one, or write `method` and `path`"));
            return None;
        }
    };
    let unusable = |why: String| {
        let fault = Diagnostic::new(format!("operation `{wanted}` cannot be used: {why}"));
        fault
            .at(here.clone())
            .help("write the tool by hand with `method` and `path`, or leave it out")
    };
    let operation =
        document.find(wanted).map_err(|problem| problems.push(problem.at(here.clone()))).ok()?;
    let supplied = |place, name: &str| {
        if place == Place::Header { api.sends_header(name) } else { api.sends_query(name) }
    };
    let mut projection =
        operation.project(supplied).map_err(|why| problems.push(unusable(why))).ok()?;
    parameters::shape(&mut projection.parameters, entry, Some(&api.fixed), at, problems);
    let schema = projection.input_schema(document, &parameters::omitted_anywhere(entry));
    let schema = schema.map_err(|why| problems.push(unusable(why))).ok()?;
    Some(Parts {
        action: Some(http_action(entry, http, api, projection.plan(), at, loader)),
        parameters: projection.parameters,
        schema,
        description: Some(operation.description()),
        inferred: operation.annotations(),
    })
}

fn http_action(
    entry: &ToolEntry,
    http: &HttpEntry,
    api: &Arc<Api>,
    mut plan: Plan,
    at: &Location,
    loader: &mut Loader<'_, '_>,
) -> Action {
    for (index, name) in http.slashes.iter().enumerate() {
        match plan.slots.iter_mut().find(|slot| slot.place == Place::Path && slot.name == *name) {
            Some(slot) => slot.slashes = true,
            None => loader.problems.push(
                Diagnostic::new(format!("`slashes` names `{name}`, which is not in the path"))
                    .at(at.join("/http/slashes").child(index))
                    .suggest(name, plan.path.placeholders())
                    .help("list path parameters, as the API spells them"),
            ),
        }
    }
    Action::Http(HttpTool::new(api.clone(), plan, entry, at, &mut loader.problems))
}

fn annotate(mut builder: ToolBuilder, own: Annotations, inferred: Annotations) -> ToolBuilder {
    let promised = own.read_only == Some(true);
    builder =
        own.read_only.or(inferred.read_only).into_iter().fold(builder, ToolBuilder::read_only);
    builder = own
        .destructive
        .or(inferred.destructive.filter(|_| !promised))
        .into_iter()
        .fold(builder, ToolBuilder::destructive);
    builder =
        own.idempotent.or(inferred.idempotent).into_iter().fold(builder, ToolBuilder::idempotent);
    builder = own.open_world.into_iter().fold(builder, ToolBuilder::open_world);
    // Some APIs write on GET, so only the author's word waives the intent record.
    if promised { builder } else { builder.always_record_intent() }
}

fn warn_of_renamed_secrets(
    entry: &ToolEntry,
    parameters: &[Parameter],
    at: &Location,
    loader: &mut Loader<'_, '_>,
) {
    for written in entry.rename.keys() {
        for parameter in parameters.iter().filter(|parameter| parameter.answers_to(written)) {
            let shape = if parameter.schema["type"] == "boolean" {
                ValueShape::Boolean
            } else {
                ValueShape::Text
            };
            let name = &parameter.name;
            if let Some(shown) =
                parameter.shown().filter(|_| loader.declare.secret_markers().is_secret(name, shape))
            {
                let warning = Diagnostic::new(format!(
                    "tool `{}` offers the secret-shaped `{name}` as `{shown}`",
                    entry.name
                ))
                .at(at.child("rename").child(written).key())
                .help("if it is a secret, use `omit` or `fixed` instead");
                loader.declare.warn(
                    StartupWarning::new("renamed_secret", warning)
                        .with_tool(&entry.name)
                        .with_parameter(name),
                );
            }
        }
    }
}
