//! The way of every request, from any transport. The caller is already authenticated.
//!
//! [`Pipeline::call_tool`] reads top to bottom as stages. Each gives a value, or an [`Ending`].
//! Only looking up knows whether it is a tool, a resource or a prompt that is called.

mod account;
mod admission;
mod approach;
mod approve;
mod deposits;
mod dialogue;
mod ending;
mod envelope;
mod error;
mod finishing;
pub(crate) mod held_arguments;
mod listing;
mod memory;
mod pass;
mod passage;
mod preview;
mod rate;
mod records;
mod refusals;
mod result;
mod rounds;
mod run;
mod running;
mod sealed;
mod search;
mod suggestions;
mod target;
mod traffic;

use std::{sync::Arc, time::Duration};

use platform_hosting::{
    AuditOutcome, AuditRecord, AuditTrail, PageLink, Principal, Start, StateKey,
    memory::Claim,
    observe::{Observation, Observers},
    state::State,
};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::{Instrument, Span};

use crate::{
    ToolCall, ToolResult,
    approval::Desk,
    catalogue::{Entry, is_in},
    policy::{Admitted, Gate},
    tool::ProgressSink,
};
use approach::Approach;
pub(crate) use dialogue::{Asking, Dialogue};
pub(crate) use ending::Ending;
pub(crate) use envelope::{Envelope, Transport, parent_in_meta};
pub use error::CallError;
use finishing::Finishing;
pub(crate) use held_arguments::holdable;
use passage::{Passage, Passed};
use records::Records;
pub(crate) use result::held_to_schema;
use running::CallSlot;
use target::Sought;
pub(crate) use target::Target;
pub(crate) use traffic::Traffic;

/// How long shutdown waits for calls that it has cancelled.
const LAST_WAIT: Duration = Duration::from_secs(15);

/// A call of a tool.
pub(crate) struct Request {
    pub(crate) caller: Principal,
    pub(crate) target: Target,
    pub(crate) arguments: Value,
    pub(crate) cancellation: CancellationToken,
    pub(crate) progress: Option<ProgressSink>,
    /// The span of whoever took the request in, such as the server that the host is mounted in.
    pub(crate) span: Span,
    /// The transport had to ask about the tool's permission, and got no answer.
    pub(crate) undecided: bool,
    pub(crate) envelope: Envelope,
    pub(crate) dialogue: Dialogue,
}

pub(crate) struct Pipeline {
    pub(crate) gate: Arc<Gate>,
    pub(crate) approvals: Arc<Desk>,
    state_key: StateKey,
    audit: AuditTrail,
    state: Option<State>,
    accounts_page: Option<PageLink>,
    /// The digest of the rules, for each record.
    policy: Arc<str>,
    observers: Observers,
    traffic: Traffic,
    /// Tells when the last call of this generation has ended, and no other can begin.
    in_use: Arc<DropGuard>,
}

impl Pipeline {
    pub(crate) fn new(
        gate: Arc<Gate>,
        policy: Arc<str>,
        state_key: StateKey,
        traffic: Traffic,
        in_use: DropGuard,
        start: &Start<'_>,
    ) -> Self {
        Self {
            approvals: Arc::new(Desk::new(gate.clone(), policy.clone(), start)),
            state_key,
            gate,
            audit: start.audit_trail().clone(),
            state: start.state().cloned(),
            accounts_page: start.accounts_page().cloned(),
            policy,
            observers: start.observers().clone(),
            traffic,
            in_use: Arc::new(in_use),
        }
    }

    /// From here on the call leaves its outcome in the trail, and shutdown waits for that. Dropping
    /// the future cancels the call.
    pub(crate) fn call(
        self: &Arc<Self>,
        request: Request,
    ) -> Finishing<Result<ToolResult, Ending>> {
        let pipeline = self.clone();
        let running = self.traffic.running.token();
        let cancellation = request.cancellation.clone();
        let span = request.span.clone();
        let work = async move {
            let _running = running;
            pipeline.call_and_record(request).await
        };
        Finishing::new(work.instrument(span), cancellation)
    }

    async fn call_and_record(&self, request: Request) -> Result<ToolResult, Ending> {
        let Request {
            caller,
            mut target,
            mut arguments,
            cancellation,
            progress,
            undecided,
            dialogue,
            envelope,
            ..
        } = request;
        let approach = Approach::of(envelope.view.as_ref(), &mut target, &mut arguments);
        // In the whole catalogue, so that no URI means something else in a view.
        let mut sought = target.look_up(&self.gate.catalogue, &mut arguments);
        sought.entry.take_if(|entry| !is_in(envelope.view.as_deref(), &entry.definition));
        let (mut records, mut observation) = self.begin(&caller, &sought, &envelope);
        let call = ToolCall {
            caller: caller.clone(),
            correlation: records.correlation(),
            cancellation,
            progress,
            deadline: None,
            trace: observation.trace().cloned(),
            parent: envelope.parent,
            observers: self.observers.clone(),
            interview: None,
            relay: None,
            state: None,
        };
        let ended = match &approach {
            Approach::Finding(view) => {
                Box::pin(self.find_tools(view, &call.caller, &arguments)).await
            }
            Approach::Malformed(problem) => {
                self.admit(&call.caller).await.and(Err(approach::invalid(problem)))
            }
            Approach::Plain | Approach::Unwrapped => {
                self.call_tool(sought.entry, call, arguments, undecided, dialogue, &mut records)
                    .await
            }
        };
        if let Err(ending) = &ended {
            self.report(ending, &caller, sought.entry.and(sought.name), records.intent());
        }
        let ended = records.conclude(ended).await;
        if ended.as_ref().is_err_and(Ending::is_callers_mistake) {
            observation.blame_caller();
        }
        match &ended {
            Ok(_) => observation.end(AuditOutcome::SUCCEEDED.as_str(), None),
            Err(ending) => observation
                .end(ending.outcome().as_str(), ending.error_type(sought.kind).as_deref()),
        }
        ended.map_err(|ending| approach.reworded(ending))
    }

    /// Opens the call's records and its span, each of which names the other.
    fn begin(
        &self,
        caller: &Principal,
        sought: &Sought<'_>,
        envelope: &Envelope,
    ) -> (Records<'_>, Observation) {
        let mut intent = AuditRecord::new(caller, sought.kind.action(), AuditOutcome::STARTED)
            .with_groups(self.gate.rules.groups_of(caller))
            .with_policy(self.policy.clone());
        if let Some(name) = sought.name {
            intent = intent.with_target(name);
        }
        let exposed = sought.entry.and(sought.name);
        let observation = envelope.observe(
            &self.observers,
            sought.kind.method(),
            exposed,
            Some(intent.correlation()),
        );
        if let Some(trace) = observation.trace().or(envelope.parent.as_ref()) {
            intent = intent.with_trace(hex::encode(trace.trace_id()));
        }
        (Records::new(&self.audit, &self.approvals.subscribers, intent), observation)
    }

    /// Rare stages are boxed, so that other calls do not pay for the size of their futures.
    async fn call_tool(
        &self,
        tool: Option<&Arc<Entry>>,
        mut call: ToolCall,
        arguments: Value,
        undecided: bool,
        mut dialogue: Dialogue,
        records: &mut Records<'_>,
    ) -> Result<ToolResult, Ending> {
        self.admit(&call.caller).await?;
        let tool = tool.ok_or(Ending::Unknown)?;
        let name = tool.definition.qualified_name();
        // At the highest level, so that whichever lines are logged name their call.
        let span = tracing::error_span!("call", tool = %name, correlation = %call.correlation());
        let deciding = self.decide(tool, &call, arguments, undecided, records);
        let (mut admitted, mut claim, slot) = deciding.instrument(span.clone()).await?;
        records.note_allowance(self.gate.rules.allowance(&admitted.decision, admitted.grant));
        let may_be_held = admitted.demand.is_some() || claim.is_some();

        if let Some(account) = &tool.account {
            call.state.clone_from(&self.state);
            let requiring = self.require_account(tool, &**account, &call, &mut dialogue);
            let required = Box::pin(requiring.instrument(span.clone())).await;
            required.map_err(|ending| self.with_link(ending, &call, dialogue.takes_links))?;
        }

        let mut round = None;
        let may_relay = tool.relays && (dialogue.can_be_asked || dialogue.state.is_some());
        if may_relay || !tool.questions.is_empty() {
            let beginning =
                self.begin_round(tool, &call, &admitted.arguments, &mut dialogue, may_be_held);
            let begun = Box::pin(beginning).await?;
            call.interview = Some(begun.interview.clone());
            call.relay.clone_from(&begun.relay);
            round = Some(Box::new(begun));
        }

        let mut given_back = None;
        if let Some(round) = &round {
            given_back = Box::pin(self.count_earlier_round(round, &mut admitted, &mut claim)).await;
        }
        let mut passed = Passed::default();
        if admitted.demand.is_some() || claim.is_some() {
            let carried = round.as_ref().and_then(|round| round.approval());
            let passage = Passage {
                tool,
                call: &call,
                admitted: &admitted,
                claim,
                dialogue: &dialogue,
                carried,
                continues: round.as_ref().is_some_and(|round| round.continues()),
            };
            let passing = Box::pin(self.pass(passage, records).instrument(span.clone())).await;
            if let (Err(_), Some(claim)) = (&passing, given_back) {
                Box::pin(self.charge_again(claim)).await;
            }
            passed = passing?;
        } else if tool.records_intent || may_be_held {
            records.intend().await?;
        }

        let receipt = passed.receipt.clone();
        match (self.run(tool, &call, admitted.arguments, slot, span.clone(), receipt).await, round)
        {
            (Err(Ending::Unanswered(words)), Some(round)) => {
                let asking = self.ask_the_user(tool, &call, *round, passed, words);
                Err(Box::pin(asking.instrument(span)).await)
            }
            (Err(ending @ Ending::NoAccount { .. }), _) => {
                Err(self.with_link(ending, &call, false))
            }
            (ran, _) => self.gate.validate_result(tool, &call, ran?).await,
        }
    }

    /// Authorises, validates, applies the rules, and asks the tool.
    async fn decide(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        arguments: Value,
        undecided: bool,
        records: &mut Records<'_>,
    ) -> Result<(Admitted, Option<Arc<Claim>>, CallSlot), Ending> {
        let (admitted, claim) = self.examine(tool, call, arguments, undecided, records).await?;
        let slot = self.take_slot(&call.caller)?;
        let slot = self.ask_the_tool(tool, call, &admitted.arguments, slot).await?;
        Ok((admitted, claim, slot))
    }

    /// As far as no code of the tool's runs.
    async fn examine(
        &self,
        tool: &Arc<Entry>,
        call: &ToolCall,
        arguments: Value,
        undecided: bool,
        records: &mut Records<'_>,
    ) -> Result<(Admitted, Option<Arc<Claim>>), Ending> {
        let decision = self.gate.authorise(&call.caller, tool, undecided).await?;
        let examining = async {
            let arguments = self.gate.validate_arguments(tool, &call.caller, arguments).await?;
            records.note_arguments(&tool.recorded, &arguments);
            let admitted = self.gate.apply_rules(tool, &call.caller, decision, arguments).await?;
            let (arguments, claim) =
                self.gate.claim(tool, &call.caller, admitted.arguments).await?;
            Ok::<_, Ending>((Admitted { arguments, ..admitted }, claim))
        };
        tokio::select! {
            biased;
            examined = examining => examined,
            () = self.given_up(call) => Err(Ending::Cancelled),
        }
    }

    /// Refuses new calls and waits for running ones, cancelling them once `overdue` completes.
    pub(crate) async fn drain(&self, overdue: impl Future<Output = ()>) {
        self.traffic.running.close();
        tokio::select! {
            () = self.traffic.running.wait() => {}
            () = overdue => self.traffic.overdue.cancel(),
        }
        // A handler that blocks its thread cannot be stopped, and must not hold the process.
        let _ = tokio::time::timeout(LAST_WAIT, self.traffic.running.wait()).await;
    }

    /// Completes when the caller, or shutdown, gives the call up.
    async fn given_up(&self, call: &ToolCall) {
        tokio::select! {
            biased;
            () = call.cancelled() => {}
            () = self.traffic.overdue.cancelled() => {}
        }
    }
}
