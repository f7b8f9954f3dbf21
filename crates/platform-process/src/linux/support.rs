//! What this kernel can enforce.

use std::sync::LazyLock;

use landlock::{
    AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetError, Scope,
};

#[derive(Clone, Copy)]
pub(super) struct Support {
    /// Linux 6.2. Before it, a file that may not be written can still be emptied.
    pub(super) files: bool,
    /// Linux 6.7.
    pub(super) ports: bool,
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
