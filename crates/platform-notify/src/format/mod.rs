//! The body of one message, for each kind of receiver.

mod json;
mod slack;
mod teams;
mod words;

use platform_hosting::notice::EventKind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::notice::Notice;

/// What the receiver reads.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    /// For a program of your own, as Standard Webhooks describes it.
    #[default]
    Json,
    /// For an incoming webhook of Slack.
    Slack,
    /// For a Teams workflow that starts when a webhook request is received.
    Teams,
}

impl Format {
    /// Several notices, which are of one kind, are folded into one message.
    pub(crate) fn body(self, kind: EventKind, notices: &[Notice]) -> Value {
        match self {
            Self::Json => json::body(kind, notices),
            Self::Slack => slack::body(&words::Message::of(kind, notices)),
            Self::Teams => teams::body(&words::Message::of(kind, notices)),
        }
    }
}
