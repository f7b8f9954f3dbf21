//! As a container's first process, the server inherits whatever its commands leave behind.

use std::{convert::Infallible, future::pending};

/// Waits for each orphan that ends, so that none stays a zombie. Anywhere but on the main thread
/// of process 1 it does nothing.
pub async fn reap_orphans() -> Infallible {
    #[cfg(target_os = "linux")]
    linux::reap().await;
    pending().await
}

/// The kernel hands orphans to the main thread, while calls start their programs from the
/// runtime's workers. So waiting for the main thread's children takes no call's exit status.
#[cfg(target_os = "linux")]
mod linux {
    use rustix::process::{Pid, WaitOptions, wait, waitpid};
    use tokio::{
        runtime::{Handle, RuntimeFlavor},
        signal::unix::{SignalKind, signal},
    };

    /// `__WNOTHREAD` in wait(2).
    const OF_THIS_THREAD: WaitOptions = WaitOptions::from_bits_retain(0x2000_0000);

    pub(super) async fn reap() {
        let has_workers = Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
        if !has_workers || !rustix::thread::gettid().is_init() {
            return;
        }
        let Ok(mut child_ended) = signal(SignalKind::child()) else { return };
        // Modules start on this thread too, and wait for their own programs.
        let owned = children();
        while child_ended.recv().await.is_some() {
            if owned.is_empty() {
                while let Ok(Some(_)) = wait(WaitOptions::NOHANG | OF_THIS_THREAD) {}
                continue;
            }
            for orphan in children().into_iter().filter(|child| !owned.contains(child)) {
                let _ = waitpid(Some(orphan), WaitOptions::NOHANG | OF_THIS_THREAD);
            }
        }
    }

    /// None, where the `/proc` of this namespace is not mounted.
    fn children() -> Vec<Pid> {
        let listed = std::fs::read_to_string("/proc/self/task/1/children").unwrap_or_default();
        listed.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
    }
}
