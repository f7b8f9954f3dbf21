//! The values that one caller may send for a parameter, of those that its schema and their grants list.

use std::{collections::HashSet, sync::Arc};

use platform_hosting::Principal;
use platform_schema::{coerce::coerce, explain};
use serde_json::{Map, Value};

use super::{Gate, Undecided, View, gate::is_held, rules::Viewer};
use crate::catalogue::Entry;

/// A permission provider is asked about each value, up to this many.
const MAX_ASKED: usize = 101;
/// Another argument is validated beside each value, so a longer one is taken as not yet chosen.
const MAX_CHOSEN_BYTES: usize = 1024;

impl Gate {
    /// `None` if the caller's list lacks `entry`.
    pub(crate) async fn complete(
        &self,
        entry: &Arc<Entry>,
        Typed { parameter, start, mut chosen }: Typed,
        caller: &Principal,
    ) -> Result<Option<Vec<String>>, Undecided> {
        let decision = self.ask(caller, entry, None).await?;
        if !is_held(&decision)
            || matches!(Viewer::new(&self.rules, caller).view(entry, &decision), View::Hidden)
        {
            return Ok(None);
        }
        let parameters = &entry.definition.input_schema()["properties"];
        let mut values = Vec::new();
        if let Some(schema) = parameters.get(&parameter) {
            listed_in(schema, &mut values);
            values.extend(self.rules.listed_for(caller, &decision, &parameter));
        }
        let start = start.to_lowercase();
        let mut seen = HashSet::new();
        values.retain(|value| {
            let text = as_text(value);
            !value.is_null() && text.to_lowercase().starts_with(&start) && seen.insert(text)
        });
        // A client sends an argument that is not filled in yet as empty text.
        let is_chosen = |text: &str| (1..=MAX_CHOSEN_BYTES).contains(&text.len());
        chosen.retain(|name, value| {
            parameters.get(name).is_some() && value.as_str().is_some_and(is_chosen)
        });

        let sendable = {
            let (rules, caller, parameter) =
                (self.rules.clone(), caller.clone(), parameter.clone());
            move |entry: &Entry, known: &mut Value| {
                coerce(entry.definition.input_schema(), known, entry.coercion.unwrap_or_default());
                let is_sendable = |value: &&Value| {
                    known[&parameter] = (*value).clone();
                    explain::admits_member(&entry.input, known, &parameter)
                        && rules.leaves_room_for(entry, &caller, &decision, known)
                };
                Vec::from_iter(values.iter().filter(is_sendable).cloned())
            }
        };
        let checked = self.check_arguments(sendable, entry, caller, chosen.into()).await;
        let (mut known, mut values) = checked.map_err(|_| Undecided)?;
        if self.has_providers {
            for value in std::mem::take(&mut values).into_iter().take(MAX_ASKED) {
                known[&parameter] = value.clone();
                // A provider is promised valid arguments, so it cannot be asked about a part of them.
                let Ok(whole) = self.validate_arguments(entry, caller, known.clone()).await else {
                    continue;
                };
                if is_held(&self.ask(caller, entry, Some(&whole)).await?) {
                    values.push(value);
                }
            }
        }
        Ok(Some(values.iter().map(as_text).collect()))
    }
}

fn listed_in(schema: &Value, values: &mut Vec<Value>) {
    values.extend(schema.get("const").cloned());
    for keyword in ["enum", "examples"] {
        values.extend(schema[keyword].as_array().into_iter().flatten().cloned());
    }
    if schema["type"] == "boolean" {
        values.extend([true, false].map(Value::from));
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        for branch in schema[keyword].as_array().into_iter().flatten() {
            listed_in(branch, values);
        }
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// An argument that somebody has begun to type.
pub(crate) struct Typed {
    pub(crate) parameter: String,
    pub(crate) start: String,
    /// The arguments that they have already chosen, as text.
    pub(crate) chosen: Map<String, Value>,
}
