//! The entries of `apis` in a draft: where each is, and the credentials that it needs.

use serde_json::Map;

use super::{Drafter, listed, target::Target};
use crate::{
    import::{
        credentials::{Needs, Setting},
        lines,
        names::{self, identifier},
        servers,
    },
    openapi::Operation,
};

impl Drafter<'_> {
    pub(super) fn main_api(&mut self) -> Target {
        if let Some((name, entry)) = self.existing.apis.first() {
            return Target {
                name: name.clone(),
                base_url: entry["base_url"].as_str().unwrap_or_default().to_owned(),
                written: Some(entry.clone()),
            };
        }
        let name = self.prefix.iter().chain([&self.title]).cloned().collect::<Vec<_>>().join("_");
        let documented = |advice| {
            servers::base_url(&self.document.servers(), None, &variable_prefix(&name), advice)
        };
        let base_url =
            self.import.base_url.clone().unwrap_or_else(|| documented(&mut self.draft.advice));
        Target { name, base_url, written: None }
    }

    /// It has variables of its own, so that no credential reaches another host unless somebody says so.
    pub(super) fn other_api(
        &mut self,
        main: &Target,
        servers: &[String],
        operations: &[Operation<'_>],
    ) -> Target {
        let own_words = names::words(&servers[0]).into_iter().filter(|word| {
            !names::words(&main.base_url).contains(word) && !word.starts_with("http")
        });
        let stem =
            format!("{}_{}", main.name, own_words.into_iter().next().unwrap_or("other".into()));
        let is_free = |name: &String| {
            self.draft.apis.iter().all(|api| api.name != *name)
                && self.existing.apis.iter().all(|(known, _)| known != name)
        };
        let name = [stem.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}_{number}")))
            .find(is_free)
            .unwrap_or(stem.clone());
        let base_url = servers::base_url(
            servers,
            Some(&main.base_url),
            &variable_prefix(&name),
            &mut self.draft.advice,
        );
        if let Some((name, entry)) =
            self.existing.apis.iter().find(|(_, entry)| entry["base_url"] == *base_url)
        {
            return Target { name: name.clone(), base_url, written: Some(entry.clone()) };
        }
        let routes = listed(operations.iter().map(Operation::route));
        let caution = if self.import.base_url.is_some() {
            " The base URL that you gave is not used there."
        } else {
            ""
        };
        self.draft.advice.push(format!("The document gives {routes} another server, {}. The entry for it is `apis.{name}`.{caution}", servers[0]));
        Target { name, base_url, written: None }
    }

    pub(super) fn needed(&mut self, api: &Target) -> Vec<Setting> {
        let mut needed = Vec::new();
        for (place, name) in &self.credentials {
            let variable = format!(
                "{}_{}",
                variable_prefix(&api.name),
                identifier(name, 48).unwrap_or_default().to_ascii_uppercase()
            );
            self.draft.advice.push(format!(
                "The API takes the {} parameter `{name}` as its credential. Set {variable}.",
                place.name()
            ));
            needed.push(Setting::variable(*place, name, &variable));
        }
        needed
    }

    pub(super) fn suggested(
        &mut self,
        api: &Target,
        needed: &[Setting],
        operations: &[Operation<'_>],
    ) -> Vec<Setting> {
        let needs = Needs::of(self.document, operations);
        let is_set = |setting: &Setting| {
            let written = |key: &str| {
                api.written
                    .iter()
                    .filter_map(|entry| entry[key].as_object())
                    .flat_map(Map::keys)
                    .any(|name| setting.clashes_with(key, name))
            };
            Setting::KEYS.into_iter().any(written)
                || needed.iter().any(|other| setting.clashes_with(other.key, &other.name))
        };
        let mut suggested: Vec<Setting> = Vec::new();
        let mut rivals = Vec::new();
        for (setting, route) in needs
            .settings(&variable_prefix(&api.name))
            .into_iter()
            .filter(|(setting, _)| !is_set(setting))
        {
            if suggested.iter().any(|other| setting.clashes_with(other.key, &other.name)) {
                let line = lines::settings_line(&[&setting]);
                rivals.push(format!("Some operations, such as {route}, take another credential in its place. Give their tools a second entry of `apis`, with: {line}"));
            } else {
                suggested.push(setting);
            }
        }
        for key in Setting::KEYS {
            let together = Vec::from_iter(suggested.iter().filter(|setting| setting.key == key));
            if !together.is_empty() {
                self.draft.advice.push(format!(
                    "The API takes a credential. Add under `apis.{}`: {}",
                    api.name,
                    lines::settings_line(&together)
                ));
            }
        }
        self.draft.advice.extend(rivals);
        if !needs.unusable.is_empty() {
            let schemes = listed(needs.unusable.iter().map(|name| format!("`{name}`")));
            self.draft.advice.push(format!("No setting can authenticate by {schemes}, which the API asks for. If a fixed header will do, add it under `headers`."));
        }
        suggested
    }
}

fn variable_prefix(api: &str) -> String {
    let start = if api.starts_with(char::is_numeric) { "API_" } else { "" };
    format!("{start}{}", names::words(api).join("_").to_ascii_uppercase())
}
