//! `platform.toml`: parsed here, and handed out one section at a time.

mod decode;
mod outline;
mod section;
pub(crate) mod variables;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{
    HostStartupError, LogFormat, SecretMarkers, StartupFailure,
    diagnostics::{Decoder, Diagnostic, Source},
    grants::PermissionOptions,
    options::HostOptions,
    startup::findings::Findings,
};
pub use section::Section;
use variables::Variables;

const MAX_MIB: u64 = 4;

/// A parsed configuration file. Modules claim its sections when the host starts.
#[derive(Clone)]
pub struct Config {
    source: Source,
    sections: Map<String, Value>,
    dir: PathBuf,
    variables: Variables,
    listen: Option<String>,
}

impl Config {
    /// Reads a TOML file of at most 4 MiB. Paths in it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, StartupFailure> {
        let path = path.as_ref();
        let source = Source::read(path, MAX_MIB, outline::outline).map_err(|error| {
            let unreadable = Diagnostic::new(format!("cannot read {}: {error}", path.display()));
            HostStartupError::invalid_configuration(match error.kind() {
                std::io::ErrorKind::NotFound => unreadable.help(
                    "check the path; the `init` command writes a configuration to start from",
                ),
                _ => unreadable,
            })
        })?;
        Ok(Self::from_source(source)?.relative_to(path.parent().unwrap_or(path)))
    }

    /// Parses TOML text. Paths in it are relative to the working directory.
    pub fn parse(text: &str) -> Result<Self, StartupFailure> {
        Self::from_source(Source::new("platform.toml", text, outline::outline))
    }

    /// Parses TOML text that was read from `path`. Paths in it are relative to that file's folder.
    pub fn parse_file(path: impl AsRef<Path>, text: &str) -> Result<Self, StartupFailure> {
        let path = path.as_ref();
        let source = Source::new(path.display().to_string(), text, outline::outline);
        Ok(Self::from_source(source)?.relative_to(path.parent().unwrap_or(path)))
    }

    fn from_source(source: Source) -> Result<Self, StartupFailure> {
        let sections = toml::from_str(source.text()).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let (detail, help) = match (error.message(), source.text().get(span.clone())) {
                ("duplicate key", Some(key)) => {
                    (format!("duplicate key `{key}`"), "keep one of the two")
                }
                (message, _) => (message.to_owned(), "mend the TOML here; text needs quotes"),
            };
            let invalid = Diagnostic::new(format!("not valid TOML: {detail}"));
            HostStartupError::invalid_configuration(invalid.at(source.span(span)).help(help))
        })?;
        Ok(Self {
            source,
            sections,
            dir: PathBuf::new(),
            variables: Variables::default(),
            listen: None,
        })
    }

    /// Makes paths in the configuration relative to `dir`.
    #[must_use]
    pub fn relative_to(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), ..self }
    }

    /// Gives `${name}` a value, here and in manifests, whatever the environment holds.
    #[must_use]
    pub fn variable(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.variables.0.insert(name.into(), value.into());
        self
    }

    /// Overrides `[host] listen`.
    #[must_use]
    pub fn listen(self, address: impl Into<String>) -> Self {
        Self { listen: Some(address.into()), ..self }
    }

    /// Leaves out one key, so that no variable or file that it names is read.
    #[must_use]
    pub fn without(mut self, section: &str, key: &str) -> Self {
        if let Some(Value::Object(keys)) = self.sections.get_mut(section) {
            keys.shift_remove(key);
        }
        self
    }

    /// Reads one section without starting a host. An unset variable in it is a fault.
    pub fn section<T: DeserializeOwned + JsonSchema>(
        &self,
        name: &str,
    ) -> Result<Section<T>, StartupFailure> {
        self.read(Some(name))
    }

    /// Reads all of it as one section, for a module that has a TOML file of its own.
    pub fn whole<T: DeserializeOwned + JsonSchema>(&self) -> Result<Section<T>, StartupFailure> {
        self.read(None)
    }

    fn read<T: DeserializeOwned + JsonSchema>(
        &self,
        name: Option<&str>,
    ) -> Result<Section<T>, StartupFailure> {
        let mut findings = Findings::default();
        let section = self.decode(name, &mut findings);
        findings.require_variables();
        findings.into_result()?;
        Ok(section.expect("a section that cannot be decoded leaves a fault"))
    }

    /// The JSON Schema of a file with `[host]`, `[permissions]` and the given further sections.
    pub(crate) fn json_schema<'a>(sections: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        let own = [
            ("host", Decoder::<HostOptions>::new().schema().clone()),
            ("permissions", Decoder::<PermissionOptions>::new().schema().clone()),
        ];
        let properties = own.into_iter().chain(sections).map(|(name, mut schema)| {
            if let Some(keywords) = schema.as_object_mut() {
                keywords.retain(|keyword, _| keyword != "$schema" && keyword != "title");
            }
            (name.to_owned(), schema)
        });
        json!({
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": "Platform configuration",
            "type": "object",
            "properties": properties.collect::<Map<_, _>>(),
            "additionalProperties": false,
        })
    }

    /// The built-in markers, and those that `[host] secret_markers` adds.
    pub fn secret_markers(&self) -> SecretMarkers {
        let host = self.decode::<HostOptions>(Some("host"), &mut Findings::default());
        let added = host.iter().flat_map(|host| &host.secret_markers);
        added.fold(SecretMarkers::new(), |markers, marker| markers.with(marker))
    }

    /// `[host] log_format`.
    pub fn log_format(&self) -> LogFormat {
        let host = self.decode::<HostOptions>(Some("host"), &mut Findings::default());
        host.and_then(|host| host.log_format).unwrap_or_default()
    }

    /// A key's text before its variables are expanded.
    pub(crate) fn written(&self, section: &str, key: &str) -> Option<&str> {
        self.sections.get(section)?.get(key)?.as_str()
    }

    pub(crate) fn section_names(&self) -> impl Iterator<Item = &str> {
        self.sections.keys().map(String::as_str)
    }

    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    pub(crate) fn variables(&self) -> &Variables {
        &self.variables
    }

    pub(crate) fn listen_override(&self) -> Option<&str> {
        self.listen.as_deref()
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config").field("source", &self.source).finish_non_exhaustive()
    }
}
