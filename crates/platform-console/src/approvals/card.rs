//! One held call. Its buttons come after all that must be read.

use maud::{Markup, html};
use platform_mcp::{HeldCall, HeldStatus, Preview};
use serde_json::Value;

use crate::{
    context::Viewer,
    text::{countdown, json_line, lines, moment, name, prose, shown},
};

/// Indenting a deeply nested value could make it a hundred times as long.
const MAX_INDENTED_BYTES: usize = 16 << 10;

pub(super) fn page(held: &HeldCall) -> String {
    format!("approvals/{}", held.id())
}

pub(super) fn card(viewer: &Viewer<'_>, held: &HeldCall, may_decide: bool) -> Markup {
    let is_open = matches!(held.status(), HeldStatus::Waiting | HeldStatus::Approved);
    let is_outdated = is_open && viewer.console.approvals.has_changed(held);
    html! {
        article.card.request data-id=(held.id()) data-page=(viewer.link(&page(held))) {
            header {
                p.asker {
                    strong { (name(held.issuer(), held.subject())) }
                    @if let Some(tenant) = held.tenant() { " " span.tag title="Tenant" { (shown(tenant)) } }
                    " asks to run"
                }
                h2 { (shown(held.tool())) }
                @if is_open { (countdown(held.expires())) }
            }
            p.description { @for line in held.description().lines() { (shown(line)) " " } }
            (arguments(held))
            (defaults(held))
            (preview(held))
            dl.facts {
                @for (attribute, value) in held.attributes() {
                    dt { "Runs with" } dd { code { "caller." (shown(attribute)) } " = " span.text { (shown(value)) } }
                }
                dt { "Held by" } dd { (prose(held.rule())) }
                @for need in held.needs() {
                    dt { "Needs" } dd {
                        (prose(&need.who()))
                        @if let Some(by) = need.met_by().filter(|_| held.needs().count() > 1) {
                            " " span.badge.good { "given by " (shown(by)) }
                        }
                    }
                }
                dt { "Asked" } dd { (moment(held.created())) }
                dt { "Request" } dd { code { (shown(held.id())) } }
            }
            footer {
                @if is_outdated {
                    p.verdict.plain role="status" {
                        span { "Its tool has changed or is gone since this was asked, so nothing runs under this request. A repeat of the call is judged anew." }
                    }
                } @else if may_decide && held.status() == HeldStatus::Waiting {
                    (buttons(viewer, held))
                } @else {
                    (verdict(held))
                    @if may_decide { (withdrawal(viewer, held)) }
                }
            }
        }
    }
}

fn arguments(held: &HeldCall) -> Markup {
    match held.arguments().and_then(Value::as_object) {
        None => html! { p.quiet { "Its arguments have been erased." } },
        Some(all) if all.is_empty() => html! { p.quiet { "It has no arguments." } },
        Some(all) => html! {
            dl.arguments aria-label="Arguments" {
                @for (parameter, value) in all {
                    div { dt { code { (shown(parameter)) } small { (kind(value)) } } dd { (written(value)) } }
                }
            }
        },
    }
}

fn defaults(held: &HeldCall) -> Markup {
    html! {
        @if held.defaults().next().is_some() {
            dl.arguments aria-label="Defaults" {
                @for (parameter, value) in held.defaults() {
                    div { dt { code { (shown(parameter)) } small { (kind(value)) ", by default" } } dd { (written(value)) } }
                }
            }
        }
    }
}

fn preview(held: &HeldCall) -> Markup {
    html! {
        @match held.preview() {
            Some(Preview::Shown { tool, arguments, text, is_cut }) => section.preview aria-label="Preview" {
                p.quiet {
                    "What " code { (shown(tool)) } " gave when this was asked"
                    @if !arguments.is_empty() { ", for " }
                    @for (name, value) in arguments { code { (shown(name)) "=" (json_line(&value.to_string())) } " " }
                    br; "Others may have written it."
                }
                (result(text))
                @if *is_cut { p.quiet { "Only its first 16 KiB are here." } }
            },
            Some(Preview::Missing(why)) => p.notice.held { "There is no preview: " (shown(why)) },
            _ => {},
        }
    }
}

/// An object is shown as arguments are.
fn result(text: &str) -> Markup {
    let members = match text.parse() {
        Ok(Value::Object(members)) if !members.is_empty() => Vec::from_iter(members),
        Ok(list @ Value::Array(_)) => vec![("result".to_owned(), list)],
        _ => vec![("result".to_owned(), text.into())],
    };
    html! {
        dl.arguments tabindex="0" {
            @for (name, value) in &members { div { dt { code { (shown(name)) } } dd { (written(value)) } } }
        }
    }
}

/// So that the text `1` does not pass for the number.
fn kind(value: &Value) -> String {
    match value {
        Value::String(text) if text.is_empty() => "empty text".to_owned(),
        Value::String(_) => "text".to_owned(),
        Value::Array(items) => format!("list of {}", items.len()),
        Value::Object(_) => "object".to_owned(),
        Value::Number(_) => "number".to_owned(),
        Value::Bool(_) => "boolean".to_owned(),
        Value::Null => "null".to_owned(),
    }
}

fn written(value: &Value) -> Markup {
    if let Value::String(text) = value {
        return html! { span.text { (lines(text)) } };
    }
    let mut json = format!("{value:#}");
    if json.len() > MAX_INDENTED_BYTES {
        json = value.to_string();
    }
    html! { @for line in json.lines() { (json_line(line)) "\n" } }
}

/// Two forms, so that Enter in the reason declines.
fn buttons(viewer: &Viewer<'_>, held: &HeldCall) -> Markup {
    let action = viewer.link(&page(held));
    let is_own = held.is_confirmation()
        || (viewer.person.issuer(), viewer.person.subject()) == (held.issuer(), held.subject());
    html! {
        div.buttons {
            form.decline method="post" action=(action) {
                input type="hidden" name="decision" value="decline";
                input name="reason"  autocomplete="off"
                    aria-label="Reason for declining" placeholder="Reason, which the model is told";
                button { "Decline" }
            }
            form method="post" action=(action) {
                input type="hidden" name="decision" value="approve";
                button.primary { @if is_own { "Confirm" } @else { "Approve" } }
            }
        }
    }
}

fn withdrawal(viewer: &Viewer<'_>, held: &HeldCall) -> Markup {
    html! {
        form.withdraw method="post" action=(viewer.link(&page(held))) {
            input type="hidden" name="decision" value="decline";
            button { "Withdraw the approval" }
        }
    }
}

fn verdict(held: &HeldCall) -> Markup {
    let by = html! {
        strong { (shown(held.decided_by().unwrap_or_default())) }
        @if let Some(time) = held.decided_at() { " at " (moment(time)) }
    };
    let (tone, words) = match (held.status(), held.decided_by()) {
        (HeldStatus::Waiting, _) => {
            ("held", html! { "Waiting for somebody else. Send them the address of this page." })
        }
        (HeldStatus::Approved, _) => {
            ("good", html! { "Approved by " (by) ". It runs once, when the caller repeats it." })
        }
        (HeldStatus::Used, _) => ("good", html! { "Approved by " (by) ", and used." }),
        (HeldStatus::Declined, _) => (
            "bad",
            html! { "Declined by " (by) @if let Some(reason) = held.reason() { ": " q { (shown(reason)) } } @else { "." } },
        ),
        (HeldStatus::Void, _) => (
            "plain",
            html! { "It is void: its caller was suspended, its approver may no longer decide, or the decision could not be proved. Nothing ran." },
        ),
        (_, Some(_)) if held.needs().all(|need| need.met_by().is_some()) => {
            ("plain", html! { "Approved by " (by) ", and not used in time. Nothing ran under it." })
        }
        (_, Some(_)) => ("plain", html! { "Expired before everybody had decided. Nothing ran." }),
        (_, None) => ("plain", html! { "Expired before anybody decided. Nothing ran." }),
    };
    html! { p.verdict.(tone) role="status" { span { (words) } } }
}
