use std::time::SystemTime;

use uuid::Uuid;

/// One row. The store reads nothing into its texts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// What it is, such as `account`.
    pub kind: String,
    /// Unique among those of its kind.
    pub id: String,
    /// What it can be listed by.
    pub owner: String,
    /// From then on the store acts as if it were not there, and soon it is not.
    pub expires: Option<SystemTime>,
    /// Each write gives it one that it has never had.
    pub version: String,
    /// Its content.
    pub text: String,
}

impl Entry {
    /// One with no owner, which does not expire, under a new version. That sorts by its time.
    pub fn new(kind: impl Into<String>, id: impl Into<String>, text: impl Into<String>) -> Self {
        let version = Uuid::now_v7().simple().to_string();
        Self { kind: kind.into(), id: id.into(), version, text: text.into(), ..Self::default() }
    }
}
