//! Brings an edited manifest up to a changed document.

mod apply;
mod edits;
mod json;
mod yaml;

use std::{collections::HashSet, path::Path};

use platform_hosting::{FilesRead, diagnostics::Diagnostic};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Change, ChangeKind, Import, Imported,
    draft::{Draft, Existing, set_by},
    lines,
    record::{Record, Snapshot},
    screen::{Screened, screen},
    servers,
};
use crate::{
    document::{self, RepeatedKeys},
    format::ToolEntry,
    openapi::{Document, Operation},
    template::as_text,
};
use edits::{Edits, Replacement};

pub(super) fn run(mut import: Import) -> Result<Imported, Diagnostic> {
    if import.base_url.is_some() {
        return Err(
            Diagnostic::new("an update keeps the manifest's `base_url`").help("edit it there")
        );
    }
    let document = import.read_document()?;
    let source = document::read(&import.manifest)?;
    let manifest = document::parse(&source, RepeatedKeys::Refuse)?;
    let apis = entries_for(&import, &manifest)?;
    let mut record = record(&import, &apis[0].1)?;
    import.prefix = import.prefix.or(record.prefix.clone());

    let mut update = Update {
        import: &import,
        document: &document,
        record: &record,
        edits: Edits::default(),
        changes: Vec::new(),
        in_use: Vec::new(),
    };
    update.follow_the_document(&apis);
    update.compare_tools(&manifest, &apis)?;
    let Update { mut edits, mut changes, in_use, .. } = update;

    let routes_in_use = HashSet::<String>::from_iter(in_use.iter().map(Operation::route));
    // A fresh entry would lack the edits that narrowed the old one.
    for operation in document.operations() {
        let route = operation.route();
        if let Some(tool) = record.gone.remove(&route).filter(|_| !routes_in_use.contains(&route)) {
            let advice = format!("{route} is back; restore the entry that was set aside");
            changes.push(Change::new(ChangeKind::NeedsEdit, &tool, &advice));
            record.operations.insert(route, Snapshot::of(&operation, &import.markers));
        }
    }
    let is_new = |operation: &Operation<'_>| {
        let is_asked_for = import.selection.names(operation) && !record.selection.names(operation);
        let is_selected = record.selection.has(operation)
            || !import.selection.is_everything() && import.selection.has(operation);
        !routes_in_use.contains(&operation.route())
            && (is_asked_for || is_selected && !record.knows(operation))
    };
    let new = Vec::from_iter(document.operations().filter(is_new));
    let names =
        manifest["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
    let existing = Existing { tool_names: names.map(str::to_owned).collect(), apis };
    let mut draft = Draft::of(&import, &document, &new, &existing)?;
    draft.permissions.retain(|name, _| manifest["permissions"].get(name).is_none());
    changes.extend(
        draft.tools.iter().map(|tool| Change::new(ChangeKind::New, &tool.name, &tool.operation)),
    );

    let text = edits.apply(&import.manifest, &source, &manifest, &draft)?;
    changes.extend(edits.account_of_the_gone(&import.manifest, &manifest, &mut record));
    record.widen(&import.selection);
    record.prefix = import.prefix.clone();
    record.forget_what_is_gone(&document);
    record.operations.extend(
        in_use
            .iter()
            .map(|operation| (operation.route(), Snapshot::of(operation, &import.markers))),
    );
    record.operations.extend(draft.snapshots.clone());
    Ok(Imported::new(text, draft, changes, &record, &import.manifest))
}

/// The entries of `apis` that the document describes: those that name it, or else those that name
/// the manifest's only document, which it then replaces.
fn entries_for(import: &Import, manifest: &Value) -> Result<Vec<(String, Value)>, Diagnostic> {
    let described = manifest["apis"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, entry)| entry["openapi"].is_string());
    let described = Vec::from_iter(described.map(|(name, entry)| (name.clone(), entry.clone())));
    let naming_it = Vec::from_iter(
        described.iter().filter(|(_, entry)| names_the_document(import, entry)).cloned(),
    );
    match &described[..] {
        _ if !naming_it.is_empty() => Ok(naming_it),
        [(_, first), rest @ ..]
            if rest.iter().all(|(_, other)| other["openapi"] == first["openapi"]) =>
        {
            Ok(described)
        }
        _ => Err(Diagnostic::new(format!(
            "no API of {} names {} as its `openapi`",
            import.manifest.display(),
            import.document.display()
        ))
        .help("put that path in the entry that is meant, and update again")),
    }
}

fn document_of(import: &Import, entry: &Value) -> std::path::PathBuf {
    document::folder_of(&import.manifest).join(entry["openapi"].as_str().unwrap_or_default())
}

fn names_the_document(import: &Import, entry: &Value) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    real(&document_of(import, entry)) == real(&import.document)
}

/// The manifest's record. For one that has none, the document that it named until now will do.
fn record(import: &Import, entry: &Value) -> Result<Record, Diagnostic> {
    if let Some(record) = Record::read(&import.manifest)? {
        return Ok(record);
    }
    let mut record = Record::new(import.selection.clone(), None);
    if !names_the_document(import, entry)
        && let Ok(old) = Document::read(
            &document_of(import, entry),
            &document::folder_of(&import.manifest),
            &FilesRead::default(),
        )
    {
        record.operations.extend(
            old.operations()
                .map(|operation| (operation.route(), Snapshot::of(&operation, &import.markers))),
        );
    }
    Ok(record)
}

struct Update<'a, 'd> {
    import: &'a Import,
    document: &'d Document,
    record: &'a Record,
    edits: Edits,
    changes: Vec<Change>,
    /// The operations that the manifest has tools for.
    in_use: Vec<Operation<'d>>,
}

impl<'d> Update<'_, 'd> {
    /// Points the entries at the new file. A path with a variable in it is its author's to keep.
    fn follow_the_document(&mut self, apis: &[(String, Value)]) {
        for (name, entry) in
            apis.iter().filter(|(_, entry)| !names_the_document(self.import, entry))
        {
            if !entry["openapi"].as_str().is_some_and(|written| written.contains("${")) {
                let text = servers::relative(&self.import.document, &self.import.manifest);
                self.edits.replacements.push(Replacement {
                    path: vec!["apis".into(), name.clone(), "openapi".into()],
                    text,
                });
            }
        }
    }

    fn compare_tools(
        &mut self,
        manifest: &Value,
        apis: &[(String, Value)],
    ) -> Result<(), Diagnostic> {
        for (index, tool) in manifest["tools"].as_array().into_iter().flatten().enumerate() {
            let api = apis.iter().find(|(name, _)| tool["http"]["api"] == **name);
            let (Some((_, api)), Some(wanted)) = (api, tool["http"]["operation"].as_str()) else {
                continue;
            };
            match self.successor(wanted) {
                Some(operation) => self.compare(index, tool, api, wanted, operation),
                // It may be in the part that cannot be read.
                None if self.document.unreadable().next().is_some() => {
                    return self.document.find(wanted).map(drop);
                }
                None => self.edits.gone.push(index),
            }
        }
        if self.in_use.is_empty() && self.edits.gone.len() > 1 {
            return Err(Diagnostic::new("the document has none of the manifest's operations")
                .help("check that it describes the same API"));
        }
        Ok(())
    }

    /// The operation that `wanted` named, which may now have another id or another route.
    fn successor(&self, wanted: &str) -> Option<Operation<'d>> {
        let find = |name: &str| self.document.find(name).ok();
        find(wanted).or_else(|| {
            let (route, before) = self.record.named(wanted)?;
            find(route).or_else(|| find(before.id.as_ref()?))
        })
    }

    fn compare(
        &mut self,
        index: usize,
        tool: &Value,
        api: &Value,
        wanted: &str,
        operation: Operation<'d>,
    ) {
        let name = tool["name"].as_str().unwrap_or_default();
        let mut differences = Vec::new();
        if self.document.find(wanted).is_err() {
            let text = operation
                .id()
                .filter(|id| self.document.find(id).is_ok())
                .map_or_else(|| operation.route(), str::to_owned);
            differences.push(format!("its operation is now called `{text}`"));
            self.edits.replacements.push(Replacement {
                path: vec!["tools".into(), index.to_string(), "http".into(), "operation".into()],
                text,
            });
        }
        if let Some((route, before)) = self.record.named(wanted) {
            if route.split(' ').next() != Some(&operation.method()) {
                let advice = format!(
                    "it now sends {}; check that `{}` is still its permission",
                    operation.method(),
                    as_text(&tool["permission"])
                );
                self.changes.push(Change::new(ChangeKind::NeedsEdit, name, &advice));
            }
            differences.extend(
                (*route != operation.route())
                    .then(|| format!("it was {route}, and is {}", operation.route())),
            );
            differences.extend(Snapshot::of(&operation, &self.import.markers).differences(before));
        }
        if !differences.is_empty() {
            self.changes.push(Change::new(ChangeKind::Changed, name, &differences.join("; ")));
        }
        self.in_use.push(operation);

        // An entry that is faulty by itself is for `check` to report.
        let Ok(entry) = ToolEntry::deserialize(tool) else { return };
        let recorded = entry.record.clone();
        let fixed = api["fixed"].as_object();
        let mut needed_edits = Vec::new();
        match screen(&operation, entry, fixed, &self.import.markers, &set_by(api)) {
            Ok(screened) => {
                needed_edits.extend(self.follow_recorded(index, &recorded, &screened));
                if !screened.omit.is_empty() {
                    let omit = lines::inline(&screened.omit.into());
                    needed_edits
                        .push(format!("it could ask for a secret; add {omit} to its `omit`"));
                }
            }
            Err(why) => needed_edits.push(why),
        }
        for edit in needed_edits {
            self.changes.push(Change::new(ChangeKind::NeedsEdit, name, &edit));
        }
    }

    /// Has `record` follow parameters of the path that are renamed. Else it says what to edit.
    fn follow_recorded(
        &mut self,
        tool: usize,
        recorded: &[String],
        screened: &Screened,
    ) -> Option<String> {
        let is_lost = |index: &usize| !screened.recordable.contains(&recorded[*index]);
        let lost = Vec::from_iter((0..recorded.len()).filter(is_lost));
        let new = Vec::from_iter(screened.of_path.iter().filter(|name| !recorded.contains(name)));
        // Where it lists the whole path, each name's place says what has become of it.
        if lost.len() != new.len() || recorded.len() != screened.of_path.len() {
            let name = &recorded[*lost.first()?];
            return Some(format!(
                "it can no longer record `{name}`; take that out of its `record`"
            ));
        }
        for (index, name) in lost.into_iter().zip(new) {
            let path = vec!["tools".into(), tool.to_string(), "record".into(), index.to_string()];
            self.edits.replacements.push(Replacement { path, text: name.clone() });
        }
        None
    }
}
