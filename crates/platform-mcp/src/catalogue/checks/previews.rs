//! A preview runs before anybody has agreed, so it must change nothing.

use platform_hosting::{
    HostStartupError, Prepare,
    diagnostics::{Diagnostic, Location},
};
use platform_schema::SchemaTypes;
use serde_json::Value;

use crate::{
    ToolKind,
    catalogue::{Built, Entry},
    tool::called,
};

/// `tool` is exposed, and its `preview` is written at `at`.
pub(super) fn check(tool: &Entry, at: &Location, built: &Built, prepare: &mut Prepare<'_>) {
    let Some(name) = &tool.preview else { return };
    if prepare.explains_missing_tool(name) {
        return;
    }
    if let Some(problem) = problem(tool, name, built) {
        let own = Some(tool.definition.qualified_name());
        prepare.fault(HostStartupError::custom("invalid_preview", own, problem.at(at.clone())));
    }
}

fn problem(tool: &Entry, name: &str, built: &Built) -> Option<Diagnostic> {
    let own = tool.definition.qualified_name();
    let because =
        |why: &str| Diagnostic::new(format!("the preview of {} is `{name}`, {why}", called(own)));
    if name == own {
        return Some(
            because("which would run before anybody has agreed")
                .help("name another tool, which only reads"),
        );
    }
    let Some(preview) = built.catalogue.entry(name) else {
        if built.is_registered(ToolKind::Tool, name) {
            return Some(
                because("which is not exposed")
                    .help("add it to `[mcp] exposed`, and grant it to the same callers"),
            );
        }
        return Some(
            because("and no such tool is registered")
                .suggest(name, built.registered(ToolKind::Tool)),
        );
    };
    if preview.definition.annotations().read_only() != Some(true) {
        let help =
            "name a tool that changes nothing, and mark it with `annotations: { read_only: true }`";
        return Some(because("which is not read-only").help(help));
    }
    let why = other_object(tool, preview)?;
    let help = "give a parameter one name in both tools, with `rename`, or one value in both, with `fixed`";
    Some(because(&why).help(help))
}

/// Why the preview could not be called, or could show something else than the tool acts on.
fn other_object(tool: &Entry, preview: &Entry) -> Option<String> {
    let types = SchemaTypes::new(tool.definition.input_schema());
    let parameters = types.property_names(&[]);
    let schema = preview.definition.input_schema();
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| !parameters.contains(name)) {
        return Some(format!("which requires `{name}`, and there is no such argument to give it"));
    }
    let own_types = SchemaTypes::new(schema);
    if let Some(name) =
        own_types.property_names(&[]).into_iter().find(|name| tool.fixed.contains_key(*name))
    {
        return Some(format!(
            "which would not be given the fixed `{name}`, and so may show another object"
        ));
    }
    let is_otherwise = |(name, value): &(&String, &[u8; 32])| {
        parameters.contains(&name.as_str())
            || tool.fixed.get(*name).is_some_and(|own| own != *value)
    };
    let (name, _) = preview.fixed.iter().find(is_otherwise)?;
    Some(format!("which has a `{name}` of its own, and so may show another object"))
}
