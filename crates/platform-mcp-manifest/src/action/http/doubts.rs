//! What is probably a mistake in an HTTP tool, though its request can be sent.

use std::collections::BTreeSet;

use http::Method;
use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location, closest},
};

use crate::{
    field::Field,
    format::{HttpEntry, ToolEntry},
    openapi::{Document, Operation},
    parameters::{Parameter, Place, Supply},
    reader::Reader,
    request::Blueprint,
    template::constant,
};

/// For a hand-written path. `document` is its API's.
pub(super) fn on_path(
    tool: &ToolEntry,
    entry: &HttpEntry,
    method: &Method,
    document: Option<&Document>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let path = entry.path.as_deref().unwrap_or_default().split('?').next().unwrap_or_default();
    let doubt = |message: String| Diagnostic::new(message).at(at.join("/http/path"));
    let foreign = |segment: &'_ str| {
        segment.starts_with(':') && segment.len() > 1
            || segment.starts_with('<') && segment.ends_with('>')
    };
    if let Some(segment) = path.split('/').find(|segment| foreign(segment)) {
        let name = segment.trim_matches([':', '<', '>']);
        let doubt = doubt(format!("`{segment}` is sent as it stands"))
            .help(format!("a parameter in a path is written `{{{name}}}`"));
        return reader.report(Finding::warning("doubtful_path", doubt));
    }
    let Some(document) = document else { return };
    match document.operations().find(|operation| {
        operation.method() == method.as_str() && is_instance_of(path, operation.path())
    }) {
        Some(operation) => on_selection(tool, &operation, at, reader),
        None => {
            let route = format!("{method} {path}");
            let routes = Vec::from_iter(document.operations().map(|operation| operation.route()));
            let doubt = doubt(format!("the API's document has no `{route}`"))
                .suggest(&route, routes.iter().map(String::as_str))
                .help("check the method, and that the path does not repeat the end of `base_url`");
            reader.report(Finding::warning("doubtful_path", doubt));
        }
    }
}

/// Whether each segment is the same, or is filled by a parameter of the document's.
fn is_instance_of(path: &str, documented: &str) -> bool {
    let segments =
        |path: &'_ str| Vec::from_iter(path.trim_end_matches('/').split('/').map(str::to_owned));
    let (own, theirs) = (segments(path), segments(documented));
    // A last parameter may be a file's path.
    let fits = own.len() == theirs.len()
        || own.len() > theirs.len() && documented.ends_with('}') && documented.contains("path}");
    fits && own.iter().zip(&theirs).all(|(own, theirs)| own == theirs || theirs.contains('{'))
}

pub(super) fn on_selection(
    tool: &ToolEntry,
    operation: &Operation<'_>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    for (index, path) in tool.reply.select.iter().flatten().enumerate() {
        if operation.reply_lacks(path) {
            let doubt = Diagnostic::new(format!("by the API's document, the reply has no field `{path}`"))
                .at(at.join("/reply/select").child(index))
                .help("check its spelling, and give its whole path from the top of the reply, such as `items.name`");
            reader.report(Finding::warning("unknown_selection", doubt));
        }
    }
}

/// A field that is written wrongly hides nothing.
pub(super) fn on_redaction(
    tool: &ToolEntry,
    operation: &Operation<'_>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    let written = &tool.reply.shared.redact.fields;
    if written.is_empty() {
        return;
    }
    let pairs = operation.reply_fields();
    let names = BTreeSet::from_iter(pairs.iter().map(|(_, name)| name.as_str()));
    for (index, path) in written.iter().enumerate() {
        let Ok(field) = Field::new(path) else { continue };
        let is_header = tool.reply.headers.iter().any(|name| name.eq_ignore_ascii_case(path));
        if names.is_empty() || is_header || field.is_among(&pairs) {
            continue;
        }
        let lacking =
            Diagnostic::new(format!("by the API's document, the reply has no field `{path}`"))
                .at(at.join("/reply/redact/fields").child(index));
        reader.report(match closest(field.name(), names.iter().copied()) {
            Some(meant) => Finding::fault(
                "unknown_redaction",
                lacking.help(format!("write `{meant}`, which hides that field at any depth; if the document is wrong, list `{path}` under the API's `reply`")),
            ),
            None => Finding::warning("unknown_redaction", lacking.help("check its spelling against a real reply")),
        });
    }
}

pub(super) fn on_servers(
    operation: &Operation<'_>,
    base_url: &str,
    at: Location,
    reader: &mut Reader<'_, '_>,
) {
    let servers = operation.other_servers();
    let is_base = |server: &String| base_url.ends_with(server.trim_end_matches('/'));
    if let Some(server) =
        servers.first().filter(|_| !base_url.contains("${") && !servers.iter().any(is_base))
    {
        let doubt = Diagnostic::new(format!("the document gives this operation a server of its own, {server}, and `base_url` is another"))
            .at(at)
            .help("if the API is not there, give the tool an entry of `apis` with that `base_url`");
        reader.report(Finding::warning("other_server", doubt));
    }
}

pub(super) fn on_read_only(
    tool: &ToolEntry,
    method: &Method,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    if ![Method::DELETE, Method::PUT, Method::PATCH].contains(method) {
        return;
    }
    if let crate::format::OfferedAs::Resource { .. } = tool.offered_as {
        let help = "make it a tool: clients read a resource without asking anybody";
        reader.fault(at.child("http").key(), format!("a resource cannot send {method}"), help);
    } else if tool.annotations.read_only == Some(true) {
        let doubt = Diagnostic::new(format!("a tool that sends {method} is marked `read_only`"))
            .at(at.join("/annotations/read_only"))
            .help(
                "remove it: clients do not ask before such a call, and its intent is not recorded",
            );
        reader.report(Finding::fault("doubtful_read_only", doubt));
    }
}

/// Every call would be refused for a value that its caller cannot see.
pub(super) fn on_fixed_path(
    parameters: &[Parameter],
    blueprint: &Blueprint,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    for parameter in parameters {
        let Supply::Fixed(templates) = &parameter.supply else { continue };
        let Some(value) = constant(templates).filter(|value| !value.is_null()) else { continue };
        let slot = blueprint
            .slots
            .iter()
            .find(|slot| slot.place == Place::Path && slot.key == parameter.key());
        if slot.is_some_and(|slot| slot.in_path(Some(&value)).is_err()) {
            let warning = Diagnostic::new(format!("the value that is fixed for `{}` cannot stand in a path", parameter.name))
                .at(at.child("name"))
                .help("it must not be empty, `.` or `..`, and a `/` needs `http.slashes` or `http.encoded_slashes`");
            reader.report(Finding::warning("unusable_fixed", warning));
        }
    }
}
