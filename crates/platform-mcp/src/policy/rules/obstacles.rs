//! What a caller's past means for a call, in words.

use std::time::{Duration, SystemTime};

use platform_hosting::{
    Principal,
    memory::{Charge, Mark, Obstacle, Quantity},
};
use platform_permissions::{Flow, Per};

use super::Refusal;
use crate::policy::{locked::duration_in_words, reason::Reason};

fn time(time: SystemTime) -> humantime::Rfc3339Timestamp {
    humantime::format_rfc3339_seconds(time)
}

/// Rounded up, so that it is true.
fn time_from(start: SystemTime) -> humantime::Rfc3339Timestamp {
    time(start + Duration::from_millis(999))
}

/// Such as "the flow rule `x`: sam read `issue` (untrusted) at …". It holds no argument.
pub(crate) fn reason(obstacle: &Obstacle, caller: &Principal) -> String {
    match obstacle {
        Obstacle::Flow { flow, marks } => format!(
            "the flow rule `{}`: {} read {}, and this call writes to {}",
            flow.name(),
            caller.subject().escape_debug(),
            reads(flow, marks),
            flow.to()
        ),
        Obstacle::Budget { charge, left, .. } => format!(
            "the budget `{}`: {}, and this call needs more",
            charge.budget.name(),
            what_is_left(charge, *left)
        ),
    }
}

fn reads(flow: &Flow, marks: &[Mark]) -> String {
    let each = flow.from().iter().zip(marks).map(|(label, mark)| {
        format!("`{}` ({label}) at {}", mark.tool().escape_debug(), time(mark.at()))
    });
    Vec::from_iter(each).join(" and ")
}

fn what_is_left(Charge { budget, limit, .. }: &Charge, left: Quantity) -> String {
    let unit = budget.summed().map_or("calls".to_owned(), |parameter| format!("of `{parameter}`"));
    let whose = match budget.shared_by() {
        Per::Caller => "each caller",
        Per::Tenant => "each tenant",
        _ => "all callers together",
    };
    format!(
        "it allows {whose} {limit} {unit} in {}, of which {left} is left",
        duration_in_words(budget.window())
    )
}

fn remedy(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Flow { flow, marks } => {
            let end = marks.iter().map(|mark| mark.end(flow.window())).min();
            format!(
                "With no further such read, that ends at {}. Before then, another person who holds `console.clear` can clear it in the console, or an operator with `callers clear`. No tool can.",
                time_from(end.unwrap_or(SystemTime::UNIX_EPOCH))
            )
        }
        Obstacle::Budget { fits_at: Some(at), .. } => {
            format!("There is enough again at {}.", time_from(*at))
        }
        Obstacle::Budget { fits_at: None, .. } => {
            "That is above the limit, so waiting will not help.".to_owned()
        }
    }
}

pub(crate) fn code_of(obstacle: &Obstacle) -> &'static str {
    match obstacle {
        Obstacle::Flow { .. } => "flow",
        Obstacle::Budget { .. } => "budget",
    }
}

/// For an obstacle that nobody can let a call past.
pub(super) fn refusal(obstacle: &Obstacle, caller: &Principal) -> Refusal {
    let rule = match obstacle {
        Obstacle::Flow { flow, .. } => {
            format!("the flow rule `{}` at {}", flow.name(), flow.location())
        }
        Obstacle::Budget { charge: Charge { budget, .. }, .. } => {
            format!("the budget `{}` at {}", budget.name(), budget.location())
        }
    };
    Refusal {
        for_model: format!(
            "Denied by {}. The tool did not run. {} Tell your user.",
            reason(obstacle, caller),
            remedy(obstacle)
        ),
        for_operator: format!("stopped by {rule}"),
        reason: Reason::naming(code_of(obstacle), obstacle.rule()),
        lacking: None,
    }
}
