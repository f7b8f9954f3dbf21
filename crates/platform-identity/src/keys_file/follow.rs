//! Reads the file again and again. No notice of a change is reliable on a network or a mounted volume.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use platform_hosting::HostStartupError;

use super::ApiKeysFile;
use crate::api_key::{FileKeys, Holders};

const INTERVAL: Duration = Duration::from_millis(500);
/// After so many looks, a file that keeps changing counts as it is.
const MOST_UNSETTLED: usize = 4;

/// How long the last keys outlast a file that cannot be read, since some editors replace it in steps.
/// With the look that notices it, and the one that ends them, that is within 5 s.
const GRACE: Duration = Duration::from_secs(4);
/// How many of a file's faults are logged.
const MOST_LOGGED: usize = 10;

/// The file's text, or why it cannot be read.
type Reading = Result<String, String>;

pub(crate) struct Follower {
    file: ApiKeysFile,
    /// Those in the configuration that is in force.
    configured: Arc<ArcSwap<Holders>>,
    keys: FileKeys,
    /// What was last applied or complained of.
    settled: Reading,
    latest: Reading,
    /// The looks since it began to differ from that.
    unsettled: usize,
    /// Since when no look has found a file that can be read. It is `None` again once the keys are gone.
    unreadable_since: Option<Instant>,
    has_no_keys: bool,
}

impl Follower {
    /// `keys` has those in `text` already.
    pub(crate) fn new(
        file: ApiKeysFile,
        text: String,
        configured: Arc<ArcSwap<Holders>>,
        keys: FileKeys,
    ) -> Self {
        Self {
            file,
            configured,
            keys,
            settled: Ok(text.clone()),
            latest: Ok(text),
            unsettled: 0,
            unreadable_since: None,
            has_no_keys: false,
        }
    }

    pub(crate) async fn run(follower: Arc<Mutex<Self>>) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let follower = follower.clone();
            if tokio::task::spawn_blocking(move || follower.lock().look()).await.is_err() {
                return;
            }
        }
    }

    /// Once this returns, an edit that was finished before it counts. It blocks.
    pub(crate) fn catch_up(&mut self) {
        self.look();
        if self.unsettled > 0 {
            std::thread::sleep(INTERVAL);
            self.look();
        }
    }

    /// A text counts once it is seen twice running, since an editor empties a file before it fills it.
    fn look(&mut self) {
        let reading = self.file.text().map_err(|error| error.to_string());
        let is_steady = reading == self.latest;
        self.latest = reading.clone();
        self.unsettled = if reading == self.settled { 0 } else { self.unsettled + 1 };
        if self.unsettled > 0 && (is_steady || self.unsettled == MOST_UNSETTLED) {
            self.apply(reading.clone());
            self.settled = reading;
            self.unsettled = 0;
        }
        if self.unreadable_since.take_if(|since| since.elapsed() >= GRACE).is_some() {
            self.has_no_keys = true;
            self.keys.store(Arc::default());
            tracing::error!(file = %self.file.path.display(), "the file of API keys is still unusable, so none of its keys counts until it is mended");
        }
    }

    fn apply(&mut self, reading: Reading) {
        let file = self.file.path.display();
        let mut holders = Holders::new();
        let mut faults = Vec::<HostStartupError>::new();
        let is_readable =
            reading.as_ref().is_ok_and(|text| self.file.add_keys(text, &mut holders, &mut faults));
        let mut problems =
            faults.iter().map(|fault| fault.diagnostic().to_string()).chain(reading.err());
        if !is_readable {
            tracing::error!(%file, why = problems.next(), "the file of API keys cannot be used; unless it is mended within 5 s, it has no keys");
            if !self.has_no_keys {
                // It was first seen so at the look before this one.
                self.unreadable_since.get_or_insert_with(|| Instant::now() - INTERVAL);
            }
            return;
        }
        for why in problems.take(MOST_LOGGED) {
            tracing::error!(%file, why, "an entry in the file of API keys is faulty, and gives no key");
        }
        let configured = self.configured.load();
        for (_, twice) in
            holders.iter().filter(|(hash, _)| configured.contains_key(*hash)).take(MOST_LOGGED)
        {
            tracing::error!(%file, holder = %twice.caller, "a key in the file of API keys is in the configuration too, so neither entry counts");
        }
        let count = holders.keys().filter(|hash| !configured.contains_key(*hash)).count();
        self.keys.store(Arc::new(holders));
        self.unreadable_since = None;
        self.has_no_keys = false;
        tracing::info!(%file, count, "the file of API keys has changed, and now counts");
    }
}
