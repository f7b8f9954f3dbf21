//! Holds what became of a call to what its case expects.

use platform_mcp::{DryRun, ToolResult};
use serde_json::{Value, json};

use super::format::{Case, Expected};
use crate::commands::dry_run::decision;

pub(super) struct Mismatch {
    /// The key of the case that is not met.
    pub(super) key: &'static str,
    pub(super) expected: Value,
    pub(super) actual: Value,
}

pub(super) fn first_mismatch(case: &Case, run: &DryRun) -> Option<Mismatch> {
    let (expected, actual) = (json!(case.expect), json!(decision(run)));
    let is_met = expected == actual || case.expect == Expected::UnknownTool && run.looks_unknown();
    if !is_met {
        return Some(Mismatch { key: "expect", expected, actual });
    }
    if let Some(part) = &case.because
        && !run.reason().contains(part)
    {
        return Some(Mismatch {
            key: "because",
            expected: json!(part),
            actual: json!(run.reason()),
        });
    }
    if let Some(sends) = &case.sends {
        let actual = run.sends().cloned().unwrap_or("this tool cannot say what it sends".into());
        if !sends.iter().all(|(key, part)| is_sent(key, part, &actual)) {
            return Some(Mismatch { key: "sends", expected: sends.clone().into(), actual });
        }
    }
    let (reply, expected) = case.reply.as_ref().zip(case.shows.as_ref())?;
    let actual = match run.shows(&json!(reply)) {
        Some(Ok(result)) => shown(&result, expected),
        Some(Err(error)) => error.to_string().into(),
        None => "this tool cannot say what it shows".into(),
    };
    (actual != *expected).then(|| Mismatch { key: "shows", expected: expected.clone(), actual })
}

fn is_sent(key: &str, expected: &Value, sent: &Value) -> bool {
    match (key, expected) {
        // Names of headers have no case, and all of these are sent as text.
        ("headers" | "query" | "env", Value::Object(members)) => {
            members.iter().all(|(name, value)| {
                let name = if key == "headers" { name.to_ascii_lowercase() } else { name.clone() };
                sent[key][name] == as_text(value)
            })
        }
        ("args", _) => sent[key] == as_text(expected),
        ("path", Value::String(path)) if path.contains('?') => {
            let query =
                sent["url"].as_str().and_then(|url| url.split_once('?')).map(|(_, query)| query);
            path.split_once('?') == sent["path"].as_str().zip(query)
        }
        _ => sent.get(key).is_some_and(|actual| is_part_of(expected, actual)),
    }
}

/// Null stays null, and so says that nothing is sent.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Number(_) | Value::Bool(_) => value.to_string().into(),
        Value::Array(items) => items.iter().map(as_text).collect(),
        other => other.clone(),
    }
}

fn is_part_of(expected: &Value, actual: &Value) -> bool {
    match expected {
        Value::Object(members) if !members.is_empty() => {
            actual.is_object()
                && members.iter().all(|(key, member)| is_part_of(member, &actual[key]))
        }
        _ => expected == actual,
    }
}

/// The result in the form in which the case describes it.
fn shown(result: &ToolResult, expected: &Value) -> Value {
    let texts = Vec::from_iter(result.content().iter().filter_map(|content| content.as_text()));
    let text = || texts.join("\n").into();
    if expected.is_string() || result.is_error() {
        return text();
    }
    let structured = json!(result).get_mut("structuredContent").map(Value::take);
    structured.or_else(|| texts.first()?.parse().ok()).unwrap_or_else(text)
}
