//! Edits to a manifest's text. The result is read again, and used only if it says what was meant.

use std::path::Path;

use platform_mcp::schema::step;
use serde_json::{Value, json};

use crate::{
    document,
    import::{Change, ChangeKind, Draft, Record, text},
    template::as_text,
};

#[derive(Default)]
pub(super) struct Edits {
    pub(super) replacements: Vec<Replacement>,
    /// The indexes of the tools to set aside, in order.
    pub(super) gone: Vec<usize>,
    /// Those of the tools that are gone, and that other entries refer to by a YAML anchor.
    pub(super) stuck: Vec<usize>,
}

/// New text for one value.
pub(super) struct Replacement {
    pub(super) path: Vec<String>,
    pub(super) text: String,
}

impl Replacement {
    pub(super) fn pointer(&self) -> String {
        self.path.iter().map(|name| step("", name)).collect()
    }
}

impl Edits {
    pub(super) fn expected(&self, mut manifest: Value, draft: &Draft) -> Option<Value> {
        for replacement in &self.replacements {
            *manifest.pointer_mut(&replacement.pointer())? = replacement.text.as_str().into();
        }
        for (key, name, value) in additions(draft) {
            manifest.as_object_mut()?.entry(key).or_insert(Value::Null);
            manifest[key] = Some(manifest[key].take())
                .filter(|section| !section.is_null())
                .unwrap_or(json!({}));
            manifest[key].as_object_mut()?.insert(name, value);
        }
        let kept = manifest["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|(index, _)| !self.gone.contains(index));
        manifest["tools"] = kept
            .map(|(_, tool)| tool.clone())
            .chain(draft.tools.iter().map(text::tool_value))
            .collect();
        Some(manifest)
    }

    /// Says what became of each tool whose operation is gone, and keeps what JSON cannot.
    pub(super) fn account_of_the_gone(
        &self,
        path: &Path,
        manifest: &Value,
        record: &mut Record,
    ) -> Vec<Change> {
        for tool in self.gone.iter().map(|index| &manifest["tools"][index]) {
            if let Some((route, _)) = record.named(&as_text(&tool["http"]["operation"])) {
                record.gone.insert(route.clone(), as_text(&tool["name"]).into_owned());
            }
        }
        let change = |kind, index: usize, fate: &str| {
            let tool = &manifest["tools"][index];
            let operation = tool["http"]["operation"].as_str().unwrap_or_default();
            Change::new(
                kind,
                tool["name"].as_str().unwrap_or_default(),
                &format!("{operation}; {fate}"),
            )
        };
        let mut fate = "its entry is commented out".to_owned();
        if document::is_json(path) {
            fate = format!("its entry is kept in {}", Record::path_for(path).display());
            record.set_aside.extend(self.gone.iter().map(|index| manifest["tools"][index].clone()));
        }
        let mut changes =
            Vec::from_iter(self.gone.iter().map(|index| change(ChangeKind::Gone, *index, &fate)));
        for index in &self.stuck {
            changes.push(change(ChangeKind::Gone, *index, "its entry is still there"));
            changes.push(change(
                ChangeKind::NeedsEdit,
                *index,
                "remove the entry, and move any anchor in it to another",
            ));
        }
        changes
    }
}

/// The new members of `permissions` and `apis`: the section, the name and the value of each.
pub(super) fn additions(draft: &Draft) -> impl Iterator<Item = (&'static str, String, Value)> {
    let permissions = draft
        .permissions
        .iter()
        .map(|(name, allows)| ("permissions", name.clone(), allows.as_str().into()));
    permissions.chain(draft.apis.iter().map(|api| ("apis", api.name.clone(), text::api_value(api))))
}

/// The order of tools means nothing, and none is the same as an empty list.
pub(super) fn comparable(mut manifest: Value) -> Value {
    let mut tools = manifest["tools"].as_array().cloned().unwrap_or_default();
    tools.sort_by_cached_key(|tool| tool["name"].to_string());
    if let Value::Object(sections) = &mut manifest {
        sections.insert("tools".into(), tools.into());
    }
    manifest
}
