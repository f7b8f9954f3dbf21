//! Reloads when a file that was read has changed, and then stands still.
//!
//! It looks again and again. No notice of a change is reliable on a network or a mounted volume, and
//! a ConfigMap changes by swapping a link in another folder than its files lead to.

use std::time::Duration;

use platform_config::FileStamps;

use super::{Reloader, writers::Writers};

const INTERVAL: Duration = Duration::from_millis(250);
/// For so many looks after a change nothing may change again, since one edit often takes several
/// steps, or several files.
const STILL_LOOKS: usize = 2;

#[derive(Default)]
struct Watch {
    writers: Writers,
    latest: FileStamps,
    /// How many looks running have found the files as in `latest`.
    still_looks: usize,
}

impl Watch {
    /// Whether the files are other than they were `read`, and ready.
    fn is_due(&mut self, read: &FileStamps) -> bool {
        let is_being_written = self.writers.has_any_of(read);
        let now = read.taken_again();
        self.still_looks =
            if now == self.latest && !is_being_written { self.still_looks + 1 } else { 0 };
        self.latest = now;
        self.latest != *read && self.still_looks >= STILL_LOOKS
    }
}

/// The first look is taken at once, so that it sees every write that begins after this returns.
pub(crate) fn on_change(reloader: Reloader) -> impl Future<Output = ()> {
    let mut watch = Watch::default();
    if let Some(process) = reloader.running() {
        watch.is_due(&process.files.lock());
    }
    keep_looking(watch, reloader)
}

async fn keep_looking(mut watch: Watch, reloader: Reloader) {
    while let Some(process) = reloader.running() {
        let read = process.files.lock().clone();
        let looking = tokio::task::spawn_blocking(move || (watch.is_due(&read), watch));
        let Ok((is_due, looked)) = looking.await else { return };
        watch = looked;
        if is_due {
            // On a task of its own, so that it is not dropped halfway if this one is.
            let _ = tokio::spawn(async move { process.reload_if_settled().await }).await;
        } else {
            drop(process);
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
