//! The last seal of every chain, to be kept where the store's writers cannot reach.

use platform_store::{StoreError, Transaction};
use serde::Deserialize;

use super::{Seal, StoredSeal};
use crate::database::Database;

const VERSION: u64 = 1;

/// The signed head of every chain at one moment. Only with one can `verify` see that the newest
/// records of a chain, or all of them, were removed.
///
/// It displays as JSON, with one head on each line.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub(crate) heads: Vec<Seal>,
}

/// Why a text is no checkpoint.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidCheckpoint(String);

#[derive(Deserialize)]
struct Document {
    version: u64,
    #[serde(default)]
    heads: Vec<Seal>,
}

impl Checkpoint {
    /// Reads one checkpoint, or several that follow each other. All of them must then hold.
    pub fn parse(text: &str) -> Result<Self, InvalidCheckpoint> {
        let mut heads = Vec::new();
        for document in serde_json::Deserializer::from_str(text).into_iter::<Document>() {
            let document = document.map_err(|error| {
                // The parser's own words could quote a key that was given by mistake.
                let what = if error.is_eof() { "cut short" } else { "not as it was printed" };
                InvalidCheckpoint(format!("it is {what} at line {}", error.line()))
            })?;
            if document.version != VERSION {
                let version = document.version;
                return Err(InvalidCheckpoint(format!(
                    "it has version {version}, and this release knows {VERSION}"
                )));
            }
            heads.extend(document.heads);
        }
        if heads.is_empty() {
            return Err(InvalidCheckpoint("it names no chain, and so would prove nothing".into()));
        }
        Ok(Self { heads })
    }

    pub(crate) async fn take(database: &mut Database) -> Result<Self, StoreError> {
        const HEADS: &str = "WHERE (chain, number) IN (SELECT chain, MAX(number) FROM audit_seals
            WHERE chain > $1 GROUP BY chain ORDER BY chain LIMIT 256) ORDER BY chain";
        let mut heads: Vec<Seal> = Vec::new();
        database.begin(Transaction::Snapshot).await?;
        while database.has_additions() {
            let after = heads.last().map_or("", |head| &head.chain);
            let page = StoredSeal::read(database, HEADS, after).await?;
            if page.is_empty() {
                break;
            }
            heads.extend(page.into_iter().map(|stored| stored.seal));
        }
        if heads.is_empty() {
            return Err(StoreError::new("nothing is sealed yet; set `[audit] signing_key`"));
        }
        Ok(Self { heads })
    }
}

impl std::fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, r#"{{"version":{VERSION},"heads":["#)?;
        for (index, head) in self.heads.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            write!(f, "{separator}\n{}", serde_json::json!(head))?;
        }
        write!(f, "\n]}}")
    }
}
