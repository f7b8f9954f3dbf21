//! What this kernel can enforce, and lets this process ask for.

use std::sync::LazyLock;

use landlock::{
    AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetError, Scope,
};

use super::{broker::Broker, calls, on_a_new_thread};
use crate::{Network, Sandbox};

#[derive(Clone, Copy)]
pub(super) struct Support {
    /// Linux 6.2. Before it, a file that may not be written can still be emptied.
    files: bool,
    /// Linux 6.7.
    ports: bool,
    /// Linux 6.12. Before it, the broker judges each signal. With no broker, none goes to a single process.
    pub(super) signals: bool,
    /// Linux 7.1. Before it, seccomp refuses a sandbox every Unix socket.
    pub(super) unix_sockets: bool,
}

impl Support {
    pub(super) fn here() -> Self {
        static HERE: LazyLock<Support> = LazyLock::new(|| Support {
            files: has(|ruleset| ruleset.handle_access(AccessFs::Truncate)),
            ports: has(|ruleset| ruleset.handle_access(AccessNet::ConnectTcp)),
            signals: has(|ruleset| ruleset.scope(Scope::Signal)),
            unix_sockets: has(|ruleset| ruleset.handle_access(AccessFs::ResolveUnix)),
        });
        *HERE
    }
}

fn has(feature: impl FnOnce(Ruleset) -> Result<Ruleset, RulesetError>) -> bool {
    let demanding = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    feature(demanding).and_then(Ruleset::create).is_ok()
}

pub(super) fn can_have_broker() -> bool {
    static BROKERS: LazyLock<bool> = LazyLock::new(|| {
        let broker = Broker::start(None, None, Support::here());
        broker.and_then(|broker| on_a_new_thread(|| broker.bind_this_thread())).is_ok()
    });
    *BROKERS
}

pub(crate) fn obstacle(sandbox: Option<&Sandbox>) -> Option<&'static str> {
    static FILTERS: LazyLock<bool> = LazyLock::new(|| {
        on_a_new_thread(|| calls::restrict_this_thread(None, Support::here(), false)).is_ok()
    });
    let support = Support::here();
    let lists_hosts = sandbox.is_some_and(|sandbox| matches!(sandbox.network, Network::Hosts(_)));
    if !support.files {
        Some(
            "it takes Linux 6.2 with Landlock turned on, and no filter that refuses the `landlock_*` system calls",
        )
    } else if !*FILTERS {
        Some("it takes seccomp on x86-64, AArch64 or RISC-V, and no filter that refuses it")
    } else if sandbox.is_some() && !can_have_broker() {
        Some("a `sandbox` takes a seccomp listener, and this container or service allows none")
    } else if lists_hosts && !support.ports {
        Some("a list of hosts takes Linux 6.7")
    } else {
        None
    }
}
