use std::{fmt, sync::Arc};

/// Who is calling: a subject, as vouched for by an issuer. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Principal(Arc<Claims>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Claims {
    issuer: String,
    subject: String,
    groups: Vec<String>,
    scopes: Vec<String>,
}

impl Principal {
    /// The issuer of whoever started the process: stdio and `platform call`.
    pub const LOCAL: &str = "local";
    /// The issuer of HTTP callers when no authenticator is configured.
    pub const ANONYMOUS: &str = "anonymous";
    /// The issuer of callers who present an API key.
    pub const API_KEY: &str = "api-key";

    /// A caller with no groups and no scopes.
    pub fn new(issuer: impl Into<String>, subject: impl Into<String>) -> Self {
        let (issuer, subject) = (issuer.into(), subject.into());
        Self(Arc::new(Claims { issuer, subject, groups: Vec::new(), scopes: Vec::new() }))
    }

    /// The caller on stdio. Issuer and subject are both `local`.
    pub fn local() -> Self {
        Self::new(Self::LOCAL, Self::LOCAL)
    }

    /// The caller on HTTP with no authenticator. Issuer and subject are both `anonymous`.
    pub fn anonymous() -> Self {
        Self::new(Self::ANONYMOUS, Self::ANONYMOUS)
    }

    /// Adds groups that the issuer says the subject is in.
    #[must_use]
    pub fn with_groups(mut self, groups: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).groups.extend(groups.into_iter().map(Into::into));
        self
    }

    /// Adds scopes that the credential carries.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Arc::make_mut(&mut self.0).scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Who vouches for the subject.
    pub fn issuer(&self) -> &str {
        &self.0.issuer
    }

    /// The caller's name, unique only within its issuer.
    pub fn subject(&self) -> &str {
        &self.0.subject
    }

    /// The caller's groups.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.0.groups.iter().map(String::as_str)
    }

    /// The scopes of the credential that came with this request.
    pub fn scopes(&self) -> impl Iterator<Item = &str> {
        self.0.scopes.iter().map(String::as_str)
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.issuer().escape_debug(), self.subject().escape_debug())
    }
}
