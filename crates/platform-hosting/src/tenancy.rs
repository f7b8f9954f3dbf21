use serde::{Deserialize, Serialize};

/// Whose records or held calls are wanted. Having no tenant is one more tenant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tenancy {
    /// Everybody's.
    #[default]
    All,
    /// Those of the callers who have no tenant.
    Without,
    /// Those of this tenant.
    Of(String),
}

impl Tenancy {
    /// The permission with which a person sees and decides beyond their own tenant.
    pub const ALL_TENANTS: &str = "console.all_tenants";

    /// Only this tenant, or only the callers who have none.
    pub fn only(tenant: Option<&str>) -> Self {
        tenant.map_or(Self::Without, |name| Self::Of(name.to_owned()))
    }

    /// Whether something of this tenant is wanted.
    pub fn includes(&self, tenant: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Without => tenant.is_none(),
            Self::Of(name) => tenant == Some(name),
        }
    }
}
