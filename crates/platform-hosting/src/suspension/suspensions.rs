//! Keeps a replica's copy of the suspensions fresh. An idle server reads nothing.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use tokio::{sync::Mutex, time::timeout};

use super::{Suspension, SuspensionList, entry::KIND};
use crate::{BoxError, LogThrottle, diagnostics::causes, state::State};

/// An older copy is read anew, beside the request that found it so.
const DUE_AFTER: Duration = Duration::from_secs(1);
/// An older one is not used. This is how long a suspension may take to count on another replica.
const TRUSTED_FOR: Duration = Duration::from_secs(4);
const LONGEST_READ: Duration = Duration::from_secs(3);
/// So that one request does not wait for the store twice.
const AFTER_A_FAILURE: Duration = Duration::from_millis(50);
const PAGE: usize = 1000;

/// Who is suspended, for all replicas together. With no store, nobody is. Cheap to clone.
#[derive(Clone)]
pub struct Suspensions(Arc<Shared>);

struct Shared {
    state: Option<State>,
    latest: ArcSwap<Reading>,
    /// Held during a read. It keeps when the last one failed, so that those who waited for it need not try.
    reading: Arc<Mutex<Option<Instant>>>,
    outages: LogThrottle,
}

#[derive(Default)]
struct Reading {
    /// `None` until the store is read.
    began: Option<Instant>,
    list: Arc<SuspensionList>,
}

impl Reading {
    fn age(&self) -> Duration {
        self.began.map_or(Duration::MAX, |began| began.elapsed())
    }
}

impl Suspensions {
    pub(crate) fn new(state: Option<State>) -> Self {
        Self(Arc::new(Shared {
            state,
            latest: ArcSwap::default(),
            reading: Arc::default(),
            outages: LogThrottle::new(1, Duration::from_secs(10)),
        }))
    }

    /// Reads the list once, so that a role which may not is found out at the start, and a store that is
    /// away refuses no later reload.
    pub(crate) async fn open(&self) -> Result<(), String> {
        if self.0.latest.load().began.is_some() {
            return Ok(());
        }
        self.read().await.map(drop).map_err(|error| {
            let remedy =
                "if a right is missing, run `platform audit migrate` as the owner of the tables";
            format!("suspensions cannot be read: {}; {remedy}", causes(&*error))
        })
    }

    /// False if there is no store in which to keep one.
    #[doc(hidden)]
    pub fn can_be_kept(&self) -> bool {
        self.0.state.is_some()
    }

    /// A list that is at most four seconds old. It fails if the store cannot give one.
    pub async fn current(&self) -> Result<Arc<SuspensionList>, BoxError> {
        let (age, list) = {
            let latest = self.0.latest.load();
            (latest.age(), latest.list.clone())
        };
        if age < DUE_AFTER || !self.can_be_kept() {
            return Ok(list);
        }
        if age < TRUSTED_FOR {
            if let Ok(mut failed_at) = self.0.reading.clone().try_lock_owned() {
                let own = self.clone();
                tokio::spawn(async move { own.read_or_note(&mut failed_at).await });
            }
            return Ok(list);
        }
        // On a task, since a read that is dropped closes its connection.
        tokio::spawn(self.clone().wait_for_a_read()).await?
    }

    /// The [current](Self::current) list or, while the store is away, the last one that it gave.
    pub(crate) async fn best_known(&self) -> Arc<SuspensionList> {
        self.current().await.unwrap_or_else(|_| self.0.latest.load().list.clone())
    }

    /// The list as the store has it at this moment.
    pub async fn read(&self) -> Result<Arc<SuspensionList>, BoxError> {
        let _alone = self.0.reading.lock().await;
        self.read_anew().await
    }

    /// Stores it, in the place of any of the same name and tenancy. It counts here at once, and on every
    /// replica within five seconds. It is not recorded.
    pub async fn put(&self, suspension: &Suspension) -> Result<(), BoxError> {
        let state = self.0.state.as_ref().ok_or("there is no store for suspensions")?;
        state.put(&suspension.entry(), None).await?;
        // It is stored, whether or not this copy can be made fresh.
        let _ = self.read().await;
        Ok(())
    }

    async fn wait_for_a_read(self) -> Result<Arc<SuspensionList>, BoxError> {
        let asked = Instant::now();
        let mut failed_at = self.0.reading.lock().await;
        if self.0.latest.load().age() >= TRUSTED_FOR
            && failed_at.is_none_or(|at| at + AFTER_A_FAILURE < asked)
        {
            self.read_or_note(&mut failed_at).await;
        }
        let latest = self.0.latest.load_full();
        if latest.age() >= TRUSTED_FOR {
            return Err("the store did not say who is suspended".into());
        }
        Ok(latest.list.clone())
    }

    async fn read_or_note(&self, failed_at: &mut Option<Instant>) {
        let late = |_| BoxError::from("the store did not answer in time");
        if let Err(error) = timeout(LONGEST_READ, self.read_anew()).await.map_err(late).flatten() {
            *failed_at = Some(Instant::now());
            if self.0.outages.permit().is_some() {
                tracing::error!(error = causes(&*error), "cannot read who is suspended");
            }
        }
    }

    async fn read_anew(&self) -> Result<Arc<SuspensionList>, BoxError> {
        let Some(state) = &self.0.state else { return Ok(Arc::default()) };
        let began = Instant::now();
        let mut list = SuspensionList::default();
        let mut after = String::new();
        loop {
            let page = state.list(KIND, None, &after, PAGE).await?;
            for entry in &page {
                list.add(Suspension::read(entry)?);
            }
            match page.get(PAGE - 1) {
                Some(last) => after.clone_from(&last.id),
                None => break,
            }
        }
        let list = Arc::new(list);
        self.0.latest.store(Arc::new(Reading { began: Some(began), list: list.clone() }));
        Ok(list)
    }
}

impl std::fmt::Debug for Suspensions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Suspensions").finish_non_exhaustive()
    }
}
