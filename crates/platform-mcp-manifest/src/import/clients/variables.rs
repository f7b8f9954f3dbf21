//! Turns a client's variables into a manifest's, and so too whatever may be a credential.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use heck::ToShoutySnakeCase;
use platform_hosting::{SecretMarkers, ValueShape};
use regex::{Captures, Regex};

use crate::{mask::Mask, pattern::pattern, written::without_secrets};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^{}]*)\}"));
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z_][A-Za-z0-9_]*$"));
/// What an argument has before its value, as in `--token=`, `--env=KEY=` or `Authorization: `.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:--?[A-Za-z-]+=)?(?:[A-Za-z_][A-Za-z_-]*=|[A-Z][A-Za-z-]*: ?)?"));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i:bearer |basic |token )?"));
/// Names that the markers pass as a parameter's, and that in a client's file mostly hold a secret.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:^|[_-])(?:key|pat|pass|pw|pwd|auth|dsn|cookie|bearer|jwt|token|secret)(?:$|[=:])",
    )
});
/// Values that only a machine would make.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-)[\w-]{8}|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-",
    )
});
static RUN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:sha256:)?[A-Za-z0-9]{16,}"));
/// A switch, a small number, a word such as `eu-west-1`, a path, or a URL.
static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:|[0-9.]{1,5}|[A-Z]{1,8}|[A-Z]?[a-z]{1,12}(?:-[a-z]{1,12}){0,2}(?:-[0-9]{1,2})?|(?:[.~]{0,2}/|[A-Z]:\\|https?://)[^{}]*)$",
    )
});

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// It is no credential.
    Path,
    Url,
    Argument {
        index: usize,
        after: &'a str,
    },
    Variable(&'a str),
    Header(&'a str),
}

#[derive(Default)]
pub(super) struct Setting {
    /// For the manifest.
    pub(super) draft: String,
    /// For starting the server now. An unset variable is empty in it.
    pub(super) value: String,
}

impl Setting {
    pub(super) fn push(&mut self, more: Self) {
        self.draft += &more.draft;
        self.value += &more.value;
    }

    pub(super) fn push_text(&mut self, text: &str) {
        self.draft += text;
        self.value += text;
    }
}

struct Variable {
    /// `None` if it is not set.
    value: Option<String>,
    origin: String,
}

pub(super) struct Variables<'a> {
    markers: &'a SecretMarkers,
    workspace: PathBuf,
    /// What the client's file, and what the manifest, calls the server that is being read.
    written: String,
    server: String,
    all: BTreeMap<String, Variable>,
    /// The names that the client's file uses itself, which must not come to mean another secret.
    reserved: BTreeSet<String>,
    /// The names that the program which is being read has in its `env`, and expands by itself.
    left_to_program: BTreeSet<String>,
    mask: Mask,
}

impl<'a> Variables<'a> {
    pub(super) fn new(markers: &'a SecretMarkers) -> Self {
        Self {
            markers,
            workspace: PathBuf::new(),
            written: String::new(),
            server: String::new(),
            all: BTreeMap::new(),
            reserved: BTreeSet::new(),
            left_to_program: BTreeSet::new(),
            mask: Mask::default(),
        }
    }

    pub(super) fn reserve_those_in(&mut self, file: &str) {
        self.reserved.extend(REFERENCE.captures_iter(file).map(|found| name_in(&found[1]).0));
    }

    /// `mcp-remote` is given `--header Authorization:${NAME}` in this way, with `NAME` in its `env`.
    pub(super) fn leave_to_program(&mut self, names: BTreeSet<String>) {
        self.left_to_program = names;
    }

    pub(super) fn begin(&mut self, written: &str, server: &str, workspace: &Path) {
        workspace.clone_into(&mut self.workspace);
        written.clone_into(&mut self.written);
        server.clone_into(&mut self.server);
        self.left_to_program.clear();
    }

    pub(super) fn path(&mut self, written: &str) -> Result<PathBuf, String> {
        let path = self.translated(written)?.value;
        Ok(self.workspace.join(path))
    }

    pub(super) fn mask(&self) -> Mask {
        self.mask.clone()
    }

    /// Those that `draft` has, each with its origin.
    pub(super) fn named_in(&self, draft: &str) -> Vec<(String, String)> {
        let is_needed = |name: &String| name != "HOME" && draft.contains(&format!("${{{name}}}"));
        let named = self.all.iter().filter(|(name, _)| is_needed(name));
        named.map(|(name, variable)| (name.clone(), variable.origin.clone())).collect()
    }

    pub(super) fn unset_in(&self, draft: &str) -> Vec<String> {
        let named = self.named_in(draft).into_iter().map(|(name, _)| name);
        named.filter(|name| self.all[name].value.is_none()).collect()
    }

    pub(super) fn setting(&mut self, place: Place<'_>, text: &str) -> Result<Setting, String> {
        let mut setting = self.without_credential(place, text)?;
        for name in &self.left_to_program {
            setting.draft =
                setting.draft.replace(&format!("${{{name}}}"), &format!("$${{{name}}}"));
        }
        Ok(setting)
    }

    fn without_credential(&mut self, place: Place<'_>, text: &str) -> Result<Setting, String> {
        let setting = self.translated(text)?;
        let (key, label) = match place {
            Place::Path => return Ok(setting),
            Place::Url => ("", ""),
            Place::Variable(name) | Place::Header(name) => (name, ""),
            Place::Argument { after, .. } => {
                let label = LABEL.find(text).map_or("", |label| label.as_str());
                let follows_option =
                    after.starts_with('-') && !after.contains('=') && !text.starts_with('-');
                (if label.is_empty() && follows_option { after } else { label }, label)
            }
        };
        let scheme = SCHEME.find(&text[label.len()..]).map_or("", |scheme| scheme.as_str());
        let (kept, draft) = setting.draft.split_at(label.len() + scheme.len());
        let is_credential = self.is_credential(key, draft);
        // In these two places, whatever is not plainly a setting is kept out of the draft too.
        let is_doubtful = matches!(place, Place::Variable(_) | Place::Header(_))
            && !PLAIN.is_match(&REFERENCE.replace_all(draft, ""));
        if !is_credential && !is_doubtful {
            return Ok(setting);
        }
        let value = &setting.value[kept.len()..];
        self.mask.add(value);
        let (name, whole) = self.name_for(place, key, value, is_credential);
        let part = if kept.is_empty() { String::new() } else { format!(" after `{kept}`") };
        let origin = format!("the value{part} in {whole} of `{}`", self.written);
        self.all.entry(name.clone()).or_insert(Variable { value: Some(value.to_owned()), origin });
        Ok(Setting { draft: format!("{kept}${{{name}}}"), value: setting.value })
    }

    fn is_credential(&self, key: &str, draft: &str) -> bool {
        let literal = REFERENCE.replace_all(draft, "");
        if Path::new(draft).is_absolute() && Path::new(draft).exists() {
            return false;
        }
        let is_generated = |run: regex::Match<'_>| {
            let has = |test: fn(&u8) -> bool| run.as_str().bytes().any(|byte| test(&byte));
            let is_mixed =
                has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase) && run.len() >= 24;
            !run.as_str().starts_with("sha256:") && (has(u8::is_ascii_digit) || is_mixed)
        };
        let is_named = self.names_a_secret(key);
        let is_login = ["-u", "--user"].contains(&key) && literal.contains(':');
        without_secrets(draft, is_named || is_login, self.markers) != draft
            || GENERATED.is_match(&literal)
            || RUN.find_iter(&literal).any(is_generated)
    }

    fn is_secret(&self, name: &str) -> bool {
        self.markers.is_secret(name, ValueShape::Text)
    }

    pub(super) fn names_a_secret(&self, key: &str) -> bool {
        self.is_secret(key) || SUSPECT.is_match(key)
    }

    /// A variable's name that means nothing else, and words for the place.
    fn name_for(
        &self,
        place: Place<'_>,
        key: &str,
        value: &str,
        is_credential: bool,
    ) -> (String, String) {
        let (stem, origin) = match place {
            Place::Variable(name) => (name, format!("`env.{name}`")),
            Place::Header(name) => (name, format!("`headers.{name}`")),
            Place::Argument { index, .. } => (key, format!("argument {}", index + 1)),
            Place::Url | Place::Path => ("url", "`url`".to_owned()),
        };
        let stem = stem.replace(|c: char| !c.is_ascii(), "");
        let mut own = format!("{} {stem}", self.server).to_shouty_snake_case();
        if own.starts_with(|c: char| c.is_ascii_digit()) {
            own.insert(0, '_');
        }
        // Only under such a name is its value masked in replies.
        if is_credential && !self.is_secret(&own) {
            own += "_SECRET";
        }
        let is_usual =
            matches!(place, Place::Variable(name) if self.is_secret(name) && NAME.is_match(name));
        let usual = is_usual.then(|| key.to_owned());
        let numbered =
            (2..).map(|number| format!("{}_{number}_SECRET", own.trim_end_matches("_SECRET")));
        let mut candidates = usual.into_iter().chain([own.clone()]).chain(numbered);
        let is_free = |name: &String| {
            !self.reserved.contains(name)
                && self.all.get(name).is_none_or(|known| known.value.as_deref() == Some(value))
        };
        (candidates.find(is_free).expect("the numbers never end"), origin)
    }

    /// With the client's own `${…}` in a manifest's form.
    fn translated(&mut self, text: &str) -> Result<Setting, String> {
        let mut settings = Vec::new();
        for found in REFERENCE.captures_iter(text) {
            settings.push(self.referred(&found[1])?);
        }
        if REFERENCE.replace_all(text, "").contains("${") {
            return Err("it has a `${` that is never closed".to_owned());
        }
        let filled = |part: fn(&Setting) -> &str| {
            let mut each = settings.iter();
            REFERENCE
                .replace_all(text, |_: &Captures<'_>| each.next().map_or("", part))
                .into_owned()
        };
        Ok(Setting {
            draft: filled(|setting| &setting.draft),
            value: filled(|setting| &setting.value),
        })
    }

    fn referred(&mut self, reference: &str) -> Result<Setting, String> {
        let literal = |text: String| Ok(Setting { draft: text.clone(), value: text });
        let (name, default) = match reference {
            "workspaceFolder" | "workspaceRoot" => {
                return literal(self.workspace.display().to_string());
            }
            "workspaceFolderBasename" => {
                return literal(
                    self.workspace.file_name().unwrap_or_default().display().to_string(),
                );
            }
            "pathSeparator" | "/" => return literal(std::path::MAIN_SEPARATOR.to_string()),
            _ if self.left_to_program.contains(reference) => {
                return literal(format!("${{{reference}}}"));
            }
            _ => name_in(reference),
        };
        if !NAME.is_match(&name) {
            let kind = reference.split(':').next().unwrap_or_default();
            return Err(format!("only its client can fill in its `${{{kind}:…}}`"));
        }
        let set = std::env::var(&name).ok();
        let value = set.clone().or(default.map(str::to_owned)).unwrap_or_default();
        if self.is_secret(&name) || reference.starts_with("input:") {
            self.mask.add(&value);
        }
        let default = default
            .filter(|default| PLAIN.is_match(default) && !self.is_credential(&name, default));
        if let Some(default) = default {
            return Ok(Setting { draft: format!("${{{name}:-{default}}}"), value });
        }
        let origin = match reference.strip_prefix("input:") {
            Some(id) => format!("the input `{id}` of `{}`", self.written),
            None => format!("`{}` takes it from the environment", self.written),
        };
        self.all.entry(name.clone()).or_insert(Variable { value: set, origin });
        Ok(Setting { draft: format!("${{{name}}}"), value })
    }
}

/// The variable that a client's `${…}` stands for, and its default.
fn name_in(reference: &str) -> (String, Option<&str>) {
    match reference.split_once(':') {
        None if reference == "userHome" => ("HOME".to_owned(), None),
        Some(("env", name)) => (name.to_owned(), None),
        Some(("input", id)) => (id.to_shouty_snake_case(), None),
        Some((name, rest)) if rest.starts_with('-') => (name.to_owned(), Some(&rest[1..])),
        _ => (reference.to_owned(), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drafted(place: Place<'_>, text: &str) -> String {
        let markers = SecretMarkers::new();
        let mut variables = Variables::new(&markers);
        variables.begin("My Server", "my_server", "/work".as_ref());
        let setting = variables.setting(place, text).unwrap();
        assert!(text.contains("${") || setting.value == text);
        setting.draft
    }

    fn after(option: &str) -> Place<'_> {
        Place::Argument { index: 0, after: option }
    }

    #[test]
    fn a_credential_becomes_a_variable_wherever_it_stands() {
        for (place, text, draft) in [
            (Place::Variable("GITHUB_TOKEN"), "hunter", "${GITHUB_TOKEN}"),
            (Place::Variable("BRAVE_KEY"), "hunter", "${BRAVE_KEY}"),
            (Place::Variable("LOGIN"), "ann:Hunter2", "${MY_SERVER_LOGIN}"),
            (Place::Variable("DB"), "https://ann:hunter@db.invalid", "${MY_SERVER_DB_SECRET}"),
            (Place::Header("Authorization"), "Bearer hunter", "Bearer ${MY_SERVER_AUTHORIZATION}"),
            (after("--api-key"), "hunter", "${MY_SERVER_API_KEY}"),
            (after("x"), "--token=hunter", "--token=${MY_SERVER_TOKEN}"),
            (after("-e"), "DB_PASSWORD=hunter", "DB_PASSWORD=${MY_SERVER_DB_PASSWORD}"),
            (
                after("--header"),
                "Authorization: Bearer hunter",
                "Authorization: Bearer ${MY_SERVER_AUTHORIZATION}",
            ),
            (after("x"), "postgres://ann:hunter@db.invalid/crm", "${MY_SERVER_SECRET}"),
            (after("x"), "ghp_hunterhunter", "${MY_SERVER_SECRET}"),
            (after("--config"), r#"{"apiKey":"hunter"}"#, "${MY_SERVER_CONFIG_SECRET}"),
            (
                Place::Url,
                "https://mcp.invalid/s/Zm9vYmFyMTIzNDU2Nzg5/mcp",
                "${MY_SERVER_URL_SECRET}",
            ),
            (Place::Url, "https://mcp.invalid/mcp?api_key=hunter", "${MY_SERVER_URL_SECRET}"),
            (Place::Variable("TOKEN"), "${NO_SUCH_TOKEN:-hunter}", "${NO_SUCH_TOKEN}"),
        ] {
            assert_eq!(drafted(place, text), draft, "{text}");
        }
    }

    #[test]
    fn a_setting_stays_and_a_clients_variable_becomes_ours() {
        for (place, text, draft) in [
            (Place::Variable("LOG_LEVEL"), "debug", "debug"),
            (Place::Variable("REGION"), "eu-west-1", "eu-west-1"),
            (
                after("-y"),
                "@modelcontextprotocol/server-filesystem@2026.8.31",
                "@modelcontextprotocol/server-filesystem@2026.8.31",
            ),
            (after("-e"), "GITHUB_TOKEN", "GITHUB_TOKEN"),
            (after("x"), "${workspaceFolder}${/}docs", "/work/docs"),
            (after("x"), "${userHome}/notes", "${HOME}/notes"),
            (Place::Url, "https://mcp.invalid/mcp", "https://mcp.invalid/mcp"),
            (Place::Header("Authorization"), "Bearer ${input:api-token}", "Bearer ${API_TOKEN}"),
            (Place::Variable("API_KEY"), "${env:THEIR_KEY}", "${THEIR_KEY}"),
            (Place::Variable("MODE"), "${MODE:-fast}", "${MODE:-fast}"),
        ] {
            assert_eq!(drafted(place, text), draft, "{text}");
        }
    }
}
