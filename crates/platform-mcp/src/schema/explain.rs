//! Tells a model what is wrong with its arguments: the path and the rule, never the value.

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use serde_json::Value;

use super::portability::is_portable_key;

const MAX_PROBLEMS: usize = 8;
const MAX_LISTED: usize = 40;

/// What `arguments` break, or `None` if they are valid.
pub(crate) fn problems(validator: &Validator, schema: &Value, arguments: &Value) -> Option<String> {
    if validator.is_valid(arguments) {
        return None;
    }
    let mut lines = Vec::new();
    for error in validator.iter_errors(arguments).take(MAX_PROBLEMS) {
        describe(&error, schema, &mut lines);
    }
    lines.truncate(MAX_PROBLEMS);
    Some(lines.join("; "))
}

/// For arguments that meet the schema and still do not fit the handler's type.
pub(crate) fn unreadable(path: &serde_path_to_error::Path) -> String {
    let steps = path.iter().map(|step| match step {
        serde_path_to_error::Segment::Seq { index } => index.to_string(),
        step => step.to_string(),
    });
    format!("{} is out of range, or not in the form that the tool reads", written(steps))
}

fn describe(error: &ValidationError<'_>, schema: &Value, lines: &mut Vec<String>) {
    let pointer = error.instance_path().as_str();
    let steps = || pointer.split('/').skip(1).map(str::to_owned);
    let subject = written(steps());
    let member = |name: &str| written(steps().chain([name.to_owned()]));
    lines.push(match error.kind() {
        Kind::Required { property } => {
            format!("{} is required", member(property.as_str().unwrap_or_default()))
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let names = listed(unexpected.iter().map(|name| member(name)).take(MAX_PROBLEMS));
            match schema["properties"].as_object().filter(|_| pointer.is_empty()) {
                Some(known) if known.is_empty() => {
                    format!("{names} is not allowed: the tool takes no arguments")
                }
                Some(known) => format!(
                    "{names} is not allowed: the parameters are {}",
                    listed(known.keys().cloned())
                ),
                None => format!("{names} is not allowed"),
            }
        }
        Kind::Enum { options } => {
            let options = options.as_array().into_iter().flatten().map(Value::to_string);
            format!("{subject} must be one of {}", listed(options))
        }
        Kind::Constant { expected_value } => format!("{subject} must be {expected_value}"),
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            // A branch for another type of value is not what the caller was aiming at.
            let other_type = |inner: &ValidationError<'_>| {
                matches!(inner.kind(), Kind::Type { .. })
                    && inner.instance_path().as_str() == pointer
            };
            let aimed_at: Vec<_> =
                context.iter().filter(|branch| !branch.iter().any(other_type)).collect();
            let branches = if aimed_at.is_empty() { context.iter().collect() } else { aimed_at };
            let mut reasons = Vec::new();
            for inner in branches.iter().take(MAX_PROBLEMS).filter_map(|branch| branch.first()) {
                describe(inner, &Value::Null, &mut reasons);
            }
            reasons.dedup();
            match &reasons[..] {
                [only] => only.clone(),
                _ => format!(
                    "{subject} must take one of its allowed forms ({})",
                    reasons.join(", or ")
                ),
            }
        }
        // The library's words for these would quote what the caller sent.
        Kind::PropertyNames { .. } => format!("{subject} has a key that breaks `propertyNames`"),
        Kind::UnevaluatedItems { .. } | Kind::AdditionalItems { .. } => {
            format!("{subject} has too many items")
        }
        Kind::FromUtf8 { .. } => format!("{subject} is not encoded as the schema says"),
        Kind::FalseSchema => format!("{subject} is not allowed"),
        _ => error.masked_with(subject).to_string(),
    });
}

/// A path such as `users[0].name`. A key that looks more like data than a name is not repeated.
fn written(steps: impl Iterator<Item = String>) -> String {
    let path: String = steps
        .map(|step| match step.parse::<u32>() {
            Ok(index) => format!("[{index}]"),
            Err(_) if is_portable_key(&step) => format!(".{step}"),
            Err(_) => ".<key>".to_owned(),
        })
        .collect();
    if path.is_empty() {
        "the argument object".to_owned()
    } else {
        format!("`{}`", path.trim_start_matches('.'))
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.take(MAX_LISTED + 1).collect();
    if let Some(beyond) = items.get_mut(MAX_LISTED) {
        *beyond = "and more".to_owned();
    }
    items.join(", ")
}
