//! Asks the permission providers, none of which is trusted to answer.

use std::time::Duration;

use platform_hosting::{BoxError, Principal, diagnostics::causes, guarded_within};
use platform_permissions::{Decision, PermissionRequest};
use serde_json::Value;

use super::{
    Gate, Undecided,
    gate::is_held,
    rejection::{Denial, Rejection},
};
use crate::catalogue::Entry;

const PROVIDER_TIMEOUT: Duration = Duration::from_secs(10);

impl Gate {
    /// If an earlier question about this request went `undecided`, an allowance comes too late.
    pub(crate) async fn authorise(
        &self,
        caller: &Principal,
        tool: &Entry,
        undecided: bool,
    ) -> Result<Decision, Rejection> {
        let decision =
            self.ask(caller, tool, None).await.map_err(|Undecided| Rejection::Undecided)?;
        if !is_held(&decision) {
            let permission = tool.definition.permission().clone();
            return Err(Rejection::Denied(Denial { permission, decision }));
        }
        if undecided { Err(Rejection::Undecided) } else { Ok(decision) }
    }

    pub(crate) async fn holds(&self, caller: &Principal, tool: &Entry) -> Result<bool, Undecided> {
        self.ask(caller, tool, None).await.map(|decision| is_held(&decision))
    }

    pub(super) async fn ask(
        &self,
        caller: &Principal,
        tool: &Entry,
        arguments: Option<&Value>,
    ) -> Result<Decision, Undecided> {
        let mut request = PermissionRequest::new(caller, tool.definition.permission())
            .with_tool(tool.definition.qualified_name());
        if let Some(arguments) = arguments {
            request = request.with_arguments(arguments);
        }
        self.answer(&request).await
    }

    pub(crate) async fn answer(
        &self,
        request: &PermissionRequest<'_>,
    ) -> Result<Decision, Undecided> {
        let caller = request.principal();
        let permission = request.permission();
        match self.decide(request).await {
            Ok(decision) => {
                tracing::debug!(%caller, %permission, %decision);
                Ok(decision)
            }
            Err(error) => {
                tracing::error!(%caller, %permission, error = causes(&*error), "cannot authorise");
                Err(Undecided)
            }
        }
    }

    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Decision, BoxError> {
        let deciding = self.authorizer.decide(request);
        Ok(guarded_within(PROVIDER_TIMEOUT, "a permission provider", deciding).await??)
    }
}
