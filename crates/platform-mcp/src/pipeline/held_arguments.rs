//! Which arguments can wait for a person.

use platform_schema::explain::Problems;
use serde_json::Value;

use super::Ending;
use crate::policy::invalid;

const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// The text that is kept of a held call's arguments. A person must be able to read them all.
pub(crate) fn holdable(arguments: &Value) -> Result<String, Ending> {
    let text = arguments.to_string();
    let problem = if text.len() > MAX_ARGUMENT_BYTES {
        format!(
            "this call needs a person's approval, so they may be at most {MAX_ARGUMENT_BYTES} bytes of JSON, and they are {}",
            text.len()
        )
    } else if text.parse::<Value>().is_err() {
        "they are nested too deeply to be held for a person's approval".to_owned()
    } else {
        return Ok(text);
    };
    Err(invalid(Problems::new(problem, "they are too large to be held")).into())
}
