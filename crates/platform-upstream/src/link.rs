//! Requests and notifications on one connection, whichever the transport.

use std::{convert::Infallible, future::pending, sync::Arc};

use serde_json::{Value, json};

use crate::{
    Endpoint,
    endpoint::Route,
    failure::Failure,
    http::Http,
    inbox::{Answer, Inbox},
    pipes::Pipes,
    request::{Request, STATELESS},
};

pub(crate) struct Link {
    pub(crate) inbox: Arc<Inbox>,
    pub(crate) endpoint: Endpoint,
    transport: Transport,
}

enum Transport {
    Pipes(Pipes),
    Http(Arc<Http>),
}

impl Link {
    /// Starts the program, if there is one. Nothing is sent yet.
    pub(crate) fn open(endpoint: &Endpoint) -> Result<Self, Failure> {
        let inbox = Arc::<Inbox>::default();
        let transport = match &endpoint.route {
            Route::Command(command) => Transport::Pipes(Pipes::open(command, endpoint, &inbox)?),
            Route::Http(http) => Transport::Http(Arc::new(Http::new(http.clone(), inbox.clone()))),
        };
        Ok(Self { inbox, endpoint: endpoint.clone(), transport })
    }

    pub(crate) fn next_id(&self) -> u64 {
        self.endpoint.next_id()
    }

    pub(crate) fn is_http(&self) -> bool {
        matches!(self.transport, Transport::Http(_))
    }

    /// What its program's confinement has refused it, by what that has `said` of a failure.
    pub(crate) fn refusal(&self, said: &str) -> Option<platform_process::Refusal> {
        match &self.transport {
            Transport::Pipes(pipes) => pipes.witness.refusal(said),
            Transport::Http(_) => None,
        }
    }

    /// Whether its program is to be replaced, though it still answers.
    pub(crate) fn is_retired(&self) -> bool {
        matches!(&self.transport, Transport::Pipes(pipes) if pipes.retired.is_cancelled())
    }

    pub(crate) fn has_http_session(&self) -> bool {
        matches!(&self.transport, Transport::Http(http) if http.has_session())
    }

    /// Sends a request once. Dropping the future cancels it.
    pub(crate) async fn request(&self, request: &Request) -> Answer {
        let id = request.id;
        let answer = self.inbox.expect(id, request.audience.clone())?;
        let _cancelled_if_dropped = Running { link: self, id, revision: request.revision };
        let sending = async {
            if let Err(failure) = self.send(request).await {
                self.inbox.answer(id, Err(failure));
            }
            pending::<Infallible>().await
        };
        tokio::select! {
            biased;
            never = sending => match never {},
            answer = answer => answer.unwrap_or(Err(Failure::Malformed)),
        }
    }

    async fn send(&self, request: &Request) -> Result<(), Failure> {
        match &self.transport {
            Transport::Pipes(pipes) => {
                if request.audience.is_some() {
                    pipes.stop_keeping_errors();
                }
                pipes.send(request.id, request.message()).await;
                Ok(())
            }
            Transport::Http(http) => {
                let headers = super::headers::of(request);
                http.request(request.id, request.revision, headers, request.message()).await
            }
        }
    }

    /// Sends a notification, which may be lost.
    pub(crate) async fn notify(&self, revision: &'static str, method: &str) {
        let message = json!({ "jsonrpc": "2.0", "method": method });
        match &self.transport {
            Transport::Pipes(pipes) => pipes.tell(&message),
            Transport::Http(http) => http.tell(Some(revision), &message).await,
        }
    }

    /// Takes what a server with a handshake says between requests. Over HTTP that ends with its
    /// stream.
    pub(crate) async fn listen(&self, revision: &'static str) -> Result<(), Failure> {
        match &self.transport {
            Transport::Pipes(_) => pending().await,
            Transport::Http(http) => http.listen(Some(revision)).await,
        }
    }

    /// Ends the program or the session, in a few seconds at most.
    pub(crate) async fn close(&self, revision: Option<&'static str>) {
        match &self.transport {
            Transport::Pipes(pipes) => pipes.close().await,
            Transport::Http(http) => http.close(revision).await,
        }
    }

    fn cancel(&self, id: u64, revision: &'static str) {
        // There, closing the request's stream has said it.
        if !self.is_http() || revision != STATELESS {
            let message = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
            self.tell(revision, message);
        }
    }

    /// Sends what gets no answer, and does not wait for that.
    pub(crate) fn tell(&self, revision: &'static str, message: Value) {
        match &self.transport {
            Transport::Pipes(pipes) => pipes.tell(&message),
            Transport::Http(http) => {
                let http = http.clone();
                tokio::spawn(async move { http.tell(Some(revision), &message).await });
            }
        }
    }
}

struct Running<'a> {
    link: &'a Link,
    id: u64,
    revision: Option<&'static str>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        // A handshake may not be cancelled.
        if self.link.inbox.forget(self.id)
            && let Some(revision) = self.revision
        {
            self.link.cancel(self.id, revision);
            // The caller may have given up on a server that hangs.
            self.link.inbox.doubt.notify_one();
        }
    }
}
