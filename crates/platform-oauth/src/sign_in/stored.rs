//! One entry of the kind `sign_in`.

use std::time::SystemTime;

use platform_hosting::{AuditOutcome, AuditRecord, BoxError, suspension::SuspensionList};
use serde::{Deserialize, Serialize};

use super::Rotation;
use crate::{
    client::origin_of,
    provider::{Person, Session},
    vault::{Kept, Kind, Row, Vault},
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SignIn {
    /// A digest of the gate and its registration at the provider. It counts for no other.
    pub(crate) realm: String,
    pub(crate) person: Person,
    pub(crate) session: Session,
    pub(crate) since: SystemTime,
    /// When the provider last vouched for the person.
    pub(crate) checked: SystemTime,
    pub(crate) ends: SystemTime,
    pub(crate) holder: Holder,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Holder {
    Console,
    /// It has no tokens, and only says who made the decisions that name it.
    LeftConsole,
    Client {
        consent: Box<Consent>,
        /// The digest of its code.
        code: String,
        code_expires: SystemTime,
        /// `None` until the code is used.
        rotation: Option<Rotation>,
    },
}

/// What a person has agreed to.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Consent {
    /// Digests of the client's id and its secret.
    pub(crate) client: String,
    pub(crate) secret: Option<String>,
    pub(crate) name: String,
    /// The origin of its metadata document, if it has one.
    pub(crate) described_at: Option<String>,
    pub(crate) redirect: String,
    pub(crate) challenge: String,
    pub(crate) resource: String,
    /// Those to which the client has narrowed itself.
    pub(crate) scopes: Option<Vec<String>>,
}

/// Why a sign-in is removed before its time.
#[derive(Clone, Copy)]
pub(crate) enum Ended {
    ByItsClient,
    ByThePerson,
    ByTheProvider,
    CodeReplayed,
    TokenReplayed,
    OneTooMany,
}

impl Kept for SignIn {
    const KIND: Kind = Kind::SignIn;

    fn expires(&self) -> Option<SystemTime> {
        let mut ends = self.ends;
        if let Holder::Client { code_expires, rotation: None, .. } = self.holder {
            ends = ends.min(code_expires);
        }
        if let (None, Some(expires)) = (&self.session.refresh_token, self.session.expires) {
            ends = ends.min(expires);
        }
        Some(ends)
    }
}

impl SignIn {
    pub(crate) fn consent(&self) -> Option<&Consent> {
        match &self.holder {
            Holder::Client { consent, .. } => Some(consent),
            Holder::Console | Holder::LeftConsole => None,
        }
    }

    pub(crate) fn is_ended_by(&self, suspensions: &SuspensionList) -> bool {
        !suspensions.is_empty() && suspensions.has_ended(&self.person.principal(), self.since)
    }

    pub(crate) fn rotation(&self) -> Option<&Rotation> {
        match &self.holder {
            Holder::Client { rotation, .. } => rotation.as_ref(),
            Holder::Console | Holder::LeftConsole => None,
        }
    }

    /// Those that the provider has granted, as far as the client wants them.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = &String> {
        let wanted = self.consent().and_then(|consent| consent.scopes.as_ref());
        self.session.scopes.iter().filter(move |scope| wanted.is_none_or(|all| all.contains(scope)))
    }
}

impl Row<SignIn> {
    /// Its target is where the code went. The start of the id ties the records of one sign-in together.
    pub(crate) fn record(&self, action: &'static str, outcome: AuditOutcome) -> AuditRecord {
        let record = AuditRecord::new(&self.value.person.principal(), action, outcome)
            .with_argument("sign_in", &self.id.get(..8).into());
        match self.value.consent() {
            Some(consent) => record
                .with_target(origin_of(&consent.redirect).unwrap_or_default())
                .with_argument("client", &consent.name.as_str().into()),
            None => record.with_target("console"),
        }
    }

    pub(crate) async fn end(&self, vault: &Vault, why: Ended) -> Result<(), BoxError> {
        let reason = match why {
            Ended::ByItsClient => "by_client: the client has revoked its token",
            Ended::ByThePerson => "by_person: they have disconnected the client",
            Ended::ByTheProvider => "by_provider: it no longer vouches for them",
            Ended::CodeReplayed => "replayed: its code was used a second time",
            Ended::TokenReplayed => "replayed: a refresh token was used after it had been replaced",
            Ended::OneTooMany => "too_many: it was the longest unused of their sign-ins",
        };
        if vault.remove::<SignIn>(&self.id).await? {
            vault
                .record(self.record("oauth.revoke", AuditOutcome::SUCCEEDED).with_reason(reason))
                .await;
        }
        Ok(())
    }
}
