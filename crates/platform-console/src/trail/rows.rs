//! One page of the table, in which a call is one row.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use platform_hosting::{AuditOutcome, AuditQuery, AuditRecord};

use super::cells::latest;
use crate::{context::Viewer, response::Problem};

const PAGE: usize = 50;
/// A call may be two records.
const READ: usize = 2 * PAGE + 1;
/// How far after an intent its outcome is looked for. No index has correlations, so the short way is tried first.
const REACHES: [Option<Duration>; 3] =
    [Some(Duration::from_secs(2)), Some(Duration::from_secs(300)), None];
/// After so long, a page looks for no further outcome.
const LONGEST_LOOK: Duration = Duration::from_secs(3);

pub(super) struct Rows {
    pub(super) records: Vec<AuditRecord>,
    /// The id below which more may follow.
    pub(super) next: Option<String>,
}

/// An intent is shown only if it is asked for, or its call has no outcome.
pub(super) async fn page(viewer: &Viewer<'_>, query: &AuditQuery) -> Result<Rows, Problem> {
    let read = latest(viewer, query.clone(), READ).await?;
    let is_intent = |record: &AuditRecord| *record.outcome() == AuditOutcome::STARTED;
    let ended = HashSet::<&str>::from_iter(
        read.iter().filter(|record| !is_intent(record)).map(AuditRecord::correlation),
    );
    // On the first page of all, every later record has been read.
    let may_end_elsewhere = query.before.is_some() || query.until.is_some();
    let mut records = Vec::<AuditRecord>::new();
    let deadline = Instant::now() + LONGEST_LOOK;
    for record in &read {
        if is_intent(record)
            && query.outcomes.is_empty()
            && (ended.contains(record.correlation())
                || may_end_elsewhere && has_ended(viewer, record, deadline).await?)
        {
            continue;
        }
        if records.len() == PAGE {
            let next = records.last().map(|last| last.id().to_owned());
            return Ok(Rows { records, next });
        }
        records.push(record.clone());
    }
    Ok(Rows { records, next: read.get(READ - 1).map(|last| last.id().to_owned()) })
}

async fn has_ended(
    viewer: &Viewer<'_>,
    intent: &AuditRecord,
    deadline: Instant,
) -> Result<bool, Problem> {
    let mut query = AuditQuery::default();
    query.correlation = Some(intent.correlation().to_owned());
    query.since = Some(intent.time());
    for reach in REACHES.into_iter().take_while(|_| Instant::now() < deadline) {
        query.until = reach.map(|reach| intent.time() + reach);
        let is_outcome = |record: &AuditRecord| {
            record.correlation() == intent.correlation()
                && *record.outcome() != AuditOutcome::STARTED
        };
        if latest(viewer, query.clone(), READ).await?.iter().any(is_outcome) {
            return Ok(true);
        }
    }
    Ok(false)
}
