//! Reads one manifest while the host declares, and reports all that is wrong with it.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use platform_hosting::{
    Declare, HostStartupError, StartupWarning, ValueShape,
    diagnostics::{Decoder, Diagnostic, Location, Source},
};
use serde_json::{Map, Value};

use crate::{
    document::{self, RepeatedKeys},
    format::{ApiEntry, ManifestFile, ToolEntry},
    http::Api,
    mask::Mask,
    openapi::Document,
    template::{self, CALLER, Piece, Template},
    tool::{self, ManifestTool},
};

/// A shorter value is taken for a setting, such as a version or a tenant, unless its name says otherwise.
const SHORTEST_UNNAMED_SECRET: usize = 8;

/// When a configured value is masked in replies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrecy {
    /// If its key or its variable has a secret-shaped name.
    ByName,
    /// Also if it comes from a variable at all, as an API's `headers` and `query` may.
    Credential,
}

pub(crate) enum Description {
    None,
    /// That is already reported.
    Unreadable,
    Read(Document),
}

pub(crate) type Apis = BTreeMap<String, (Arc<Api>, Description)>;

pub(crate) struct Loader<'a, 'd> {
    pub(crate) declare: &'a mut Declare<'d>,
    pub(crate) mask: &'a mut Mask,
    /// The manifest's folder.
    pub(crate) dir: PathBuf,
    pub(crate) problems: Vec<Diagnostic>,
}

impl Loader<'_, '_> {
    pub(crate) fn load(mut self, source: &Source) -> Vec<ManifestTool> {
        source.redact(self.declare.secret_markers());
        let root = source.root();
        let Some(file) = self.decode(source) else {
            self.problems.drain(..).for_each(|problem| {
                self.declare.unreadable(HostStartupError::invalid_manifest(None, problem))
            });
            return Vec::new();
        };
        for (name, description) in file.permissions.iter().flatten() {
            self.declare.permission_at(
                name,
                description,
                root.child("permissions").child(name).key(),
            );
        }
        let apis = file.apis.into_iter().flatten().map(|(name, entry)| {
            let api = self.api(&name, &entry, &root.child("apis").child(&name));
            (name, api)
        });
        let apis: Apis = apis.collect();
        self.report(None);

        let decoder = Decoder::<ToolEntry>::new();
        let tools = file.tools.into_iter().flatten().enumerate().filter_map(|(index, written)| {
            let (at, name) =
                (root.child("tools").child(index), written["name"].as_str().map(str::to_owned));
            let entry = decoder.decode(written, &at, &mut self.problems);
            let tool = entry.map(|entry| tool::build(entry, &apis, &at, &mut self));
            self.report(name.as_deref());
            tool
        });
        let tools: Vec<ManifestTool> = tools.collect();
        for (name, (api, _)) in &apis {
            for key in api.fixed.keys().filter(|key| !tools.iter().any(|tool| tool.fixes(key))) {
                let unused = Diagnostic::new(format!(
                    "no tool has a parameter `{key}` for API `{name}` to fix"
                ))
                .at(root.child("apis").child(name).child("fixed").child(key).key())
                .help(
                    "check its spelling: a parameter that is not fixed is the caller's to choose",
                );
                self.declare.warn(StartupWarning::new("unused_fixed", unused));
            }
        }
        tools
    }

    fn decode(&mut self, source: &Source) -> Option<ManifestFile<Value>> {
        let value = document::parse(source, RepeatedKeys::Refuse)
            .map_err(|problem| self.problems.push(problem))
            .ok()?;
        let file: ManifestFile<Value> =
            Decoder::new().decode(value, &source.root(), &mut self.problems)?;
        if file.version != 1 {
            let fault = Diagnostic::new(format!(
                "this release cannot read a manifest of version {}",
                file.version
            ));
            self.problems.push(
                fault
                    .at(source.root().child("version"))
                    .help("write `version: 1`, or use a newer release"),
            );
            return None;
        }
        (file.tools.is_some() || self.problems.is_empty()).then_some(file)
    }

    fn api(&mut self, name: &str, entry: &ApiEntry, at: &Location) -> (Arc<Api>, Description) {
        let api = Arc::new(Api::new(name, entry, at, self));
        let Some(written) = &entry.openapi else { return (api, Description::None) };
        let at = at.child("openapi");
        let read = self.plain(written, &at).map(|path| Document::read(&self.dir.join(path)));
        let problem = match read {
            Some(Ok(document)) => return (api, Description::Read(document)),
            Some(Err(problem)) if problem.location().is_some() => problem,
            Some(Err(problem)) => problem
                .at(at)
                .help("`openapi` is a file, relative to the manifest; a URL is not fetched"),
            // Tools cannot be checked without it, so here an unset variable stops `check` too.
            None => Diagnostic::new("the OpenAPI file has no name")
                .at(at.key().child(""))
                .help("set the variable in it"),
        };
        self.problems.push(problem);
        (api, Description::Unreadable)
    }

    fn report(&mut self, tool: Option<&str>) {
        self.problems.drain(..).for_each(|problem| {
            self.declare.fault(HostStartupError::invalid_manifest(tool, problem))
        });
    }

    /// Text with variables and no placeholders. `None` is already reported.
    pub(crate) fn plain(&mut self, text: &str, at: &Location) -> Option<String> {
        let markers = self.declare.secret_markers().clone();
        self.declare.expand(text, at, |name, value| {
            if markers.is_secret(name, ValueShape::Text) {
                self.mask.add(value);
            }
            value.to_owned()
        })
    }

    /// The value of `key`, with variables and the caller's name.
    pub(crate) fn template(
        &mut self,
        key: &str,
        text: &str,
        secrecy: Secrecy,
        at: &Location,
    ) -> Template {
        let expanded = self.expand(key, text, secrecy, at);
        Template::parse(&expanded).unwrap_or_default()
    }

    /// Values for `fixed`, whose strings are left as checked templates.
    pub(crate) fn fixed(
        &mut self,
        values: &Map<String, Value>,
        at: &Location,
    ) -> Map<String, Value> {
        values
            .iter()
            .map(|(key, value)| (key.clone(), self.fixed_value(key, value, &at.child(key))))
            .collect()
    }

    fn fixed_value(&mut self, key: &str, value: &Value, at: &Location) -> Value {
        match value {
            Value::String(text) => self.expand(key, text, Secrecy::ByName, at).into(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.fixed_value(key, item, &at.child(index)))
                .collect(),
            Value::Object(members) => {
                // What stands under a secret-shaped key is secret, whatever it is called itself.
                let secret = self.declare.secret_markers().is_secret(key, ValueShape::Object);
                let members = members.iter().map(|(name, member)| {
                    (
                        name.clone(),
                        self.fixed_value(if secret { key } else { name }, member, &at.child(name)),
                    )
                });
                members.collect()
            }
            Value::Number(number)
                if self.declare.secret_markers().is_secret(key, ValueShape::Number) =>
            {
                self.mask.add(&number.to_string());
                value.clone()
            }
            other => other.clone(),
        }
    }

    /// Expands variables so that their braces stay text, and notes the secrets among them.
    fn expand(&mut self, key: &str, text: &str, secrecy: Secrecy, at: &Location) -> String {
        let mut variables = Vec::new();
        let expanded = self.declare.expand(text, at, |name, value| {
            variables.push((name.to_owned(), value.to_owned()));
            template::escape(value)
        });
        let expanded = expanded.unwrap_or_default();
        let template = Template::checked(&expanded, &CALLER, at, &mut self.problems);

        let markers = self.declare.secret_markers().clone();
        let is_secret = |name: &str| markers.is_secret(name, ValueShape::Text);
        // As an API's own query parameter, a bare `key` is its API key.
        let secret_key =
            is_secret(key) || secrecy == Secrecy::Credential && key.eq_ignore_ascii_case("key");
        for (name, value) in &variables {
            if secret_key
                || is_secret(name)
                || secrecy == Secrecy::Credential && value.len() >= SHORTEST_UNNAMED_SECRET
            {
                self.mask.add(value);
            }
        }
        if let [Piece::Text(whole)] = &template.0[..] {
            self.mask_url_password(whole);
            if secret_key {
                self.mask.add(whole);
                // An API may echo `Bearer abc` as `abc`.
                self.mask.add(whole.split_once(' ').map_or("", |(_, credential)| credential));
            }
        }
        expanded
    }

    pub(crate) fn mask_url_password(&mut self, text: &str) {
        let Ok(url) = url::Url::parse(text) else { return };
        let [user, password] = [url.username(), url.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy());
        if !user.is_empty() || !password.is_empty() {
            self.mask.add(&password);
            // This is how they are sent.
            self.mask.add(&BASE64_STANDARD.encode(format!("{user}:{password}")));
        }
    }
}
