//! Standard input and output: one message a line, bounded before the SDK sees it.

use std::{
    io::{self, BufRead, Read},
    sync::Arc,
};

use platform_hosting::{Host, Principal};
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage},
    service::serve_server_with_ct,
    transport::Transport,
};
use serde::Serialize;
use tokio::{
    io::{AsyncWriteExt, Stdout},
    sync::{Mutex, mpsc},
    time::{Instant, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    Server, errors,
    handler::Handler,
    intake::{Refusal, error_reply},
};

const PIECE: u64 = 64 << 10;

pub(crate) async fn serve_stdio(server: Arc<Server>, host: Host) {
    let output = Output(Arc::new(Mutex::new(tokio::io::stdout())));
    let (sender, messages) = mpsc::channel(1);
    let _reader =
        AbortOnDropHandle::new(tokio::spawn(read_messages(server.clone(), sender, output.clone())));
    let handler =
        Handler { server, caller: Principal::local(), header_tool: Ok(None), handled: None };
    let stop = CancellationToken::new();
    let serving = serve_server_with_ct(handler, Lines { messages, output }, stop.clone());
    let mut session = tokio::spawn(async move {
        if let Ok(service) = serving.await {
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

struct Lines {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Lines {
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

/// Pieces of input that end at a line break or at `PIECE` bytes.
fn pieces() -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(8);
    // A read of standard input cannot be cancelled, so on the runtime's threads it would block exit.
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while let Ok(available @ [_, ..]) = stdin.fill_buf() {
            let (length, mut piece) = (available.len() as u64, Vec::new());
            let read = stdin.by_ref().take(length.min(PIECE)).read_until(b'\n', &mut piece);
            if read.is_err() || sender.blocking_send(piece).is_err() {
                break;
            }
        }
    });
    receiver
}

async fn read_messages(
    server: Arc<Server>,
    messages: mpsc::Sender<ClientJsonRpcMessage>,
    output: Output,
) -> Option<()> {
    let (intake, mut pieces) = (&server.intake, pieces());
    loop {
        let mut line = pieces.recv().await?;
        let deadline = Instant::now() + intake.limits.read_timeout;
        let arrived = loop {
            if line.len() - usize::from(line.ends_with(b"\n")) > intake.limits.message_bytes {
                break Err(Refusal::TooLarge);
            }
            if line.ends_with(b"\n") {
                break Ok(());
            }
            match timeout_at(deadline, pieces.recv()).await {
                Ok(Some(piece)) => line.extend(piece),
                Ok(None) => break Ok(()),
                Err(_) => break Err(Refusal::TooSlow),
            }
        };
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        let admitted = match arrived {
            Ok(()) if text.is_empty() => continue,
            Ok(()) => intake.admit(text).await,
            Err(refusal) => Err(refusal),
        };
        let error = match admitted.map(|reservation| (serde_json::from_slice(text), reservation)) {
            Ok((Ok(ClientJsonRpcMessage::Request(mut request)), reservation)) => {
                request.request.extensions_mut().insert(reservation);
                messages.send(ClientJsonRpcMessage::Request(request)).await.ok()?;
                continue;
            }
            Ok((Ok(notification @ ClientJsonRpcMessage::Notification(_)), _)) => {
                messages.send(notification).await.ok()?;
                continue;
            }
            // We ask the client nothing, so no reply of its can be expected.
            Ok((Ok(_), _)) => continue,
            Ok((Err(error), _)) if error.is_data() => {
                error_reply(-32600, "Invalid request: not a JSON-RPC message.", text)
            }
            Ok((Err(_), _)) => intake.error(&Refusal::NotJson, text),
            Err(refusal) => intake.error(&refusal, text),
        };
        output.clone().write(error).await.ok()?;
        while !line.ends_with(b"\n") {
            line = pieces.recv().await?;
        }
    }
}
