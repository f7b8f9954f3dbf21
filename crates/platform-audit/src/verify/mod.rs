//! Checks a trail against its seals, in one snapshot and a page at a time.

mod flaw;
mod heads;
mod links;
mod records;
mod verified;

use std::time::SystemTime;

use platform_store::{Transaction, sql};

use crate::{
    Checkpoint, PublicKey,
    database::Database,
    progress::Progress,
    sealing::{Mark, Marks, Signed, StoredSeal},
};
pub use flaw::{Flaw, VerifyError};
use heads::SEALS_IN_A_PAGE;
use links::Links;
pub use verified::Verified;

const CHAINS_IN_A_PAGE: usize = 1000;

pub(crate) async fn run(
    database: &mut Database,
    keys: &[PublicKey],
    checkpoints: &[Checkpoint],
    progress: &Progress,
) -> Result<Verified, VerifyError> {
    database.begin(Transaction::Snapshot).await?;
    let mut verified = Verified::default();
    if database.has_additions() {
        verified.pruned_before = check_marks(database, keys).await?;
        check_seals(database, keys, &mut verified, progress).await?;
    }
    for checkpoint in checkpoints {
        heads::check(database, keys, checkpoint).await?;
    }
    records::check_for_others(database, verified.sealed + verified.adopted).await?;
    Ok(verified)
}

/// Gives the latest time that one of them goes up to.
async fn check_marks(
    database: &mut Database,
    keys: &[PublicKey],
) -> Result<Option<SystemTime>, VerifyError> {
    let dialect = database.dialect();
    let marked = format!(
        "SELECT DISTINCT CAST(chain AS TEXT), chain FROM audit_marks WHERE chain > $1
        ORDER BY audit_marks.chain LIMIT {CHAINS_IN_A_PAGE}"
    );
    let of_chains = format!("{} WHERE {}", Mark::select(dialect), dialect.is_among("chain", "$1"));
    let mut after = String::new();
    let mut checked = 0;
    let mut latest = None;
    loop {
        let mut chains = database.rows(&marked, &[&after]).await?;
        let list = sql::list(chains.iter().map(String::as_str));
        let rows = database.rows(&of_chains, &[&list]).await?;
        for mark in rows.iter().filter_map(|row| Mark::parse(row)) {
            mark.check(keys).map_err(|why| Flaw::unsigned_mark(&mark, &why))?;
            if !mark.is_truthful() {
                return Err(Flaw::understated_mark(&mark).into());
            }
            if let Ok(time) = humantime::parse_rfc3339(&mark.older_than) {
                latest = latest.max(Some(time));
                checked += 1;
            }
        }
        match chains.pop() {
            Some(last) if !rows.is_empty() && last > after => after = last,
            _ => break,
        }
    }
    // No prune wrote what cannot even be read.
    if checked != database.count("audit_marks", &[]).await? {
        return Err(Flaw::damaged_mark().into());
    }
    Ok(latest)
}

async fn check_seals(
    database: &mut Database,
    keys: &[PublicKey],
    verified: &mut Verified,
    progress: &Progress,
) -> Result<(), VerifyError> {
    let select = StoredSeal::select(database.dialect());
    let order = format!("ORDER BY chain, number LIMIT {SEALS_IN_A_PAGE}");
    let further = format!("{select} WHERE (chain, number) > ($1, CAST($2 AS BIGINT)) {order}");
    let mut links = Links::new(keys);
    let mut rows = database.rows(&format!("{select} {order}"), &[]).await?;
    loop {
        let page = Vec::from_iter(rows.iter().map_while(|row| StoredSeal::parse(row)));
        let mut chains = Vec::from_iter(page.iter().map(|stored| &*stored.seal.chain));
        chains.dedup();
        let marks = Marks::of(database, chains).await?;

        // The records before a broken seal come first, so that the first thing wrong is named.
        let broken = links.follow(&page, &marks).err();
        let sound = &page[..broken.as_ref().map_or(page.len(), |broken| broken.index)];
        records::check(database, sound, &marks, verified).await?;
        progress(verified.sealed + verified.adopted);
        if let Some(broken) = broken {
            return Err(broken.flaw.into());
        }
        if page.len() < rows.len() {
            return Err(Flaw::damaged_seal(links.last()).into());
        }
        let Some(last) = page.last() else { break };
        rows = database.rows(&further, &[&last.seal.chain, &last.seal.number.to_string()]).await?;
    }
    verified.chains = links.chains();
    Ok(())
}
