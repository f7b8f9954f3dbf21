use platform_permissions::{Decision, Permission};

use super::{Refusal, reason::Reason};

/// The caller does not hold a permission.
pub(crate) struct Denial {
    pub(crate) permission: Permission,
    pub(crate) decision: Decision,
}

impl Denial {
    /// Not the provider's own reason, which may quote an argument.
    pub(crate) fn reason(&self) -> Reason {
        let permission = self.permission.as_str();
        match self.decision.denied_by() {
            None => Reason::naming("missing_permission", permission),
            Some(provider) => {
                Reason::new("provider", format!("`{provider}` denies `{permission}`"))
                    .under(provider)
            }
        }
    }

    pub(crate) fn for_operator(&self) -> String {
        match self.decision.denied_by() {
            None => format!(
                "the caller lacks the permission `{}`, which no grant gives them",
                self.permission
            ),
            Some(_) => format!("`{}` is {}", self.permission, self.decision),
        }
    }
}

/// Why the gate does not let a call through.
pub(crate) enum Rejection {
    /// The caller does not hold the permission.
    Denied(Denial),
    /// They hold it, and may not make this call.
    Refused(Refusal),
    /// A permission provider could not answer.
    Undecided,
    /// With the words for the model.
    InvalidArguments(String, Reason),
    /// The caller's other large arguments, or everybody's, were still being checked.
    ValidationBusy,
}
