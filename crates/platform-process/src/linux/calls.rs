//! The system calls that a child is refused, since Landlock does not see what they do.

use std::{collections::BTreeMap, io};

use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp as Is, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::Support;
use crate::{Network, Sandbox};

/// Of `fcntl` and `ioctl`. Each names a process that is then sent SIGIO, which ends it.
const F_SETOWN_EX: u32 = 15;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
const SOCKET_KIND: u64 = 0xf;
const SIGN: u64 = 1 << 31;

/// They reach the kernel's keys or other processes, or would make a socket unseen.
const OUT_OF_A_SANDBOX: [c_long; 20] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_perf_event_open,
    libc::SYS_request_key,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
    libc::SYS_userfaultfd,
];

/// A test of the low half of an argument: its place, the comparison, and the value.
type Test = (u8, Is, u32);

/// For each call, the cases in which it is refused. With none, it always is.
#[derive(Default)]
struct Refused(BTreeMap<c_long, Vec<SeccompRule>>);

pub(super) fn restrict_this_thread(
    sandbox: Option<&Sandbox>,
    support: Support,
    has_broker: bool,
) -> io::Result<()> {
    let mut refused = Refused::default();
    refused.reaching_the_gate(support, has_broker);
    if let Some(sandbox) = sandbox {
        refused.0.extend(OUT_OF_A_SANDBOX.map(|call| (call, Vec::new())));
        refused.sockets(&sandbox.network, support);
    }
    let architecture = std::env::consts::ARCH.try_into().map_err(io::Error::other)?;
    let refusal = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let filter = SeccompFilter::new(refused.0, SeccompAction::Allow, refusal, architecture);
    let compiled = filter.and_then(BpfProgram::try_from).map_err(io::Error::other)?;
    seccompiler::apply_filter(&[refusing_x32(), compiled].concat()).map_err(io::Error::other)
}

/// On x86-64 each call has a second number, which a list of refusals would miss.
fn refusing_x32() -> BpfProgram {
    const X32: u32 = 0x4000_0000;
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32, 1),
        step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.unsigned_abs(), 0),
    ]
}

fn condition((place, comparison, value): Test) -> SeccompCondition {
    SeccompCondition::new(place, SeccompCmpArgLen::Dword, comparison, value.into())
        .expect("a call has six arguments")
}

/// The gate's process group. It is 0 if that began outside this namespace, which `rustix` takes to be impossible.
pub(super) fn own_group() -> i32 {
    nix::unistd::getpgrp().as_raw()
}

fn number(constant: i32) -> u32 {
    constant.cast_unsigned()
}

impl Refused {
    fn always(&mut self, call: c_long) {
        self.0.insert(call, Vec::new());
    }

    fn when(&mut self, call: c_long, tests: impl IntoIterator<Item = Test>) {
        self.when_all(call, tests.into_iter().map(condition).collect());
    }

    fn when_all(&mut self, call: c_long, conditions: Vec<SeccompCondition>) {
        self.0
            .entry(call)
            .or_default()
            .push(SeccompRule::new(conditions).expect("it has a condition"));
    }

    fn reaching_the_gate(&mut self, support: Support, has_broker: bool) {
        let gate = std::process::id();
        let group = own_group();
        let launcher = number(rustix::thread::gettid().as_raw_pid());
        // Landlock lets a child signal the thread that has started it, until that has ended.
        let mut targets = vec![vec![(Is::Eq, launcher)]];
        if !support.signals {
            targets.push(vec![(Is::Eq, number(-1))]);
            if group != 0 {
                targets.push(vec![(Is::Eq, number(-group))]);
                // Joining the gate's group would make that the child's own.
                self.when(libc::SYS_setpgid, [(1, Is::Eq, number(group))]);
            }
            // The id of any thread of the gate would do, and those are not known in advance.
            let any_process = [(Is::MaskedEq(SIGN), 0), (Is::Ne, 0)];
            if has_broker {
                let owner = any_process.map(|(is, value)| (2, is, value));
                self.when(
                    libc::SYS_fcntl,
                    owner.into_iter().chain([(1, Is::Eq, number(libc::F_SETOWN))]),
                );
            } else {
                targets.push(any_process.into());
            }
        }
        for target in targets {
            let at = |place| target.iter().map(move |(is, value)| (place, is.clone(), *value));
            for call in [libc::SYS_kill, libc::SYS_tkill, libc::SYS_rt_sigqueueinfo] {
                self.when(call, at(0).chain([(1, Is::Ne, 0)]));
            }
            self.when(libc::SYS_fcntl, at(2).chain([(1, Is::Eq, number(libc::F_SETOWN))]));
        }
        for call in [libc::SYS_tgkill, libc::SYS_rt_tgsigqueueinfo] {
            self.when(call, [(0, Is::Eq, gate)]);
        }
        self.always(libc::SYS_pidfd_send_signal);
        self.when(libc::SYS_fcntl, [(1, Is::Eq, F_SETOWN_EX)]);
        // The last two type into the terminal from which the gate was started.
        for request in [FIOSETOWN, SIOCSPGRP, libc::TIOCSTI as u32, libc::TIOCLINUX as u32] {
            self.when(libc::SYS_ioctl, [(1, Is::Eq, request)]);
        }
        // A limit of another process, such as that on its time, could end it.
        let sets_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Is::Ne, 0);
        let sets_limit = sets_limit.expect("a call has six arguments");
        self.when_all(libc::SYS_prlimit64, vec![condition((0, Is::Ne, 0)), sets_limit]);
    }

    fn sockets(&mut self, network: &Network, support: Support) {
        let mut families = Vec::new();
        if support.unix_sockets {
            families.push(libc::AF_UNIX);
        } else {
            // One of such a pair can send to any path.
            for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
                self.when(libc::SYS_socketpair, [(1, Is::MaskedEq(SOCKET_KIND), number(kind))]);
            }
        }
        self.when(libc::SYS_socketpair, [(0, Is::Ne, number(libc::AF_UNIX))]);
        if *network != Network::None {
            families.extend([libc::AF_INET, libc::AF_INET6]);
        }
        if *network == Network::Any {
            // The C library asks it which addresses this machine has.
            families.push(libc::AF_NETLINK);
            let netlink = (0, Is::Eq, number(libc::AF_NETLINK));
            self.when(libc::SYS_socket, [netlink, (2, Is::Ne, number(libc::NETLINK_ROUTE))]);
        }
        if let Network::Hosts(_) = network {
            self.all_but_plain_tcp();
        }
        if families.is_empty() {
            return self.always(libc::SYS_socket);
        }
        self.when(libc::SYS_socket, families.into_iter().map(|family| (0, Is::Ne, number(family))));
    }

    /// Landlock checks the port of `connect` on a TCP socket, and of nothing else.
    fn all_but_plain_tcp(&mut self) {
        let is_of_network = (0, Is::Ne, number(libc::AF_UNIX));
        for kind in (0..=SOCKET_KIND as u32).filter(|kind| *kind != number(libc::SOCK_STREAM)) {
            self.when(
                libc::SYS_socket,
                [is_of_network.clone(), (1, Is::MaskedEq(SOCKET_KIND), kind)],
            );
        }
        self.when(libc::SYS_socket, [(2, Is::Ne, 0), (2, Is::Ne, number(libc::IPPROTO_TCP))]);
        // It binds a port that is not bound yet.
        self.always(libc::SYS_listen);
        // Fast Open connects as it sends.
        let fast_open = number(libc::MSG_FASTOPEN);
        for (call, place) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            self.when(call, [(place, Is::MaskedEq(fast_open.into()), fast_open)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        os::unix::{net::UnixStream, process::CommandExt},
        process::Command,
    };

    use super::{
        super::{Broker, on_a_new_thread},
        *,
    };

    /// Runs `work` where seccomp alone stands in for all that an older Landlock lacks.
    fn on_an_older_kernel<T: Send>(
        sandbox: Option<&Sandbox>,
        has_broker: bool,
        work: impl FnOnce() -> T + Send,
    ) -> T {
        let mut support = Support::here();
        (support.signals, support.unix_sockets) = (false, false);
        let broker = has_broker.then(|| Broker::start(None, sandbox, support).unwrap());
        let confined = on_a_new_thread(|| {
            restrict_this_thread(sandbox, support, has_broker)?;
            broker.map_or(Ok(()), Broker::bind_this_thread).map(|()| work())
        });
        confined.unwrap()
    }

    #[test]
    fn an_older_kernel_refuses_a_signal_to_the_gate_and_allows_one_to_a_programs_own_child() {
        let run = |script: &str| {
            Command::new("sh").args(["-c", script]).process_group(0).output().unwrap()
        };
        // SIGCONT does nothing to a process that runs.
        let to_thread = format!("kill -s CONT {}", rustix::thread::gettid().as_raw_pid());
        for script in ["kill -s CONT $PPID", &to_thread] {
            assert!(run(script).status.success());
            for (sandbox, has_broker) in
                [(None, false), (None, true), (Some(&Sandbox::default()), true)]
            {
                let refused = on_an_older_kernel(sandbox, has_broker, || run(script));
                assert!(
                    String::from_utf8_lossy(&refused.stderr).contains("not permitted"),
                    "{refused:?}"
                );
            }
        }
        for sandbox in [None, Some(&Sandbox::default())] {
            let ended =
                on_an_older_kernel(sandbox, true, || run("sleep 20 & kill -s KILL $!; wait $!"));
            assert_eq!(ended.status.code(), Some(137), "{ended:?}");
        }
    }

    #[test]
    fn an_older_kernel_refuses_a_sandbox_every_unix_socket_but_a_pair() {
        let (connected, pair) = on_an_older_kernel(Some(&Sandbox::default()), false, || {
            (UnixStream::connect("/nowhere"), UnixStream::pair())
        });
        assert_eq!(connected.unwrap_err().raw_os_error(), Some(libc::EPERM));
        pair.unwrap();
    }
}
