use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a held call would act on, as the tool under its `preview` gave it when the call was held.
///
/// Others may have written its text. Show it as text, as you do arguments. `Debug` does not show it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preview {
    /// That tool has answered.
    Shown {
        /// Its name.
        tool: String,
        /// What it was called with, and the defaults that it ran with.
        arguments: Map<String, Value>,
        /// Its shaped result, or the start of that.
        text: String,
        /// Whether the result went on beyond 16 KiB.
        is_cut: bool,
    },
    /// There is none, for this reason.
    Missing(String),
}

impl std::fmt::Debug for Preview {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Preview").finish_non_exhaustive()
    }
}
