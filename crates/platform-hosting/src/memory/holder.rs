use std::fmt;

use platform_permissions::Principal;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Whom something is remembered of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Holder {
    /// One caller, whichever credential they use.
    Caller {
        /// Who vouches for them.
        issuer: String,
        /// Their name there.
        subject: String,
        /// Their tenant.
        tenant: Option<String>,
    },
    /// The callers of this tenant together.
    Tenant(String),
    /// All callers together.
    Everyone,
}

impl Holder {
    /// That caller.
    pub fn of(caller: &Principal) -> Self {
        Self::Caller {
            issuer: caller.issuer().to_owned(),
            subject: caller.subject().to_owned(),
            tenant: caller.tenant().map(str::to_owned),
        }
    }

    /// The caller that it is, with no groups or scopes.
    pub fn caller(&self) -> Option<Principal> {
        let Self::Caller { issuer, subject, tenant } = self else { return None };
        let tenant = tenant.as_deref().unwrap_or_default();
        Some(Principal::new(issuer, subject).with_attribute(Principal::TENANT, tenant))
    }

    /// A digest in hex, under which its sheet is stored.
    pub fn id(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(self).expect("it is plain JSON")))
    }

    /// The tenant that it is, or is in.
    pub fn tenant(&self) -> Option<&str> {
        match self {
            Self::Caller { tenant, .. } => tenant.as_deref(),
            Self::Tenant(tenant) => Some(tenant),
            Self::Everyone => None,
        }
    }
}

/// Such as `corp:sam of tenant acme`, with control characters escaped.
impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Caller { issuer, subject, tenant } => {
                Principal::new(issuer, subject).fmt(f)?;
                tenant.iter().try_for_each(|name| write!(f, " of tenant {}", name.escape_debug()))
            }
            Self::Tenant(name) => write!(f, "tenant {}", name.escape_debug()),
            Self::Everyone => f.write_str("everyone"),
        }
    }
}
