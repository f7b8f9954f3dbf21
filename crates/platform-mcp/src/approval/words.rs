//! What the model and the caller are told of a held call.

use std::time::SystemTime;

use serde_json::Value;

use super::HeldCall;
use crate::visible_json;

fn time(time: SystemTime) -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_seconds(time)
}

pub(crate) fn held(held: &HeldCall, page: Option<String>) -> String {
    let (who, done) = if held.is_confirmation() {
        ("your user confirms", "confirmed")
    } else {
        ("another person approves", "approved")
    };
    let mut words = format!(
        "Approval required: this call is held until {who} it. The tool did not run.\nRequest: {}\n",
        held.id()
    );
    if let Some(page) = page {
        words += &format!("Decide it at: {page}\n");
    }
    words += &format!(
        "Tell your user. Once it is {done}, repeat the same call with the same arguments. The request expires at {}.",
        time(held.expires())
    );
    words
}

pub(crate) fn declined(held: &HeldCall) -> String {
    let by = held.decided_by().unwrap_or_default().escape_debug();
    let mut words = format!("Declined: {by} refused this call. The tool did not run.");
    if let Some(reason) = held.reason() {
        words += &format!(" Their reason: {reason}");
    }
    if held.is_live() {
        words += &format!("\nThe same call gets this answer until {}.", time(held.expires()));
    }
    words
}

pub(crate) fn question(held: &HeldCall) -> String {
    let mut words = format!("Run `{}`?\n{}\n", held.tool(), held.description());
    for (name, value) in held.arguments().and_then(Value::as_object).into_iter().flatten() {
        words += &format!("\n{}: {}", visible_json(&name.as_str().into()), visible_json(value));
    }
    for (name, value) in held.defaults() {
        words += &format!("\n{}: {} (by default)", visible_json(&name.into()), visible_json(value));
    }
    words
}
