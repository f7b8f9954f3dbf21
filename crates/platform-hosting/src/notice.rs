//! Events of which people are to be told. What a subscriber makes of one is stored in the same
//! transaction as the event, so that no crash comes between the two.

use std::{
    borrow::Cow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::SystemTime,
};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{AuditRecord, PageLink, Principal, state::Entry};

/// What has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum EventKind {
    /// A call is held, and waits for somebody other than its caller.
    #[serde(rename = "approval.requested")]
    ApprovalRequested,
    /// Somebody has approved or declined such a call.
    #[serde(rename = "approval.decided")]
    ApprovalDecided,
    /// A call has ended as `denied`.
    #[serde(rename = "call.denied")]
    CallDenied,
    /// A reload has succeeded, or was refused.
    #[serde(rename = "config.reload")]
    ConfigReload,
}

/// A plain list, so that a misspelt name is answered with the right ones.
impl JsonSchema for EventKind {
    fn schema_name() -> Cow<'static, str> {
        "EventKind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let all =
            [Self::ApprovalRequested, Self::ApprovalDecided, Self::CallDenied, Self::ConfigReload];
        json_schema!({ "type": "string", "enum": all })
    }
}

/// One thing that has happened. It holds no argument but those of its record.
#[derive(Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What it is.
    pub kind: EventKind,
    /// What the trail says of it. That of a decision names who has decided.
    pub record: &'a AuditRecord,
    /// The request for approval that it is about.
    pub request: Option<&'a Request>,
    /// The page of that request, or else of the record.
    pub link: Option<String>,
}

/// A request for approval, as it stands after an event.
#[derive(Debug)]
#[non_exhaustive]
pub struct Request {
    /// Its id.
    pub id: String,
    /// Whose call it is.
    pub caller: Principal,
    /// The permissions with which somebody else decides it.
    pub approvers: Vec<String>,
    /// By when it must be decided or, once approved, repeated.
    pub expires: SystemTime,
    /// Whom it still needs, in words. It is empty once it no longer waits.
    pub needs: Vec<String>,
}

impl Request {
    /// One that needs nobody.
    pub fn new(id: String, caller: Principal, approvers: Vec<String>, expires: SystemTime) -> Self {
        Self { id, caller, approvers, expires, needs: Vec::new() }
    }
}

/// Turns events into entries of the [state store](crate::state::StateStore), for a task of its own to
/// act on. It runs within calls, so it must not wait.
///
/// ```
/// use platform_hosting::{notice::{Event, EventKind, Subscriber}, state::Entry};
///
/// struct Denials;
///
/// impl Subscriber for Denials {
///     fn entries(&self, event: &Event<'_>) -> Vec<Entry> {
///         match event.kind {
///             EventKind::CallDenied => vec![Entry::new("denial", event.record.id(), event.record.subject())],
///             _ => Vec::new(),
///         }
///     }
/// }
/// ```
pub trait Subscriber: Send + Sync + 'static {
    /// What is to be stored with this event. An entry whose id is taken is left out.
    fn entries(&self, event: &Event<'_>) -> Vec<Entry>;
}

/// The subscribers of one generation, as one. Cheap to clone.
#[derive(Clone)]
pub struct Subscribers {
    pub(crate) all: Arc<[Arc<dyn Subscriber>]>,
    pub(crate) hold_page: Option<PageLink>,
    pub(crate) record_page: Option<PageLink>,
}

impl Subscribers {
    /// What they make of an event. Give it to the [record](AuditRecord::with_entries) or the
    /// [hold](crate::hold::Hold::entries) that it is to be stored with.
    pub fn entries(
        &self,
        kind: EventKind,
        record: &AuditRecord,
        request: Option<&Request>,
    ) -> Vec<Entry> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let link = match request {
            Some(request) => self.hold_page.as_ref().map(|page| page.url() + &request.id),
            None => self.record_page.as_ref().map(|page| page.url() + record.correlation()),
        };
        let event = Event { kind, record, request, link };
        let mut entries = Vec::new();
        for subscriber in self.all.iter() {
            // The panic hook has reported it.
            entries.extend(
                catch_unwind(AssertUnwindSafe(|| subscriber.entries(&event))).unwrap_or_default(),
            );
        }
        entries
    }

    /// The record, with what they make of it.
    #[doc(hidden)]
    pub fn attach(&self, kind: EventKind, record: AuditRecord) -> AuditRecord {
        let entries = self.entries(kind, &record, None);
        record.with_entries(entries)
    }
}

impl std::fmt::Debug for Subscribers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Subscribers").field(&self.all.len()).finish()
    }
}
