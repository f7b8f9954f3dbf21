//! Drops old records in batches so short that the servers beside it hardly wait.
//!
//! Each batch commits with its marks, so the trail verifies wherever a prune is cut off.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant, SystemTime},
};

use platform_hosting::{AuditOutcome, AuditRecord, Principal};
use platform_store::{
    StoreError, Transaction,
    sql::{self, Column, written},
};

use crate::{
    SigningKey,
    database::Database,
    progress::Progress,
    sealing::{Mark, Seal, StoredSeal},
    stretch::{self, Stretch},
};

const BATCH: usize = 1000;
/// A SQLite writer that finds the lock taken sleeps and tries again. So for it to get its turn, the
/// lock must be free most of the time.
const PAUSE_FOR_EACH_BUSY_MOMENT: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// It takes a stretch of ids, and a time.
const OLD: &str = "audit_records WHERE id > $1 AND id <= $2 AND time < $3";

pub(crate) fn intent(caller: &Principal, before: SystemTime) -> AuditRecord {
    AuditRecord::new(caller, "audit.prune", AuditOutcome::STARTED).with_target(written(before))
}

pub(crate) async fn count(database: &mut Database, before: SystemTime) -> Result<u64, StoreError> {
    let mut count = 0;
    for Stretch { after, last } in stretch::covering(None, Some(before)) {
        count += database.count(OLD, &[&after, &last, &written(before)]).await?;
    }
    Ok(count)
}

pub(crate) async fn has_any(
    database: &mut Database,
    before: SystemTime,
) -> Result<bool, StoreError> {
    let first = format!("SELECT id FROM {OLD} ORDER BY id LIMIT 1");
    for Stretch { after, last } in stretch::covering(None, Some(before)) {
        if !database.rows(&first, &[&after, &last, &written(before)]).await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// False also for a role that may not read seals. No batch drops a sealed record without a key.
pub(crate) async fn is_sealed(database: &mut Database) -> bool {
    let any = "(SELECT 1 FROM audit_seals LIMIT 1) AS one";
    database.has_additions() && database.count(any, &[]).await.is_ok_and(|count| count > 0)
}

pub(crate) async fn expect_key(
    database: &mut Database,
    key: Option<&SigningKey>,
) -> Result<(), StoreError> {
    database.look_for_additions().await?;
    if key.is_none() && is_sealed(database).await { Err(needs_key()) } else { Ok(()) }
}

fn needs_key() -> StoreError {
    StoreError::new(
        "the trail is sealed, so a prune must sign what it drops; set `[audit] signing_key`",
    )
}

/// Says how many records it dropped.
pub(crate) async fn run(
    database: &mut Database,
    key: Option<&SigningKey>,
    before: SystemTime,
    progress: &Progress,
) -> Result<u64, StoreError> {
    let time = written(before);
    let mut dropped = 0;
    let mut count = |more| {
        dropped += more;
        progress(dropped);
    };
    if let Some(key) = key {
        drop_seals(database, key, &time, &mut count).await?;
    }
    for stretch in stretch::covering(None, Some(before)) {
        drop_records(database, key, stretch, &time, &mut count).await?;
    }
    Ok(dropped)
}

/// Commits a batch that began then, and leaves the lock to others for a while.
pub(crate) async fn finish_batch(
    database: &mut Database,
    began: Instant,
) -> Result<(), StoreError> {
    database.commit().await?;
    tokio::time::sleep((began.elapsed() * PAUSE_FOR_EACH_BUSY_MOMENT).min(LONGEST_PAUSE)).await;
    Ok(())
}

/// Cuts from each chain the seals that hold only old records.
async fn drop_seals(
    database: &mut Database,
    key: &SigningKey,
    before: &str,
    mut count: impl FnMut(u64),
) -> Result<(), StoreError> {
    const FEWEST: usize = 8;
    const MOST: usize = 256;
    let mut limit = FEWEST;
    loop {
        database.begin(Transaction::Upkeep).await?;
        let began = Instant::now();
        // In this order each chain is taken from its start.
        let oldest = format!("WHERE latest < $1 ORDER BY latest, number LIMIT {limit}");
        let seals = StoredSeal::read(database, &oldest, before).await?;
        if seals.is_empty() {
            return database.commit().await;
        }

        let mut entries = Vec::new();
        let mut last_of_chain = BTreeMap::new();
        for stored in &seals {
            entries.extend(stored.entries()?);
            last_of_chain.insert(&stored.seal.chain, &stored.seal);
        }
        let marks = Vec::from_iter(last_of_chain.values().map(|last| Mark::cut(last, before, key)));
        Mark::store(database, &marks).await?;
        let ids = sql::list(entries.iter().map(|entry| &*entry.id));
        count(delete_with_records(database, &seals, &ids, before).await?);
        finish_batch(database, began).await?;
        limit = (limit * BATCH / entries.len().max(1)).clamp(FEWEST, MOST);
    }
}

/// A record that one of them lists stays if it is not old, or is now under another seal.
async fn delete_with_records(
    database: &mut Database,
    seals: &[StoredSeal],
    ids: &str,
    before: &str,
) -> Result<u64, StoreError> {
    let dialect = database.dialect();
    let places = Seal::places(seals.iter().map(|stored| &stored.seal));
    let of_seals = format!("DELETE FROM audit_seals WHERE {}", dialect.is_at("number", "$1"));
    database.rows(&of_seals, &[&places]).await?;
    let of_records = format!(
        "DELETE FROM audit_records WHERE {} AND {} AND time < $3 RETURNING ''",
        dialect.is_among("id", "$1"),
        dialect.is_at("seal", "$2"),
    );
    Ok(database.rows(&of_records, &[ids, &places, before]).await?.len() as u64)
}

/// Drops the old records that are left: those with no seal, and those whose seal must stay.
async fn drop_records(
    database: &mut Database,
    key: Option<&SigningKey>,
    Stretch { mut after, last }: Stretch,
    before: &str,
    mut count: impl FnMut(u64),
) -> Result<(), StoreError> {
    // The end of each batch is found first, so the write lock is held for that batch alone.
    let end_of_batch = format!(
        "SELECT id FROM (SELECT id FROM audit_records WHERE id > $1 AND id <= $2 ORDER BY id LIMIT {BATCH})
        AS batch ORDER BY id DESC LIMIT 1"
    );
    let columns = [Column::Text("id"), Column::Text("chain"), Column::Integer("seal")];
    let columns = if database.has_additions() { &columns[..] } else { &columns[..1] };
    let batch = format!("SELECT {} FROM {OLD}", database.dialect().row(columns));

    while let Some(end) = database.rows(&end_of_batch, &[&after, &last]).await?.pop() {
        database.begin(Transaction::Upkeep).await?;
        let began = Instant::now();
        let rows = database.rows(&batch, &[&after, &end, before]).await?;
        let old: Result<Vec<Old>, _> = rows.iter().map(|row| serde_json::from_str(row)).collect();
        let old = old.map_err(StoreError::new)?;
        Mark::store(database, &thin_marks(&old, key, before)?).await?;
        count(delete(database, sql::list(old.iter().map(|record| &*record.id))).await?);
        finish_batch(database, began).await?;
        after = end;
    }
    Ok(())
}

#[derive(serde::Deserialize)]
struct Old {
    id: String,
    #[serde(default)]
    chain: Option<String>,
    #[serde(default)]
    seal: Option<String>,
}

fn thin_marks(
    old: &[Old],
    key: Option<&SigningKey>,
    before: &str,
) -> Result<Vec<Mark>, StoreError> {
    let mut last_of_chain = BTreeMap::new();
    for Old { chain, seal, .. } in old {
        // Anybody may have written these two columns, and other text must not get into a signature.
        if let Some(chain) = chain.as_deref().filter(|chain| uuid::Uuid::try_parse(chain).is_ok())
            && let Some(Ok(number)) = seal.as_deref().map(str::parse::<i64>)
        {
            let last = last_of_chain.entry(chain).or_insert(number);
            *last = number.max(*last);
        }
    }
    let mut marks = Vec::new();
    for (chain, number) in last_of_chain {
        marks.push(Mark::thin(chain, number, before, key.ok_or_else(needs_key)?));
    }
    Ok(marks)
}

async fn delete(database: &mut Database, ids: String) -> Result<u64, StoreError> {
    let listed = database.dialect().is_among("id", "$1");
    let sql = format!("DELETE FROM audit_records WHERE {listed} RETURNING ''");
    Ok(database.rows(&sql, &[&ids]).await?.len() as u64)
}
