//! A server's definitions as they were reviewed.

use std::collections::{BTreeMap, BTreeSet};

use platform_schema::{difference::compare, visible::visible};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    Endpoint, PinKind,
    definitions::{Definitions, differences},
    failure::Failure,
    listing::{Lists, list_for_pin},
    request::STATELESS,
    session::{Era, GREETING_TIMEOUT, Session},
};

/// The second has an `issuer`, and the third may have more than tools. A pin is written as the earliest
/// that holds it, so that no file changes for that.
const VERSIONS: [u64; 3] = [1, 2, 3];

/// The tools, resources, templates and prompts of a server, and the revision that it spoke, at one time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pin {
    revision: Option<String>,
    issuer: Option<String>,
    /// None of them is empty.
    lists: BTreeMap<PinKind, BTreeMap<String, Value>>,
    flaws: BTreeSet<String>,
    instructions: Option<String>,
    left_behind: Vec<&'static str>,
}

/// For each pinned definition that differs or is gone, the JSON pointers at which it does.
pub(crate) type Changed = BTreeMap<PinKind, BTreeMap<String, Vec<String>>>;

/// The capabilities of a server that nobody gets through the gate, each by its JSON pointer.
const NOT_PASSED_ON: [(&str, &str); 5] = [
    ("/logging", "log messages"),
    ("/resources/subscribe", "subscriptions to a resource"),
    ("/tasks", "tasks"),
    ("/extensions", "extensions"),
    ("/experimental", "experimental features"),
];

/// Why there is no pin.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct PinError {
    why: String,
    refuses_credential: bool,
}

impl PinError {
    fn new(why: String) -> Self {
        Self { why, refuses_credential: false }
    }

    /// Whether the server has answered HTTP 401.
    #[doc(hidden)]
    pub fn refuses_credential(&self) -> bool {
        self.refuses_credential
    }
}

/// How one definition differs between two pins. Each invisible character in it is written as an escape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinChange {
    summary: String,
    details: Vec<String>,
}

impl PinChange {
    /// Which is new, gone or changed.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// Every value that differs, as lines that begin with `-` and `+`.
    pub fn details(&self) -> impl Iterator<Item = &str> {
        self.details.iter().map(String::as_str)
    }
}

impl Pin {
    /// Starts or reaches the server, reads its definitions, and ends it again.
    pub async fn fetch(endpoint: &Endpoint) -> Result<Self, PinError> {
        let failed = |failure: Failure| PinError {
            why: visible(&endpoint.masked(&failure.in_words())),
            refuses_credential: failure.refuses_credential(),
        };
        let session = timeout(GREETING_TIMEOUT, Session::probe(endpoint)).await;
        let session = session.unwrap_or(Err(Failure::silent_for(GREETING_TIMEOUT)));
        let session = session.map_err(failed)?;
        let listed = list_for_pin(&session).await;
        session.close().await;
        let lists = listed.map_err(failed)?;
        let has = |pointer: &str| match session.capabilities.pointer(pointer) {
            Some(Value::Object(members)) => !members.is_empty() || !pointer.starts_with("/ex"),
            other => other.is_some_and(|flag| flag == true),
        };
        let left_behind =
            NOT_PASSED_ON.into_iter().filter(|(pointer, _)| has(pointer)).map(|(_, words)| words);
        Ok(Self {
            revision: Some(session.revision.to_owned()),
            instructions: session.instructions.as_deref().map(|text| endpoint.masked(text)),
            left_behind: left_behind.collect(),
            ..Self::of(lists)
        })
    }

    fn of(lists: Lists) -> Self {
        let mut pin = Self::default();
        for (kind, Definitions { all, flaws, .. }) in lists {
            pin.flaws.extend(flaws);
            if !all.is_empty() {
                pin.lists.insert(kind, all);
            }
        }
        pin
    }

    /// What the server told [`fetch`](Self::fetch) of how it is to be used. It is not saved, and no model is shown it.
    pub fn instructions(&self) -> Option<&str> {
        self.instructions.as_deref()
    }

    /// What else it offered that is not passed on, such as "log messages". It is not saved.
    pub fn left_behind(&self) -> &[&'static str] {
        &self.left_behind
    }

    /// The authorization server at which people connect their accounts, as it was reviewed.
    pub fn issuer(&self) -> Option<&str> {
        self.issuer.as_deref()
    }

    /// With that one.
    #[must_use]
    #[doc(hidden)]
    pub fn with_issuer(self, issuer: Option<String>) -> Self {
        Self { issuer, ..self }
    }

    /// What [`fetch`](Self::fetch) had to leave out of the server's list, and why. It is not saved.
    pub fn flaws(&self) -> impl Iterator<Item = &str> {
        self.flaws.iter().map(String::as_str)
    }

    /// Keeps each definition of `earlier` that says the same in another order, so that no file changes for that.
    #[must_use]
    #[doc(hidden)]
    pub fn ordered_as(mut self, earlier: &Self) -> Self {
        for (kind, list) in &mut self.lists {
            for (key, definition) in list {
                if let Some(known) = earlier.get(*kind, key)
                    && differences(known, definition).is_empty()
                {
                    definition.clone_from(known);
                }
            }
        }
        self
    }

    /// Reads what [`to_text`](Self::to_text) wrote, or a saved result of `tools/list`.
    pub fn from_json(mut file: Value) -> Result<Self, PinError> {
        if let Some(version) =
            file.get("version").filter(|version| VERSIONS.iter().all(|known| *version != known))
        {
            return Err(PinError::new(format!(
                "this release cannot read a pin of version {version}"
            )));
        }
        let mut lists = Lists::new();
        for kind in PinKind::ALL {
            match file.get_mut(kind.list()).map(Value::take) {
                Some(Value::Array(listed)) => {
                    lists.entry(kind).or_insert(Definitions::new(kind)).add(listed);
                }
                None if kind != PinKind::Tool => {}
                _ => return Err(PinError::new(format!("it has no list of `{}`", kind.list()))),
            }
        }
        let revision = file["revision"].as_str().map(str::to_owned);
        let issuer = file["issuer"].as_str().map(str::to_owned);
        let mut pin = Self { revision, issuer, ..Self::of(lists) };
        match pin.flaws.pop_first() {
            Some(flaw) => Err(PinError::new(flaw)),
            None => Ok(pin),
        }
    }

    /// JSON for a file. Its lists are sorted, and each invisible character is written as an
    /// escape, so that a review of the file shows it.
    pub fn to_text(&self) -> String {
        let kinds = self.kinds();
        let version = if kinds.len() > 1 {
            VERSIONS[2]
        } else {
            VERSIONS[usize::from(self.issuer.is_some())]
        };
        let mut file = json!({ "version": version, "revision": self.revision });
        if let Some(issuer) = &self.issuer {
            file["issuer"] = json!(issuer);
        }
        for kind in kinds {
            file[kind.list()] = self.all(kind).map(|(_, definition)| definition.clone()).collect();
        }
        String::from_iter(format!("{file:#}").lines().map(|line| visible(line) + "\n"))
    }

    /// The definition of one tool, as `tools/list` has it.
    pub fn tool(&self, name: &str) -> Option<&Value> {
        self.get(PinKind::Tool, name)
    }

    /// The same in any list, by its name, its URI or its template.
    pub fn get(&self, kind: PinKind, key: &str) -> Option<&Value> {
        self.lists.get(&kind)?.get(key)
    }

    /// Each key of one list with its definition, sorted.
    pub fn all(&self, kind: PinKind) -> impl Iterator<Item = (&str, &Value)> {
        self.lists
            .get(&kind)
            .into_iter()
            .flatten()
            .map(|(key, definition)| (key.as_str(), definition))
    }

    /// Tools, and those others of which it has any.
    pub fn kinds(&self) -> Vec<PinKind> {
        Vec::from_iter(
            PinKind::ALL
                .into_iter()
                .filter(|kind| *kind == PinKind::Tool || self.lists.contains_key(kind)),
        )
    }

    /// What has become of the issuer and the definitions in `earlier`, and which are new.
    pub fn changes_since(&self, earlier: &Self) -> Vec<PinChange> {
        let mut changes = Vec::new();
        if self.issuer != earlier.issuer {
            let sides = [("-", &earlier.issuer), ("+", &self.issuer)].into_iter();
            let details = sides.filter_map(|(sign, issuer)| {
                Some(visible(&format!("{sign} {}", issuer.as_ref()?)))
            });
            let summary = "people connect their accounts at this authorization server".to_owned();
            changes.push(PinChange { summary, details: details.collect() });
        }
        let keys = PinKind::ALL.into_iter().flat_map(|kind| {
            earlier.all(kind).chain(self.all(kind)).map(move |(key, _)| (kind, key))
        });
        for (kind, name) in BTreeSet::from_iter(keys) {
            let mut details = Vec::new();
            let what = match (earlier.get(kind, name), self.get(kind, name)) {
                (Some(old), Some(new)) if differences(old, new).is_empty() => continue,
                (_, None) => "is gone",
                (old, new) => {
                    compare(
                        "",
                        old.or(Some(&json!({ kind.members()[0]: name }))),
                        new,
                        &mut details,
                    );
                    if old.is_some() { "has changed" } else { "is new" }
                }
            };
            let lead = if kind == PinKind::Tool {
                String::new()
            } else {
                format!("the {} ", kind.as_str())
            };
            changes
                .push(PinChange { summary: visible(&format!("{lead}`{name}` {what}")), details });
        }
        changes
    }

    pub(crate) fn era(&self) -> Era {
        if self.revision.as_deref() == Some(STATELESS) { Era::Stateless } else { Era::Handshake }
    }

    pub(crate) fn differing(&self, listed: &Lists) -> Changed {
        let mut changed = Changed::new();
        for (kind, list) in &self.lists {
            for (key, pinned) in list {
                let now = listed.get(kind).and_then(|listed| listed.all.get(key));
                let pointers = differences(pinned, now.unwrap_or(&Value::Null));
                if !pointers.is_empty() {
                    changed.entry(*kind).or_default().insert(key.clone(), pointers);
                }
            }
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pin(tools: Value) -> Pin {
        Pin::from_json(json!({ "revision": "2025-11-25", "tools": tools })).unwrap()
    }

    #[test]
    fn a_pin_of_the_first_format_has_these_bytes_and_a_newer_one_is_refused() {
        let text = r#"{
  "version": 1,
  "revision": "2025-11-25",
  "tools": [
    {
      "name": "a",
      "description": "é\u200b\udb40\udc41\n"
    },
    {
      "name": "b"
    }
  ]
}
"#;
        let pin = pin(
            json!([{ "name": "b", "_meta": {} }, { "description": "é\u{200b}\u{e0041}\n", "name": "a" }]),
        );
        assert_eq!(pin.to_text(), text);
        assert_eq!(Pin::from_json(serde_json::from_str(text).unwrap()).unwrap(), pin);
        let newer = Pin::from_json(json!({ "version": 4, "tools": [] })).unwrap_err();
        assert_eq!(newer.to_string(), "this release cannot read a pin of version 4");
    }

    #[test]
    fn a_pin_with_an_issuer_is_of_the_second_format() {
        let text = "{\n  \"version\": 2,\n  \"revision\": null,\n  \"issuer\": \"https://a.invalid\",\n  \"tools\": []\n}\n";
        let pin = Pin::default().with_issuer(Some("https://a.invalid".to_owned()));
        assert_eq!(pin.to_text(), text);
        assert_eq!(Pin::from_json(serde_json::from_str(text).unwrap()).unwrap(), pin);
    }

    #[test]
    fn a_pin_with_more_than_tools_is_of_the_third_format() {
        let file = json!({
            "version": 3,
            "revision": null,
            "tools": [],
            "resources": [{ "uri": "a://b", "name": "b", "mimeType": "text/plain" }],
            "resourceTemplates": [{ "uriTemplate": "a://{c}", "name": "c" }],
            "prompts": [{ "name": "d", "arguments": [{ "name": "e", "required": true }] }],
        });
        assert_eq!(Pin::from_json(file.clone()).unwrap().to_text(), format!("{file:#}\n"));
    }

    #[test]
    fn a_change_is_shown_whole_and_the_order_of_keys_is_none() {
        let old = pin(
            json!([{ "name": "a", "description": "Add" }, { "name": "b" }, { "name": "c", "inputSchema": { "x": 1, "y": 2 } }]),
        );
        let new = pin(
            json!([{ "name": "a", "description": "Add\u{202e}" }, { "name": "c", "inputSchema": { "y": 2, "x": 1 } }, { "name": "d\u{1b}", "title": "D" }]),
        );
        let changes = new.changes_since(&old);
        let lines = changes
            .iter()
            .flat_map(|change| [change.summary()].into_iter().chain(change.details()));
        assert_eq!(
            Vec::from_iter(lines),
            [
                "`a` has changed",
                r#"- description: "Add""#,
                r#"+ description: "Add\u202e""#,
                "`b` is gone",
                r"`d\u001b` is new",
                r#"+ title: "D""#
            ]
        );
        let mut listed = Definitions::new(PinKind::Tool);
        listed.all = new.lists[&PinKind::Tool].clone();
        let changed = old.differing(&[(PinKind::Tool, listed)].into());
        assert_eq!(json!(changed[&PinKind::Tool]), json!({ "a": ["/description"], "b": [""] }));
    }
}
