//! Standard input as messages, one to a line, each bounded before it is parsed.

use std::{
    io::{self, BufRead, Read},
    sync::Arc,
};

use platform_hosting::Principal;
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use crate::{
    IdScan,
    protocol::wire::{Intake, Refusal, Reservation},
};

const READ_SIZE: u64 = 64 << 10;

pub(crate) enum Line {
    Message(Vec<u8>, Option<Reservation>),
    /// With the reply that says why.
    Refused(Value),
}

pub(crate) struct Lines {
    /// That of the generation in which the last line began.
    pub(crate) intake: Arc<Intake>,
    current_intake: Box<dyn Fn() -> Arc<Intake> + Send + Sync>,
    caller: Principal,
    /// Each ends at a line break, or is at most `READ_SIZE` long.
    pieces: mpsc::Receiver<Vec<u8>>,
    /// The last piece that was read did not end its line.
    is_inside_line: bool,
}

impl Lines {
    pub(crate) fn of_standard_input(
        current_intake: impl Fn() -> Arc<Intake> + Send + Sync + 'static,
    ) -> Self {
        let (sender, pieces) = mpsc::channel(8);
        // A read of standard input cannot be cancelled, so on the runtime's threads it would block exit.
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            while let Ok(available @ [_, ..]) = stdin.fill_buf() {
                let length = READ_SIZE.min(available.len() as u64);
                let mut piece = Vec::new();
                let read = stdin.by_ref().take(length).read_until(b'\n', &mut piece);
                if read.is_err() || sender.blocking_send(piece).is_err() {
                    break;
                }
            }
        });
        Self {
            intake: current_intake(),
            current_intake: Box::new(current_intake),
            caller: Principal::local(),
            pieces,
            is_inside_line: false,
        }
    }

    /// `None` at the end of the input.
    pub(crate) async fn next(&mut self) -> Option<Line> {
        loop {
            // The rest of a line that was refused.
            while self.is_inside_line {
                self.piece().await?;
            }
            let mut line = self.piece().await?;
            self.intake = (self.current_intake)();
            let deadline = Instant::now() + self.intake.limits.read_timeout;
            if let Err(refusal) = self.complete(&mut line, deadline).await {
                let id = self.find_id(line, deadline).await;
                return Some(Line::Refused(self.intake.error(&refusal).reply_to(id)));
            }
            if line.starts_with("\u{feff}".as_bytes()) {
                line.drain(.."\u{feff}".len());
            }
            if line.trim_ascii().is_empty() {
                continue;
            }
            return Some(match self.intake.admit(&self.caller, &line).await {
                Ok(reservation) => Line::Message(
                    crate::protocol::wire::without_rounding(&line).unwrap_or(line),
                    reservation,
                ),
                Err(refusal) => {
                    Line::Refused(self.intake.error(&refusal).reply_to(IdScan::of(&line)))
                }
            });
        }
    }

    async fn piece(&mut self) -> Option<Vec<u8>> {
        let piece = self.pieces.recv().await;
        self.is_inside_line = piece.as_ref().is_some_and(|piece| !piece.ends_with(b"\n"));
        piece
    }

    async fn complete(&mut self, line: &mut Vec<u8>, deadline: Instant) -> Result<(), Refusal> {
        loop {
            if line.len() - usize::from(line.ends_with(b"\n")) > self.intake.limits.message_bytes {
                return Err(Refusal::TooLarge);
            }
            if !self.is_inside_line {
                return Ok(());
            }
            let piece = timeout_at(deadline, self.piece()).await.map_err(|_| Refusal::TooSlow)?;
            line.extend(piece.unwrap_or_default());
        }
    }

    /// Some clients write the id last, and wait for ever for a reply that lacks it. So a refused
    /// line is read on, and not kept, until its id, its end or its deadline.
    async fn find_id(&mut self, start: Vec<u8>, deadline: Instant) -> Value {
        let mut scan = IdScan::default();
        scan.read(&start);
        drop(start);
        while self.is_inside_line && !scan.is_done() && Instant::now() < deadline {
            if let Ok(Some(piece)) = timeout_at(deadline, self.piece()).await {
                scan.read(&piece);
            }
        }
        scan.into_id()
    }
}
