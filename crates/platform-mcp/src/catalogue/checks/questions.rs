//! The checks on what a tool may ask its user.

use std::collections::BTreeMap;

use platform_hosting::{
    HostStartupError, Prepare, ValueShape,
    diagnostics::{Diagnostic, Location},
};
use platform_schema::{Checked, form::Form};
use serde_json::Value;

use crate::{
    name::is_spelt_with,
    sdk_model::is_form,
    tool::{CONFIRMATION, called},
};

const USE_PLAIN_FIELDS: &str =
    "use a struct of texts, numbers, booleans, enums without data, and lists of such enums";

/// Leaves out those that are faulty.
pub(super) fn check(
    label: &str,
    questions: Vec<(&'static str, Value)>,
    at: &Location,
    prepare: &mut Prepare<'_>,
) -> BTreeMap<&'static str, Form> {
    let mut forms = BTreeMap::new();
    for (key, schema) in questions {
        let mut secrets = Vec::new();
        let checked = Checked::input(schema, prepare.secret_markers(), &mut secrets);
        let mut paths = Vec::from_iter(secrets.iter().map(|one| format!("{key}.{}", one.path())));
        if prepare.secret_markers().is_secret(key, ValueShape::Text) {
            paths.push(key.to_owned());
        }
        for path in paths {
            let problem = format!("{} could ask its user for a secret, in `{path}`", called(label));
            let help = "a client's form must never take a secret: get it on the server, or rename it if it is none";
            let diagnostic = Diagnostic::new(problem).at(at.clone()).help(help);
            prepare.fault(HostStartupError::sensitive_tool_parameter(label, &path, diagnostic));
        }

        let mut refuse = |problem: String, help: &str| {
            let message = format!("{} cannot ask the question `{key}`: {problem}", called(label));
            let diagnostic = Diagnostic::new(message).at(at.clone()).help(help);
            prepare.fault(HostStartupError::custom("invalid_question", Some(label), diagnostic));
        };
        if !is_spelt_with(key, b"_-", 64) || key == CONFIRMATION || forms.contains_key(key) {
            refuse(
                "its key is taken, or is not a name".to_owned(),
                "give each question a key of its own, of up to 64 letters, digits, `_` and `-`, other than `confirmation`",
            );
        }
        match checked.map_err(|_| "its type".to_owned()).and_then(Form::of) {
            Ok(form) if !is_form(&form.shown) => {
                refuse("a form cannot show a bound or a default of it".to_owned(), USE_PLAIN_FIELDS)
            }
            Ok(form) => drop(forms.insert(key, form)),
            Err(what) => refuse(format!("a form cannot show {what}"), USE_PLAIN_FIELDS),
        }
    }
    forms
}
