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
    #[default]
    Json,
    Slack,
    Teams,
}

impl Format {
    /// How many of these to fold into one message. A program gets each event whole, unless it is a denial.
    pub(crate) fn to_fold(self, kind: EventKind, notices: &[Notice]) -> usize {
        if self == Self::Json && kind != EventKind::CallDenied {
            json::room_for(kind, notices)
        } else {
            notices.len()
        }
    }

    /// Several notices, which are of one kind, are folded into one message.
    pub(crate) fn body(self, kind: EventKind, notices: &[Notice]) -> Value {
        match self {
            Self::Json => json::body(kind, notices),
            Self::Slack => slack::body(&words::Message::of(kind, notices)),
            Self::Teams => teams::body(&words::Message::of(kind, notices)),
        }
    }
}
