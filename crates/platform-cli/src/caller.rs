//! The caller whom an operator asks about.

use std::collections::BTreeMap;

use platform_hosting::{KeyLimit, Principal};
use platform_mcp::Review;
use schemars::JsonSchema;
use serde::Deserialize;

/// The flags that name a caller.
#[derive(clap::Args)]
pub(crate) struct Impersonation {
    /// Ask about this caller. An API key's own groups and attributes apply unless you give others
    #[arg(long = "as", id = "caller", value_name = "ISSUER:SUBJECT", value_parser = issuer_and_subject)]
    name: Option<(String, String)>,
    /// A group that they are in; may be repeated
    #[arg(long, value_name = "G", requires = "caller")]
    group: Vec<String>,
    /// A scope that they have; may be repeated
    #[arg(long, value_name = "S", requires = "caller")]
    scope: Vec<String>,
    /// An attribute that they have; may be repeated
    #[arg(long, value_name = "K=V", requires = "caller", value_parser = attribute)]
    attribute: Vec<(String, String)>,
}

pub(crate) fn issuer_and_subject(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once(':') {
        Some((issuer, subject)) if !issuer.is_empty() && !subject.is_empty() => {
            Ok((issuer.to_owned(), subject.to_owned()))
        }
        None if [Principal::LOCAL, Principal::ANONYMOUS].contains(&text) => {
            Ok((text.to_owned(), text.to_owned()))
        }
        _ => Err("write it like corp:sam or api-key:bot"),
    }
}

pub(crate) fn attribute(text: &str) -> Result<(String, String), &'static str> {
    let is_usable = |(name, value): &(&str, &str)| {
        Principal::is_attribute_name(name) && !value.trim().is_empty()
    };
    let (name, value) = text
        .split_once('=')
        .filter(is_usable)
        .ok_or("write it like tenant=acme; `subject` and `issuer` are no attributes")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Impersonation {
    /// `None` without `--as`.
    pub(crate) fn described(self) -> Option<Described> {
        let (issuer, subject) = self.name?;
        Some(Described {
            issuer,
            subject: Some(subject),
            groups: self.group,
            scopes: self.scope,
            attributes: self.attribute.into_iter().collect(),
        })
    }
}

/// A caller. An API key's own groups and attributes apply unless others are given.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Described {
    /// "local", "anonymous", "api-key", or the name of a configured issuer.
    issuer: String,
    /// Their name. The default is the issuer's.
    subject: Option<String>,
    /// The groups that they are in.
    #[serde(default)]
    groups: Vec<String>,
    /// The scopes of their token.
    #[serde(default)]
    scopes: Vec<String>,
    /// What `{caller.NAME}` stands for, by name.
    #[serde(default)]
    attributes: BTreeMap<String, String>,
}

impl Described {
    /// A key that is not here has no group, so its holder would be denied for the wrong reason.
    pub(crate) fn doubt(&self, review: &Review) -> Option<String> {
        let subject = self.subject.as_ref().filter(|_| self.issuer == Principal::API_KEY)?;
        let mut granted = review.rules().grants().map(|grant| grant.callers());
        let groups_count =
            granted.any(|callers| callers.issuer() == self.issuer && callers.group().is_some());
        (groups_count && self.groups.is_empty() && self.keys(review).is_empty()).then(|| {
            format!(
                "no API key has the subject `{subject}`, and no group is given, so they are in none"
            )
        })
    }

    /// Why no one answer would be true of this caller's real calls.
    pub(crate) fn obstacle(&self, review: &Review) -> Option<String> {
        let mut keys = self.keys(review);
        let first = keys.first().filter(|_| self.groups.is_empty())?.clone();
        let first = &first;
        let is_alike = |key: &Principal| {
            self.attributes.keys().all(|name| key.attribute(name) == first.attribute(name))
        };
        keys.retain(is_alike);
        if KeyLimit::of(first) == Some(KeyLimit::OnlyConsole) {
            return Some(format!(
                "{first} has a key only for the console, and no client can call with it. To ask about another, give its `--group`"
            ));
        }
        if KeyLimit::of(first) == Some(KeyLimit::Expired) {
            return Some(format!(
                "each key of {first} has expired, and opens nothing. To ask about a new one, give its `--group`"
            ));
        }
        let in_words = |key: &Principal| {
            let attributes = key.attributes().map(|(name, value)| format!("{name}={value}"));
            let marks = Vec::from_iter(key.groups().map(str::to_owned).chain(attributes));
            if marks.is_empty() { "no group".to_owned() } else { marks.join(", ") }
        };
        let mut kinds = Vec::from_iter(
            keys.iter().filter(|key| KeyLimit::of(key) == KeyLimit::of(first)).map(in_words),
        );
        kinds.dedup();
        (kinds.len() > 1).then(|| format!("{first} has keys that differ: one with {}. Say which with `--group` or `--attribute`", kinds.join("; one with ")))
    }

    /// Those that a client can use come first, and among them those with the groups that are given.
    fn keys(&self, review: &Review) -> Vec<Principal> {
        let subject = self.subject.as_ref().unwrap_or(&self.issuer);
        let mut keys = review.known_callers();
        keys.retain(|known| known.issuer() == self.issuer && known.subject() == subject);
        keys.sort_by_cached_key(|key| {
            let lacks_group = self.groups.iter().any(|group| key.groups().all(|own| own != group));
            let is_other =
                self.attributes.iter().any(|(name, value)| key.attribute(name) != Some(value));
            let marks =
                format!("{:?}", (Vec::from_iter(key.groups()), Vec::from_iter(key.attributes())));
            (KeyLimit::of(key), lacks_group, is_other, key.groups().next().is_some(), marks)
        });
        keys
    }

    pub(crate) fn principal(&self, review: &Review) -> Principal {
        let subject = self.subject.as_ref().unwrap_or(&self.issuer);
        let keys = self.keys(review);
        let known = keys.first();
        let mut caller = Principal::new(&self.issuer, subject)
            .with_groups(&self.groups)
            .with_scopes(&self.scopes);
        if let Some(known) = known.filter(|_| self.groups.is_empty()) {
            caller = caller.with_groups(known.groups());
        }
        let given = self.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in known.into_iter().flat_map(Principal::attributes).chain(given) {
            caller = caller.with_attribute(name, value);
        }
        caller
    }
}
