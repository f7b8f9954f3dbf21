use std::{
    borrow::Cow,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{AuditOutcome, id};
use crate::{Principal, entry::Entry};

/// Who did what to which, and how it ended. It holds no result, and only the arguments that were
/// chosen to name the object.
///
/// It serialises as one line of `platform audit list --format json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditRecord {
    id: Arc<str>,
    #[serde(serialize_with = "write_time", deserialize_with = "read_time")]
    time: SystemTime,
    correlation: Arc<str>,
    issuer: Arc<str>,
    subject: Arc<str>,
    action: Cow<'static, str>,
    target: Option<Arc<str>>,
    outcome: AuditOutcome,
    duration_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arguments: Option<Arc<Map<String, Value>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tenant: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trace: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    grant: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    policy: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    approval: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    approver: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    groups: Option<Arc<[String]>>,
    #[serde(skip)]
    entries: Option<Arc<[Entry]>>,
}

impl AuditRecord {
    /// The text of a recorded argument is cut to this many bytes.
    pub const MAX_ARGUMENT_BYTES: usize = 256;
    /// A reason is cut to this many bytes.
    pub const MAX_REASON_BYTES: usize = 1024;

    /// The actions of a client's call.
    pub const CALLS: [&str; 3] = ["tool.call", "resource.read", "prompt.get"];

    /// A record of this moment, with a new id that is also its correlation.
    pub fn new(caller: &Principal, action: &'static str, outcome: AuditOutcome) -> Self {
        let (id, time) = id::now();
        Self {
            correlation: id.clone(),
            id,
            time,
            issuer: caller.issuer().into(),
            subject: caller.subject().into(),
            action: action.into(),
            target: None,
            outcome,
            duration_ms: None,
            arguments: None,
            tenant: caller.tenant().map(Arc::from),
            trace: None,
            grant: None,
            policy: None,
            approval: None,
            approver: None,
            reason: None,
            groups: None,
            entries: None,
        }
    }

    /// A record of this moment, for the outcome of the same action. All else is as in this one.
    #[must_use]
    pub fn followed_by(&self, outcome: AuditOutcome) -> Self {
        let (id, time) = id::now();
        Self { id, time, outcome, entries: None, ..self.clone() }
    }

    /// Names what was acted on.
    #[must_use]
    pub fn with_target(self, target: impl Into<String>) -> Self {
        Self { target: Some(target.into().into()), ..self }
    }

    /// Says how long the action took.
    #[must_use]
    pub fn with_duration(self, duration: Duration) -> Self {
        Self { duration_ms: duration.as_millis().try_into().ok(), ..self }
    }

    /// What [`with_argument`](Self::with_argument) keeps of a value, for a search to compare with.
    #[doc(hidden)]
    pub fn as_recorded(value: &Value) -> Option<Value> {
        recordable(value)
    }

    /// Adds an argument that names the object. Text is [cut](Self::MAX_ARGUMENT_BYTES), and null, a
    /// list or an object is left out.
    #[must_use]
    pub fn with_argument(mut self, name: impl Into<String>, value: &Value) -> Self {
        if let Some(value) = recordable(value) {
            Arc::make_mut(self.arguments.get_or_insert_default()).insert(name.into(), value);
        }
        self
    }

    /// Names the distributed trace that the action is part of.
    #[must_use]
    pub fn with_trace(self, trace_id: impl Into<Arc<str>>) -> Self {
        Self { trace: Some(trace_id.into()), ..self }
    }

    /// Says what allowed the action.
    #[must_use]
    pub fn with_grant(self, grant: impl Into<Arc<str>>) -> Self {
        Self { grant: Some(grant.into()), ..self }
    }

    /// Names the rules that were in force, by their digest.
    #[must_use]
    pub fn with_policy(self, digest: impl Into<Arc<str>>) -> Self {
        Self { policy: Some(digest.into()), ..self }
    }

    /// Names the request for approval that the action made, decided or ran under.
    #[must_use]
    pub fn with_approval(self, id: impl Into<Arc<str>>) -> Self {
        Self { approval: Some(id.into()), ..self }
    }

    /// Says who agreed to the action, as `issuer:subject`.
    #[must_use]
    pub fn with_approver(self, approver: impl Into<Arc<str>>) -> Self {
        Self { approver: Some(approver.into()), ..self }
    }

    /// Says why it ended so: a code, a colon, and what that concerns. It must quote no argument and
    /// no secret, and is [cut](Self::MAX_REASON_BYTES).
    #[must_use]
    pub fn with_reason(self, reason: &str) -> Self {
        let reason = &reason[..reason.floor_char_boundary(Self::MAX_REASON_BYTES)];
        Self { reason: Some(reason.into()), ..self }
    }

    /// Names those of the caller's groups that bear on what they may do.
    #[must_use]
    pub fn with_groups(self, groups: Vec<String>) -> Self {
        Self { groups: (!groups.is_empty()).then(|| groups.into()), ..self }
    }

    /// Adds what a sink that also [keeps state](crate::state::StateStore) is to store in the same transaction.
    /// They are no part of the record.
    #[must_use]
    pub fn with_entries(self, entries: Vec<Entry>) -> Self {
        Self { entries: (!entries.is_empty()).then(|| entries.into()), ..self }
    }

    /// See [`with_entries`](Self::with_entries).
    pub fn entries(&self) -> &[Entry] {
        self.entries.as_deref().unwrap_or_default()
    }

    /// Files it under the tenant that was acted on, or under none, in place of the caller's.
    #[must_use]
    pub fn with_tenant(self, tenant: Option<&str>) -> Self {
        Self { tenant: tenant.map(Arc::from), ..self }
    }

    /// Unique, and in the order of [`time`](Self::time): a version 7 UUID that holds that time.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// When the record was made, to the millisecond.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The same for the intent and the outcome of one call.
    pub fn correlation(&self) -> &str {
        &self.correlation
    }

    /// The caller's issuer.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The caller's subject.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// What was done, such as `tool.call`.
    pub fn action(&self) -> &str {
        &self.action
    }

    /// Whether it is of a client's call of a tool, a resource or a prompt.
    pub fn is_call(&self) -> bool {
        Self::CALLS.contains(&self.action())
    }

    /// What it was done to. For a call, the tool's name if that is a valid one.
    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// The same, with `resource:` or `prompt:` before the name of one of those.
    pub fn qualified_target(&self) -> Option<String> {
        let prefix = match self.action() {
            "resource.read" => "resource:",
            "prompt.get" => "prompt:",
            _ => "",
        };
        Some(format!("{prefix}{}", self.target()?))
    }

    /// How it ended.
    pub fn outcome(&self) -> &AuditOutcome {
        &self.outcome
    }

    /// How long it took. An intent has no duration.
    pub fn duration_ms(&self) -> Option<u64> {
        self.duration_ms
    }

    /// The arguments that name the object, if there are any.
    pub fn arguments(&self) -> Option<&Map<String, Value>> {
        self.arguments.as_deref()
    }

    /// The caller's tenant, or the one that it was [filed under](Self::with_tenant).
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The id of its distributed trace, as 32 hex digits.
    pub fn trace(&self) -> Option<&str> {
        self.trace.as_deref()
    }

    /// The grant or the provider that allowed it, in words.
    pub fn grant(&self) -> Option<&str> {
        self.grant.as_deref()
    }

    /// The digest of the rules that were in force.
    pub fn policy(&self) -> Option<&str> {
        self.policy.as_deref()
    }

    /// The id of the request for approval that it belongs to.
    pub fn approval(&self) -> Option<&str> {
        self.approval.as_deref()
    }

    /// Who agreed to it, as `issuer:subject`.
    pub fn approver(&self) -> Option<&str> {
        self.approver.as_deref()
    }

    /// Why it ended so, beginning with a code.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// Those of the caller's groups that some grant or rule named at the time.
    pub fn groups(&self) -> &[String] {
        self.groups.as_deref().unwrap_or_default()
    }
}

fn recordable(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => {
            Some(text[..text.floor_char_boundary(AuditRecord::MAX_ARGUMENT_BYTES)].into())
        }
        // A schema takes `42.0` for an integer, and a search for 42 must find it.
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64()?;
            let whole = float as i64;
            Some(if whole as f64 == float && whole != i64::MAX {
                whole.into()
            } else {
                value.clone()
            })
        }
        Value::Number(_) | Value::Bool(_) => Some(value.clone()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn write_time<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_rfc3339_millis(*time))
}

fn read_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SystemTime, D::Error> {
    humantime::parse_rfc3339(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_argument_is_kept_only_as_a_bounded_scalar() {
        let long = format!("a{}", "é".repeat(200));
        let cases = [
            (json!(long), Some(json!(long[..255]))),
            (json!(42.0), Some(json!(42))),
            (json!(1.5), Some(json!(1.5))),
            (json!(1e300), Some(json!(1e300))),
            (json!(u64::MAX), Some(json!(u64::MAX))),
            (json!(false), Some(json!(false))),
            (json!(null), None),
            (json!({ "inner": 1 }), None),
        ];
        for (sent, kept) in cases {
            let record = AuditRecord::new(&Principal::local(), "test", AuditOutcome::STARTED);
            let record = json!(record.with_argument("a", &sent));
            assert_eq!(record.get("arguments"), kept.map(|kept| json!({ "a": kept })).as_ref());
        }
    }
}
