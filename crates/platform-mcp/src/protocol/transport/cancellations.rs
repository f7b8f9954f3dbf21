//! `notifications/cancelled` over HTTP, with which clients of the 2025 revisions cancel a call.

use std::{collections::HashMap, sync::Arc};

use http::{HeaderMap, HeaderValue};
use parking_lot::{Mutex, MutexGuard};
use platform_hosting::Principal;
use platform_permissions::CallerId;
use tokio_util::sync::CancellationToken;

use super::headers::SESSION;
use crate::rpc::RequestId;

/// The running calls that a notification could name.
#[derive(Clone, Default)]
pub(crate) struct Cancellations(Arc<Mutex<Running>>);

#[derive(Default)]
struct Running {
    calls: HashMap<Name, HashMap<u64, CancellationToken>>,
    next_serial: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Name {
    caller: CallerId,
    session: Option<HeaderValue>,
    id: RequestId,
}

/// The sender of one request, who can name only their own calls.
pub(crate) struct Client {
    cancellations: Cancellations,
    caller: CallerId,
    session: Option<HeaderValue>,
}

/// Keeps a call open to cancellation until it is dropped.
pub(crate) struct Registration {
    cancellations: Cancellations,
    name: Name,
    serial: u64,
}

impl Cancellations {
    pub(crate) fn client(&self, caller: &Principal, headers: &HeaderMap) -> Client {
        let session = headers.get(SESSION).cloned();
        Client { cancellations: self.clone(), caller: caller.id().clone(), session }
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.0.lock()
    }
}

impl Client {
    pub(crate) fn register(&self, id: RequestId, cancellation: &CancellationToken) -> Registration {
        let name = self.name(id);
        let mut running = self.cancellations.running();
        running.next_serial += 1;
        let serial = running.next_serial;
        running.calls.entry(name.clone()).or_default().insert(serial, cancellation.clone());
        Registration { cancellations: self.cancellations.clone(), name, serial }
    }

    /// If two running calls have this id, neither is cancelled: one of them is another client's.
    pub(crate) fn cancel(&self, id: RequestId) {
        let running = self.cancellations.running();
        if let Some(calls) = running.calls.get(&self.name(id))
            && calls.len() == 1
            && let Some(cancellation) = calls.values().next()
        {
            cancellation.cancel();
        }
    }

    fn name(&self, id: RequestId) -> Name {
        Name { caller: self.caller.clone(), session: self.session.clone(), id }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut running = self.cancellations.running();
        if let Some(calls) = running.calls.get_mut(&self.name) {
            calls.remove(&self.serial);
            if calls.is_empty() {
                running.calls.remove(&self.name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_two_calls_share_cancels_neither_and_nothing_is_left_behind() {
        let cancellations = Cancellations::default();
        let client = cancellations.client(&Principal::anonymous(), &HeaderMap::new());
        let tokens = [CancellationToken::new(), CancellationToken::new()];
        let [first, second] =
            tokens.each_ref().map(|token| client.register(RequestId::Number(1), token));
        client.cancel(RequestId::Number(1));
        assert_eq!(tokens.each_ref().map(CancellationToken::is_cancelled), [false, false]);
        drop(first);
        client.cancel(RequestId::Text("1".to_owned()));
        assert!(!tokens[1].is_cancelled());
        client.cancel(RequestId::Number(1));
        assert_eq!(tokens.each_ref().map(CancellationToken::is_cancelled), [false, true]);
        drop(second);
        assert!(cancellations.running().calls.is_empty());
    }
}
