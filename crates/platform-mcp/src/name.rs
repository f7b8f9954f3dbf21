use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

/// The name of a tool. It matches `[A-Za-z0-9_.-]{1,128}` and is compared exactly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ToolName(Arc<str>);

impl ToolName {
    /// Checks the spelling of a name.
    pub fn new(name: &str) -> Result<Self, InvalidToolName> {
        if Self::is_valid(name) { Ok(Self(name.into())) } else { Err(InvalidToolName(())) }
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_valid(name: &str) -> bool {
        is_spelt_with(name, b"_.-", 128)
    }
}

/// Whether `name` is 1 to `longest` letters, digits and bytes of `punctuation`.
pub(crate) fn is_spelt_with(name: &str, punctuation: &[u8], longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || punctuation.contains(&byte))
}

impl FromStr for ToolName {
    type Err = InvalidToolName;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::new(name)
    }
}

impl Borrow<str> for ToolName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ToolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A name outside `[A-Za-z0-9_.-]{1,128}`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a tool's name is 1 to 128 letters, digits, `_`, `.` and `-`")]
pub struct InvalidToolName(());

/// What messages call a producer. Any text will do, but no two producers may share it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ToolProducerName(Arc<str>);

impl ToolProducerName {
    /// Names a producer.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self(name.into())
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for ToolProducerName {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for ToolProducerName {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

impl fmt::Display for ToolProducerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
