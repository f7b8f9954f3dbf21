//! From `[mcp.views]` to views of what is exposed.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use platform_hosting::{
    Finding, Prepare, Section,
    diagnostics::{Diagnostic, Location},
};

use crate::{
    McpOptions, ToolKind, ToolView,
    catalogue::{Built, search::Index},
    name::is_spelt_with,
    options::ViewOptions,
};

/// It becomes a segment of a URL.
pub(crate) fn is_view_name(name: &str) -> bool {
    is_spelt_with(name, b"_-", 64)
}

/// Sorted by name.
pub(crate) fn build(
    options: &Section<McpOptions>,
    built: &Built,
    prepare: &mut Prepare<'_>,
) -> Vec<Arc<ToolView>> {
    let index = OnceCell::new();
    let mut views = Vec::new();
    for (name, view) in &options.views {
        let at = options.location().child("views").child(name);
        if !is_view_name(name) {
            let misnamed = Diagnostic::new(format!("`{name}` cannot be the name of a view"));
            refuse(
                misnamed.at(at.key()).help("use up to 64 letters, digits, `_` and `-`"),
                prepare,
            );
            continue;
        }
        let lists_any = ToolKind::ALL.iter().any(|kind| view.listed(*kind).is_some());
        if !lists_any && !view.search && options.is_whole() {
            let empty = Diagnostic::new(format!("the view `{name}` lists nothing"))
                .at(at.clone().key())
                .help("give it `tools`, or write `search = true` for all that is exposed");
            refuse(empty, prepare);
        }
        views.push(Arc::new(ToolView {
            name: name.clone(),
            members: lists_any.then(|| members(name, view, &at, built, prepare)),
            index: view
                .search
                .then(|| index.get_or_init(|| Arc::new(Index::of(&built.catalogue))).clone()),
            instructions: view.instructions.as_deref().map(Arc::from),
        }));
    }
    views
}

fn members(
    name: &str,
    view: &ViewOptions,
    at: &Location,
    built: &Built,
    prepare: &mut Prepare<'_>,
) -> BTreeSet<String> {
    let mut members = BTreeSet::new();
    for &kind in ToolKind::ALL {
        let noun = kind.as_str();
        for (place, listed) in view.listed(kind).into_iter().flatten().enumerate() {
            let qualified = kind.qualify(listed);
            if built.catalogue.get(&qualified).is_some_and(|exposed| exposed.kind() == kind) {
                members.insert(qualified);
            } else if built.is_whole && !prepare.explains_missing_tool(&qualified) {
                let exposed = built.catalogue.all().filter(|one| one.kind() == kind);
                let unknown = Diagnostic::new(format!(
                    "the view `{name}` lists `{listed}`, and no such {noun} is exposed"
                ))
                .at(at.child(format!("{noun}s")).child(place))
                .suggest(listed, exposed.map(|one| one.name().as_str()))
                .help(format!(
                    "a view exposes nothing: list it under `[mcp] {}` too",
                    kind.exposed_by()
                ));
                refuse(unknown, prepare);
            }
        }
    }
    members
}

fn refuse(problem: Diagnostic, prepare: &mut Prepare<'_>) {
    prepare.report(Finding::fault("invalid_view", problem));
}
