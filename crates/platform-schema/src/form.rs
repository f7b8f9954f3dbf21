//! The form of a question: the flat part of JSON Schema that clients can show.

use serde_json::{Map, Value, json};

use crate::{Checked, explain};

const FORMATS: [&str; 4] = ["email", "uri", "date", "date-time"];

/// A flat form that a person fills in, and the schema that their answer is held to.
pub struct Form {
    /// What the client gets.
    pub shown: Value,
    /// What an answer must meet. It may say more, such as a `pattern`.
    enforced: Checked,
}

impl Form {
    /// The error names what a client could not show.
    pub fn of(enforced: Checked) -> Result<Self, String> {
        let schema = &enforced.schema;
        let is_plain = schema["additionalProperties"] == false
            && ["oneOf", "anyOf", "allOf"].iter().all(|keyword| schema.get(keyword).is_none());
        if !is_plain {
            return Err("its type".to_owned());
        }
        let mut fields = Map::new();
        for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
            fields.insert(name.clone(), field(schema).ok_or(format!("its field `{name}`"))?);
        }
        let mut shown = json!({ "type": "object", "properties": fields });
        copy(&["required"], schema, &mut shown);
        Ok(Self { shown, enforced })
    }

    /// What is wrong with the content of an answer, from which it first drops what was not asked for.
    pub fn problems(&self, content: &mut Value) -> Option<String> {
        if let Value::Object(members) = content {
            members.retain(|name, _| self.shown["properties"].get(name).is_some());
        }
        explain::problems(&self.enforced.validator, &self.enforced.schema, content)
            .map(|found| found.words)
    }
}

fn field(outer: &Value) -> Option<Value> {
    // An optional field is one that is not required. A form has no null.
    let schema = match outer["anyOf"].as_array().map(Vec::as_slice) {
        Some([only, null]) if null["type"] == "null" => only,
        _ => outer,
    };
    let mut field = match (choices(schema, "oneOf"), schema["type"].as_str()) {
        (Some(choice), _) => choice,
        (None, Some("array")) => {
            json!({ "type": "array", "items": choices(&schema["items"], "anyOf")? })
        }
        (None, Some(kind @ ("string" | "number" | "integer" | "boolean"))) => {
            json!({ "type": kind })
        }
        _ => return None,
    };
    let bounds = ["minLength", "maxLength", "minimum", "maximum", "minItems", "maxItems"];
    copy(&bounds, schema, &mut field);
    if FORMATS.iter().any(|format| schema["format"] == *format) {
        copy(&["format"], schema, &mut field);
    }
    for source in [schema, outer] {
        copy(&["title", "description", "default"], source, &mut field);
    }
    Some(field)
}

/// A schema of texts to choose from. If any has a title or a description, they go under `titled`.
fn choices(schema: &Value, titled: &str) -> Option<Value> {
    if let Some(values) = schema["enum"].as_array() {
        let are_texts = values.iter().all(Value::is_string);
        return are_texts.then(|| json!({ "type": "string", "enum": values }));
    }
    let mut choices = Vec::new();
    for branch in schema["oneOf"].as_array()? {
        let title = branch["title"].as_str().or(branch["description"].as_str());
        for value in
            branch["enum"].as_array().map_or(std::slice::from_ref(&branch["const"]), Vec::as_slice)
        {
            let value = value.as_str()?;
            choices.push(json!({ "const": value, "title": title.unwrap_or(value) }));
        }
    }
    Some(json!({ "type": "string", titled: choices }))
}

fn copy(keywords: &[&str], from: &Value, to: &mut Value) {
    for keyword in keywords {
        if !from[keyword].is_null() {
            to[keyword] = from[keyword].clone();
        }
    }
}
