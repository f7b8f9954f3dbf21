//! Who decided a held call, in a form that can be checked again when the call is repeated.

use std::{collections::BTreeMap, time::SystemTime};

use platform_hosting::{
    AuthenticationError, Principal, SecretMarkers, ValueShape, memory::Holder, sign_in::SignIns,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Decision {
    /// As `issuer:subject`.
    pub(super) by: String,
    pub(super) at: SystemTime,
    pub(super) reason: Option<String>,
    /// Version 1 has neither this nor a proof.
    pub(super) decider: Option<Decider>,
    pub(super) proof: Option<String>,
    /// The places of the needs that it meets, if the call has several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) needs: Vec<usize>,
    /// The issuer, the subject and the tenant of its maker, whose ticket may no longer say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) maker: Option<Holder>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Decider {
    /// Somebody who signed in. A ticket holds no credential.
    Ticket(String),
    /// Anybody else, as they were.
    Described {
        issuer: String,
        subject: String,
        groups: Vec<String>,
        scopes: Vec<String>,
        attributes: BTreeMap<String, String>,
    },
}

impl Decision {
    /// One of this moment, with no proof yet.
    pub(super) fn by(person: &Principal, markers: &SecretMarkers) -> Self {
        let kept =
            person.attributes().filter(|(name, _)| !markers.is_secret(name, ValueShape::Text));
        let decider = match SignIns::ticket_of(person) {
            Some(ticket) => Decider::Ticket(ticket.to_owned()),
            None => Decider::Described {
                issuer: person.issuer().to_owned(),
                subject: person.subject().to_owned(),
                groups: person.groups().map(str::to_owned).collect(),
                scopes: person.scopes().map(str::to_owned).collect(),
                attributes: kept.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            },
        };
        Self {
            by: format!("{}:{}", person.issuer(), person.subject()),
            at: SystemTime::now(),
            reason: None,
            decider: Some(decider),
            proof: None,
            needs: Vec::new(),
            maker: Some(Holder::of(person)),
        }
    }

    /// Who made it, with no groups or scopes.
    pub(super) fn maker(&self) -> Option<Principal> {
        self.maker.as_ref()?.caller()
    }

    /// Whoever made it, as they are now. `None` if their key is gone.
    pub(super) async fn person(
        &self,
        sign_ins: &SignIns,
    ) -> Result<Option<Principal>, AuthenticationError> {
        match &self.decider {
            None => Ok(None),
            Some(Decider::Ticket(ticket)) => sign_ins.resume(ticket).await,
            Some(Decider::Described { issuer, subject, groups, scopes, attributes }) => {
                let mut person =
                    Principal::new(issuer, subject).with_groups(groups).with_scopes(scopes);
                for (name, value) in attributes {
                    person = person.with_attribute(name, value);
                }
                Ok(Some(person))
            }
        }
    }
}
