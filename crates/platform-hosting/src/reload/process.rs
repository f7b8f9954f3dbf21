//! A started host, apart from how it is reached.

use std::{
    marker::PhantomData,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use platform_config::FileStamps;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Config, Drain, Stop,
    generation::{self, Generation, Inheritance, Member},
    logging,
    module::Started,
    notice::Subscribers,
    observe::Serving,
    services::Services,
    web::CurrentRouter,
};

pub(crate) struct Process {
    pub(crate) router: CurrentRouter,
    pub(crate) services: Arc<Services>,
    /// It is locked for a whole reload, and for shutdown.
    pub(super) in_force: tokio::sync::Mutex<InForce>,
    /// The files of the latest attempt, as they were when it read them.
    pub(super) files: Mutex<FileStamps>,
    pub(crate) is_mounted: AtomicBool,
    /// Shutdown has begun.
    pub(super) stopping: CancellationToken,
    /// Shutdown can wait no longer.
    pub(crate) overdue: CancellationToken,
    /// The modules of earlier generations, until they have stopped.
    retiring: TaskTracker,
}

/// What the next generation is made from.
pub(super) struct InForce {
    pub(super) config: Config,
    pub(super) members: Vec<Member>,
    pub(super) inheritance: Inheritance,
    pub(super) policy: Option<Arc<str>>,
    pub(super) subscribers: Subscribers,
    released: CancellationToken,
}

impl Process {
    pub(crate) fn new(first: Generation) -> Self {
        let Generation {
            config,
            router,
            released,
            members,
            inheritance,
            started,
            serving,
            subscribers,
            ..
        } = first;
        let process = Self {
            router: Arc::new(ArcSwap::new(router)),
            services: inheritance.services.clone(),
            files: Mutex::new(config.files_read().stamps()),
            in_force: InForce {
                config,
                members,
                inheritance,
                policy: serving.policy.clone(),
                subscribers,
                released,
            }
            .into(),
            is_mounted: AtomicBool::new(false),
            stopping: CancellationToken::new(),
            overdue: CancellationToken::new(),
            retiring: TaskTracker::new(),
        };
        process.announce(started, &serving);
        process
    }

    /// From here on, every new request is served by `next`.
    pub(super) fn replace(&self, in_force: &mut InForce, next: Generation) {
        self.router.store(next.router);
        self.services.put_in_force(&next.authorizer, &next.sign_ins, &next.callers);
        self.announce(next.started, &next.serving);
        in_force.config = next.config;
        in_force.inheritance = next.inheritance;
        in_force.policy = next.serving.policy;
        in_force.subscribers = next.subscribers;
        let released = std::mem::replace(&mut in_force.released, next.released);
        let places =
            in_force.members.iter_mut().filter(|member| matches!(member, Member::OfGeneration(_)));
        let mut replaced = Vec::new();
        for (place, successor) in places.zip(next.members) {
            replaced.push(std::mem::replace(place, successor));
        }
        let (stopping, overdue) = (self.stopping.clone(), self.overdue.clone());
        self.retiring.spawn(async move {
            stopping.run_until_cancelled(released.cancelled()).await;
            generation::end(replaced.iter_mut().filter_map(Member::module).collect(), overdue)
                .await;
        });
    }

    fn announce(&self, started: Started, serving: &Serving) {
        for publish in started.on_success {
            publish();
        }
        self.services.observers.serving(serving);
    }

    /// Drains every module, runs `flush`, and stops them.
    pub(crate) async fn shut_down(&self, flush: impl Future<Output = ()>) {
        self.services.draining.store(true, Ordering::Relaxed);
        self.stopping.cancel();
        let mut in_force = self.in_force.lock().await;
        let mut modules =
            Vec::from_iter(in_force.members.iter_mut().rev().filter_map(Member::module));
        let drain = Drain { overdue: self.overdue.clone() };
        for module in &mut modules {
            module.drain(&drain).await;
        }
        flush.await;
        self.retiring.close();
        self.retiring.wait().await;
        self.services.refusals.close().await;
        self.services.trail.settle().await;
        for module in &mut modules {
            module.stop(&Stop(PhantomData)).await;
        }
        logging::flush().await;
    }
}
