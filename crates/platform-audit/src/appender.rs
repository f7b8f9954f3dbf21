//! A connection that adds records, and seals them if there is a key.
//!
//! Each connection has a chain of its own. One that fails is not used again, so nothing is ever built
//! on a seal that may not have been stored, and a commit that lands late ends a sound chain.

use std::{collections::HashSet, sync::Arc};

use platform_store::{Cause, StoreError};

use crate::{
    SigningKey,
    database::Database,
    row::{self, NewRow, Row},
    sealing::{Chain, Seal, StoredSeal},
    state_table,
};

pub(crate) struct Appender {
    pub(crate) database: Database,
    chain: Option<Chain>,
    /// It takes the rows of records, and with a chain those of seals.
    statement: String,
}

impl Appender {
    /// The store must have its additions.
    pub(crate) fn new(database: Database, key: Option<Arc<SigningKey>>) -> Self {
        let dialect = database.dialect();
        let records = dialect.insert("audit_records", &row::COLUMNS, "$1");
        let statement = match key {
            Some(_) => format!("{records}; {}", StoredSeal::insert(dialect, "$2")),
            None => format!("{records} ON CONFLICT (id) DO NOTHING"),
        };
        Self { database, chain: key.map(|key| Chain::new(key, Seal::WRITTEN)), statement }
    }

    /// Ends the open transaction with records that are new, and with a `last` statement, whose one
    /// parameter is `$3`. After an error it must not be used again.
    pub(crate) async fn commit_with(
        &mut self,
        records: &[&NewRow],
        last: Option<(&str, &str)>,
    ) -> Result<(), StoreError> {
        let [rows, seals] = match &mut self.chain {
            Some(chain) => seal(chain, records),
            None => [unsealed(records), String::new()],
        };
        let (mut sql, notices) = self.statement_for(records);
        let (last, parameter) = last.unzip();
        for statement in last.into_iter().chain(["COMMIT"]) {
            sql = format!("{sql}; {statement}");
        }
        let parameters = [&rows, &seals, parameter.unwrap_or_default(), &notices];
        self.database.rows(&sql, &parameters).await.map(drop)
    }

    /// With the value of `$4`, which is what these records bring along.
    fn statement_for(&self, records: &[&NewRow]) -> (String, String) {
        let notices = records.iter().flat_map(|record| &record.notices);
        match state_table::adding(notices, self.database.dialect(), "$4") {
            Some((adding, rows)) => (format!("{}; {adding}", self.statement), rows),
            None => (self.statement.clone(), String::new()),
        }
    }

    /// Stores records in one commit. One that is already there is skipped, so a retry is safe.
    pub(crate) async fn append(&mut self, records: &[&NewRow]) -> Result<(), StoreError> {
        let Some(chain) = self.chain.clone() else {
            let (sql, notices) = self.statement_for(records);
            return self.database.write(&sql, &[&unsealed(records), "", "", &notices]).await;
        };

        // A seal must list exactly the records that its commit adds. So a duplicate fails the commit,
        // which is then made again without it.
        let mut seen = HashSet::new();
        let mut records =
            Vec::from_iter(records.iter().copied().filter(|record| seen.insert(&record.entry.id)));
        loop {
            let mut longer = chain.clone();
            let [rows, seals] = seal(&mut longer, &records);
            let (sql, notices) = self.statement_for(&records);
            match self.database.write(&sql, &[&rows, &seals, "", &notices]).await {
                Ok(()) => {
                    self.chain = Some(longer);
                    return Ok(());
                }
                Err(error) if error.cause == Cause::Duplicate => {
                    if !leave_out_stored(&mut self.database, &mut records).await? {
                        return Err(error);
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }
}

fn unsealed(records: &[&NewRow]) -> String {
    let mut rows = String::new();
    for record in records {
        record.push_to(&mut rows, "null,null");
    }
    format!("[{rows}]")
}

/// The rows of the records, and those of their seals.
fn seal(chain: &mut Chain, records: &[&NewRow]) -> [String; 2] {
    let mut rows = String::new();
    let mut seals = Vec::new();
    for group in records.chunks(Chain::RECORDS_IN_A_SEAL) {
        let stored = chain.seal(group.iter().map(|record| &record.entry));
        let place = format!("\"{}\",{}", stored.seal.chain, stored.seal.number);
        for record in group {
            record.push_to(&mut rows, &place);
        }
        seals.push(stored);
    }
    [format!("[{rows}]"), StoredSeal::rows(&seals)]
}

/// Says whether there was any.
async fn leave_out_stored(
    database: &mut Database,
    records: &mut Vec<&NewRow>,
) -> Result<bool, StoreError> {
    let ids = Vec::from_iter(records.iter().map(|record| &*record.entry.id));
    let stored = Row::look_up(database, ids).await?;
    let stored = HashSet::<&str>::from_iter(stored.iter().map(Row::id));
    let before = records.len();
    records.retain(|record| !stored.contains(&*record.entry.id));
    Ok(records.len() < before)
}
