use std::time::SystemTime;

use platform_hosting::{BoxError, Principal, state::State, suspension::SuspensionList};

use super::{Ended, SignIn};
use crate::{
    client::{is_on_loopback, origin_of},
    secret::owner_of,
    vault::{Kept, Row, Vault},
};

/// An MCP client that may call tools as a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignedInClient {
    /// What [`end`](Self::end) takes. It is no credential.
    pub id: String,
    /// What it calls itself, which may be nothing.
    pub name: String,
    /// The scheme and host to which its code went. `None` for a program on the person's own computer.
    pub origin: Option<String>,
    /// Those of its tokens.
    pub scopes: Vec<String>,
    /// When the person agreed.
    pub since: SystemTime,
    /// When it last got a token.
    pub renewed: SystemTime,
    /// When the person must sign in again, at the latest.
    pub ends: SystemTime,
}

impl SignedInClient {
    /// Those of this person, the newest first.
    #[doc(hidden)]
    pub async fn all_of(
        state: &State,
        person: &Principal,
        suspensions: &SuspensionList,
    ) -> Result<Vec<Self>, BoxError> {
        let mut rows = Vault(state.clone()).owned_by::<SignIn>(&owner_of(person)).await?;
        rows.retain(|row| !row.value.is_ended_by(suspensions));
        let mut clients = Vec::from_iter(rows.iter().filter_map(Self::of));
        clients.sort_by_key(|client| std::cmp::Reverse(client.since));
        Ok(clients)
    }

    /// Ends one, if it is this person's, and records that. Within a second no replica takes its tokens.
    pub async fn end(state: &State, person: &Principal, id: &str) -> Result<(), BoxError> {
        let vault = Vault(state.clone());
        let rows = vault.owned_by::<SignIn>(&owner_of(person)).await?;
        match rows.iter().find(|row| row.id == id) {
            Some(row) => row.end(&vault, Ended::ByThePerson).await,
            None => Ok(()),
        }
    }

    pub(crate) fn of(row: &Row<SignIn>) -> Option<Self> {
        let sign_in = &row.value;
        let consent = sign_in.consent().filter(|_| sign_in.rotation().is_some())?;
        Some(Self {
            id: row.id.clone(),
            name: consent.name.clone(),
            origin: origin_of(&consent.redirect).filter(|_| !is_on_loopback(&consent.redirect)),
            scopes: sign_in.scopes().cloned().collect(),
            since: sign_in.since,
            renewed: sign_in.checked,
            ends: sign_in.expires()?,
        })
    }
}
