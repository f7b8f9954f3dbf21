//! Turns one call's arguments into the values that the API or command gets.

use std::collections::HashMap;

use platform_hosting::Principal;
use platform_mcp::{ToolError, schema::Evasions};
use serde_json::{Map, Value};

use super::{Parameter, Supply, schema, unspelt};
use crate::template::Template;

pub(crate) struct Binding {
    /// From the name that the model sees to the parameter's key.
    keys: HashMap<String, String>,
    /// Names that a schema with an open root would let through.
    withheld: Vec<String>,
    omitted_anywhere: Vec<String>,
    defaults: Vec<Fallback>,
    /// The narrowed parameters that have no default, by the names that the model sees.
    needed: Vec<String>,
    /// Likewise by name.
    restrictions: Vec<(String, Evasions)>,
    /// With whether the parameter is a number or a boolean, which a variable can only spell.
    fixed: Vec<(String, Value, bool)>,
}

struct Fallback {
    key: String,
    shown: String,
    value: Value,
    /// Then sending nothing must not get round the narrowing.
    is_narrowed: bool,
}

impl Fallback {
    fn stands_in_for(&self, given: Option<&Value>) -> bool {
        given.is_none_or(|value| self.is_narrowed && is_nothing(value))
    }
}

/// Such a value is left out of a request or a command line.
fn is_nothing(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

impl Binding {
    pub(crate) fn new(parameters: &[Parameter], omitted_anywhere: Vec<String>) -> Self {
        let mut binding = Self {
            keys: HashMap::new(),
            withheld: vec![],
            omitted_anywhere,
            defaults: vec![],
            needed: vec![],
            restrictions: vec![],
            fixed: vec![],
        };
        for parameter in parameters {
            binding.withheld.push(parameter.name.clone());
            match &parameter.supply {
                Supply::Caller { shown, narrow } => {
                    binding.keys.insert(shown.clone(), parameter.key());
                    binding.needed.extend(parameter.must_be_given().then(|| shown.clone()));
                    for keywords in narrow {
                        binding.restrictions.push((
                            shown.clone(),
                            Evasions::of_narrowing(&keywords.clone().into()),
                        ));
                    }
                    // An API applies its own defaults, unless `narrow` gives another.
                    let mut written = if !parameter.has_default_there {
                        parameter.schema.clone()
                    } else {
                        Value::Null
                    };
                    narrow.iter().for_each(|keywords| schema::narrow(&mut written, keywords));
                    if !written["default"].is_null() {
                        binding.defaults.push(Fallback {
                            key: parameter.key(),
                            shown: shown.clone(),
                            value: written["default"].take(),
                            is_narrowed: !narrow.is_empty(),
                        });
                    }
                }
                Supply::Fixed(value) => {
                    binding.fixed.push((parameter.key(), value.clone(), parameter.is_spelt()));
                }
                Supply::Nobody => {}
            }
        }
        binding
    }

    /// For a program, to which any text may be a path: a pattern in its schema then confines it.
    pub(crate) fn confine_paths(&mut self, parameters: &[Parameter]) {
        for parameter in parameters {
            if let Some(shown) = parameter.shown() {
                self.restrictions.push((shown.to_owned(), Evasions::of_paths(&parameter.schema)));
            }
        }
    }

    fn check_narrowed(&self, arguments: &Map<String, Value>) -> Result<(), ToolError> {
        let given = |name: &String| arguments.get(name).filter(|value| !is_nothing(value));
        if let Some(name) = self.needed.iter().find(|name| given(name).is_none()) {
            return Err(ToolError::invalid_arguments(format!(
                "`{name}` must not be null or empty"
            )));
        }
        self.check_restrictions(arguments)
    }

    fn check_restrictions(&self, arguments: &Map<String, Value>) -> Result<(), ToolError> {
        let given = |name: &String| arguments.get(name).filter(|value| !is_nothing(value));
        for (name, evasions) in &self.restrictions {
            if let Some(evasion) = given(name).and_then(|value| evasions.taken_by(value)) {
                return Err(ToolError::invalid_arguments(format!("`{name}` {}", evasion.rule())));
            }
        }
        Ok(())
    }

    /// The values by parameter key.
    pub(crate) fn bind(
        &self,
        arguments: Map<String, Value>,
        caller: &Principal,
    ) -> Result<Map<String, Value>, ToolError> {
        self.check_narrowed(&arguments)?;
        let refused = |name: &str| ToolError::invalid_arguments(format!("`{name}` is not allowed"));
        let mut values = Map::new();
        for (name, value) in arguments {
            if let Some(omitted) = self.omitted_in(&value) {
                return Err(refused(omitted));
            }
            // Case is ignored because many servers ignore it when they read a body.
            let mut withheld = self.withheld.iter().chain(&self.omitted_anywhere);
            match (
                self.keys.get(&name),
                withheld.find(|withheld| withheld.eq_ignore_ascii_case(&name)),
            ) {
                (Some(key), _) => values.insert(key.clone(), value),
                (None, None) => values.insert(name, value),
                (None, Some(withheld)) => return Err(refused(withheld)),
            };
        }
        self.add_own(&mut values, caller);
        Ok(values)
    }

    /// What a completion is sent: the key of the parameter that is `shown` so, and the values that are
    /// chosen or fixed.
    pub(crate) fn bind_in_part(
        &self,
        shown: &str,
        chosen: Map<String, Value>,
        caller: &Principal,
    ) -> Option<(String, Map<String, Value>)> {
        self.check_restrictions(&chosen).ok()?;
        let mut values = Map::new();
        for (name, value) in chosen {
            values.insert(self.keys.get(&name)?.clone(), value);
        }
        self.add_own(&mut values, caller);
        Some((self.keys.get(shown)?.clone(), values))
    }

    fn add_own(&self, values: &mut Map<String, Value>, caller: &Principal) {
        for default in &self.defaults {
            if default.stands_in_for(values.get(&default.key)) {
                values.insert(default.key.clone(), default.value.clone());
            }
        }
        for (key, value, typed) in &self.fixed {
            let value = for_caller(value, caller);
            values.insert(key.clone(), if *typed { unspelt(value) } else { value });
        }
    }

    /// Those that a call is sent with, by the names that the model sees.
    pub(crate) fn defaults_for(&self, arguments: &Map<String, Value>) -> Map<String, Value> {
        let used = self
            .defaults
            .iter()
            .filter(|default| default.stands_in_for(arguments.get(&default.shown)));
        used.map(|default| (default.shown.clone(), default.value.clone())).collect()
    }

    fn omitted_in(&self, value: &Value) -> Option<&str> {
        match value {
            _ if self.omitted_anywhere.is_empty() => None,
            Value::Array(items) => items.iter().find_map(|item| self.omitted_in(item)),
            Value::Object(members) => members.iter().find_map(|(key, member)| {
                let here = self.omitted_anywhere.iter().find(|name| name.eq_ignore_ascii_case(key));
                here.map(String::as_str).or_else(|| self.omitted_in(member))
            }),
            _ => None,
        }
    }
}

fn for_caller(fixed: &Value, caller: &Principal) -> Value {
    match fixed {
        Value::String(text) => Template::parse(text).unwrap_or_default().for_caller(caller).into(),
        Value::Array(items) => items.iter().map(|item| for_caller(item, caller)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.clone(), for_caller(member, caller))).collect()
        }
        other => other.clone(),
    }
}
