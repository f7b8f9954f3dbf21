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

use super::{
    decision::Decision,
    needs::{Need, Remembered},
    preview::Preview,
};
use crate::{
    ToolCall,
    catalogue::Entry,
    policy::{
        Demand, Reason,
        locked::{self, digest},
    },
};

/// Of [`Details`]. The first has no `version`, and none of the members that have a default. Only one
/// that has `remembered` is of the third. In the fourth, the column of the arguments has an array: the preview,
/// and then their JSON as a text.
const VERSION: u32 = 4;

/// A call that waits, or has waited, for a person to agree. `Debug` shows no argument.
///
/// Its arguments were written by a model. Show them as text, with each
/// [invisible](crate::is_invisible) character made visible.
#[derive(Clone)]
pub struct HeldCall {
    stored: Hold,
    details: Details,
    arguments: Option<Value>,
    preview: Option<Preview>,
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
    /// Its decision could not be proved, its approver had lost the right to decide, or they or its caller
    /// were suspended. Nothing ran.
    Void,
}

/// What a person says of it.
pub(crate) enum Verdict {
    /// For the needs at these places.
    Approve(Vec<usize>),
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
    /// The first need.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remembered: Option<Remembered>,
    /// The digest of what the lock holds of its tool. It only lets a page say that the tool has changed, and may be absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    definition: Option<String>,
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
        let mut needs =
            demand.needs.iter().map(|need| Vec::from_iter(need.iter().map(ToString::to_string)));
        let approvers = needs.next().unwrap_or_default();
        let remembered = (!demand.rules.is_empty()).then(|| Remembered {
            further: needs.collect(),
            reasons: demand.reasons.clone(),
            earlier: Vec::new(),
        });
        let mut details = Details {
            version: VERSION,
            issuer: caller.issuer().to_owned(),
            subject: caller.subject().to_owned(),
            tenant: caller.tenant().map(str::to_owned),
            attributes: tool.attributes.iter().filter_map(used).collect(),
            tool: tool.definition.qualified_name().to_owned(),
            description: tool.definition.description().to_owned(),
            recorded: tool.recorded.clone(),
            rule: Vec::from_iter(demand.grant.iter().chain(&demand.reasons).cloned())
                .join("; and "),
            approvers,
            created: SystemTime::now(),
            decision: None,
            defaults,
            met: demand.met.clone(),
            is_void: false,
            definition: Some(digest(locked::tool(tool))),
            remembered,
        };
        let mut stored = Hold::new(call.correlation(), key_of(caller), details.created + lifetime);
        // With who may approve, so that a confirmation never stands for an approval.
        let mut call = json!([
            stored.caller_key,
            details.attributes,
            details.tool,
            locked::tool(tool),
            details.approvers,
            arguments
        ]);
        // And with the rules, so that an approval satisfies only those that its page showed.
        if let Some(remembered) = &details.remembered {
            call = json!([call, remembered.further, demand.rules]);
        }
        stored.fingerprint = Some(digest(call));
        for (name, value) in &mut details.attributes {
            if markers.is_secret(name, ValueShape::Text) {
                "[redacted]".clone_into(value);
            }
        }
        stored.tenant.clone_from(&details.tenant);
        stored.arguments = Some(text);
        let mut held = Self { stored, details, arguments: Some(arguments.clone()), preview: None };
        held.store_details();
        held
    }

    /// A preview is stored with the arguments, so that whatever erases those erases it.
    pub(crate) fn stored_with(&self, preview: Preview) -> Hold {
        let mut held = self.clone();
        held.stored.arguments = Some(json!([preview, self.stored.arguments]).to_string());
        held.preview = Some(preview);
        held.store_details();
        held.stored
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
        let (preview, text) = match &stored.arguments {
            Some(both) if details.version == 4 => serde_json::from_str(both).map_err(damaged)?,
            text => (None, text.clone()),
        };
        let arguments = text.as_deref().map(str::parse).transpose().map_err(damaged)?;
        Ok(Self { stored, details, arguments, preview })
    }

    pub(crate) fn stored(&self) -> &Hold {
        &self.stored
    }

    /// With no groups or scopes.
    pub(super) fn caller(&self) -> Principal {
        let tenant = self.tenant().unwrap_or_default();
        Principal::new(self.issuer(), self.subject()).with_attribute(Principal::TENANT, tenant)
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
        next.stored.follows = None;
        next.stored.expires = decision.at + lifetime;
        if let Some(remembered) = &mut next.details.remembered {
            remembered.earlier.clear();
        }
        match verdict {
            Verdict::Approve(needs) => next.add_approval(self, needs, &mut decision),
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

    /// It goes on waiting until every need is met.
    fn add_approval(&mut self, before: &Self, needs: &[usize], decision: &mut Decision) {
        let mut unmet = before.needs().enumerate().filter(|(_, need)| need.met_by.is_none());
        if unmet.all(|(place, _)| needs.contains(&place)) {
            self.stored.state = HoldState::Approved;
        }
        if let Some(remembered) = &mut self.details.remembered {
            decision.needs = needs.to_vec();
            remembered.earlier =
                before.decisions().map(|one| Decision { proof: None, ..one.clone() }).collect();
            self.stored.follows = Some(before.stored.details.clone());
        }
    }

    /// A waiting one, less the approvals that cannot be proved.
    pub(super) fn proved(mut self, key: Option<&StateKey>) -> Self {
        if self.status() == HeldStatus::Waiting && !self.is_proved_for(&self, key) {
            self.forget_decisions();
        }
        self
    }

    fn forget_decisions(&mut self) {
        self.details.decision = None;
        if let Some(remembered) = &mut self.details.remembered {
            remembered.earlier.clear();
        }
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
        let mut all = vec![request, shown];
        if let Some(remembered) = &call.details.remembered {
            let earlier = self.details.remembered.as_ref().map(|own| &own.earlier);
            all.push(json!([remembered.further, earlier]));
        }
        format!("decision on {}", digest(all.into()))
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

    /// Oldest first.
    pub(super) fn decisions(&self) -> impl Iterator<Item = &Decision> {
        let earlier = self.details.remembered.iter().flat_map(|remembered| &remembered.earlier);
        earlier.chain(self.decision())
    }

    /// Not what they have written, which may quote an argument.
    pub(crate) fn why_declined(&self) -> Reason {
        let by = self.decided_by().unwrap_or_default().escape_debug();
        let permissions = Vec::from_iter(self.approver_permissions()).join("` or `");
        match permissions.as_str() {
            "" => Reason::new("declined", format!("by {by}, who was asked to confirm")),
            _ => Reason::new("declined", format!("by {by}; it needed `{permissions}`")),
        }
    }

    /// All who have agreed, for the intent.
    pub(crate) fn approvers(&self) -> String {
        Vec::from_iter(self.decisions().map(|decision| &*decision.by)).join(", ")
    }

    /// The place of the need for its caller's confirmation, while that is not met.
    pub(crate) fn awaited_confirmation(&self) -> Option<usize> {
        self.needs().position(|need| need.permissions.is_empty() && need.met_by.is_none())
    }

    /// Why flow rules and budgets hold it. Its caller may read this.
    pub(super) fn reasons(&self) -> &[String] {
        self.details.remembered.as_ref().map_or(&[], |remembered| &remembered.reasons)
    }

    /// Whether a repeat of the call, to `tool` as that is now, would be another request.
    pub(super) fn predates(&self, tool: &Entry) -> bool {
        match &self.details.definition {
            Some(then) => *then != digest(locked::tool(tool)),
            None => self.description() != tool.definition.description(),
        }
    }

    pub(super) fn has_met(&self, conditions: &Map<String, Value>) -> bool {
        self.details.met.contains(&digest(conditions.clone().into()))
    }

    fn store_details(&mut self) {
        self.details.version = match (&self.preview, &self.details.remembered) {
            (Some(_), _) => 4,
            (None, Some(_)) => 3,
            (None, None) => 2,
        };
        self.stored.details = json!(self.details).to_string();
    }

    /// What lets the next round of questions of the call that was `approved` run, once. No plain repeat
    /// of the call finds it.
    pub(crate) fn next_round(&self, approved: &Self, key: Option<&StateKey>) -> Self {
        let mut next = self.clone();
        next.end(HoldState::Approved);
        next.stored.fingerprint = Some(self.fingerprint_of_round(self.id()));
        next.details.decision.clone_from(&approved.details.decision);
        next.details.remembered.clone_from(&approved.details.remembered);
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
        self.stored.approved_at = self.decisions().map(|decision| decision.at).min();
        self.stored.follows = None;
        self.end(HoldState::Used);
        self
    }

    /// Nobody is named for a decision that does not count.
    pub(super) fn voided(mut self) -> Self {
        self.forget_decisions();
        self.stored.follows = None;
        self.details.is_void = true;
        self.end(HoldState::Declined);
        self
    }

    fn end(&mut self, state: HoldState) {
        self.stored.state = state;
        self.stored.fingerprint = None;
        self.stored.arguments = None;
        self.arguments = None;
        self.preview = None;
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

    /// `None` if its tool has none, and once the arguments are erased.
    pub fn preview(&self) -> Option<&Preview> {
        self.preview.as_ref().filter(|_| self.is_live())
    }

    /// What held it, in words.
    pub fn rule(&self) -> &str {
        &self.details.rule
    }

    /// All that it needs before it runs. There are several only if several rules hold it.
    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        let further = self.details.remembered.iter().flat_map(|remembered| &remembered.further);
        let is_refused = self.stored.state == HoldState::Declined;
        [&self.details.approvers].into_iter().chain(further).enumerate().map(
            move |(place, permissions)| {
                let meets = |decision: &&Decision| {
                    decision.needs.is_empty() || decision.needs.contains(&place)
                };
                let met_by = self.decisions().find(meets).filter(|_| !is_refused);
                Need { permissions, met_by: met_by.map(|decision| &*decision.by) }
            },
        )
    }

    /// Whether it is for the caller to confirm, and not for somebody else to approve.
    pub fn is_confirmation(&self) -> bool {
        self.details.approvers.is_empty()
    }

    /// The permissions with which somebody else can meet one of its [needs](Self::needs).
    pub fn approver_permissions(&self) -> impl Iterator<Item = &str> {
        self.needs().flat_map(|need| need.permissions).map(String::as_str)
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

    /// Who last approved or declined it, as `issuer:subject`.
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
