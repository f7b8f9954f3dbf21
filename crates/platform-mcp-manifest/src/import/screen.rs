//! Finds what an operation must omit to pass the startup checks, by running them.

use platform_hosting::{SecretMarkers, diagnostics::Location};
use platform_mcp::schema::secret_parameters;
use serde_json::Value;

use crate::{
    format::ToolEntry,
    openapi::{Document, Operation},
    parameters,
};

/// The `omit` list of the operation's tool, or why it can have none.
pub(super) fn omissions(
    document: &Document,
    operation: &Operation<'_>,
    markers: &SecretMarkers,
) -> Result<Vec<String>, String> {
    let mut entry = ToolEntry::default();
    loop {
        let (mut projection, mut problems) = (operation.project(|_, _| false)?, Vec::new());
        parameters::shape(
            &mut projection.parameters,
            &entry,
            None,
            &Location::caller(),
            &mut problems,
        );
        if let Some(problem) = problems.first() {
            return Err(format!(
                "a secret-shaped parameter cannot be left out: {}",
                problem.message()
            ));
        }
        let schema = projection.input_schema(document, &parameters::omitted_anywhere(&entry))?;
        let secrets = secret_parameters(&schema, markers)
            .map_err(|flaw| format!("its schema is not valid: {flaw}"))?;
        if secrets.is_empty() {
            return Ok(entry.omit);
        }
        let before = entry.omit.len();
        for secret in &secrets {
            let names: Vec<&str> = secret.names().collect();
            let omitted = match names[..] {
                _ if demands(&schema, &schema, &names, 0) => {
                    return Err(format!("it needs a secret from the caller: `{}`", secret.path()));
                }
                [shown] => projection
                    .parameters
                    .iter()
                    .find(|parameter| parameter.shown() == Some(shown))
                    .map(|parameter| {
                        let alone = projection
                            .parameters
                            .iter()
                            .filter(|other| other.name == parameter.name)
                            .count()
                            == 1;
                        if alone { parameter.name.clone() } else { parameter.key() }
                    }),
                _ => names.last().map(|name| format!("**/{name}")),
            };
            entry.omit.extend(omitted.filter(|name| !entry.omit.contains(name)));
        }
        if entry.omit.len() == before {
            return Err(format!(
                "it could ask for a secret that cannot be left out: `{}`",
                secrets[0].path()
            ));
        }
    }
}

/// Whether every valid value of `schema` has the member that `names` lead to.
fn demands(root: &Value, schema: &Value, names: &[&str], hops: usize) -> bool {
    let Some((name, rest)) = names.split_first() else { return true };
    let inner =
        |schema: &Value| hops < 6 && schema.is_object() && demands(root, schema, names, hops + 1);
    let required = schema["required"]
        .as_array()
        .is_some_and(|required| required.iter().any(|own| own == name));
    let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(&reference[1..]));
    required && demands(root, &schema["properties"][name], rest, 0)
        || referred
            .into_iter()
            .chain(schema.get("items"))
            .chain(schema["allOf"].as_array().into_iter().flatten())
            .any(inner)
        || schema["anyOf"].as_array().is_some_and(|branches| branches.iter().all(inner))
}
