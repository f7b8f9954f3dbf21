//! Holds arguments and results to their schemas, at a bounded cost that no other caller pays.

use std::{num::NonZero, sync::Arc, time::Duration};

use platform_hosting::{Principal, Slots};
use platform_schema::{coerce::coerce, explain, meter, number};
use serde_json::Value;

use super::{Ending, Gate};
use crate::{
    ToolCall, ToolError, ToolResult,
    catalogue::Entry,
    tool::{Structure, fits_in},
};

/// How long a check may hold one of the runtime's threads. Most take microseconds.
const ON_THE_SPOT: Duration = Duration::from_millis(1);
/// How long it may then take on a thread of its own.
const AT_MOST: Duration = Duration::from_secs(1);
/// One match of a plain pattern cannot be interrupted, so only this much is tried on the spot.
const SMALL_BYTES: usize = 4 << 10;
const THREADS_FOR_EACH_CALLER: usize = 2;

/// The threads on which costly checks run.
pub(super) struct Validation(Slots);

enum Unchecked {
    TooCostly,
    /// No thread came free in time.
    Busy,
}

impl Validation {
    pub(super) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self(Slots::new(2 * cores.max(4), THREADS_FOR_EACH_CALLER))
    }

    /// Neither the wait for a thread nor the check itself takes longer than `timeout`.
    /// It gives the value back, with what the check says of it.
    async fn check<T: Send + 'static>(
        &self,
        check: impl Fn(&Entry, &mut Value) -> T + Send + 'static,
        tool: &Arc<Entry>,
        mut value: Value,
        caller: &Principal,
        timeout: Duration,
    ) -> Result<(Value, T), Unchecked> {
        if fits_in(&value, SMALL_BYTES)
            && let Some(verdict) = meter::within(ON_THE_SPOT, || check(tool, &mut value))
        {
            return Ok((value, verdict));
        }
        let check = move |tool: &Entry| {
            let verdict = check(tool, &mut value);
            (value, verdict)
        };
        self.on_a_thread(check, tool, caller, timeout).await
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        check: impl FnOnce(&Entry) -> T + Send + 'static,
        tool: &Arc<Entry>,
        caller: &Principal,
        timeout: Duration,
    ) -> Result<T, Unchecked> {
        let waiting = tokio::time::timeout(timeout, self.0.take(caller, 1));
        let slot = waiting.await.map_err(|_| Unchecked::Busy)?;
        let tool = tool.clone();
        let checking = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            meter::within(AT_MOST.min(timeout), || check(&tool))
        });
        checking.await.ok().flatten().ok_or(Unchecked::TooCostly)
    }
}

fn invalid(problem: &str) -> Ending {
    Ending::InvalidArguments(ToolError::invalid_arguments(problem).message)
}

impl Gate {
    pub(crate) async fn validate_arguments(
        &self,
        tool: &Arc<Entry>,
        caller: &Principal,
        arguments: Value,
    ) -> Result<Value, Ending> {
        match self.check_arguments(input_problems, tool, caller, arguments).await? {
            (arguments, None) => Ok(arguments),
            (_, Some(problem)) => Err(invalid(&problem)),
        }
    }

    /// Gives the arguments back, with what `check` says of them.
    pub(crate) async fn check_arguments<T: Send + 'static>(
        &self,
        check: impl Fn(&Entry, &mut Value) -> T + Send + 'static,
        tool: &Arc<Entry>,
        caller: &Principal,
        arguments: Value,
    ) -> Result<(Value, T), Ending> {
        let checked =
            self.validation.check(check, tool, arguments, caller, self.timeout_of(tool)).await;
        checked.map_err(|why| match why {
            Unchecked::TooCostly => {
                invalid("they take too long to check; send shorter or fewer values")
            }
            Unchecked::Busy => Ending::ValidationBusy,
        })
    }

    /// The tool has run, so a caller who leaves now does not change the outcome.
    pub(super) async fn validate_result(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        mut result: ToolResult,
    ) -> Result<ToolResult, Ending> {
        if tool.output.is_none() {
            return Ok(result);
        }
        let name = tool.definition.name().as_str();
        let correlation = call.correlation();
        let timeout = self.timeout_of(tool);
        let checked = match result.structured_content.take() {
            // It is parsed only when its turn has come, and for no longer than the check takes.
            Some(Structure::Packed(packed)) => {
                result.structured_content = Some(Structure::Packed(packed.clone()));
                let check = move |tool: &Entry| broken_output_rule(tool, &mut packed.to_value());
                self.validation.on_a_thread(check, tool, &call.caller, timeout).await
            }
            small => {
                let content = small.map(Structure::into_value).unwrap_or_default();
                let checked = self
                    .validation
                    .check(broken_output_rule, tool, content, &call.caller, timeout)
                    .await;
                checked.map(|(content, rule)| {
                    result.structured_content = Some(Structure::Tree(content));
                    rule
                })
            }
        };
        match checked {
            Ok(None) => Ok(result),
            Ok(Some(rule)) => {
                tracing::error!(tool = name, %correlation, rule, "the result breaks the output schema");
                Err(Ending::ResultInvalid)
            }
            Err(Unchecked::TooCostly | Unchecked::Busy) => {
                tracing::error!(tool = name, %correlation, "the result takes too long to check");
                Err(Ending::ResultUnchecked)
            }
        }
    }
}

/// What the model gets for a result that no caller chose, and that needs no limit of time.
pub(crate) fn held_to_schema(tool: &Entry, result: ToolResult) -> ToolResult {
    let mut content = result.structured_content().cloned().unwrap_or_default();
    if result.is_error || tool.output.is_none() || broken_output_rule(tool, &mut content).is_none()
    {
        return result;
    }
    Ending::ResultInvalid.into_answer().unwrap_or(result)
}

fn input_problems(tool: &Entry, arguments: &mut Value) -> Option<String> {
    let schema = tool.definition.input_schema();
    if let Some(max_values) = tool.coercion
        && !tool.input.is_valid(arguments)
    {
        coerce(schema, arguments, max_values);
    }
    rounded_number(schema, arguments).or_else(|| explain::problems(&tool.input, schema, arguments))
}

fn rounded_number(schema: &Value, arguments: &Value) -> Option<String> {
    let (name, _) = arguments.as_object()?.iter().find(|(_, value)| number::has_mark(value))?;
    // A name that the schema lacks is the caller's text.
    let slot = match schema["properties"].get(name) {
        Some(_) => format!("`{name}`"),
        None => "an argument".to_owned(),
    };
    Some(format!(
        "{slot} has a number with more digits than can be passed on exactly; send at most 15 digits or an integer of 64 bits, or text where the tool takes that"
    ))
}

fn broken_output_rule(tool: &Entry, content: &mut Value) -> Option<String> {
    if content.is_null() {
        return Some("there is no structured content".to_owned());
    }
    explain::broken_rule(tool.output.as_ref()?, tool.definition.output_schema()?, content)
}
