//! One entry of the kind `suspension`.

use std::time::SystemTime;

use platform_permissions::CallerId;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::{BoxError, Principal, Tenancy, state::Entry};

pub(super) const KIND: &str = "suspension";
const VERSION: u32 = 1;

/// That one caller is cut off, or was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Suspension {
    version: u32,
    issuer: String,
    subject: String,
    tenancy: Tenancy,
    by: String,
    reason: Option<String>,
    since: SystemTime,
    /// The entry is kept beyond this, so that what the suspension has ended stays ended.
    resumed: Option<SystemTime>,
}

impl Suspension {
    /// How long the reason may be.
    pub const MAX_REASON_CHARS: usize = 200;

    /// One that begins now, for the callers of this issuer and subject within `tenancy`.
    pub fn new(name: &Principal, tenancy: Tenancy, by: &Principal, reason: Option<&str>) -> Self {
        Self {
            version: VERSION,
            issuer: name.issuer().to_owned(),
            subject: name.subject().to_owned(),
            tenancy,
            by: by.to_string(),
            reason: reason.map(str::to_owned),
            since: SystemTime::now(),
            resumed: None,
        }
    }

    /// The same, ended now.
    #[must_use]
    pub fn resumed(&self) -> Self {
        Self { resumed: Some(SystemTime::now()), reason: None, ..self.clone() }
    }

    /// The caller's issuer.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The caller's subject.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// The tenants in which it counts.
    pub fn tenancy(&self) -> &Tenancy {
        &self.tenancy
    }

    /// Who has made it, as `issuer:subject`.
    pub fn by(&self) -> &str {
        &self.by
    }

    /// What they gave as their reason. The caller is not told it.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// When it began.
    pub fn since(&self) -> SystemTime {
        self.since
    }

    pub(super) fn is_in_force(&self) -> bool {
        self.resumed.is_none()
    }

    pub(super) fn covers(&self, caller: &CallerId) -> bool {
        self.issuer == caller.issuer()
            && self.subject == caller.subject()
            && self.tenancy.includes(caller.tenant())
    }

    pub(super) fn has_ended_what_began(&self, time: SystemTime) -> bool {
        self.resumed.is_none_or(|resumed| time < resumed)
    }

    pub(super) fn entry(&self) -> Entry {
        let whom = json!([self.issuer, self.subject, self.tenancy]).to_string();
        Entry::new(KIND, hex::encode(Sha256::digest(whom)), json!(self).to_string())
    }

    pub(super) fn read(entry: &Entry) -> Result<Self, BoxError> {
        let id = entry.id.escape_debug();
        let suspension: Self = serde_json::from_str(&entry.text).map_err(|_| {
            format!("the suspension {id} in `audit_state` is damaged; delete that row")
        })?;
        if suspension.version > VERSION {
            return Err(
                format!("the suspension {id} is of a later format; use a newer release").into()
            );
        }
        Ok(suspension)
    }
}
