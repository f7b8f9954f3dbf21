//! Signs people in to the host's own pages, through the same registration at the provider.
//!
//! The pages bind the flow to the browser and hold its verifier, so the callback only hands it on.

use std::time::{Duration, SystemTime};

use platform_hosting::{
    AuditOutcome, AuthenticationError, Principal,
    sign_in::{self, CodeFlow, Ticket},
};

use super::{
    Server, Started,
    consent::AT_THE_PROVIDER,
    page::{self, Page},
};
use crate::{
    fields::Fields,
    provider::Session,
    sign_in::{Holder, SignIn},
    vault::Row,
};

const PURPOSE: &str = "sign-in to pages";
/// It outlasts the cookie, since an approval that was given under it names it.
const LIFETIME: Duration = Duration::from_secs(36 * 3600);

/// The ticket is the id of the sign-in.
pub(crate) struct ConsoleSignIn {
    pub(crate) server: Started,
    pub(crate) issuer: String,
    /// False for a host on standard input. It lacks the provider's secret, and only looks at who has approved.
    pub(crate) asks_provider: bool,
}

impl Server {
    /// `None` unless `state` is that of a sign-in to pages.
    pub(super) fn on_to_the_console(&self, state: &str, fields: &Fields) -> Option<Page> {
        let opened = self.key().open(&self.purpose(PURPOSE), state)?;
        let (own_state, redirect) = opened.split_once(' ')?;
        let mut answer = vec![("state", own_state)];
        for name in ["code", "error", "iss"] {
            answer.extend(fields.get(name).map(|value| (name, value)));
        }
        Some(page::redirect(redirect, &answer))
    }
}

impl sign_in::SignIn for ConsoleSignIn {
    fn registered_at(&self) -> Option<String> {
        Some(self.issuer.clone())
    }

    async fn authorization_url(&self, flow: &CodeFlow) -> Result<String, AuthenticationError> {
        let server = self.server.get()?;
        let redirect =
            url::Url::parse(&flow.redirect_uri).map_err(AuthenticationError::unavailable)?;
        let onward = format!("{} {redirect}", flow.state);
        let state = server.key().sign(
            &server.purpose(PURPOSE),
            &onward,
            SystemTime::now() + AT_THE_PROVIDER,
        );
        server.provider.authorization_url(&state, &flow.verifier).await
    }

    async fn with_code(&self, flow: &CodeFlow, code: &str) -> Result<Ticket, AuthenticationError> {
        let server = self.server.get()?;
        server.provider.check_answer(flow.answered_by.as_deref()).await?;
        let vouched = server.provider.redeem(code, &flow.verifier).await?;
        let id = server.begin_sign_in(vouched, Holder::Console, LIFETIME).await?;
        Ok(Ticket::new(id))
    }

    async fn resume(&self, id: &str) -> Result<Option<Principal>, AuthenticationError> {
        let server = self.server.get()?;
        let lifetime = server.settings.token_lifetime;
        let is_due = move |sign_in: &SignIn| {
            matches!(sign_in.holder, Holder::Console)
                && sign_in.checked + lifetime <= SystemTime::now()
        };
        let mut row = server.sign_in(id).await.map_err(AuthenticationError::unavailable)?;
        if self.asks_provider && row.as_ref().is_some_and(|row| is_due(&row.value)) {
            row =
                server.renew(id, is_due, |_| {}).await.map_err(AuthenticationError::unavailable)?;
        }
        let sign_in = row.map(|row| row.value).filter(|sign_in| sign_in.consent().is_none());
        Ok(sign_in.map(|sign_in| sign_in.person.principal().with_scopes(sign_in.scopes())))
    }

    async fn sign_out(&self, id: &str) -> Result<(), AuthenticationError> {
        let vault = &self.server.get()?.vault;
        let leaving = vault.update(id, |row: &mut Row<SignIn>| {
            let scopes = std::mem::take(&mut row.value.session.scopes);
            row.value.session = Session::with_scopes(scopes);
            row.value.holder = Holder::LeftConsole;
        });
        if let Some(row) = leaving.await.map_err(AuthenticationError::unavailable)? {
            let record = row.record("oauth.revoke", AuditOutcome::SUCCEEDED);
            vault.record(record.with_reason("by_person: they have signed out")).await;
        }
        Ok(())
    }
}
