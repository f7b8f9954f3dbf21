//! Runs a program in a process group of its own, of which nothing outlives the call. A daemon that
//! leaves the group does, and is not waited for.

use std::{io, pin::pin, process::ExitStatus, time::Duration};

use futures_util::future::try_join3;
use platform_process::{Child, Program, Witness};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::ChildStdin,
    time::timeout,
};

use crate::reply::Captured;

/// Output past the reply's limit is discarded so that the program can finish, but only this much.
const MAX_DISCARDED: usize = 64 << 20;
/// How long the pipes are still read after the program has ended. All that it wrote is in them by
/// then, and only a daemon can keep them open.
const LAST_OUTPUT: Duration = Duration::from_millis(250);

pub(super) enum Ending {
    Exited(i32),
    Signalled,
    /// By seccomp, which judges only the system calls of this machine's own architecture.
    Foreign,
    Flooded,
}

pub(super) struct Output {
    pub(super) ending: Ending,
    pub(super) stdout: Captured,
    pub(super) stderr: Captured,
    pub(super) witness: Witness,
}

/// Dropping the future, as a timeout or a cancellation does, kills the program.
pub(super) async fn run(
    mut program: Program,
    input: Option<String>,
    mut stdout: Captured,
    mut stderr: Captured,
) -> io::Result<Output> {
    if input.is_some() {
        program = program.with_input();
    }
    let mut child = program.start()?;
    let witness = child.witness();
    let exchange = try_join3(
        feed(child.stdin.take(), input),
        capture(child.stdout.take(), &mut stdout),
        capture(child.stderr.take(), &mut stderr),
    );
    let ending = match wait(child, exchange).await {
        Ok(status) if witness.has_ended_for_its_architecture(status) => Ending::Foreign,
        Ok(status) => status.code().map_or(Ending::Signalled, Ending::Exited),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Ending::Flooded,
        Err(error) => return Err(error),
    };
    Ok(Output { ending, stdout, stderr, witness })
}

/// Waits for the program's end, while the `exchange` through its pipes goes on.
async fn wait<T>(
    mut child: Child,
    exchange: impl Future<Output = io::Result<T>>,
) -> io::Result<ExitStatus> {
    let mut exchange = pin!(exchange);
    let status = tokio::select! {
        status = child.wait() => status?,
        exchanged = &mut exchange => {
            exchanged?;
            return child.wait().await;
        }
    };
    // What it left in the background would hold the pipes open.
    drop(child);
    if let Ok(exchanged) = timeout(LAST_OUTPUT, exchange).await {
        exchanged?;
    }
    Ok(status)
}

async fn feed(pipe: Option<ChildStdin>, input: Option<String>) -> io::Result<()> {
    if let Some((mut pipe, input)) = pipe.zip(input) {
        // A program is free not to read its input.
        let _ = pipe.write_all(input.as_bytes()).await;
    }
    Ok(())
}

async fn capture(pipe: Option<impl AsyncRead + Unpin>, into: &mut Captured) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let mut buffer = vec![0; 32 << 10];
    let mut total = 0;
    while total <= into.limit().saturating_add(MAX_DISCARDED) {
        match pipe.read(&mut buffer).await? {
            0 => return Ok(()),
            read => {
                into.push(&buffer[..read]);
                total += read;
            }
        }
    }
    Err(io::ErrorKind::FileTooLarge.into())
}
