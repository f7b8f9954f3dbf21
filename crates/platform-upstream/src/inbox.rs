//! Takes each message of one connection to the request that it is for.
//!
//! Ids and progress tokens are our own numbers. A caller's never reach the server, so those of two
//! callers cannot be mixed up.

use std::{
    borrow::Cow,
    collections::HashMap,
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::{Mutex, MutexGuard};
use platform_mcp::IdScan;
use platform_schema::census::Census;
use regex::bytes::{Captures, Regex};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc, oneshot},
    task::spawn_blocking,
};
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, MAX_VALUES};

/// Parsing more than this could keep other calls waiting for the thread.
const MAX_PARSED_IN_PLACE: usize = 64 << 10;
/// So many reports wait for a slow client. Further ones are dropped.
const MAX_REPORTS: usize = 256;
const MAX_REPORT_BYTES: usize = 4 << 10;

pub(crate) type Answer = Result<Value, Failure>;

#[derive(Default)]
pub(crate) struct Inbox {
    waiting: Mutex<HashMap<u64, Waiter>>,
    /// The id of our request for notices, which the server may cancel.
    pub(crate) subscription: AtomicU64,
    /// How often the server has said that its tools have changed, or could have said so unheard.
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

struct Waiter {
    answer: oneshot::Sender<Answer>,
    reports: Option<mpsc::Sender<Report>>,
    is_sent: bool,
}

pub(crate) struct Expected {
    pub(crate) answer: oneshot::Receiver<Answer>,
    pub(crate) reports: Option<mpsc::Receiver<Report>>,
}

pub(crate) enum Delivered {
    Taken,
    /// It was no message, or none that is of use.
    Ignored,
    /// It was a request, which this answers.
    Reply(Value),
}

impl Inbox {
    pub(crate) fn expect(&self, id: u64, wants_reports: bool) -> Result<Expected, Failure> {
        let (answer, answered) = oneshot::channel();
        let (reports, reported) = wants_reports.then(|| mpsc::channel(MAX_REPORTS)).unzip();
        let mut waiting = self.waiting();
        if let Some(why) = self.why_lost.get() {
            return Err(Failure::NotRun(why.clone()));
        }
        waiting.insert(id, Waiter { answer, reports, is_sent: false });
        Ok(Expected { answer: answered, reports: reported })
    }

    /// False if nobody waits for this request any more, so that it must not be sent.
    pub(crate) fn mark_sent(&self, id: u64) -> bool {
        self.waiting().get_mut(&id).map(|waiter| waiter.is_sent = true).is_some()
    }

    /// Says whether the server may still be working on the request.
    pub(crate) fn forget(&self, id: u64) -> bool {
        self.waiting().remove(&id).is_some_and(|waiter| waiter.is_sent)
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

    pub(crate) async fn deliver(&self, bytes: Vec<u8>) -> Delivered {
        let parsed = if bytes.len() > MAX_PARSED_IN_PLACE {
            spawn_blocking(move || parse(&bytes)).await.unwrap_or(Parsed::Noise)
        } else {
            parse(&bytes)
        };
        match parsed {
            Parsed::Message(message) => self.route(message),
            Parsed::Unusable { id, failure } => {
                self.answer(id, Err(failure));
                Delivered::Ignored
            }
            Parsed::Noise => Delivered::Ignored,
        }
    }

    fn route(&self, mut message: Value) -> Delivered {
        match (message["method"].as_str(), message.get("id")) {
            (Some("ping"), Some(id)) => {
                return Delivered::Reply(json!({ "jsonrpc": "2.0", "id": id, "result": {} }));
            }
            (Some(_), Some(id)) => {
                let error = json!({ "code": -32601, "message": "This client offers no sampling, roots or elicitation" });
                return Delivered::Reply(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
            }
            (Some("notifications/progress"), None) => self.report(&message["params"]),
            (Some("notifications/tools/list_changed"), None) => self.take_notice(),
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

    fn report(&self, params: &Value) {
        let Some((id, done)) = params["progressToken"].as_u64().zip(params["progress"].as_f64())
        else {
            return;
        };
        let message = params["message"].as_str().filter(|text| text.len() <= MAX_REPORT_BYTES);
        let progress =
            Report { done, total: params["total"].as_f64(), message: message.map(str::to_owned) };
        if let Some(reports) = self.waiting().get(&id).and_then(|waiter| waiter.reports.as_ref()) {
            let _ = reports.try_send(progress);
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

enum Parsed {
    Message(Value),
    /// An answer that cannot be read.
    Unusable {
        id: u64,
        failure: Failure,
    },
    Noise,
}

/// A number of the structured content that parsing has rounded becomes text, as in an API's reply.
fn unrounded(mut message: Value, bytes: &[u8]) -> Value {
    const STRUCTURED: &str = "/result/structuredContent";
    if let Some(structured) = message.pointer_mut(STRUCTURED)
        && let Some(quoted) = platform_schema::number::quoted(bytes)
        && let Ok(mut exact) = serde_json::from_slice::<Value>(&quoted)
        && let Some(exact) = exact.pointer_mut(STRUCTURED)
    {
        *structured = exact.take();
    }
    message
}

fn parse(bytes: &[u8]) -> Parsed {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let bytes = &*with_whole_characters(bytes);
    let bytes = &*with_quoted_non_numbers(bytes);
    let census = Census::of(bytes);
    let failure = if census.values > MAX_VALUES {
        Failure::TooLarge
    } else if census.is_well_formed && !census.has_reserved_key {
        // A server's log may be JSON too, with an `id` of its own.
        let message = serde_json::from_slice::<Value>(bytes).ok();
        let message = message.filter(|message| message["jsonrpc"] == "2.0");
        return message.map_or(Parsed::Noise, |message| Parsed::Message(unrounded(message, bytes)));
    } else {
        Failure::Malformed
    };
    match answered_by(bytes, IdScan::of(bytes)) {
        Some(id) => Parsed::Unusable { id, failure },
        None => Parsed::Noise,
    }
}

/// JavaScript writes half of a surrogate pair when it cuts a text through an emoji. No Rust text
/// can hold that, so it becomes U+FFFD.
fn with_whole_characters(json: &[u8]) -> Cow<'_, [u8]> {
    static SURROGATES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("it is valid")
    });
    SURROGATES.replace_all(json, |found: &Captures<'_>| match found.get(1) {
        Some(_) => br"\ufffd".to_vec(),
        None => found[0].to_vec(),
    })
}

/// Python writes `NaN` and `Infinity` bare, which is no JSON. They become text, as in a database's rows.
fn with_quoted_non_numbers(json: &[u8]) -> Cow<'_, [u8]> {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[:,\[] ?(?:NaN|-?Infinity)[,\]}]").expect("it is valid")
    });
    static OUTSIDE_TEXT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("it is valid")
    });
    if !BARE.is_match(json) {
        return json.into();
    }
    OUTSIDE_TEXT.replace_all(json, |found: &Captures<'_>| match found.get(1) {
        Some(bare) => [b"\"", bare.as_bytes(), b"\""].concat(),
        None => found[0].to_vec(),
    })
}

/// The request that a line with this `id` answers, if the line begins as an answer does. Noise
/// that happens to have an id must not end somebody's call.
pub(crate) fn answered_by(line: &[u8], id: Value) -> Option<u64> {
    let start = String::from_utf8_lossy(&line[..line.len().min(128)]);
    let is_answer = start.starts_with('{') && start.contains("\"result\"");
    id.as_u64().filter(|_| is_answer)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_python_writes_for_no_number_becomes_text() {
        let line =
            br#"{"jsonrpc": "2.0", "id": 1, "result": {"a": [NaN, -Infinity], "b": "\": NaN,"}}"#;
        let Parsed::Message(message) = parse(line) else { panic!("it is a message") };
        assert_eq!(message["result"], json!({ "a": ["NaN", "-Infinity"], "b": "\": NaN," }));
    }

    #[test]
    fn structured_content_keeps_every_digit() {
        let line = br#"{"jsonrpc":"2.0","id":1,"result":{"structuredContent":{"a":1234567890123456.78,"b":0.10000000000000001,"c":7}}}"#;
        let Parsed::Message(message) = parse(line) else { panic!("it is a message") };
        assert_eq!(
            message["result"]["structuredContent"],
            json!({ "a": "1234567890123456.78", "b": 0.1, "c": 7 })
        );
    }
}
