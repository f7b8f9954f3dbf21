//! Takes one call to its result, or to the next question for its caller.
//!
//! A server of 2026-07-28 asks in a result, and is called again with the answers. An earlier one asks
//! with a request of its own while the call stays open, so that call is parked.

use std::{sync::Arc, time::Duration};

use platform_mcp::{NextRound, Progress, RelayedQuestion, ToolCall};
use serde_json::{Map, Value, json};
use tokio::time::sleep;

use crate::{
    exchange::{Exchange, Step},
    failure::Failure,
    inbox::{Answer, Report},
    parked::Parked,
    request::Request,
    session::Session,
};

/// Between the rounds of a call that the server has not finished.
const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Within one call, and in one round.
const MAX_DECLINED: usize = 20;
const MAX_QUESTIONS: usize = 10;
/// Of what a client carries for the server.
const MAX_STATE_BYTES: usize = 64 << 10;
const MAX_KEY_BYTES: usize = 256;
/// While a call is parked on a shared server, nobody else's question may be clear.
const PATIENCE_AMONG_OTHERS: Duration = Duration::from_secs(120);
/// The key of a parked call's one question.
const ONLY: &str = "question";

pub(crate) struct Conversation<'a> {
    pub(crate) server: &'a str,
    pub(crate) call: &'a ToolCall,
    /// Makes of the server's text what the caller may see.
    pub(crate) screen: &'a (dyn Fn(&str) -> Option<String> + Sync),
    pub(crate) parked: &'a Arc<Parked>,
    pub(crate) is_shared: bool,
}

impl Conversation<'_> {
    /// The call that this one brings the answer to, which has been given that. `None` if it brings none to a parked one.
    pub(crate) fn unpark(&self) -> Option<Result<Exchange, Failure>> {
        let (state, answers) = self.call.relay()?.resumed()?;
        let Some(mut exchange) = self.parked.take(state["ticket"].as_str()?) else {
            return Some(Err(Failure::NotParked));
        };
        exchange.respond(answers.get(ONLY).cloned().unwrap_or(json!({ "action": "cancel" })));
        Some(Ok(exchange))
    }

    /// Whatever becomes of it, it has run.
    pub(crate) async fn go_on(&self, exchange: Exchange) -> Answer {
        self.listen(exchange).await?.1.map_err(after_a_round)
    }

    /// The call's timeout bounds how many rounds a server may ask for.
    pub(crate) async fn run(&self, session: &Arc<Session>, mut request: Request) -> Answer {
        let _running = session.calls.token();
        if let Some((state, answers)) = self.call.relay().and_then(|relay| relay.resumed()) {
            let mut responses = declined(
                state["declined"].as_array().into_iter().flatten().filter_map(Value::as_str),
            );
            responses.extend(answers.clone());
            prepare_round(&mut request, &state["server"], responses);
        }
        let (mut request, mut answer) =
            self.listen(Exchange::begin(session.clone(), request)).await?;
        let (mut pause, mut declines) = (Duration::ZERO, 0);
        while let Some(unfinished) =
            answer.as_ref().ok().filter(|result| result["resultType"] == "input_required")
        {
            let responses = self.put_to_caller(unfinished)?;
            declines += responses.len();
            if declines > MAX_DECLINED {
                return Err(Failure::Insists);
            }
            prepare_round(&mut request, &unfinished["requestState"], responses);
            request.id = session.link.next_id();
            sleep(pause).await;
            pause = (2 * pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            (request, answer) = self.listen(Exchange::begin(session.clone(), request)).await?;
            answer = answer.map_err(after_a_round);
        }
        answer
    }

    /// To the end of one request. The error ends the call.
    async fn listen(&self, mut exchange: Exchange) -> Result<(Request, Answer), Failure> {
        let mut declines = 0;
        while declines <= MAX_DECLINED {
            match exchange.next().await {
                Step::Ended(request, answer) => return Ok((*request, answer)),
                Step::Reported(report) => self.pass_on(report).await,
                Step::Asked(params) => {
                    exchange = self.park(exchange, &params)?;
                    exchange.respond(json!({ "action": "decline" }));
                    declines += 1;
                }
            }
        }
        Err(Failure::Insists)
    }

    /// Gives the exchange back if its question is to be declined.
    fn park(&self, exchange: Exchange, params: &Value) -> Result<Exchange, Failure> {
        let Some((question, relay)) = self.question(params).zip(self.call.relay()) else {
            return Ok(exchange);
        };
        let patience = if self.is_shared {
            relay.patience().min(PATIENCE_AMONG_OTHERS)
        } else {
            relay.patience()
        };
        match self.parked.park(self.call.caller().id(), exchange, patience) {
            Ok(ticket) => {
                relay.ask(
                    vec![(ONLY.to_owned(), question)],
                    json!({ "ticket": ticket }),
                    NextRound::Continues,
                );
                Err(Failure::Asks)
            }
            Err(exchange) => {
                self.note_decline("too many calls wait for an answer");
                Ok(*exchange)
            }
        }
    }

    /// Gives what to go on with at once, if the caller is asked nothing.
    fn put_to_caller(&self, unfinished: &Value) -> Result<Map<String, Value>, Failure> {
        let none = Map::new();
        let requests = unfinished["inputRequests"].as_object().unwrap_or(&none);
        let state = unfinished["requestState"].as_str();
        if requests.values().any(|request| request["method"] != "elicitation/create") {
            return Err(Failure::AsksForInput);
        }
        if requests.is_empty() && state.is_none()
            || requests.len() > MAX_QUESTIONS
            || requests.keys().any(|key| key.len() > MAX_KEY_BYTES)
        {
            return Err(Failure::Malformed);
        }
        let can_be_carried = state.is_none_or(|state| state.len() <= MAX_STATE_BYTES);
        let (mut questions, mut others) = (Vec::new(), Vec::new());
        for (key, request) in requests {
            match self.question(&request["params"]) {
                Some(question) if can_be_carried => questions.push((key.clone(), question)),
                Some(_) => {
                    self.note_decline("its state is too long");
                    others.push(key.as_str());
                }
                None => others.push(key.as_str()),
            }
        }
        match self.call.relay() {
            Some(relay) if !questions.is_empty() => {
                relay.ask(
                    questions,
                    json!({ "server": state, "declined": others }),
                    NextRound::Repeats,
                );
                Err(Failure::Asks)
            }
            _ => Ok(declined(others)),
        }
    }

    /// `None` is noted in the log.
    fn question(&self, params: &Value) -> Option<RelayedQuestion> {
        let check = || {
            let relay = self.call.relay().ok_or("its caller's client takes no questions")?;
            if params.get("mode").is_some_and(|mode| mode != "form") {
                return Err("it is no form");
            }
            let unshown = "it cannot be shown";
            let message = params["message"].as_str().and_then(self.screen).ok_or(unshown)?;
            let form = self.screened(&params["requestedSchema"]).ok_or(unshown)?;
            // The client takes the gate for the one who asks.
            relay.question(format!("The server `{}` asks: {message}", self.server), form)
        };
        check().inspect_err(|cause| self.note_decline(cause)).ok()
    }

    fn screened(&self, value: &Value) -> Option<Value> {
        match value {
            Value::String(text) => (self.screen)(text).map(Value::from),
            Value::Array(items) => items.iter().map(|item| self.screened(item)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| Some(((self.screen)(key)?, self.screened(member)?)))
                .collect(),
            other => Some(other.clone()),
        }
    }

    fn note_decline(&self, cause: &str) {
        tracing::info!(server = self.server, cause, "a server's question is declined");
    }

    async fn pass_on(&self, report: Report) {
        let mut progress = Progress::new(report.done);
        if let Some(total) = report.total {
            progress = progress.of(total);
        }
        if let Some(message) = report.message.as_deref().and_then(self.screen) {
            progress = progress.message(message);
        }
        self.call.report(progress).await;
    }
}

fn declined<'a>(keys: impl IntoIterator<Item = &'a str>) -> Map<String, Value> {
    keys.into_iter().map(|key| (key.to_owned(), json!({ "action": "decline" }))).collect()
}

fn prepare_round(request: &mut Request, state: &Value, responses: Map<String, Value>) {
    let Some(params) = request.params.as_object_mut() else { return };
    params.retain(|key, _| key != "requestState" && key != "inputResponses");
    if state.is_string() {
        params.insert("requestState".to_owned(), state.clone());
    }
    if !responses.is_empty() {
        params.insert("inputResponses".to_owned(), responses.into());
    }
}

/// An earlier part of the call has run, so no failure means that it did not.
fn after_a_round(failure: Failure) -> Failure {
    match failure {
        Failure::Refused { .. } => failure,
        other => Failure::NoAnswer(other.to_string()),
    }
}
