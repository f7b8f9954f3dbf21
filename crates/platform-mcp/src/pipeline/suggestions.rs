//! Values for a completion that only a resource or a prompt itself knows, such as another server's.

use std::time::{Duration, Instant};

use platform_hosting::Principal;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::Pipeline;
use crate::{ToolCall, Typed, catalogue::Entry};

const LONGEST: Duration = Duration::from_secs(10);
const MAX_TYPED_BYTES: usize = 1024;
const MAX_VALUES: usize = 1000;

impl Pipeline {
    /// None if that fails. A completion leaves no mark and asks nobody, so there are none either
    /// where a call would: what is typed, or suggested, would get round that rule.
    pub(super) async fn suggestions(
        &self,
        entry: &Entry,
        typed: Typed,
        caller: &Principal,
    ) -> Vec<String> {
        let Some(completer) = &entry.completer else { return Vec::new() };
        let rules = &self.gate.rules;
        if rules.remembers_of(entry) || rules.may_hold(entry) || typed.start.len() > MAX_TYPED_BYTES
        {
            return Vec::new();
        }
        let Ok(_slot) = self.take_slot(caller) else { return Vec::new() };
        let cancellation = CancellationToken::new();
        let _cancelled_at_the_end = cancellation.clone().drop_guard();
        let call = ToolCall {
            caller: caller.clone(),
            correlation: "".into(),
            cancellation,
            progress: None,
            deadline: Some(Instant::now() + LONGEST),
            trace: None,
            parent: None,
            observers: self.observers.clone(),
            interview: None,
            relay: None,
            state: entry.account.as_ref().and(self.state.clone()),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(completer.0(call, typed)));
        let Ok(Ok(Ok(mut values))) = timeout(LONGEST, task).await else { return Vec::new() };
        values.truncate(MAX_VALUES);
        values
    }
}
