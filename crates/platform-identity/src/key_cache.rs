//! An issuer's keys, kept across its outages and refreshed when it rotates them.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use tokio::{sync::Mutex, time::Instant};

use crate::discovery::{Key, KeySource};

/// How long a key that the issuer has withdrawn may still be trusted.
const REFRESH_EVERY: Duration = Duration::from_secs(300);
/// Anyone can send a token with an unknown key, so that may cause a fetch only this often.
const ON_DEMAND_EVERY: Duration = Duration::from_secs(5);
const RETRY_WITHOUT_KEYS: Duration = Duration::from_secs(2);

pub(crate) struct KeyCache {
    pub(crate) source: KeySource,
    keys: ArcSwapOption<Vec<Key>>,
    /// When a token last caused a fetch. It is held during any fetch, so they never overlap.
    last_demand: Arc<Mutex<Option<Instant>>>,
}

impl KeyCache {
    pub(crate) fn new(source: KeySource) -> Self {
        Self { source, keys: ArcSwapOption::empty(), last_demand: Arc::default() }
    }

    /// `None` until a fetch has succeeded.
    pub(crate) fn current(&self) -> Option<Arc<Vec<Key>>> {
        self.keys.load_full()
    }

    /// The keys after an attempt to get newer ones than `seen`.
    pub(crate) async fn newer_than(
        self: &Arc<Self>,
        seen: Option<Arc<Vec<Key>>>,
    ) -> Option<Arc<Vec<Key>>> {
        let mut last_demand = self.last_demand.clone().lock_owned().await;
        let unchanged = self.current().as_ref().map(Arc::as_ptr) == seen.as_ref().map(Arc::as_ptr);
        if unchanged && last_demand.is_none_or(|last| last.elapsed() >= ON_DEMAND_EVERY) {
            // On its own task, so that a caller who leaves does not waste everybody's one fetch.
            let cache = self.clone();
            let fetching = tokio::spawn(async move {
                cache.fetch().await;
                *last_demand = Some(Instant::now());
            });
            let _ = fetching.await;
        }
        self.current()
    }

    pub(crate) async fn keep_fresh(&self) {
        loop {
            let fetched = {
                let _alone = self.last_demand.lock().await;
                self.fetch().await
            };
            tokio::time::sleep(match (fetched, self.current()) {
                (true, _) => REFRESH_EVERY,
                (false, Some(_)) => REFRESH_EVERY / 10,
                (false, None) => RETRY_WITHOUT_KEYS,
            })
            .await;
        }
    }

    async fn fetch(&self) -> bool {
        let stored = self.source.fetch().await.map(|keys| self.keys.store(Some(Arc::new(keys))));
        stored.inspect_err(|error| tracing::warn!(issuer = self.source.issuer, %error, "cannot fetch the issuer's keys")).is_ok()
    }
}
