//! As a container's first process, the server inherits whatever its commands leave behind.

use std::{collections::BTreeSet, convert::Infallible, future::pending, io};

use parking_lot::{Mutex, RwLock};
use process_wrap::tokio::ChildWrapper;

/// The children for which a [`Child`](crate::Child) waits.
static AWAITED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
/// Held for reading from before a child begins until it is among those.
static STARTING: RwLock<()> = RwLock::new(());

/// Keeps a child's exit status from being taken for an orphan's.
#[derive(Debug)]
pub(crate) struct Awaited(Option<u32>);

impl Awaited {
    pub(crate) fn start(
        start: impl FnOnce() -> io::Result<Box<dyn ChildWrapper>>,
    ) -> io::Result<(Box<dyn ChildWrapper>, Self)> {
        let _starting = STARTING.read();
        let child = start()?;
        AWAITED.lock().extend(child.id());
        let awaited = Self(child.id());
        Ok((child, awaited))
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            AWAITED.lock().remove(&id);
        }
    }
}

/// Waits for each orphan that ends, so that none stays a zombie. Anywhere but on the main thread
/// of process 1 it does nothing.
pub async fn reap_orphans() -> Infallible {
    #[cfg(target_os = "linux")]
    linux::reap().await;
    pending().await
}

/// The kernel hands orphans to the main thread, and a product starts its own programs from the
/// runtime's workers. A confined child goes to the main thread too, since the one that starts it ends.
#[cfg(target_os = "linux")]
mod linux {
    use std::time::Duration;

    use rustix::process::{Pid, WaitOptions, wait, waitpid};
    use tokio::{
        runtime::{Handle, RuntimeFlavor},
        signal::unix::{SignalKind, signal},
        time::timeout,
    };

    use super::{AWAITED, STARTING};

    /// `__WNOTHREAD` in wait(2).
    const OF_THIS_THREAD: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);
    /// One that could not be told from an awaited child is looked for again so soon.
    const AGAIN: Duration = Duration::from_secs(1);

    pub(super) async fn reap() {
        let has_workers = Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
        if !has_workers || !rustix::thread::gettid().is_init() {
            return;
        }
        let Ok(mut child_ended) = signal(SignalKind::child()) else { return };
        // Modules start on this thread too, and wait for their own programs.
        let of_modules = children();
        while timeout(AGAIN, child_ended.recv()).await != Ok(None) {
            let _none_starts = STARTING.write();
            let awaited = AWAITED.lock();
            if of_modules.is_empty() && awaited.is_empty() {
                while let Ok(Some(_)) = wait(WaitOptions::NOHANG | OF_THIS_THREAD) {}
                continue;
            }
            for child in children() {
                if !of_modules.contains(&child)
                    && !awaited.contains(&child.as_raw_pid().unsigned_abs())
                {
                    let _ = waitpid(Some(child), WaitOptions::NOHANG | OF_THIS_THREAD);
                }
            }
        }
    }

    /// None, where the `/proc` of this namespace is not mounted.
    fn children() -> Vec<Pid> {
        let listed = std::fs::read_to_string("/proc/self/task/1/children").unwrap_or_default();
        listed.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
    }
}
