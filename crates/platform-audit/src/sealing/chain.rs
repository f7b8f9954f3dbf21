//! The seals of one writer.

use std::sync::Arc;

use super::{Entry, Seal, Signed, SigningKey, StoredSeal, sha256};

/// What the first seal of a chain has for the hash of the one before it.
pub(crate) const NO_SEAL: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// Where a chain stands. Seal on a copy, and keep that once its seals are stored.
#[derive(Clone)]
pub(crate) struct Chain {
    key: Arc<SigningKey>,
    kind: &'static str,
    id: String,
    number: i64,
    latest: String,
    previous: String,
}

impl Chain {
    /// A larger commit has several seals, so that a page of seals is of bounded size.
    pub(crate) const RECORDS_IN_A_SEAL: usize = 128;

    pub(crate) fn new(key: Arc<SigningKey>, kind: &'static str) -> Self {
        let id = uuid::Uuid::now_v7().into();
        Self { key, kind, id, number: 0, latest: String::new(), previous: NO_SEAL.to_owned() }
    }

    pub(crate) fn seal<'a>(&mut self, entries: impl Iterator<Item = &'a Entry>) -> StoredSeal {
        let mut list = Vec::new();
        for Entry { id, time, digest } in entries {
            list.push([id, time, digest]);
            if *time > self.latest {
                self.latest.clone_from(time);
            }
        }
        let list = serde_json::to_string(&list).expect("text is plain JSON");
        self.number += 1;
        let mut seal = Seal {
            chain: self.id.clone(),
            number: self.number,
            kind: self.kind.to_owned(),
            latest: self.latest.clone(),
            previous: self.previous.clone(),
            key: self.key.public_key().id().to_owned(),
            records: sha256(&list),
            signature: String::new(),
        };
        seal.signature = self.key.sign(&seal.statement());
        self.previous = seal.hash();
        StoredSeal { seal, list }
    }
}
