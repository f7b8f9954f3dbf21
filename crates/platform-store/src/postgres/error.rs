use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

/// Why a session could not be opened, or a statement has no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server, or a pooler in front of it, has refused.
    #[error("{message}")]
    Refused {
        /// Its SQLSTATE.
        code: String,
        /// It may quote a value.
        message: String,
    },
    /// No connection can be made with these settings.
    #[error("{0}")]
    Settings(String),
    /// The connection has failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    pub(super) fn refusal(response: &ErrorResponseBody) -> Self {
        let (mut code, mut message) = (String::new(), String::new());
        let mut fields = response.fields();
        while let Ok(Some(field)) = fields.next() {
            let value = String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => code = value,
                b'M' => message = value,
                _ => {}
            }
        }
        Self::Refused { code, message }
    }

    pub(super) fn unexpected() -> Self {
        io::Error::other("the server sent a message that has no place here").into()
    }
}
