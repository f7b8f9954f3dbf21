use std::{future::pending, io, path::Path, process::ExitStatus, time::Duration};

use process_wrap::tokio::ChildWrapper;
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};

use crate::{Witness, confinement::Cell, orphans::Awaited};

/// How long a program has to end after its input has, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// A running program, with all that it starts. Dropping it kills them. A daemon that has left the
/// process group is out of reach, and only a sandbox keeps it from leaving.
#[derive(Debug)]
pub struct Child {
    /// Its input, if that is piped.
    pub stdin: Option<ChildStdin>,
    /// Its output.
    pub stdout: Option<ChildStdout>,
    /// Its errors.
    pub stderr: Option<ChildStderr>,
    group: Box<dyn ChildWrapper>,
    _watchdog: Option<tokio::process::Child>,
    _awaited: Awaited,
    cell: Option<Cell>,
}

impl Child {
    pub(crate) fn new(
        mut group: Box<dyn ChildWrapper>,
        awaited: Awaited,
        cell: Option<Cell>,
        is_watched: bool,
    ) -> Self {
        let scratch =
            cell.as_ref().and_then(|cell| cell.scratch.as_ref()).map(|scratch| scratch.path());
        let watched = group.id().filter(|_| is_watched);
        Self {
            stdin: group.stdin().take(),
            stdout: group.stdout().take(),
            stderr: group.stderr().take(),
            _watchdog: watched.and_then(|group| watchdog(group, scratch)),
            _awaited: awaited,
            group,
            cell,
        }
    }

    /// The way to tell whether a failure of it is due to its confinement.
    pub fn witness(&self) -> Witness {
        self.cell.as_ref().map(|cell| cell.witness.clone()).unwrap_or_default()
    }

    /// Ends once it should be replaced by one that is confined anew, and says why.
    #[doc(hidden)]
    pub fn outdated(&self) -> impl Future<Output = &'static str> + use<> {
        let (exposure, lack) = (self.cell.as_ref().map(Cell::exposure), self.witness().outdated());
        async move {
            let Some(exposure) = exposure else { return pending().await };
            match lack.run_until_cancelled(exposure).await {
                Some(()) => "it could reach a file that has become the gate's",
                None => "it needs a file that is newer than its confinement",
            }
        }
    }

    /// Waits for the program itself, and not for what it has left in the background.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.group.inner_mut().wait().await
    }

    /// How the program has ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.group.inner_mut().try_wait().ok()?
    }

    /// Gives a program whose input is closed a second to end, then SIGTERM and another second.
    pub async fn end(mut self) {
        if timeout(GRACE, self.wait()).await.is_ok() {
            return;
        }
        #[cfg(unix)]
        let _ = self.group.signal(rustix::process::Signal::TERM.as_raw());
        if timeout(GRACE, self.wait()).await.is_err() {
            let _ = self.group.start_kill();
            let _ = timeout(GRACE, self.wait()).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.group.start_kill();
    }
}

/// A shell that kills the group and removes its folder when its input ends, which happens even if we
/// are killed. Where there is no shell, as in some containers, the end of the container does that.
#[cfg(unix)]
fn watchdog(group: u32, scratch: Option<&Path>) -> Option<tokio::process::Child> {
    use std::process::Stdio;

    const SCRIPT: &str =
        r#"read line; kill -s KILL -- "-$0"; [ $# = 1 ] && rm -rf -- "$1" && rmdir -- "${1%/*}""#;

    tokio::process::Command::new("/bin/sh")
        .args(["-c", SCRIPT, &group.to_string()])
        .args(scratch)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .ok()
}

#[cfg(not(unix))]
fn watchdog(_: u32, _: Option<&Path>) -> Option<tokio::process::Child> {
    None
}
