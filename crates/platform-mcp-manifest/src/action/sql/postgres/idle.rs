//! The connections that no call has.

use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep};

/// How long a read's transaction may stay open for a call that was waiting, and may have left.
const HANDING_OVER: Duration = Duration::from_millis(100);

pub(super) struct Kept<C> {
    pub(super) connection: C,
    /// Whoever takes it must first roll that back, and reset the session.
    pub(super) is_in_a_read: bool,
}

pub(super) struct Idle<C>(Arc<Mutex<Connections<C>>>);

struct Connections<C> {
    clean: Vec<C>,
    /// Each with the time from which it is closed.
    in_a_read: Vec<(C, Instant)>,
    is_swept: bool,
}

impl<C: Send + 'static> Idle<C> {
    pub(super) fn new() -> Self {
        let none = Connections { clean: Vec::new(), in_a_read: Vec::new(), is_swept: false };
        Self(Arc::new(Mutex::new(none)))
    }

    pub(super) fn put(&self, Kept { connection, is_in_a_read }: Kept<C>) {
        let mut connections = self.connections();
        if !is_in_a_read {
            return connections.clean.push(connection);
        }
        connections.in_a_read.push((connection, Instant::now() + HANDING_OVER));
        if !std::mem::replace(&mut connections.is_swept, true) {
            tokio::spawn(Self(self.0.clone()).sweep());
        }
    }

    pub(super) fn take(&self) -> Option<Kept<C>> {
        let mut connections = self.connections();
        match connections.in_a_read.pop() {
            Some((connection, _)) => Some(Kept { connection, is_in_a_read: true }),
            None => Some(Kept { connection: connections.clean.pop()?, is_in_a_read: false }),
        }
    }

    pub(super) fn take_all(&self) -> Vec<C> {
        std::iter::from_fn(|| self.take()).map(|kept| kept.connection).collect()
    }

    /// Closes those that nobody has come for, so that their locks do not stay.
    async fn sweep(self) {
        loop {
            sleep(HANDING_OVER).await;
            let mut connections = self.connections();
            connections.in_a_read.retain(|(_, until)| *until > Instant::now());
            if connections.in_a_read.is_empty() {
                connections.is_swept = false;
                return;
            }
        }
    }

    fn connections(&self) -> MutexGuard<'_, Connections<C>> {
        self.0.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_that_is_left_in_a_read_goes_first_or_else_is_closed() {
        let idle = Idle::new();
        for _ in 0..2 {
            for (connection, is_in_a_read) in [("left", true), ("taken", true), ("clean", false)] {
                idle.put(Kept { connection, is_in_a_read });
            }
            let first = idle.take().unwrap();
            assert_eq!((first.connection, first.is_in_a_read), ("taken", true));
            sleep(3 * HANDING_OVER).await;
            assert_eq!(idle.take_all(), ["clean"]);
        }
    }
}
