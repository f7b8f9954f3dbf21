//! Who is suspended, and the buttons that change it.

use http::StatusCode;
use maud::{Markup, html};
use platform_hosting::{Principal, Tenancy, suspension::Suspension, web::Body};
use platform_mcp::SuspendError;

use super::view::Access;
use crate::{
    context::Viewer,
    layout,
    response::{self, Answer, Problem},
    text::{moment, name, prose, shown},
    visit::Fields,
};

impl From<SuspendError> for Problem {
    fn from(error: SuspendError) -> Self {
        let (status, title) = match error {
            SuspendError::Unavailable => {
                (StatusCode::SERVICE_UNAVAILABLE, "That may not have counted")
            }
            SuspendError::NotAllowed | SuspendError::SuspendedEverywhere => {
                (StatusCode::FORBIDDEN, "Nothing was changed")
            }
            _ => (StatusCode::CONFLICT, "Nothing was changed"),
        };
        Self::new(status, title, format!("The server says: {error}."))
    }
}

impl Access<'_> {
    /// Those that lie within the viewer's tenancy. One for all tenants may be of somebody who is not their business.
    pub(super) fn suspended(&self) -> Vec<&Suspension> {
        let mut all = self.suspensions.in_force();
        all.retain(|one| self.is_within_reach(one));
        all
    }

    fn is_within_reach(&self, suspension: &Suspension) -> bool {
        !self.is_confined || *suspension.tenancy() == self.viewer.tenancy
    }
}

fn page_of(issuer: &str, subject: &str) -> String {
    Fields::default().with("issuer", issuer).with("subject", subject).after("access")
}

fn since(access: &Access<'_>, suspension: &Suspension) -> Markup {
    html! {
        @match suspension.tenancy() {
            Tenancy::Of(tenant) => { "in " span.tag title="Tenant" { (shown(tenant)) } " " },
            Tenancy::Without if access.viewer.console.callers.may_have_tenants() => "only where they have no tenant, ",
            _ => {},
        }
        "by " (shown(suspension.by())) " at " (moment(suspension.since()))
        @if let Some(reason) = suspension.reason() { ": " q { (shown(reason)) } }
    }
}

pub(super) fn all(access: &Access<'_>) -> Markup {
    let all = access.suspended();
    if all.is_empty() {
        return layout::empty(
            "Nobody is suspended",
            "To cut somebody off, look them up under Callers. That takes the permission `console.suspend`.",
        );
    }
    let (rows, pages) = access.paged(&all);
    html! {
        div.card { table {
            thead { tr { th { "Caller" } th { "Suspended" } } }
            tbody { @for one in rows { tr {
                td { a.who href=(access.viewer.link(&page_of(one.issuer(), one.subject()))) { (name(one.issuer(), one.subject())) } }
                td { (since(access, one)) }
            } } }
        } }
        (pages)
    }
}

/// Whether a caller within the viewer's tenancy has some name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    Yes,
    Perhaps,
    Nobody,
}

/// Whether the callers of this name are suspended, with the button that the viewer may press.
pub(super) async fn standing(
    access: &Access<'_>,
    issuer: &str,
    subject: &str,
    known: Known,
) -> Result<Markup, Problem> {
    let viewer = access.viewer;
    let mut theirs = access.suspensions.in_force();
    theirs.retain(|one| {
        (one.issuer(), one.subject()) == (issuer, subject)
            && (access.is_within_reach(one)
                || *one.tenancy() == Tenancy::All && known == Known::Yes)
    });
    let is_oneself = (viewer.person.issuer(), viewer.person.subject()) == (issuer, subject);
    let may_act =
        !is_oneself && viewer.console.approvals.suspending().is_open_to(&viewer.person).await?;
    let is_beyond =
        viewer.tenancy != Tenancy::All && theirs.iter().any(|one| *one.tenancy() == Tenancy::All);
    let is_covered = is_beyond || theirs.iter().any(|one| *one.tenancy() == viewer.tenancy);
    let form = |action: &str, content: Markup| {
        html! {
            form.card.suspension method="post" action=(viewer.link("access")) {
                input type="hidden" name="do" value=(action);
                input type="hidden" name="issuer" value=(issuer);
                input type="hidden" name="subject" value=(subject);
                (content)
            }
        }
    };
    Ok(html! {
        @for one in &theirs {
            p.notice.bad role="status" {
                strong { "Suspended" } " " @if access.is_within_reach(one) { (since(access, one)) } @else { "in every tenant" }
                ". Each of their calls "
                @if *one.tenancy() != Tenancy::All && viewer.console.callers.may_have_tenants() { "there " }
                "is refused, whatever stands below."
            }
        }
        @if may_act && is_beyond {
            p.quiet { (prose("To resume them takes `console.all_tenants`, or `callers resume`.")) }
        } @else if may_act && !theirs.is_empty() {
            (form("resume", html! { button.primary { "Resume " (name(issuer, subject)) } }))
        }
        @if may_act && !is_covered && known != Known::Nobody {
            details.suspension {
                summary { "Cut this caller off" }
                (form("suspend", html! {
                    p { "Within five seconds every replica refuses them. Their sign-ins, their held calls and the unused approvals that they gave are ended." }
                    label { "Reason, which they are not told" input name="reason" autocomplete="off"; }
                    button { "Suspend " (name(issuer, subject)) }
                }))
            }
        }
    })
}

pub(crate) async fn suspend_or_resume(viewer: &Viewer<'_>, form: Body) -> Answer {
    let fields = Fields::of_form(form).await?;
    let (issuer, subject) =
        fields.get("issuer").zip(fields.get("subject")).ok_or_else(Problem::no_page)?;
    let (suspending, name) =
        (viewer.console.approvals.suspending(), Principal::new(issuer, subject));
    let done = match fields.get("do") {
        Some("suspend") => {
            suspending.suspend(&viewer.person, &name, &viewer.tenancy, fields.get("reason")).await
        }
        Some("resume") => suspending.resume(&viewer.person, &name, &viewer.tenancy).await,
        _ => return Err(Problem::no_page()),
    };
    match done {
        // After a double click they are as was asked.
        Ok(()) | Err(SuspendError::NotSuspended) => {
            response::redirect(&viewer.link(&page_of(issuer, subject)))
        }
        Err(error) => Err(error.into()),
    }
}
