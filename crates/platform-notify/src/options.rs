//! One entry of `[[notify]]`.

use std::collections::BTreeSet;

use platform_hosting::{
    Declare, Finding, HostStartupError, Prepare, Section,
    diagnostics::{Diagnostic, Location},
    notice::EventKind,
    permissions::Approval,
};
use platform_outbound::{Client, Tls, is_secure_url};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{endpoint::Endpoint, format::Format, signature::Secret};

/// Somewhere to send messages: a channel of Slack or Teams, or a program of your own.
///
/// | Event | Is sent when |
/// |---|---|
/// | `approval.requested` | A call is held for somebody other than its caller |
/// | `approval.decided` | Such a request is approved or declined |
/// | `call.denied` | A call ends as `denied` |
/// | `config.reload` | A reload succeeds or is refused |
///
/// A message has the caller, the tool, the arguments under `record`, and a link to the console. It has no other
/// argument, and decides nothing. A channel hears of every tenant.
///
/// - A message is stored with its event, so a crash loses none and no call waits for the chat. One replica sends
///   it.
/// - It is tried for a day. If an answer is lost it is sent again, which a program can tell by its `webhook-id`.
/// - Ten messages of one event may follow each other, and then one in 10 s. If more are waiting, they are folded
///   into one of the type `folded`, with their `count` and the `events`.
/// - Beyond 50 denials at once and one a second, denials are only counted.
///
/// In the format "json" a message is:
///
/// ```json
/// {"type": "approval.requested", "timestamp": "2027-01-01T09:30:00Z", "data": {
///   "outcome": "approval_required", "tool": "refund", "arguments": {"order": "A-1"}, "reason": null,
///   "caller": {"issuer": "corp", "subject": "sam", "tenant": null},
///   "request": {"id": "019b…", "approvers": ["refunds.approve"], "expires": "2027-01-01T09:45:00Z",
///     "needs": ["somebody else, who holds `refunds.approve`"], "decided_by": null},
///   "correlation": "019b…", "link": "https://tools.example.com/console/approvals/019b…"}}
/// ```
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NotifyOptions {
    /// The webhook's URL, such as "${file:hook.url}". It must be HTTPS, or on loopback.
    url: String,
    /// "slack" for an incoming webhook, "teams" for a workflow, or "json", the default, for a program of your own.
    format: Option<Format>,
    /// For "json": signs each message as Standard Webhooks does. It is "whsec_" and the base64 of 24 to 64 bytes.
    secret: Option<String>,
    /// What to send. The default is ["approval.requested"].
    events: Option<Vec<EventKind>>,
    /// Only the requests that one of these permissions decides.
    approvers: Option<Vec<String>>,
    /// A PEM file of the only authorities to trust for this URL.
    ca: Option<String>,
}

fn fault(at: Location, message: impl Into<String>, help: &str) -> HostStartupError {
    HostStartupError::invalid_configuration(Diagnostic::new(message.into()).at(at).help(help))
}

/// A variable that is unset is left as it is written. That is reported, and stops a server.
fn is_unexpanded(text: &str) -> bool {
    text.contains("${")
}

impl NotifyOptions {
    pub(crate) fn events(&self) -> BTreeSet<EventKind> {
        self.events.as_deref().unwrap_or(&[EventKind::ApprovalRequested]).iter().copied().collect()
    }

    pub(crate) fn approvers(&self) -> &[String] {
        self.approvers.as_deref().unwrap_or_default()
    }

    pub(crate) fn is_about_requests(&self) -> bool {
        let events = self.events();
        events.contains(&EventKind::ApprovalRequested)
            || events.contains(&EventKind::ApprovalDecided)
    }

    /// `None` if a variable is unset, or a fault is reported.
    pub(crate) fn endpoint(
        &self,
        section: &Section<Vec<Self>>,
        index: usize,
        declare: &mut Declare<'_>,
    ) -> Option<Endpoint> {
        let at = section.location().child(index);
        if !declare.serves_http() {
            declare.variables_on_demand(at.child("url"));
            declare.variables_on_demand(at.child("secret"));
        }
        let url = self.url(&at);
        let secret = self.secret(&at);
        let tls = self.tls(section, &at, declare);
        let url = url.map_err(|fault| declare.fault(fault));
        let secret = secret.map_err(|fault| declare.fault(fault));
        let tls = tls.map_err(|fault| declare.fault(fault));
        if self.secret.as_deref().is_some_and(is_unexpanded) {
            return None;
        }
        Some(Endpoint {
            name: format!("notify[{index}]"),
            url: url.ok()??,
            format: self.format.unwrap_or_default(),
            secret: secret.ok()?,
            client: Client::new(tls.ok()?),
        })
    }

    fn url(&self, at: &Location) -> Result<Option<http::Uri>, HostStartupError> {
        let text = self.url.trim();
        if is_unexpanded(text) {
            return Ok(None);
        }
        let Some(url) = text.parse::<http::Uri>().ok().filter(|_| is_secure_url(text)) else {
            let help = "give the webhook's whole URL, beginning with https://";
            return Err(fault(
                at.child("url"),
                "`url` is no HTTPS URL, or it has a password",
                help,
            ));
        };
        let host = url.host().unwrap_or_default();
        let is_teams = [".webhook.office.com", ".logic.azure.com", ".powerplatform.com"]
            .iter()
            .any(|end| host.ends_with(end));
        if self.format.is_none() && (host == "hooks.slack.com" || is_teams) {
            let help = format!("add `format = \"{}\"`", if is_teams { "teams" } else { "slack" });
            return Err(fault(
                at.child("url"),
                "`url` is a chat's, and the entry has no `format`",
                &help,
            ));
        }
        Ok(Some(url))
    }

    fn secret(&self, at: &Location) -> Result<Option<Secret>, HostStartupError> {
        let Some(text) = &self.secret else { return Ok(None) };
        if self.format.unwrap_or_default() != Format::Json {
            let help = "remove it: for Slack and Teams the URL is the secret";
            return Err(fault(at.child("secret"), "only the format \"json\" is signed", help));
        }
        match Secret::parse(text) {
            None if !is_unexpanded(text) => Err(fault(
                at.child("secret"),
                "`secret` is not the base64 of 24 to 64 bytes",
                "make one with `echo \"whsec_$(openssl rand -base64 32)\" > hook.secret`",
            )),
            secret => Ok(secret),
        }
    }

    fn tls(
        &self,
        section: &Section<Vec<Self>>,
        at: &Location,
        declare: &Declare<'_>,
    ) -> Result<Tls, HostStartupError> {
        let Some(written) = &self.ca else { return Ok(Tls::new()) };
        let path = section.path(written);
        declare.files_read().note(&path);
        let unusable = |why: &dyn std::fmt::Display| {
            fault(
                at.child("ca"),
                format!("`ca` cannot be used: {why}"),
                "give a file of certificates in PEM",
            )
        };
        let pem = std::fs::read_to_string(&path).map_err(|error| unusable(&error))?;
        Tls::new().authorities(&pem).map_err(|error| unusable(&error))
    }

    /// Finds an entry that could never send what it seems to.
    pub(crate) fn check(&self, at: &Location, prepare: &mut Prepare<'_>) {
        for (key, is_empty) in [
            ("events", self.events().is_empty()),
            ("approvers", self.approvers == Some(Vec::new())),
        ] {
            if is_empty {
                prepare.fault(fault(
                    at.child(key),
                    format!("`{key}` is empty, so nothing would be sent"),
                    "leave it out for the default",
                ));
            }
        }
        if self.approvers.is_some() && !self.is_about_requests() {
            let help = "remove it, or add \"approval.requested\" to `events`";
            prepare.fault(fault(
                at.child("approvers"),
                "`approvers` narrows only the events of requests",
                help,
            ));
        }
        if !prepare.rules_are_whole() {
            return;
        }
        let deciding = deciding_permissions(prepare);
        for (index, name) in
            self.approvers().iter().enumerate().filter(|(_, name)| !deciding.contains(*name))
        {
            let unused = Diagnostic::new(format!(
                "no grant or rule has `approved_by = \"{name}\"`, so no request is sent for it"
            ))
            .at(at.child("approvers").child(index))
            .suggest(name, deciding.iter().map(String::as_str))
            .help("name the permission with which people approve, and not that of the tool");
            let is_declared = prepare.permissions().get(name).is_some();
            if is_declared {
                prepare.report(Finding::warning("unused_approver", unused));
            } else {
                prepare.fault(HostStartupError::unregistered_permission(name, None, unused));
            }
        }
    }
}

fn deciding_permissions(prepare: &Prepare<'_>) -> BTreeSet<String> {
    let rules = prepare.rules();
    let approvals = rules.grants().map(|grant| grant.approval());
    let approvals = approvals
        .chain(rules.flows().map(|flow| flow.approval()))
        .chain(rules.budgets().map(|budget| budget.approval()));
    approvals.flatten().filter_map(Approval::permission).map(ToString::to_string).collect()
}
