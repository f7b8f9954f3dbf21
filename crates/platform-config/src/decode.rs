//! From what is written to a module's options: variables, and then the type's schema.

use std::path::Path;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Findings, HostStartupError, Section,
    diagnostics::{Decoder, Location, without_shell_variables},
    variables::{Variables, is_only_a_variable},
};

/// The one member of the table that a date without quotes is read as. It is taken as its text.
const TOML_DATE: &str = "$__toml_private_datetime";
/// In a value whose schema has this keyword, no variable is expanded.
const VERBATIM: &str = "x-verbatim";

/// What fills in the variables of one file.
pub(crate) struct Filling<'a> {
    pub(crate) variables: &'a Variables,
    pub(crate) dir: &'a Path,
    pub(crate) findings: &'a mut Findings,
}

impl Filling<'_> {
    pub(crate) fn section<T: DeserializeOwned + JsonSchema>(
        mut self,
        written: Option<Value>,
        location: Location,
    ) -> Option<Section<T>> {
        let decoder = Decoder::<T>::closed();
        let is_written = written.is_some();
        let empty = if decoder.schema()["type"] == "array" { json!([]) } else { json!({}) };
        let value = self.filled(&written.unwrap_or(empty), &decoder, &location);
        let mut problems = Vec::new();
        let options = decoder.decode(value, &location, &mut problems);
        let faults_before = self.findings.fault_count();
        for problem in problems {
            self.findings.fault(HostStartupError::invalid_configuration(problem));
        }
        let is_whole = self.findings.fault_count() == faults_before;
        Some(Section {
            options: options?,
            location,
            dir: self.dir.to_owned(),
            is_whole,
            is_written,
        })
    }

    /// With its variables expanded. One that stands alone may be a number or a boolean.
    fn filled<T: DeserializeOwned + JsonSchema>(
        &mut self,
        written: &Value,
        decoder: &Decoder<T>,
        at: &Location,
    ) -> Value {
        let mut value = written.clone();
        self.expand_all(&mut value, decoder.schema(), at);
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

    pub(crate) fn expand_all(&mut self, value: &mut Value, schema: &Value, at: &Location) {
        let is_verbatim = schema[VERBATIM] == true;
        match value {
            Value::String(text) if !is_verbatim => self.expand(text, at),
            Value::Array(items) => {
                let schema = if is_verbatim { schema } else { &schema["items"] };
                for (index, item) in items.iter_mut().enumerate() {
                    self.expand_all(item, schema, &at.child(index));
                }
            }
            Value::Object(members) if members.contains_key(TOML_DATE) => {
                *value = members[TOML_DATE].take()
            }
            // The model reads `instructions`, so nothing from the environment may enter them.
            Value::Object(members) => {
                for (key, member) in members.iter_mut().filter(|(key, _)| *key != "instructions") {
                    let schema = if is_verbatim { schema } else { &schema["properties"][key] };
                    self.expand_all(member, schema, &at.child(key));
                }
            }
            _ => {}
        }
    }

    fn expand(&mut self, text: &mut String, at: &Location) {
        let written = match without_shell_variables(text, at) {
            Ok(written) => written,
            Err(problem) => {
                let fault = HostStartupError::custom("unexpanded_variable", None, problem);
                return self.findings.unexpandable(fault, at);
            }
        };
        let expansion = self.variables.expand(&written, self.dir, at, |_, value| value.to_owned());
        if let Some(expanded) =
            self.findings.expanded(expansion, at, HostStartupError::invalid_configuration)
        {
            *text = expanded;
        }
    }
}
