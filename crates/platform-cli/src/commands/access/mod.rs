mod index;
mod remembering;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use platform_hosting::permissions::{Approval, Callers, Grant, Never, Permission};
use platform_mcp::{Proof, Review, conditions_in_words};
use serde_json::{Value, json};

use crate::{
    Cli,
    output::{Format, Outcome, counted, for_terminal, print},
};

use index::Index;
use words::{callers_as_json, named};

/// The callers whom some grants name alike.
struct Holders<'a> {
    callers: &'a Callers,
    /// Each with its number.
    grants: Vec<(usize, &'a Grant)>,
    /// Of the list that one of them gets, with the grants that include them.
    listed_tools: usize,
    listed_bytes: usize,
}

pub(crate) async fn run(cli: Cli, format: Format) -> Outcome {
    let (review, _) = super::reviewed(cli).await?;
    let mut by_callers: BTreeMap<&Callers, Vec<(usize, &Grant)>> = BTreeMap::new();
    for (number, grant) in (1..).zip(review.rules().grants()) {
        by_callers.entry(grant.callers()).or_default().push((number, grant));
    }
    let mut all = Vec::new();
    for (callers, grants) in by_callers {
        let size = review.list_size(&review.stand_in(callers)).await;
        let (listed_tools, listed_bytes) = size.map_err(|error| error.to_string())?;
        all.push(Holders { callers, grants, listed_tools, listed_bytes });
    }
    let index = Index::of(&review);
    match format {
        Format::Json => print(format_args!("{:#}", as_json(&review, &index, &all))),
        Format::Text => print(for_terminal(as_text(&review, &index, &all).trim_end())),
    }
}

fn status(review: &Review, never: &Never) -> &'static str {
    match review.proof_of(never.name()) {
        Some(Proof::Proved) => "proved",
        Some(Proof::NotNeeded) => "overrides_grants",
        _ => "unproved",
    }
}

fn gives(index: &Index<'_>, grant: &Grant) -> String {
    match (index.tools_of(grant.permissions()), index.approved_by(grant)) {
        (called, approved) if approved.is_empty() => named(called),
        (called, approved) if called.is_empty() => format!("approves {}", named(approved)),
        (called, approved) => format!("{}; approves {}", named(called), named(approved)),
    }
}

fn as_text(review: &Review, index: &Index<'_>, all: &[Holders<'_>]) -> String {
    let mut text = String::new();
    for Holders { callers, grants, listed_tools, listed_bytes } in all {
        text += &format!(
            "{callers}: a list of {}, {listed_bytes} bytes\n",
            counted(*listed_tools, "tool")
        );
        for (number, grant) in grants {
            text += &format!("  grant {number}: {}\n", gives(index, grant));
            text += &format!("    with {}\n", conditions_in_words(grant.conditions()));
            if let Some(approval) = grant.approval() {
                text += &format!("    if {approval}\n");
            }
        }
        text.push('\n');
    }
    if all.is_empty() {
        text += "There is no grant. Add a `[[permissions.grants]]` entry.\n\n";
    }
    for never in review.rules().never() {
        text += &format!(
            "never `{}`: {}\n  {}\n    with {}\n",
            never.name(),
            status(review, never),
            named(index.tools_under(never)),
            conditions_in_words(never.conditions())
        );
        if never.yields_to_approval() {
            text += "    unless approved\n";
        }
        for callers in never.exceptions() {
            text += &format!("    except {callers}\n");
        }
        text.push('\n');
    }
    text + &remembering::as_text(review)
}

fn as_json(review: &Review, index: &Index<'_>, all: &[Holders<'_>]) -> Value {
    let callers = all.iter().map(|holders| {
        let grants = holders.grants.iter().map(|(number, grant)| {
            let permissions = BTreeSet::from_iter(grant.permissions().map(Permission::as_str));
            let mut entry = json!({ "number": number, "permissions": permissions, "tools": index.tools_of(grant.permissions()), "where": grant.conditions() });
            match (grant.approval().map(Approval::permission), index.approved_by(grant)) {
                (Some(Some(permission)), _) => entry["approved_by"] = permission.as_str().into(),
                (Some(None), _) => entry["confirm"] = true.into(),
                (None, approved) if approved.is_empty() => {}
                (None, approved) => entry["approves"] = approved.into(),
            }
            entry
        });
        let mut entry = callers_as_json(holders.callers);
        entry.insert("grants".into(), grants.collect());
        entry.insert("list".into(), json!({ "tools": holders.listed_tools, "bytes": holders.listed_bytes }));
        entry
    });
    let never = review.rules().never().map(|never| {
        let except = Vec::from_iter(never.exceptions().map(callers_as_json));
        let mut entry = json!({ "name": never.name(), "status": status(review, never), "tools": index.tools_under(never), "where": never.conditions(), "except": except });
        if never.yields_to_approval() {
            entry["unless_approved"] = true.into();
        }
        entry
    });
    let mut report = json!({ "callers": Vec::from_iter(callers), "never": Vec::from_iter(never) });
    remembering::add_to(&mut report, review);
    report
}
