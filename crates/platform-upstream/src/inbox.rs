//! Takes each message of one connection to the request that it is for.
//!
//! Ids and progress tokens are our own numbers. A caller's never reach the server, so those of two
//! callers cannot be mixed up.

use std::{
    collections::HashMap,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::spawn_blocking,
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    PinKind,
    failure::Failure,
    parsing::{Parsed, parse},
};

/// Parsing more than this could keep other calls waiting for the thread.
const MAX_PARSED_IN_PLACE: usize = 64 << 10;
/// For so long after a call was given up, a question may still be that call's.
const AFTERMATH: Duration = Duration::from_secs(60);
const MAX_REPORT_BYTES: usize = 4 << 10;

pub(crate) type Answer = Result<Value, Failure>;

#[derive(Default)]
pub(crate) struct Inbox {
    waiting: Mutex<HashMap<u64, Waiter>>,
    /// The id of our request for notices, which the server may cancel.
    pub(crate) subscription: AtomicU64,
    /// When a call that the server may still work on was last given up.
    abandoned: Mutex<Option<Instant>>,
    /// The lists whose notices count, beside that of tools.
    pub(crate) heeded: OnceLock<Vec<PinKind>>,
    /// How often the server has said that one of those has changed, or could have said so unheard.
    notices: AtomicU64,
    /// There is a notice, or another reason to ask the server how it is.
    pub(crate) doubt: Notify,
    pub(crate) lost: CancellationToken,
    why_lost: OnceLock<String>,
}

/// A server's progress, before its message is screened.
pub(crate) struct Report {
    pub(crate) done: f64,
    pub(crate) total: Option<f64>,
    pub(crate) message: Option<String>,
}

/// What a server says of a call before it answers.
pub(crate) enum Event {
    Report(Report),
    /// An `elicitation/create`.
    Question {
        id: Value,
        params: Value,
    },
}

/// Who is behind a request that is a caller's.
#[derive(Clone)]
pub(crate) struct Audience {
    pub(crate) takes_progress: bool,
    pub(crate) takes_questions: bool,
    /// Other callers use the same connection.
    pub(crate) is_among_others: bool,
    pub(crate) events: Option<mpsc::Sender<Event>>,
}

struct Waiter {
    answer: oneshot::Sender<Answer>,
    audience: Option<Audience>,
    is_sent: bool,
    /// A question of it has no answer yet.
    is_asking: bool,
}

pub(crate) enum Delivered {
    Taken,
    /// It was no message, or none that is of use.
    Ignored,
    /// It was a request, which this answers.
    Reply(Value),
}

impl Inbox {
    pub(crate) fn expect(
        &self,
        id: u64,
        audience: Option<Audience>,
    ) -> Result<oneshot::Receiver<Answer>, Failure> {
        let (answer, answered) = oneshot::channel();
        let mut waiting = self.waiting();
        if let Some(why) = self.why_lost.get() {
            return Err(Failure::NotRun(why.clone()));
        }
        waiting.insert(id, Waiter { answer, audience, is_sent: false, is_asking: false });
        Ok(answered)
    }

    /// False if nobody waits for this request any more, so that it must not be sent.
    pub(crate) fn mark_sent(&self, id: u64) -> bool {
        self.waiting().get_mut(&id).map(|waiter| waiter.is_sent = true).is_some()
    }

    /// Says whether the server may still be working on the request.
    pub(crate) fn forget(&self, id: u64) -> bool {
        let mut waiting = self.waiting();
        let Some(waiter) = waiting.remove(&id).filter(|waiter| waiter.is_sent) else {
            return false;
        };
        if waiter.audience.is_some() {
            *self.abandoned.lock() = Some(Instant::now());
        }
        true
    }

    pub(crate) fn is_waiting(&self, id: u64) -> bool {
        self.waiting().contains_key(&id)
    }

    pub(crate) fn answer(&self, id: u64, answer: Answer) {
        if let Some(waiter) = self.waiting().remove(&id) {
            let _ = waiter.answer.send(answer);
        }
    }

    pub(crate) fn notices(&self) -> u64 {
        self.notices.load(Ordering::SeqCst)
    }

    /// No further call is sent until the server's tools have been compared again.
    pub(crate) fn take_notice(&self) {
        self.notices.fetch_add(1, Ordering::SeqCst);
        self.doubt.notify_one();
    }

    /// The connection takes no more requests. The first reason stands.
    pub(crate) fn lose(&self, why: String) {
        self.why_lost.get_or_init(|| why);
        self.lost.cancel();
    }

    /// The same, and no answer can come for those that wait.
    pub(crate) fn lose_all(&self, why: String) {
        self.lose(why);
        for (_, waiter) in self.waiting().drain() {
            let failure = if waiter.is_sent { Failure::NoAnswer } else { Failure::NotRun };
            let _ = waiter.answer.send(Err(failure(self.why_lost())));
        }
    }

    pub(crate) fn why_lost(&self) -> String {
        self.why_lost.get().cloned().unwrap_or_default()
    }

    /// `stream` is the request on whose own stream it came, if that is known.
    pub(crate) async fn deliver(&self, bytes: Vec<u8>, stream: Option<u64>) -> Delivered {
        let parsed = if bytes.len() > MAX_PARSED_IN_PLACE {
            spawn_blocking(move || parse(&bytes)).await.unwrap_or(Parsed::Noise)
        } else {
            parse(&bytes)
        };
        match parsed {
            Parsed::Message(message) => self.route(message, stream),
            Parsed::Unusable { id, failure } => {
                self.answer(id, Err(failure));
                Delivered::Ignored
            }
            Parsed::Noise => Delivered::Ignored,
        }
    }

    fn route(&self, mut message: Value, stream: Option<u64>) -> Delivered {
        match (message["method"].as_str(), message.get("id")) {
            (Some("ping"), Some(id)) => {
                return Delivered::Reply(json!({ "jsonrpc": "2.0", "id": id, "result": {} }));
            }
            (Some("elicitation/create"), Some(id)) => {
                let question =
                    Event::Question { id: id.clone(), params: message["params"].clone() };
                if let Err(cause) = self.put(question, stream) {
                    tracing::debug!(cause, "a server's question is declined");
                    return Delivered::Reply(
                        json!({ "jsonrpc": "2.0", "id": id, "result": { "action": "decline" } }),
                    );
                }
            }
            (Some(_), Some(id)) => {
                let error =
                    json!({ "code": -32601, "message": "This client offers no sampling or roots" });
                return Delivered::Reply(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
            }
            (Some("notifications/progress"), None) => self.report(&message["params"]),
            (Some(method), None) if self.is_heeded_notice(method) => self.take_notice(),
            (Some("notifications/cancelled"), None) => {
                let subscription = self.subscription.load(Ordering::SeqCst);
                if message["params"]["requestId"] == subscription && self.is_waiting(subscription) {
                    self.take_notice();
                    self.answer(subscription, Ok(json!({})));
                }
            }
            (Some(_), None) => {}
            (None, id) => {
                // Some servers keep every id as text.
                let id = id.and_then(|id| id.as_u64().or_else(|| id.as_str()?.parse().ok()));
                let Some(id) = id else { return Delivered::Ignored };
                let answer = match (message.get_mut("result").map(Value::take), refusal(&message)) {
                    (_, Some(refusal)) => Err(refusal),
                    (Some(result @ Value::Object(_)), None) => Ok(result),
                    _ => Err(Failure::Malformed),
                };
                self.answer(id, answer);
            }
        }
        Delivered::Taken
    }

    fn is_heeded_notice(&self, method: &str) -> bool {
        let list = method
            .strip_prefix("notifications/")
            .and_then(|rest| rest.strip_suffix("/list_changed"));
        let mut heeded = self.heeded.get().into_iter().flatten().chain([&PinKind::Tool]);
        heeded.any(|kind| Some(kind.capability()) == list)
    }

    /// Hands a question to the call that has caused it. Nothing in it says which that is, so outside
    /// a call's own stream there must be only one.
    fn put(&self, question: Event, stream: Option<u64>) -> Result<(), &'static str> {
        let mut waiting = self.waiting();
        let is_candidate = |id: u64, waiter: &Waiter| match (&waiter.audience, stream) {
            (None, _) => false,
            (Some(_), Some(own)) => own == id,
            // A caller who has ignored one question can still be asked in their next call.
            (Some(audience), None) => {
                waiter.is_sent && (audience.is_among_others || !waiter.is_asking)
            }
        };
        let mut calls = waiting.iter_mut().filter(|(id, waiter)| is_candidate(**id, waiter));
        let unclear = "it is not clear whose call has caused it";
        let (Some((_, Waiter { audience: Some(audience), is_asking, .. })), None) =
            (calls.next(), calls.next())
        else {
            return Err(unclear);
        };
        let may_be_late = self.abandoned.lock().is_some_and(|since| since.elapsed() < AFTERMATH);
        if stream.is_none() && audience.is_among_others && may_be_late {
            return Err(unclear);
        }
        let events = audience.events.as_ref().filter(|_| audience.takes_questions);
        let events = events.ok_or("its caller's client takes no questions")?;
        events.try_send(question).map_err(|_| "its caller's client is too slow")?;
        *is_asking = true;
        Ok(())
    }

    pub(crate) fn note_question_answered(&self, id: u64) {
        if let Some(waiter) = self.waiting().get_mut(&id) {
            waiter.is_asking = false;
        }
    }

    fn report(&self, params: &Value) {
        let Some((id, done)) = params["progressToken"].as_u64().zip(params["progress"].as_f64())
        else {
            return;
        };
        let message = params["message"].as_str().filter(|text| text.len() <= MAX_REPORT_BYTES);
        let progress =
            Report { done, total: params["total"].as_f64(), message: message.map(str::to_owned) };
        if let Some(events) =
            self.waiting().get(&id).and_then(|waiter| waiter.audience.as_ref()?.events.as_ref())
        {
            let _ = events.try_send(Event::Report(progress));
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, Waiter>> {
        self.waiting.lock()
    }
}

/// The JSON-RPC error that `message` is, if it is one.
pub(crate) fn refusal(message: &Value) -> Option<Failure> {
    let error = &message["error"];
    let message = error["message"].as_str().unwrap_or_default().to_owned();
    Some(Failure::Refused { code: error["code"].as_i64()?, message })
}
