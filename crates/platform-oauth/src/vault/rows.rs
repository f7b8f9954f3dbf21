//! Reads and writes one value.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use platform_hosting::{
    AuditRecord, BoxError, LogThrottle,
    state::{Entry, State},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::cipher;
use crate::secret::random_id;

/// Nobody has more of one kind.
const MAX_OWNED: usize = 1000;
/// How often a change is tried while others get in before it.
const ATTEMPTS: usize = 20;

static UNREADABLE: LazyLock<LogThrottle> =
    LazyLock::new(|| LogThrottle::new(1, Duration::from_secs(60)));

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    SignIn,
    Account,
    /// An account whose owner is at its provider.
    Connecting,
}

impl Kind {
    pub(super) const ALL: [Self; 3] = [Self::SignIn, Self::Account, Self::Connecting];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::SignIn => "sign_in",
            Self::Account => "account",
            Self::Connecting => "connecting",
        }
    }
}

/// Its JSON is a stored format: a field may be added with a default, and none may change.
pub(crate) trait Kept: Serialize + DeserializeOwned + Send + Sync {
    const KIND: Kind;

    fn expires(&self) -> Option<SystemTime>;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row<T> {
    #[serde(skip)]
    pub(crate) id: String,
    #[serde(skip)]
    owner: String,
    #[serde(skip)]
    version: String,
    pub(crate) value: T,
    /// Until then one replica is renewing it, and no other may.
    pub(super) leased_until: Option<SystemTime>,
}

impl<T> Row<T> {
    pub(crate) fn new(id: String, owner: String, value: T) -> Self {
        Self { id, owner, version: String::new(), value, leased_until: None }
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Vault(pub(crate) State);

impl Vault {
    /// One that cannot be decrypted counts as absent, and is left for a replica that has its key.
    pub(crate) async fn get<T: Kept>(&self, id: &str) -> Result<Option<Row<T>>, BoxError> {
        match self.0.get(T::KIND.name(), id).await? {
            Some(entry) => self.read(entry),
            None => Ok(None),
        }
    }

    pub(crate) async fn owned_by<T: Kept>(&self, owner: &str) -> Result<Vec<Row<T>>, BoxError> {
        let mut rows = Vec::new();
        for entry in self.0.list(T::KIND.name(), Some(owner), "", MAX_OWNED).await? {
            rows.extend(self.read(entry)?);
        }
        Ok(rows)
    }

    /// Everybody's.
    pub(crate) async fn all<T: Kept>(&self) -> Result<Vec<Row<T>>, BoxError> {
        let (mut rows, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.0.list(T::KIND.name(), None, &after, MAX_OWNED).await?;
            let Some(last) = page.last() else { return Ok(rows) };
            after.clone_from(&last.id);
            for entry in page {
                rows.extend(self.read(entry)?);
            }
        }
    }

    /// In the place of any that has its id.
    pub(crate) async fn put<T: Kept>(&self, row: &mut Row<T>) -> Result<(), BoxError> {
        let entry = self.entry(row)?;
        self.0.put(&entry, None).await?;
        row.version = entry.version;
        Ok(())
    }

    /// False if it has changed or gone since it was read.
    pub(crate) async fn replace<T: Kept>(&self, row: &mut Row<T>) -> Result<bool, BoxError> {
        let entry = self.entry(row)?;
        let is_replaced = self.0.put(&entry, Some(&row.version)).await?;
        row.version = entry.version;
        Ok(is_replaced)
    }

    /// Changes it as it is by now. `None` if it has gone.
    pub(crate) async fn update<T: Kept>(
        &self,
        id: &str,
        change: impl Fn(&mut Row<T>),
    ) -> Result<Option<Row<T>>, BoxError> {
        for _ in 0..ATTEMPTS {
            let Some(mut row) = self.get(id).await? else { return Ok(None) };
            change(&mut row);
            if self.replace(&mut row).await? {
                return Ok(Some(row));
            }
        }
        Err("too many change one entry at once".into())
    }

    /// Says whether it was there.
    pub(crate) async fn remove<T: Kept>(&self, id: &str) -> Result<bool, BoxError> {
        self.0.remove(T::KIND.name(), &[id]).await
    }

    /// For what is about to happen, and must not without its record.
    pub(crate) async fn record_first(&self, record: &AuditRecord) -> Result<(), BoxError> {
        Ok(self.0.trail().record(record).await?)
    }

    /// For what has happened.
    pub(crate) async fn record(&self, record: AuditRecord) {
        self.0.trail().record_now_or_later(record).await;
    }

    fn entry<T: Kept>(&self, row: &Row<T>) -> Result<Entry, BoxError> {
        let mut entry = Entry::default();
        entry.kind = T::KIND.name().to_owned();
        entry.id.clone_from(&row.id);
        entry.owner.clone_from(&row.owner);
        entry.expires = row.value.expires();
        entry.version = random_id();
        cipher::seal(self.0.key(), &mut entry, serde_json::to_vec(row)?);
        Ok(entry)
    }

    fn read<T: Kept>(&self, entry: Entry) -> Result<Option<Row<T>>, BoxError> {
        let Some(opened) = cipher::open(self.0.key(), &entry)? else {
            if UNREADABLE.permit().is_some() {
                tracing::warn!(
                    kind = entry.kind,
                    "an entry of the store cannot be decrypted; if `state_key` has changed, list the old one in `previous_state_keys`"
                );
            }
            return Ok(None);
        };
        // The parser's own words could quote a token.
        let row: Row<T> = serde_json::from_slice(&opened.plain)
            .map_err(|_| "an entry of the store is of a later format; use a newer release")?;
        // The column that says so is not authenticated.
        if row.value.expires().is_some_and(|expires| expires <= SystemTime::now()) {
            return Ok(None);
        }
        Ok(Some(Row { id: entry.id, owner: entry.owner, version: entry.version, ..row }))
    }
}
