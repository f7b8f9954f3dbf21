use std::sync::Arc;

use platform_hosting::AuditOutcome;
use serde_json::Value;

use crate::{
    ToolError, ToolResult,
    catalogue::Entry,
    pipeline::{Ending, held_to_schema},
};

/// What would become of a call. `Debug` shows no argument.
pub struct DryRun {
    /// The outcome, and what the model would be told.
    pub(super) refusal: Option<(AuditOutcome, String)>,
    pub(super) is_unknown: bool,
    pub(super) lacking: Option<String>,
    pub(super) reason: String,
    pub(super) sends: Option<Value>,
    pub(super) tool: Option<Arc<Entry>>,
}

impl DryRun {
    pub(super) fn ended(ending: Ending) -> Self {
        let outcome = ending.outcome();
        let reason = match &ending {
            Ending::Unknown => Some("no such tool is exposed".to_owned()),
            Ending::Denied(denial) => Some(denial.for_operator()),
            Ending::Refused(refusal) => Some(refusal.for_operator.clone()),
            _ => None,
        };
        let lacking = match &ending {
            Ending::Refused(refusal) => refusal.lacking.clone(),
            _ => None,
        };
        let answer = ending.into_answer().ok();
        let text = answer.as_ref().and_then(|result| result.content().first()?.as_text());
        let message = text.unwrap_or("Unknown tool").to_owned();
        let reason = reason.unwrap_or(message.clone());
        Self {
            refusal: Some((outcome, message)),
            is_unknown: answer.is_none(),
            lacking,
            reason,
            sends: None,
            tool: None,
        }
    }

    /// Whether the tool would run at once. It is false for a call that a person must first agree to.
    pub fn is_allowed(&self) -> bool {
        self.refusal.is_none()
    }

    /// If it would not: the outcome that the trail would have.
    pub fn outcome(&self) -> Option<&AuditOutcome> {
        self.refusal.as_ref().map(|(outcome, _)| outcome)
    }

    /// If it would not: what the model would be told.
    pub fn message(&self) -> Option<&str> {
        self.refusal.as_ref().map(|(_, message)| message.as_str())
    }

    /// Whether the caller would be answered as for a tool that does not exist.
    pub fn looks_unknown(&self) -> bool {
        self.is_unknown
    }

    /// The attribute that the caller lacks, if that is why they would be denied.
    #[doc(hidden)]
    pub fn lacking_attribute(&self) -> Option<&str> {
        self.lacking.as_deref()
    }

    /// What decided, for the operator.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What would be sent, if the call is allowed or only needs approval, and the tool has a [plan](crate::ToolPlan).
    pub fn sends(&self) -> Option<&Value> {
        self.sends.as_ref()
    }

    /// What the model would then get for this answer.
    pub fn shows(&self, reply: &Value) -> Option<Result<ToolResult, ToolError>> {
        let tool = self.tool.as_ref()?;
        Some(tool.plan.as_ref()?.shows(reply).map(|result| held_to_schema(tool, result)))
    }
}

impl std::fmt::Debug for DryRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DryRun")
            .field("outcome", &self.outcome())
            .field("reason", &self.reason)
            .finish_non_exhaustive()
    }
}
