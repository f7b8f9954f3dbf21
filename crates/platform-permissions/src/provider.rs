use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Grant, Permission, Principal};

/// Any error that can cross threads.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A source of answers to "may this caller do that?", for a product with rules of its own.
///
/// One denial outweighs any number of allowances, and when all abstain the answer is no. An allowance
/// counts only for a caller whom no grant of that permission covers. An error fails the request closed.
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

    /// Answers one question. It is asked about each tool of a list, and twice about a call: before
    /// the [arguments](PermissionRequest::arguments) are validated, and with them.
    fn decide(
        &self,
        request: &PermissionRequest<'_>,
    ) -> impl Future<Output = Result<Verdict, BoxError>> + Send;
}

/// The question put to a provider. `Debug` does not show the arguments.
#[derive(Clone)]
pub struct PermissionRequest<'a> {
    principal: &'a Principal,
    permission: &'a Permission,
    tool: Option<&'a str>,
    arguments: Option<&'a Value>,
}

impl<'a> PermissionRequest<'a> {
    /// Asks whether `principal` holds `permission`.
    pub fn new(principal: &'a Principal, permission: &'a Permission) -> Self {
        Self { principal, permission, tool: None, arguments: None }
    }

    /// Says which tool needs it.
    #[must_use]
    pub fn with_tool(self, tool: &'a str) -> Self {
        Self { tool: Some(tool), ..self }
    }

    /// Gives the arguments of the call, which are valid.
    #[must_use]
    pub fn with_arguments(self, arguments: &'a Value) -> Self {
        Self { arguments: Some(arguments), ..self }
    }

    /// The tool, or `resource:NAME` or `prompt:NAME`. `None` for a permission that is asked about by itself, such as one for a page.
    pub fn tool(&self) -> Option<&'a str> {
        self.tool
    }

    /// The arguments, as the tool will get them. `None` for a list, and until they are validated.
    pub fn arguments(&self) -> Option<&'a Value> {
        self.arguments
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

impl std::fmt::Debug for PermissionRequest<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PermissionRequest")
            .field("principal", self.principal)
            .field("permission", self.permission)
            .field("tool", &self.tool)
            .finish_non_exhaustive()
    }
}

/// One provider's answer. Reasons are for operators, and never reach the caller or the audit trail.
/// They are logged at the level `debug`, so quote no argument in one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict(pub(crate) Stance);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stance {
    /// With the grant, if it is one that allows.
    Allow(Arc<str>, Option<Arc<Grant>>),
    /// Only for a call that one of these admits.
    AllowUnder(Arc<[Arc<Grant>]>),
    Deny(Arc<str>),
    Abstain,
}

impl Verdict {
    /// Yes, unless another provider denies.
    pub fn allow(reason: impl Into<Arc<str>>) -> Self {
        Self(Stance::Allow(reason.into(), None))
    }

    /// No, whatever other providers say.
    pub fn deny(reason: impl Into<Arc<str>>) -> Self {
        Self(Stance::Deny(reason.into()))
    }

    /// The reason, if this is a denial.
    pub fn denial(&self) -> Option<&str> {
        if let Stance::Deny(reason) = &self.0 { Some(reason) } else { None }
    }

    /// Leaves it to the other providers.
    pub fn abstain() -> Self {
        Self(Stance::Abstain)
    }
}

#[async_trait]
pub(crate) trait DynProvider: Send + Sync {
    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError>;
}

#[async_trait]
impl<P: PermissionProvider> DynProvider for P {
    async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Verdict, BoxError> {
        PermissionProvider::decide(self, request).await
    }
}
