//! Seals records that were written without a key, as they are found.

use std::{sync::Arc, time::Instant};

use platform_store::{StoreError, Transaction, sql};

use crate::{
    SigningKey,
    database::Database,
    progress::Progress,
    prune,
    row::Row,
    sealing::{Chain, Seal, StoredSeal},
};

const BATCH: usize = 8 * Chain::RECORDS_IN_A_SEAL;

/// Says how many it sealed. They go in the order of time, so that a prune can cut their chain.
pub(crate) async fn run(
    database: &mut Database,
    key: Arc<SigningKey>,
    progress: &Progress,
) -> Result<u64, StoreError> {
    let unsealed = format!(
        "SELECT CAST(id AS TEXT) FROM audit_records WHERE id > $1 AND chain IS NULL
        ORDER BY audit_records.id LIMIT {BATCH}"
    );
    let mut chain = Chain::new(key, Seal::ADOPTED);
    let mut after = String::new();
    let mut adopted = 0;
    loop {
        // The search may be long, so it is made before the lock is taken.
        let mut ids = database.rows(&unsealed, &[&after]).await?;
        database.begin(Transaction::Upkeep).await?;
        let began = Instant::now();
        adopted += seal(database, &mut chain, &ids).await?;
        prune::finish_batch(database, began).await?;
        progress(adopted);
        if ids.len() < BATCH {
            return Ok(adopted);
        }
        after = ids.swap_remove(BATCH - 1);
    }
}

async fn seal(
    database: &mut Database,
    chain: &mut Chain,
    ids: &[String],
) -> Result<u64, StoreError> {
    let rows = Row::look_up(database, ids.iter().map(String::as_str)).await?;
    let mut entries =
        Vec::from_iter(rows.iter().filter(|row| row.chain().is_none()).map(Row::entry));
    // A time becomes one line of what is signed.
    if let Some(entry) = entries.iter().find(|entry| entry.time.contains('\n')) {
        return Err(StoreError::new(format!(
            "no server wrote the record `{}`, whose time holds a line break; correct or delete it",
            entry.id.escape_debug()
        )));
    }
    entries.sort_by(|one, other| one.id.cmp(&other.id));

    let dialect = database.dialect();
    let sql = format!(
        "UPDATE audit_records SET chain = $1, seal = CAST($2 AS BIGINT) WHERE {}; {}",
        dialect.is_among("id", "$3"),
        StoredSeal::insert(dialect, "$4"),
    );
    for group in entries.chunks(Chain::RECORDS_IN_A_SEAL) {
        let stored = [chain.seal(group.iter())];
        let Seal { chain, number, .. } = &stored[0].seal;
        let ids = sql::list(group.iter().map(|entry| &*entry.id));
        database
            .rows(&sql, &[chain, &number.to_string(), &ids, &StoredSeal::rows(&stored)])
            .await?;
    }
    Ok(entries.len() as u64)
}
