use std::fmt;

use super::{Finding, HostStartupError, report_of};

/// Every fault of a failed startup, ordered by file and line.
///
/// `Display` folds many faults of one kind into a line. `Debug` prints the same, so returning it
/// from `main` gives readable messages.
#[derive(Clone)]
pub struct StartupFailure {
    faults: Vec<HostStartupError>,
    warnings: Vec<Finding>,
    advice: Vec<Finding>,
}

impl StartupFailure {
    pub(crate) fn new(
        mut faults: Vec<HostStartupError>,
        warnings: Vec<Finding>,
        advice: Vec<Finding>,
    ) -> Self {
        faults.sort_by_cached_key(|fault| (fault.diagnostic().order(), fault.code()));
        Self { faults, warnings, advice }
    }

    /// The faults. There is at least one.
    pub fn faults(&self) -> &[HostStartupError] {
        &self.faults
    }

    /// The warnings found beside them.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// The advice found beside them.
    pub fn advice(&self) -> &[Finding] {
        &self.advice
    }
}

impl From<HostStartupError> for StartupFailure {
    fn from(fault: HostStartupError) -> Self {
        Self::new(vec![fault], Vec::new(), Vec::new())
    }
}

impl fmt::Display for StartupFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults = Vec::from_iter(self.faults.iter().cloned().map(Finding::from));
        f.write_str(&report_of(&faults))?;
        let count = self.faults.len();
        write!(f, "{count} fault{} found", if count == 1 { "" } else { "s" })
    }
}

impl fmt::Debug for StartupFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "startup failed\n\n{self}")
    }
}

impl std::error::Error for StartupFailure {}
