//! What a prune leaves in a chain, signed, so that `verify` can tell it from a removal.

use std::collections::HashMap;

use platform_store::{
    StoreError,
    sql::{self, Column, Dialect},
};

use super::{Entry, Seal, Signed, SigningKey, sha256};
use crate::database::Database;

const COLUMNS: [Column; 7] = [
    Column::Text("chain"),
    Column::Integer("number"),
    Column::Text("kind"),
    Column::Text("last_seal"),
    Column::Text("older_than"),
    Column::Text("key"),
    Column::Text("signature"),
];
const CUT: &str = "cut";
const THIN: &str = "thin";

pub(crate) struct Mark {
    pub(crate) chain: String,
    pub(crate) number: i64,
    kind: String,
    /// For a cut, the [text](Seal::text) of the last seal that was dropped. The next seal hashes it,
    /// so not even a holder of the key can understate how far the cut went.
    last_seal: String,
    pub(crate) older_than: String,
    key: String,
    signature: String,
}

impl Mark {
    /// The seals up to `last` are gone, with their records.
    pub(crate) fn cut(last: &Seal, older_than: &str, key: &SigningKey) -> Self {
        Self::signed(&last.chain, last.number, CUT, last.text(), older_than, key)
    }

    /// The seals up to `number` stay, and those of their records that are older are gone.
    pub(crate) fn thin(chain: &str, number: i64, older_than: &str, key: &SigningKey) -> Self {
        Self::signed(chain, number, THIN, String::new(), older_than, key)
    }

    fn signed(
        chain: &str,
        number: i64,
        kind: &str,
        last_seal: String,
        older_than: &str,
        key: &SigningKey,
    ) -> Self {
        let mut mark = Self {
            chain: chain.to_owned(),
            number,
            kind: kind.to_owned(),
            last_seal,
            older_than: older_than.to_owned(),
            key: key.public_key().id().to_owned(),
            signature: String::new(),
        };
        mark.signature = key.sign(&mark.statement());
        mark
    }

    /// For a cut, what the chain's first seal now has as `previous`.
    pub(crate) fn hash(&self) -> String {
        sha256(&self.last_seal)
    }

    /// False for a cut that has dropped records which were not older than it says.
    pub(crate) fn is_truthful(&self) -> bool {
        self.kind != CUT
            || Seal::latest_in(&self.last_seal).is_some_and(|latest| *latest < *self.older_than)
    }

    /// The start of a query for rows to [`parse`](Self::parse).
    pub(crate) fn select(dialect: Dialect) -> String {
        format!("SELECT {} FROM audit_marks", dialect.row(&COLUMNS))
    }

    pub(crate) fn parse(row: &str) -> Option<Self> {
        let [chain, number, kind, last_seal, older_than, key, signature]: [String; 7] =
            serde_json::from_str(row).ok()?;
        Some(Self {
            chain,
            number: number.parse().ok()?,
            kind,
            last_seal,
            older_than,
            key,
            signature,
        })
    }

    /// Stores marks, and drops the earlier ones of their chains that then say nothing more.
    pub(crate) async fn store(database: &mut Database, marks: &[Self]) -> Result<(), StoreError> {
        if marks.is_empty() {
            return Ok(());
        }
        let rows = marks.iter().map(|mark| {
            let Self { chain, number, kind, last_seal, older_than, key, signature } = mark;
            (chain, number, kind, last_seal, older_than, key, signature)
        });
        let rows = serde_json::to_string(&Vec::from_iter(rows)).expect("a mark is plain JSON");
        let chains = sql::list(marks.iter().map(|mark| &*mark.chain));

        let insert = database.dialect().insert("audit_marks", &COLUMNS, "$1");
        let in_chains = database.dialect().is_among("chain", "$2");
        let sql = format!(
            "{insert} ON CONFLICT DO NOTHING;
            DELETE FROM audit_marks AS earlier WHERE {in_chains} AND EXISTS (
                SELECT 1 FROM audit_marks AS later
                WHERE later.chain = earlier.chain AND later.number >= earlier.number
                    AND (later.kind = '{CUT}' OR earlier.kind = '{THIN}')
                    AND later.older_than >= earlier.older_than
                    AND (later.number, later.kind, later.older_than)
                        <> (earlier.number, earlier.kind, earlier.older_than))"
        );
        database.rows(&sql, &[&rows, &chains]).await.map(drop)
    }
}

impl Signed for Mark {
    fn statement(&self) -> String {
        let Self { chain, number, kind, older_than, key, .. } = self;
        let hash = self.hash();
        format!("platform audit mark 1\n{chain}\n{number}\n{kind}\n{hash}\n{older_than}\n{key}\n")
    }

    fn key(&self) -> &str {
        &self.key
    }

    fn signature(&self) -> &str {
        &self.signature
    }
}

/// The marks of some chains.
pub(crate) struct Marks(HashMap<String, Vec<Mark>>);

impl Marks {
    pub(crate) async fn of<'a>(
        database: &mut Database,
        chains: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, StoreError> {
        let dialect = database.dialect();
        let sql = format!("{} WHERE {}", Mark::select(dialect), dialect.is_among("chain", "$1"));
        let mut by_chain = HashMap::<_, Vec<_>>::new();
        let rows = database.rows(&sql, &[&sql::list(chains)]).await?;
        for mark in rows.iter().filter_map(|row| Mark::parse(row)) {
            by_chain.entry(mark.chain.clone()).or_default().push(mark);
        }
        Ok(Self(by_chain))
    }

    fn in_chain(&self, chain: &str, kind: &'static str) -> impl Iterator<Item = &Mark> {
        self.0.get(chain).into_iter().flatten().filter(move |mark| mark.kind == kind)
    }

    /// The mark that the chain now begins after.
    pub(crate) fn last_cut(&self, chain: &str) -> Option<&Mark> {
        self.in_chain(chain, CUT).max_by_key(|mark| mark.number)
    }

    /// Whether a prune was due to drop this seal, and did.
    pub(crate) fn excuse_seal(&self, seal: &Seal) -> bool {
        self.in_chain(&seal.chain, CUT)
            .any(|mark| seal.number <= mark.number && seal.latest < mark.older_than)
    }

    /// Whether a prune dropped this record of a seal that stays.
    pub(crate) fn excuse_record(&self, seal: &Seal, entry: &Entry) -> bool {
        self.in_chain(&seal.chain, THIN)
            .any(|mark| seal.number <= mark.number && entry.time < mark.older_than)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sealing::Chain;

    #[test]
    fn a_cut_cannot_claim_less_than_it_dropped() {
        let key = std::sync::Arc::new(SigningKey::generate().unwrap());
        let entry = Entry { id: "a".into(), time: "2026".into(), digest: "b".into() };
        let last = Chain::new(key.clone(), Seal::WRITTEN).seal([&entry].into_iter()).seal;
        let truthful =
            ["2025", "2026", "2027"].map(|time| Mark::cut(&last, time, &key).is_truthful());
        assert_eq!(truthful, [false, false, true]);
    }
}
