//! From what is written to a module's options: variables, and then the type's schema.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Config, Section, variables::is_only_a_variable};
use crate::{
    HostStartupError,
    diagnostics::{Decoder, Location, without_shell_variables},
    startup::findings::Findings,
};

/// The one member of the table that a date without quotes is read as. It is taken as its text.
const TOML_DATE: &str = "$__toml_private_datetime";

impl Config {
    /// With no name, the whole file.
    pub(crate) fn decode<T: DeserializeOwned + JsonSchema>(
        &self,
        name: Option<&str>,
        findings: &mut Findings,
    ) -> Option<Section<T>> {
        let decoder = Decoder::<T>::closed();
        let (location, written) = match name {
            Some(name) => (self.source.root().child(name), self.sections.get(name).cloned()),
            None => (self.source.root(), Some(Value::Object(self.sections.clone()))),
        };
        let is_written = written.is_some();
        let value = self.filled(&written.unwrap_or(json!({})), &decoder, &location, findings);

        let mut problems = Vec::new();
        let options = decoder.decode(value, &location, &mut problems);
        let faults_before = findings.faults.len();
        for problem in problems {
            findings.fault(HostStartupError::invalid_configuration(problem));
        }
        let is_whole = findings.faults.len() == faults_before;
        Some(Section { options: options?, location, dir: self.dir.clone(), is_whole, is_written })
    }

    /// With its variables expanded. One that stands alone may be a number or a boolean.
    fn filled<T: DeserializeOwned + JsonSchema>(
        &self,
        written: &Value,
        decoder: &Decoder<T>,
        at: &Location,
        findings: &mut Findings,
    ) -> Value {
        let mut value = written.clone();
        self.expand_all(&mut value, at, findings);
        for pointer in decoder.mistyped(&value) {
            if written.pointer(&pointer).and_then(Value::as_str).is_some_and(is_only_a_variable)
                && let Some(filled) = value.pointer_mut(&pointer)
                && let Some(Ok(spelt @ (Value::Number(_) | Value::Bool(_)))) =
                    filled.as_str().map(str::parse)
            {
                *filled = spelt;
            }
        }
        value
    }

    fn expand_all(&self, value: &mut Value, at: &Location, findings: &mut Findings) {
        match value {
            Value::String(text) if !is_in_a_rule(&at.path()) => {
                let written = match without_shell_variables(text, at) {
                    Ok(written) => written,
                    Err(problem) => {
                        return findings.unexpandable(
                            HostStartupError::custom("unexpanded_variable", None, problem),
                            at,
                        );
                    }
                };
                let expansion =
                    self.variables.expand(&written, &self.dir, at, |_, value| value.to_owned());
                if let Some(expanded) =
                    findings.expanded(expansion, at, HostStartupError::invalid_configuration)
                {
                    *text = expanded;
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.expand_all(item, &at.child(index), findings);
                }
            }
            Value::Object(members) if members.contains_key(TOML_DATE) => {
                *value = members[TOML_DATE].take()
            }
            // The model reads `instructions`, so nothing from the environment may enter them.
            Value::Object(members) => {
                for (key, member) in members.iter_mut().filter(|(key, _)| *key != "instructions") {
                    self.expand_all(member, &at.child(key), findings);
                }
            }
            _ => {}
        }
    }
}

/// What a reviewer reads in a rule is what holds, so no variable is expanded there.
fn is_in_a_rule(path: &str) -> bool {
    path.starts_with("permissions.never")
        || path.starts_with("permissions.grants")
            && (path.contains(".where") || is_about_approval(path))
}

fn is_about_approval(path: &str) -> bool {
    path.ends_with(".approved_by") || path.ends_with(".confirm")
}
