use std::sync::Arc;

use parking_lot::Mutex;
use platform_hosting::{Principal, observe::Observers};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Answer, Progress, Question, ToolCall};

/// Makes the [`ToolCall`] with which a test calls a handler by itself, and sees what it did.
///
/// No rule, schema or [explanation](crate::ToolTable::explain) applies. To test those, call through
/// [`McpHandle::call`](crate::McpHandle::call), which answers no question.
///
/// ```
/// use platform_hosting::Principal;
/// use platform_mcp::{Progress, TestCall, ToolCall, ToolError};
///
/// async fn export(call: ToolCall) -> Result<&'static str, ToolError> {
///     call.report(Progress::new(1).of(2)).await;
///     if call.is_cancelled() { Err(ToolError::new("Stopped")) } else { Ok("Done") }
/// }
///
/// # #[tokio::main]
/// # async fn main() {
/// let test = TestCall::new(Principal::local());
/// assert_eq!(export(test.call()).await.unwrap(), "Done");
/// assert_eq!(test.progress(), [Progress::new(1).of(2)]);
///
/// test.cancel();
/// assert_eq!(export(test.call()).await.unwrap_err().to_string(), "Stopped");
/// # }
/// ```
#[derive(Debug)]
pub struct TestCall {
    call: ToolCall,
    reports: Arc<Mutex<Vec<Progress>>>,
}

impl TestCall {
    /// A call by `caller`, with no deadline.
    pub fn new(caller: Principal) -> Self {
        let reports = Arc::<Mutex<Vec<Progress>>>::default();
        let sink = reports.clone();
        let call = ToolCall {
            caller,
            correlation: uuid::Uuid::now_v7().to_string().into(),
            cancellation: CancellationToken::new(),
            progress: Some(Arc::new(move |progress| {
                sink.lock().push(progress);
                Box::pin(async {})
            })),
            deadline: None,
            trace: None,
            parent: None,
            observers: Observers::default(),
            interview: Some(Arc::default()),
            relay: None,
            state: None,
        };
        Self { call, reports }
    }

    /// What to give the handler.
    pub fn call(&self) -> ToolCall {
        self.call.clone()
    }

    /// Cancels the call, as a caller who leaves does.
    pub fn cancel(&self) {
        self.call.cancellation.cancel();
    }

    /// All that the handler has reported, in order.
    pub fn progress(&self) -> Vec<Progress> {
        self.reports.lock().clone()
    }

    /// Has the user answer this question from now on. What is given is the form, as JSON.
    pub fn answer<T>(&self, question: Question<T>, answer: Answer<Value>) {
        let answer = match answer {
            Answer::Given(content) => json!({ "action": "accept", "content": content }),
            Answer::Declined => json!({ "action": "decline" }),
            Answer::Dismissed => json!({ "action": "cancel" }),
        };
        if let Some(interview) = &self.call.interview {
            interview.note_answer(question.key, answer);
        }
    }

    /// The messages of the questions that were asked and have no answer yet, in order.
    pub fn asked(&self) -> Vec<String> {
        let unanswered = self.call.interview.iter().flat_map(|interview| interview.unanswered());
        unanswered.map(|question| question.message).collect()
    }
}
