//! The pipeline's way to marks and charges. While their store is away, a call fails closed.

use std::sync::Arc;

use platform_hosting::{
    AuditRecord, BoxError, Principal,
    diagnostics::causes,
    hold::Hold,
    memory::{Applied, Change, Claim, Memory, Receipt, Sheets},
};

use super::{Ending, Pipeline};
use crate::catalogue::Entry;

fn unavailable(error: BoxError) -> Ending {
    tracing::error!(error = causes(&*error), "cannot read or store marks and charges");
    Ending::TrailUnavailable
}

impl Pipeline {
    fn memory(&self) -> Result<&Memory, Ending> {
        self.approvals.memory.as_ref().ok_or(Ending::TrailUnavailable)
    }

    pub(super) async fn sheets_of(&self, claim: &Claim) -> Result<Sheets, Ending> {
        let holders = Vec::from_iter(claim.holders());
        self.memory()?.sheets(&holders).await.map_err(unavailable)
    }

    pub(super) async fn change(
        &self,
        change: Change,
        intent: Option<&AuditRecord>,
        used: Option<&Hold>,
    ) -> Result<Applied, Ending> {
        self.memory()?.change(change, intent, used).await.map_err(unavailable)
    }

    /// For a tool whose own check has words for the caller. They may hold what it reads.
    pub(super) async fn mark(&self, tool: &Entry, caller: &Principal) -> Result<(), Ending> {
        let claim = Arc::new(self.gate.rules.marks_alone(tool, caller));
        if !claim.reads.is_empty() {
            self.change(Change::Call { claim, approved: Vec::new() }, None, None).await?;
        }
        Ok(())
    }

    /// For a round that has run, and was given its charge back for a next one that does not.
    pub(super) async fn charge_again(&self, mut claim: Arc<Claim>) {
        let charges = Arc::make_mut(&mut claim);
        charges.flows.clear();
        charges.reads.clear();
        let _ = self.change(Change::Call { claim, approved: Vec::new() }, None, None).await;
    }

    /// It is tried once. What cannot be given back stays spent.
    pub(super) async fn give_back(&self, receipt: Receipt) {
        if !receipt.is_empty() {
            let _ = Box::pin(self.change(Change::GiveBack(receipt), None, None)).await;
        }
    }
}
