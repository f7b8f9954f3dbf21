//! One request of a call, with what the server says before it answers. It owns all that it needs, so it can be parked.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    inbox::{Answer, Event, Report},
    request::Request,
    session::Session,
};

/// So many reports wait for a slow client. Further ones are dropped.
const MAX_EVENTS: usize = 256;

/// Dropping it cancels the request.
pub(crate) struct Exchange {
    pub(crate) session: Arc<Session>,
    id: u64,
    running: BoxFuture<'static, (Request, Answer)>,
    ended: Option<(Request, Answer)>,
    events: Option<mpsc::Receiver<Event>>,
    /// The id of the server's question that waits for its answer.
    question: Option<Value>,
}

pub(crate) enum Step {
    Reported(Report),
    /// With the parameters of `elicitation/create`.
    Asked(Value),
    /// With the request, for a further round.
    Ended(Box<Request>, Answer),
}

impl Exchange {
    pub(crate) fn begin(session: Arc<Session>, mut request: Request) -> Self {
        let mut events = None;
        if let Some(audience) = request
            .audience
            .as_mut()
            .filter(|audience| audience.takes_progress || audience.takes_questions)
        {
            let (sender, receiver) = mpsc::channel(MAX_EVENTS);
            (audience.events, events) = (Some(sender), Some(receiver));
        }
        let (own, id) = (session.clone(), request.id);
        let running = Box::pin(async move {
            let _running = own.calls.token();
            let answer = own.request(&mut request).await;
            (request, answer)
        });
        Self { session, id, running, ended: None, events, question: None }
    }

    /// It is not to be asked again after [`Step::Ended`].
    pub(crate) async fn next(&mut self) -> Step {
        if self.ended.is_none() {
            tokio::select! {
                biased;
                ended = &mut self.running => self.ended = Some(ended),
                Some(event) = next_of(&mut self.events) => return match event {
                    Event::Report(report) => Step::Reported(report),
                    Event::Question { id, params } => {
                        self.question = Some(id);
                        Step::Asked(params)
                    }
                },
            }
        }
        // Reports that came before the answer go on before it. A question has lost its point.
        if let Some(report) = self.next_queued_report() {
            return Step::Reported(report);
        }
        let (request, answer) = self.ended.take().expect("it has just ended");
        Step::Ended(Box::new(request), answer)
    }

    /// It cancels each question that is queued before that.
    fn next_queued_report(&mut self) -> Option<Report> {
        loop {
            match self.events.as_mut()?.try_recv().ok()? {
                Event::Report(report) => return Some(report),
                Event::Question { id, .. } => {
                    self.question = Some(id);
                    self.respond(json!({ "action": "cancel" }));
                }
            }
        }
    }

    /// Gives the server this `ElicitResult`, if it waits for one.
    pub(crate) fn respond(&mut self, result: Value) {
        if let Some(id) = self.question.take() {
            let message = json!({ "jsonrpc": "2.0", "id": id, "result": result });
            self.session.link.inbox.note_question_answered(self.id);
            self.session.link.tell(self.session.revision, message);
        }
    }
}

async fn next_of(events: &mut Option<mpsc::Receiver<Event>>) -> Option<Event> {
    events.as_mut()?.recv().await
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.respond(json!({ "action": "cancel" }));
        while self.next_queued_report().is_some() {}
    }
}
