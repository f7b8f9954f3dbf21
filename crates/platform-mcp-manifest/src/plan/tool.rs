//! From one entry of `tools` to a tool like any other.

use std::time::Duration;

use platform_hosting::{
    Finding, ValueShape,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::{Tool, ToolBuilder};
use serde_json::Value;

use super::{Sources, mistakes};
use crate::{
    action::{Action, Planned, Target},
    format::{Annotations, OfferedAs, ToolEntry},
    parameters::{self, Binding, Parameter, Supply, narrowed},
    reader::Reader,
    reply::{self, Reply, Settings},
    template::{CALLER, attribute_in, placeholders_in},
    tool::{ManifestTool, Work},
};

pub(super) fn plan(
    mut entry: ToolEntry,
    sources: &Sources,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> (ManifestTool, Vec<Parameter>) {
    // What a faulty key left out of the entry is not a further fault.
    let is_intact = reader.problems.is_empty();
    entry.fixed = reader.fixed(&entry.fixed, &at.child("fixed"));
    let planned = sources.plan(&entry, is_intact, at, reader);
    mistakes::check(&entry, &planned, at, reader);
    let brings_description =
        entry.mcp.is_some() || entry.http.as_ref().is_some_and(|http| http.operation.is_some());
    if entry.description.is_none() && !brings_description && is_intact {
        reader.fault(
            at.child("name").key(),
            "the tool has no `description`",
            "say what it does, for the model to read",
        );
    }

    let Planned {
        parameters,
        schema,
        action,
        description,
        title,
        uri,
        media_type,
        inferred,
        output_schema,
        reply: shared,
        ..
    } = planned;
    if let OfferedAs::Resource { uri: own @ None, .. } = &mut entry.offered_as {
        *own = uri;
        let is_left_to_server = entry.mcp.as_ref().is_some_and(|mcp| mcp.resource.is_some());
        if !is_left_to_server && is_intact {
            reader.fault(
                at.child("name").key(),
                "the resource has no `uri`",
                "write it like docs://guide",
            );
        }
    }
    let is_tool = matches!(entry.offered_as, OfferedAs::Tool);
    let has_own_output = entry.output_schema.is_some();
    let mut binding = Binding::new(&parameters, parameters::omitted_anywhere(&entry));
    if entry.command.is_some() {
        binding.confine_paths(&parameters);
    }
    let placeholders = placeholders(action.as_deref(), &parameters);
    let attributes = placeholders.iter().filter_map(|name| attribute_in(name));
    let markers = reader.declare.secret_markers();
    let mut work = Work {
        is_resource: matches!(entry.offered_as, OfferedAs::Resource { .. }),
        binding,
        secret_attributes: attributes
            .filter(|name| markers.is_secret(name, ValueShape::Text))
            .map(str::to_owned)
            .collect(),
        may_write: is_tool
            && entry.annotations.read_only != Some(true)
            && action.as_ref().is_some_and(|action| !action.only_reads()),
        action,
        reply: reply(&mut entry, shared, output_schema.filter(|_| is_tool), at, reader),
        behaviour: Value::Null,
    };
    if let Some(action) = &work.action {
        match action.aliases_of(work.reply.redacted_fields()) {
            Ok(aliases) => work.reply.redact_aliases(aliases),
            Err(shown) => reader
                .report(Finding::fault("unredacted_column", shown.at(at.join("/sql/statement")))),
        }
    }
    if work.reply.redacts() || !work.secret_attributes.is_empty() {
        reader.mask.note_other_marks();
    }
    let timeout = timeout(&entry, at, reader);
    let description = entry.description.or(description).unwrap_or_default();
    let mut builder = begin(entry.offered_as, entry.name, description, media_type)
        .permission(entry.permission)
        .record(entry.record)
        .written_at(at.clone());
    for (name, value) in &entry.fixed {
        builder = builder.fills(name, value);
    }
    if let Some(preview) = entry.preview {
        builder = builder.preview(preview);
    }
    // A slip that is already reported is not found again in the schema.
    let is_by_hand = entry.input_schema.is_some() && reader.problems.is_empty();
    builder = with_parameters(builder, schema, is_by_hand, &parameters);
    // A resource has no `read_only` with which its author could promise that it changes nothing.
    if work.is_resource && work.action.as_ref().is_some_and(|action| !action.only_reads()) {
        builder = builder.always_record_intent();
    }
    if let Some(action) = &work.action {
        builder = with_caller(action.back(builder), &placeholders, &action.target());
    }
    if let Some(title) = entry.title.or(title) {
        builder = builder.title(title);
    }
    builder = match entry.output_schema {
        Some(schema) if has_own_output => builder.output_schema(schema),
        Some(schema) => builder.foreign_output_schema(schema),
        None => builder,
    };
    if let Some(timeout) = timeout {
        builder = builder.timeout(timeout);
    }
    (ManifestTool { builder: annotate(builder, entry.annotations, inferred), work }, parameters)
}

/// Those that are filled on the server, in the action's settings and in `fixed`.
fn placeholders(action: Option<&dyn Action>, parameters: &[Parameter]) -> Vec<String> {
    let mut all =
        Vec::from_iter(action.iter().flat_map(|action| action.placeholders()).map(str::to_owned));
    for parameter in parameters {
        if let Supply::Fixed(templates) = &parameter.supply {
            all.extend(placeholders_in(templates));
        }
    }
    all
}

fn with_parameters(
    mut builder: ToolBuilder,
    mut schema: Value,
    is_by_hand: bool,
    parameters: &[Parameter],
) -> ToolBuilder {
    for parameter in parameters {
        let Some(shown) = parameter.shown() else { continue };
        if let Some(original) = &parameter.twin_of {
            builder = builder.twin(shown, original);
        }
        if let Value::Object(root) = &mut schema
            && parameter.must_be_given()
        {
            narrowed::require(root, [shown.to_owned()]);
        }
    }
    if is_by_hand { builder.input_schema(schema) } else { builder.foreign_input_schema(schema) }
}

fn with_caller(
    mut builder: ToolBuilder,
    placeholders: &[String],
    target: &Target<'_>,
) -> ToolBuilder {
    for attribute in placeholders.iter().filter_map(|name| attribute_in(name)) {
        builder = builder.needs_attribute(attribute);
    }
    let [has_subject, has_issuer] = CALLER.map(|part| placeholders.iter().any(|name| name == part));
    match target {
        _ if !has_subject || has_issuer => builder,
        Target::Api(name) => builder.sends_subject_to(format!("the API `{name}`")),
        Target::Program(name) => builder.sends_subject_to(format!("the program `{name}`")),
        Target::Server(name) => builder.sends_subject_to(format!("the server `{name}`")),
        Target::Database(name) => builder.sends_subject_to(format!("the database `{name}`")),
        Target::Nothing => builder,
    }
}

fn begin(
    offered_as: OfferedAs,
    name: String,
    description: String,
    inferred_type: Option<String>,
) -> ToolBuilder {
    match offered_as {
        OfferedAs::Tool => Tool::builder(name, description),
        OfferedAs::Prompt => Tool::prompt(name, description),
        OfferedAs::Resource { uri, media_type } => {
            // One with none is faulty, and is only registered so that its other faults show.
            let builder = Tool::resource(name, uri.unwrap_or("faulty:".to_owned()), description);
            match media_type.or(inferred_type) {
                Some(media_type) => builder.media_type(media_type),
                None => builder,
            }
        }
    }
}

/// It also settles the entry's `output_schema`.
fn reply(
    entry: &mut ToolEntry,
    inherited: Settings,
    inherited_schema: Option<Value>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Reply {
    let settings = inherited.with(&entry.reply.shared, &at.child("reply"), &mut reader.problems);
    if entry.output_schema.is_none() && entry.reply.select.is_none() && !settings.redacts() {
        entry.output_schema = inherited_schema;
    }
    let mut reply =
        Reply::new(entry.reply.select.as_deref(), settings, entry.output_schema.as_ref());
    if entry.sql.is_some() {
        reply = reply.of_rows();
    }
    if entry.http.is_none() && !entry.reply.headers.is_empty() {
        let kind = if entry.command.is_some() { "a command's" } else { "this tool's" };
        reader.fault(
            at.join("/reply/headers"),
            format!("{kind} reply has no headers"),
            "remove `reply.headers`",
        );
    }
    if !entry.reply.headers.is_empty() && !reply.has_room_for_headers {
        let advice = Diagnostic::new(
            "clients that give the model only structured content would lose these headers",
        )
        .at(at.join("/reply/headers"))
        .help(format!(
            "add `{}: {{ type: object }}` to the `properties` of `output_schema`",
            reply::HEADERS
        ));
        reader.report(Finding::advice("headers_only_in_text", advice));
    }
    reply
}

fn timeout(entry: &ToolEntry, at: &Location, reader: &mut Reader<'_, '_>) -> Option<Duration> {
    let timeout =
        humantime::parse_duration(entry.timeout.as_ref()?).ok().filter(|limit| !limit.is_zero());
    if timeout.is_none() {
        reader.fault(
            at.child("timeout"),
            "`timeout` is not a duration above zero",
            "write it like 500ms, 30s or 2m",
        );
    }
    timeout
}

fn annotate(mut builder: ToolBuilder, own: Annotations, inferred: Annotations) -> ToolBuilder {
    let promised = own.read_only == Some(true);
    if let Some(read_only) = own.read_only.or(inferred.read_only) {
        builder = builder.read_only(read_only);
    }
    if let Some(destructive) = own.destructive.or(inferred.destructive.filter(|_| !promised)) {
        builder = builder.destructive(destructive);
    }
    if let Some(idempotent) = own.idempotent.or(inferred.idempotent) {
        builder = builder.idempotent(idempotent);
    }
    if let Some(open_world) = own.open_world.or(inferred.open_world) {
        builder = builder.open_world(open_world);
    }
    // Some APIs write on GET, and a server's hint is its own claim. So only the author's word waives the intent record.
    if promised { builder } else { builder.always_record_intent() }
}
