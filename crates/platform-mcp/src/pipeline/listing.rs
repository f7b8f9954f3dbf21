//! Lists and completions. They are rate limited and observed, and leave no record.

use std::sync::Arc;

use platform_hosting::{AuditOutcome, Principal};

use super::{Envelope, Pipeline, rate::Admission};
use crate::{
    ToolDefinition, ToolKind, Typed,
    catalogue::{Entry, is_in},
    policy::{Selection, Undecided},
    rpc::RpcError,
};

/// Why a client gets no list.
#[derive(Clone, Copy)]
pub(crate) enum Unlisted {
    RateLimited,
    Undecided,
}

impl Pipeline {
    /// What a client's `tools/list` gives.
    pub(crate) async fn list(
        &self,
        caller: &Principal,
        envelope: Envelope,
    ) -> Result<Selection, Unlisted> {
        let selecting = async {
            match envelope.view.as_deref() {
                Some(view) if view.is_searched() => Ok(Selection::of_search()),
                view => self.gate.tools_of(caller, view).await,
            }
        };
        self.listing("tools/list", caller, &envelope, selecting).await
    }

    /// The caller's resources or prompts, for a request of this method.
    pub(crate) async fn list_of(
        &self,
        kind: ToolKind,
        method: &str,
        caller: &Principal,
        envelope: Envelope,
    ) -> Result<Vec<ToolDefinition>, Unlisted> {
        self.listing(
            method,
            caller,
            &envelope,
            self.gate.others_of(kind, caller, envelope.view.as_deref()),
        )
        .await
    }

    /// `None` if there is no such `entry`, or it is not this caller's.
    pub(crate) async fn complete(
        &self,
        entry: Option<&Arc<Entry>>,
        typed: Typed,
        caller: &Principal,
        envelope: Envelope,
    ) -> Result<Option<Vec<String>>, Unlisted> {
        let completing = async {
            match entry.filter(|entry| is_in(envelope.view.as_deref(), &entry.definition)) {
                Some(entry) => {
                    let suggest = |typed| self.suggestions(entry, typed, caller);
                    self.gate.complete(entry, typed, caller, suggest).await
                }
                None => Ok(None),
            }
        };
        self.listing("completion/complete", caller, &envelope, completing).await
    }

    async fn listing<T>(
        &self,
        method: &str,
        caller: &Principal,
        envelope: &Envelope,
        work: impl Future<Output = Result<T, Undecided>>,
    ) -> Result<T, Unlisted> {
        let observation = envelope.observe(&self.observers, method, None, None);
        let listed = match self.traffic.list_rate.as_ref().map(|rate| rate.admit(caller)) {
            None | Some(Admission::Admitted) => work.await.map_err(|Undecided| Unlisted::Undecided),
            Some(_) => Err(Unlisted::RateLimited),
        };
        match &listed {
            Ok(_) => observation.end(AuditOutcome::SUCCEEDED.as_str(), None),
            Err(why) => {
                let outcome = match why {
                    Unlisted::RateLimited => AuditOutcome::RATE_LIMITED,
                    Unlisted::Undecided => AuditOutcome::UNAVAILABLE,
                };
                observation.end(outcome.as_str(), Some(&RpcError::from(*why).code.to_string()));
            }
        }
        listed
    }
}

impl From<Unlisted> for RpcError {
    fn from(why: Unlisted) -> Self {
        let message = match why {
            Unlisted::RateLimited => {
                "Rate limit exceeded: too many lists per second. Retry shortly."
            }
            Unlisted::Undecided => "Permissions are temporarily unavailable. Retry shortly.",
        };
        Self::new(Self::INTERNAL, message)
    }
}
