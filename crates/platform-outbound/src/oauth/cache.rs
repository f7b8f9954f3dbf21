//! Keeps each token while it lasts, and lets all who need the same one wait for one fetch.

use std::{collections::HashMap, sync::Arc, time::Instant};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::{Token, TokenError, token::Key};

const MAX_TOKENS: usize = 10_000;

type Fetch = Shared<BoxFuture<'static, Result<Token, TokenError>>>;

#[derive(Default)]
pub(super) struct Cache(Arc<Mutex<HashMap<Key, Entry>>>);

struct Entry {
    fetch: Fetch,
    begun: Instant,
    /// Finishes the fetch even if its callers leave, and removes the entry when it is stale.
    _keeper: AbortOnDropHandle<()>,
}

impl Entry {
    fn is_stale(&self) -> bool {
        match self.fetch.peek() {
            None => false,
            Some(Ok(token)) => token.stale_at <= Instant::now(),
            Some(Err(_)) => true,
        }
    }
}

impl Cache {
    pub(super) fn get<F>(&self, key: Key, fetch: impl FnOnce() -> F) -> Fetch
    where
        F: Future<Output = Result<Token, TokenError>> + Send + 'static,
    {
        let mut entries = self.entries();
        if let Some(entry) = entries.get(&key).filter(|entry| !entry.is_stale()) {
            return entry.fetch.clone();
        }
        if entries.len() >= MAX_TOKENS
            && let Some((&oldest, _)) = entries.iter().min_by_key(|(_, entry)| entry.begun)
        {
            entries.remove(&oldest);
        }
        let fetch = fetch().boxed().shared();
        let keeper = self.keep(key, fetch.clone());
        entries.insert(key, Entry { fetch: fetch.clone(), begun: Instant::now(), _keeper: keeper });
        fetch
    }

    /// Several calls may be refused with one token, and the later must not discard its successor.
    pub(super) fn discard(&self, token: &Token) {
        let mut entries = self.entries();
        let kept = entries.get(&token.key).and_then(|entry| entry.fetch.peek()?.as_ref().ok());
        if kept.is_some_and(|kept| Arc::ptr_eq(&kept.text, &token.text)) {
            entries.remove(&token.key);
        }
    }

    fn keep(&self, key: Key, fetch: Fetch) -> AbortOnDropHandle<()> {
        let cache = Arc::downgrade(&self.0);
        AbortOnDropHandle::new(tokio::spawn(async move {
            if let Ok(token) = fetch.await {
                tokio::time::sleep_until(token.stale_at.into()).await;
            }
            if let Some(cache) = cache.upgrade().map(Cache) {
                let mut entries = cache.entries();
                if entries.get(&key).is_some_and(Entry::is_stale) {
                    entries.remove(&key);
                }
            }
        }))
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<Key, Entry>> {
        self.0.lock()
    }
}

#[cfg(test)]
mod tests {
    use crate::oauth::token::Key;
    use std::time::Duration;

    use super::*;

    async fn get(cache: &Cache, number: usize, text: &str, lasts: Duration) -> Token {
        let mut key = Key::default();
        key[..size_of::<usize>()].copy_from_slice(&number.to_le_bytes());
        let token = Token { text: text.into(), key, stale_at: Instant::now() + lasts };
        cache.get(key, || async { Ok(token) }).await.unwrap()
    }

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn a_late_refusal_of_an_old_token_leaves_the_new_one() {
        let cache = Cache::default();
        let old = get(&cache, 0, "old", HOUR).await;
        cache.discard(&old);
        assert_eq!(get(&cache, 0, "new", HOUR).await.expose_secret(), "new");
        cache.discard(&old);
        assert_eq!(get(&cache, 0, "newer", HOUR).await.expose_secret(), "new");
    }

    #[tokio::test]
    async fn neither_stale_tokens_nor_too_many_are_kept() {
        let cache = Cache::default();
        get(&cache, 0, "brief", Duration::ZERO).await;
        let emptied = async {
            while !cache.entries().is_empty() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), emptied).await.unwrap();
        for number in 0..MAX_TOKENS + 5 {
            get(&cache, number, "token", HOUR).await;
        }
        assert_eq!(cache.entries().len(), MAX_TOKENS);
    }
}
