//! Takes log lines without ever waiting for their reader.
//!
//! A line is written on the spot if that cannot block. So with a file, or a reader that keeps up,
//! nothing is lost when the process ends. Other lines wait for a thread that may block.

use std::{
    collections::VecDeque,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

const MAX_WAITING_BYTES: usize = 1 << 20;
/// A line that takes this long to write shows that nobody is reading.
const PATIENCE: Duration = Duration::from_secs(2);

/// Where lines go.
pub(super) trait Destination: Send + Sync + 'static {
    /// Writes as much as it can without blocking, and says how much that was.
    fn write_now(&self, bytes: &[u8]) -> io::Result<usize>;
    /// Writes it all, however long that takes.
    fn write_all(&self, bytes: &[u8]) -> io::Result<()>;
    /// How long a sender waits for the thread, when no other line is waiting. It is for a
    /// destination that can never be written on the spot.
    fn grace(&self) -> Duration {
        Duration::ZERO
    }
}

/// What became of a line.
pub(crate) enum Receipt {
    Written,
    /// If this is dropped before the line's turn comes, the line is withdrawn.
    Waiting(oneshot::Receiver<()>),
    Refused,
}

impl Receipt {
    pub(crate) fn written_by_now(self) -> bool {
        match self {
            Self::Written => true,
            Self::Refused => false,
            Self::Waiting(mut written) => written.try_recv().is_ok(),
        }
    }

    pub(crate) async fn written(self) -> bool {
        match self {
            Self::Written => true,
            Self::Refused => false,
            Self::Waiting(written) => {
                tokio::time::timeout(PATIENCE, written).await.is_ok_and(|answer| answer.is_ok())
            }
        }
    }
}

/// What is to happen to a line that cannot be written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Loss {
    /// It is dropped, and counted.
    Counted,
    /// Its sender learns of it, and offers it again.
    Reported,
}

pub(super) struct Outlet<D> {
    destination: D,
    state: Mutex<State>,
    has_work: Condvar,
    has_written: Condvar,
}

#[derive(Default)]
struct State {
    /// Set while some thread is writing. The lock is not held meanwhile.
    writing_since: Option<Instant>,
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    dropped: u64,
    has_thread: bool,
}

struct Waiting {
    bytes: Vec<u8>,
    /// For a line whose loss is reported.
    written: Option<oneshot::Sender<()>>,
    /// The end of a line that is already begun cannot be withdrawn.
    is_begun: bool,
}

impl<D: Destination> Outlet<D> {
    pub(super) fn new(destination: D) -> Arc<Self> {
        Arc::new(Self {
            destination,
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_written: Condvar::new(),
        })
    }

    pub(super) fn send(self: &Arc<Self>, line: &[u8], loss: Loss) -> Receipt {
        let mut state = self.state();
        if state.is_idle() {
            state.writing_since = Some(Instant::now());
            drop(state);
            return self.write_now(line, loss);
        }
        let is_full = state.waiting_bytes + line.len() > MAX_WAITING_BYTES;
        if is_full || state.is_stuck() && loss == Loss::Reported {
            return state.lose(loss);
        }
        let (waiting, receipt) = Waiting::new(line, loss, false);
        state.waiting_bytes += line.len();
        state.waiting.push_back(waiting);
        receipt
    }

    pub(super) fn is_stuck(&self) -> bool {
        self.state().is_stuck()
    }

    /// Whether no line waits or is being written.
    pub(super) fn is_idle(&self) -> bool {
        self.state().is_idle()
    }

    fn write_now(self: &Arc<Self>, line: &[u8], loss: Loss) -> Receipt {
        let written = self.destination.write_now(line);
        let mut state = self.state();
        state.writing_since = None;
        let receipt = match written {
            Ok(length) if length == line.len() => Receipt::Written,
            Ok(length) => {
                let (rest, receipt) = Waiting::new(&line[length..], loss, length > 0);
                state.waiting_bytes += rest.bytes.len();
                state.waiting.push_front(rest);
                receipt
            }
            Err(_) => state.lose(loss),
        };
        if !state.waiting.is_empty() {
            self.wake_thread(&mut state);
            let grace = self.destination.grace();
            self.has_written.wait_while_for(&mut state, |state| !state.is_idle(), grace);
        }
        receipt
    }

    fn wake_thread(self: &Arc<Self>, state: &mut State) {
        if !state.has_thread {
            let outlet = self.clone();
            let thread = std::thread::Builder::new().name("log".to_owned());
            state.has_thread = thread.spawn(move || outlet.write_waiting_lines()).is_ok();
        }
        if state.has_thread {
            self.has_work.notify_one();
        } else {
            state.dropped += std::mem::take(&mut state.waiting).len() as u64;
            state.waiting_bytes = 0;
        }
    }

    fn write_waiting_lines(&self) {
        loop {
            let line = self.next_waiting();
            let is_withdrawn = line.written.as_ref().is_some_and(oneshot::Sender::is_closed);
            let failed = (line.is_begun || !is_withdrawn)
                && self.destination.write_all(&line.bytes).is_err();
            let mut state = self.state();
            match line.written {
                Some(written) if !failed => drop(written.send(())),
                Some(_) => {}
                None => state.dropped += u64::from(failed),
            }
            if state.waiting.is_empty() && state.dropped > 0 && !failed {
                let count = std::mem::take(&mut state.dropped);
                drop(state);
                tracing::error!(
                    count,
                    "log lines were dropped, because standard error was not read"
                );
                state = self.state();
            }
            state.writing_since = None;
            self.has_written.notify_all();
        }
    }

    fn next_waiting(&self) -> Waiting {
        let mut state = self.state();
        loop {
            if state.writing_since.is_none()
                && let Some(line) = state.waiting.pop_front()
            {
                state.waiting_bytes -= line.bytes.len();
                state.writing_since = Some(Instant::now());
                return line;
            }
            self.has_work.wait(&mut state);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    fn is_stuck(&self) -> bool {
        self.writing_since.is_some_and(|since| since.elapsed() > PATIENCE)
    }

    fn is_idle(&self) -> bool {
        self.writing_since.is_none() && self.waiting.is_empty()
    }

    fn lose(&mut self, loss: Loss) -> Receipt {
        self.dropped += u64::from(loss == Loss::Counted);
        Receipt::Refused
    }
}

impl Waiting {
    fn new(bytes: &[u8], loss: Loss, is_begun: bool) -> (Self, Receipt) {
        let (sender, receiver) = oneshot::channel();
        let written = (loss == Loss::Reported).then_some(sender);
        (Self { bytes: bytes.to_vec(), written, is_begun }, Receipt::Waiting(receiver))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes `room` bytes at once, and any more only while `gate` is not held.
    #[derive(Default)]
    struct Pipe {
        room: usize,
        gate: Mutex<()>,
        taken: Mutex<Vec<u8>>,
    }

    impl Destination for Arc<Pipe> {
        fn write_now(&self, bytes: &[u8]) -> io::Result<usize> {
            let mut taken = self.taken.lock();
            let length = bytes.len().min(self.room.saturating_sub(taken.len()));
            taken.extend(&bytes[..length]);
            Ok(length)
        }

        fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
            let _open = self.gate.lock();
            self.taken.lock().extend(bytes);
            Ok(())
        }
    }

    fn taken_in_the_end(outlet: &Outlet<Arc<Pipe>>) -> String {
        while !outlet.is_idle() {
            std::thread::yield_now();
        }
        String::from_utf8(outlet.destination.taken.lock().clone()).unwrap()
    }

    #[test]
    fn lines_keep_their_order_and_a_withdrawn_one_is_whole_or_absent() {
        let pipe = Arc::new(Pipe { room: 6, ..Pipe::default() });
        let outlet = Outlet::new(pipe.clone());
        let unread = pipe.gate.lock();
        assert!(matches!(outlet.send(b"one\n", Loss::Reported), Receipt::Written));
        assert!(matches!(outlet.send(b"begun\n", Loss::Reported), Receipt::Waiting(_)));
        assert!(matches!(outlet.send(b"withdrawn\n", Loss::Reported), Receipt::Waiting(_)));
        outlet.send(b"last\n", Loss::Counted);
        drop(unread);
        assert_eq!(taken_in_the_end(&outlet), "one\nbegun\nlast\n");
    }

    #[test]
    fn what_waits_is_bounded_and_the_rest_is_counted() {
        let pipe = Arc::new(Pipe::default());
        let outlet = Outlet::new(pipe.clone());
        let unread = pipe.gate.lock();
        for _ in 0..3000 {
            outlet.send(&[b'x'; 1024], Loss::Counted);
        }
        let dropped = outlet.state().dropped as usize;
        drop(unread);
        let kept = taken_in_the_end(&outlet).len() / 1024;
        assert!(kept <= MAX_WAITING_BYTES / 1024 + 1);
        assert_eq!(kept + dropped, 3000);
    }
}
