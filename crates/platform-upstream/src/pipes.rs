//! A server on the standard streams of a child, with one message to a line.

use std::{future::pending, pin::pin, sync::Arc, time::Duration};

use futures_util::future::{join, maybe_done};
use parking_lot::Mutex;
use platform_mcp::IdScan;
use platform_process::{Child, Program, Refusal, Witness};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::mpsc,
    time::{sleep, timeout},
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use crate::{
    Endpoint,
    failure::{Failure, MAX_MESSAGE_BYTES},
    inbox::{Delivered, Inbox},
    parsing::answered_by,
};

const READ_SIZE: usize = 64 << 10;
const MAX_QUEUED: usize = 64;
/// So much of a line that is too long is skipped. A longer one is taken to have no end.
const MAX_SKIPPED: usize = 2 * MAX_MESSAGE_BYTES;
/// A program that floods is made to wait, so that it does not keep a core of ours busy.
const PAUSE: Duration = Duration::from_millis(1);
const LINES_BETWEEN_PAUSES: usize = 256;
/// How long the pipes are still read after the program has ended.
const LAST_OUTPUT: Duration = Duration::from_millis(250);
const MAX_KEPT_ERRORS: usize = 64 << 10;
const MAX_SHOWN_ERRORS: usize = 600;

/// What the program has written to standard error. It is dropped at the first call, after which
/// it could quote an argument.
type Errors = Arc<Mutex<Option<Vec<u8>>>>;

pub(crate) struct Pipes {
    /// Requests and replies, which wait for a program that reads slowly.
    queue: mpsc::Sender<Line>,
    /// Notifications and answers, of which there are few for each request that was written.
    urgent: mpsc::UnboundedSender<Line>,
    errors: Errors,
    pub(crate) witness: Witness,
    /// The program's confinement is out of date.
    pub(crate) retired: CancellationToken,
    closing: DropGuard,
    task: TaskTracker,
}

struct Line {
    /// If it is a request.
    id: Option<u64>,
    bytes: Vec<u8>,
}

impl Pipes {
    pub(crate) fn open(
        program: &Mutex<Program>,
        endpoint: &Endpoint,
        inbox: &Arc<Inbox>,
    ) -> Result<Self, Failure> {
        let mut program = program.lock();
        let child = program.start().map_err(|error| {
            let name = program.name().display();
            Failure::NotRun(format!("cannot run {name}: {error}"))
        })?;
        let (queue, queued) = mpsc::channel(MAX_QUEUED);
        let (urgent, urgently_queued) = mpsc::unbounded_channel();
        let errors = Arc::new(Mutex::new(Some(Vec::new())));
        let closing = CancellationToken::new();
        let (witness, retired) = (child.witness(), CancellationToken::new());
        let attendant = Attendant {
            retired: retired.clone(),
            inbox: inbox.clone(),
            endpoint: endpoint.clone(),
            replies: queue.clone(),
            errors: errors.clone(),
            closing: closing.clone(),
        };
        let task = TaskTracker::new();
        task.spawn(attendant.attend(child, queued, urgently_queued));
        task.close();
        Ok(Self { queue, urgent, errors, witness, retired, closing: closing.drop_guard(), task })
    }

    /// If the program is gone, the inbox answers the request.
    pub(crate) async fn send(&self, id: u64, bytes: Vec<u8>) {
        let _ = self.queue.send(Line { id: Some(id), bytes }).await;
    }

    pub(crate) fn tell(&self, message: &Value) {
        let _ = self.urgent.send(Line { id: None, bytes: message.to_string().into() });
    }

    pub(crate) fn stop_keeping_errors(&self) {
        *self.errors.lock() = None;
    }

    pub(crate) async fn close(&self) {
        self.closing.token().cancel();
        self.task.wait().await;
    }
}

/// Works the pipes for as long as the program runs.
struct Attendant {
    inbox: Arc<Inbox>,
    endpoint: Endpoint,
    replies: mpsc::Sender<Line>,
    errors: Errors,
    retired: CancellationToken,
    closing: CancellationToken,
}

impl Attendant {
    async fn attend(
        self,
        mut child: Child,
        queued: mpsc::Receiver<Line>,
        urgent: mpsc::UnboundedReceiver<Line>,
    ) {
        let piped = "all three streams are piped";
        let stdin = child.stdin.take().expect(piped);
        let stdout = child.stdout.take().expect(piped);
        let stderr = child.stderr.take().expect(piped);
        let output_ended = CancellationToken::new();
        let output = async {
            self.read_output(stdout).await;
            output_ended.cancel();
        };
        let mut reading = pin!(maybe_done(join(output, self.read_errors(stderr))));
        let outdated = child.outdated();
        let retiring = async {
            let why = outdated.await;
            self.retired.cancel();
            self.inbox.lose(format!("{why}, and is started anew"));
            pending().await
        };
        tokio::select! {
            biased;
            () = retiring => {}
            () = self.write(stdin, queued, urgent) => {}
            () = self.closing.cancelled() => {}
            () = &mut reading => {}
            () = output_ended.cancelled() => {}
            _ = child.wait() => {}
        }
        let _ = timeout(LAST_OUTPUT, join(&mut reading, child.wait())).await;
        let how = match child.status() {
            Some(status) => format!("it has ended ({status})"),
            None => "its standard streams are closed".to_owned(),
        };
        self.inbox.lose_all(how + &self.last_words(&child.witness()));
        // What it prints as it ends must not block it.
        tokio::select! {
            () = child.end() => {}
            _ = join(reading, pending::<()>()) => {}
        }
    }

    async fn write(
        &self,
        mut stdin: ChildStdin,
        mut queued: mpsc::Receiver<Line>,
        mut urgent: mpsc::UnboundedReceiver<Line>,
    ) {
        loop {
            let Line { id, mut bytes } = tokio::select! {
                biased;
                Some(line) = urgent.recv() => line,
                Some(line) = queued.recv() => line,
                else => return,
            };
            bytes.push(b'\n');
            let is_wanted = id.is_none_or(|id| self.inbox.mark_sent(id));
            if is_wanted && stdin.write_all(&bytes).await.is_err() {
                return;
            }
        }
    }

    async fn read_output(&self, stdout: ChildStdout) {
        let mut stdout = BufReader::with_capacity(READ_SIZE, stdout);
        for count in 1_usize.. {
            let mut line = Vec::new();
            if !read_line(&mut stdout, MAX_MESSAGE_BYTES, &mut line).await {
                return;
            }
            if line.len() == MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
                if !self.skip(&mut stdout, line).await {
                    return self.inbox.lose("it printed a line without end".to_owned());
                }
            } else if let Delivered::Reply(reply) = self.inbox.deliver(line, None).await {
                let _ = self.replies.try_send(Line { id: None, bytes: reply.to_string().into() });
            }
            if count % LINES_BETWEEN_PAUSES == 0 && !stdout.buffer().is_empty() {
                sleep(PAUSE).await;
            }
        }
    }

    /// Reads past a line that is too long, and fails the request that it answers. False if it has no end.
    async fn skip(&self, stdout: &mut BufReader<ChildStdout>, start: Vec<u8>) -> bool {
        let mut scan = IdScan::default();
        for piece in start.chunks(READ_SIZE) {
            scan.read(piece);
            tokio::task::yield_now().await;
        }
        let mut piece = Vec::new();
        let mut skipped = 0;
        while skipped < MAX_SKIPPED && !piece.ends_with(b"\n") {
            piece.clear();
            if !read_line(stdout, READ_SIZE, &mut piece).await {
                break;
            }
            scan.read(&piece);
            skipped += piece.len();
        }
        if let Some(id) = answered_by(&start, scan.into_id()) {
            self.inbox.answer(id, Err(Failure::TooLarge));
        }
        piece.ends_with(b"\n")
    }

    async fn read_errors(&self, mut stderr: ChildStderr) {
        let mut buffer = vec![0; READ_SIZE];
        while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
            if let Some(kept) = &mut *self.errors.lock() {
                kept.extend(&buffer[..length]);
                kept.drain(..kept.len().saturating_sub(MAX_KEPT_ERRORS));
            }
            sleep(PAUSE).await;
        }
    }

    fn last_words(&self, witness: &Witness) -> String {
        let Some(kept) = self.errors.lock().take() else { return String::new() };
        let text = self.endpoint.masked(&String::from_utf8_lossy(&kept));
        let explanation = match witness.refusal(&text) {
            // It has had no call, so the host is no argument.
            Some(Refusal::Host(host)) => {
                format!(". It has failed for its sandbox, which does not list the host {host}")
            }
            Some(refusal) => format!(". It has failed for its sandbox: {}", refusal.for_log()),
            None => String::new(),
        };
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_SHOWN_ERRORS))..];
        if end.is_empty() { explanation } else { format!(", and last said: {end}{explanation}") }
    }
}

/// Reads to the end of a line, or `limit` bytes of it. False at the end of the output.
async fn read_line(stdout: &mut BufReader<ChildStdout>, limit: usize, into: &mut Vec<u8>) -> bool {
    stdout.take(limit as u64).read_until(b'\n', into).await.is_ok_and(|length| length > 0)
}
