//! The third step: modules open what they need, and their routes become one router.

use std::{marker::PhantomData, panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use platform_config::Findings;
use platform_permissions::Authorizer;
use tokio_util::sync::CancellationToken;

use super::{Checked, Inheritance, Member};
use crate::{
    BoxError, Config, Drain, HostStartupError, KnownCallers, PageLink, Start, StartupFailure, Stop,
    diagnostics::{Diagnostic, causes},
    hold::Holds,
    module::{DynModule, Started},
    notice::Subscribers,
    observe::Serving,
    own_url::OwnUrl,
    sign_in::SignIns,
    state::State,
    web::{Protection, Route, Router, health},
};

/// One whose modules have all started. No request reaches it until its router is in force.
pub(crate) struct Generation {
    pub(crate) config: Config,
    pub(crate) router: Arc<Router>,
    /// Cancelled once the router is dropped.
    pub(crate) released: CancellationToken,
    pub(crate) members: Vec<Member>,
    pub(crate) inheritance: Inheritance,
    pub(crate) findings: Findings,
    pub(crate) started: Started,
    pub(crate) serving: Serving,
    pub(crate) authorizer: Authorizer,
    pub(crate) sign_ins: SignIns,
    pub(crate) callers: KnownCallers,
    pub(crate) subscribers: Subscribers,
}

impl Checked {
    /// Starts the modules in order. If one fails, or `given_up` is cancelled, those before it are stopped again.
    pub(crate) async fn start(
        mut self,
        given_up: &CancellationToken,
    ) -> Result<Generation, StartupFailure> {
        let holds = self.holds();
        let mut started =
            Started { on_success: std::mem::take(&mut self.on_success), ..Started::default() };
        let mut members = Vec::new();
        let mut failure = None;
        for mut member in std::mem::take(&mut self.members) {
            let starting = self.start_member(&mut member, holds.as_ref(), &mut started);
            match given_up.run_until_cancelled(starting).await {
                Some(Ok(())) => members.push(member),
                Some(Err(why)) => failure = Some(why),
                None => {
                    // It may have opened something by now.
                    members.push(member);
                    failure = Some("the server is shutting down".to_owned());
                }
            }
            if failure.is_some() {
                break;
            }
        }
        if failure.is_none()
            && let Some(holds) = &holds
        {
            failure = holds.open().await.err().map(|error| causes(&*error));
        }
        if failure.is_none()
            && let Some(state) = self.state().or(self.notices())
        {
            failure = state.open().await.err().map(|error| causes(&*error));
        }
        if failure.is_none()
            && let Some((memory, longest)) =
                self.inheritance.services.memory.as_ref().zip(self.needs.memory)
        {
            failure = memory.open(longest).await.err().map(|error| causes(&*error));
        }
        if failure.is_none() {
            failure = self.inheritance.services.suspensions.open().await.err();
        }
        if let Some(why) = failure {
            abandon(members).await;
            return Err(HostStartupError::start_failed(Diagnostic::new(why)).into());
        }
        Ok(self.into_generation(members, holds, started))
    }

    fn holds(&self) -> Option<Holds> {
        let services = &self.inheritance.services;
        let store = services.hold_store.clone().filter(|_| self.needs.holds)?;
        let page = self.link_to(self.registries.hold_page.as_ref());
        Some(Holds::new(store, services.trail.clone(), page, &services.state_key))
    }

    fn state(&self) -> Option<&State> {
        self.inheritance.services.state.as_ref().filter(|_| self.needs.state)
    }

    fn notices(&self) -> Option<&State> {
        self.inheritance.services.state.as_ref().filter(|_| self.needs.notices)
    }

    fn subscribers(&self) -> Subscribers {
        Subscribers {
            all: self.registries.subscribers.clone().into(),
            hold_page: self.link_to(self.registries.hold_page.as_ref()),
            record_page: self.link_to(self.registries.record_page.as_ref()),
        }
    }

    fn link_to(&self, page: Option<&String>) -> Option<PageLink> {
        let host = OwnUrl::of(&self.settings, &self.inheritance.services.address);
        Some(PageLink { host, page: page?.clone() })
    }

    async fn start_member(
        &mut self,
        member: &mut Member,
        holds: Option<&Holds>,
        started: &mut Started,
    ) -> Result<(), String> {
        let services = &self.inheritance.services;
        let authorizer = match member {
            Member::OfProcess(..) => services.authorizer(),
            Member::OfGeneration(_) => self.policy.authorizer.clone(),
        };
        let Some(module) = member.module() else { return Ok(()) };
        let subscribers = self.subscribers();
        let mut start = Start {
            notices: self.notices(),
            subscribers: &subscribers,
            authorizer: &authorizer,
            audit: &services.trail,
            search: services.search.as_ref(),
            holds,
            state: self.state(),
            memory: services.memory.as_ref().filter(|_| self.needs.memory.is_some()),
            accounts_page: self.link_to(self.registries.accounts_page.as_ref()),
            observers: &services.observers,
            suspensions: &services.suspensions,
            shared: &self.shared,
            serves_tls: self.settings.has_tls,
            routes: Vec::new(),
            started,
        };
        let ended = AssertUnwindSafe(module.start(&mut start)).catch_unwind().await;
        let mut ended = ended.unwrap_or_else(|_| Err("it panicked".into()));
        let routes = start.routes;
        let is_reserved =
            |path: &String| matches!(self.registries.routes.get(path), Some(Route::Reserved));
        if let Some((path, _)) = routes.iter().find(|(path, _)| !is_reserved(path)) {
            ended =
                Err(BoxError::from(format!("it serves `{path}`, and has not reserved that route")));
        }
        ended.map_err(|error| {
            format!("module `{}` could not start: {}", module.name(), causes(&*error))
        })?;
        for (path, route) in routes {
            if let Member::OfProcess(_, declared) = member {
                declared.fill_route(path.clone(), route.clone());
            }
            self.registries.routes.insert(path, route);
        }
        Ok(())
    }

    fn into_generation(
        self,
        members: Vec<Member>,
        holds: Option<Holds>,
        started: Started,
    ) -> Generation {
        let subscribers = self.subscribers();
        let Self {
            config,
            mut settings,
            mut registries,
            policy,
            sign_ins,
            inheritance,
            findings,
            ..
        } = self;
        let services = &inheritance.services;
        if settings.waits_for_calls {
            settings.shutdown_timeout = settings.shutdown_timeout.max(self.needs.drain);
        }
        if !services.has_sink {
            registries.health_checks.push(health::of_the_log(services.trail.clone()));
        }
        let protection = Protection::new(
            registries.authenticators,
            policy.scopes,
            services.observers.clone(),
            services.refusals.clone(),
            services.suspensions.clone(),
        );
        let released = CancellationToken::new();
        let router = Router::new(
            settings,
            registries.routes,
            protection,
            registries.health_checks,
            services.draining.clone(),
            released.clone().drop_guard(),
        );
        Generation {
            serving: Serving {
                policy: started.policy.clone(),
                trail: services.trail.clone(),
                holds,
            },
            authorizer: policy.authorizer,
            callers: policy.callers,
            router: Arc::new(router),
            config,
            released,
            members,
            inheritance,
            findings,
            started,
            sign_ins,
            subscribers,
        }
    }
}

/// For modules that have started and have served nothing, so that no work of theirs is waited for.
async fn abandon(mut members: Vec<Member>) {
    let overdue = CancellationToken::new();
    overdue.cancel();
    end(members.iter_mut().filter_map(Member::module).collect(), overdue).await;
}

/// Drains the modules and then stops them, each in the reverse of their order.
pub(crate) async fn end(mut modules: Vec<&mut Box<dyn DynModule>>, overdue: CancellationToken) {
    let drain = Drain { overdue };
    for module in modules.iter_mut().rev() {
        module.drain(&drain).await;
    }
    for module in modules.iter_mut().rev() {
        module.stop(&Stop(PhantomData)).await;
    }
}
