//! The calls whose server waits for a person's answer. They are in this process alone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use platform_hosting::permissions::CallerId;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::exchange::Exchange;

/// Of one server.
const MOST: usize = 256;
const MOST_FOR_EACH_CALLER: usize = 8;

#[derive(Default)]
pub(crate) struct Parked(Mutex<HashMap<String, Place>>);

struct Place {
    caller: CallerId,
    exchange: Exchange,
    _expiry: AbortOnDropHandle<()>,
}

impl Parked {
    /// Gives its ticket, or the exchange back if there is no room. After `patience` it is cancelled.
    pub(crate) fn park(
        self: &Arc<Self>,
        caller: &CallerId,
        exchange: Exchange,
        patience: Duration,
    ) -> Result<String, Box<Exchange>> {
        let mut all = self.0.lock();
        if all.len() >= MOST
            || all.values().filter(|place| place.caller == *caller).count() >= MOST_FOR_EACH_CALLER
        {
            return Err(Box::new(exchange));
        }
        let ticket = Uuid::now_v7().to_string();
        let (parked, own) = (Arc::downgrade(self), ticket.clone());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(patience).await;
            drop(parked.upgrade().and_then(|parked| parked.take(&own)));
        });
        all.insert(
            ticket.clone(),
            Place { caller: caller.clone(), exchange, _expiry: AbortOnDropHandle::new(expiry) },
        );
        Ok(ticket)
    }

    pub(crate) fn take(&self, ticket: &str) -> Option<Exchange> {
        self.0.lock().remove(ticket).map(|place| place.exchange)
    }

    pub(crate) fn has(&self, caller: &CallerId) -> bool {
        self.0.lock().values().any(|place| place.caller == *caller)
    }

    pub(crate) fn cancel_all(&self) {
        self.0.lock().clear();
    }
}
