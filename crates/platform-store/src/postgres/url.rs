//! A `postgres://` URL, read as libpq reads it.

use std::{
    net::IpAddr,
    path::{Path, PathBuf},
};

use percent_encoding::percent_decode_str;
use platform_config::{
    FilesRead, Finding, Protection,
    diagnostics::{Diagnostic, Location},
};
use url::Url;

use super::{
    destination::Destination,
    tls::{Mode, Tls},
};

/// Stands for the host of a URL that has none, which only libpq allows beside a user or a port.
const NO_HOST: &str = "no-host.invalid";
/// These count as they are written.
const PASSED_ON: [&str; 10] = [
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
    "sslcert",
    "sslkey",
];
/// Settings of libpq's that we lack, with values that ask for no more than we do.
const MET_ANYWAY: [(&str, &[&str]); 7] = [
    ("channel_binding", &["disable", "prefer"]),
    ("gssencmode", &["disable", "prefer"]),
    ("sslcertmode", &["allow"]),
    ("sslcompression", &["0"]),
    ("sslnegotiation", &["postgres"]),
    ("sslsni", &["1"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];
/// A key with one of these in it is about how the connection is secured.
const SECURITY: [&str; 8] =
    ["ssl", "tls", "cert", "binding", "gssenc", "encrypt", "requirepeer", "require_auth"];
/// libpq takes these variables for keys that a URL leaves out.
const VARIABLES: [(&str, &str); 8] = [
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
];

/// A URL of which no key about security goes unheeded. `Debug` shows nothing of it.
#[derive(Clone)]
pub struct PostgresUrl {
    /// What messages call it.
    setting: String,
    /// With only the keys that are passed on.
    url: Url,
    mode: Option<Mode>,
    /// A file, or `system`.
    root: Option<String>,
    /// About keys that have no effect, and can do no harm by that.
    ignored: Vec<Diagnostic>,
}

impl PostgresUrl {
    /// Whether `text` is meant as one.
    pub fn is_meant_by(text: &str) -> bool {
        text.starts_with("postgres://") || text.starts_with("postgresql://")
    }

    /// Reads the value of the key `setting`, with libpq's variables for what it leaves out. No
    /// message quotes it.
    pub fn parse(text: &str, setting: &str) -> Result<Self, Diagnostic> {
        Self::read_with(text, setting, |name| std::env::var(name).ok())
    }

    /// The URL with only the keys that count, with its password and its `sslmode`.
    pub fn expose_url(&self) -> &str {
        self.url.as_str()
    }

    /// The files of certificates and keys that a connection reads.
    #[doc(hidden)]
    pub fn tls_files(&self) -> Vec<PathBuf> {
        let Tls { authorities, certificate, key, .. } = self.tls();
        [certificate, key, authorities].into_iter().flatten().collect()
    }

    /// Keeps the programs that the gate starts from those, and from the file that has its password.
    pub fn protect(&self, files: &FilesRead) {
        for file in self.tls_files() {
            files.protect(&file, Protection::ReadOnly);
        }
        for file in self.tls().key.into_iter().chain(self.destination().password_file) {
            files.protect(&file, Protection::Secret);
        }
    }

    /// What is worth saying of it, for a URL that is written at `at`.
    pub fn findings(&self, at: &Location) -> Vec<Finding> {
        let warning =
            |key: &Diagnostic| Finding::warning("ignored_url_key", key.clone().at(at.clone()));
        self.ignored.iter().map(warning).collect()
    }

    pub(super) fn tls(&self) -> Tls {
        let mode = self.mode.unwrap_or(Mode::Prefer);
        let root = self.root.as_ref().filter(|root| mode >= Mode::VerifyCa && *root != "system");
        Tls {
            mode,
            authorities: root.map(PathBuf::from),
            certificate: self.value_of("sslcert").map(PathBuf::from),
            key: self.value_of("sslkey").map(PathBuf::from),
        }
    }

    pub(super) fn destination(&self) -> Destination {
        Destination::new(|key| self.value_of(key), |name| std::env::var(name).ok())
    }

    /// A key goes before the part of the URL that says the same.
    fn value_of(&self, key: &str) -> Option<String> {
        let given = self.url.query_pairs().filter(|(name, _)| name == key);
        let mut given = Vec::from_iter(given.map(|(_, value)| value.into_owned()));
        if key == "options" && !given.is_empty() {
            return Some(given.join(" "));
        }
        given.pop().or_else(|| part_of(&self.url, key))
    }

    /// `variable` reads the environment.
    fn read_with(
        text: &str,
        setting: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Diagnostic> {
        // To libpq a URL has no fragment, in which further keys could get lost.
        let (url, written) = split(&text.replace('#', "%23")).ok_or_else(|| invalid(setting))?;
        let mut read =
            Self { setting: setting.to_owned(), url, mode: None, root: None, ignored: Vec::new() };
        for (name, key) in VARIABLES {
            if let Some(value) = variable(name).filter(|value| !value.is_empty())
                && !written.iter().any(|(other, _)| other == key)
            {
                read.set(key, &value)
                    .map_err(|fault| fault.note(format!("the variable {name} sets it")))?;
            }
        }
        for (key, value) in &written {
            read.set(key, value)?;
        }
        read.settle_tls(variable("HOME"))?;
        let mode = read.tls().mode;
        read.url.query_pairs_mut().append_pair("sslmode", mode.name());
        Ok(read)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Diagnostic> {
        let is_met =
            MET_ANYWAY.iter().any(|(name, values)| *name == key && values.contains(&value));
        match (key, value) {
            ("sslmode" | "ssl-mode", _) => {
                self.mode = Some(Mode::named(value).ok_or_else(|| unknown_mode(&self.setting))?)
            }
            ("ssl", "true") | ("requiressl", "1") => self.mode = Some(Mode::Require),
            ("requiressl", "0") => self.mode = Some(Mode::Prefer),
            ("sslrootcert" | "ssl-root-cert" | "ssl-ca", _) => {
                self.root = (!value.is_empty()).then(|| value.to_owned());
            }
            ("ssl-cert", _) => self.set("sslcert", value)?,
            ("ssl-key", _) => self.set("sslkey", value)?,
            ("port", _) if value.parse::<u16>().is_err() => return Err(invalid(&self.setting)),
            ("hostaddr", _) if value.parse::<IpAddr>().is_err() => {
                return Err(invalid(&self.setting));
            }
            // No statement is kept behind a pooler anyway.
            ("statement-cache-capacity", "0") => {}
            ("options", _) => {
                self.url.query_pairs_mut().append_pair(key, &spaced(value));
            }
            _ if key.starts_with("options[") => {
                let name = key["options[".len()..].trim_end_matches(']');
                let value = value.replace('\\', "\\\\").replace(' ', "\\ ");
                self.url.query_pairs_mut().append_pair("options", &format!("-c {name}={value}"));
            }
            _ if PASSED_ON.contains(&key) => {
                self.url.query_pairs_mut().append_pair(key, value);
            }
            _ if is_met => {}
            _ if SECURITY.iter().any(|word| key.to_lowercase().contains(word)) => {
                return Err(not_honoured(&self.setting, key));
            }
            _ => self.ignored.push(ignored(&self.setting, key)),
        }
        Ok(())
    }

    /// Applies libpq's rules for how `sslmode` and `sslrootcert` bear on each other.
    fn settle_tls(&mut self, home: Option<String>) -> Result<(), Diagnostic> {
        use Mode::{Disable, Prefer, Require, VerifyCa, VerifyFull};

        if self.root.as_deref() == Some("system") {
            let VerifyFull = self.mode.get_or_insert(VerifyFull) else {
                return Err(Diagnostic::new("`sslrootcert=system` needs `sslmode=verify-full`")
                    .help("anyone can get a certificate from those authorities for a name of their own"));
            };
            return Ok(());
        }
        let mode = self.mode.unwrap_or(Prefer);
        if matches!(mode, Disable | Prefer) {
            if self.root.is_some() && !matches!(mode, Disable) {
                return Err(weak(
                    &self.setting,
                    "`sslrootcert` protects nothing while plain text is allowed",
                ));
            }
            return Ok(());
        }
        if self.root.is_none()
            && let Some(default) = home.map(|home| format!("{home}/.postgresql/root.crt"))
            && Path::new(&default).exists()
        {
            self.root = Some(default);
        }
        if matches!(mode, Require) && self.root.is_some() {
            self.mode = Some(VerifyCa);
        }
        if matches!(mode, VerifyCa) && self.root.is_none() {
            return Err(weak(
                &self.setting,
                "`verify-ca` without `sslrootcert` lets any certificate of a public authority pass",
            ));
        }
        Ok(())
    }
}

impl std::fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PostgresUrl").finish_non_exhaustive()
    }
}

/// The URL without its keys, and those. With no host, its user and port are keys too.
fn split(text: &str) -> Option<(Url, Vec<(String, String)>)> {
    let (scheme, rest) = text.split_once("://")?;
    let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let (user, host) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let mut keys = Vec::new();
    let mut url = if host.is_empty() || host.starts_with(':') {
        let whole = Url::parse(&format!("{scheme}://{user}{NO_HOST}{host}")).ok()?;
        for key in ["user", "password", "port"] {
            keys.extend(part_of(&whole, key).map(|value| (key.to_owned(), value)));
        }
        Url::parse(&format!("{scheme}://{rest}")).ok()?
    } else {
        Url::parse(text).ok()?
    };
    keys.extend(pairs(url.query().unwrap_or_default())?);
    url.set_query(None);
    Some((url, keys))
}

/// The part of `url` that says what `key` does.
fn part_of(url: &Url, key: &str) -> Option<String> {
    let written = match key {
        "host" => url.host_str()?.trim_matches(['[', ']']),
        "port" => return url.port().map(|port| port.to_string()),
        "user" => url.username(),
        "password" => url.password()?,
        "dbname" => url.path().trim_start_matches('/'),
        _ => return None,
    };
    (!written.is_empty()).then(|| percent_decode_str(written).decode_utf8_lossy().into_owned())
}

/// Programs that encode a URL as a form write `-c+x=1+-c+y=2`. The `+` of `Etc/GMT+8` is meant.
fn spaced(options: &str) -> String {
    options.replace("-c+", "-c ").replace("+-", " -")
}

/// Unlike in a web form, `+` is no space here.
fn pairs(query: &str) -> Option<Vec<(String, String)>> {
    let decoded = |text| percent_decode_str(text).decode_utf8().map(String::from).ok();
    let mut pairs = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        pairs.push((decoded(key)?, decoded(value)?));
    }
    Some(pairs)
}

/// A parser's own words could quote the URL.
fn invalid(setting: &str) -> Diagnostic {
    Diagnostic::new(format!("`{setting}` is not a valid PostgreSQL URL"))
        .help("percent-encode any punctuation in its password")
}

fn weak(setting: &str, why: &str) -> Diagnostic {
    Diagnostic::new(format!("in `{setting}`, {why}")).help("use `sslmode=verify-full`")
}

fn unknown_mode(setting: &str) -> Diagnostic {
    Diagnostic::new(format!("`{setting}` has an `sslmode` that does not exist"))
        .help("use disable, allow, prefer, require, verify-ca or verify-full")
}

fn not_honoured(setting: &str, key: &str) -> Diagnostic {
    Diagnostic::new(format!(
        "`{setting}` secures its connection with {}, which would be ignored",
        named(key)
    ))
    .suggest(key, ["sslmode", "sslrootcert", "sslcert", "sslkey"])
    .help(
        "remove it, and use `sslmode=verify-full`, with `sslrootcert` for an authority of your own",
    )
}

fn ignored(setting: &str, key: &str) -> Diagnostic {
    Diagnostic::new(format!("`{setting}` has {}, which has no effect", named(key)))
        .suggest(key, PASSED_ON)
        .help("remove it")
}

/// What does not look like a key may be the rest of a password that has a `?` or a `&` in it.
fn named(key: &str) -> String {
    if key.len() <= 32 && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
        format!("the key `{key}`")
    } else {
        "a key".to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(query: &str) -> Result<PostgresUrl, Diagnostic> {
        PostgresUrl::read_with(
            &format!("postgres://ann@db.invalid/audit?{query}"),
            "audit.store",
            |_| None,
        )
    }

    #[test]
    fn a_url_leads_where_libpq_would_go() {
        let variable = |name: &str| match name {
            "PGHOST" => Some("other".to_owned()),
            "PGUSER" => Some("bob".to_owned()),
            _ => None,
        };
        for (text, expected) in [
            ("ann:p%40ss@/crm?host=/socket/dir", "ann:p@ss /socket/dir 5432 crm"),
            ("ann@:6432/crm", "ann: other 6432 crm"),
            ("%2Fsocket%2Fdir/a%20b", "bob: /socket/dir 5432 a b"),
            ("[::1]:1?user=cy&port=2", "cy: ::1 2 cy"),
            ("?dbname=crm", "bob: other 5432 crm"),
        ] {
            let url = PostgresUrl::read_with(&format!("postgres://{text}"), "s", |_| None).unwrap();
            let Destination { user, password, host, port, database, .. } =
                Destination::new(|key| url.value_of(key), variable);
            let password = password.unwrap_or_default();
            assert_eq!(format!("{user}:{password} {host} {port} {database}"), expected);
        }
    }

    #[test]
    fn tls_is_what_libpq_makes_of_the_url() {
        for (query, mode) in [
            ("", "Prefer"),
            ("ssl=true", "Require"),
            ("requiressl=1", "Require"),
            ("sslmode=allow", "Prefer"),
            ("sslmode=disable&ssl=true", "Require"),
            ("ssl=true&sslmode=verify-full", "VerifyFull"),
            ("sslmode=require&sslrootcert=ca.pem", "VerifyCa"),
            ("sslrootcert=ca.pem&ssl=true", "VerifyCa"),
            ("sslrootcert=system", "VerifyFull"),
            ("application_name=a#b&sslmode=require&channel_binding=prefer", "Require"),
        ] {
            let url = read(query).unwrap();
            assert_eq!(format!("{:?}", url.tls().mode), mode, "{query}");
            assert!(url.ignored.is_empty(), "{query}");
            assert_eq!(url.tls().authorities.is_some(), query.contains("ca.pem"), "{query}");
        }
    }

    #[test]
    fn a_key_about_tls_that_would_be_ignored_is_a_fault() {
        for (query, words) in [
            ("sslMode=verify-full", "did you mean `sslmode`?"),
            ("channel_binding=require", "`channel_binding`, which would be ignored"),
            ("ssl=1", "`ssl`, which would be ignored"),
            ("sslcrl=revoked.pem", "`sslcrl`, which would be ignored"),
            ("ssl_min_protocol_version=TLSv1.3", "would be ignored"),
            ("sslmode=verify", "does not exist"),
            ("sslmode=require&sslrootcert=system", "needs `sslmode=verify-full`"),
            ("sslrootcert=ca.pem", "protects nothing"),
            ("sslmode=prefer&sslrootcert=ca.pem", "protects nothing"),
            ("sslmode=verify-ca", "without `sslrootcert`"),
            ("port=many", "not a valid PostgreSQL URL"),
        ] {
            let fault = read(query).err().unwrap().to_string();
            assert!(fault.contains(words), "{query}: {fault}");
        }
    }

    #[test]
    fn variables_fill_in_what_the_url_leaves_out() {
        let variable = |name: &str| (name == "PGCHANNELBINDING").then(|| "require".to_owned());
        let fault =
            PostgresUrl::read_with("postgres://db.invalid", "audit.store", variable).err().unwrap();
        assert!(fault.to_string().contains("PGCHANNELBINDING"), "{fault}");
        assert!(
            PostgresUrl::read_with(
                "postgres://db.invalid?channel_binding=disable",
                "audit.store",
                variable
            )
            .is_ok()
        );
    }

    #[test]
    fn other_keys_are_warned_of_and_a_plus_is_a_plus() {
        let url = read("connect_timeout=5&application_name=a+b&options=-c+x%3D1+-c+z=GMT+8&s3cr3t")
            .unwrap();
        let advice = Vec::from_iter(url.ignored.iter().map(Diagnostic::message));
        assert_eq!(
            advice,
            [
                "`audit.store` has the key `connect_timeout`, which has no effect",
                "`audit.store` has a key, which has no effect"
            ]
        );
        assert_eq!(url.value_of("application_name").unwrap(), "a+b");
        assert_eq!(url.value_of("options").unwrap(), "-c x=1 -c z=GMT+8");
    }
}
