//! What a module is given when it starts, drains and stops.

use std::{marker::PhantomData, sync::Arc};

use http::{Extensions, Request, Response};
use platform_permissions::Authorizer;
use tokio_util::sync::CancellationToken;

use super::Publication;
use crate::{
    AuditSearch, AuditTrail, PageLink, Principal,
    hold::Holds,
    memory::Memory,
    notice::Subscribers,
    observe::Observers,
    state::State,
    suspension::Suspensions,
    web::{Body, Route, Site},
};

/// The third phase, reached only when no module found a fault.
pub struct Start<'a> {
    pub(crate) authorizer: &'a Authorizer,
    pub(crate) audit: &'a AuditTrail,
    pub(crate) search: Option<&'a AuditSearch>,
    pub(crate) holds: Option<&'a Holds>,
    pub(crate) state: Option<&'a State>,
    pub(crate) notices: Option<&'a State>,
    pub(crate) subscribers: &'a Subscribers,
    pub(crate) memory: Option<&'a Memory>,
    pub(crate) accounts_page: Option<PageLink>,
    pub(crate) observers: &'a Observers,
    pub(crate) suspensions: &'a Suspensions,
    pub(crate) shared: &'a Extensions,
    pub(crate) serves_tls: bool,
    /// Those that the module adds.
    pub(crate) routes: Vec<(String, Route)>,
    pub(crate) started: &'a mut Started,
}

/// What the modules of a generation have said as they started.
#[derive(Default)]
pub(crate) struct Started {
    pub(crate) policy: Option<Arc<str>>,
    pub(crate) changes: Vec<String>,
    pub(crate) on_success: Vec<Publication>,
}

impl Start<'_> {
    /// Decides with the configured grants and every declared provider. For a module that has no
    /// [successor](crate::Module::successor), those are always the ones in force.
    pub fn authorizer(&self) -> &Authorizer {
        self.authorizer
    }

    /// Writes to every declared sink. A sink may not be open until every module has started.
    pub fn audit_trail(&self) -> &AuditTrail {
        self.audit
    }

    /// Searches the trail, if a reader is declared. It may not be open until every module has started.
    pub fn audit_search(&self) -> Option<&AuditSearch> {
        self.search
    }

    /// The store of held calls, if some module [will hold calls](crate::Prepare::will_hold_calls). Likewise.
    pub fn holds(&self) -> Option<&Holds> {
        self.holds
    }

    /// The store of marks and charges, if some module [will remember](crate::Prepare::will_remember). Likewise.
    pub fn memory(&self) -> Option<&Memory> {
        self.memory
    }

    /// The store of sign-ins and accounts, if some module [will keep state](crate::Prepare::will_keep_state). Likewise.
    pub fn state(&self) -> Option<&State> {
        self.state
    }

    /// The store of what subscribers make of events, if some module [will notify](crate::Prepare::will_notify). Likewise.
    pub fn notices(&self) -> Option<&State> {
        self.notices
    }

    /// Those of this generation.
    pub fn subscribers(&self) -> &Subscribers {
        self.subscribers
    }

    /// The [page](crate::Declare::accounts_page) on which people connect accounts, if one is declared.
    pub fn accounts_page(&self) -> Option<&PageLink> {
        self.accounts_page.as_ref()
    }

    /// Who is suspended. The host itself keeps them from protected routes, and from signing in.
    pub fn suspensions(&self) -> &Suspensions {
        self.suspensions
    }

    /// Tells every declared observer.
    pub fn observers(&self) -> &Observers {
        self.observers
    }

    /// What a module of this generation has [shared](crate::Prepare::share).
    pub fn shared<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.shared.get()
    }

    /// Whether the host's own listener serves HTTPS.
    #[doc(hidden)]
    pub fn serves_tls(&self) -> bool {
        self.serves_tls
    }

    /// As [`Declare::protected_route`](crate::Declare::protected_route), at a path that the module has [reserved](crate::Declare::reserve_route).
    pub fn protected_route<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Principal, Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.routes.push((path.to_owned(), Route::protected(false, handler)));
    }

    /// The same for a route that offers only a part of what the one a segment above it does. A token for
    /// that one opens this too, and not the reverse.
    pub fn protected_part<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Principal, Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.routes.push((path.to_owned(), Route::protected(true, handler)));
    }

    /// As [`Declare::public_route`](crate::Declare::public_route), likewise.
    pub fn public_route<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.routes.push((path.to_owned(), Route::public(handler)));
    }

    /// As [`Declare::pages`](crate::Declare::pages), likewise.
    pub fn pages<F>(
        &mut self,
        path: &str,
        handler: impl Fn(Site, Request<Body>) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.routes.push((path.to_owned(), Route::pages(handler)));
    }

    /// Names the policy of this generation by its digest, and says in sentences how it differs from the last.
    #[doc(hidden)]
    pub fn describe_policy(&mut self, digest: Arc<str>, changes: Vec<String>) {
        self.started.policy = Some(digest);
        self.started.changes.extend(changes);
    }

    /// Runs `publish` once every module has started, as this generation begins to serve.
    pub fn on_success(&mut self, publish: impl FnOnce() + Send + 'static) {
        self.started.on_success.push(Box::new(publish));
    }
}

/// The first step of shutdown, and of the end of a module whose successor serves.
pub struct Drain {
    pub(crate) overdue: CancellationToken,
}

impl Drain {
    /// Completes when `shutdown_timeout` has passed or a second signal came. Cancel what still runs.
    pub async fn overdue(&self) {
        self.overdue.cancelled().await;
    }
}

/// The last step of either.
pub struct Stop(pub(crate) PhantomData<()>);
