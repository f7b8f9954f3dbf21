//! The body of a request, from the values of its parameters.

use platform_mcp::ToolError;
use serde_json::{Map, Value, json};

use super::{
    Encoding,
    filled::Filled,
    multipart::{self, Part},
};
use crate::{media::MediaType, template::as_text};

#[derive(Clone)]
pub(crate) struct Body {
    pub(crate) format: Format,
    pub(crate) media_type: String,
    /// Whether it is sent even with nothing in it.
    pub(crate) always: bool,
    /// The fields of an optional body that it cannot do without, once it is sent at all.
    pub(crate) required_if_sent: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    /// An object with one member for each parameter.
    JsonObject,
    Form,
    Multipart,
    /// The one parameter, as JSON.
    Json,
    /// The one parameter, as it is.
    Text,
    /// The one parameter, decoded from base64.
    Bytes,
}

pub(crate) struct Content {
    media_type: String,
    payload: Payload,
}

enum Payload {
    Json(Value),
    Text(String),
    Bytes(Vec<u8>),
    Parts(Vec<Part>),
}

impl Body {
    pub(crate) fn json_object(always: bool) -> Self {
        Self {
            format: Format::JsonObject,
            media_type: "application/json".into(),
            always,
            required_if_sent: Vec::new(),
        }
    }

    pub(super) fn content(&self, fields: &[Filled<'_>]) -> Result<Option<Content>, ToolError> {
        let (chosen_type, fields): (Vec<Filled<'_>>, Vec<Filled<'_>>) =
            fields.iter().partition(|field| field.slot.encoding == Encoding::MediaType);
        let payload = match (self.format, fields.first()) {
            (Format::Json | Format::Text | Format::Bytes, None) => return Ok(None),
            (_, None) if !self.always => return Ok(None),
            (Format::Json, Some(only)) => Payload::Json(only.value.clone()),
            (Format::Text, Some(only)) => Payload::Text(as_text(only.value).into_owned()),
            (Format::Bytes, Some(only)) => Payload::Bytes(only.slot.decoded(only.value)?),
            (Format::JsonObject, _) => {
                let members =
                    fields.iter().map(|field| (field.slot.name.clone(), field.value.clone()));
                Payload::Json(Map::from_iter(members).into())
            }
            (Format::Form, _) => {
                let pairs = fields.iter().flat_map(|field| field.slot.in_query(field.value));
                Payload::Text(Vec::from_iter(pairs).join("&"))
            }
            (Format::Multipart, _) => Payload::Parts(multipart::parts(&fields)?),
        };
        if let Some(chosen) =
            chosen_type.first().filter(|chosen| has_fields(&as_text(chosen.value)))
        {
            return Err(chosen.slot.refusal("must not be that of JSON or of a form"));
        }
        let media_type = chosen_type
            .first()
            .and_then(|chosen| chosen.value.as_str())
            .unwrap_or(&self.media_type);
        Ok(Some(Content { media_type: media_type.to_owned(), payload }))
    }
}

/// Bytes of such a type would reach the API as fields, past `fixed`, `omit` and the schema.
fn has_fields(media_type: &str) -> bool {
    let media_type = MediaType::of(media_type);
    media_type.is_json()
        || media_type.kind() == "multipart"
        || media_type.as_str() == "application/x-www-form-urlencoded"
}

impl Content {
    /// Its `Content-Type` and its bytes.
    pub(crate) fn into_wire(self) -> (String, Vec<u8>) {
        match self.payload {
            Payload::Json(value) => (self.media_type, value.to_string().into()),
            Payload::Text(text) => (self.media_type, text.into()),
            Payload::Bytes(bytes) => (self.media_type, bytes),
            Payload::Parts(parts) => {
                let boundary = uuid::Uuid::new_v4().simple().to_string();
                (
                    format!("{}; boundary={boundary}", self.media_type),
                    multipart::written(&parts, &boundary),
                )
            }
        }
    }

    /// For a person: its media type, and what it holds. Of a file, only the size is given.
    pub(crate) fn describe(self) -> (String, Value) {
        let describe_part = |part: Part| match part.file_name {
            Some(file_name) => {
                json!({ "name": part.name, "file": file_name, "bytes": part.bytes.len() })
            }
            None => json!({ "name": part.name, "text": String::from_utf8_lossy(&part.bytes) }),
        };
        let held = match self.payload {
            Payload::Json(value) => value,
            Payload::Text(text) => text.into(),
            Payload::Bytes(bytes) => json!({ "bytes": bytes.len() }),
            Payload::Parts(parts) => parts.into_iter().map(describe_part).collect(),
        };
        (self.media_type, held)
    }
}
