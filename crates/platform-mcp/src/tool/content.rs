use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value, json};

const MEMBERS: [&str; 12] = [
    "type",
    "text",
    "data",
    "mimeType",
    "resource",
    "uri",
    "blob",
    "name",
    "title",
    "description",
    "size",
    "annotations",
];

/// One part of a result. It serialises as MCP's content block.
#[derive(Clone, Debug, PartialEq)]
pub struct Content(pub(crate) Block);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Block {
    Text(String),
    Other(Value),
}

impl Content {
    /// The URI of an embedded resource that has none of its own. As a resource's content, it gets the one that was read.
    pub const OWN_URI: &str = "platform:reply";

    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(Block::Text(text.into()))
    }

    /// An image, such as one of type `image/png`.
    pub fn image(bytes: impl AsRef<[u8]>, media_type: &str) -> Self {
        Self::media("image", bytes.as_ref(), media_type)
    }

    /// Sound, such as one of type `audio/wav`.
    pub fn audio(bytes: impl AsRef<[u8]>, media_type: &str) -> Self {
        Self::media("audio", bytes.as_ref(), media_type)
    }

    /// Bytes of any type. As a resource's content they have the URI that was read.
    pub fn bytes(bytes: impl AsRef<[u8]>, media_type: &str) -> Self {
        Self::binary_resource(Self::OWN_URI, bytes, media_type)
    }

    /// A text resource, embedded whole.
    pub fn text_resource(uri: &str, text: &str, media_type: &str) -> Self {
        Self::resource(json!({ "uri": uri, "mimeType": media_type, "text": text }))
    }

    /// A binary resource, embedded whole.
    pub fn binary_resource(uri: &str, bytes: impl AsRef<[u8]>, media_type: &str) -> Self {
        Self::encoded_resource(uri, &BASE64_STANDARD.encode(bytes), media_type)
    }

    pub(crate) fn encoded_resource(uri: &str, base64: &str, media_type: &str) -> Self {
        Self::resource(json!({ "uri": uri, "mimeType": media_type, "blob": base64 }))
    }

    /// A link to a resource that the client can fetch for itself.
    pub fn resource_link(uri: &str, name: &str) -> Self {
        Self(Block::Other(json!({ "type": "resource_link", "uri": uri, "name": name })))
    }

    /// A part as the protocol writes it. `None` if it is no valid one. Members that the protocol
    /// does not define for a model to read, such as `_meta`, are left out.
    pub fn from_json(block: Value) -> Option<Self> {
        let Value::Object(mut members) = block else { return None };
        members.retain(|key, member| MEMBERS.contains(&key.as_str()) && !member.is_null());
        if let Some(Value::Object(resource)) = members.get_mut("resource") {
            resource.retain(|key, member| MEMBERS.contains(&key.as_str()) && !member.is_null());
        }
        if members.len() == 2
            && members.get("type").is_some_and(|kind| kind == "text")
            && let Some(Value::String(text)) = members.remove("text")
        {
            return Some(Self::text(text));
        }
        crate::sdk_model::as_content_block(members.into()).map(|block| Self(Block::Other(block)))
    }

    /// The text, if this part is text.
    pub fn as_text(&self) -> Option<&str> {
        match &self.0 {
            Block::Text(text) => Some(text),
            Block::Other(block) => block["text"].as_str(),
        }
    }

    pub(crate) fn into_text(self) -> Result<String, Value> {
        match self.0 {
            Block::Text(text) => Ok(text),
            Block::Other(block) => Err(block),
        }
    }

    fn media(kind: &str, bytes: &[u8], media_type: &str) -> Self {
        Self(Block::Other(
            json!({ "type": kind, "data": BASE64_STANDARD.encode(bytes), "mimeType": media_type }),
        ))
    }

    fn resource(resource: Value) -> Self {
        Self(Block::Other(json!({ "type": "resource", "resource": resource })))
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Block::Other(block) => block.serialize(serializer),
            Block::Text(text) => {
                let mut block = serializer.serialize_map(Some(2))?;
                block.serialize_entry("type", "text")?;
                block.serialize_entry("text", text)?;
                block.end()
            }
        }
    }
}
