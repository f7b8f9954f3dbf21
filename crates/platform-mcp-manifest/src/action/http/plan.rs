//! From a tool's `http` to its action.

use std::collections::BTreeMap;

use http::Method;
use platform_hosting::diagnostics::{Diagnostic, Location};

use super::{
    DescribedApi,
    api::{Description, header_name},
    by_hand, doubts,
    planned::Http,
};
use crate::{
    action::{Inherited, Planned, source},
    format::{HttpEntry, ToolEntry},
    parameters::Place,
    reader::Reader,
    request::{Blueprint, Format, Slashes},
    template::Template,
};

pub(crate) type Apis = BTreeMap<String, DescribedApi>;

pub(crate) fn plan(
    tool: &ToolEntry,
    entry: &HttpEntry,
    apis: &Apis,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Planned {
    let api = source(apis, &entry.api, ("API", "apis"), at.join("/http/api"), reader);
    let (planned, blueprint) = match &entry.operation {
        None => written_by_hand(tool, entry, api, at, reader),
        Some(wanted) => {
            match api.and_then(|api| from_operation(tool, entry, wanted, api, at, reader)) {
                Some(found) => found,
                None => return Planned::empty(),
            }
        }
    };
    let Some(api) = api else { return planned };
    let action = action(tool, entry, api, blueprint, at, reader);
    doubts::on_fixed_path(&planned.parameters, &action.blueprint, at, reader);
    Planned { action: Some(Box::new(action)), reply: api.reply.clone(), ..planned }
}

fn written_by_hand(
    tool: &ToolEntry,
    entry: &HttpEntry,
    api: Option<&DescribedApi>,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> (Planned, Blueprint) {
    let path = entry.path.as_deref().and_then(Template::parse).unwrap_or_default();
    let used = path
        .placeholders()
        .map(str::to_owned)
        .chain(entry.query.iter().chain(&entry.body).cloned());
    let inherited =
        Inherited { fixed: api.map(|api| &api.api.constants.fixed), used: used.collect() };
    let planned = Planned::by_hand(tool, &inherited, at, reader);
    let blueprint =
        by_hand::blueprint(entry, &planned.parameters, &at.child("http"), &mut reader.problems);
    let document = api.and_then(|api| match &api.description {
        Description::Read(document) => Some(&**document),
        _ => None,
    });
    if reader.problems.is_empty() {
        doubts::on_path(tool, entry, &blueprint.method, document, at, reader);
    }
    (planned, blueprint)
}

fn from_operation(
    tool: &ToolEntry,
    entry: &HttpEntry,
    wanted: &str,
    DescribedApi { api, description, .. }: &DescribedApi,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<(Planned, Blueprint)> {
    let here = at.join("/http/operation");
    if entry.method.is_some()
        || entry.path.is_some()
        || !entry.query.is_empty()
        || !entry.body.is_empty()
        || tool.input_schema.is_some()
    {
        let message =
            "an operation brings its own `method`, `path`, `query`, `body` and `input_schema`";
        reader.fault(
            here.clone(),
            message,
            "remove those, and shape it with `only`, `omit`, `narrow` and `rename`",
        );
    }
    let document = match description {
        Description::Read(document) => document,
        Description::Unreadable => {
            reader.declare.tool_is_incomplete(&tool.name);
            return None;
        }
        Description::None => {
            let message =
                format!("API `{}` has no `openapi` file to find the operation in", api.name);
            reader.fault(here, message, "add one, or write `method` and `path`");
            return None;
        }
    };
    let operation = document
        .find(wanted)
        .map_err(|problem| reader.problems.push(problem.at(here.clone())))
        .ok()?;
    let projected = operation
        .project(reader.declare.secret_markers(), |place, name| api.constants.sets(place, name));
    let offered = projected.and_then(|mut projection| {
        let schema =
            projection.offer(tool, Some(&api.constants.fixed), at, &mut reader.problems)?;
        Ok((projection, schema))
    });
    let (projection, schema) = match offered {
        Ok(offered) => offered,
        Err(why) => {
            let message = format!("operation `{wanted}` cannot be used: {why}");
            reader.fault(
                here,
                message,
                "write the tool by hand with `method` and `path`, or leave it out",
            );
            return None;
        }
    };
    doubts::on_servers(&operation, &api.base_url, here, reader);
    doubts::on_selection(tool, &operation, at, reader);
    doubts::on_redaction(tool, &operation, at, reader);
    let blueprint = projection.blueprint();
    let planned = Planned {
        schema,
        declarations: projection.declarations(),
        has_json_body: matches!(blueprint.body.format, Format::Json | Format::JsonObject),
        parameters: projection.parameters,
        description: Some(operation.description()),
        inferred: operation.annotations(),
        ..Planned::empty()
    };
    Some((planned, blueprint))
}

fn action(
    tool: &ToolEntry,
    entry: &HttpEntry,
    api: &DescribedApi,
    mut blueprint: Blueprint,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Http {
    allow_slashes(&mut blueprint, &entry.slashes, Slashes::Kept, at.join("/http/slashes"), reader);
    allow_slashes(
        &mut blueprint,
        &entry.encoded_slashes,
        Slashes::Encoded,
        at.join("/http/encoded_slashes"),
        reader,
    );
    for (index, name) in tool.reply.headers.iter().enumerate() {
        header_name(name, at.join("/reply/headers").child(index), reader);
    }
    doubts::on_read_only(tool, &blueprint.method, at, reader);
    Http {
        api: api.api.clone(),
        writes: !tool.annotations.read_only.unwrap_or(blueprint.reads())
            && blueprint.method != Method::GET,
        blueprint,
        shown_headers: tool.reply.headers.clone(),
    }
}

fn allow_slashes(
    blueprint: &mut Blueprint,
    names: &[String],
    how: Slashes,
    at: Location,
    reader: &mut Reader<'_, '_>,
) {
    let key = if how == Slashes::Kept { "slashes" } else { "encoded_slashes" };
    for (index, name) in names.iter().enumerate() {
        match blueprint
            .slots
            .iter_mut()
            .find(|slot| slot.place == Place::Path && slot.name == *name)
        {
            Some(slot) if slot.slashes == Slashes::Refused || slot.slashes == how => {
                slot.slashes = how
            }
            Some(_) => reader.fault(
                at.child(index),
                format!("`{name}` is under both `slashes` and `encoded_slashes`"),
                "keep one of the two",
            ),
            None => reader.problems.push(
                Diagnostic::new(format!("`{key}` names `{name}`, which is not in the path"))
                    .at(at.child(index))
                    .suggest(name, blueprint.path.placeholders())
                    .help("list path parameters, as the API spells them"),
            ),
        }
    }
}
