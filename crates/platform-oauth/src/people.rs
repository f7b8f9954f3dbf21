//! Who is signed in.

use std::collections::BTreeMap;

use platform_hosting::{BoxError, Principal, state::State, suspension::SuspensionList};

use crate::{
    SignedInClient,
    secret::owner_of,
    sign_in::{Holder, SignIn},
    vault::Vault,
};

/// Somebody who has a sign-in here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SignedInPerson {
    /// As the provider last described them.
    pub person: Principal,
    /// Their MCP clients.
    pub clients: Vec<SignedInClient>,
    /// Whether they have signed in to the console, and not out.
    pub is_in_console: bool,
}

impl SignedInPerson {
    /// Everybody, for the operator.
    pub async fn all(state: &State, suspensions: &SuspensionList) -> Result<Vec<Self>, BoxError> {
        let mut rows = Vault(state.clone()).all::<SignIn>().await?;
        rows.retain(|row| !row.value.is_ended_by(suspensions));
        rows.sort_by_key(|row| std::cmp::Reverse(row.value.checked));
        let mut people = BTreeMap::new();
        for row in &rows {
            let person = row.value.person.principal();
            let owner = owner_of(&person);
            let one = people.entry(owner).or_insert(Self {
                person,
                clients: Vec::new(),
                is_in_console: false,
            });
            one.clients.extend(SignedInClient::of(row));
            one.is_in_console |= matches!(row.value.holder, Holder::Console);
        }
        Ok(people
            .into_values()
            .filter(|one| one.is_in_console || !one.clients.is_empty())
            .collect())
    }
}
