//! Standard error as the log's destination.

use std::{
    cell::RefCell,
    io::{self, IsTerminal, Write},
    sync::{Arc, LazyLock},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::outlet::{Destination, Loss, Outlet, Receipt};

/// How long shutdown waits for a slow reader.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

static OUTLET: LazyLock<Arc<Outlet<StandardError>>> = LazyLock::new(|| {
    Outlet::new(StandardError { can_be_polled: cfg!(unix) && !io::stderr().is_terminal() })
});

thread_local! {
    /// `tracing` returns nothing from an event, but writes it on the thread that emits it.
    static RECEIPT: RefCell<Option<Receipt>> = const { RefCell::new(None) };
}

/// Says what became of the line that `log` emits. One that is filtered out, or that goes to a
/// product's own subscriber, counts as written.
pub(crate) fn with_receipt(log: impl FnOnce()) -> Receipt {
    RECEIPT.set(Some(Receipt::Written));
    log();
    RECEIPT.take().unwrap_or(Receipt::Written)
}

/// Whether nobody is reading.
pub(crate) fn is_stuck() -> bool {
    OUTLET.is_stuck()
}

/// Gives waiting lines a moment to leave.
pub(crate) async fn flush() {
    let deadline = Instant::now() + FLUSH_TIMEOUT;
    while !OUTLET.is_idle() && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
    }
}

/// The writer for `tracing`, which gives it each line whole.
pub(super) struct Line;

impl Write for Line {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A line can be logged while its thread ends, when `RECEIPT` is gone.
        if RECEIPT.try_with(|wanted| wanted.borrow().is_some()) == Ok(true) {
            RECEIPT.set(Some(OUTLET.send(line, Loss::Reported)));
        } else {
            OUTLET.send(line, Loss::Counted);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct StandardError {
    /// A terminal polls as writable with room for a single byte.
    can_be_polled: bool,
}

impl Destination for StandardError {
    /// The descriptor is shared with other processes, so it cannot be made non-blocking. A pipe
    /// that polls as writable has room for `PIPE_BUF` bytes.
    #[cfg(unix)]
    fn write_now(&self, bytes: &[u8]) -> io::Result<usize> {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};

        if !self.can_be_polled {
            return Ok(0);
        }
        let mut written = 0;
        for piece in bytes.chunks(rustix::pipe::PIPE_BUF) {
            let stderr = io::stderr();
            let mut asked = [PollFd::new(&stderr, PollFlags::OUT)];
            if poll(&mut asked, Some(&Timespec::default())) != Ok(1) {
                break;
            }
            self.write_all(piece)?;
            written += piece.len();
        }
        Ok(written)
    }

    #[cfg(not(unix))]
    fn write_now(&self, _: &[u8]) -> io::Result<usize> {
        Ok(0)
    }

    /// Long enough that a program's last line reaches a terminal before the program ends.
    fn grace(&self) -> Duration {
        if self.can_be_polled { Duration::ZERO } else { Duration::from_millis(10) }
    }

    fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match io::stderr().write(bytes) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(length) => bytes = &bytes[length..],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // Some parents, such as Node, hand down a descriptor that is non-blocking.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
