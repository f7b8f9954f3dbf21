//! One reload: every check of startup, and then a change of generation or none.

use std::{path::PathBuf, sync::atomic::Ordering, time::Duration};

use tokio::runtime::Handle;

use super::{
    Process, Reloaded,
    process::InForce,
    report::{self, Trigger},
};
use crate::{
    HostStartupError, StartupFailure,
    diagnostics::Diagnostic,
    generation::{Checked, Member, Wiring},
    notice::EventKind,
};

/// How often the files are read, if one changes meanwhile each time.
const READINGS: usize = 4;
const BETWEEN_READINGS: Duration = Duration::from_millis(250);

enum Unready {
    Faulty(StartupFailure),
    /// This file changed while the checks ran, so they may have seen half of a change.
    Changed(PathBuf),
}

impl Process {
    /// For a trigger that says when the files are ready.
    pub(super) async fn reload(&self, trigger: Trigger) -> Result<Reloaded, StartupFailure> {
        let mut in_force = self.in_force.lock().await;
        let mut checked = self.check(&mut in_force).await;
        for _ in 1..READINGS {
            if let Err(Unready::Changed(_)) = checked {
                tokio::time::sleep(BETWEEN_READINGS).await;
                checked = self.check(&mut in_force).await;
            }
        }
        let checked = checked.map_err(|unready| match unready {
            Unready::Faulty(failure) => failure,
            Unready::Changed(file) => {
                let unsettled = Diagnostic::new(format!("{} keeps changing", file.display()));
                HostStartupError::invalid_configuration(unsettled.help("reload once it is written"))
                    .into()
            }
        });
        self.conclude(&mut in_force, checked, trigger).await
    }

    /// For files that have stood still for a while. If one changes after all, nothing is attempted.
    pub(super) async fn reload_if_settled(&self) {
        let mut in_force = self.in_force.lock().await;
        let checked = match self.check(&mut in_force).await {
            Ok(checked) => Ok(checked),
            Err(Unready::Faulty(failure)) => Err(failure),
            Err(Unready::Changed(_)) => return,
        };
        // It is logged and recorded.
        let _ = self.conclude(&mut in_force, checked, Trigger::Watch).await;
    }

    async fn check(&self, in_force: &mut InForce) -> Result<Checked, Unready> {
        let wiring: Result<Wiring, _> = in_force.members.iter().map(Member::next).collect();
        let wiring =
            wiring.map_err(|name| stopped(format!("module `{name}` no longer has a successor")))?;
        let (config, inheritance) = (in_force.config.clone(), in_force.inheritance.clone());
        let files = config.files_read().for_reload();
        let noting = files.clone();
        // Reading and proving can take many seconds, which no thread that serves can spare.
        let checking = tokio::task::spawn_blocking(move || {
            let config = config.read_again(noting.clone());
            let checked = config.map(|config| {
                Handle::current().block_on(Checked::next(wiring, config, inheritance))
            });
            let stamps = noting.stamps();
            let now = stamps.taken_again();
            match stamps.changed_from(&now).next() {
                Some(file) => Err(Unready::Changed(file.to_owned())),
                None => checked.map_err(Unready::Faulty),
            }
        });
        let ended = self.stopping.run_until_cancelled(checking).await;
        *self.files.lock() = files.stamps();
        match ended {
            Some(Ok(checked)) => checked,
            Some(Err(_)) => Err(stopped("a module panicked while it read the files".to_owned())),
            None => Err(stopped("the server is shutting down".to_owned())),
        }
    }

    async fn conclude(
        &self,
        in_force: &mut InForce,
        checked: Result<Checked, StartupFailure>,
        trigger: Trigger,
    ) -> Result<Reloaded, StartupFailure> {
        tracing::info!("reloading");
        let started = async { self.faultless(checked?)?.start(&self.stopping).await }.await;
        let (record, ended) = match started {
            Ok(mut next) => {
                let reloaded = Reloaded::of(&mut next, &in_force.config);
                // Its id is then below that of any call under the new policy.
                let record = report::success(&reloaded, trigger);
                self.replace(in_force, next);
                report::log_success(&reloaded);
                (record, Ok(reloaded))
            }
            Err(failure) => {
                report::log_failure(&failure);
                (report::failure(&failure, in_force.policy.clone(), trigger), Err(failure))
            }
        };
        self.services.observers.reloaded(ended.is_ok());
        let record = in_force.subscribers.attach(EventKind::ConfigReload, record);
        // A store that is away must not keep a grant from being revoked.
        self.services.trail.record_now_or_later(record).await;
        ended
    }

    fn faultless(&self, mut checked: Checked) -> Result<Checked, StartupFailure> {
        if self.is_mounted.load(Ordering::Relaxed) && !checked.authenticates() {
            checked.findings.certain_fault(Self::mounted_without_authenticator());
        }
        checked.findings.require_variables();
        checked.findings = checked.findings.into_result()?;
        Ok(checked)
    }

    pub(crate) fn mounted_without_authenticator() -> HostStartupError {
        let needed = Diagnostic::new("being mounted in another server needs an authenticator")
            .help("add one with `.authenticator(…)`, or add the identity module and configure it");
        HostStartupError::authentication_required(needed)
    }
}

fn stopped(why: String) -> Unready {
    Unready::Faulty(HostStartupError::start_failed(Diagnostic::new(why)).into())
}
