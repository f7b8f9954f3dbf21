//! A signed list of records, which also hashes the seal before it.

use platform_store::{
    StoreError,
    sql::{Column, Dialect},
};
use serde::{Deserialize, Serialize};

use super::{Signed, sha256};
use crate::database::Database;

const COLUMNS: [Column; 8] = [
    Column::Text("chain"),
    Column::Integer("number"),
    Column::Text("kind"),
    Column::Text("latest"),
    Column::Text("previous"),
    Column::Text("key"),
    Column::Text("signature"),
    Column::Text("records"),
];

/// What a seal says of one record. It is read from an array of these three.
#[derive(Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) time: String,
    pub(crate) digest: String,
}

/// What is signed, and the signature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seal {
    pub(crate) chain: String,
    /// From 1.
    pub(crate) number: i64,
    pub(crate) kind: String,
    /// The time of the newest record in it or in any seal before it. So the seals that a prune may
    /// drop are always the start of their chain, whatever the clock has done.
    pub(crate) latest: String,
    pub(crate) previous: String,
    pub(crate) key: String,
    /// The digest of its list of entries.
    pub(crate) records: String,
    pub(crate) signature: String,
}

impl Seal {
    /// Its records were signed by the process that made them.
    pub(crate) const WRITTEN: &str = "written";
    /// Its records were signed as they were found.
    pub(crate) const ADOPTED: &str = "adopted";

    /// A parameter for [`Dialect::is_at`].
    pub(crate) fn places<'a>(seals: impl IntoIterator<Item = &'a Self>) -> String {
        let places = Vec::from_iter(seals.into_iter().map(|seal| (&seal.chain, seal.number)));
        serde_json::json!(places).to_string()
    }

    /// Its statement and its signature.
    pub(crate) fn text(&self) -> String {
        format!("{}{}\n", self.statement(), self.signature)
    }

    /// The `latest` in such a text.
    pub(crate) fn latest_in(text: &str) -> Option<&str> {
        text.lines().nth(4)
    }

    pub(crate) fn hash(&self) -> String {
        sha256(self.text())
    }
}

impl Signed for Seal {
    fn statement(&self) -> String {
        let Self { chain, number, kind, latest, previous, key, records, .. } = self;
        format!(
            "platform audit seal 1\n{chain}\n{number}\n{kind}\n{latest}\n{previous}\n{key}\n{records}\n"
        )
    }

    fn key(&self) -> &str {
        &self.key
    }

    fn signature(&self) -> &str {
        &self.signature
    }
}

/// A row of `audit_seals`.
pub(crate) struct StoredSeal {
    pub(crate) seal: Seal,
    /// Its entries, as JSON.
    pub(super) list: String,
}

impl StoredSeal {
    /// The start of a query for rows to [`parse`](Self::parse).
    pub(crate) fn select(dialect: Dialect) -> String {
        format!("SELECT {} FROM audit_seals", dialect.row(&COLUMNS))
    }

    pub(crate) fn parse(row: &str) -> Option<Self> {
        let [chain, number, kind, latest, previous, key, signature, list]: [String; 8] =
            serde_json::from_str(row).ok()?;
        let number = number.parse().ok()?;
        // Each is one line of what is signed and hashed.
        if [&chain, &kind, &latest, &previous, &key, &signature].iter().any(|it| it.contains('\n'))
        {
            return None;
        }
        let records = sha256(&list);
        let seal = Seal { chain, number, kind, latest, previous, key, records, signature };
        Some(Self { seal, list })
    }

    /// The seals that `rest` selects, for work that a damaged one must stop.
    pub(crate) async fn read(
        database: &mut Database,
        rest: &str,
        parameter: &str,
    ) -> Result<Vec<Self>, StoreError> {
        let sql = format!("{} {rest}", Self::select(database.dialect()));
        let rows = database.rows(&sql, &[parameter]).await?;
        rows.iter().map(|row| Self::parse(row).ok_or_else(damaged)).collect()
    }

    pub(crate) fn entries(&self) -> Result<Vec<Entry>, StoreError> {
        serde_json::from_str(&self.list).map_err(|_| damaged())
    }

    /// A statement whose `parameter` is [`rows`](Self::rows).
    pub(crate) fn insert(dialect: Dialect, parameter: &str) -> String {
        dialect.insert("audit_seals", &COLUMNS, parameter)
    }

    pub(crate) fn rows(seals: &[Self]) -> String {
        let rows = seals.iter().map(|Self { seal, list }| {
            let Seal { chain, number, kind, latest, previous, key, signature, .. } = seal;
            (chain, number, kind, latest, previous, key, signature, list)
        });
        serde_json::to_string(&Vec::from_iter(rows)).expect("a seal is plain JSON")
    }
}

fn damaged() -> StoreError {
    StoreError::new("a seal is damaged; `audit verify` says which")
}
