//! What belongs to the process, and so outlives every generation.

use std::sync::{Arc, atomic::AtomicBool};

use arc_swap::ArcSwap;
use platform_permissions::Authorizer;

use crate::{
    AuditSearch, AuditTrail, KnownCallers, StateKey, audit::Refusals, hold::DeclaredStore,
    memory::Memory, module::ProcessRegistries, observe::Observers, options::HostSettings,
    own_url::BoundAddress, sign_in::SignIns, state::State, suspension::Suspensions, web::SideRoute,
};

pub(crate) struct Services {
    pub(crate) trail: AuditTrail,
    pub(crate) has_sink: bool,
    pub(crate) has_durable_sink: bool,
    pub(crate) refusals: Refusals,
    pub(crate) search: Option<AuditSearch>,
    pub(crate) hold_store: Option<DeclaredStore>,
    pub(crate) state: Option<State>,
    pub(crate) memory: Option<Memory>,
    pub(crate) suspensions: Suspensions,
    pub(crate) observers: Observers,
    pub(crate) side_routes: Vec<Arc<SideRoute>>,
    pub(crate) state_key: StateKey,
    pub(crate) address: BoundAddress,
    pub(crate) draining: Arc<AtomicBool>,
    /// That of the generation in force, for the modules that outlive it.
    authorizer: Arc<ArcSwap<Authorizer>>,
    /// Likewise.
    pub(crate) sign_ins: SignIns,
    /// Likewise.
    pub(crate) callers: KnownCallers,
}

impl Services {
    pub(crate) fn new(declared: ProcessRegistries, settings: &HostSettings) -> Self {
        let has_sink = !declared.sinks.is_empty();
        let has_durable_sink = declared.sinks.iter().any(|sink| sink.is_durable());
        let trail = AuditTrail::new(declared.sinks);
        let refusals = Refusals::new(trail.clone());
        let observers = Observers::new(declared.observers);
        let state = declared
            .state_store
            .map(|store| State::new(store, settings.state_key.clone(), trail.clone()));
        let memory = declared.ledger.zip(declared.hold_store.as_ref());
        let suspensions = Suspensions::new(state.clone());
        Self {
            state,
            memory: memory.map(|(ledger, store)| Memory::new(ledger, trail.clone(), store.sink)),
            sign_ins: SignIns::new(
                Vec::new(),
                Default::default(),
                observers.clone(),
                refusals.clone(),
                suspensions.clone(),
            ),
            suspensions,
            trail,
            has_sink,
            has_durable_sink,
            refusals,
            search: declared.reader,
            hold_store: declared.hold_store,
            observers,
            side_routes: declared.side_routes.into_iter().map(Arc::new).collect(),
            state_key: settings.state_key.clone(),
            address: BoundAddress::of(settings),
            draining: Arc::default(),
            authorizer: Arc::default(),
            callers: KnownCallers::of(Vec::new()),
        }
    }

    /// One that always decides as the generation in force does.
    pub(crate) fn authorizer(&self) -> Authorizer {
        let current = self.authorizer.clone();
        Authorizer::following(move || current.load_full())
    }

    pub(crate) fn put_in_force(
        &self,
        authorizer: &Authorizer,
        sign_ins: &SignIns,
        callers: &KnownCallers,
    ) {
        self.callers.change_to(callers);
        self.authorizer.store(Arc::new(authorizer.clone()));
        self.sign_ins.change_to(sign_ins);
    }
}
