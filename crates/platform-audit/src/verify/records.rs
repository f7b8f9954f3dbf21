//! Compares records with what sound seals say of them.

use std::collections::HashMap;

use super::{Flaw, Verified, VerifyError};
use crate::{
    database::Database,
    row::Row,
    sealing::{Marks, Seal, StoredSeal},
};

const LOOKED_UP_AT_ONCE: usize = 2000;

pub(super) async fn check(
    database: &mut Database,
    seals: &[StoredSeal],
    marks: &Marks,
    verified: &mut Verified,
) -> Result<(), VerifyError> {
    let mut entries = Vec::new();
    for stored in seals {
        entries.extend(stored.entries()?.into_iter().map(|entry| (&stored.seal, entry)));
    }
    for group in entries.chunks(LOOKED_UP_AT_ONCE) {
        let ids = Vec::from_iter(group.iter().map(|(_, entry)| &*entry.id));
        let rows = Row::look_up(database, ids).await?;
        let rows = HashMap::<&str, &Row>::from_iter(rows.iter().map(|row| (row.id(), row)));
        for (seal, entry) in group {
            let row = rows.get(&*entry.id);
            let points_here =
                |row: &Row| row.chain() == Some(&seal.chain) && row.seal() == Some(seal.number);
            match row {
                Some(row) if points_here(row) && row.digest() == entry.digest => {
                    match &*seal.kind {
                        Seal::WRITTEN => verified.sealed += 1,
                        _ => verified.adopted += 1,
                    }
                }
                // A record that was owed may be stored again, under another seal, after it was pruned.
                _ if !row.is_some_and(|row| points_here(row))
                    && marks.excuse_record(seal, entry) => {}
                Some(_) => return Err(Flaw::changed_record(seal, entry).into()),
                None => return Err(Flaw::missing_record(seal, entry).into()),
            }
        }
    }
    Ok(())
}

/// Fails if the store has more records than the `sealed` ones that were found.
pub(super) async fn check_for_others(
    database: &mut Database,
    sealed: u64,
) -> Result<(), VerifyError> {
    let others = database.count("audit_records", &[]).await?.saturating_sub(sealed);
    if others == 0 {
        return Ok(());
    }
    let first = |condition: &str| {
        format!(
            "SELECT CAST(id AS TEXT) FROM audit_records AS r WHERE {condition} ORDER BY r.id LIMIT 1"
        )
    };
    let has_none = if database.has_additions() { "chain IS NULL" } else { "true" };
    if let Some(id) = database.rows(&first(has_none), &[]).await?.pop() {
        return Err(Flaw::unsealed_record(&id, others).into());
    }
    let lists_it = database.dialect().contains("s.records", r#"'["' || r.id || '"'"#);
    let claims_falsely = format!(
        "NOT EXISTS (SELECT 1 FROM audit_seals AS s
            WHERE s.chain = r.chain AND s.number = r.seal AND {lists_it})"
    );
    let id = database.rows(&first(&claims_falsely), &[]).await?.pop();
    Err(Flaw::inserted_record(id.as_deref(), others).into())
}
