//! Landlock and seccomp each bind one thread and what it starts. So a new thread confines itself,
//! starts the child, and ends.

mod broker;
mod calls;
mod obstacle;
mod rules;
mod support;
mod system;
mod threads;

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus, sync::Arc};

use rustix::{
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::{CapabilitySet, capabilities, set_capabilities},
};

use crate::Sandbox;
use broker::Broker;
use obstacle::can_have_broker;
pub(crate) use obstacle::obstacle;
pub(crate) use rules::Rules;
use support::Support;
use threads::on_a_new_thread;

/// What root keeps without a sandbox: those by which it has every file and user. Others, such as
/// `SYS_ADMIN`, `PERFMON` and `NET_RAW`, would show it the gate's memory or traffic.
const HARMLESS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Runs `start` on a thread that is confined.
pub(crate) fn launch<T: Send>(
    rules: &Arc<Rules>,
    sandbox: Option<&Sandbox>,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    // For a moment that thread is confined just as the child is, which would let the child trace it.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // Our own are marked already, but not those that this process was started with.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let support = Support::here();
    let has_broker = sandbox.is_some() || !support.signals && can_have_broker();
    let broker =
        has_broker.then(|| Broker::start(Some(rules.clone()), sandbox, support)).transpose()?;
    on_a_new_thread(|| {
        // A listed folder is root's to use, whoever owns it.
        keep_capabilities(if sandbox.is_some() { CapabilitySet::DAC_OVERRIDE } else { HARMLESS })?;
        rules.bind_this_thread()?;
        calls::restrict_this_thread(sandbox, support, has_broker)?;
        if let Some(broker) = broker {
            broker.bind_this_thread()?;
        }
        start()
    })
}

/// Whether it is seccomp that has ended a child so.
pub(crate) fn has_ended(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGSYS)
}

/// Under `no_new_privs`, which Landlock sets, no program regains the others.
fn keep_capabilities(kept: CapabilitySet) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    if kept.contains(sets.permitted | sets.inheritable) {
        return Ok(());
    }
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(set_capabilities(None, sets)?)
}
