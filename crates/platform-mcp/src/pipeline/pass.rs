//! The last stage before a tool runs: its caller's past is asked, people agree, and the intent is stored.

use std::time::SystemTime;

use platform_hosting::memory::{Applied, Change, Obstacle};

use super::{
    Ending, Pipeline,
    dialogue::Reply,
    passage::{Approved, Passage, Passed},
    records::Records,
};
use crate::policy::{Reason, Refusal, rules::code_of};

/// Each time, another call of the same caller has come between.
const ATTEMPTS: usize = 3;

impl Pipeline {
    /// Succeeds once the intent, the marks and the charges are stored.
    pub(super) async fn pass(
        &self,
        passage: Passage<'_>,
        records: &mut Records<'_>,
    ) -> Result<Passed, Ending> {
        // The rule that asked may no longer apply, and their no counts all the same.
        let has_said_no =
            passage.dialogue.state.is_some() && matches!(passage.dialogue.reply(), Some(Reply::No));
        let mut obstacles = Vec::new();
        if let Some(claim) = &passage.claim {
            if passage.admitted.demand.is_some() || has_said_no {
                obstacles =
                    claim.obstacles(&Box::pin(self.sheets_of(claim)).await?, SystemTime::now());
            } else {
                let change = Change::Call { claim: claim.clone(), approved: Vec::new() };
                match self.change(change, Some(records.intent()), None).await? {
                    Applied::Made(receipt) => {
                        records.note_intent_stored();
                        return Ok(Passed { receipt, ..Passed::default() });
                    }
                    Applied::Stopped(found) => obstacles = found,
                    Applied::Unapproved => return Err(Ending::TrailUnavailable),
                }
            }
        }
        let passed = Box::pin(self.pass_with_people(&passage, &mut obstacles, records)).await;
        if let Err(ending @ (Ending::Held(_) | Ending::Asking(_))) = &passed {
            for obstacle in &obstacles {
                self.observers.stopped_by_rule(
                    code_of(obstacle),
                    obstacle.rule(),
                    &ending.outcome(),
                );
            }
        }
        passed
    }

    async fn pass_with_people(
        &self,
        Passage { tool, call, admitted, claim, dialogue, carried, continues }: &Passage<'_>,
        obstacles: &mut Vec<Obstacle>,
        records: &mut Records<'_>,
    ) -> Result<Passed, Ending> {
        for _ in 0..ATTEMPTS {
            if !obstacles.is_empty() {
                records.note_rules(&Vec::from_iter(obstacles.iter().map(Obstacle::rule)));
            }
            let Some(demand) = self.gate.demand(tool, &call.caller, admitted, obstacles).await?
            else {
                return Err(Ending::Declined(
                    "Declined: your user refused this call. The tool did not run.".to_owned(),
                    Reason::new("declined", "by its caller"),
                ));
            };
            if *continues {
                let rule = obstacles.first().map(Obstacle::rule).unwrap_or_default();
                return Err(Ending::Refused(Refusal {
                    reason: Reason::naming("flow", rule),
                    lacking: None,
                    for_model: "Denied: since this call began, you have read something after which it needs approval. The answer was not passed on. Call it anew.".to_owned(),
                    for_operator: "a flow rule has come to apply between its question and the answer".to_owned(),
                }));
            }
            let wanted = self.request_for(tool, call, &admitted.arguments, &demand)?;
            let approved = Vec::from_iter(demand.rules.into_keys());
            let change =
                claim.clone().map(|claim| Change::Call { claim, approved: approved.clone() });
            match self.use_approval(wanted, change, call, dialogue, *carried, records).await? {
                Approved::Used(next, receipt) => {
                    return Ok(Passed { next_approval: Some(next), receipt, approved });
                }
                Approved::Overtaken(found) => *obstacles = found,
            }
        }
        Err(Ending::TrailUnavailable)
    }
}
