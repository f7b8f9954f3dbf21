//! A tool's own questions, and those that it relays. Each round is a whole call, and the client carries the answers between them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use platform_hosting::memory::Claim;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Asking, Dialogue, Ending, Pipeline, dialogue, passage::Passed, sealed};
use crate::{
    NextRound, Relay, ToolCall, ToolError,
    approval::key_of,
    catalogue::Entry,
    policy::{
        Admitted,
        locked::{self, digest},
    },
    tool::{Interview, Relayed, Unanswered},
};

/// What tells this state from that of a confirmation, which is base64 up to its first dot.
const PREFIX: &str = "~";
const MAX_ROUNDS: usize = 20;
/// Of one answer, as JSON.
const MAX_ANSWER_BYTES: usize = 16 << 10;

/// What is signed, and comes back with the next round. The client can read it.
#[derive(Default, Serialize, Deserialize)]
struct State {
    asked: usize,
    answers: Map<String, Value>,
    /// The id of the hold that carries the call's approval into this round.
    approval: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relayed: Option<RelayedState>,
}

#[derive(Serialize, Deserialize)]
struct RelayedState {
    /// The handler's key of each question. The client knows each by its place, so none can pass for a confirmation.
    keys: Vec<String>,
    /// The handler's own, sealed.
    state: String,
    next: NextRound,
    /// The rules that people have let the running call pass.
    approved: Vec<String>,
    /// The round whose charge is given back as the next is charged.
    deposit: String,
}

/// One round of a tool that has questions.
pub(super) struct Round {
    /// What its state is signed for: this caller, this tool as it is now, and these arguments.
    purpose: String,
    state: State,
    /// Why an answer that came with it was not taken, by key.
    problems: HashMap<&'static str, String>,
    can_be_asked: bool,
    pub(super) interview: Arc<Interview>,
    pub(super) relay: Option<Arc<Relay>>,
}

impl Round {
    pub(super) fn approval(&self) -> Option<&str> {
        self.state.approval.as_deref()
    }

    /// Whether it only brings answers to a call that still runs.
    pub(super) fn continues(&self) -> bool {
        self.state.relayed.as_ref().is_some_and(|relayed| relayed.next == NextRound::Continues)
    }
}

impl Pipeline {
    /// Keeps a call from being charged or approved twice for a relayed question. An answer is something that
    /// the caller sends, so flow rules hold for it. It gives the claim whose earlier charge it has given back.
    pub(super) async fn count_earlier_round(
        &self,
        round: &Round,
        admitted: &mut Admitted,
        claim: &mut Option<Arc<Claim>>,
    ) -> Option<Arc<Claim>> {
        let earlier = round.state.relayed.as_ref()?;
        match earlier.next {
            NextRound::Repeats => {
                let deposit = Some(self.traffic.deposits.take(&earlier.deposit))
                    .filter(|receipt| !receipt.is_empty())?;
                self.give_back(deposit).await;
                claim.clone()
            }
            NextRound::Continues => {
                admitted.demand = None;
                if let Some(claim) = claim.as_mut().map(Arc::make_mut) {
                    claim.charges.clear();
                    claim
                        .flows
                        .retain(|flow| earlier.approved.iter().all(|name| name != flow.name()));
                }
                None
            }
        }
    }

    /// Takes what is its own out of `dialogue`. Any other state is an error, unless the call `is_held`.
    pub(super) async fn begin_round(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        arguments: &Value,
        dialogue: &mut Dialogue,
        is_held: bool,
    ) -> Result<Round, Ending> {
        let name = tool.definition.qualified_name();
        let bound = digest(json!([key_of(call.caller()), name, locked::tool(tool), arguments]));
        let purpose = format!("questions of {bound}");
        let mut state = match dialogue.state.take_if(|state| state.starts_with(PREFIX) || !is_held)
        {
            Some(signed) => self.open_state(&purpose, &signed).ok_or(Ending::StateRefused)?,
            None => State::default(),
        };
        let mut problems = HashMap::new();
        for &key in tool.questions.keys() {
            let Some(response) = dialogue.responses.remove(key) else { continue };
            if state.answers.contains_key(key) {
                continue;
            }
            let check = move |tool: &Entry, response: &mut Value| taken(tool, key, response);
            match self.gate.check_arguments(check, tool, call.caller(), response).await?.1 {
                Ok(answer) => drop(state.answers.insert(key.to_owned(), answer)),
                Err(problem) => drop(problems.insert(key, problem)),
            }
        }
        let interview = Arc::new(Interview::with(state.answers.clone()));
        let relay = tool.relays.then(|| Arc::new(self.relay(&state, dialogue)));
        Ok(Round {
            purpose,
            state,
            problems,
            can_be_asked: dialogue.can_be_asked,
            interview,
            relay,
        })
    }

    fn relay(&self, state: &State, dialogue: &mut Dialogue) -> Relay {
        let resumed = state.relayed.as_ref().map(|relayed| {
            let mut answers = Map::new();
            for (place, key) in relayed.keys.iter().enumerate() {
                let response = dialogue.responses.remove(&relayed_key(place));
                answers.extend(
                    response
                        .and_then(|response| read(&response).ok())
                        .map(|answer| (key.clone(), answer)),
                );
            }
            (sealed::open(&self.state_key, &relayed.state).unwrap_or_default(), answers)
        });
        let can_be_asked = dialogue.can_be_asked && state.asked < MAX_ROUNDS;
        Relay::new(
            can_be_asked,
            self.gate.limits.approval_timeout,
            self.gate.markers.clone(),
            resumed,
        )
    }

    fn open_state(&self, purpose: &str, signed: &str) -> Option<State> {
        serde_json::from_str(&self.state_key.open(purpose, signed.strip_prefix(PREFIX)?)?).ok()
    }

    /// How a call ends whose handler has found no answer. `unasked` is what it said of that.
    pub(super) async fn ask_the_user(
        &self,
        tool: &Entry,
        call: &ToolCall,
        round: Round,
        Passed { mut next_approval, receipt, mut approved }: Passed,
        unasked: String,
    ) -> Ending {
        let Round { purpose, mut state, mut problems, can_be_asked, interview, relay } = round;
        let mut requests = Map::new();
        let running = state.relayed.take().filter(|earlier| earlier.next == NextRound::Continues);
        approved.extend(running.into_iter().flat_map(|earlier| earlier.approved));
        if let Some(Relayed { questions, state: own, next }) =
            relay.and_then(|relay| relay.asked.lock().take())
        {
            let mut keys = Vec::new();
            for (key, question) in questions {
                requests.insert(
                    relayed_key(keys.len()),
                    dialogue::request(&question.message, &question.form),
                );
                keys.push(key);
            }
            let deposit = call.correlation().to_string();
            match next {
                NextRound::Continues => next_approval = None,
                NextRound::Repeats if receipt.is_empty() => {}
                NextRound::Repeats => self.traffic.deposits.keep(
                    deposit.clone(),
                    receipt,
                    self.gate.limits.approval_timeout,
                ),
            }
            let own = sealed::seal(&self.state_key, &own);
            state.relayed = Some(RelayedState { keys, state: own, next, approved, deposit });
        }
        for Unanswered { key, mut message, problem } in interview.unanswered() {
            let Some(form) = tool.questions.get(key) else {
                tracing::error!(key, "the tool asks a question that it lacks `.asks(…)` for");
                return Ending::of_error(ToolError::internal("an undeclared question"));
            };
            state.answers.remove(key);
            if let Some(problem) = problem.or(problems.remove(key)) {
                message += &format!("\n\nThe last answer was not taken: {problem}.");
            }
            requests.insert(key.to_owned(), dialogue::request(&message, &form.shown));
        }
        if !can_be_asked {
            return Ending::Unanswered(unasked);
        }
        if state.asked == MAX_ROUNDS {
            let words = format!(
                "The tool still lacks an answer after {MAX_ROUNDS} rounds of questions, and has stopped."
            );
            return Ending::of_error(ToolError::new(words));
        }
        state.asked += 1;
        state.approval = next_approval.as_ref().map(|hold| hold.id().to_owned());
        if let Some(hold) = next_approval
            && let Err(ending) = self.keep_approval(&hold).await
        {
            return ending;
        }
        let lifetime = self.gate.limits.approval_timeout;
        let expires = SystemTime::now() + lifetime;
        // The state must still be good then, for the handler to learn of that.
        let wait_until = expires - (lifetime / 2).min(Duration::from_secs(10));
        let signed = self.state_key.sign(&purpose, &json!(state).to_string(), expires);
        let state = format!("{PREFIX}{signed}");
        Ending::Asking(Box::new(Asking { requests, state, expires, wait_until, unasked }))
    }
}

/// No key of a tool's own has a dot.
fn relayed_key(place: usize) -> String {
    format!("relayed.{place}")
}

/// What is kept of an answer to one of the tool's own questions, or else why it is none.
fn taken(tool: &Entry, key: &str, response: &Value) -> Result<Value, String> {
    let mut answer = read(response)?;
    match answer.get_mut("content").and_then(|content| tool.questions[key].problems(content)) {
        Some(problem) => Err(problem),
        None => Ok(answer),
    }
}

/// What counts of an `ElicitResult`, or else why it is none.
fn read(response: &Value) -> Result<Value, String> {
    let action = response["action"].as_str().unwrap_or_default();
    if action == "decline" || action == "cancel" {
        return Ok(json!({ "action": action }));
    }
    if action != "accept" {
        return Err("its `action` must be accept, decline or cancel".to_owned());
    }
    let content = Some(&response["content"])
        .filter(|content| !content.is_null())
        .cloned()
        .unwrap_or(json!({}));
    if content.to_string().len() > MAX_ANSWER_BYTES {
        return Err(format!("it may be at most {MAX_ANSWER_BYTES} bytes of JSON"));
    }
    Ok(json!({ "action": action, "content": content }))
}
