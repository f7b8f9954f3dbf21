//! Warns of a list of tools that would take up much of a model's context.

use std::collections::{BTreeSet, HashMap};

use platform_hosting::{
    Finding, Prepare, Principal,
    diagnostics::{Diagnostic, Location},
};

use crate::{Review, ToolView, catalogue::is_in, policy::one_of};

const MAX_BYTES: usize = 100_000;

/// Once there are views, it is those that clients are meant to use, and the whole list is not judged.
/// `at` is the section.
pub(crate) async fn check(review: &Review, at: &Location, prepare: &mut Prepare<'_>) {
    let listed = Vec::from_iter(
        review.views.iter().filter(|view| !view.is_searched()).map(|view| Some(&**view)),
    );
    for view in if review.views.is_empty() { vec![None] } else { listed } {
        let Some((caller, bytes)) =
            longest(review, view).await.filter(|(_, bytes)| *bytes > MAX_BYTES)
        else {
            continue;
        };
        let kilobytes = bytes / 1000;
        let long = match view {
            None => Diagnostic::new(format!("{caller} is sent {kilobytes} KB of tools, which a model reads before every answer"))
                .at(at.child("exposed").key())
                .help("offer clients views of it: `[mcp.views.NAME]` with a few `tools`, or with `search = true`"),
            Some(view) => Diagnostic::new(format!("in the view `{}`, {caller} is sent {kilobytes} KB of tools", view.name))
                .at(at.child("views").child(&view.name).key())
                .help("split it into smaller views, or give it `search = true`"),
        };
        prepare.report(Finding::warning("long_list", long));
    }
}

/// The known caller, or the typical one of a grant, whose permissions cover the most bytes.
async fn longest(review: &Review, view: Option<&ToolView>) -> Option<(Principal, usize)> {
    let mut by_permission = HashMap::<_, usize>::new();
    for tool in review.catalogue().0.tools.iter().filter(|tool| is_in(view, &tool.entry.definition))
    {
        *by_permission.entry(tool.entry.definition.permission()).or_default() += tool.bytes.len();
    }
    // Rules may add to a schema, but seldom as much as there is.
    if 2 * by_permission.values().sum::<usize>() <= MAX_BYTES {
        return None;
    }
    let grants = Vec::from_iter(review.rules().grants());
    let typical = BTreeSet::from_iter(grants.iter().map(|grant| grant.callers()));
    let callers = typical
        .into_iter()
        .map(|callers| one_of(callers, "somebody"))
        .chain(review.known_callers());
    let sized = callers.map(|caller| {
        let held = grants
            .iter()
            .filter(|grant| grant.callers().covers(&caller))
            .flat_map(|grant| grant.permissions());
        let bytes = BTreeSet::from_iter(held)
            .into_iter()
            .filter_map(|permission| by_permission.get(permission))
            .sum::<usize>();
        (caller, bytes)
    });
    let (caller, estimate) = sized.max_by_key(|(_, bytes)| *bytes)?;
    // A provider may need the network, and is not asked at startup.
    if review.gate.has_providers {
        return Some((caller, estimate));
    }
    let bytes = review
        .gate
        .tools_of(&review.with_attributes(caller.clone()), view)
        .await
        .ok()?
        .listed_bytes();
    Some((caller, bytes))
}
