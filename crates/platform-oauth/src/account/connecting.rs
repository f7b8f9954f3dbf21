//! What a person does on a page: connect, look, and disconnect. The page must know who they are.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use platform_hosting::{AuditOutcome, AuditRecord, BoxError, Principal, state::State};
use serde_json::Value;

use super::{
    Account, AccountError, Answer, discovery,
    flow::Beginning,
    stored::{Connecting, Connection, entry_id},
};
use crate::{
    secret::owner_of,
    vault::{Row, Vault},
};

/// The time that a person has at the authorization server.
const TIME_TO_CONNECT: Duration = Duration::from_secs(15 * 60);

/// What a person has connected under one name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Connected {
    /// That of its account.
    pub name: String,
    /// When they connected it.
    pub since: SystemTime,
    /// Those that were granted. A pasted token has none that are known.
    pub scopes: Vec<String>,
    /// Those that its server has asked for since. Connecting again asks for them too.
    pub lacking_scopes: Vec<String>,
    /// Its token has expired or its refresh was refused, so they must connect again.
    pub has_ended: bool,
    destination: String,
}

fn store_is_away(error: BoxError) -> AccountError {
    tracing::warn!(%error, "cannot keep an account");
    AccountError::new("the store did not answer; try again in a moment")
}

impl Connected {
    /// All of this person's, also those for an account that is gone or has moved.
    #[doc(hidden)]
    pub async fn all_of(state: &State, person: &Principal) -> Result<Vec<Self>, BoxError> {
        let rows = Vault(state.clone()).owned_by::<Connection>(&owner_of(person)).await?;
        let shown = |Row { value, .. }: Row<Connection>| Self {
            has_ended: value.has_ended(),
            name: value.name,
            since: value.since,
            scopes: value.scopes,
            lacking_scopes: value.lacking_scopes,
            destination: value.destination,
        };
        Ok(rows.into_iter().map(shown).collect())
    }

    /// False if `account` is another, or now leads elsewhere. No token of this one is then sent there.
    #[doc(hidden)]
    pub fn is_of(&self, account: &Account) -> bool {
        self.name == account.name && self.destination == account.destination
    }

    /// Erases this person's tokens of that name, and records that. If it is one of `accounts`, and its
    /// authorization server can revoke, that is asked to.
    pub async fn end(
        state: &State,
        person: &Principal,
        name: &str,
        accounts: &[Arc<Account>],
    ) -> Result<(), BoxError> {
        let (vault, id) = (Vault(state.clone()), entry_id(person, name));
        let row = vault.get::<Connection>(&id).await?;
        if !vault.remove::<Connection>(&id).await? {
            return Ok(());
        }
        vault
            .record(
                AuditRecord::new(person, "account.disconnect", AuditOutcome::SUCCEEDED)
                    .with_target(name),
            )
            .await;
        if let Some(Row { value: connection, .. }) = row
            && let Some(account) = accounts
                .iter()
                .find(|one| one.name == name && one.destination == connection.destination)
            && let Err(error) = account.revoke(&connection).await
        {
            tracing::warn!(account = name, %person, %error, "an account's token is erased, and was not revoked");
        }
        Ok(())
    }
}

impl Account {
    /// Connects one that [is pasted](Self::is_pasted).
    pub async fn paste(
        &self,
        state: &State,
        person: &Principal,
        token: &str,
    ) -> Result<(), AccountError> {
        let connection = Connection::new(self, self.pasted_token(token)?);
        self.keep(&Vault(state.clone()), person, connection).await.map_err(store_is_away)
    }

    /// Where to send this person's browser. It comes back to `redirect_uri`, which must be this account's
    /// alone. `document_url` is where the page serves [`client_document`](Self::client_document).
    pub async fn begin(
        &self,
        state: &State,
        person: &Principal,
        redirect_uri: &str,
        document_url: &str,
    ) -> Result<String, AccountError> {
        let (vault, id) = (Vault(state.clone()), entry_id(person, &self.name));
        let earlier = vault.get::<Connection>(&id).await.map_err(store_is_away)?;
        let earlier =
            earlier.map(|row| row.value).filter(|earlier| earlier.destination == self.destination);
        let more_scopes = earlier
            .map(|earlier| [earlier.scopes, earlier.lacking_scopes].concat())
            .unwrap_or_default();
        let beginning =
            Beginning { redirect_uri, document: Some(document_url), more_scopes: &more_scopes };
        let (flow, url) = self.begin_flow(beginning).await?;
        let connecting = Connecting {
            destination: self.destination.clone(),
            flow,
            until: SystemTime::now() + TIME_TO_CONNECT,
        };
        vault.put(&mut Row::new(id, owner_of(person), connecting)).await.map_err(store_is_away)?;
        Ok(url)
    }

    /// Connects it, if `answer` is to what this very person has [begun](Self::begin). So nobody can have
    /// their account filed under another's name, or another's under theirs.
    pub async fn finish(
        &self,
        state: &State,
        person: &Principal,
        answer: Answer<'_>,
    ) -> Result<(), AccountError> {
        let (vault, id) = (Vault(state.clone()), entry_id(person, &self.name));
        let begun = vault.get::<Connecting>(&id).await.map_err(store_is_away)?.map(|row| row.value);
        let is_own = |begun: &Connecting| {
            begun.destination == self.destination && begun.flow.is_answered_by(answer)
        };
        let Some(Connecting { flow, .. }) = begun.filter(is_own) else {
            return Err(AccountError::new(
                "you did not begin this, or it took too long, or it is already done",
            ));
        };
        vault.remove::<Connecting>(&id).await.map_err(store_is_away)?;
        let issued = self.finish_flow(&flow, answer).await?;
        let mut connection = Connection {
            scopes: flow.scopes,
            source: Some(flow.source),
            ..Connection::new(self, "")
        };
        connection.take(&issued);
        self.keep(&vault, person, connection).await.map_err(store_is_away)
    }

    /// How the gate describes itself at `document_url`, to an authorization server that takes no registrations.
    pub fn client_document(redirect_uri: &str, document_url: &str) -> Value {
        let mut document = discovery::description(redirect_uri);
        document["client_id"] = document_url.into();
        document
    }

    async fn keep(
        &self,
        vault: &Vault,
        person: &Principal,
        connection: Connection,
    ) -> Result<(), BoxError> {
        let mut record = AuditRecord::new(person, "account.connect", AuditOutcome::SUCCEEDED)
            .with_target(&self.name);
        if !connection.scopes.is_empty() {
            record = record.with_argument("scopes", &connection.scopes.join(" ").into());
        }
        vault.record_first(&record).await?;
        vault.put(&mut Row::new(entry_id(person, &self.name), owner_of(person), connection)).await
    }

    async fn revoke(&self, connection: &Connection) -> Result<(), BoxError> {
        let token = connection.refresh_token.as_ref().unwrap_or(&connection.token);
        if let Some(source) = &connection.source
            && let Some(url) = source.revoke_url.as_ref().filter(|_| !token.is_empty())
        {
            self.endpoint_at(url, source)?.revoke(token).await?;
        }
        Ok(())
    }
}
