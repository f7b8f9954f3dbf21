//! What the trail knows of an issuer's person. The gate has no list of them.

use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use platform_hosting::{AuditQuery, AuditRecord, Principal, Tenancy};

use super::{asked::Asked, view::Access};
use crate::{text::moment, trail::latest};

const DAYS: u64 = 30;
/// The search also finds a caller of another issuer whose subject is this whole name.
const READ: usize = 50;

pub(super) enum Seen {
    /// The form says who they are.
    NotSought,
    At(SystemTime),
    Never,
    Unknown,
}

/// Fills in the groups and the tenant of their last call, unless the viewer has entered any.
pub(super) async fn fill_in(access: &Access<'_>, asked: &mut Asked) -> Seen {
    let has_no_list =
        ![Principal::API_KEY, Principal::LOCAL, Principal::ANONYMOUS].contains(&&*asked.issuer);
    let Some(name) = asked.name().filter(|_| has_no_list) else { return Seen::NotSought };
    match access.viewer.visit.query.get("seen") {
        Some(filled_for) if filled_for == name.to_string() => return Seen::NotSought,
        // The fields are still those of the person who was looked up before.
        Some(_) => {
            asked.groups.clear();
            asked.attributes.clear();
        }
        None if asked.groups.is_empty() => {}
        None => return Seen::NotSought,
    }
    let mut query = AuditQuery::default();
    query.caller = Some(name.to_string());
    query.actions = AuditRecord::CALLS.map(str::to_owned).into();
    if let Some((_, tenant)) = asked.attributes.iter().find(|(name, _)| name == Principal::TENANT) {
        query.tenant = Tenancy::only(Some(tenant.as_str()).filter(|tenant| !tenant.is_empty()));
    }
    let tenancy = query.tenant.clone();
    query.since = SystemTime::now().checked_sub(Duration::from_secs(DAYS * 24 * 3600));
    let Ok(records) = latest(access.viewer, query, READ).await else { return Seen::Unknown };
    let is_their_call = |record: &&AuditRecord| {
        record.is_call()
            && tenancy.includes(record.tenant())
            && (record.issuer(), record.subject()) == (name.issuer(), name.subject())
    };
    let Some(last) = records.iter().find(is_their_call) else { return Seen::Never };
    asked.groups = last.groups().to_vec();
    let is_relevant = last.tenant().is_some() || asked.stand_in(access).tenant().is_some();
    if is_relevant && asked.attributes.iter().all(|(name, _)| name != Principal::TENANT) {
        asked
            .attributes
            .push((Principal::TENANT.to_owned(), last.tenant().unwrap_or_default().to_owned()));
    }
    asked.is_filled_in = true;
    Seen::At(last.time())
}

impl Seen {
    pub(super) fn in_words(&self) -> Markup {
        html! {
            @match self {
                Self::At(time) => { "Their groups and tenant above are as last seen, in a call at " (moment(*time)) ". You can edit them. A record keeps only the groups that a rule named then, and no scopes." },
                Self::Never => { "No call of theirs is in the trail of the last " (DAYS) " days, so check the subject. " },
                Self::Unknown => { "The trail could not say what was last seen of them. " },
                Self::NotSought => {},
            }
            @if !matches!(self, Self::At(_)) {
                "This takes them to have only the groups and scopes above. A real caller has those of their credential."
            }
        }
    }
}
