use platform_hosting::Principal;
use serde_json::{Map, Value};

use super::{ToolError, ToolResult};

/// What a tool would do, told without doing it. A tool whose work is data, such as a manifest's, has one.
///
/// Nothing that it gives may hold a secret, and none of its methods may reach outside the process.
pub trait ToolPlan: Send + Sync + 'static {
    /// All that decides what a call does, for the lock file. It must be the same on every machine.
    fn behaviour(&self) -> Value;

    /// What a call with these valid arguments would send.
    fn sends(&self, caller: &Principal, arguments: Value) -> Result<Value, ToolError>;

    /// The values that it would send in place of arguments that are absent or empty, by parameter.
    /// An approver is shown them. An error keeps a call that cannot run from being held.
    fn defaults(
        &self,
        caller: &Principal,
        arguments: &Value,
    ) -> Result<Map<String, Value>, ToolError> {
        let _ = (caller, arguments);
        Ok(Map::new())
    }

    /// What the model would get for this answer, which is a test's `reply`.
    fn shows(&self, reply: &Value) -> Result<ToolResult, ToolError>;
}

impl std::fmt::Debug for dyn ToolPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ToolPlan")
    }
}
