//! Process groups and signals.
//!
//! Nothing in a sandbox leaves its process group, so all of it ends with the child. A process that
//! asks for a group is told that it has one, which is then itself and its descendants.
//!
//! Before Linux 6.12 Landlock does not keep a signal within the child, so each is judged here.

use std::{collections::BTreeSet, fs, io, iter::successors};

use libc::c_long;
use rustix::{
    io::Errno,
    process::{Pid, Signal, kill_process},
};

use super::{super::calls::own_group, Call, Support};

/// Of the way from a process to the child.
const MAX_DEPTH: usize = 64;

pub(super) struct Signals {
    is_sandbox: bool,
    is_scoped: bool,
    /// The one real group of a sandbox.
    group: Option<i32>,
    /// Those that have been told that they lead a group.
    leaders: BTreeSet<i32>,
}

pub(super) fn calls(is_sandbox: bool, support: Support) -> Vec<c_long> {
    let mut calls = vec![libc::SYS_kill];
    if is_sandbox {
        calls.extend([libc::SYS_setpgid, libc::SYS_setsid, libc::SYS_getpgid]);
        #[cfg(target_arch = "x86_64")]
        calls.push(libc::SYS_getpgrp);
    }
    if !support.signals {
        calls.extend([libc::SYS_tkill, libc::SYS_rt_sigqueueinfo]);
    }
    calls
}

impl Signals {
    pub(super) fn new(is_sandbox: bool, support: Support) -> Self {
        Self { is_sandbox, is_scoped: support.signals, group: None, leaders: BTreeSet::new() }
    }

    pub(super) fn answer(&mut self, call: Call<'_>) {
        let target = call.argument(0);
        let own = process_of(call.thread());
        let process = if target == 0 { own } else { target };
        match call.number() {
            // The first is our own, before the program runs.
            libc::SYS_setpgid if self.group.is_none() => {
                self.group = Some(call.thread());
                call.leave_to_the_kernel();
            }
            libc::SYS_setpgid => {
                if [0, process].contains(&call.argument(1)) {
                    self.make_leader(process);
                }
                call.end(Ok(0));
            }
            libc::SYS_setsid => {
                self.make_leader(own);
                call.end(Ok(own));
            }
            libc::SYS_getpgid => self.tell_group(process, call),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_getpgrp => self.tell_group(own, call),
            _ => self.signal(own, call),
        }
    }

    fn tell_group(&self, process: i32, call: Call<'_>) {
        match self.leader_of(process) {
            Some(leader) => call.end(Ok(leader)),
            None => call.leave_to_the_kernel(),
        }
    }

    fn signal(&self, sender: i32, call: Call<'_>) {
        let target = call.argument(0);
        let leader = match target {
            _ if call.number() != libc::SYS_kill => None,
            0 => self.leader_of(sender),
            _ => Some(target.wrapping_neg()).filter(|leader| self.leaders.contains(leader)),
        };
        if let Some(leader) = leader {
            return self.signal_all_under(leader, call);
        }
        match self.may_signal(target) {
            Ok(()) => call.leave_to_the_kernel(),
            Err(refusal) => call.end(Err(refusal)),
        }
    }

    /// The filter has refused a signal to everybody, and to the gate's group.
    fn may_signal(&self, target: i32) -> io::Result<()> {
        let group = match target {
            _ if self.is_scoped => return Ok(()),
            0 => return Ok(()),
            ..0 => target.wrapping_neg(),
            _ => group_of(target).ok_or(Errno::SRCH)?,
        };
        let is_within =
            if self.is_sandbox { self.group == Some(group) } else { group != own_group() };
        if is_within { Ok(()) } else { Err(Errno::PERM.into()) }
    }

    fn signal_all_under(&self, leader: i32, call: Call<'_>) {
        let all = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = all.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let members =
            Vec::from_iter(all.filter(|process| self.leader_of(*process) == Some(leader)));
        let signal = Signal::from_named_raw(call.argument(1));
        if signal.is_none() && call.argument(1) != 0 {
            return call.end(Err(Errno::INVAL.into()));
        }
        call.end(if members.is_empty() { Err(Errno::SRCH.into()) } else { Ok(0) });
        for (member, signal) in
            members.into_iter().filter_map(|member| Pid::from_raw(member).zip(signal))
        {
            let _ = kill_process(member, signal);
        }
    }

    fn make_leader(&mut self, process: i32) {
        let group = self.group;
        self.leaders.insert(process);
        self.leaders.retain(|leader| group_of(*leader) == group && Some(*leader) != group);
    }

    fn leader_of(&self, process: i32) -> Option<i32> {
        if self.leaders.is_empty() {
            return None;
        }
        successors(Some(process), |process| parent_of(*process))
            .take(MAX_DEPTH)
            .take_while(|process| group_of(*process) == self.group)
            .find(|process| self.leaders.contains(process))
    }
}

/// It takes the id of any thread too. Where `/proc` hides the gate, no signal reaches that either.
fn group_of(process: i32) -> Option<i32> {
    fields_of(process).map(|(_, group)| group)
}

fn process_of(thread: i32) -> i32 {
    let status = fs::read(format!("/proc/{thread}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    status
        .lines()
        .find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
        .unwrap_or(thread)
}

fn parent_of(process: i32) -> Option<i32> {
    fields_of(process).map(|(parent, _)| parent)
}

/// Its parent and its group, which follow its name and its state in proc_pid_stat(5).
fn fields_of(process: i32) -> Option<(i32, i32)> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}
