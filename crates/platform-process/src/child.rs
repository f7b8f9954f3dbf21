use std::{io, process::ExitStatus, time::Duration};

use process_wrap::tokio::ChildWrapper;
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};

/// How long a program has to end after its input has, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);

/// A running program, with all that it starts. Dropping it kills them. A daemon that has left the
/// process group is out of reach.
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
}

impl Child {
    pub(crate) fn new(mut group: Box<dyn ChildWrapper>, is_watched: bool) -> Self {
        Self {
            stdin: group.stdin().take(),
            stdout: group.stdout().take(),
            stderr: group.stderr().take(),
            _watchdog: if is_watched { group.id().and_then(watchdog) } else { None },
            group,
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

/// A shell that kills the group when its input ends, which happens even if we are killed. Where
/// there is no shell, as in some containers, the end of the container does that.
#[cfg(unix)]
fn watchdog(group: u32) -> Option<tokio::process::Child> {
    use std::process::Stdio;

    tokio::process::Command::new("/bin/sh")
        .args(["-c", "read line; kill -s KILL -- \"-$0\"", &group.to_string()])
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
fn watchdog(_: u32) -> Option<tokio::process::Child> {
    None
}
