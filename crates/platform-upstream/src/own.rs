//! A child or a session for each caller, which begins with their first call and ends when they have
//! long made none.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use http::HeaderMap;
use parking_lot::Mutex;
use platform_hosting::permissions::CallerId;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Identity, failure::Failure, instance::Instance, parked::Parked, session::GREETING_TIMEOUT,
    supervisor::Supervisor,
};

/// How long a call waits for a place while every instance is in a call.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Each time that it has waited so long, one more instance takes no further call.
const PATIENCE: Duration = Duration::from_millis(500);

type ByCaller = HashMap<CallerId, Arc<OwnInstance>>;

pub(crate) struct OwnInstances {
    idle: Duration,
    max: usize,
    /// `None` unless it is started.
    instances: Mutex<Option<ByCaller>>,
    /// No longer their callers', and perhaps still in a call.
    leaving: Mutex<Vec<Arc<OwnInstance>>>,
    /// An instance with one of these is not idle, and is the last to give way.
    parked: Arc<Parked>,
    /// An instance keeps its place until its child has ended.
    places: Arc<Semaphore>,
    /// Callers with no instance get one in the order in which they came.
    turn: tokio::sync::Mutex<()>,
    /// A call has ended, so its instance could give way.
    freed: Notify,
    tasks: TaskTracker,
}

struct OwnInstance {
    instance: Instance,
    headers: HeaderMap,
    /// How many are under way.
    calls: Arc<AtomicUsize>,
    began: Instant,
    last_used: Mutex<Instant>,
    /// Somebody waits for a place, so its owner's next call queues behind them.
    is_yielding: AtomicBool,
    stopping: CancellationToken,
    /// It is no longer the caller's, and stops with its last call.
    replaced: CancellationToken,
}

/// Keeps an instance from giving way while a call uses it.
pub(crate) struct InCall {
    own: Arc<OwnInstance>,
    among: Arc<OwnInstances>,
}

/// Of the caller who is next to get a place. When it ends, no instance yields any more.
struct Turn<'a> {
    among: &'a OwnInstances,
    _held: tokio::sync::MutexGuard<'a, ()>,
}

impl OwnInstances {
    pub(crate) fn new(idle: Duration, max: usize, parked: Arc<Parked>) -> Self {
        Self {
            leaving: Mutex::default(),
            parked,
            idle,
            max,
            instances: Mutex::new(None),
            places: Arc::new(Semaphore::new(max)),
            turn: tokio::sync::Mutex::new(()),
            freed: Notify::new(),
            tasks: TaskTracker::new(),
        }
    }

    pub(crate) fn start(&self) {
        self.tasks.reopen();
        *self.instances.lock() = Some(HashMap::new());
    }

    pub(crate) async fn stop(&self) {
        let instances = self.instances.lock().take();
        for own in instances.into_iter().flat_map(HashMap::into_values) {
            own.stopping.cancel();
        }
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// The caller's own, which is made like `model` if they have none.
    pub(crate) async fn of(
        self: &Arc<Self>,
        caller: &CallerId,
        identity: &Identity,
        model: &Supervisor,
        latest: Option<Instant>,
    ) -> Result<InCall, Failure> {
        let within = |longest| {
            let longest = Instant::now() + longest;
            latest.map_or(longest, |latest| latest.min(longest))
        };
        let in_call = match self.enter(caller, identity)? {
            Some(in_call) => in_call,
            None => {
                let placing = timeout_at(within(LONGEST_WAIT), self.place(caller, identity, model));
                let full = || format!("all {} of its `max_instances` are in a call", self.max);
                placing.await.map_err(|_| Failure::NotRun(full()))??
            }
        };
        let starting = in_call.instance().supervisor.condition.first_attempt();
        let _ = timeout_at(within(GREETING_TIMEOUT), starting).await;
        Ok(in_call)
    }

    /// Counts a parked call that goes on, in the instance that its caller has.
    pub(crate) fn enter_again(
        self: &Arc<Self>,
        caller: &CallerId,
        identity: &Identity,
    ) -> Option<InCall> {
        if let Ok(Some(in_call)) = self.enter(caller, identity) {
            return Some(in_call);
        }
        let instances = self.instances.lock();
        let own = instances.as_ref()?.get(caller)?;
        own.calls.fetch_add(1, Ordering::SeqCst);
        Some(InCall { own: own.clone(), among: self.clone() })
    }

    /// Counts one more call in the caller's own. `None` if they have none that takes it.
    fn enter(
        self: &Arc<Self>,
        caller: &CallerId,
        identity: &Identity,
    ) -> Result<Option<InCall>, Failure> {
        self.with_instances(|instances| {
            let own = instances.get(caller).filter(|own| own.takes(identity))?;
            own.instance.supervisor.endpoint.renew(identity);
            own.calls.fetch_add(1, Ordering::SeqCst);
            Some(InCall { own: own.clone(), among: self.clone() })
        })
    }

    async fn place(
        self: &Arc<Self>,
        caller: &CallerId,
        identity: &Identity,
        model: &Supervisor,
    ) -> Result<InCall, Failure> {
        let _turn = Turn { _held: self.turn.lock().await, among: self };
        // Another call of theirs may have had its turn meanwhile.
        if let Some(in_call) = self.enter(caller, identity)? {
            return Ok(in_call);
        }
        if let Some(earlier) = self.with_instances(|instances| instances.remove(caller))? {
            earlier.replace();
            self.leaving.lock().push(earlier);
        }
        let mut place = std::pin::pin!(self.places.clone().acquire_owned());
        let mut patience = std::pin::pin!(sleep(PATIENCE));
        loop {
            let freed = self.freed.notified();
            self.with_instances(|instances| self.make_room(instances))?;
            tokio::select! {
                biased;
                place = &mut place => {
                    let place = place.expect("it is never closed");
                    return self.begin(caller, identity, model, place);
                }
                () = freed => {}
                () = &mut patience => {
                    self.with_instances(|instances| ask_the_oldest_to_yield(instances))?;
                    patience.set(sleep(PATIENCE));
                }
            }
        }
    }

    /// Ends the one that has been idle for longest, unless a place is free or about to be.
    fn make_room(&self, instances: &mut ByCaller) {
        let mut leaving = self.leaving.lock();
        leaving.retain(|own| !own.stopping.is_cancelled());
        if instances.len() + leaving.len() < self.max {
            return;
        }
        let idle = instances.iter().filter(|(_, own)| !own.is_in_a_call());
        let longest =
            idle.min_by_key(|(owner, own)| (self.parked.has(owner), *own.last_used.lock()));
        if let Some(owner) = longest.map(|(owner, _)| owner.clone())
            && let Some(own) = instances.remove(&owner)
        {
            own.replace();
        }
    }

    fn begin(
        self: &Arc<Self>,
        caller: &CallerId,
        identity: &Identity,
        model: &Supervisor,
        place: OwnedSemaphorePermit,
    ) -> Result<InCall, Failure> {
        self.with_instances(|instances| {
            let own = Arc::new(OwnInstance::new(identity, model));
            instances.insert(caller.clone(), own.clone());
            let running = own.instance.supervisor.clone().run(own.stopping.clone());
            self.tasks.spawn(async move {
                running.await;
                drop(place);
            });
            let watching = self.clone().end_when_idle(caller.clone(), own.clone());
            self.tasks.spawn(own.stopping.clone().run_until_cancelled_owned(watching));
            InCall { own, among: self.clone() }
        })
    }

    fn with_instances<T>(&self, work: impl FnOnce(&mut ByCaller) -> T) -> Result<T, Failure> {
        let worked = self.instances.lock().as_mut().map(work);
        worked.ok_or_else(|| Failure::NotRun("it is not started".to_owned()))
    }

    async fn end_when_idle(self: Arc<Self>, caller: CallerId, own: Arc<OwnInstance>) {
        let mut next_look = Instant::now() + self.idle;
        loop {
            sleep_until(next_look).await;
            // No call can enter while this is locked.
            let mut instances = self.instances.lock();
            let idle_since = if own.is_in_a_call() || self.parked.has(&caller) {
                Instant::now()
            } else {
                *own.last_used.lock()
            };
            next_look = idle_since + self.idle;
            if next_look <= Instant::now() {
                if let Some(instances) = instances.as_mut().filter(|_| !own.replaced.is_cancelled())
                {
                    instances.remove(&caller);
                }
                return own.stopping.cancel();
            }
        }
    }
}

/// One whose calls overlap would otherwise never be idle.
fn ask_the_oldest_to_yield(instances: &ByCaller) {
    let unasked = instances.values().filter(|own| !own.is_yielding.load(Ordering::SeqCst));
    if let Some(oldest) = unasked.min_by_key(|own| own.began) {
        oldest.is_yielding.store(true, Ordering::SeqCst);
    }
}

impl OwnInstance {
    /// With its first call counted.
    fn new(identity: &Identity, model: &Supervisor) -> Self {
        let calls = Arc::new(AtomicUsize::new(1));
        let endpoint = model.endpoint.of_one_caller(identity, calls.clone());
        Self {
            instance: Instance::new(model.name.clone(), endpoint, model.pin.clone()),
            headers: identity.headers.clone(),
            calls,
            began: Instant::now(),
            last_used: Mutex::new(Instant::now()),
            is_yielding: AtomicBool::new(false),
            stopping: CancellationToken::new(),
            replaced: CancellationToken::new(),
        }
    }

    /// Not one of another account. Nor does a new token wait for the rest that the refusal of an old one has begun.
    fn takes(&self, identity: &Identity) -> bool {
        let supervisor = &self.instance.supervisor;
        let has_its_credential = match (supervisor.endpoint.own_credential(), &identity.credential)
        {
            (Some(own), Some(credential)) => {
                let latest = own.latest.lock();
                latest.account() == credential.account()
                    && (*latest == *credential || !supervisor.condition.was_refused())
            }
            (own, credential) => own.is_none() && credential.is_none(),
        };
        has_its_credential
            && self.headers == identity.headers
            && !self.is_yielding.load(Ordering::SeqCst)
    }

    fn is_in_a_call(&self) -> bool {
        self.calls.load(Ordering::SeqCst) > 0
    }

    fn replace(&self) {
        self.replaced.cancel();
        self.stop_if_done();
    }

    fn stop_if_done(&self) {
        if self.replaced.is_cancelled() && !self.is_in_a_call() {
            self.stopping.cancel();
        }
    }
}

impl InCall {
    pub(crate) fn instance(&self) -> &Instance {
        &self.own.instance
    }
}

impl Drop for InCall {
    fn drop(&mut self) {
        *self.own.last_used.lock() = Instant::now();
        self.own.calls.fetch_sub(1, Ordering::SeqCst);
        self.own.stop_if_done();
        self.among.freed.notify_waiters();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        for own in self.among.instances.lock().iter().flat_map(HashMap::values) {
            own.is_yielding.store(false, Ordering::SeqCst);
        }
    }
}
