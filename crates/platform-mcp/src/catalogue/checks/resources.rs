//! The checks on a resource's URI, and on what only one kind may have.

use std::{collections::HashMap, sync::Arc};

use platform_hosting::{
    HostStartupError, Prepare,
    diagnostics::{Diagnostic, Location},
};
use serde_json::Value;

use crate::{ToolBuilder, ToolKind, catalogue::Entry, tool::called, uri::UriTemplate};

fn invalid(label: &str, diagnostic: Diagnostic) -> HostStartupError {
    HostStartupError::custom("invalid_resource", Some(label), diagnostic)
}

/// `None` if it is faulty. `schema` is the resource's input schema.
pub(super) fn check_uri(
    label: &str,
    uri: &str,
    schema: &Value,
    at: Location,
    prepare: &mut Prepare<'_>,
) -> Option<UriTemplate> {
    let is_maimed = prepare.explains_missing_tool(label);
    let mut refuse = |problem: String, help: &str| {
        let message = format!("the URI of {} {problem}", called(label));
        prepare.fault(invalid(label, Diagnostic::new(message).at(at.clone()).help(help)));
    };
    let help = "write it like docs://guide, forge://issues/{index} or repo://files/{+path}";
    let template = UriTemplate::parse(uri).map_err(|problem| refuse(problem, help)).ok()?;
    if is_maimed {
        return Some(template);
    }
    for name in template.variables() {
        if schema["properties"].get(name).is_none() {
            refuse(
                format!("has the variable `{name}`, and there is no such parameter"),
                "name a parameter that is neither fixed nor omitted; in code, a field of the handler's arguments",
            );
        }
    }
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        if !template.variables().iter().any(|variable| variable == name) {
            refuse(
                format!("has no variable for the required parameter `{name}`"),
                "add it to the URI, or give the parameter a value on the server",
            );
        }
    }
    Some(template)
}

pub(super) fn check_kind(label: &str, draft: &ToolBuilder, prepare: &mut Prepare<'_>) {
    let misplaced = [
        (draft.output_schema.is_some(), "an output schema", ToolKind::Tool),
        (draft.media_type.is_some(), "a media type", ToolKind::Resource),
    ];
    for (is_there, what, kind) in misplaced {
        if is_there && draft.kind != kind {
            let problem =
                format!("{} has {what}, which only a {} can have", called(label), kind.as_str());
            let diagnostic = Diagnostic::new(problem).at(draft.location.clone()).help("remove it");
            prepare.fault(HostStartupError::invalid_tool_schema(label, diagnostic));
        }
    }
}

/// A URI must lead to one resource for every caller, or a hidden one would not answer as an unknown one
/// does. So only a fixed URI may lie within a template, and only behind the same permission.
pub(super) fn check_overlaps(exposed: &[(Arc<Entry>, Location)], prepare: &mut Prepare<'_>) {
    let mut refuse = |(one, at): &(Arc<Entry>, Location), other: &Entry| {
        let [label, other] = [&**one, other].map(|entry| entry.definition.qualified_name());
        let clash = format!("one URI could mean both {} and {}", called(label), called(other));
        let help = "change one URI, or expose only one. A URI without variables may lie within a template that has the same permission";
        prepare.fault(invalid(label, Diagnostic::new(clash).at(at.clone()).help(help)));
    };
    let mut by_uri = HashMap::new();
    let (templates, fixed): (Vec<_>, Vec<_>) =
        exposed.iter().partition(|(entry, _)| entry.definition.is_template());
    let overlap = |one: &Entry, other: &Entry| {
        one.uri.as_ref().zip(other.uri.as_ref()).is_some_and(|(one, other)| one.overlaps(other))
    };
    for resource in fixed {
        let own = &resource.0;
        let is_rival = |other: &&Arc<Entry>| {
            other.definition.permission() != own.definition.permission() && overlap(own, other)
        };
        let twin = by_uri.insert(own.definition.uri(), own);
        if let Some(other) =
            twin.or_else(|| templates.iter().map(|(other, _)| other).find(is_rival))
        {
            refuse(resource, other);
        }
    }
    for (index, template) in templates.iter().enumerate() {
        if let Some((other, _)) =
            templates[..index].iter().find(|(other, _)| overlap(&template.0, other))
        {
            refuse(template, other);
        }
    }
}
