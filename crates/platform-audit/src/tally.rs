//! Counts records by their outcome and their step of time.

use std::time::Duration;

use platform_hosting::{AuditCounter, AuditOutcome, AuditTally};
use platform_store::{
    StoreError,
    sql::{Column, Dialect},
};

use crate::{
    AuditFilter, AuditRecords,
    database::Database,
    reading::Order,
    stretch::{self, Stretch},
};

const COLUMNS: [Column; 3] = [Column::Time("time"), Column::Text("outcome"), Column::Text("total")];

pub(crate) async fn tally(
    database: &mut Database,
    filter: AuditFilter,
    step: Duration,
) -> Result<Vec<AuditTally>, StoreError> {
    if !filter.is_decided_by_the_database() {
        let mut counter = AuditCounter::new(step);
        let mut records = AuditRecords::new(database, filter, Order::OldestFirst, usize::MAX);
        while let Some(record) = records.next().await? {
            counter.add(&record);
        }
        return Ok(counter.into_tallies());
    }
    database.look_for_additions().await?;
    let seconds = step.as_secs().max(1);
    let place = match database.dialect() {
        Dialect::Sqlite => format!("unixepoch(substr(time, 1, 19)) / {seconds}"),
        Dialect::Postgres => format!("floor(extract(epoch FROM time) / {seconds})"),
    };
    let mut tallies = Vec::new();
    for Stretch { after, last } in stretch::covering(filter.since, filter.until) {
        let mut conditions = filter.conditions(database);
        conditions.add(&after, |after| format!("id > {after}"));
        conditions.add(&last, |last| format!("id <= {last}"));
        let sql = format!(
            "SELECT {} FROM (SELECT min(time) AS time, outcome, CAST(count(*) AS TEXT) AS total FROM audit_records \
            WHERE {} GROUP BY {place}, outcome) AS counted",
            database.dialect().row(&COLUMNS),
            conditions.clauses.join(" AND "),
        );
        let parameters = Vec::from_iter(conditions.parameters.iter().map(String::as_str));
        for row in database.rows(&sql, &parameters).await? {
            tallies.push(read(&row).ok_or_else(|| StoreError::new("a record has no valid time"))?);
        }
    }
    Ok(tallies)
}

fn read(row: &str) -> Option<AuditTally> {
    let [time, outcome, total]: [String; 3] = serde_json::from_str(row).ok()?;
    Some(AuditTally::new(
        humantime::parse_rfc3339(&time).ok()?,
        AuditOutcome::new(outcome),
        total.parse().ok()?,
    ))
}
