//! Large results that their clients have not read yet: a budget for all, and a deadline for each.
//!
//! A connection gets copies of small pieces, and never the answer itself. So an answer can be
//! taken back, even from a server that this host is only mounted in.

use std::{
    collections::HashMap,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, Bytes};
use http_body::{Frame, SizeHint};
use parking_lot::{Mutex, MutexGuard};
use platform_hosting::{BoxError, Principal, web::Body};
use platform_permissions::CallerId;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use crate::protocol::wire::PIECE;

const BUDGET: usize = 64 << 20;
/// Over the budget, an answer of which nothing is read for this long is dropped.
const STALLED_AFTER: Duration = Duration::from_secs(2);

pub(crate) struct Outbox {
    timeout: Duration,
    unread: Mutex<Unread>,
    freed: Notify,
}

/// In bytes.
#[derive(Default)]
struct Unread {
    total: usize,
    by_caller: HashMap<CallerId, usize>,
}

/// One large answer, which counts against the budget for as long as it lives.
struct Parcel {
    outbox: Arc<Outbox>,
    caller: CallerId,
    size: usize,
    rest: Bytes,
}

/// `None` once the parcel has been taken back.
type Shelf = Mutex<Option<Parcel>>;

struct Delivery {
    outbox: Arc<Outbox>,
    caller: CallerId,
    body: Body,
    shelf: Option<Arc<Shelf>>,
    /// What is left of the parcel.
    shelved_bytes: usize,
}

impl Outbox {
    pub(crate) fn new(timeout: Duration) -> Arc<Self> {
        Arc::new(Self { timeout, unread: Mutex::default(), freed: Notify::new() })
    }

    /// Holds a request back while its own caller's unread answers are what breaks the budget.
    pub(crate) async fn room_for(&self, caller: &Principal) {
        while self.is_overdrawn_by(caller.id()) {
            let freed = self.freed.notified();
            if self.is_overdrawn_by(caller.id()) {
                freed.await;
            }
        }
    }

    pub(crate) fn deliver(self: &Arc<Self>, caller: &Principal, body: Body) -> Body {
        if http_body::Body::size_hint(&body).upper().is_some_and(|size| size <= PIECE as u64) {
            return body;
        }
        let outbox = self.clone();
        Body::new(Delivery {
            outbox,
            caller: caller.id().clone(),
            body,
            shelf: None,
            shelved_bytes: 0,
        })
    }

    /// Whether the budget is broken, and this caller has at least an equal share of it.
    fn is_overdrawn_by(&self, caller: &CallerId) -> bool {
        let unread = lock(&self.unread);
        unread.total > BUDGET
            && unread
                .by_caller
                .get(caller)
                .is_some_and(|own| *own >= BUDGET / unread.by_caller.len())
    }

    fn shelve(self: &Arc<Self>, caller: &CallerId, answer: Bytes) -> Arc<Shelf> {
        let size = answer.len();
        let mut unread = lock(&self.unread);
        unread.total += size;
        *unread.by_caller.entry(caller.clone()).or_default() += size;
        drop(unread);
        let parcel = Parcel { outbox: self.clone(), caller: caller.clone(), size, rest: answer };
        let shelf = Arc::new(Mutex::new(Some(parcel)));
        tokio::spawn(self.clone().watch(Arc::downgrade(&shelf)));
        shelf
    }

    /// Takes a parcel back at its deadline, or sooner if it is stalled and over the budget.
    async fn watch(self: Arc<Self>, shelf: Weak<Shelf>) {
        let began = Instant::now();
        let mut read_at = began;
        let mut left = usize::MAX;
        loop {
            sleep((STALLED_AFTER / 8).min(self.timeout)).await;
            let Some(shelf) = shelf.upgrade() else { return };
            let mut shelf = lock(&shelf);
            let Some(parcel) = &*shelf else { return };
            if parcel.rest.len() < left {
                left = parcel.rest.len();
                read_at = Instant::now();
            }
            let is_stalled = read_at.elapsed() >= STALLED_AFTER;
            if began.elapsed() >= self.timeout || is_stalled && self.is_overdrawn_by(&parcel.caller)
            {
                tracing::warn!(
                    bytes = parcel.size,
                    "dropped an answer that its client did not read"
                );
                *shelf = None;
                return;
            }
        }
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        let mut unread = lock(&self.outbox.unread);
        unread.total -= self.size;
        if let Some(own) = unread.by_caller.get_mut(&self.caller) {
            *own -= self.size;
            if *own == 0 {
                unread.by_caller.remove(&self.caller);
            }
        }
        drop(unread);
        self.outbox.freed.notify_waiters();
    }
}

impl Delivery {
    fn piece_of(&mut self, shelf: Arc<Shelf>) -> Result<Frame<Bytes>, BoxError> {
        let mut guard = lock(&shelf);
        let parcel = guard.as_mut().ok_or("the answer was not read in time")?;
        let piece = Bytes::copy_from_slice(&parcel.rest[..PIECE.min(parcel.rest.len())]);
        parcel.rest.advance(piece.len());
        self.shelved_bytes = parcel.rest.len();
        drop(guard);
        self.shelf = (self.shelved_bytes > 0).then_some(shelf);
        Ok(Frame::data(piece))
    }
}

impl http_body::Body for Delivery {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let shelf = match self.shelf.take() {
            Some(shelf) => shelf,
            None => {
                let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(context)?) else {
                    return Poll::Ready(None);
                };
                match frame.data_ref() {
                    Some(data) if data.len() > PIECE => {
                        self.outbox.shelve(&self.caller, data.clone())
                    }
                    _ => return Poll::Ready(Some(Ok(frame))),
                }
            }
        };
        Poll::Ready(Some(self.piece_of(shelf)))
    }

    fn size_hint(&self) -> SizeHint {
        match self.body.size_hint().exact() {
            Some(size) => SizeHint::with_exact(size + self.shelved_bytes as u64),
            None => SizeHint::default(),
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use http_body_util::BodyExt;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);

    /// An answer of which the connection has taken its first piece.
    async fn begun(outbox: &Arc<Outbox>, caller: &Principal, size: usize) -> Body {
        let mut body = outbox.deliver(caller, Bytes::from(vec![7; size]).into());
        assert_eq!(http_body::Body::size_hint(&body).exact(), Some(size as u64));
        body.frame().await.unwrap().unwrap();
        body
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_arrives_whole_until_its_deadline() {
        let outbox = Outbox::new(TIMEOUT);
        let slow = begun(&outbox, &Principal::local(), 3 * PIECE + 1).await;
        let late = begun(&outbox, &Principal::local(), 3 * PIECE + 1).await;
        sleep(TIMEOUT / 2).await;
        assert_eq!(slow.collect().await.unwrap().to_bytes(), vec![7; 2 * PIECE + 1]);
        sleep(TIMEOUT).await;
        assert_eq!(lock(&outbox.unread).total, 0);
        assert_eq!(
            late.collect().await.unwrap_err().to_string(),
            "the answer was not read in time"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn whoever_breaks_the_budget_waits_and_loses_answers_and_nobody_else_does() {
        let outbox = Outbox::new(TIMEOUT);
        let hoarder = Principal::new("tests", "hoarder");
        let other = Principal::new("tests", "other");
        let others = begun(&outbox, &other, BUDGET / 8).await;
        let mut hoarded = Vec::new();
        for _ in 0..5 {
            hoarded.push(begun(&outbox, &hoarder, BUDGET / 4).await);
        }
        assert!(outbox.room_for(&other).now_or_never().is_some());
        assert!(outbox.room_for(&hoarder).now_or_never().is_none());
        tokio::time::timeout(2 * STALLED_AFTER, outbox.room_for(&hoarder)).await.unwrap();
        assert!(lock(&outbox.unread).total <= BUDGET);
        assert!(others.collect().await.is_ok());
    }
}
