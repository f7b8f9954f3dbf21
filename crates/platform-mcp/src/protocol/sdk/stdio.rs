//! The SDK's session on standard input and output.

use std::{io, sync::Arc};

use platform_hosting::Host;
use rmcp::{
    RoleServer,
    model::{
        ClientJsonRpcMessage, ClientRequest, GetExtensions, ProtocolVersion, ServerJsonRpcMessage,
    },
    service::serve_server_with_ct,
    transport::Transport,
};
use serde::Serialize;
use serde_json::Value;
use tokio::{
    io::{AsyncWriteExt, Stdout},
    sync::{Mutex, mpsc},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Span;

use super::{
    errors,
    session::{Session, tell_of_changes},
};
use crate::{
    IdScan,
    protocol::{
        server::CurrentServer,
        transport::{Line, Lines},
        wire::{Refusal, Reservation, batch, respelt},
    },
    rpc::RpcError,
};

pub(crate) async fn serve_stdio(current: CurrentServer, host: Host) {
    let host = host.reload_on_hangup();
    let listeners = current().clients.listeners.clone();
    let output = Output(Arc::new(Mutex::new(tokio::io::stdout())));
    let (sender, messages) = mpsc::channel(1);
    let reader = Reader {
        lines: Lines::of_standard_input({
            let current = current.clone();
            move || current().clients.intake.clone()
        }),
        messages: sender,
        output: output.clone(),
        takes_batches: false,
        can_be_asked: false,
    };
    let listening = listeners.listen();
    let _reader = AbortOnDropHandle::new(tokio::spawn(async move {
        reader.read().await;
        // The SDK would otherwise wait for the subscriptions of a client that has left.
        listeners.close();
    }));
    let handler = Session { current: current.clone(), span: Span::current() };
    let stop = CancellationToken::new();
    let serving = serve_server_with_ct(handler, Pipes { messages, output }, stop.clone());
    let mut session = tokio::spawn(async move {
        if let Ok(service) = serving.await {
            let telling = tell_of_changes(service.peer().clone(), current, listening);
            let _telling = AbortOnDropHandle::new(tokio::spawn(telling));
            let _ = service.waiting().await;
        }
    });
    if host.run_until(&mut session).await.is_none() {
        // The calls have drained. This gives their answers time to leave.
        stop.cancel();
        let _ = session.await;
    }
}

#[derive(Clone)]
struct Output(Arc<Mutex<Stdout>>);

impl Output {
    async fn write(self, message: impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        let mut stdout = self.0.lock().await;
        stdout.write_all(&line).await?;
        stdout.flush().await
    }
}

struct Pipes {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Pipes {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let output = self.output.clone();
        async move {
            let ServerJsonRpcMessage::Error(_) = message else {
                return output.write(message).await;
            };
            let mut reply = serde_json::to_value(message)?;
            errors::remove_values(&mut reply);
            output.write(reply).await
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Hands each line of standard input to the SDK, or answers it with a refusal.
struct Reader {
    lines: Lines,
    messages: mpsc::Sender<ClientJsonRpcMessage>,
    output: Output,
    takes_batches: bool,
    can_be_asked: bool,
}

impl Reader {
    /// `None` when the input, the output or the session has ended.
    async fn read(mut self) -> Option<()> {
        loop {
            match self.lines.next().await? {
                Line::Refused(reply) => self.reply(reply).await?,
                Line::Message(text, reservation)
                    if self.takes_batches && batch::is_batch(&text) =>
                {
                    self.hand_over_batch(&text, reservation).await?;
                }
                Line::Message(text, reservation) => self.hand_over(text, reservation).await?,
            }
        }
    }

    /// Each request is answered on a line of its own, so that none waits for the slowest.
    async fn hand_over_batch(
        &mut self,
        text: &[u8],
        reservation: Option<Reservation>,
    ) -> Option<()> {
        let messages = match batch::split(text) {
            Ok(messages) => messages,
            Err(error) => return self.reply(error.reply_to(Value::Null)).await,
        };
        for message in messages {
            self.hand_over(message.to_string().into_bytes(), reservation.clone()).await?;
        }
        Some(())
    }

    async fn hand_over(&mut self, text: Vec<u8>, reservation: Option<Reservation>) -> Option<()> {
        let text = respelt(&text).unwrap_or(text);
        match serde_json::from_slice(&text) {
            Ok(ClientJsonRpcMessage::Request(mut request)) => {
                if let ClientRequest::InitializeRequest(hello) = &request.request {
                    self.takes_batches =
                        hello.params.protocol_version == ProtocolVersion::V_2025_03_26;
                    self.can_be_asked = hello.params.capabilities.elicitation.is_some();
                }
                request.request.extensions_mut().insert(reservation);
                self.messages.send(ClientJsonRpcMessage::Request(request)).await.ok()
            }
            Ok(notification @ ClientJsonRpcMessage::Notification(_)) => {
                self.messages.send(notification).await.ok()
            }
            Ok(reply) if self.can_be_asked => self.messages.send(reply).await.ok(),
            // We ask this client nothing, so no reply of its can be expected.
            Ok(_) => Some(()),
            Err(error) => {
                let error = if error.is_data() {
                    RpcError::new(RpcError::INVALID_REQUEST, errors::NOT_A_MESSAGE)
                } else {
                    self.lines.intake.error(&Refusal::NotJson)
                };
                self.reply(error.reply_to(IdScan::of(&text))).await
            }
        }
    }

    async fn reply(&self, reply: Value) -> Option<()> {
        self.output.clone().write(reply).await.ok()
    }
}
