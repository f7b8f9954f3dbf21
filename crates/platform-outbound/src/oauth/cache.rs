//! Keeps each token while it lasts, and lets all who need the same one wait for one fetch.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::{Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::{Token, TokenError, token::Key};

const MAX_TOKENS: usize = 10_000;
/// If the token that replaces a refused one is refused too, the fault is not the token's. An issuer may
/// sell them by the thousand, so each further one is kept for twice as long.
const FIRST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

type Fetch = Shared<BoxFuture<'static, Result<Token, TokenError>>>;

#[derive(Default)]
pub(super) struct Cache(Arc<Mutex<HashMap<Key, Entry>>>);

struct Entry {
    fetch: Fetch,
    begun: Instant,
    /// So long after `begun`, it is used even if it is refused.
    pause: Duration,
    is_refused: bool,
    /// Finishes the fetch even if its callers leave, and removes the entry when it is stale.
    _keeper: AbortOnDropHandle<()>,
}

impl Entry {
    fn is_stale(&self) -> bool {
        match self.fetch.peek() {
            None => false,
            Some(Ok(_)) if self.is_refused && self.begun.elapsed() >= self.pause => true,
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
        let pause = match entries.get(&key) {
            Some(last) if last.is_refused => (2 * last.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE),
            _ => Duration::ZERO,
        };
        if entries.len() >= MAX_TOKENS
            && let Some((&oldest, _)) = entries.iter().min_by_key(|(_, entry)| entry.begun)
        {
            entries.remove(&oldest);
        }
        let fetch = fetch().boxed().shared();
        let keeper = self.keep(key, fetch.clone());
        let begun = Instant::now();
        let entry =
            Entry { fetch: fetch.clone(), begun, pause, is_refused: false, _keeper: keeper };
        entries.insert(key, entry);
        fetch
    }

    pub(super) fn has(&self, key: &Key) -> bool {
        self.entries().get(key).is_some_and(|entry| !entry.is_stale())
    }

    /// Several calls may be refused with one token, and the later must not discard its successor.
    /// Says whether the next call gets another.
    pub(super) fn discard(&self, token: &Token) -> bool {
        let mut entries = self.entries();
        let Some(entry) = entries.get_mut(&token.key) else { return true };
        let kept = entry.fetch.peek().and_then(|fetched| fetched.as_ref().ok());
        if !kept.is_some_and(|kept| Arc::ptr_eq(&kept.text, &token.text)) {
            return true;
        }
        // It has served for a while, so this refusal is the first of its run.
        if !entry.is_refused && entry.begun.elapsed() >= FIRST_PAUSE {
            entry.pause = Duration::ZERO;
        }
        entry.is_refused = true;
        entry.is_stale()
    }

    fn keep(&self, key: Key, fetch: Fetch) -> AbortOnDropHandle<()> {
        let cache = Arc::downgrade(&self.0);
        AbortOnDropHandle::new(tokio::spawn(async move {
            if let Ok(token) = fetch.await {
                tokio::time::sleep_until(token.stale_at.into()).await;
            }
            if let Some(cache) = cache.upgrade().map(Cache) {
                let mut entries = cache.entries();
                // The service's own stays, for how often it has been refused.
                let is_of_use = |entry: &Entry| entry.is_refused && key == Key::default();
                if entries.get(&key).is_some_and(|entry| entry.is_stale() && !is_of_use(entry)) {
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
    async fn each_further_refused_token_is_kept_for_longer() {
        let cache = Cache::default();
        let age = |by| cache.entries().values_mut().for_each(|entry| entry.begun -= by);
        assert!(cache.discard(&get(&cache, 0, "first", HOUR).await));
        for (text, pauses) in [("second", 1), ("third", 2)] {
            for _ in 0..pauses {
                let token = get(&cache, 0, text, HOUR).await;
                assert_eq!((token.expose_secret(), cache.discard(&token)), (text, false));
                age(FIRST_PAUSE);
            }
        }
        let served = get(&cache, 0, "fourth", HOUR).await;
        age(FIRST_PAUSE);
        assert_eq!((served.expose_secret(), cache.discard(&served)), ("fourth", true));
    }

    #[tokio::test]
    async fn the_pause_outlasts_a_refused_tokens_expiry() {
        let cache = Cache::default();
        cache.discard(&get(&cache, 0, "brief", Duration::from_millis(1)).await);
        tokio::time::sleep(Duration::from_millis(20)).await;
        assert!(!cache.discard(&get(&cache, 0, "next", HOUR).await));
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
