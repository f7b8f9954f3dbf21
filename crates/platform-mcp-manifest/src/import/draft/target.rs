use serde_json::Value;

/// An entry of `apis` that tools are drafted for.
pub(super) struct Target {
    pub(super) name: String,
    pub(super) base_url: String,
    /// The entry, if the manifest has it already.
    pub(super) written: Option<Value>,
}
