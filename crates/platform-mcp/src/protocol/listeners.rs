//! The clients that wait to be told that the lists have changed.

use std::{collections::HashSet, sync::Arc};

use platform_hosting::{Principal, Slot, Slots, permissions::CallerId};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::rpc::RpcError;

/// Each of these keeps a connection busy.
const MOST: usize = 2048;
const MOST_FOR_EACH_CALLER: usize = 64;

/// Clones share them.
#[derive(Clone)]
pub(crate) struct Listeners {
    slots: Arc<Slots>,
    /// With the callers who were known at the latest.
    reloads: watch::Sender<HashSet<CallerId>>,
    closing: CancellationToken,
}

/// One client's wait. It holds nothing of any generation.
pub(super) struct Listening {
    reloads: watch::Receiver<HashSet<CallerId>>,
    closing: CancellationToken,
}

impl Listeners {
    pub(super) fn new() -> Self {
        Self {
            slots: Arc::new(Slots::new(MOST, MOST_FOR_EACH_CALLER)),
            reloads: watch::Sender::default(),
            closing: CancellationToken::new(),
        }
    }

    pub(super) fn take_slot(&self, caller: &Principal) -> Result<Slot, RpcError> {
        self.slots.try_take(caller, 1).ok_or_else(|| {
            let limits = format!("{MOST_FOR_EACH_CALLER} for one caller, and {MOST} in all");
            RpcError::new(
                RpcError::INTERNAL,
                format!("Too many subscriptions are open: the limits are {limits}. Close one."),
            )
        })
    }

    pub(super) fn listen(&self) -> Listening {
        Listening { reloads: self.reloads.subscribe(), closing: self.closing.clone() }
    }

    /// Every reload counts, since a list also follows from a caller's key, and from providers.
    pub(crate) fn tell(&self, known: &[Principal]) {
        self.reloads.send_replace(known.iter().map(|caller| caller.id().clone()).collect());
    }

    pub(crate) fn close(&self) {
        self.closing.cancel();
    }
}

impl Listening {
    /// Whether the latest reload has left this caller with no API key.
    pub(super) fn has_lost_key(&self, caller: &CallerId) -> bool {
        caller.issuer() == Principal::API_KEY && !self.reloads.borrow().contains(caller)
    }
    /// False once the server is closing. Reloads that came while nobody waited count as one.
    pub(super) async fn next_change(&mut self) -> bool {
        matches!(self.closing.run_until_cancelled(self.reloads.changed()).await, Some(Ok(())))
    }
}
