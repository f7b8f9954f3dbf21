//! The values that one caller may send for a parameter, of those that its schema and their grants list, or that are suggested.

use std::{collections::HashSet, sync::Arc};

use platform_hosting::Principal;
use platform_permissions::Decision;
use platform_schema::{coerce::coerce, explain};
use serde_json::{Map, Value};

use super::{Gate, Undecided, View, gate::is_held, rules::Viewer};
use crate::{Typed, catalogue::Entry};

/// A permission provider is asked about each value, up to this many.
const MAX_ASKED: usize = 101;
/// Another argument is validated beside each value, so a longer one is taken as not yet chosen.
const MAX_CHOSEN_BYTES: usize = 1024;

impl Gate {
    /// `None` if the caller's list lacks `entry`. `suggest` is asked only about arguments that they may send.
    pub(crate) async fn complete<F: Future<Output = Vec<String>>>(
        &self,
        entry: &Arc<Entry>,
        Typed { parameter, start, mut chosen }: Typed,
        caller: &Principal,
        suggest: impl FnOnce(Typed) -> F,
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
        let lower = start.to_lowercase();
        let mut seen = HashSet::new();
        values.retain(|value| {
            let text = as_text(value);
            !value.is_null() && text.to_lowercase().starts_with(&lower) && seen.insert(text)
        });
        // A client sends an argument that is not filled in yet as empty text.
        let is_chosen = |text: &str| (1..=MAX_CHOSEN_BYTES).contains(&text.len());
        chosen.retain(|name, value| {
            parameters.get(name).is_some() && value.as_str().is_some_and(is_chosen)
        });

        chosen.shift_remove(&parameter);
        if entry.completer.is_some()
            && parameters.get(&parameter).is_some()
            && self.may_suggest(entry, caller, &decision, &parameter, &chosen).await?
        {
            let typed = Typed { parameter: parameter.clone(), start, chosen: chosen.clone() };
            let suggested = suggest(typed).await.into_iter();
            values.extend(suggested.filter(|text| seen.insert(text.clone())).map(Value::from));
        }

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

    /// Whether each of these is valid, and some call with them could pass the rules. Every other argument
    /// that a rule names must be among them, or the suggestions could come from behind that rule.
    async fn may_suggest(
        &self,
        entry: &Arc<Entry>,
        caller: &Principal,
        decision: &Decision,
        parameter: &str,
        chosen: &Map<String, Value>,
    ) -> Result<bool, Undecided> {
        let parameter = parameter.to_owned();
        let (rules, own, decision) = (self.rules.clone(), caller.clone(), decision.clone());
        let check = move |entry: &Entry, known: &mut Value| {
            coerce(entry.definition.input_schema(), known, entry.coercion.unwrap_or_default());
            let mut names = known.as_object().into_iter().flat_map(Map::keys);
            names.all(|name| explain::admits_member(&entry.input, known, name))
                && rules.leaves_room_for(entry, &own, &decision, known)
                && rules.need_no_more(entry, &own, &decision, known, &parameter)
        };
        let checked = self.check_arguments(check, entry, caller, chosen.clone().into()).await;
        Ok(checked.map_err(|_| Undecided)?.1)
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
