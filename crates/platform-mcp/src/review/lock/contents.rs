//! What a lock file holds. It is the same on every run and machine, and in whatever order things are written.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::{
    Review, ToolCatalogue, ToolView,
    policy::{
        grant, in_order,
        locked::{budget, definition, flow, tool},
        names, never, sorted,
    },
};

/// What a lock of version 1 is compared with: the definitions of the exposed tools, with their permissions.
pub(super) fn first_format(catalogue: &ToolCatalogue) -> Value {
    let entries = catalogue.all().map(|tool| (tool.qualified_name().to_owned(), definition(tool)));
    json!({ "version": 1, "tools": sorted(entries.collect::<Map<_, _>>().into()) })
}

/// Also who may call them, what they do, and what is recorded of that. It is of version 2, of
/// version 3 if it has a label, a flow rule or a budget, of version 4 if it has a view, and of version 5
/// if a tool has a preview.
pub(super) fn whole(review: &Review) -> impl Serialize {
    #[derive(Serialize)]
    struct Lock<'a> {
        #[serde(flatten)]
        rules: Value,
        tools: Tools<'a>,
    }
    let rules = review.rules();
    let remembering = [
        (
            "labels",
            Map::from_iter(
                rules.labels().map(|name| (name.to_owned(), rules.meaning_of(name).into())),
            ),
        ),
        ("flows", rules.flows().map(|one| (one.name().to_owned(), flow(one))).collect()),
        ("budgets", rules.budgets().map(|one| (one.name().to_owned(), budget(one))).collect()),
    ];
    let has_labels = review.catalogue().all().any(|tool| tool.reads().or(tool.writes()).is_some());
    let mut rules = json!({
        "version": 2,
        "instructions": review.instructions.as_deref(),
        "roles": Map::from_iter(rules.roles().map(|(role, permissions)| (role.to_owned(), names(permissions.iter())))),
        "grants": in_order(rules.grants().map(|one| grant(one))),
        "never": sorted(Map::from_iter(rules.never().map(|one| (one.name().to_owned(), never(one)))).into()),
    });
    if has_labels || remembering.iter().any(|(_, all)| !all.is_empty()) {
        rules["version"] = 3.into();
        for (key, all) in remembering {
            rules[key] = sorted(all.into());
        }
    }
    if !review.views.is_empty() {
        rules["version"] = 4.into();
        rules["views"] = review.views().map(|one| (one.name(), view(one))).collect();
    }
    if review.catalogue().entries().any(|tool| tool.preview.is_some()) {
        rules["version"] = 5.into();
    }
    Lock { rules, tools: Tools(review.catalogue()) }
}

/// With no `has`, it has all that is exposed.
fn view(view: &ToolView) -> Value {
    json!({ "has": view.members, "instructions": view.instructions.as_deref(), "search": view.is_searched() })
}

/// They are described one at a time, since every startup takes the digest of them all.
struct Tools<'a>(&'a ToolCatalogue);

impl Serialize for Tools<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let by_name = self.0.entries().map(|tool| (tool.definition.qualified_name(), tool));
        let by_name = BTreeMap::from_iter(by_name);
        serializer.collect_map(by_name.into_iter().map(|(name, one)| (name, tool(one))))
    }
}
