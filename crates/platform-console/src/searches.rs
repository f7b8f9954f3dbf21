//! One search at a time for each person, so that nobody keeps the store from the others.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use platform_hosting::{AuditSearch, BoxError, Principal};

type Turn = tokio::sync::Mutex<()>;

pub(crate) struct Searches {
    search: AuditSearch,
    /// Only of those who are searching.
    turns: Mutex<HashMap<String, Weak<Turn>>>,
}

impl Searches {
    pub(crate) fn new(search: AuditSearch) -> Self {
        Self { search, turns: Mutex::default() }
    }

    pub(super) async fn in_turn<
        T: Send + 'static,
        F: Future<Output = Result<T, BoxError>> + Send + 'static,
    >(
        &self,
        person: &Principal,
        search: impl FnOnce(AuditSearch) -> F,
    ) -> Result<T, BoxError> {
        let turn = self.turn_of(person).lock_owned().await;
        let search = search(self.search.clone());
        // The store goes on searching after the browser has left, so the turn must outlast that too.
        let searching = tokio::spawn(async move {
            let _turn = turn;
            search.await
        });
        searching.await?
    }

    fn turn_of(&self, person: &Principal) -> Arc<Turn> {
        let mut turns = self.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let own = turns.entry(person.to_string()).or_default();
        let turn = own.upgrade().unwrap_or_default();
        *own = Arc::downgrade(&turn);
        turn
    }
}
