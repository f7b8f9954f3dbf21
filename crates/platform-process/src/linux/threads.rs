//! A thread that may be confined, since it ends with its work.

use std::{io, thread};

pub(super) fn on_a_new_thread<T: Send>(
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    thread::scope(|scope| {
        let thread =
            thread::Builder::new().name("launcher".to_owned()).spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
