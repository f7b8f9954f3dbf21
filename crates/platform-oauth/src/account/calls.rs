//! What a call needs: its caller's token, which is refreshed by one replica at a time.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use platform_hosting::{AuditOutcome, AuditRecord, BoxError, Principal};
use platform_mcp::{ToolCall, ToolError};
use platform_outbound::Credential;

use super::{
    Account,
    declared::Way,
    stored::{Connection, entry_id},
};
use crate::vault::{Row, Turn, Vault};

/// Longer than a token endpoint is waited for.
const LEASE: Duration = Duration::from_secs(15);
/// A token that replaces a refused one is not replaced again so soon: the fault is then not the token's.
const BETWEEN_REFUSALS: Duration = Duration::from_secs(30);
const MAX_LACKING_SCOPES: usize = 32;
const LONGEST_SCOPE: usize = 200;

impl platform_mcp::Account for Account {
    fn name(&self) -> &str {
        &self.name
    }

    fn settings(&self) -> &str {
        &self.settings
    }

    async fn require(&self, call: &ToolCall) -> Result<(), ToolError> {
        self.connection(call).await.map(drop)
    }
}

impl Account {
    /// What stands for the caller of a tool that has this account. Mask it in what the tool gives back.
    pub async fn credential(self: &Arc<Self>, call: &ToolCall) -> Result<Credential, ToolError> {
        let connection = self.connection(call).await?;
        if !connection.is_due() {
            return self.credential_of(&connection);
        }
        match self.refresh(call, connection.token.clone(), false).await {
            Err(error)
                if error.outcome() == AuditOutcome::UNAVAILABLE
                    && connection.has_a_live_token() =>
            {
                self.credential_of(&connection)
            }
            refreshed => refreshed,
        }
    }

    /// For a credential that was answered with HTTP 401: another to try, or else the error to give.
    pub async fn replace(
        self: &Arc<Self>,
        call: &ToolCall,
        refused: &Credential,
    ) -> Result<Credential, ToolError> {
        let connection = self.connection(call).await?;
        if connection.token != refused.expose_secret() {
            return self.credential(call).await;
        }
        let was_just_replaced =
            connection.replaced.is_some_and(|at| at + BETWEEN_REFUSALS > SystemTime::now());
        if connection.refresh_token.is_none() || was_just_replaced {
            return Err(self.refusal());
        }
        self.refresh(call, connection.token, true).await
    }

    /// The error for a credential that is refused, and that was already [replaced](Self::replace).
    pub fn refusal(&self) -> ToolError {
        ToolError::account_required(format!(
            "`{}` no longer takes the token of your account (HTTP 401).",
            self.name
        ))
    }

    /// For a call that its server has refused for want of these scopes. If connecting again can get
    /// them, they are noted for that, and this is the error to give.
    #[doc(hidden)]
    pub async fn lacks_scopes(&self, call: &ToolCall, scopes: &[String]) -> Option<ToolError> {
        let Way::OAuth(settings) = &self.way else { return None };
        let connection = self.connection(call).await.ok()?;
        let is_discovered =
            connection.source.as_ref().is_some_and(|source| !source.metadata.is_null());
        let is_new =
            |scope: &&String| scope.len() <= LONGEST_SCOPE && !connection.scopes.contains(scope);
        let lacking =
            Vec::from_iter(scopes.iter().filter(is_new).take(MAX_LACKING_SCOPES).cloned());
        // Scopes that the operator has written are a limit.
        if !is_discovered || settings.scopes.is_some() || lacking.is_empty() {
            return None;
        }
        let note = |row: &mut Row<Connection>| {
            let noted = &mut row.value.lacking_scopes;
            noted.retain(|scope| !lacking.contains(scope));
            noted.splice(..0, lacking.iter().cloned());
            noted.truncate(MAX_LACKING_SCOPES);
        };
        self.vault(call).ok()?.update(&entry_id(call.caller(), &self.name), note).await.ok()?;
        Some(ToolError::account_required(format!(
            "`{}` needs more access to your account than you have given it.",
            self.name
        )))
    }

    fn vault(&self, call: &ToolCall) -> Result<Vault, ToolError> {
        let undeclared = || {
            ToolError::internal(format!("the tool uses `{}`, and lacks `.account(…)`", self.name))
        };
        Ok(Vault(call.state().ok_or_else(undeclared)?.clone()))
    }

    async fn connection(&self, call: &ToolCall) -> Result<Connection, ToolError> {
        if call.caller().issuer() == Principal::ANONYMOUS {
            return Err(ToolError::denied(format!(
                "This tool acts through your own account at `{}`, and an anonymous caller has none. The tool did not run. Connect with a key, or over standard input.",
                self.name
            )));
        }
        let found = self.vault(call)?.get(&entry_id(call.caller(), &self.name)).await;
        self.usable(found.map_err(|error| self.outage(error))?)
    }

    fn usable(&self, row: Option<Row<Connection>>) -> Result<Connection, ToolError> {
        let name = &self.name;
        let why = match row.map(|row| row.value) {
            None => format!(
                "This tool acts through your own account at `{name}`, which you have not connected."
            ),
            Some(connection) if connection.destination != self.destination => {
                format!("`{name}` has been set up anew since you connected your account there.")
            }
            Some(connection) if connection.has_ended() => {
                format!("The connection to your account at `{name}` has ended.")
            }
            Some(connection) => return Ok(connection),
        };
        Err(ToolError::account_required(why))
    }

    fn credential_of(&self, connection: &Connection) -> Result<Credential, ToolError> {
        let credential = self.credential_with(&connection.token);
        Ok(credential
            .ok_or_else(|| ToolError::internal("an account's token cannot be a header"))?
            .of_account(&connection.id))
    }

    fn outage(&self, cause: BoxError) -> ToolError {
        let name = &self.name;
        ToolError::unavailable(format!(
            "The token of your account at `{name}` is temporarily unavailable. It stays connected, and nothing was sent. Retry shortly."
        ))
        .with_cause(cause)
    }

    /// Gives the token that follows `stale`.
    async fn refresh(
        self: &Arc<Self>,
        call: &ToolCall,
        stale: String,
        was_refused: bool,
    ) -> Result<Credential, ToolError> {
        let (account, vault, caller) = (self.clone(), self.vault(call)?, call.caller().clone());
        // Once the provider has replaced its refresh token, the new one must reach the store.
        let refreshing = tokio::spawn(async move {
            let begun = SystemTime::now();
            let is_needed = |connection: &Connection| {
                // Some providers give the same token again.
                let is_renewed = connection.token != stale || connection.obtained > begun;
                connection.destination == account.destination
                    && connection.refresh_token.is_some()
                    && !is_renewed
            };
            match vault.take_turn(&entry_id(&caller, &account.name), LEASE, is_needed).await? {
                Turn::Gone => Ok(None),
                Turn::Needless(row) => Ok(Some(row)),
                Turn::Ours(row) => {
                    account.spend_refresh_token(&vault, &caller, row, was_refused).await
                }
            }
        });
        let refreshed = refreshing.await?.map_err(|error| self.outage(error))?;
        self.credential_of(&self.usable(refreshed)?)
    }

    async fn spend_refresh_token(
        &self,
        vault: &Vault,
        owner: &Principal,
        Row { id, value: before, .. }: Row<Connection>,
        was_refused: bool,
    ) -> Result<Option<Row<Connection>>, BoxError> {
        let (source, refresh_token) = before
            .source
            .as_ref()
            .zip(before.refresh_token.as_ref())
            .ok_or("it has no refresh token")?;
        let answer = self.token_endpoint(source)?.refresh(refresh_token).await;
        // A server may forget a client that has registered itself, and connecting again registers anew.
        let is_over = answer.as_ref().is_err_and(|error| {
            error.is_denial() || error.is_unknown_client() && source.own_client.is_some()
        });
        let saving = vault.end_turn(&id, |connection: &mut Connection| match &answer {
            _ if connection.id != before.id => {}
            Ok(issued) => {
                connection.take(issued);
                connection.replaced = was_refused.then(SystemTime::now);
            }
            // Unless a replica that was slow has stored a newer one meanwhile.
            Err(_) if is_over && connection.refresh_token == before.refresh_token => {
                connection.token.clear();
                connection.refresh_token = None;
            }
            Err(_) => {}
        });
        let saved = saving.await?;
        match answer {
            Err(_) if is_over && saved.as_ref().is_some_and(|row| !row.value.has_ended()) => {
                Ok(saved)
            }
            Err(error) if is_over => {
                tracing::info!(account = self.name, %owner, %error, "an account's refresh was refused");
                let record = AuditRecord::new(owner, "account.disconnect", AuditOutcome::SUCCEEDED)
                    .with_target(&self.name);
                vault
                    .record(record.with_reason("by_provider: it has refused to refresh the token"))
                    .await;
                Ok(saved)
            }
            Err(error) => Err(error.into()),
            Ok(_) => Ok(saved),
        }
    }
}
