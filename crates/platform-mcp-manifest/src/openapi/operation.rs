//! What a document says of one operation.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Document, fields, server_urls};
use crate::{format::Annotations, media::MediaType};

const MAX_DESCRIPTION: usize = 2000;

#[derive(Clone, Copy)]
pub(crate) struct Operation<'d> {
    pub(super) document: &'d Document,
    /// In either case.
    pub(super) method: &'d str,
    pub(super) path: &'d str,
    /// What its path refers to, and then its path as it is written.
    pub(super) items: [&'d Value; 2],
    pub(super) spec: &'d Value,
}

/// One credential that an operation needs.
#[derive(Clone, Copy)]
pub(crate) struct Requirement<'d> {
    pub(crate) name: &'d str,
    /// Null if the document does not define it.
    pub(crate) scheme: &'d Value,
    pub(crate) scopes: &'d Value,
}

impl<'d> Operation<'d> {
    pub(crate) fn id(&self) -> Option<&'d str> {
        self.spec["operationId"].as_str().filter(|id| !id.trim().is_empty())
    }

    pub(crate) fn method(&self) -> String {
        self.method.to_ascii_uppercase()
    }

    pub(crate) fn path(&self) -> &'d str {
        self.path
    }

    pub(crate) fn route(&self) -> String {
        format!("{} {}", self.method(), self.path)
    }

    pub(crate) fn tags(&self) -> impl Iterator<Item = &'d str> + use<'d> {
        self.spec["tags"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub(crate) fn answers_to(&self, wanted: &str) -> bool {
        self.id() == Some(wanted)
            || wanted.split_once(' ').is_some_and(|(method, path)| {
                method.eq_ignore_ascii_case(self.method) && path.trim() == self.path
            })
    }

    pub(crate) fn description(&self) -> String {
        let [summary, detail] = ["summary", "description"]
            .map(|key| self.spec[key].as_str().unwrap_or_default().trim());
        let mut text = if detail.starts_with(summary) {
            detail.to_owned()
        } else {
            format!("{summary}\n\n{detail}")
        };
        if text.len() > MAX_DESCRIPTION {
            text.truncate(text.floor_char_boundary(MAX_DESCRIPTION));
            text.push('…');
        }
        Some(text.trim())
            .filter(|text| !text.is_empty())
            .map_or_else(|| self.route(), str::to_owned)
    }

    pub(super) fn is_any_of(&self, methods: &[&str]) -> bool {
        methods.iter().any(|method| method.eq_ignore_ascii_case(self.method))
    }

    pub(crate) fn reads(&self) -> bool {
        self.is_any_of(&["get", "head", "options", "query"])
    }

    pub(crate) fn annotations(&self) -> Annotations {
        Annotations {
            read_only: Some(self.reads()),
            destructive: self.is_any_of(&["put", "patch", "delete"]).then_some(true),
            idempotent: (self.reads() || self.is_any_of(&["put", "delete"])).then_some(true),
            open_world: None,
        }
    }

    /// Its own servers, or its path's, unless the document's own first one is among them.
    pub(crate) fn other_servers(&self) -> Vec<String> {
        let mut lists = [self.spec, self.items[1], self.items[0]]
            .into_iter()
            .map(|holder| server_urls(&holder["servers"]));
        let own = lists.find(|urls| !urls.is_empty()).unwrap_or_default();
        let is_usual = self.document.servers().first().is_some_and(|usual| {
            own.iter().any(|url| url.trim_end_matches('/') == usual.trim_end_matches('/'))
        });
        if is_usual { Vec::new() } else { own }
    }

    /// Each set of credentials that would do. `None` if the document does not say.
    pub(crate) fn security(&self) -> Option<Vec<Vec<Requirement<'d>>>> {
        let document = self.document;
        let alternatives =
            self.spec["security"].as_array().or(document.root["security"].as_array())?;
        let requirement = |(name, scopes): (&'d String, &'d Value)| {
            let defined = document.security_schemes().find(|(own, _)| own == name);
            Requirement { name, scheme: defined.map_or(&Value::Null, |(_, scheme)| scheme), scopes }
        };
        Some(
            alternatives
                .iter()
                .map(|all| all.as_object().into_iter().flatten().map(requirement).collect())
                .collect(),
        )
    }

    /// Whether it requires this header as a parameter, which is how some documents ask for a credential.
    pub(crate) fn requires_header(&self, name: &str) -> bool {
        self.declared().into_iter().flatten().any(|spec| {
            spec["in"] == "header"
                && spec["required"] == true
                && spec["name"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name))
        })
    }

    /// Whether every JSON reply of a success is described, and none has a field at `path`.
    pub(crate) fn reply_lacks(&self, path: &str) -> bool {
        let schemas = self.reply_schemas();
        !schemas.is_empty()
            && schemas.iter().all(|schema| fields::lacks(self.document, schema, path))
    }

    /// The fields that a success can have, as pairs of a holder and a name.
    pub(crate) fn reply_fields(&self) -> BTreeSet<(String, String)> {
        fields::nesting(self.document, &self.reply_schemas())
    }

    /// None if one cannot be read.
    fn reply_schemas(&self) -> Vec<&Value> {
        let document = self.document;
        let mut schemas = Vec::new();
        for (_, response) in self.spec["responses"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(status, _)| status.starts_with('2'))
        {
            let Ok(response) = document.follow(response) else { return Vec::new() };
            let content = response["content"].as_object().into_iter().flatten();
            let json = content.filter(|(media_type, _)| {
                MediaType::of(media_type).is_json() || *media_type == "*/*"
            });
            schemas
                .extend(json.map(|(_, media)| &document.follow(media).unwrap_or(media)["schema"]));
            schemas.extend(response.get("schema"));
        }
        schemas
    }

    /// The operation's parameters, and those of its path that it does not override.
    pub(super) fn declared(&self) -> Result<Vec<&'d Value>, String> {
        let mut all: Vec<&Value> = Vec::new();
        for holder in self.items.into_iter().chain([self.spec]) {
            for written in
                self.document.follow(&holder["parameters"])?.as_array().into_iter().flatten()
            {
                let spec = self.document.follow(written)?;
                all.retain(|other| (&other["name"], &other["in"]) != (&spec["name"], &spec["in"]));
                all.push(spec);
            }
        }
        Ok(all)
    }
}
