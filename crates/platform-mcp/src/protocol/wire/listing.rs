//! A reply to `tools/list`, sent a piece at a time from the bytes that all callers share.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use http_body::{Frame, SizeHint};
use platform_hosting::BoxError;
use tokio::time::Instant;

use super::PIECE;
use crate::policy::Selection;

/// A run of this many bytes is worth a piece of its own.
const LONG_RUN: usize = PIECE / 4;

/// A connection that does not read it holds a piece or two, however long the list is.
pub(crate) struct Listing {
    /// What is left of the part that is being sent.
    current: Bytes,
    tools: Selection,
    /// All of them in one run, until that is taken.
    joined: Option<Bytes>,
    /// The first tool that is not yet looked at.
    next_tool: usize,
    /// Each definition is kept with a comma before it, which the first must lose.
    is_first: bool,
    after: Option<Bytes>,
    remaining: usize,
    began: Instant,
    timeout: Duration,
}

impl Listing {
    /// Puts `tools` into a reply whose list of tools is empty. `None` if it has no such list.
    pub(crate) fn new(envelope: Bytes, tools: Selection, timeout: Duration) -> Option<Self> {
        // Inside a JSON string the quotes would be escaped, so a caller's id cannot look like this.
        const EMPTY: &str = "\"tools\":[]";
        let inside = str::from_utf8(&envelope).ok()?.rfind(EMPTY)? + EMPTY.len() - 1;
        let listed_bytes = tools.listed_bytes();
        let joined = tools.joined(listed_bytes);
        Some(Self {
            current: envelope.slice(..inside),
            after: Some(Bytes::copy_from_slice(&envelope[inside..])),
            remaining: envelope.len() + listed_bytes.saturating_sub(1),
            tools,
            next_tool: if joined.is_some() { usize::MAX } else { 0 },
            joined: joined.filter(|joined| !joined.is_empty()),
            is_first: true,
            began: Instant::now(),
            timeout,
        })
    }

    /// Long runs of tools are sent as they are. Short ones are copied together, since each piece
    /// may cost a system call.
    fn next_piece(&mut self) -> Bytes {
        // A start that a long id has made large is not shared. It goes whole, so that the outbox
        // sees it and counts it. So does one before a long run, which then needs no copy.
        let is_before_one_run = self.joined.as_ref().is_some_and(|run| run.len() > PIECE);
        if self.is_first
            && !self.current.is_empty()
            && (self.current.len() > PIECE || is_before_one_run)
        {
            self.remaining -= self.current.len();
            return std::mem::take(&mut self.current);
        }
        if self.current.is_empty() {
            self.current = self.next_part();
        }
        let size = if self.current.len() >= LONG_RUN {
            PIECE.min(self.current.len())
        } else {
            PIECE.min(self.remaining)
        };
        self.remaining -= size;
        if self.current.len() >= size {
            return self.current.split_to(size);
        }
        let mut piece = BytesMut::with_capacity(size);
        while piece.len() < size {
            if self.current.is_empty() {
                self.current = self.next_part();
            }
            let taken = self.current.len().min(size - piece.len());
            piece.extend_from_slice(&self.current.split_to(taken));
        }
        piece.freeze()
    }

    fn next_part(&mut self) -> Bytes {
        match self.joined.take().or_else(|| self.tools.next_run(&mut self.next_tool)) {
            Some(run) if std::mem::take(&mut self.is_first) => run.slice(1..),
            Some(run) => run,
            None => self.after.take().expect("the parts add up to the length"),
        }
    }
}

impl http_body::Body for Listing {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Poll::Ready(if self.remaining == 0 {
            None
        } else if self.began.elapsed() > self.timeout {
            Some(Err("the list was not read in time".into()))
        } else {
            Some(Ok(Frame::data(self.next_piece())))
        })
    }

    fn is_end_stream(&self) -> bool {
        self.remaining == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.remaining as u64)
    }
}
