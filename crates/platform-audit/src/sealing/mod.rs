//! What is signed, and with which keys. `manual/reference/seals.md` gives the exact format.

mod chain;
mod checkpoint;
mod keys;
mod mark;
mod seal;

use aws_lc_rs::digest::{SHA256, digest};

pub(crate) use chain::{Chain, NO_SEAL};
pub use checkpoint::{Checkpoint, InvalidCheckpoint};
pub use keys::{KeyError, PublicKey, SigningKey};
pub(crate) use keys::{Signed, Unsigned};
pub(crate) use mark::{Mark, Marks};
pub(crate) use seal::{Entry, Seal, StoredSeal};

/// In lower-case hex.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, bytes.as_ref()))
}
