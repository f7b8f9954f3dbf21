use std::{pin::Pin, sync::Arc};

use crate::{Permission, Principal};

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A source of answers to "may this caller do that?", for a product with rules of its own.
///
/// Every provider is asked, on every request. One denial outweighs any number of allowances, and
/// when all abstain the answer is no. An error fails the request closed.
///
/// ```
/// use platform_permissions::{BoxError, PermissionProvider, PermissionRequest, Verdict};
///
/// struct Suspensions(Vec<String>);
///
/// impl PermissionProvider for Suspensions {
///     fn name(&self) -> &str {
///         "suspensions"
///     }
///
///     async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
///         let suspended = self.0.iter().any(|name| name == request.principal().subject());
///         Ok(if suspended { Verdict::deny("the account is suspended") } else { Verdict::abstain() })
///     }
/// }
/// ```
pub trait PermissionProvider: Send + Sync + 'static {
    /// What a [`Decision`](crate::Decision) gives as its source.
    fn name(&self) -> &str;

    /// Answers one question.
    fn decide(
        &self,
        request: &PermissionRequest<'_>,
    ) -> impl Future<Output = Result<Verdict, BoxError>> + Send;
}

/// The question put to a provider.
#[derive(Clone, Debug)]
pub struct PermissionRequest<'a> {
    principal: &'a Principal,
    permission: &'a Permission,
}

impl<'a> PermissionRequest<'a> {
    /// Asks whether `principal` holds `permission`.
    pub fn new(principal: &'a Principal, permission: &'a Permission) -> Self {
        Self { principal, permission }
    }

    /// Who asks.
    pub fn principal(&self) -> &'a Principal {
        self.principal
    }

    /// What they need.
    pub fn permission(&self) -> &'a Permission {
        self.permission
    }
}

/// One provider's answer. Reasons are for operators, and never reach the caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict(pub(crate) Stance);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stance {
    Allow(Arc<str>),
    Deny(Arc<str>),
    Abstain,
}

impl Verdict {
    /// Yes, unless another provider denies.
    pub fn allow(reason: impl Into<Arc<str>>) -> Self {
        Self(Stance::Allow(reason.into()))
    }

    /// No, whatever other providers say.
    pub fn deny(reason: impl Into<Arc<str>>) -> Self {
        Self(Stance::Deny(reason.into()))
    }

    /// Leaves it to the other providers.
    pub fn abstain() -> Self {
        Self(Stance::Abstain)
    }
}

type Answer<'a> = Pin<Box<dyn Future<Output = Result<Verdict, BoxError>> + Send + 'a>>;

pub(crate) trait DynProvider: Send + Sync {
    fn decide<'a>(&'a self, request: &'a PermissionRequest<'a>) -> Answer<'a>;
}

impl<P: PermissionProvider> DynProvider for P {
    fn decide<'a>(&'a self, request: &'a PermissionRequest<'a>) -> Answer<'a> {
        Box::pin(PermissionProvider::decide(self, request))
    }
}
