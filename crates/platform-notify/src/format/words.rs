//! What a person reads in a chat. Each text is one line, in which nothing is invisible.

use platform_hosting::notice::EventKind;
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
        match &data.request {
            None => lines.extend(data.reason.as_deref().map(|reason| Line::new("Reason", reason))),
            Some(request) => {
                lines.extend(request.decided_by.as_deref().map(|by| Line::new("Decided by", by)));
                if request.waiting {
                    lines.push(Line::new("Needs", &request.approvers.join(", ")));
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
        for data in notices.iter().filter_map(|notice| notice.data.as_ref()).take(MAX_LINES) {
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
        Self { title: format!("{what}: {count}"), lines, link: None }
    }
}

/// The tool of each of these events is an exposed one.
fn title(kind: EventKind, data: &Data) -> String {
    let is_waiting = data.request.as_ref().is_some_and(|request| request.waiting);
    let what = match (kind, data.outcome.as_str()) {
        (EventKind::ApprovalRequested, _) => "Approval needed",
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

fn caller(Data { caller, .. }: &Data) -> String {
    let name = format!("{}:{}", caller.issuer, caller.subject);
    match &caller.tenant {
        Some(tenant) => format!("{name} of tenant {tenant}"),
        None => name,
    }
}

fn arguments(data: &Data) -> Vec<String> {
    data.arguments.iter().map(|(name, value)| format!("{name} = {}", visible_json(value))).collect()
}

fn link(data: &Data) -> Option<Link> {
    let label = if data.request.is_some() { "Open the request" } else { "Open the record" };
    Some(Link { label, url: data.link.clone()? })
}
