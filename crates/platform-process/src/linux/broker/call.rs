//! One system call, and the ways to answer it.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
};

use libc::c_long;
use seccompy::SeccompNotif;

/// A system call that waits for its answer.
pub(super) struct Call<'a> {
    pub(super) listener: &'a OwnedFd,
    pub(super) made: SeccompNotif,
}

/// Whoever has made it may be gone by the time of an answer, which is no error.
impl Call<'_> {
    pub(super) fn number(&self) -> c_long {
        self.made.data.nr.into()
    }

    /// The thread that has made it.
    pub(super) fn thread(&self) -> i32 {
        self.made.pid.cast_signed()
    }

    /// One that is a C `int`.
    pub(super) fn argument(&self, place: usize) -> i32 {
        self.made.data.args[place] as i32
    }

    pub(super) fn leave_to_the_kernel(self) {
        let _ = seccompy::send_response(
            self.listener.as_raw_fd(),
            seccompy::continue_syscall(self.made),
        );
    }

    pub(super) fn end(self, result: io::Result<i32>) {
        let response = match result {
            Ok(value) => seccompy::return_syscall(self.made, value.into()),
            Err(error) => seccompy::fail_syscall(
                self.made,
                error.raw_os_error().unwrap_or(libc::EPERM) as u16,
            ),
        };
        let _ = seccompy::send_response(self.listener.as_raw_fd(), response);
    }
}
