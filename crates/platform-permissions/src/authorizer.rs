use std::{fmt, sync::Arc};

use crate::{
    BoxError, Grant, PermissionProvider, PermissionRequest,
    provider::{DynProvider, Stance},
};

/// Asks its providers in turn, until one denies, and combines their verdicts. With no provider it allows nothing.
#[derive(Clone, Default)]
pub struct Authorizer {
    providers: Vec<(Arc<str>, Arc<dyn DynProvider>)>,
    /// Gives those whose providers are asked too.
    followed: Vec<Followed>,
}

type Followed = Arc<dyn Fn() -> Arc<Authorizer> + Send + Sync>;

impl Authorizer {
    /// An authorizer with no provider.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that asks, at each decision, the providers of whichever authorizer `current` then gives.
    #[doc(hidden)]
    pub fn following(current: impl Fn() -> Arc<Self> + Send + Sync + 'static) -> Self {
        Self { providers: Vec::new(), followed: vec![Arc::new(current)] }
    }

    /// Adds the providers of another.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.providers.extend_from_slice(&other.providers);
        self.followed.extend_from_slice(&other.followed);
        self
    }

    /// Adds a provider. Order does not change who is allowed.
    #[must_use]
    pub fn provider(mut self, provider: impl PermissionProvider) -> Self {
        self.providers.push((provider.name().into(), Arc::new(provider)));
        self
    }

    /// Allows when some provider allows, none denies and none fails. If only grants with conditions
    /// cover the caller, the decision is [conditional](Decision::conditional_grants), whoever else allows.
    pub async fn decide(&self, request: &PermissionRequest<'_>) -> Result<Decision, Undecided> {
        let mut allowance = None;
        let mut conditional = None;
        let mut failure = None;
        let followed = self.followed_providers();
        for (name, provider) in self.providers.iter().chain(&followed) {
            match provider.decide(request).await.map(|verdict| verdict.0) {
                Ok(Stance::Deny(reason)) => {
                    return Ok(Decision {
                        answer: Answer::Denied,
                        grounds: Some((name.clone(), reason)),
                    });
                }
                Ok(Stance::Allow(reason, grant)) => {
                    allowance = allowance.or_else(|| Some((grant, (name.clone(), reason))))
                }
                Ok(Stance::AllowUnder(grants)) => conditional = Some(grants),
                Ok(Stance::Abstain) => {}
                Err(cause) => failure = Some(Undecided { provider: name.clone(), cause }),
            }
        }
        match (failure, conditional, allowance) {
            (Some(failure), ..) => Err(failure),
            (None, Some(grants), _) => {
                Ok(Decision { answer: Answer::Conditional(grants), grounds: None })
            }
            (None, None, Some((grant, grounds))) => {
                Ok(Decision { answer: Answer::Allowed(grant), grounds: Some(grounds) })
            }
            (None, None, None) => Ok(Decision { answer: Answer::Denied, grounds: None }),
        }
    }

    fn followed_providers(&self) -> Vec<(Arc<str>, Arc<dyn DynProvider>)> {
        let mut providers = Vec::new();
        for current in &self.followed {
            let current = current();
            providers.extend_from_slice(&current.providers);
            providers.extend(current.followed_providers());
        }
        providers
    }
}

impl fmt::Debug for Authorizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.providers.iter().map(|(name, _)| name)).finish()
    }
}

/// Yes or no, with who said so and why.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Decision {
    answer: Answer,
    /// The provider and its reason.
    grounds: Option<(Arc<str>, Arc<str>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Answer {
    Allowed(Option<Arc<Grant>>),
    Conditional(Arc<[Arc<Grant>]>),
    Denied,
}

impl Decision {
    /// Whether the caller holds the permission outright. It is false for a conditional allowance.
    pub fn is_allowed(&self) -> bool {
        matches!(self.answer, Answer::Allowed(_))
    }

    /// The grant that allows outright. `None` if it is another provider that does, or none.
    pub fn grant(&self) -> Option<&Arc<Grant>> {
        if let Answer::Allowed(grant) = &self.answer { grant.as_ref() } else { None }
    }

    /// If the caller holds the permission only under conditions or with approval: the grants, one of which must admit
    /// the whole of a call. Otherwise it is empty.
    pub fn conditional_grants(&self) -> &[Arc<Grant>] {
        if let Answer::Conditional(grants) = &self.answer { grants } else { &[] }
    }

    /// The provider that has denied. `None` for an allowance, and when nothing grants the permission.
    pub fn denied_by(&self) -> Option<&str> {
        match (&self.answer, &self.grounds) {
            (Answer::Denied, Some((provider, _))) => Some(provider),
            _ => None,
        }
    }

    /// The provider that decided, or `default` when all abstained.
    pub fn source(&self) -> &str {
        match (&self.grounds, &self.answer) {
            (Some((source, _)), _) => source,
            (None, Answer::Conditional(_)) => "grants",
            (None, _) => "default",
        }
    }

    /// Why.
    pub fn reason(&self) -> &str {
        match (&self.grounds, &self.answer) {
            (Some((_, reason)), _) => reason,
            (None, Answer::Conditional(_)) => "each grant for this caller has conditions",
            (None, _) => "nothing grants this permission",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let answer = match self.answer {
            Answer::Allowed(_) => "allowed",
            Answer::Conditional(_) => "conditionally allowed",
            Answer::Denied => "denied",
        };
        write!(f, "{answer} by {}: {}", self.source(), self.reason())
    }
}

/// A provider could not answer, so there is no decision. Treat it as a no that may be retried.
#[derive(Debug, thiserror::Error)]
#[error("permission provider `{provider}` could not answer: {cause}")]
pub struct Undecided {
    provider: Arc<str>,
    #[source]
    cause: BoxError,
}
