//! What reading any part of a manifest needs: its variables, its secrets, and a place for findings.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use platform_hosting::{
    Declare, Finding, HostStartupError, ValueShape,
    diagnostics::{Diagnostic, Location, without_shell_variables},
};
use regex::Regex;
use serde_json::{Map, Value};

use crate::{
    confined::Confined,
    kept::{Fingerprint, Kept},
    mask::Mask,
    setting::is_setting,
    template::{self, CALLER, IN_HEADERS, Piece, Template},
    written,
};

/// The options after which a shell or an interpreter takes a script.
const BEFORE_A_SCRIPT: [&str; 8] = ["-c", "-lc", "-ec", "-euc", "-e", "-Command", "/c", "/C"];

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^{}]*)\}").expect("it is valid"));

/// Other ways to write a variable, which are taken for one only where a secret is expected.
static FOREIGN_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[ =:])(?:\$[a-z_]{2,30}|\$\(.+\)|\{\{ ?[[:word:].]+ ?\}\})(?:$|[ ;:])")
        .expect("it is valid")
});

/// When a configured value is masked in replies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Secrecy {
    /// If its key or its variable has a secret-shaped name, or it comes from a file.
    ByName,
    /// Also if it comes from a variable and is not plainly a setting, as in an API's `headers` and `query`.
    Credential,
}

pub(crate) struct Reader<'a, 'd> {
    pub(crate) declare: &'a mut Declare<'d>,
    pub(crate) mask: &'a mut Mask,
    /// The manifest's folder.
    pub(crate) dir: PathBuf,
    /// The tool whose entry is being read, which findings then name.
    pub(crate) tool: Option<String>,
    /// Faults that wait for [`report_problems`](Self::report_problems).
    pub(crate) problems: Vec<Diagnostic>,
    /// How many texts could not be expanded so far.
    pub(crate) unset: usize,
    pub(crate) kept: &'a Kept,
    /// Every setting that was expanded since [`begin_settings`](Self::begin_settings), with its place.
    pub(crate) settings: Fingerprint,
    /// That of the commands with no `sandbox`, once one is read.
    pub(crate) usual_confinement: Option<Confined>,
}

impl Reader<'_, '_> {
    pub(crate) fn fault(&mut self, at: Location, message: impl AsRef<str>, help: impl AsRef<str>) {
        self.problems.push(Diagnostic::new(message).at(at).help(help));
    }

    /// Begins on the settings of what is written at `at`, and may be [kept](Kept) across a reload.
    pub(crate) fn begin_settings(&mut self, at: &Location) {
        self.settings = Fingerprint::default();
        self.settings.add(at.file());
        // Once a link to the folder is swapped, the same relative paths lead to other files.
        let folder = self.dir.join(".").canonicalize().unwrap_or_default();
        self.settings.add(folder.as_os_str().as_encoded_bytes());
        self.settings.add(at.path());
    }

    /// The path of a file that is about to be read, from the manifest's folder.
    pub(crate) fn file(&self, written: impl AsRef<Path>) -> PathBuf {
        let path = self.dir.join(written);
        self.declare.files_read().note(&path);
        path
    }

    /// Reports it under the tool whose entry is being read.
    pub(crate) fn report(&mut self, finding: Finding) {
        self.declare.report(match &self.tool {
            Some(tool) => finding.with_tool(tool),
            None => finding,
        });
    }

    pub(crate) fn report_problems(&mut self) {
        for problem in self.problems.drain(..) {
            self.declare.fault(HostStartupError::invalid_manifest(self.tool.as_deref(), problem));
        }
    }

    /// Text with variables and no placeholders. `None` is already reported.
    pub(crate) fn plain(&mut self, text: &str, at: &Location) -> Option<String> {
        self.expand("", text, Secrecy::ByName, at, str::to_owned)
    }

    /// The same for the value of `key`, which is masked if it is a secret or has one in it.
    pub(crate) fn setting(&mut self, key: &str, text: &str, at: &Location) -> Option<String> {
        let value = self.expand(key, text, Secrecy::ByName, at, str::to_owned)?;
        self.mask_url_password(&value);
        for secret in written::named_secrets(&value, self.declare.secret_markers()) {
            self.mask.add(&value[secret]);
        }
        if self.is_secret(key) {
            self.mask.add(&value);
        }
        Some(value)
    }

    /// The same, for a value that is a secret whatever it is called.
    pub(crate) fn secret(&mut self, text: &str, at: &Location) -> Option<String> {
        let secret = self.expand("secret", text, Secrecy::Credential, at, str::to_owned)?;
        self.mask.add(&secret);
        Some(secret)
    }

    /// The value of `key`, with variables and the caller's name.
    pub(crate) fn template(
        &mut self,
        key: &str,
        text: &str,
        secrecy: Secrecy,
        at: &Location,
    ) -> Template {
        let expanded = self.template_text(key, text, secrecy, &CALLER, at);
        Template::parse(&expanded).unwrap_or_default()
    }

    /// The value of an API's header, which may also hold the call's correlation.
    pub(crate) fn header(&mut self, name: &str, text: &str, at: &Location) -> Template {
        let expanded = self.template_text(name, text, Secrecy::Credential, &IN_HEADERS, at);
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
            Value::String(text) => {
                self.template_text(key, text, Secrecy::ByName, &CALLER, at).into()
            }
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.fixed_value(key, item, &at.child(index)))
                .collect(),
            Value::Object(members) => {
                // What stands under a secret-shaped key is secret, whatever it is called itself.
                let is_secret = self.declare.secret_markers().is_secret(key, ValueShape::Object);
                let each = members.iter().map(|(name, member)| {
                    let key = if is_secret { key } else { name };
                    (name.clone(), self.fixed_value(key, member, &at.child(name)))
                });
                each.collect()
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

    /// Expands variables so that their braces stay text, and checks the placeholders that are left.
    fn template_text(
        &mut self,
        key: &str,
        text: &str,
        secrecy: Secrecy,
        known: &[&str],
        at: &Location,
    ) -> String {
        // Startup fails before this could be sent, and a dry run shows the variable.
        let Some(expanded) = self.expand(key, text, secrecy, at, template::escape) else {
            let shown = written::without_secrets(
                text,
                self.is_secret_key(key, secrecy),
                self.declare.secret_markers(),
            );
            return VARIABLE.replace_all(&shown, "$${{$1}}").into_owned();
        };
        let template = Template::checked(&expanded, known, at, &mut self.problems);
        if let [Piece::Text(whole)] = &template.0[..] {
            self.mask_url_password(whole);
            if self.is_secret_key(key, secrecy) {
                self.mask.add(whole);
                // An API may echo `Bearer abc` as `abc`.
                self.mask.add(whole.split_once(' ').map_or("", |(_, credential)| credential));
            }
        }
        expanded
    }

    /// Expands variables, each through `escape`, and notes the secrets among them.
    fn expand(
        &mut self,
        key: &str,
        text: &str,
        secrecy: Secrecy,
        at: &Location,
        escape: fn(&str) -> String,
    ) -> Option<String> {
        let is_secret_key = self.is_secret_key(key, secrecy);
        let text = &*self.without_foreign_variables(key, text, is_secret_key, at);
        let mut variables = Vec::new();
        let expanded = self.declare.expand(text, at, |name, value| {
            variables.push((name.to_owned(), value.to_owned()));
            escape(value)
        });
        for (name, value) in variables {
            let is_secret = is_secret_key || name.starts_with("file:") || self.is_secret(&name);
            if is_secret || secrecy == Secrecy::Credential && !is_setting(key, &value) {
                self.mask.add(&value);
            }
            if is_secret && value.trim().is_empty() && !text.contains(&format!("${{{name}:-")) {
                let empty = Diagnostic::new(format!(
                    "`${{{name}}}` is empty, so no credential would be sent"
                ))
                .at(at.clone())
                .help(format!("give it a value, or write `${{{name}:-}}` if it may be empty"));
                self.report(Finding::warning("empty_credential", empty));
            }
        }
        self.settings.add(at.path());
        self.settings.add(expanded.as_deref().unwrap_or_default());
        self.unset += usize::from(expanded.is_none());
        expanded
    }

    /// Reports a variable that nothing would fill. The value of `key` may be a script, which fills its own.
    pub(crate) fn without_foreign_variables<'t>(
        &mut self,
        key: &str,
        text: &'t str,
        is_secret_key: bool,
        at: &Location,
    ) -> Cow<'t, str> {
        if BEFORE_A_SCRIPT.contains(&key) && text.contains(char::is_whitespace) {
            return text.into();
        }
        let problem = match without_shell_variables(text, at) {
        // It is not quoted, since it could be a real secret that begins with `$`.
        Ok(_) if is_secret_key && FOREIGN_VARIABLE.is_match(text) => {
            Diagnostic::new("this credential is written like another tool's variable, and would be sent as it stands")
                .at(at.clone())
                .help("write a variable as `${NAME}`, or a file as `${file:PATH}`")
        }
        Ok(text) => return text,
        Err(problem) => problem,
    };
        self.report(Finding::fault("unexpanded_variable", problem));
        text.into()
    }

    fn is_secret(&self, name: &str) -> bool {
        self.declare.secret_markers().is_secret(name, ValueShape::Text)
    }

    /// As an API's own query parameter, a bare `key` is its API key.
    fn is_secret_key(&self, key: &str, secrecy: Secrecy) -> bool {
        self.is_secret(key) || secrecy == Secrecy::Credential && key.eq_ignore_ascii_case("key")
    }

    /// Masks the password in a URL, and gives its user and password as HTTP Basic sends them.
    pub(crate) fn mask_url_password(&mut self, text: &str) -> Option<String> {
        let url = url::Url::parse(text).ok()?;
        let [user, password] = [url.username(), url.password().unwrap_or_default()]
            .map(|part| percent_decode_str(part).decode_utf8_lossy());
        if user.is_empty() && password.is_empty() {
            return None;
        }
        let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.mask.add(&password);
        self.mask.add(&basic);
        Some(basic)
    }
}
