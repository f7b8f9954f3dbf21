//! Requests and notifications on one connection, whichever the transport.

use std::{future::pending, pin::pin, sync::Arc};

use serde_json::json;
use tokio::sync::mpsc;

use crate::{
    Endpoint,
    endpoint::Route,
    failure::Failure,
    http::Http,
    inbox::{Answer, Expected, Inbox, Report},
    pipes::Pipes,
    request::{Reports, Request, STATELESS},
};

pub(crate) struct Link {
    pub(crate) inbox: Arc<Inbox>,
    endpoint: Endpoint,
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
    pub(crate) async fn request(&self, request: &mut Request<'_>) -> Answer {
        let id = request.id;
        let Expected { mut answer, mut reports } =
            self.inbox.expect(id, request.reports.is_some())?;
        let _cancelled_if_dropped = Running { link: self, id, revision: request.revision };
        let destination = request.reports.as_ref().map(|to| Reports { ..*to });
        let mut sending = pin!(async {
            if let Err(failure) = self.send(request).await {
                self.inbox.answer(id, Err(failure));
            }
            pending().await
        });
        loop {
            tokio::select! {
                biased;
                () = &mut sending => {}
                // Those that came before the answer go on before it.
                Some(progress) = next_report(&mut reports) => pass_on(progress, &destination).await,
                answer = &mut answer => return answer.unwrap_or(Err(Failure::Malformed)),
            }
        }
    }

    async fn send(&self, request: &mut Request<'_>) -> Result<(), Failure> {
        match &self.transport {
            Transport::Pipes(pipes) => {
                if request.method == "tools/call" {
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
        let message = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
        match &self.transport {
            Transport::Pipes(pipes) => pipes.tell(&message),
            // Closing the request's stream has said it.
            Transport::Http(_) if revision == STATELESS => {}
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

async fn next_report(reports: &mut Option<mpsc::Receiver<Report>>) -> Option<Report> {
    reports.as_mut()?.recv().await
}

async fn pass_on(report: Report, destination: &Option<Reports<'_>>) {
    if let Some(Reports { call, screen }) = destination {
        let mut progress = platform_mcp::Progress::new(report.done);
        if let Some(total) = report.total {
            progress = progress.of(total);
        }
        if let Some(message) = report.message.as_deref().and_then(screen) {
            progress = progress.message(message);
        }
        call.report(progress).await;
    }
}
