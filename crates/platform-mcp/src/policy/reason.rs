//! Why a call has not run, as records, log lines and metrics say it.

use std::fmt;

/// A code, and what that concerns. It holds no argument, and no other text that a caller chose.
#[derive(Clone)]
pub(crate) struct Reason {
    pub(crate) code: &'static str,
    /// The rule, grant or permission under which it is counted. It may be empty.
    pub(crate) rule: Box<str>,
    concerning: Box<str>,
}

impl Reason {
    pub(crate) const SUSPENDED: &str = "suspended";

    pub(crate) fn new(code: &'static str, concerning: impl Into<Box<str>>) -> Self {
        Self { code, rule: Box::default(), concerning: concerning.into() }
    }

    /// For a rule or a permission whose name says all.
    pub(crate) fn naming(code: &'static str, name: &str) -> Self {
        Self::new(code, format!("`{name}`")).under(name)
    }

    pub(crate) fn under(self, rule: impl Into<Box<str>>) -> Self {
        Self { rule: rule.into(), ..self }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.concerning)
    }
}
