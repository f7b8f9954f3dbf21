//! One held call, between its stored form and what a person is shown.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, SystemTime},
};

use platform_hosting::{
    AuditOutcome, AuditRecord, BoxError, Principal, SecretMarkers, StateKey, ValueShape,
    hold::{Hold, HoldState},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::decision::Decision;
use crate::{
    ToolCall,
    catalogue::Entry,
    policy::{
        Demand,
        locked::{self, digest},
    },
};

/// Of [`Details`]. The first has no `version`, and none of the members that have a default.
const VERSION: u32 = 2;

/// A call that waits, or has waited, for a person to agree. `Debug` shows no argument.
///
/// Its arguments were written by a model. Show them as text, with each
/// [invisible](crate::is_invisible) character made visible.
#[derive(Clone)]
pub struct HeldCall {
    stored: Hold,
    details: Details,
    arguments: Option<Value>,
}

/// What has become of a held call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeldStatus {
    /// Nobody has decided it.
    Waiting,
    /// It runs when it is repeated.
    Approved,
    /// It was approved, and then let through.
    Used,
    /// A person said no.
    Declined,
    /// It was not decided, or not repeated, in time.
    Expired,
    /// Its decision could not be proved, or its approver had lost the right to decide. Nothing ran.
    Void,
}

/// What a person says of it.
pub(crate) enum Verdict {
    Approve,
    /// Each repeat is told so, with this reason, until the request expires. It also withdraws an approval.
    Decline(Option<String>),
    /// The caller says no in the call itself, even after a yes elsewhere, and may be asked again at once.
    Withdraw,
}

/// What is stored beside the arguments. The tool is described as it was, which is what gets approved.
#[derive(Clone, Serialize, Deserialize)]
struct Details {
    #[serde(default)]
    version: u32,
    issuer: String,
    subject: String,
    tenant: Option<String>,
    attributes: BTreeMap<String, String>,
    tool: String,
    description: String,
    recorded: Vec<String>,
    rule: String,
    approvers: Vec<String>,
    created: SystemTime,
    decision: Option<Decision>,
    /// Erased with the arguments.
    #[serde(default)]
    defaults: Map<String, Value>,
    /// See [`Demand::met`].
    #[serde(default)]
    met: BTreeSet<String>,
    #[serde(default)]
    is_void: bool,
}

/// What a call is held with.
pub(crate) struct Terms<'a> {
    /// The JSON of its arguments.
    pub(crate) text: String,
    pub(crate) defaults: Map<String, Value>,
    pub(crate) demand: &'a Demand,
    pub(crate) lifetime: Duration,
    pub(crate) markers: &'a SecretMarkers,
}

/// What the store knows a caller by.
pub(crate) fn key_of(caller: &Principal) -> String {
    digest(json!([caller.issuer(), caller.subject(), caller.tenant()]))
}

impl HeldCall {
    pub(crate) fn new(call: &ToolCall, tool: &Entry, arguments: &Value, terms: Terms<'_>) -> Self {
        let Terms { text, defaults, demand, lifetime, markers } = terms;
        let caller = call.caller();
        let used = |name: &String| Some((name.clone(), caller.attribute(name)?.to_owned()));
        let mut details = Details {
            version: VERSION,
            issuer: caller.issuer().to_owned(),
            subject: caller.subject().to_owned(),
            tenant: caller.tenant().map(str::to_owned),
            attributes: tool.attributes.iter().filter_map(used).collect(),
            tool: tool.definition.qualified_name().to_owned(),
            description: tool.definition.description().to_owned(),
            recorded: tool.recorded.clone(),
            rule: demand.rule.clone(),
            approvers: demand.approvers.iter().map(ToString::to_string).collect(),
            created: SystemTime::now(),
            decision: None,
            defaults,
            met: demand.met.clone(),
            is_void: false,
        };
        let mut stored = Hold::new(call.correlation(), key_of(caller), details.created + lifetime);
        // With who may approve, so that a confirmation never stands for an approval.
        let call = json!([
            stored.caller_key,
            details.attributes,
            details.tool,
            locked::tool(tool),
            details.approvers,
            arguments
        ]);
        stored.fingerprint = Some(digest(call));
        for (name, value) in &mut details.attributes {
            if markers.is_secret(name, ValueShape::Text) {
                "[redacted]".clone_into(value);
            }
        }
        stored.tenant.clone_from(&details.tenant);
        stored.arguments = Some(text);
        stored.details = json!(details).to_string();
        Self { stored, details, arguments: Some(arguments.clone()) }
    }

    /// Reads one as its store has it.
    pub fn read(stored: Hold) -> Result<Self, BoxError> {
        // The parser's own words could quote an argument.
        let damaged = |_| format!("the held call {} is damaged", stored.id.escape_debug());
        let details: Details = serde_json::from_str(&stored.details).map_err(damaged)?;
        if details.version > VERSION {
            let id = stored.id.escape_debug();
            return Err(format!(
                "the held call {id} is of version {}; use a newer release",
                details.version
            )
            .into());
        }
        let arguments = stored.arguments.as_deref().map(str::parse).transpose().map_err(damaged)?;
        Ok(Self { stored, details, arguments })
    }

    pub(crate) fn stored(&self) -> &Hold {
        &self.stored
    }

    /// Whether a repeat of the call still finds it.
    pub(crate) fn is_live(&self) -> bool {
        self.stored.fingerprint.is_some() && self.stored.expires > SystemTime::now()
    }

    /// What the state of its question is signed for.
    pub(crate) fn purpose(&self) -> String {
        format!("confirmation of {}", self.stored.fingerprint.as_deref().unwrap_or_default())
    }

    /// A decision lasts for `lifetime`, however late it came.
    pub(super) fn decided(
        &self,
        mut decision: Decision,
        verdict: &Verdict,
        lifetime: Duration,
        key: Option<&StateKey>,
    ) -> Self {
        let mut next = self.clone();
        next.stored.expires = decision.at + lifetime;
        match verdict {
            Verdict::Approve => next.stored.state = HoldState::Approved,
            Verdict::Decline(reason) => {
                next.end(HoldState::Declined);
                next.stored.fingerprint.clone_from(&self.stored.fingerprint);
                decision.reason.clone_from(reason);
            }
            Verdict::Withdraw => next.end(HoldState::Declined),
        }
        next.details.decision = Some(decision);
        next.prove(self, key);
        next
    }

    /// What its decision is about: this request, and all that a person is shown of `call`.
    fn statement(&self, call: &Self) -> String {
        let Details {
            issuer,
            subject,
            tenant,
            attributes,
            tool,
            description,
            approvers,
            defaults,
            ..
        } = &call.details;
        let decision =
            self.details.decision.clone().map(|decision| Decision { proof: None, ..decision });
        let request =
            json!([self.stored.id, self.stored.fingerprint, self.stored.state.as_str(), decision]);
        let shown = json!([
            issuer,
            subject,
            tenant,
            attributes,
            tool,
            description,
            approvers,
            defaults,
            call.arguments
        ]);
        format!("decision on {}", digest(json!([request, shown])))
    }

    /// With no key, the proof shows only that the call is still the one that was decided.
    fn prove(&mut self, shown: &Self, key: Option<&StateKey>) {
        let statement = self.statement(shown);
        // A signature counts in whole seconds.
        let until = self.stored.expires + Duration::from_secs(1);
        if let Some(decision) = &mut self.details.decision {
            decision.proof = Some(match key {
                Some(key) => key.sign(&statement, "", until),
                None => statement,
            });
        }
        self.store_details();
    }

    /// Whether its decision was made here, about `call`.
    pub(super) fn is_proved_for(&self, call: &Self, key: Option<&StateKey>) -> bool {
        let Some(proof) = self.decision().and_then(|decision| decision.proof.as_deref()) else {
            return false;
        };
        match key {
            Some(key) => key.open(&self.statement(call), proof).is_some(),
            None => proof == self.statement(call),
        }
    }

    pub(super) fn decision(&self) -> Option<&Decision> {
        self.details.decision.as_ref()
    }

    pub(super) fn has_met(&self, conditions: &Map<String, Value>) -> bool {
        self.details.met.contains(&digest(conditions.clone().into()))
    }

    fn store_details(&mut self) {
        self.details.version = VERSION;
        self.stored.details = json!(self.details).to_string();
    }

    /// What lets the next round of questions of the call that was `approved` run, once. No plain repeat
    /// of the call finds it.
    pub(crate) fn next_round(&self, approved: &Self, key: Option<&StateKey>) -> Self {
        let mut next = self.clone();
        next.end(HoldState::Approved);
        next.stored.fingerprint = Some(self.fingerprint_of_round(self.id()));
        next.details.decision.clone_from(&approved.details.decision);
        next.prove(self, key);
        next
    }

    /// Whether it is an unused [next round](Self::next_round) of `call`.
    pub(crate) fn is_next_round_of(&self, call: &Self) -> bool {
        self.status() == HeldStatus::Approved
            && self.stored.fingerprint == Some(call.fingerprint_of_round(self.id()))
    }

    fn fingerprint_of_round(&self, id: &str) -> String {
        digest(json!([self.stored.fingerprint, id]))
    }

    pub(crate) fn used(mut self) -> Self {
        self.stored.approved_at = self.decided_at();
        self.end(HoldState::Used);
        self
    }

    /// Nobody is named for a decision that does not count.
    pub(super) fn voided(mut self) -> Self {
        self.details.decision = None;
        self.details.is_void = true;
        self.end(HoldState::Declined);
        self
    }

    fn end(&mut self, state: HoldState) {
        self.stored.state = state;
        self.stored.fingerprint = None;
        self.stored.arguments = None;
        self.arguments = None;
        self.details.defaults.clear();
        self.store_details();
    }

    /// The record of `person`'s decision, under the call's tenant and with its recorded arguments.
    pub(super) fn record(&self, person: &Principal, outcome: AuditOutcome) -> AuditRecord {
        let mut record = AuditRecord::new(person, "approval.decide", outcome)
            .with_target(self.tool())
            .with_approval(self.id())
            .with_tenant(self.tenant());
        if let Some(arguments) = &self.arguments {
            for name in &self.details.recorded {
                record = record.with_argument(name, &arguments[name]);
            }
        }
        record
    }

    /// Unique. It is the correlation of the call that was first held.
    pub fn id(&self) -> &str {
        &self.stored.id
    }

    /// The caller's issuer.
    pub fn issuer(&self) -> &str {
        &self.details.issuer
    }

    /// The caller's subject.
    pub fn subject(&self) -> &str {
        &self.details.subject
    }

    /// The caller's tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.details.tenant.as_deref()
    }

    /// The names and values of those attributes of the caller that the tool uses. They are approved
    /// with the arguments. A secret-shaped one is `[redacted]`.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.details.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The tool's name, which for a resource or a prompt is [qualified](crate::ToolKind).
    pub fn tool(&self) -> &str {
        &self.details.tool
    }

    /// The tool's description.
    pub fn description(&self) -> &str {
        &self.details.description
    }

    /// An object. `None` once the call is used, declined or expired.
    pub fn arguments(&self) -> Option<&Value> {
        self.arguments.as_ref().filter(|_| self.is_live())
    }

    /// What it runs with for the parameters that its caller left out, by their paths. There are none
    /// once the arguments are erased.
    pub fn defaults(&self) -> impl Iterator<Item = (&str, &Value)> {
        let all = self.details.defaults.iter().filter(|_| self.arguments().is_some());
        all.map(|(path, value)| (path.as_str(), value))
    }

    /// What held it, in words.
    pub fn rule(&self) -> &str {
        &self.details.rule
    }

    /// Whether it is for the caller to confirm, and not for somebody else to approve.
    pub fn is_confirmation(&self) -> bool {
        self.details.approvers.is_empty()
    }

    /// The permissions of which an approver needs one.
    pub fn approver_permissions(&self) -> impl Iterator<Item = &str> {
        self.details.approvers.iter().map(String::as_str)
    }

    /// When it was first held.
    pub fn created(&self) -> SystemTime {
        self.details.created
    }

    /// By when it must be decided or, once approved, repeated.
    pub fn expires(&self) -> SystemTime {
        self.stored.expires
    }

    /// What has become of it.
    pub fn status(&self) -> HeldStatus {
        match self.stored.state {
            _ if self.details.is_void => HeldStatus::Void,
            HoldState::Waiting if self.is_live() => HeldStatus::Waiting,
            HoldState::Approved if self.is_live() => HeldStatus::Approved,
            HoldState::Used => HeldStatus::Used,
            HoldState::Declined => HeldStatus::Declined,
            _ => HeldStatus::Expired,
        }
    }

    /// Who approved or declined it, as `issuer:subject`.
    pub fn decided_by(&self) -> Option<&str> {
        self.details.decision.as_ref().map(|decision| &*decision.by)
    }

    /// When they did.
    pub fn decided_at(&self) -> Option<SystemTime> {
        self.details.decision.as_ref().map(|decision| decision.at)
    }

    /// Why they declined it, if they said.
    pub fn reason(&self) -> Option<&str> {
        self.details.decision.as_ref()?.reason.as_deref()
    }
}

impl std::fmt::Debug for HeldCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HeldCall")
            .field("id", &self.id())
            .field("tool", &self.tool())
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}
