//! All that an endpoint has to work with. It is built whole, once for each generation.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;

use platform_hosting::{
    AuditOutcome, AuditRecord, AuthenticationError, BoxError, LogThrottle, StateKey, state::State,
    suspension::Suspensions,
};
use platform_outbound::Issuer;
use tokio::sync::Semaphore;

use crate::{
    client::Documents,
    provider::{Person, Provider, Session},
    secret::{digest, owner_of, random_id},
    settings::Settings,
    sign_in::{Ended, Holder, SignIn},
    vault::{Row, Vault},
};

/// Of one person, to clients and to the console together.
const MAX_SIGN_INS: usize = 100;
/// Anybody can name a sign-in, so only this many such reads wait at the store in front of a caller's.
const STRANGERS_AT_ONCE: usize = 4;

pub(crate) struct Server {
    pub(super) settings: Settings,
    pub(super) provider: Provider,
    pub(super) vault: Vault,
    pub(super) documents: Documents,
    /// When this replica last ended a sign-in.
    pub(super) last_ending: Mutex<Instant>,
    suspensions: Suspensions,
    realm: String,
    strangers: Arc<Semaphore>,
    /// For the lines that anybody can cause.
    complaints: LogThrottle,
}

/// Authenticators are declared before there is a store or an issuer to give them. They get this, and
/// no request reaches them until it is filled.
#[derive(Clone, Default)]
pub(crate) struct Started(Arc<OnceLock<Arc<Server>>>);

impl Started {
    pub(crate) fn fill(&self, server: Arc<Server>) {
        self.0.get_or_init(|| server);
    }

    pub(super) fn get(&self) -> Result<&Arc<Server>, AuthenticationError> {
        self.0.get().ok_or_else(|| AuthenticationError::unavailable("the host has not started"))
    }
}

impl Server {
    pub(crate) fn new(
        settings: Settings,
        issuer: Arc<dyn Issuer>,
        state: State,
        suspensions: Suspensions,
    ) -> Self {
        let provider = Provider::new(issuer, settings.registration.clone());
        Self {
            realm: digest(&[&settings.url, &settings.issuer, provider.url()]),
            settings,
            provider,
            vault: Vault(state),
            suspensions,
            documents: Documents::new(),
            last_ending: Mutex::new(Instant::now()),
            strangers: Arc::new(Semaphore::new(STRANGERS_AT_ONCE)),
            complaints: LogThrottle::new(20, Duration::from_secs(1)),
        }
    }

    pub(super) fn key(&self) -> &StateKey {
        self.vault.0.key()
    }

    /// So that another gate with the same key takes nothing that this one has signed.
    pub(super) fn purpose(&self, what: &str) -> String {
        format!("{what} of {}", self.settings.url)
    }

    pub(super) fn complain(&self, what: &str, error: &dyn std::fmt::Display) {
        if let Some(permit) = self.complaints.permit() {
            tracing::warn!(%error, not_logged = permit.skipped, "{what}");
        }
    }

    /// The sign-in of this id, unless the configuration no longer allows it, or a suspension has ended it.
    pub(super) async fn sign_in(&self, id: &str) -> Result<Option<Row<SignIn>>, BoxError> {
        self.still_standing(self.vault.get::<SignIn>(id).await?).await
    }

    /// The same, for an id that nothing has vouched for yet.
    pub(super) async fn claimed_sign_in(&self, id: &str) -> Result<Option<Row<SignIn>>, BoxError> {
        let place = self.strangers.clone().acquire_owned().await?;
        let (vault, id) = (self.vault.clone(), id.to_owned());
        // A read that is dropped closes the connection on which callers' tokens are checked.
        let reading = tokio::spawn(async move {
            let _place = place;
            vault.get::<SignIn>(&id).await
        });
        self.still_standing(reading.await??).await
    }

    async fn still_standing(
        &self,
        row: Option<Row<SignIn>>,
    ) -> Result<Option<Row<SignIn>>, BoxError> {
        let Some(row) = row.filter(|row| self.still_allows(&row.value)) else { return Ok(None) };
        let suspensions = self.suspensions.current().await?;
        Ok(if row.value.is_ended_by(&suspensions) { None } else { Some(row) })
    }

    pub(super) async fn end(&self, row: &Row<SignIn>, why: Ended) -> Result<(), BoxError> {
        row.end(&self.vault, why).await?;
        *self.last_ending.lock() = Instant::now();
        Ok(())
    }

    fn still_allows(&self, sign_in: &SignIn) -> bool {
        let origins = &self.settings.origins;
        sign_in.realm == self.realm
            && sign_in.since + self.settings.sign_in_lifetime > SystemTime::now()
            && sign_in.consent().is_none_or(|consent| {
                origins.may_get_a_code(&consent.redirect)
                    && consent.described_at.as_ref().is_none_or(|origin| origins.lists(origin))
            })
    }

    /// Records and stores a sign-in that the provider has just vouched for, and gives its id.
    pub(super) async fn begin_sign_in(
        &self,
        vouched: (Person, Session),
        holder: Holder,
        lifetime: Duration,
    ) -> Result<String, AuthenticationError> {
        let person = vouched.0.principal();
        let suspensions = self.suspensions.current().await;
        if suspensions.map_err(AuthenticationError::unavailable)?.refuses(&person) {
            let refused = AuditRecord::new(&person, "oauth.sign_in", AuditOutcome::DENIED);
            self.vault.record(refused.with_reason("suspended: until `callers resume`")).await;
            return Err(AuthenticationError::suspended(&person));
        }
        self.store_sign_in(vouched, holder, lifetime)
            .await
            .map_err(AuthenticationError::unavailable)
    }

    async fn store_sign_in(
        &self,
        (person, session): (Person, Session),
        holder: Holder,
        lifetime: Duration,
    ) -> Result<String, BoxError> {
        let owner = owner_of(&person.principal());
        let mut earlier = self.vault.owned_by::<SignIn>(&owner).await?;
        earlier.sort_by_key(|row| std::cmp::Reverse(row.value.checked));
        for row in earlier.iter().skip(MAX_SIGN_INS - 1) {
            self.end(row, Ended::OneTooMany).await?;
        }
        let now = SystemTime::now();
        let realm = self.realm.clone();
        let sign_in = SignIn {
            realm,
            person,
            session,
            since: now,
            checked: now,
            ends: now + lifetime,
            holder,
        };
        let mut row = Row::new(random_id(), owner, sign_in);
        if row.value.consent().is_some() {
            self.vault.record_first(&row.record("oauth.consent", AuditOutcome::APPROVED)).await?;
        }
        self.vault.record_first(&row.record("oauth.sign_in", AuditOutcome::SUCCEEDED)).await?;
        self.vault.put(&mut row).await?;
        Ok(row.id)
    }
}
