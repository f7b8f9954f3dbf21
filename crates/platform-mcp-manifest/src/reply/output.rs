//! What an action has given, before it is shaped.

use super::Captured;

/// One run of bytes, with what is known of it.
pub(crate) struct Output {
    pub(crate) kind: Kind,
    pub(crate) body: Captured,
    /// What the body is declared to be.
    pub(crate) media_type: Option<String>,
    /// Those to show.
    pub(crate) headers: Vec<Header>,
}

impl Output {
    /// One with no headers.
    pub(crate) fn of(kind: Kind, body: Captured, media_type: &str) -> Self {
        Self { kind, body, media_type: Some(media_type.to_owned()), headers: Vec::new() }
    }
}

pub(crate) enum Kind {
    /// The body is the result.
    Content,
    /// A success that has no content, in these words.
    Notice(String),
    /// The model gets `heading` and then the body. The log gets `status`, which holds no value.
    Failure { heading: String, status: String, is_callers_mistake: bool },
}

pub(crate) struct Header {
    pub(crate) name: String,
    pub(crate) value: String,
}
