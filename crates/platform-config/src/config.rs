//! `platform.toml`: parsed here, and handed out one section at a time.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    FilesRead, Findings, HostStartupError, LogFormat, Protection, SecretMarkers, Section,
    StartupFailure, ValueShape,
    decode::Filling,
    diagnostics::{Diagnostic, Location, Source},
    outline,
    variables::{Unexpanded, Variables, is_only_a_variable, unreadable},
};

const MAX_MIB: u64 = 4;

/// A parsed configuration file. Modules claim its sections when the host starts.
#[derive(Clone)]
pub struct Config {
    source: Source,
    sections: Map<String, Value>,
    dir: PathBuf,
    variables: Variables,
    listen: Option<String>,
    /// `None` for text that the product gave.
    file: Option<PathBuf>,
    /// Each key that is left out, after its section.
    left_out: Vec<(String, String)>,
}

impl Config {
    /// Reads a TOML file of at most 4 MiB. Paths in it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, StartupFailure> {
        Self::load_noting(path.as_ref(), FilesRead::default())
    }

    fn load_noting(path: &Path, files: FilesRead) -> Result<Self, StartupFailure> {
        files.note(path);
        let source = Source::read(path, MAX_MIB, outline::outline).map_err(|error| {
            let unreadable = Diagnostic::new(format!("cannot read {}: {error}", path.display()));
            HostStartupError::invalid_configuration(match error.kind() {
                std::io::ErrorKind::NotFound => unreadable.help(
                    "check the path; the `init` command writes a configuration to start from",
                ),
                _ => unreadable,
            })
        })?;
        files.check_whole(path, &source).map_err(HostStartupError::invalid_configuration)?;
        let mut config = Self::from_source(source)?.relative_to(path.parent().unwrap_or(path));
        let markers = SecretMarkers::new();
        if config.sections.iter().any(|(name, value)| holds_a_secret(name, value, &markers)) {
            files.protect(path, Protection::Secret);
        }
        config.file = Some(path.to_owned());
        config.variables.files = files;
        Ok(config)
    }

    /// The configuration as its file has it now, with all that the product has set on this one.
    /// Text that was parsed stays the same. Every file that is then read is noted in `files`.
    #[doc(hidden)]
    pub fn read_again(&self, files: FilesRead) -> Result<Self, StartupFailure> {
        let mut next = self.clone();
        next.variables.files = files.clone();
        let Some(path) = &self.file else { return Ok(next) };
        let read = Self::load_noting(path, files)?;
        next.source = read.source;
        next.sections = read.sections;
        for (section, key) in std::mem::take(&mut next.left_out) {
            next = next.without(&section, &key);
        }
        Ok(next)
    }

    /// The keys that are written otherwise than in `earlier`, as `section.key`. It gives no value.
    #[doc(hidden)]
    pub fn keys_changed_from(&self, earlier: &Self) -> Vec<String> {
        let mut changed = Vec::new();
        for name in BTreeSet::from_iter(self.sections.keys().chain(earlier.sections.keys())) {
            let [now, before] = [self, earlier].map(|config| config.sections.get(name));
            let keys = [now, before].into_iter().filter_map(|section| section?.as_object());
            let mut keys = BTreeSet::from_iter(keys.flat_map(Map::keys));
            keys.retain(|key| {
                now.and_then(|now| now.get(key)) != before.and_then(|old| old.get(key))
            });
            if keys.is_empty() && now != before {
                changed.push(name.clone());
            }
            changed.extend(keys.into_iter().map(|key| format!("{name}.{key}")));
        }
        changed
    }

    /// The files that it, and the modules that it was given to, have read.
    #[doc(hidden)]
    pub fn files_read(&self) -> &FilesRead {
        &self.variables.files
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
            if let Some(odd_space) = source.odd_space_near(span.start, "TOML") {
                return HostStartupError::invalid_configuration(odd_space);
            }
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
            file: None,
            left_out: Vec::new(),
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
        self.variables.set.insert(name.into(), value.into());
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
        self.left_out.push((section.to_owned(), key.to_owned()));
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

    /// The built-in markers, and those that `[host] secret_markers` adds.
    pub fn secret_markers(&self) -> SecretMarkers {
        let mut markers = SecretMarkers::new();
        for marker in self.of_the_host::<Vec<String>>("secret_markers") {
            markers = markers.with(&marker);
        }
        markers
    }

    /// `[host] log_format`.
    pub fn log_format(&self) -> LogFormat {
        self.of_the_host("log_format")
    }

    /// A key of `[host]` that is needed before the host reads that section, and reports its faults.
    fn of_the_host<T: DeserializeOwned + Default>(&self, key: &str) -> T {
        let mut host = self.values_of("host");
        let value = host.get_mut(key).map(Value::take).unwrap_or_default();
        serde_json::from_value(value).unwrap_or_default()
    }

    /// A key's text before its variables are expanded.
    pub fn written(&self, section: &str, key: &str) -> Option<&str> {
        self.sections.get(section)?.get(key)?.as_str()
    }

    /// The names of the sections that are written.
    #[doc(hidden)]
    pub fn section_names(&self) -> impl Iterator<Item = &str> {
        self.sections.keys().map(String::as_str)
    }

    /// The file, for messages that point into it.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Expands `${NAME}` and `${file:PATH}` in text from another file, such as a manifest. A path is
    /// relative to the file of `at`. Each value passes through `insert` with the name of its variable.
    ///
    /// `None` means that it was reported to `findings`.
    pub fn expand(
        &self,
        text: &str,
        at: &Location,
        insert: impl FnMut(&str, &str) -> String,
        findings: &mut Findings,
    ) -> Option<String> {
        let dir = Path::new(at.file()).parent().unwrap_or(Path::new(""));
        findings.expanded(self.variables.expand(text, dir, at, insert), at, invalid_manifest)
    }

    /// Reads a secret from a file that is named at `at`, as `${file:PATH}` would. Likewise.
    pub fn secret_file(
        &self,
        path: &Path,
        at: &Location,
        findings: &mut Findings,
    ) -> Option<String> {
        let read = self
            .variables
            .read_secret(path)
            .map_err(|error| Unexpanded::Unset(vec![unreadable(path, &error, at)]));
        findings.expanded(read, at, invalid_manifest)
    }

    /// Reads a section, and reports to `findings` what is wrong with it. An absent one reads as
    /// empty, and `None` means that nothing usable was left.
    #[doc(hidden)]
    pub fn checked_section<T: DeserializeOwned + JsonSchema>(
        &self,
        name: &str,
        findings: &mut Findings,
    ) -> Option<Section<T>> {
        self.decode(Some(name), findings)
    }

    /// With no name, the whole file.
    fn decode<T: DeserializeOwned + JsonSchema>(
        &self,
        name: Option<&str>,
        findings: &mut Findings,
    ) -> Option<Section<T>> {
        let (location, written) = match name {
            Some(name) => (self.source.root().child(name), self.sections.get(name).cloned()),
            None => (self.source.root(), Some(Value::Object(self.sections.clone()))),
        };
        Filling { variables: &self.variables, dir: &self.dir, findings }.section(written, location)
    }

    /// A section as it stands in the file, with no variable expanded.
    #[doc(hidden)]
    pub fn written_section(&self, name: &str) -> Option<&Value> {
        self.sections.get(name)
    }

    /// All that is written in a section, with its variables expanded, so it may hold secrets.
    /// It is null if there is no such section.
    #[doc(hidden)]
    pub fn values_of(&self, name: &str) -> Value {
        let mut value = self.sections.get(name).cloned().unwrap_or_default();
        let findings = &mut Findings::default();
        let mut filling = Filling { variables: &self.variables, dir: &self.dir, findings };
        filling.expand_all(&mut value, &Value::Null, &self.source.root().child(name));
        value
    }

    /// What [`listen`](Self::listen) was given.
    #[doc(hidden)]
    pub fn listen_override(&self) -> Option<&str> {
        self.listen.as_deref()
    }
}

/// Whether one is written there itself, and not left to a variable.
fn holds_a_secret(key: &str, value: &Value, markers: &SecretMarkers) -> bool {
    match value {
        Value::Object(members) => {
            members.iter().any(|(key, member)| holds_a_secret(key, member, markers))
        }
        Value::Array(items) => items.iter().any(|item| holds_a_secret(key, item, markers)),
        Value::String(text) if is_only_a_variable(text) && !text.contains(":-") => false,
        Value::String(text) => {
            let is_login = text.contains("://") && text.contains(['@', '?']);
            // Whoever knows such a URL of a chat can post there.
            let is_webhook = text.contains("://hooks.") || text.contains(".webhook.");
            is_login
                || is_webhook
                || key.contains("_key") && !key.ends_with("_file")
                || markers.is_secret(key, ValueShape::Text)
        }
        _ => false,
    }
}

fn invalid_manifest(problem: Diagnostic) -> HostStartupError {
    HostStartupError::invalid_manifest(None, problem)
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config").field("source", &self.source).finish_non_exhaustive()
    }
}
