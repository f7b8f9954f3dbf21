use serde_json::{Map, Value, json};

use crate::{
    PinKind,
    failure::Failure,
    template::{as_text, expand},
};

/// What a tool, a resource or a prompt of ours makes of one of the server's.
#[derive(Clone, Debug)]
#[must_use]
pub struct Forwarded {
    pub(crate) kind: PinKind,
    /// Its name, its URI or its template.
    pub(crate) key: String,
    pub(crate) replaced: Vec<String>,
    /// A parameter, and what has been typed of it.
    pub(crate) typed: Option<(String, String)>,
}

impl Forwarded {
    /// The one that the server's list of this kind has under `key`. A template's variables are a call's arguments.
    pub fn new(kind: PinKind, key: impl Into<String>) -> Self {
        Self { kind, key: key.into(), replaced: Vec::new(), typed: None }
    }

    /// The model is not shown this text of the definition, so a change of it holds no call back.
    /// `pointer` is a JSON pointer, such as `/description`.
    #[doc(hidden)]
    pub fn replacing(mut self, pointer: impl Into<String>) -> Self {
        self.replaced.push(pointer.into());
        self
    }

    /// Asks for the values of a prompt's or a template's `parameter` that go with `start`. The arguments
    /// are those that are chosen, and each part of the result is one value.
    pub fn completing(self, parameter: impl Into<String>, start: impl Into<String>) -> Self {
        Self { typed: Some((parameter.into(), start.into())), ..self }
    }

    /// Which list it is in.
    pub fn kind(&self) -> PinKind {
        self.kind
    }

    /// What the server calls it.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub(crate) fn method(&self) -> &'static str {
        match self.kind {
            _ if self.typed.is_some() => "completion/complete",
            PinKind::Tool => "tools/call",
            PinKind::Resource | PinKind::Template => "resources/read",
            PinKind::Prompt => "prompts/get",
        }
    }

    pub(crate) fn params(&self, arguments: Map<String, Value>) -> Result<Value, Failure> {
        let key = &self.key;
        let texts = || {
            Value::from_iter(arguments.iter().map(|(name, value)| (name.clone(), as_text(value))))
        };
        if let Some((name, value)) = &self.typed {
            let reference = match self.kind {
                PinKind::Prompt => json!({ "type": "ref/prompt", "name": key }),
                _ => json!({ "type": "ref/resource", "uri": key }),
            };
            return Ok(
                json!({ "ref": reference, "argument": { "name": name, "value": value }, "context": { "arguments": texts() } }),
            );
        }
        Ok(match self.kind {
            PinKind::Tool => {
                let mut params = json!({ "name": key });
                params["arguments"] = arguments.into();
                params
            }
            PinKind::Resource => json!({ "uri": key }),
            PinKind::Template => {
                json!({ "uri": expand(key, &arguments).map_err(Failure::Strays)? })
            }
            PinKind::Prompt => json!({ "name": key, "arguments": texts() }),
        })
    }
}
