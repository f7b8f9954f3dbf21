//! A preview runs before anybody has agreed, so it must change nothing.

use platform_hosting::{
    HostStartupError, Prepare,
    diagnostics::{Diagnostic, Location},
};
use platform_schema::SchemaTypes;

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
    let types = SchemaTypes::new(tool.definition.input_schema());
    let parameters = types.property_names(&[]);
    let required = preview.definition.input_schema()["required"].as_array()?;
    let lacking =
        required.iter().filter_map(|name| name.as_str()).find(|name| !parameters.contains(name))?;
    let help = "give the parameter one name in both tools, with `rename`, or fill it with `fixed`";
    Some(
        because(&format!("which requires `{lacking}`, and there is no such argument to give it"))
            .help(help),
    )
}
