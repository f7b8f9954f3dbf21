//! A call's reports of progress, as an event stream that ends with its reply.
//!
//! A call that reports nothing is answered as if it had not asked, which costs it next to nothing.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use futures_util::{future::BoxFuture, stream};
use http::{HeaderValue, Response, header};
use http_body::Frame;
use http_body_util::StreamBody;
use platform_hosting::web::Body;
use tokio::{sync::mpsc, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Progress,
    protocol::wire::{Reply, progress_notification},
    rpc::RequestId,
    tool::{ProgressSink, only_advancing},
};

/// With so many unsent, a handler's next report waits for the client.
const MAX_UNSENT: usize = 16;
/// Proxies close a stream that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

pub(crate) struct Reports {
    token: RequestId,
    unsent: mpsc::Receiver<Progress>,
}

/// The handler's end and the response's.
pub(crate) fn channel(token: RequestId) -> (ProgressSink, Reports) {
    let (sender, unsent) = mpsc::channel(MAX_UNSENT);
    let sink = only_advancing(move |progress| {
        let sender = sender.clone();
        // A client that has left cancels the call; the report has nothing to add to that.
        Box::pin(async move { drop(sender.send(progress).await) })
    });
    (sink, Reports { token, unsent })
}

impl Reports {
    /// Dropping the future, or later the response, drops `call`.
    pub(crate) async fn respond(mut self, mut call: BoxFuture<'static, Reply>) -> Response<Body> {
        let (first, call) = tokio::select! {
            biased;
            reply = &mut call => match self.unsent.try_recv() {
                Ok(first) => (first, Call::Ended(reply)),
                Err(_) => return reply.into_response(),
            },
            // On a task of its own, it times out and is recorded even if the client reads nothing.
            Some(first) = self.unsent.recv() => {
                (first, Call::Running(AbortOnDropHandle::new(tokio::spawn(call))))
            }
        };
        let events = Events { reports: self, first: Some(first), call };
        let frames = stream::unfold(events, async |mut events| {
            let event = events.next().await?;
            Some((Ok::<_, Infallible>(Frame::data(event)), events))
        });
        let mut response = Response::new(Body::new(StreamBody::new(frames)));
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        // Or nginx would hold the events back.
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }
}

enum Call {
    Running(AbortOnDropHandle<Reply>),
    Ended(Reply),
    Answered,
}

struct Events {
    reports: Reports,
    first: Option<Progress>,
    call: Call,
}

impl Events {
    async fn next(&mut self) -> Option<Bytes> {
        if let Some(first) = self.first.take() {
            return Some(self.event_of(&first));
        }
        if let Call::Running(task) = &mut self.call {
            tokio::select! {
                biased;
                ended = timeout(KEEP_ALIVE, task) => match ended {
                    Ok(reply) => self.call = Call::Ended(reply.ok()?),
                    Err(_) => return Some(Bytes::from_static(b":\n\n")),
                },
                Some(progress) = self.reports.unsent.recv() => return Some(self.event_of(&progress)),
            }
        }
        // What was reported before the end still goes before the reply. Nothing later does.
        self.reports.unsent.close();
        if let Ok(progress) = self.reports.unsent.try_recv() {
            return Some(self.event_of(&progress));
        }
        match std::mem::replace(&mut self.call, Call::Answered) {
            Call::Ended(reply) => Some(event(&reply.message)),
            Call::Running(_) | Call::Answered => None,
        }
    }

    fn event_of(&self, progress: &Progress) -> Bytes {
        event(&progress_notification(&self.reports.token, progress))
    }
}

/// Compact JSON has no line break, so a message is one line.
fn event(message: &[u8]) -> Bytes {
    [b"data: ", message, b"\n\n"].concat().into()
}

#[cfg(test)]
mod tests {
    use http::StatusCode;
    use http_body_util::BodyExt;
    use tokio::{sync::oneshot, time::sleep};

    use super::*;

    fn reply() -> Reply {
        Reply { status: StatusCode::OK, message: b"{}".to_vec() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_stream_is_kept_alive_and_nothing_follows_the_reply() {
        let (sink, reports) = channel(RequestId::Number(1));
        let late = sink.clone();
        let call = async move {
            sink(Progress::new(1)).await;
            sleep(KEEP_ALIVE + Duration::from_secs(1)).await;
            reply()
        };
        let mut body = reports.respond(Box::pin(call)).await.into_body();
        let mut next = async || Some(body.frame().await?.unwrap().into_data().unwrap());
        assert!(next().await.unwrap().starts_with(b"data: {\"jsonrpc\""));
        assert_eq!(next().await.unwrap(), ":\n\n");
        assert_eq!(next().await.unwrap(), "data: {}\n\n");
        late(Progress::new(2)).await;
        assert_eq!(next().await, None);
    }

    #[tokio::test]
    async fn a_call_goes_on_unread_and_is_dropped_with_its_response() {
        let (sink, reports) = channel(RequestId::Number(1));
        let (went_on, has_gone_on) = oneshot::channel();
        let (held, dropped) = oneshot::channel::<()>();
        let call = async move {
            let _held = held;
            sink(Progress::new(1)).await;
            tokio::task::yield_now().await;
            went_on.send(()).unwrap();
            std::future::pending().await
        };
        let response = reports.respond(Box::pin(call)).await;
        has_gone_on.await.unwrap();
        drop(response);
        assert!(dropped.await.is_err());
    }
}
