use std::{collections::BTreeSet, sync::Arc};

use arc_swap::ArcSwap;
use async_trait::async_trait;

use super::{CodeFlow, SignIn, Ticket};
use crate::{
    AuthenticationError, Principal,
    audit::Refusals,
    authenticator::Failure,
    guarded::guarded,
    observe::{CredentialRefusal, Observers},
    suspension::Suspensions,
};

/// The declared ways to sign in, as one. One that hangs or panics fails. Cheap to clone.
#[derive(Clone)]
pub struct SignIns(Arc<ArcSwap<Declared>>);

struct SignedInWith(String);

struct Declared {
    ways: Vec<Arc<dyn DynSignIn>>,
    /// Those that clients are told to ask for.
    scopes: BTreeSet<String>,
    observers: Observers,
    refusals: Refusals,
    suspensions: Suspensions,
}

impl SignIns {
    pub(crate) fn new(
        ways: Vec<Arc<dyn DynSignIn>>,
        scopes: BTreeSet<String>,
        observers: Observers,
        refusals: Refusals,
        suspensions: Suspensions,
    ) -> Self {
        Self(Arc::new(ArcSwap::from_pointee(Declared {
            ways,
            scopes,
            observers,
            refusals,
            suspensions,
        })))
    }

    pub(crate) fn change_to(&self, other: &Self) {
        self.0.store(other.now());
    }

    fn now(&self) -> Arc<Declared> {
        self.0.load_full()
    }

    /// Whether any of them takes a key.
    pub fn takes_keys(&self) -> bool {
        self.now().ways.iter().any(|way| way.takes_keys())
    }

    /// The issuers that any of them has.
    pub fn issuers(&self) -> Vec<String> {
        self.now().ways.iter().flat_map(|way| way.issuers()).collect()
    }

    /// See [`SignIn::registered_at`].
    pub fn registered_at(&self) -> Option<String> {
        self.now().ways.iter().find_map(|way| way.registered_at())
    }

    /// A key that none of them knows is rejected.
    pub async fn with_key(&self, key: &str) -> Result<Ticket, AuthenticationError> {
        let asking = async {
            for way in &self.now().ways {
                if let Some(ticket) = way.with_key(key).await? {
                    return Ok(marked(&**way, ticket));
                }
            }
            Err(AuthenticationError::rejected("it is no key that signs a person in"))
        };
        self.noted(safely(asking).await).await
    }

    /// See [`SignIn::authorization_url`].
    pub async fn authorization_url(&self, flow: &CodeFlow) -> Result<String, AuthenticationError> {
        let mut flow = flow.clone();
        flow.scopes.get_or_insert_with(|| self.now().scopes.iter().cloned().collect());
        safely(self.way_to(&flow)?.authorization_url(&flow)).await
    }

    /// See [`SignIn::with_code`].
    pub async fn with_code(
        &self,
        flow: &CodeFlow,
        code: &str,
    ) -> Result<Ticket, AuthenticationError> {
        let way = self.way_to(flow)?;
        self.noted(safely(way.with_code(flow, code)).await.map(|ticket| marked(&*way, ticket)))
            .await
    }

    /// Asks the one that gave the ticket. Nobody is `local` or `anonymous` through it, and it stands for
    /// nobody while its holder is suspended.
    pub async fn resume(&self, ticket: &str) -> Result<Option<Principal>, AuthenticationError> {
        let Some(person) = self.holder_of(ticket).await? else { return Ok(None) };
        Ok(if self.is_suspended(&person).await? { None } else { Some(person) })
    }

    async fn is_suspended(&self, person: &Principal) -> Result<bool, AuthenticationError> {
        let list = self.now().suspensions.current().await;
        Ok(list.map_err(AuthenticationError::unavailable)?.refuses(person))
    }

    async fn unless_suspended(&self, ticket: Ticket) -> Result<Ticket, AuthenticationError> {
        match self.holder_of(ticket.text()).await? {
            Some(person) if self.is_suspended(&person).await? => {
                Err(AuthenticationError::suspended(&person))
            }
            _ => Ok(ticket),
        }
    }

    async fn holder_of(&self, ticket: &str) -> Result<Option<Principal>, AuthenticationError> {
        let Some((way, text)) = self.giver_of(ticket) else { return Ok(None) };
        let person = safely(way.resume(text)).await?;
        let person = person.map(|person| person.with_attachment(SignedInWith(ticket.to_owned())));
        Ok(person
            .filter(|person| ![Principal::LOCAL, Principal::ANONYMOUS].contains(&person.issuer())))
    }

    /// The ticket that [`resume`](Self::resume) gave this person for, to ask about them again later.
    #[doc(hidden)]
    pub fn ticket_of(person: &Principal) -> Option<&str> {
        person.attachment().map(|SignedInWith(ticket)| ticket.as_str())
    }

    /// See [`SignIn::sign_out`].
    pub async fn sign_out(&self, ticket: &str) -> Result<(), AuthenticationError> {
        let Some((way, text)) = self.giver_of(ticket) else { return Ok(()) };
        safely(way.sign_out(text)).await
    }

    /// With the text that it gave.
    fn giver_of<'t>(&self, ticket: &'t str) -> Option<(Arc<dyn DynSignIn>, &'t str)> {
        let (kind, text) = ticket.split_once('\n')?;
        let way = self.now().ways.iter().find(|way| way.kind() == kind)?.clone();
        Some((way, text))
    }

    fn way_to(&self, flow: &CodeFlow) -> Result<Arc<dyn DynSignIn>, AuthenticationError> {
        let declared = self.now();
        let way = declared.ways.iter().find(|way| match flow.client_id.as_str() {
            "" => way.registered_at().as_ref() == Some(&flow.issuer),
            _ => way.issuers().contains(&flow.issuer),
        });
        way.cloned().ok_or_else(|| AuthenticationError::rejected("no issuer has that name"))
    }

    async fn noted(
        &self,
        ended: Result<Ticket, AuthenticationError>,
    ) -> Result<Ticket, AuthenticationError> {
        let ended = match ended {
            Ok(ticket) => self.unless_suspended(ticket).await,
            refused => refused,
        };
        match &ended {
            Ok(_) => {}
            Err(AuthenticationError(Failure::Unavailable(_))) => {
                self.now().observers.refused_credential(CredentialRefusal::Unchecked)
            }
            Err(AuthenticationError(Failure::Rejected(_, refused))) => {
                self.now().observers.refused_credential(CredentialRefusal::Invalid);
                self.now().refusals.note(refused.as_deref()).await;
            }
        }
        ended
    }
}

/// So that no other way takes its text for a ticket of its own.
fn marked(way: &dyn DynSignIn, ticket: Ticket) -> Ticket {
    Ticket { text: format!("{}\n{}", way.kind(), ticket.text), ..ticket }
}

async fn safely<T>(
    work: impl Future<Output = Result<T, AuthenticationError>>,
) -> Result<T, AuthenticationError> {
    guarded("a way to sign in", work).await.map_err(AuthenticationError::unavailable)?
}

impl std::fmt::Debug for SignIns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.now().ways.iter().map(|way| way.kind())).finish()
    }
}

#[async_trait]
pub(crate) trait DynSignIn: Send + Sync {
    /// The name of its type.
    fn kind(&self) -> &'static str;
    async fn resume(&self, ticket: &str) -> Result<Option<Principal>, AuthenticationError>;
    fn takes_keys(&self) -> bool;
    async fn with_key(&self, key: &str) -> Result<Option<Ticket>, AuthenticationError>;
    fn issuers(&self) -> Vec<String>;
    fn registered_at(&self) -> Option<String>;
    async fn sign_out(&self, ticket: &str) -> Result<(), AuthenticationError>;
    async fn authorization_url(&self, flow: &CodeFlow) -> Result<String, AuthenticationError>;
    async fn with_code(&self, flow: &CodeFlow, code: &str) -> Result<Ticket, AuthenticationError>;
}

#[async_trait]
impl<S: SignIn> DynSignIn for S {
    fn kind(&self) -> &'static str {
        std::any::type_name::<S>()
    }

    async fn resume(&self, ticket: &str) -> Result<Option<Principal>, AuthenticationError> {
        SignIn::resume(self, ticket).await
    }

    fn takes_keys(&self) -> bool {
        SignIn::takes_keys(self)
    }

    async fn with_key(&self, key: &str) -> Result<Option<Ticket>, AuthenticationError> {
        SignIn::with_key(self, key).await
    }

    fn issuers(&self) -> Vec<String> {
        SignIn::issuers(self)
    }

    fn registered_at(&self) -> Option<String> {
        SignIn::registered_at(self)
    }

    async fn sign_out(&self, ticket: &str) -> Result<(), AuthenticationError> {
        SignIn::sign_out(self, ticket).await
    }

    async fn authorization_url(&self, flow: &CodeFlow) -> Result<String, AuthenticationError> {
        SignIn::authorization_url(self, flow).await
    }

    async fn with_code(&self, flow: &CodeFlow, code: &str) -> Result<Ticket, AuthenticationError> {
        SignIn::with_code(self, flow, code).await
    }
}
