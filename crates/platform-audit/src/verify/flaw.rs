//! What can be wrong with a trail, in words. Text from the store is escaped.

use platform_store::StoreError;

use crate::sealing::{Entry, Mark, Seal, Signed, Unsigned};

/// Why a trail is not verified.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// The trail is not as it was sealed.
    #[error(transparent)]
    Flawed(#[from] Flaw),
    /// The trail could not be read to its end.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The first thing that is wrong with a trail.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Flaw {
    code: &'static str,
    message: String,
}

impl Flaw {
    /// Its kind, such as `changed_record`. The manual lists them, and later releases may add more.
    pub fn code(&self) -> &'static str {
        self.code
    }

    fn new(code: &'static str, message: String) -> Self {
        Self { code, message }
    }

    pub(super) fn changed_record(seal: &Seal, entry: &Entry) -> Self {
        let message = format!("{} is not as {} signed it", record(entry), place(seal));
        Self::new("changed_record", message)
    }

    pub(super) fn missing_record(seal: &Seal, entry: &Entry) -> Self {
        let message = format!(
            "{} is missing: {} lists it, and no prune dropped it",
            record(entry),
            place(seal)
        );
        Self::new("missing_record", message)
    }

    pub(super) fn unsealed_record(id: &str, in_all: u64) -> Self {
        let message = format!(
            "record {} has no seal ({in_all} in all). It was inserted, or written without \
            `signing_key`; `audit adopt` signs such records as they now are",
            id.escape_debug()
        );
        Self::new("unsealed_record", message)
    }

    pub(super) fn inserted_record(id: Option<&str>, in_all: u64) -> Self {
        let record = id.map_or("a record".to_owned(), |id| format!("record {}", id.escape_debug()));
        let message = format!(
            "no seal lists {record} ({in_all} in all): it was inserted, or its seal was removed"
        );
        Self::new("unlisted_record", message)
    }

    pub(super) fn unsigned_seal(seal: &Seal, why: &Unsigned) -> Self {
        Self::unsigned("forged_seal", &place(seal), seal, why)
    }

    pub(super) fn unsigned_mark(mark: &Mark, why: &Unsigned) -> Self {
        Self::unsigned("forged_mark", &place_of_mark(mark), mark, why)
    }

    pub(super) fn understated_mark(mark: &Mark) -> Self {
        let message = format!(
            "{} has dropped records from {} or later, and says that it has not",
            place_of_mark(mark),
            mark.older_than.escape_debug()
        );
        Self::new("forged_mark", message)
    }

    pub(super) fn unsigned_head(head: &Seal, why: &Unsigned) -> Self {
        Self::unsigned("forged_checkpoint", &format!("the checkpoint's {}", place(head)), head, why)
    }

    fn unsigned(code: &'static str, what: &str, signed: &impl Signed, why: &Unsigned) -> Self {
        match why {
            Unsigned::UnknownKey => Self::new(
                "unknown_key",
                format!(
                    "{what} names the key {}, which was not given. If that key is yours, add its \
                    public half with `--key`",
                    signed.key().escape_debug()
                ),
            ),
            Unsigned::BadSignature => Self::new(
                code,
                format!("{what} does not match its signature: it was changed, moved or forged"),
            ),
        }
    }

    pub(super) fn damaged_seal(after: Option<&Seal>) -> Self {
        let which =
            after.map_or("first seal".to_owned(), |seal| format!("seal after {}", place(seal)));
        Self::new("forged_seal", format!("the {which} cannot be read: it was changed or forged"))
    }

    pub(super) fn damaged_mark() -> Self {
        Self::new("forged_mark", "a prune mark cannot be read: it was changed or forged".to_owned())
    }

    pub(super) fn missing_seals(first: i64, next: &Seal) -> Self {
        let seals = match next.number - 1 {
            last if last == first => format!("seal {first}"),
            last => format!("seals {first} to {last}"),
        };
        let message = format!(
            "chain {} lacks {seals}, of records up to {}, and no prune mark accounts for that",
            next.chain.escape_debug(),
            next.latest.escape_debug()
        );
        Self::new("missing_seal", message)
    }

    pub(super) fn misplaced_seal(seal: &Seal) -> Self {
        let message =
            format!("{} does not follow from the seal or prune mark before it", place(seal));
        Self::new("misplaced_seal", message)
    }

    pub(super) fn rewritten_chain(head: &Seal) -> Self {
        let message =
            format!("{} is not the one in the checkpoint: the chain was signed anew", place(head));
        Self::new("rewritten_chain", message)
    }

    pub(super) fn cut_tail(head: &Seal) -> Self {
        let message = format!(
            "the checkpoint has {}, of records up to {}, and the store does not: the chain's tail was cut",
            place(head),
            head.latest.escape_debug()
        );
        Self::new("cut_tail", message)
    }

    pub(super) fn missing_chain(head: &Seal) -> Self {
        let message = format!(
            "the checkpoint has chain {}, of records up to {}, and the store does not: it was \
            removed, or the checkpoint is of another store",
            head.chain.escape_debug(),
            head.latest.escape_debug()
        );
        Self::new("missing_chain", message)
    }
}

fn place(seal: &Seal) -> String {
    format!("seal {} of chain {}", seal.number, seal.chain.escape_debug())
}

fn place_of_mark(mark: &Mark) -> String {
    format!("the prune mark at seal {} of chain {}", mark.number, mark.chain.escape_debug())
}

fn record(entry: &Entry) -> String {
    format!("record {} of {}", entry.id.escape_debug(), entry.time.escape_debug())
}
