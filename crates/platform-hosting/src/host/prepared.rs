use tokio_util::sync::CancellationToken;

use super::Host;
use crate::{Finding, StartupFailure, generation::Checked, logging};

/// A host that passed every check and has opened nothing.
pub struct PreparedHost {
    checked: Checked,
    warnings: Vec<Finding>,
    advice: Vec<Finding>,
}

impl PreparedHost {
    pub(super) fn new(checked: Checked) -> Self {
        Self { warnings: checked.findings.warnings(), advice: checked.findings.advice(), checked }
    }

    /// What the checks found that does not stop startup, ordered by file and line.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// What the checks found worth saying that is no warning. Many of one kind are folded into one.
    pub fn advice(&self) -> &[Finding] {
        &self.advice
    }

    /// Starts the modules in order. If one fails, those before it are stopped again.
    pub async fn start(self) -> Result<Host, StartupFailure> {
        let Self { mut checked, warnings, advice } = self;
        checked.findings.require_variables();
        checked.findings = checked.findings.into_result()?;
        checked.publish();
        match checked.start(&CancellationToken::new()).await {
            Ok(generation) => Ok(Host::new(generation, warnings, advice)),
            Err(failure) => {
                logging::flush().await;
                Err(failure)
            }
        }
    }
}

impl std::fmt::Debug for PreparedHost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PreparedHost").finish_non_exhaustive()
    }
}
