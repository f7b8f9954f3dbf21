//! What is stored of an event until it is sent. Its JSON is a stored format.

use std::time::SystemTime;

use platform_hosting::notice::{Event, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Notice {
    version: u32,
    /// RFC 3339, in UTC.
    pub(crate) timestamp: String,
    /// How many events it stands for.
    pub(crate) count: u64,
    /// `None` for the events of a flood that were only counted.
    pub(crate) data: Option<Data>,
}

/// It is also the `data` of a message in JSON.
#[derive(Serialize, Deserialize)]
pub(crate) struct Data {
    pub(crate) outcome: String,
    pub(crate) caller: Caller,
    pub(crate) tool: Option<String>,
    /// Only the recorded ones.
    pub(crate) arguments: Map<String, Value>,
    /// The receiver would not take the message with them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) arguments_withheld: bool,
    pub(crate) reason: Option<String>,
    pub(crate) request: Option<Request>,
    pub(crate) correlation: String,
    pub(crate) link: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Caller {
    pub(crate) issuer: String,
    pub(crate) subject: String,
    pub(crate) tenant: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) id: String,
    pub(crate) approvers: Vec<String>,
    pub(crate) expires: String,
    /// Whom it still needs.
    pub(crate) needs: Vec<String>,
    pub(crate) decided_by: Option<String>,
}

fn written(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

impl Notice {
    pub(crate) fn of(event: &Event<'_>) -> Self {
        let record = event.record;
        let (issuer, subject) = match event.request {
            Some(request) => (request.caller.issuer(), request.caller.subject()),
            None => (record.issuer(), record.subject()),
        };
        let is_decision = event.kind == EventKind::ApprovalDecided;
        let request = event.request.map(|request| Request {
            id: request.id.clone(),
            approvers: request.approvers.clone(),
            expires: written(request.expires),
            needs: request.needs.clone(),
            decided_by: is_decision.then(|| format!("{}:{}", record.issuer(), record.subject())),
        });
        let outcome = match event.kind {
            EventKind::ApprovalRequested => "approval_required",
            _ => record.outcome().as_str(),
        };
        let data = Data {
            outcome: outcome.to_owned(),
            caller: Caller {
                issuer: issuer.to_owned(),
                subject: subject.to_owned(),
                tenant: record.tenant().map(str::to_owned),
            },
            tool: record.qualified_target(),
            arguments: record.arguments().cloned().unwrap_or_default(),
            arguments_withheld: false,
            reason: record.reason().map(str::to_owned),
            request,
            correlation: record.correlation().to_owned(),
            // A host that is mounted, and has no `public_url`, knows only the path.
            link: event.link.clone().filter(|link| link.starts_with("http")),
        };
        Self { version: VERSION, timestamp: written(record.time()), count: 1, data: Some(data) }
    }

    pub(crate) fn counting(count: u64) -> Self {
        Self { version: VERSION, timestamp: written(SystemTime::now()), count, data: None }
    }

    /// Says whether it had any.
    pub(crate) fn withhold_arguments(&mut self) -> bool {
        let Some(data) = self.data.as_mut().filter(|data| !data.arguments.is_empty()) else {
            return false;
        };
        data.arguments.clear();
        data.arguments_withheld = true;
        true
    }

    /// One that is damaged, or of a later format, is still counted.
    pub(crate) fn read(text: &str) -> Self {
        let known =
            serde_json::from_str::<Self>(text).ok().filter(|notice| notice.version <= VERSION);
        known.unwrap_or_else(|| Self::counting(1))
    }
}
