use std::sync::Arc;

/// Who a caller is: an issuer, a subject and a tenant. Another key, token or scope is no other
/// caller, so limits and held calls count against this. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CallerId(Arc<Names>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Names {
    issuer: String,
    subject: String,
    tenant: Option<String>,
}

impl CallerId {
    pub(crate) fn new(issuer: String, subject: String) -> Self {
        Self(Arc::new(Names { issuer, subject, tenant: None }))
    }

    pub(crate) fn set_tenant(&mut self, tenant: Option<String>) {
        Arc::make_mut(&mut self.0).tenant = tenant;
    }

    /// Who vouches for the subject.
    pub fn issuer(&self) -> &str {
        &self.0.issuer
    }

    /// Their name, which is unique only within the issuer.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// Their tenant, if they have one.
    pub fn tenant(&self) -> Option<&str> {
        self.0.tenant.as_deref()
    }
}
