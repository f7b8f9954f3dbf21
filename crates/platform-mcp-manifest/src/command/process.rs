//! Runs a program in a process group of its own, of which nothing outlives the call.

use std::{io, process::Stdio};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use crate::reply::Captured;

/// Output past the reply's limit is discarded so that the program can finish, but only this much.
const MAX_DISCARDED: usize = 64 << 20;

pub(super) enum Ending {
    Exited(i32),
    Signalled,
    Flooded,
}

pub(super) struct Output {
    pub(super) ending: Ending,
    pub(super) stdout: Captured,
    pub(super) stderr: Captured,
}

/// Ends the group when dropped, which is also how a timeout or a cancellation ends it.
struct Group(#[cfg_attr(not(unix), expect(dead_code))] Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) =
            self.0.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?))
        {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}

pub(super) async fn run(
    mut command: Command,
    input: Option<String>,
    limit: usize,
) -> io::Result<Output> {
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::null() };
    command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn()?;
    let group = Group(child.id());
    let (stdin, out, err) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());

    let feed = async {
        if let Some((mut stdin, input)) = stdin.zip(input) {
            // A program is free not to read its input.
            let _ = stdin.write_all(input.as_bytes()).await;
        }
        Ok(())
    };
    let exit = async {
        let status = child.wait().await;
        // What it left in the background would hold the pipes open.
        drop(group);
        status
    };
    let ending = match tokio::try_join!(
        exit,
        feed,
        capture(out, &mut stdout, limit),
        capture(err, &mut stderr, limit)
    ) {
        Ok((status, ..)) => status.code().map_or(Ending::Signalled, Ending::Exited),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Ending::Flooded,
        Err(error) => return Err(error),
    };
    Ok(Output { ending, stdout, stderr })
}

async fn capture(
    pipe: Option<impl AsyncRead + Unpin>,
    into: &mut Captured,
    limit: usize,
) -> io::Result<()> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    let (mut buffer, mut total) = (vec![0; 32 << 10], 0);
    while total <= limit + MAX_DISCARDED {
        match pipe.read(&mut buffer).await? {
            0 => return Ok(()),
            read => {
                into.push(&buffer[..read], limit);
                total += read;
            }
        }
    }
    Err(io::ErrorKind::FileTooLarge.into())
}
