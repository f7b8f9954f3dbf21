//! Why the rules refuse a call.

use crate::policy::reason::Reason;

/// No text of it holds an argument's value.
pub(crate) struct Refusal {
    pub(crate) for_model: String,
    /// The rule that decided, and where it is written.
    pub(crate) for_operator: String,
    pub(crate) reason: Reason,
    /// The attribute for want of which the arguments were not even looked at.
    pub(crate) lacking: Option<String>,
}

impl Refusal {
    /// `needed_by` is the rule as the operator is told of it, and `rule` is its name alone.
    pub(super) fn lacking(attribute: &str, needed_by: &str, rule: &str) -> Self {
        let concerning = format!("`{attribute}`, which `{rule}` needs");
        Self {
            reason: Reason::new("missing_attribute", concerning).under(rule),
            for_model: format!(
                "Denied: this call needs your `{attribute}`, which your credential does not carry. The tool did not run."
            ),
            for_operator: format!(
                "{needed_by} needs the attribute `{attribute}`, which the caller lacks"
            ),
            lacking: Some(attribute.to_owned()),
        }
    }

    /// For a provider's or a tool's own reason, which never reaches the caller.
    pub(crate) fn unexplained(for_operator: String, reason: Reason) -> Self {
        Self {
            reason,
            for_model:
                "Denied: you may not make this call with these arguments. The tool did not run."
                    .to_owned(),
            for_operator,
            lacking: None,
        }
    }
}
