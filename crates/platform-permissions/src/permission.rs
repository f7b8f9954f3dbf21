use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

/// The name of a permission. It matches `[A-Za-z0-9_.-]+` and is compared exactly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission(Arc<str>);

impl Permission {
    /// Checks the spelling of a name. Whether anyone declares it is a catalogue's question.
    pub fn new(name: &str) -> Result<Self, InvalidPermissionName> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
        if name.is_empty() || !name.bytes().all(allowed) {
            return Err(InvalidPermissionName(name.to_owned()));
        }
        Ok(Self(name.into()))
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Permission {
    type Err = InvalidPermissionName;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::new(name)
    }
}

impl Borrow<str> for Permission {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A name outside `[A-Za-z0-9_.-]+`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not a permission name: use only letters, digits, `_`, `.` and `-`")]
pub struct InvalidPermissionName(String);
