//! Questions that another server asks in the course of a call. Startup has not seen them, so each is checked as it comes.

use std::time::Duration;

use parking_lot::Mutex;
use platform_hosting::{SecretMarkers, ValueShape};
use platform_schema::unchecked_secret_parameters;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::sdk_model::is_form;

/// Of one question, as JSON.
const MAX_QUESTION_BYTES: usize = 32 << 10;

/// The way to the user, for a tool that [relays questions](crate::ToolBuilder::relays_questions).
#[derive(Debug)]
pub struct Relay {
    can_be_asked: bool,
    patience: Duration,
    markers: SecretMarkers,
    resumed: Option<(Value, Map<String, Value>)>,
    pub(crate) asked: Mutex<Option<Relayed>>,
}

/// A question whose form a client can show, and asks for no secret.
#[derive(Clone, Debug)]
pub struct RelayedQuestion {
    pub(crate) message: String,
    pub(crate) form: Value,
}

/// What the next round of a call is, after its questions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum NextRound {
    /// The server begins anew. That is ruled and charged as a call, and this round's charge is then given back.
    Repeats,
    /// The server still runs, and gets the answers. That is neither approved nor charged again, so the
    /// handler must start nothing in it, and take its state only once.
    Continues,
}

#[derive(Debug)]
pub(crate) struct Relayed {
    pub(crate) questions: Vec<(String, RelayedQuestion)>,
    pub(crate) state: Value,
    pub(crate) next: NextRound,
}

impl Relay {
    pub(crate) fn new(
        can_be_asked: bool,
        patience: Duration,
        markers: SecretMarkers,
        resumed: Option<(Value, Map<String, Value>)>,
    ) -> Self {
        Self { can_be_asked, patience, markers, resumed, asked: Mutex::new(None) }
    }

    /// Whether this call's client takes questions.
    pub fn can_be_asked(&self) -> bool {
        self.can_be_asked
    }

    /// How long its user has to answer.
    pub fn patience(&self) -> Duration {
        self.patience
    }

    /// In a later round: the state that was given to [`ask`](Self::ask), and each `ElicitResult` that has come, by key.
    pub fn resumed(&self) -> Option<(&Value, &Map<String, Value>)> {
        self.resumed.as_ref().map(|(state, answers)| (state, answers))
    }

    /// The error says why it may not be put to the user, and quotes nothing of it.
    pub fn question(&self, message: String, form: Value) -> Result<RelayedQuestion, &'static str> {
        if !self.can_be_asked {
            return Err("its caller's client takes no questions");
        }
        if message.len() + form.to_string().len() > MAX_QUESTION_BYTES {
            return Err("it is too long");
        }
        let secrets = unchecked_secret_parameters(&form, &self.markers);
        // A person sees a field's title, and not its name.
        let mut fields = form["properties"].as_object().into_iter().flat_map(Map::values);
        let has_secret_title = fields.any(|field| {
            let title = field["title"].as_str().filter(|_| field["type"] != "boolean");
            title.is_some_and(|title| self.markers.is_secret(title, ValueShape::Text))
        });
        if secrets.as_ref().is_ok_and(|secrets| !secrets.is_empty()) || has_secret_title {
            return Err("a field of it is secret-shaped");
        }
        if secrets.is_err() || !is_form(&form) {
            return Err("no client could show its form");
        }
        Ok(RelayedQuestion { message, form })
    }

    /// Has `questions` put to the user, each under its key, once the handler has returned
    /// [`ToolError::awaiting_answers`](crate::ToolError::awaiting_answers). The client carries `state`, encrypted.
    pub fn ask(&self, questions: Vec<(String, RelayedQuestion)>, state: Value, next: NextRound) {
        *self.asked.lock() = Some(Relayed { questions, state, next });
    }
}
