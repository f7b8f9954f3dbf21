//! Holds arguments and results to their schemas, at a bounded cost that no other caller pays.

use std::{num::NonZero, sync::Arc, time::Duration};

use platform_hosting::{Principal, Slots};
use platform_schema::{
    coerce::coerce,
    explain::{self, Problems},
    foreign, meter, number,
};
use serde_json::Value;

use super::{reason::Reason, rejection::Rejection};
use crate::{ToolError, catalogue::Entry, tool::fits_in};

/// How long a check may hold one of the runtime's threads. Most take microseconds.
const ON_THE_SPOT: Duration = Duration::from_millis(1);
/// How long it may then take on a thread of its own.
const AT_MOST: Duration = Duration::from_secs(1);
/// One match of a plain pattern cannot be interrupted, so only this much is tried on the spot.
const SMALL_BYTES: usize = 4 << 10;
const THREADS_FOR_EACH_CALLER: usize = 2;

/// The threads on which costly checks run. Clones share them.
#[derive(Clone)]
pub(crate) struct Validation(Arc<Slots>);

pub(crate) enum Unchecked {
    TooCostly,
    /// No thread came free in time.
    Busy,
}

impl Validation {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Self(Arc::new(Slots::new(2 * cores.max(4), THREADS_FOR_EACH_CALLER)))
    }

    /// Neither the wait for a thread nor the check itself takes longer than `timeout`.
    /// It gives the value back, with what the check says of it.
    pub(crate) async fn check<T: Send + 'static>(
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

    pub(crate) async fn on_a_thread<T: Send + 'static>(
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

pub(crate) fn invalid(problems: Problems) -> Rejection {
    let for_model = ToolError::invalid_arguments(problems.words).message;
    Rejection::InvalidArguments(for_model, Reason::new("invalid_arguments", problems.summary))
}

pub(super) fn input_problems(tool: &Entry, arguments: &mut Value) -> Option<Problems> {
    let schema = tool.definition.input_schema();
    if let Some(max_values) = tool.coercion
        && !tool.input.is_valid(arguments)
    {
        coerce(schema, arguments, max_values);
    }
    if tool.fills_defaults {
        foreign::fill_required_defaults(schema, arguments);
    }
    rounded_number(schema, arguments).or_else(|| explain::problems(&tool.input, schema, arguments))
}

fn rounded_number(schema: &Value, arguments: &Value) -> Option<Problems> {
    let (name, _) = arguments.as_object()?.iter().find(|(_, value)| number::has_mark(value))?;
    // A name that the schema lacks is the caller's text.
    let slot = match schema["properties"].get(name) {
        Some(_) => format!("`{name}`"),
        None => "an argument".to_owned(),
    };
    let why = format!("{slot} has a number with more digits than can be passed on exactly");
    let remedy =
        "send at most 15 digits or an integer of 64 bits, or text where the tool takes that";
    Some(Problems::new(format!("{why}; {remedy}"), why))
}
