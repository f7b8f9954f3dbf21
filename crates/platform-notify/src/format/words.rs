//! What a person reads in a chat. Each text is one line, in which nothing is invisible.

use std::time::SystemTime;

use platform_hosting::{AuditRecord, notice::EventKind};
use platform_schema::visible::{visible, visible_json};

use crate::notice::{Data, Notice};

/// These keep a message well within the 28 kB of Teams, and what Slack takes.
const MAX_LINES: usize = 10;
const MAX_LINE_BYTES: usize = 400;

pub(super) struct Message {
    /// It holds nothing that a caller chose.
    pub(super) title: String,
    pub(super) lines: Vec<Line>,
    pub(super) link: Option<Link>,
}

pub(super) struct Line {
    /// Our own word for it.
    pub(super) label: &'static str,
    /// A caller may have chosen it.
    pub(super) text: String,
    pub(super) link: Option<Link>,
}

pub(super) struct Link {
    pub(super) label: &'static str,
    pub(super) url: String,
}

impl Line {
    fn new(label: &'static str, text: &str) -> Self {
        // Teams fills in `{{DATE(…)}}` even where it reads no Markdown.
        let mut text = visible(text).replace("{{", "{\\u007b");
        if text.len() > MAX_LINE_BYTES {
            text.truncate(text.floor_char_boundary(MAX_LINE_BYTES));
            text += "… (cut)";
        }
        Self { label, text, link: None }
    }
}

impl Message {
    pub(super) fn of(kind: EventKind, notices: &[Notice]) -> Self {
        match notices {
            [Notice { data: Some(data), .. }] => Self::single(kind, data),
            _ => Self::folded(kind, notices),
        }
    }

    fn single(kind: EventKind, data: &Data) -> Self {
        let mut lines = Vec::new();
        if kind != EventKind::ConfigReload {
            lines.push(Line::new("Caller", &caller(data)));
        }
        let arguments = arguments(data);
        lines.extend(arguments.iter().take(MAX_LINES).map(|argument| Line::new("With", argument)));
        if arguments.len() > MAX_LINES {
            lines.push(Line::new("With", &format!("{} more", arguments.len() - MAX_LINES)));
        }
        if data.arguments_withheld {
            lines.push(Line::new("With", "arguments that this chat has refused"));
        }
        match &data.request {
            None => lines.extend(data.reason.as_deref().map(|reason| Line::new("Reason", reason))),
            Some(request) => {
                lines.extend(request.decided_by.as_deref().map(|by| Line::new("Decided by", by)));
                if !request.needs.is_empty() {
                    lines.push(Line::new("Needs", &request.needs.join(", and ").replace('`', "")));
                    lines.push(Line::new("Until", &request.expires));
                }
                if data.link.is_none() {
                    lines.push(Line::new("Request", &request.id));
                }
            }
        }
        Self { title: title(kind, data), lines, link: link(data) }
    }

    fn folded(kind: EventKind, notices: &[Notice]) -> Self {
        let count: u64 = notices.iter().map(|notice| notice.count).sum();
        let mut lines = Vec::new();
        let mut all = Vec::from_iter(notices.iter().filter_map(|notice| notice.data.as_ref()));
        all.sort_by_key(|data| has_expired(data));
        for data in all.iter().take(MAX_LINES) {
            let mut parts = vec![title(kind, data)];
            if kind != EventKind::ConfigReload {
                parts.push(format!("for {}", caller(data)));
                parts.extend(arguments(data));
            }
            lines.push(Line { link: link(data), ..Line::new("", &parts.join(", ")) });
        }
        let rest = count.saturating_sub(lines.len() as u64);
        if rest > 0 && !lines.is_empty() {
            lines.push(Line::new("", &format!("and {rest} more")));
        }
        let what = match kind {
            EventKind::ApprovalRequested => "Calls that need approval",
            EventKind::ApprovalDecided => "Decisions",
            EventKind::CallDenied => "Denied calls",
            _ => "Reloads",
        };
        let link = all
            .first()
            .filter(|_| kind == EventKind::ApprovalRequested)
            .and_then(|data| list_of(data));
        Self { title: format!("{what}: {count}"), lines, link }
    }
}

/// The tool of each of these events is an exposed one.
fn title(kind: EventKind, data: &Data) -> String {
    let is_waiting = data.request.as_ref().is_some_and(|request| !request.needs.is_empty());
    let decided_by = data.request.as_ref().and_then(|request| request.decided_by.as_deref());
    let is_by_caller =
        decided_by == Some(&format!("{}:{}", data.caller.issuer, data.caller.subject));
    let what = match (kind, data.outcome.as_str()) {
        (EventKind::ApprovalRequested, _) if has_expired(data) => {
            "Its time for approval has passed"
        }
        (EventKind::ApprovalRequested, _) => "Approval needed",
        (EventKind::ApprovalDecided, "approved") if is_by_caller => "Confirmed by its caller",
        (EventKind::ApprovalDecided, "approved") if is_waiting => "Approved in part",
        (EventKind::ApprovalDecided, "approved") => "Approved",
        (EventKind::ApprovalDecided, _) => "Declined",
        (EventKind::CallDenied, _) => "Denied",
        (_, "succeeded") => "The configuration is reloaded",
        _ => "A reload was refused",
    };
    match &data.tool {
        Some(tool) => format!("{what}: {tool}"),
        None => what.to_owned(),
    }
}

/// The receiver may have been away for longer than a request waits.
fn has_expired(data: &Data) -> bool {
    let expires =
        data.request.as_ref().and_then(|request| humantime::parse_rfc3339(&request.expires).ok());
    expires.is_some_and(|expires| expires < SystemTime::now())
}

/// The page above that of this request.
fn list_of(data: &Data) -> Option<Link> {
    let url = data.link.as_ref()?.strip_suffix(&data.request.as_ref()?.id)?.strip_suffix('/')?;
    Some(Link { label: "Open all that are waiting", url: url.to_owned() })
}

fn caller(Data { caller, .. }: &Data) -> String {
    let name = format!("{}:{}", caller.issuer, caller.subject);
    match &caller.tenant {
        Some(tenant) => format!("{name} of tenant {tenant}"),
        None => name,
    }
}

fn arguments(data: &Data) -> Vec<String> {
    let each = data.arguments.iter().map(|(name, value)| {
        // A record keeps so much of a text, less a character that did not fit.
        let is_cut =
            value.as_str().is_some_and(|text| text.len() + 3 >= AuditRecord::MAX_ARGUMENT_BYTES);
        format!("{name} = {}{}", visible_json(value), if is_cut { " (its start)" } else { "" })
    });
    each.collect()
}

fn link(data: &Data) -> Option<Link> {
    let label = if data.request.is_some() { "Open the request" } else { "Open the record" };
    Some(Link { label, url: data.link.clone()? })
}
