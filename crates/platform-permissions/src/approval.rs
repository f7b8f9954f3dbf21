use std::fmt;

use crate::Permission;

/// Who must agree to a call before it runs. The less demanding one sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Approval {
    /// The caller, in person.
    Confirmation,
    /// Somebody else, who holds this permission.
    By(Permission),
}

impl Approval {
    /// The permission that the other person needs. `None` for a confirmation.
    pub fn permission(&self) -> Option<&Permission> {
        match self {
            Self::Confirmation => None,
            Self::By(permission) => Some(permission),
        }
    }
}

/// In words, such as `` approved by a holder of `refunds.approve` ``.
impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Confirmation => f.write_str("confirmed by the caller"),
            Self::By(permission) => write!(f, "approved by a holder of `{permission}`"),
        }
    }
}
