/// Why the store could not be opened, read or written. It never holds the store's URL.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
    /// Whether the connection can be used again.
    pub cause: Cause,
}

/// After the first two, nothing was stored and the connection is sound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The database itself gave up waiting, so another connection would wait too.
    Contention,
    /// A row with that key is there.
    Duplicate,
    /// The connection is in doubt.
    Other,
}

impl StoreError {
    /// One that says this, and whose cause is [`Cause::Other`].
    pub fn new(error: impl std::fmt::Display) -> Self {
        Self { message: error.to_string(), cause: Cause::Other }
    }

    pub(crate) fn caused_by(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }
}
