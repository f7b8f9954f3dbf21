//! The page on which people decide held calls.

mod card;

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::web::Body;
use platform_mcp::{ApprovalError, HeldCall, HeldStatus};
use serde_json::json;

use crate::{
    context::Viewer,
    layout,
    response::{self, Answer, Problem},
    tab::Tab,
    visit::{Fields, page_with},
};
use card::card;

const PAGE: usize = 25;

impl From<ApprovalError> for Problem {
    fn from(error: ApprovalError) -> Self {
        match error {
            ApprovalError::NotFound => Self::new(
                StatusCode::NOT_FOUND,
                "This request is not here for you",
                "Either somebody else must decide it, or it ended more than a day ago. Check whom you are signed in as.",
            ),
            ApprovalError::OwnCall => Self::new(
                StatusCode::FORBIDDEN,
                "This is your own call",
                "Somebody else must decide it. Send them the link to the request.",
            ),
            ApprovalError::ReasonTooLong => Self::new(
                StatusCode::BAD_REQUEST,
                "The call was not declined",
                format!("Shorten what you wrote, since {error}."),
            ),
            _ => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "Held calls cannot be reached",
                "Try again in a moment. If you were deciding one, open it again to see whether that counted.",
            ),
        }
    }
}

struct Page {
    calls: Vec<HeldCall>,
    /// A link to those that follow.
    more: Option<String>,
}

async fn page_of(viewer: &Viewer<'_>) -> Result<Page, Problem> {
    let after = viewer.visit.query.get("after");
    let page = viewer.console.approvals.waiting_for(&viewer.person, after, PAGE).await?;
    let more = page.next.map(|next| viewer.link(&page_with("approvals", "after", &next)));
    Ok(Page { calls: page.calls, more })
}

pub(crate) async fn list(viewer: &Viewer<'_>) -> Answer {
    if !viewer.tabs.contains(&Tab::Approvals) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "There is nothing for you to decide",
            "Calls wait here when a grant or a rule has `approved_by` with a permission that you hold, or has you `confirm` your own. An operator sets that up in the configuration.",
        ));
    }
    let Page { calls, more } = page_of(viewer).await?;
    let is_later_page = viewer.visit.query.get("after").is_some();
    if is_later_page && calls.is_empty() && more.is_none() {
        return response::redirect(&viewer.link("approvals"));
    }
    let source = viewer.link(&viewer.visit.query.after("waiting"));
    let content = html! {
        (layout::heading(html! { "Approvals" }, "Calls that wait for your decision, oldest first. A model wrote their arguments, so read them all."))
        div #requests data-source=(source) {
            @for held in &calls { (card(viewer, held, true)) }
        }
        div #none hidden[!calls.is_empty() || more.is_some()] {
            (layout::empty("Nothing is waiting", "Keep this page open. A new request appears here within a few seconds."))
        }
        p.pages {
            @if is_later_page { a.button href=(viewer.link("approvals")) { "Back to the oldest" } }
            a.button #more href=(more.as_deref().unwrap_or_default()) hidden[more.is_none()] { "More are waiting" }
        }
        (live_regions())
    };
    Ok(viewer.show(Tab::Approvals, "Approvals", content))
}

/// Where `console.js` says things. A screen reader heeds them only if they are there from the start.
fn live_regions() -> Markup {
    html! {
        p.toast #trouble role="status" {}
        p.toast #undecided role="alert" {}
        p.unseen #news role="status" {}
    }
}

/// What `console.js` asks for, to keep the list fresh.
pub(crate) async fn waiting(viewer: &Viewer<'_>) -> Answer {
    let Page { calls, more } = page_of(viewer).await?;
    let each =
        calls.iter().map(|held| json!({ "id": held.id(), "page": viewer.link(&card::page(held)) }));
    let body = json!({ "waiting": Vec::from_iter(each), "more": more });
    Ok(response::of_type("application/json", body.to_string()))
}

pub(crate) async fn one(viewer: &Viewer<'_>, id: &str) -> Answer {
    let approvals = &viewer.console.approvals;
    let held = approvals.get(&viewer.person, id).await?;
    let may_decide = approvals.may_decide(&viewer.person, &held).await?;
    Ok(viewer.show(Tab::Approvals, "Request", alone(viewer, &held, may_decide, None)))
}

fn alone(viewer: &Viewer<'_>, held: &HeldCall, may_decide: bool, notice: Option<Markup>) -> Markup {
    html! {
        @if viewer.tabs.contains(&Tab::Approvals) { (layout::back(viewer, "approvals", "All approvals")) }
        h1 { "Request for approval" }
        @if let Some(notice) = notice { (notice) }
        (card(viewer, held, may_decide))
        @if viewer.tabs.contains(&Tab::Callers) {
            @let caller = Fields::default().with("issuer", held.issuer()).with("subject", held.subject());
            @let caller = held.tenant().map_or(caller.clone(), |tenant| caller.with("tenant", tenant));
            p { a href=(viewer.link(&caller.after("callers"))) { "What is remembered of its caller" } }
        }
        @if viewer.tabs.contains(&Tab::Trail) {
            p { a href=(viewer.link(&page_with("trail", "correlation", held.id()))) { "Its records in the trail" } }
        }
        (live_regions())
    }
}

/// For a decision that has come when its request no longer waited for it.
fn too_late(viewer: &Viewer<'_>, held: &HeldCall, is_approval: bool) -> Markup {
    let own = viewer.person.to_string();
    let stands = match held.status() {
        HeldStatus::Declined => !is_approval && held.decided_by() == Some(&own),
        HeldStatus::Waiting | HeldStatus::Approved | HeldStatus::Used => {
            is_approval && held.needs().any(|need| need.met_by() == Some(&own))
        }
        _ => false,
    };
    html! {
        @if stands {
            p.notice role="status" { "You had decided this already, and that has counted." }
        } @else {
            p.notice.bad role="alert" { "Your decision changed nothing, because this request was no longer waiting." }
        }
    }
}

pub(crate) async fn decide(viewer: &Viewer<'_>, id: &str, form: Body) -> Answer {
    let fields = Fields::of_form(form).await?;
    let approvals = &viewer.console.approvals;
    let decided = match fields.get("decision") {
        Some("approve") => approvals.approve(&viewer.person, id).await,
        Some("decline") => approvals.decline(&viewer.person, id, fields.get("reason")).await,
        _ => {
            let remedy = "Go back, and choose Approve or Decline.";
            return Err(Problem::new(StatusCode::BAD_REQUEST, "Nothing was decided", remedy));
        }
    };
    match decided {
        Ok(held) => response::redirect(&viewer.link(&card::page(&held))),
        Err(ApprovalError::NotWaiting(held)) => {
            let notice = too_late(viewer, &held, fields.get("decision") == Some("approve"));
            let mut response =
                viewer.show(Tab::Approvals, "Request", alone(viewer, &held, false, Some(notice)));
            *response.status_mut() = StatusCode::CONFLICT;
            Ok(response)
        }
        Err(error) => Err(error.into()),
    }
}
