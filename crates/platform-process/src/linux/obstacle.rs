//! What this machine lacks to confine a program, found by trying.

use std::sync::LazyLock;

use super::{Support, broker::Broker, calls, on_a_new_thread};
use crate::{Network, Sandbox};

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
