//! Runs the producers and every startup check, and keeps only what is exposed.

mod accounts;
mod labels;
mod previews;
mod questions;
mod resources;
pub(crate) mod tool;
pub(crate) mod views;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use platform_hosting::{
    Finding, HostStartupError, Prepare, Section,
    diagnostics::{Diagnostic, Location},
};

use super::{Built, Needs, producers::Producers};
use crate::{
    McpOptions, ToolCatalogue, ToolKind, ToolProducerName, UnexposedTool, catalogue::Entry,
    options::Limits, tool::called,
};
pub(crate) use labels::check_label;
pub(crate) use tool::check_attribute;

/// Looking for a spelling reads every tool's name, so only the first unknown names get one.
const SUGGESTIONS: usize = 25;

/// Who has registered each name of each kind, and where.
type Registered = BTreeMap<(ToolKind, String), Vec<(ToolProducerName, Location)>>;

pub(crate) async fn build(
    producers: &mut Producers,
    configured: Option<&(Section<McpOptions>, Limits)>,
    prepare: &mut Prepare<'_>,
) -> Built {
    let options = configured.map(|(options, _)| options);
    let mut exposed = HashSet::new();
    for &kind in ToolKind::ALL {
        let names = options.iter().flat_map(|options| options.exposed_of(kind));
        exposed.extend(names.map(|name| (kind, name.to_owned())));
    }
    let mut registered = Registered::new();
    let mut entries = Vec::new();
    let mut resources = Vec::new();
    let mut previewed = Vec::new();
    let mut unexposed = Vec::new();
    let mut needs = Vec::new();
    let mut accounts = accounts::Accounts::default();
    for (producer, tools) in producers.run(prepare).await {
        for mut tool in tools {
            let backends = tool.draft.backends.drain(..).map(|backend| backend.0).collect();
            let settings = std::mem::take(&mut tool.draft.settings);
            let (kind, at) = (tool.draft.kind, tool.draft.location.clone());
            let name = (kind, tool.draft.name.clone());
            let is_exposed = exposed.contains(&name);
            registered.entry(name).or_default().push((producer.clone(), at.child("name")));
            let Some(entry) = tool::check(tool, prepare) else { continue };
            if !is_exposed {
                unexposed.push(UnexposedTool::of(&entry.definition));
                continue;
            }
            needs.push(Needs { tool: entry.definition.clone(), backends, settings });
            advise_on_state_key(&entry, &at, prepare);
            accounts.check(&entry, &at, prepare);
            labels::require(&entry.definition, &at, prepare);
            let entry = Arc::new(Entry { coercion: coercion(kind, configured), ..entry });
            if kind == ToolKind::Resource {
                resources.push((entry.clone(), at.child("uri")));
            }
            if entry.preview.is_some() {
                previewed.push((entry.clone(), at.child("preview")));
            }
            entries.push(entry);
        }
    }
    check_duplicates(&mut registered, prepare);
    resources::check_overlaps(&resources, prepare);
    let catalogue = ToolCatalogue::freeze(entries);
    unexposed.sort_by_key(|one| (one.kind(), one.name().clone()));
    let built = Built {
        is_whole: catalogue.entries().count() == exposed.len(),
        catalogue,
        registered: registered.into_keys().collect(),
        unexposed,
        needs,
    };
    for (entry, at) in &previewed {
        previews::check(entry, at, &built, prepare);
    }
    if let Some(options) = options {
        for &kind in ToolKind::ALL {
            check_exposed(kind, options, &built, prepare);
        }
    }
    built
}

/// The arguments of a resource or a prompt can only come as text.
fn coercion(kind: ToolKind, configured: Option<&(Section<McpOptions>, Limits)>) -> Option<usize> {
    let (options, limits) = configured?;
    (options.coerce_arguments.unwrap_or(true) || kind != ToolKind::Tool)
        .then_some(limits.message_values)
}

fn advise_on_state_key(exposed: &Entry, at: &Location, prepare: &mut Prepare<'_>) {
    if exposed.questions.is_empty()
        || !prepare.authenticates()
        || prepare.state_key().is_configured()
    {
        return;
    }
    let random = Diagnostic::new("an answer counts only on the process that asked the question")
        .at(at.clone())
        .help("with several replicas, give them one `[host] state_key`");
    let advice = Finding::advice("random_state_key", random);
    prepare.report(advice.with_tool(exposed.definition.qualified_name()));
}

fn check_duplicates(registered: &mut Registered, prepare: &mut Prepare<'_>) {
    for ((kind, name), sources) in registered.iter_mut().filter(|(_, sources)| sources.len() > 1) {
        sources.sort_by_cached_key(|(producer, at)| {
            (producer.clone(), at.file().to_owned(), at.line_and_column())
        });
        let places: Vec<_> =
            sources.iter().map(|(producer, at)| format!("by `{producer}` at {at}")).collect();
        let label = kind.qualify(name);
        let clash = Diagnostic::new(format!(
            "{} is registered more than once: {}",
            called(&label),
            places.join(" and ")
        ));
        prepare.fault(HostStartupError::duplicate_tool(
            &label,
            clash.at(sources[1].1.clone()).help("rename one of them"),
        ));
    }
}

fn check_exposed(
    kind: ToolKind,
    options: &Section<McpOptions>,
    built: &Built,
    prepare: &mut Prepare<'_>,
) {
    let (key, noun) = (kind.exposed_by(), kind.as_str());
    let mut unknown_names = 0;
    for (index, name) in options.exposed_of(kind).enumerate() {
        let at = || options.location().child(key).child(index);
        let label = kind.qualify(name);
        if let Some(tool) = built.catalogue.get(&label).filter(|tool| tool.kind() == kind) {
            let permission = tool.permission();
            if !prepare.can_be_held(permission) {
                let unreached = Diagnostic::new(format!("{noun} `{name}` is exposed, but no grant gives `{permission}`"))
                    .at(at())
                    .help(format!("add `{permission}` to a `[[permissions.grants]]` entry, or to a role that one gives"));
                prepare.report(Finding::warning("unreachable_tool", unreached).with_tool(&label));
            }
        } else if !built.is_registered(kind, name) && !prepare.explains_missing_tool(&label) {
            let mut unknown = Diagnostic::new(format!(
                "`{key}` names `{name}`, and no such {noun} is registered"
            ));
            unknown_names += 1;
            if unknown_names <= SUGGESTIONS {
                unknown = unknown.suggest(name, built.registered(kind));
            }
            let (_, bare) = ToolKind::split(name);
            let help = match ToolKind::ALL.iter().find(|other| built.is_registered(**other, bare)) {
                Some(other) => format!(
                    "list the {} as `{bare}`, under `{}`",
                    other.as_str(),
                    other.exposed_by()
                ),
                None => format!("list each {noun} by its exact name; there is no wildcard"),
            };
            prepare
                .fault(HostStartupError::unknown_exposed_tool(&label, unknown.at(at()).help(help)));
        }
    }
}
