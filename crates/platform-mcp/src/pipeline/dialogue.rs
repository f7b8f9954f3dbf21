//! Asking a client's user, over two calls. How a question travels is the transport's business.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{Ending, UnknownTool};
use crate::ToolResult;

/// What a call brings to a question. The default is a client that cannot be asked.
#[derive(Default)]
pub(crate) struct Dialogue {
    pub(crate) can_be_asked: bool,
    /// The [state](Question::state) of the question that it follows.
    pub(crate) state: Option<String>,
    /// An `ElicitResult`.
    pub(crate) response: Option<Value>,
}

/// A yes or a no, asked as a form.
pub(crate) struct Question {
    pub(crate) message: String,
    /// Signed, and bound to the caller and the call.
    pub(crate) state: String,
    pub(crate) expires: SystemTime,
    /// What the model is told if it is not put to anybody.
    pub(crate) unasked: String,
}

pub(super) enum Reply {
    Yes,
    No,
    /// The question was closed unanswered.
    Dismissed,
}

/// How a call of a known tool ends.
pub(crate) enum Answer {
    Result(ToolResult),
    Question(Question),
}

impl Question {
    /// What it and its response are called, among a call's inputs.
    pub(crate) const KEY: &str = "confirmation";

    /// An `ElicitRequest`. Some clients show no form that has no field.
    pub(crate) fn request(&self) -> Value {
        let field = json!({ "type": "boolean", "title": "Run this call", "default": true });
        let schema = json!({ "type": "object", "properties": { "confirm": field } });
        json!({
            "method": "elicitation/create",
            "params": { "mode": "form", "message": self.message, "requestedSchema": schema },
        })
    }
}

impl Dialogue {
    /// `None` if there is none that can be read.
    pub(super) fn reply(&self) -> Option<Reply> {
        let response = self.response.as_ref()?;
        match (response["action"].as_str()?, &response["content"]["confirm"]) {
            ("accept", Value::Null | Value::Bool(true)) => Some(Reply::Yes),
            ("accept", Value::Bool(false)) | ("decline", _) => Some(Reply::No),
            ("cancel", _) => Some(Reply::Dismissed),
            _ => None,
        }
    }
}

impl Answer {
    pub(super) fn of(ended: Result<ToolResult, Ending>) -> Result<Self, UnknownTool> {
        match ended {
            Ok(result) => Ok(Self::Result(result)),
            Err(Ending::Asking(question)) => Ok(Self::Question(question)),
            Err(ending) => ending.into_answer().map(Self::Result),
        }
    }

    /// For a client that is not asked.
    pub(crate) fn into_result(self) -> ToolResult {
        match self {
            Self::Result(result) => result,
            Self::Question(question) => ToolResult::text(question.unasked).into_error(),
        }
    }
}
