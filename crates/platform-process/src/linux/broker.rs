//! Answers two kinds of system call in place of the kernel, for one child in a sandbox.
//!
//! Nothing in it can leave its process group, so all of it ends with the child. And Landlock knows
//! ports but no hosts, so with a proxy each socket is made here, tied to the loopback device.
//! Otherwise any host would do that listens on the proxy's port.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    sync::mpsc,
    thread,
};

use rustix::event::{PollFd, PollFlags, poll};
use seccompy::{
    AddDescriptorOptions, Filter, FilterAction, FilterArgs, FilterWithListenerFlags,
    ReceiveNotificationError, SeccompNotif, SeccompNotifResponse,
};
use socket2::{Socket, Type};

use crate::Network;

pub(super) struct Broker {
    listener: mpsc::Sender<OwnedFd>,
    makes_sockets: bool,
}

impl Broker {
    /// From a thread that is not confined. Its own ends with the last process of the child.
    pub(super) fn start(network: &Network) -> io::Result<Self> {
        let (listener, handed_over) = mpsc::channel();
        let answering = move || handed_over.recv().map(|listener| answer_all(&listener));
        thread::Builder::new().name("broker".to_owned()).spawn(answering)?;
        Ok(Self { listener, makes_sockets: matches!(network, Network::Hosts(_)) })
    }

    pub(super) fn bind_this_thread(self) -> io::Result<()> {
        let mut calls = vec![libc::SYS_setpgid as u32, libc::SYS_setsid as u32];
        if self.makes_sockets {
            calls.push(libc::SYS_socket as u32);
        }
        let mut filter = Filter::new(FilterArgs {
            default_action: FilterAction::Allow,
            ..FilterArgs::default()
        });
        filter.add_syscall_group(&calls, FilterAction::UserNotif);
        let program = filter.compile().map_err(io::Error::other)?;
        rustix::thread::set_no_new_privs(true)?;
        let listener =
            seccompy::set_filter_with_listener(FilterWithListenerFlags::default(), &program);
        self.listener.send(listener.map_err(io::Error::other)?).map_err(io::Error::other)
    }
}

fn answer_all(listener: &OwnedFd) {
    let mut has_group = false;
    while let Some(call) = next_call(listener) {
        let response = match libc::c_long::from(call.data.nr) {
            libc::SYS_socket => match hand_socket(listener, call) {
                Some(response) => response,
                None => continue,
            },
            // The first is our own, before the program runs.
            _ if !has_group => {
                has_group = true;
                seccompy::continue_syscall(call)
            }
            // Many programs give up if they are refused this.
            libc::SYS_setsid => seccompy::return_syscall(call, call.pid.into()),
            _ => seccompy::return_syscall(call, 0),
        };
        // Whoever has made the call may be gone.
        let _ = seccompy::send_response(listener.as_raw_fd(), response);
    }
}

/// `None` once no process is left that could make one.
fn next_call(listener: &OwnedFd) -> Option<SeccompNotif> {
    loop {
        let mut watched = [PollFd::new(listener, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, None)).ok()?;
        if watched[0].revents().contains(PollFlags::HUP) {
            return None;
        }
        match seccompy::receive_notification(listener.as_raw_fd()) {
            Ok(call) => return Some(call),
            Err(
                ReceiveNotificationError::Interrupted
                | ReceiveNotificationError::Unknown(libc::EINTR),
            ) => {}
            Err(_) => return None,
        }
    }
}

/// The other filter has refused all but TCP and Unix sockets. `None` if the call is answered.
fn hand_socket(listener: &OwnedFd, call: SeccompNotif) -> Option<SeccompNotifResponse> {
    let [family, flags] = [0, 1].map(|place| call.data.args[place] as i32);
    if family == libc::AF_UNIX {
        return Some(seccompy::continue_syscall(call));
    }
    let make = || -> io::Result<()> {
        let socket = Socket::new(family.into(), Type::STREAM, None)?;
        // Only `CAP_NET_RAW` could undo it.
        socket.bind_device(Some(b"lo"))?;
        socket.set_nonblocking(flags & libc::SOCK_NONBLOCK != 0)?;
        let options = AddDescriptorOptions {
            target_descriptor_number: None,
            add_and_respond: true,
            set_descriptor_close_on_exec: flags & libc::SOCK_CLOEXEC != 0,
        };
        seccompy::add_descriptor_to_target(listener.as_raw_fd(), &call, socket.as_raw_fd(), options)
            .map(drop)
            .map_err(io::Error::other)
    };
    let error = make().err()?.raw_os_error().unwrap_or(libc::EMFILE);
    Some(seccompy::fail_syscall(call, error as u16))
}
