//! Outcomes over time, as stacked bars.

use std::{
    ops::Range,
    time::{Duration, SystemTime},
};

use maud::{Markup, html};
use platform_hosting::{AuditOutcome, AuditTally};

use crate::text::clock;

const BARS: u64 = 48;
const HEIGHT: f64 = 100.0;
/// How many seconds one bar may stand for, before that is counted in days.
const WIDTHS: [u64; 11] = [1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600];
const DAY: u64 = 24 * 3600;

/// Outcomes that have one colour.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Succeeded,
    Approval,
    Refused,
    Failed,
}

impl Family {
    const ALL: [Self; 4] = [Self::Succeeded, Self::Approval, Self::Refused, Self::Failed];

    /// `None` for an intent, which its outcome would count again.
    pub(super) fn of(outcome: &AuditOutcome) -> Option<Self> {
        Some(match outcome.as_str() {
            "started" => return None,
            "succeeded" => Self::Succeeded,
            "approval_required" | "input_required" | "account_required" | "approved" => {
                Self::Approval
            }
            "denied" | "declined" | "unknown_tool" | "invalid_arguments" | "rate_limited" => {
                Self::Refused
            }
            _ => Self::Failed,
        })
    }

    pub(super) fn tone(self) -> &'static str {
        match self {
            Self::Succeeded => "good",
            Self::Approval => "held",
            Self::Refused => "bad",
            Self::Failed => "failed",
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Approval => "held or approved",
            Self::Refused => "refused",
            Self::Failed => "failed",
        }
    }
}

struct Bars {
    /// When the first begins, and how long each is, in seconds.
    start: u64,
    width: u64,
    /// In the order of [`Family::ALL`].
    counts: Vec<[u64; 4]>,
}

fn second(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// How long each bar of this span is.
pub(super) fn width_for(span: &Range<SystemTime>) -> Duration {
    let least = second(span.end).saturating_sub(second(span.start)) / (BARS - 1) + 1;
    Duration::from_secs(
        WIDTHS.into_iter().find(|width| *width >= least).unwrap_or(least.div_ceil(DAY) * DAY),
    )
}

impl Bars {
    /// There is none for a time outside `span`.
    fn of(tallies: &[AuditTally], span: &Range<SystemTime>) -> Self {
        let width = width_for(span).as_secs();
        let first = second(span.start) / width;
        let count = (second(span.end) / width).saturating_sub(first) + 1;
        let mut counts = vec![[0; 4]; count as usize];
        for tally in tallies {
            let place = (second(tally.time) / width).saturating_sub(first).min(count - 1);
            if let Some(family) = Family::of(&tally.outcome) {
                counts[place as usize][family as usize] += tally.count;
            }
        }
        Self { start: first * width, width, counts }
    }

    fn time_of(&self, bar: u64) -> String {
        clock(SystemTime::UNIX_EPOCH + Duration::from_secs(self.start + bar * self.width))
    }
}

fn in_words(counts: &[u64; 4]) -> String {
    let each = Family::ALL.iter().zip(counts).filter(|(_, count)| **count > 0);
    Vec::from_iter(each.map(|(family, count)| format!("{count} {}", family.label()))).join(", ")
}

/// `tallies` are of all of `span`, by [`width_for`] that.
pub(super) fn chart(tallies: &[AuditTally], span: &Range<SystemTime>) -> Markup {
    let bars = Bars::of(tallies, span);
    let totals = Family::ALL
        .map(|family| bars.counts.iter().map(|counts| counts[family as usize]).sum::<u64>());
    let peak = bars.counts.iter().map(|counts| counts.iter().sum()).max().unwrap_or(0);
    if peak == 0 {
        return html! {};
    }
    html! {
        figure.card.chart {
            figcaption {
                ul.legend {
                    @for (family, total) in Family::ALL.iter().zip(totals) {
                        li.(family.tone()) { strong { (total) } span { (family.label()) } }
                    }
                }
                span.quiet {
                    "All since " (clock(span.start)) ". "
                    "Each bar is " (humantime::format_duration(Duration::from_secs(bars.width))) ", and the highest has " (peak) "."
                }
            }
            svg viewBox={ "0 0 " (bars.counts.len() * 10) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label={ "Outcomes over time: " (in_words(&totals)) } {
                @for (index, counts) in (0..).zip(&bars.counts) { (bar(index, counts, peak, &bars.time_of(index))) }
            }
            div.axis { span { (clock(span.start)) } span { (clock(span.end)) } }
        }
    }
}

fn bar(index: u64, counts: &[u64; 4], peak: u64, time: &str) -> Markup {
    let mut top = HEIGHT;
    let mut parts = Vec::new();
    for (family, count) in Family::ALL.iter().zip(counts).filter(|(_, count)| **count > 0) {
        // One refusal among thousands must still be seen, so a little of the height is kept for that.
        let height = (HEIGHT - 6.0) * *count as f64 / peak as f64 + 1.5;
        top -= height;
        parts.push(html! {
            rect class=(family.tone()) x=(index * 10 + 1) width="8" y=(format!("{top:.1}")) height=(format!("{height:.1}")) {}
        });
    }
    html! { @if !parts.is_empty() { g { title { (time) ": " (in_words(counts)) } @for part in parts { (part) } } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_outcome_is_in_one_bar_whatever_the_span() {
        let spans = (0..400).chain((0..37).map(|power| 1 << power));
        for span in spans {
            for first in [0, 59, 1_790_000_007] {
                let times = [first, first + span / 2, first + span]
                    .map(|second| SystemTime::UNIX_EPOCH + Duration::from_secs(second));
                let tallies = times.map(|time| AuditTally::new(time, AuditOutcome::DENIED, 1));
                let bars = Bars::of(&tallies, &(times[0]..times[2]));
                assert!(
                    bars.counts.len() <= BARS as usize && bars.counts.last().unwrap()[2] > 0,
                    "{span}"
                );
                assert_eq!(bars.counts.iter().map(|counts| counts[2]).sum::<u64>(), 3, "{span}");
            }
        }
    }
}
