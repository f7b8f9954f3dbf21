//! Shaping that is well-formed, and does not do what its author meant.

use platform_hosting::{
    Finding, ValueShape,
    diagnostics::{Diagnostic, Location},
};
use platform_mcp::schema::admits;
use serde_json::{Value, json};

use super::{declared::Declared, narrowing};
use crate::{
    action::Planned,
    format::ToolEntry,
    parameters::{Parameter, Place, Supply, unspelt},
    reader::Reader,
    template::{as_text, constant},
};

pub(super) fn check(
    entry: &ToolEntry,
    planned: &Planned,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) {
    for parameter in &planned.parameters {
        let declared = Declared {
            parameter,
            all: &planned.declarations,
            in_json: planned.has_json_body
                && parameter.place.is_none_or(|place| place == Place::Body),
        };
        match &parameter.supply {
            Supply::Caller { shown, .. } => {
                for (written, keywords) in
                    entry.narrow.iter().filter(|(name, _)| parameter.answers_to(name))
                {
                    narrowing::check(
                        &declared,
                        &keywords.clone().into(),
                        &at.child("narrow").child(written),
                        reader,
                    );
                }
                if let Some(written) = entry.rename.keys().find(|name| parameter.answers_to(name)) {
                    warn_of_renamed_secret(
                        parameter,
                        shown,
                        &entry.name,
                        at.child("rename").child(written).key(),
                        reader,
                    );
                }
            }
            Supply::Fixed(value) => {
                let written = entry.fixed.keys().find(|name| parameter.answers_to(name));
                check_fixed(
                    &declared,
                    value,
                    written.map_or(at.child("name"), |name| at.child("fixed").child(name)),
                    reader,
                );
            }
            Supply::Nobody => {
                if let Some(index) = entry.omit.iter().position(|name| {
                    parameter.answers_to(name)
                        && parameter.needed
                        && parameter.place != Some(Place::Path)
                }) {
                    let advice = Diagnostic::new(format!(
                        "`{}` is never sent, though it is declared to be required",
                        parameter.name
                    ))
                    .at(at.child("omit").child(index))
                    .help("if that is right, give it a value under `fixed` instead");
                    reader.report(Finding::advice("omitted_required", advice));
                }
            }
        }
    }
}

fn check_fixed(
    declared: &Declared<'_>,
    templates: &Value,
    at: Location,
    reader: &mut Reader<'_, '_>,
) {
    let parameter = declared.parameter;
    let Some(value) = constant(templates).filter(|value| !value.is_null()) else { return };
    let mut forms = vec![if parameter.is_spelt() { unspelt(value.clone()) } else { value.clone() }];
    // Outside JSON these all look the same to the API.
    if !declared.in_json {
        forms.extend([as_text(&value).into(), unspelt(value.clone())]);
        forms.extend(forms.clone().into_iter().map(|form| json!([form])));
        let items = Vec::from_iter(as_text(&value).split([',', '|', ' ']).map(Value::from));
        forms.extend([items.clone().into(), items.into_iter().map(unspelt).collect()]);
    }
    let holder = declared.holder(&true.into());
    if forms.iter().all(|form| admits(&holder, &json!({ "value": form })) == Some(false)) {
        // The value is not quoted, since it may be a secret.
        let warning = Diagnostic::new(format!(
            "the schema of `{}` refuses the value that is fixed for it",
            parameter.name
        ))
        .at(at)
        .help("check the value's spelling, its type and its bounds");
        reader.report(Finding::warning("unusable_fixed", warning));
    }
}

fn warn_of_renamed_secret(
    parameter: &Parameter,
    shown: &str,
    tool: &str,
    at: Location,
    reader: &mut Reader<'_, '_>,
) {
    let name = &parameter.name;
    let shape =
        if parameter.schema["type"] == "boolean" { ValueShape::Boolean } else { ValueShape::Text };
    if reader.declare.secret_markers().is_secret(name, shape) {
        let warning = Diagnostic::new(format!(
            "tool `{tool}` offers the secret-shaped `{name}` as `{shown}`"
        ))
        .at(at)
        .help("if it is a secret, use `omit` or `fixed` instead");
        reader.declare.report(
            Finding::warning("renamed_secret", warning).with_tool(tool).with_parameter(name),
        );
    }
}
