//! The checks on one tool. They do not know who produced it or whether it is exposed.

use std::sync::Arc;

use platform_hosting::{
    Finding, HostStartupError, Prepare,
    diagnostics::{Diagnostic, Location},
};
use platform_schema::{
    Checked, InvalidSchema, SchemaTypes, SecretParameter, Step, Types,
    ignored::{self, Ignored},
    portability::{self, Hazard},
    required::{self, Undeclared},
    strict,
};
use serde_json::Value;

use super::{labels, questions, resources};
use crate::{
    Tool, ToolBuilder, ToolDefinition, ToolKind, ToolName,
    catalogue::Entry,
    name::is_spelt_with,
    tool::{Definition, called},
};

pub(super) fn check(tool: Tool, prepare: &mut Prepare<'_>) -> Option<Entry> {
    let Tool { draft, mut input_schema, handler, explanations } = tool;
    let qualified_name = draft.kind.qualify(&draft.name);
    let (label, at) = (qualified_name.as_str(), &draft.location);
    let name = check_name(label, &draft, prepare);
    resources::check_kind(label, &draft, prepare);
    // Serde would drop a misspelt key in silence. A schema that is written by hand says what its author means.
    if draft.is_derived {
        strict::close_nested(&mut input_schema);
    }
    let questions = questions::check(label, draft.questions, at, prepare);
    let permission = prepare.tool_permission(label, &draft.permission, at.child("permission"));

    let reads = labels::checked(label, draft.reads, &at.child("reads"), prepare);
    let writes = labels::checked(label, draft.writes, &at.child("writes"), prepare);

    let written = input_schema.clone();
    let mut secrets = Vec::new();
    let input = Checked::input(input_schema, prepare.secret_markers(), &mut secrets);
    let output = draft.output_schema.map(Checked::output).transpose();
    for secret in &secrets {
        prepare.fault(sensitive(label, secret, at));
    }
    let input = input.map_err(|flaw| prepare.fault(invalid(label, "input", &flaw, at)));
    let output = output.map_err(|flaw| prepare.fault(invalid(label, "output", &flaw, at)));
    let mut input = input.ok()?;
    if draft.kind == ToolKind::Tool {
        check_portability(label, &mut input.schema, &at.child("input_schema"), prepare);
    }
    if !draft.is_derived && !draft.is_foreign {
        check_keywords(label, &written, &at.child("input_schema"), prepare);
    }
    check_required(label, &written, &at.child("input_schema"), prepare);
    check_recorded(label, &draft.recorded, &input.schema, &at.child("record"), prepare);

    for attribute in &draft.attributes {
        check_attribute(attribute, at.child("name"), prepare);
    }

    let uri = match &draft.uri {
        Some(uri) => {
            Some(resources::check_uri(label, uri, &input.schema, at.child("uri"), prepare)?)
        }
        None => None,
    };

    let (output_schema, output) =
        output.ok()?.map(|output| (output.schema, output.validator)).unzip();
    let records_intent = draft.always_record_intent || draft.annotations.read_only != Some(true);
    let definition = ToolDefinition(Arc::new(Definition {
        kind: draft.kind,
        name: name?,
        qualified_name,
        uri: draft.uri,
        media_type: draft.media_type,
        title: draft.title,
        description: draft.description,
        permission: permission?,
        annotations: draft.annotations,
        input_schema: input.schema,
        output_schema,
        reads,
        writes,
    }));
    let has_header_parameters = mentions_header(definition.input_schema());
    let fills_defaults =
        draft.is_foreign && platform_schema::foreign::requires_a_default(definition.input_schema());
    Some(Entry {
        definition,
        uri,
        has_header_parameters,
        input: input.validator,
        coercion: None,
        fills_defaults,
        output,
        has_foreign_output: draft.has_foreign_output,
        handler,
        timeout: draft.timeout,
        records_intent,
        recorded: draft.recorded,
        preview: draft.preview,
        fixed: draft.fixed,
        attributes: draft.attributes.into_iter().collect(),
        twins: draft.twins,
        names_caller_to: draft.names_caller_to,
        authorize: draft.authorize.into_iter().map(|check| check.0).collect(),
        explanations,
        questions,
        relays: draft.relays,
        completer: draft.completer.map(|completer| completer.0),
        plan: draft.plan.map(|plan| plan.0),
        account: draft.account.map(|account| account.0),
    })
}

fn check_portability(tool: &str, schema: &mut Value, at: &Location, prepare: &mut Prepare<'_>) {
    let diagnostic = |hazard: Hazard, rest: &str| {
        Diagnostic::new(format!("the input schema of tool `{tool}` has {}{rest}", hazard.problem))
            .at(at.join(&hazard.pointer))
            .help(hazard.help)
    };
    for hazard in portability::hazards(schema) {
        let warning = diagnostic(hazard, ", which some clients refuse");
        prepare.report(Finding::warning("unportable_schema", warning).with_tool(tool));
    }
    for hazard in portability::lesser_hazards(schema) {
        prepare
            .report(Finding::advice("unportable_schema", diagnostic(hazard, "")).with_tool(tool));
    }
}

fn check_keywords(tool: &str, written: &Value, at: &Location, prepare: &mut Prepare<'_>) {
    for Ignored { pointer, problem, help } in ignored::keywords(written) {
        let ignored = Diagnostic::new(format!(
            "in the input schema of {}, {problem}, so it refuses nothing",
            called(tool)
        ));
        prepare.fault(HostStartupError::invalid_tool_schema(
            tool,
            ignored.at(at.join(&pointer).key()).help(help),
        ));
    }
}

fn check_required(tool: &str, written: &Value, at: &Location, prepare: &mut Prepare<'_>) {
    for Undeclared { name, pointer, declared, is_parameter } in required::undeclared(written) {
        let diagnostic = Diagnostic::new(format!(
            "the input schema of {} requires `{name}`, and has no property of that name",
            called(tool)
        ))
        .at(at.join(&pointer))
        .suggest(&name, declared.iter().map(String::as_str))
        .help("describe it under `properties`, or remove it from `required`");
        let warning = Finding::warning("undeclared_required", diagnostic).with_tool(tool);
        prepare.report(if is_parameter { warning.with_parameter(&name) } else { warning });
    }
}

fn check_recorded(
    tool: &str,
    recorded: &[String],
    schema: &Value,
    at: &Location,
    prepare: &mut Prepare<'_>,
) {
    // A parameter may be missing only because of a fault that is already reported.
    if recorded.is_empty() || prepare.explains_missing_tool(tool) {
        return;
    }
    let types = SchemaTypes::new(schema);
    let parameters = types.property_names(&[]);
    for (index, name) in recorded.iter().enumerate() {
        let records = format!("{} records `{name}`", called(tool));
        let problem = if !parameters.contains(&name.as_str()) {
            Diagnostic::new(format!("{records}, and has no parameter of that name"))
                .suggest(name, parameters.iter().copied())
                .help("name a top-level parameter as the model sees it, not one that is fixed or omitted")
        } else if types.at(&[Step::Member(name.clone())]).meets(Types::ARRAY | Types::OBJECT) {
            Diagnostic::new(format!("{records}, which may be a list or an object"))
                .help("record a parameter whose `type` is string, integer, number or boolean")
        } else {
            continue;
        };
        let problem = problem.at(at.child(index));
        prepare.fault(HostStartupError::custom("invalid_record", Some(tool), problem));
    }
}

/// Whether `x-mcp-header` stands anywhere in a schema. The SDK decides where it counts.
fn mentions_header(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            members.contains_key("x-mcp-header") || members.values().any(mentions_header)
        }
        Value::Array(items) => items.iter().any(mentions_header),
        _ => false,
    }
}

fn check_name(label: &str, draft: &ToolBuilder, prepare: &mut Prepare<'_>) -> Option<ToolName> {
    let (name, at) = (draft.name.as_str(), draft.location.child("name"));
    let checked = ToolName::new(name);
    if let Err(rule) = &checked {
        let invalid =
            Diagnostic::new(format!("`{name}` cannot be the name of a {}", draft.kind.as_str()))
                .at(at)
                .help(rule.to_string());
        prepare.fault(HostStartupError::invalid_tool_name(label, invalid));
    } else if draft.kind == ToolKind::Tool && !is_spelt_with(name, b"_-", 64) {
        let warning = Diagnostic::new(format!("some clients refuse the tool name `{name}`"))
            .at(at)
            .help("use at most 64 letters, digits, `_` and `-`");
        prepare.report(Finding::warning("unportable_tool_name", warning).with_tool(name));
    }
    checked.ok()
}

fn sensitive(tool: &str, secret: &SecretParameter, at: &Location) -> HostStartupError {
    let (path, at) = (secret.path(), at.child("input_schema").join(&secret.pointer));
    let (why, rename) = match secret.by_format {
        true => ("has `format: password`", ""),
        false => ("is named like one", ", or rename it if it is no secret"),
    };
    let diagnostic = Diagnostic::new(format!(
        "{} could ask the model for a secret: its parameter `{path}` {why}",
        called(tool)
    ))
    .at(at)
    .help(format!(
        "leave it out (`omit`), or fill it on the server (`fixed`, or an API's `headers`){rename}"
    ));
    HostStartupError::sensitive_tool_parameter(tool, path, diagnostic)
}

fn invalid(tool: &str, side: &str, flaw: &InvalidSchema, at: &Location) -> HostStartupError {
    let diagnostic =
        Diagnostic::new(format!("the {side} schema of {} is not valid: {flaw}", called(tool)))
            .at(at.child(format!("{side}_schema")).join(&flaw.pointer))
            .help(flaw.help);
    HostStartupError::invalid_tool_schema(tool, diagnostic)
}

/// Warns of a `{caller.NAME}` that stands for nothing.
pub(crate) fn check_attribute(name: &str, at: Location, prepare: &mut Prepare<'_>) {
    let built_in = ["subject", "issuer"];
    if !built_in.contains(&name) && !prepare.may_give_attribute(name) {
        let doubt = Diagnostic::new(format!("no key or issuer gives a caller the attribute `{name}`, so every call that needs it is denied"))
            .at(at)
            .suggest(name, built_in)
            .help("add it to the `attributes` of an API key or of an issuer");
        prepare.report(Finding::warning("unknown_attribute", doubt));
    }
}
