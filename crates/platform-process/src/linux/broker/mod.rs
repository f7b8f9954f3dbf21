//! Answers, in place of the kernel, those system calls of one child that neither Landlock nor a filter can judge.

mod call;
mod modes;
mod signals;
mod sockets;

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    sync::{Arc, mpsc},
    thread,
};

use libc::c_long;
use rustix::event::{PollFd, PollFlags, poll};
use seccompy::{
    Filter, FilterAction, FilterArgs, FilterWithListenerFlags, ReceiveNotificationError,
    SeccompNotif,
};

use super::{Rules, Support};
use crate::{Network, Sandbox};
use call::Call;
use signals::Signals;

pub(super) struct Broker {
    listener: mpsc::Sender<OwnedFd>,
    calls: Vec<c_long>,
}

impl Broker {
    /// From a thread that is not confined. Its own ends with the last process of the child.
    pub(super) fn start(
        rules: Option<Arc<Rules>>,
        sandbox: Option<&Sandbox>,
        support: Support,
    ) -> io::Result<Self> {
        let mut calls = signals::calls(sandbox.is_some(), support);
        if let Some(sandbox) = sandbox {
            calls.extend(modes::calls());
            if matches!(sandbox.network, Network::Hosts(_)) {
                calls.push(libc::SYS_socket);
            }
        }
        let signals = Signals::new(sandbox.is_some(), support);
        let (listener, handed_over) = mpsc::channel();
        let answering = move || {
            handed_over.recv().map(|listener| answer_all(&listener, signals, rules.as_deref()))
        };
        thread::Builder::new().name("broker".to_owned()).spawn(answering)?;
        Ok(Self { listener, calls })
    }

    pub(super) fn bind_this_thread(self) -> io::Result<()> {
        let mut filter = Filter::new(FilterArgs {
            default_action: FilterAction::Allow,
            ..FilterArgs::default()
        });
        let calls = Vec::from_iter(self.calls.iter().map(|call| *call as u32));
        filter.add_syscall_group(&calls, FilterAction::UserNotif);
        let program = filter.compile().map_err(io::Error::other)?;
        rustix::thread::set_no_new_privs(true)?;
        let flags =
            FilterWithListenerFlags { ignore_non_fatal_signals: true, ..Default::default() };
        let listener = seccompy::set_filter_with_listener(flags, &program);
        self.listener.send(listener.map_err(io::Error::other)?).map_err(io::Error::other)
    }
}

fn answer_all(listener: &OwnedFd, mut signals: Signals, rules: Option<&Rules>) {
    let of_modes = modes::calls();
    while let Some(made) = next_call(listener) {
        let call = Call { listener, made };
        match call.number() {
            libc::SYS_socket => sockets::answer(call),
            number if of_modes.contains(&number) => modes::answer(call, rules),
            _ => signals.answer(call),
        }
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
                | ReceiveNotificationError::Unknown(libc::EINTR | libc::ENOENT),
            ) => {}
            Err(_) => return None,
        }
    }
}
