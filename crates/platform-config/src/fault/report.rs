//! Keeps a report readable when one mistake causes thousands of findings.

use std::collections::BTreeMap;

use super::Finding;
use crate::diagnostics::printable;

/// More pieces of advice of one kind than this become one.
const ADVICE_KEPT_APART: usize = 3;

/// A kind with more findings than this is folded.
const FOLDED_ABOVE: usize = 20;
/// How many findings of a folded kind are shown in full.
const SHOWN: usize = 5;
/// How many of the rest are named.
const NAMED: usize = 10;

/// Findings for a person to read, each followed by an empty line. Many of one kind are folded.
pub fn report_of(findings: &[Finding]) -> String {
    let mut kinds: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        kinds.entry(finding.code()).or_default().push(finding);
    }
    kinds.retain(|_, kind| kind.len() > FOLDED_ABOVE);

    let mut report = String::new();
    for finding in findings {
        let is_shown = kinds
            .get(finding.code())
            .is_none_or(|kind| kind[..SHOWN].iter().any(|shown| std::ptr::eq(*shown, finding)));
        if is_shown {
            report += &format!("{finding}\n\n");
        }
    }
    for (code, kind) in kinds {
        let more = more_of_the_kind(kind[SHOWN..].iter().map(|finding| finding.tool()));
        report += &format!("[{code}]: {more}\n  = help: `check --format json` lists every one\n\n");
    }
    report
}

/// In order of file and line, and with many of one kind folded into the first of them.
pub(crate) fn folded_advice(mut all: Vec<Finding>) -> Vec<Finding> {
    all.sort_by_cached_key(|advice| advice.diagnostic.order());
    let mut kinds: BTreeMap<&str, Vec<Finding>> = BTreeMap::new();
    for advice in all {
        kinds.entry(advice.code()).or_default().push(advice);
    }
    let mut kept = Vec::new();
    for mut kind in kinds.into_values() {
        if kind.len() > ADVICE_KEPT_APART {
            let rest = kind.split_off(1);
            let note = more_of_the_kind(rest.iter().map(Finding::tool));
            kind[0].diagnostic = kind[0].diagnostic.clone().note(note);
        }
        kept.extend(kind);
    }
    kept.sort_by_cached_key(|advice| advice.diagnostic.order());
    kept
}

/// Such as "12 more of this kind: `a`, `b`, …", given what each finding concerns.
fn more_of_the_kind<'a>(subjects: impl ExactSizeIterator<Item = Option<&'a str>>) -> String {
    let count = subjects.len();
    let named = subjects.flatten().take(NAMED);
    let mut names = Vec::from_iter(named.map(|name| format!("`{}`", printable(name))));
    if names.is_empty() {
        return format!("{count} more of this kind");
    }
    if names.len() < count {
        names.push("…".to_owned());
    }
    format!("{count} more of this kind: {}", names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::Diagnostic;

    #[test]
    fn many_of_one_kind_become_one_and_a_few_stay_apart() {
        let advice = |code, number: usize| {
            Finding::advice(code, Diagnostic::new(format!("{code} {number:03}")))
                .with_tool(&format!("t{number}"))
        };
        let few = (0..ADVICE_KEPT_APART).map(|number| advice("few", number));
        let many = (0..500).map(|number| advice("many", number));
        let folded = folded_advice(many.chain(few).collect());
        assert_eq!(Vec::from_iter(folded.iter().map(Finding::code)), ["few", "few", "few", "many"]);
        let text = folded[3].to_string();
        assert!(text.starts_with("advice[many]: many 000"), "{text}");
        assert!(text.contains("499 more of this kind: `t1`, `t2`"), "{text}");
    }
}
