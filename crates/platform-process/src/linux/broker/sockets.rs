//! Landlock knows ports but no hosts, so with a proxy each socket is made here, tied to the loopback
//! device. Otherwise any host would do that listens on the proxy's port.

use std::{io, os::fd::AsRawFd};

use seccompy::AddDescriptorOptions;
use socket2::{Socket, Type};

use super::Call;

/// The other filter has refused all but TCP and Unix sockets.
pub(super) fn answer(call: Call<'_>) {
    if call.argument(0) == libc::AF_UNIX {
        call.leave_to_the_kernel();
    } else if let Err(error) = hand_over(&call) {
        call.end(Err(error));
    }
}

/// That ends the call.
fn hand_over(call: &Call<'_>) -> io::Result<()> {
    let (family, flags) = (call.argument(0), call.argument(1));
    let socket = Socket::new(family.into(), Type::STREAM, None)?;
    // Only `CAP_NET_RAW` could undo it.
    socket.bind_device(Some(b"lo"))?;
    socket.set_nonblocking(flags & libc::SOCK_NONBLOCK != 0)?;
    let options = AddDescriptorOptions {
        target_descriptor_number: None,
        add_and_respond: true,
        set_descriptor_close_on_exec: flags & libc::SOCK_CLOEXEC != 0,
    };
    seccompy::add_descriptor_to_target(
        call.listener.as_raw_fd(),
        &call.made,
        socket.as_raw_fd(),
        options,
    )
    .map(drop)
    .map_err(|_| io::Error::from_raw_os_error(libc::EMFILE))
}
