//! A `postgres://` URL, read as libpq reads it.

#[cfg(unix)]
mod tunnel;

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use platform_config::{
    Finding,
    diagnostics::{Diagnostic, Location},
};
use sqlx::{
    ConnectOptions, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use url::Url;

/// The driver takes these as they are. Those with hyphens are its own.
const PASSED_ON: [&str; 13] = [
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
    "ssl-cert",
    "ssl-key",
    "statement-cache-capacity",
];
/// Settings of libpq's that the driver lacks, with values that ask for no more than it does.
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

/// A URL that the driver cannot misread. `Debug` shows nothing of it.
#[derive(Clone)]
pub struct PostgresUrl {
    /// What messages call it.
    setting: String,
    /// With only the keys that are passed on.
    url: Url,
    mode: Option<PgSslMode>,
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

    /// The URL for the driver, with its password and its `sslmode`.
    pub fn expose_url(&self) -> &str {
        self.url.as_str()
    }

    /// Opens a connection. Certificates and passwords are read each time, so that renewed ones count.
    /// With `sslrootcert`, no other authority is trusted.
    pub async fn connect(&self) -> Result<PgConnection, sqlx::Error> {
        // PgBouncer refuses a client that sets the digits. And the driver would take
        // `PGSSLROOTCERT=system` for a file.
        let options = PgConnectOptions::from_url(&self.url)?
            .extra_float_digits(None)
            .disable_statement_logging()
            .ssl_root_cert_from_pem(Vec::new());
        match self.authorities() {
            Some(authorities) => self.connect_trusting(authorities, options).await,
            None => options.connect().await,
        }
    }

    #[cfg(not(unix))]
    async fn connect_trusting(
        &self,
        _: &Path,
        _: PgConnectOptions,
    ) -> Result<PgConnection, sqlx::Error> {
        Err(sqlx::Error::Tls(
            "on this system, add the authority to the system's, and write `sslrootcert=system`"
                .into(),
        ))
    }

    #[cfg(unix)]
    async fn connect_trusting(
        &self,
        authorities: &Path,
        options: PgConnectOptions,
    ) -> Result<PgConnection, sqlx::Error> {
        if options.get_socket().is_some() || options.get_host().starts_with('/') {
            return Err(sqlx::Error::Tls(
                "a Unix socket has no TLS; write `sslmode=disable`".into(),
            ));
        }
        let certificate = self.file(["sslcert", "ssl-cert"]);
        let key = self.file(["sslkey", "ssl-key"]);
        let files =
            tunnel::Files { authorities, certificate: certificate.as_deref(), key: key.as_deref() };
        tunnel::connect(options, files).await
    }

    /// The file of the only authorities to trust, if there is one.
    pub fn authorities(&self) -> Option<&Path> {
        let is_verified = matches!(self.mode, Some(PgSslMode::VerifyCa | PgSslMode::VerifyFull));
        self.root.as_deref().filter(|root| is_verified && *root != "system").map(Path::new)
    }

    /// The files of certificates and keys that a connection reads.
    pub fn tls_files(&self) -> Vec<PathBuf> {
        let own =
            [["sslcert", "ssl-cert"], ["sslkey", "ssl-key"]].map(|spellings| self.file(spellings));
        own.into_iter().flatten().chain(self.authorities().map(Path::to_owned)).collect()
    }

    /// What is worth saying of it, for a URL that is written at `at`.
    pub fn findings(&self, at: &Location) -> Vec<Finding> {
        let warning =
            |key: &Diagnostic| Finding::warning("ignored_url_key", key.clone().at(at.clone()));
        self.ignored.iter().map(warning).collect()
    }

    fn file(&self, spellings: [&str; 2]) -> Option<PathBuf> {
        let given = self.url.query_pairs().filter(|(key, _)| spellings.contains(&&**key));
        given.last().map(|(_, file)| PathBuf::from(&*file))
    }

    /// `variable` reads the environment.
    fn read_with(
        text: &str,
        setting: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Diagnostic> {
        // To libpq a URL has no fragment, in which further keys could get lost.
        let mut url = Url::parse(&text.replace('#', "%23")).map_err(|_| invalid(setting))?;
        let written = pairs(url.query().unwrap_or_default()).ok_or_else(|| invalid(setting))?;
        url.set_query(None);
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
        let mode = match read.mode.unwrap_or(PgSslMode::Prefer) {
            PgSslMode::Disable => "disable",
            PgSslMode::Allow | PgSslMode::Prefer => "prefer",
            PgSslMode::Require => "require",
            PgSslMode::VerifyCa => "verify-ca",
            PgSslMode::VerifyFull => "verify-full",
        };
        read.url.query_pairs_mut().append_pair("sslmode", mode);
        PgConnectOptions::from_url(&read.url).map_err(|_| invalid(setting))?;
        Ok(read)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Diagnostic> {
        let is_met =
            MET_ANYWAY.iter().any(|(name, values)| *name == key && values.contains(&value));
        match (key, value) {
            ("sslmode" | "ssl-mode", _) => {
                self.mode = Some(value.parse().map_err(|_| unknown_mode(&self.setting))?)
            }
            ("ssl", "true") | ("requiressl", "1") => self.mode = Some(PgSslMode::Require),
            ("requiressl", "0") => self.mode = Some(PgSslMode::Prefer),
            ("sslrootcert" | "ssl-root-cert" | "ssl-ca", _) => {
                self.root = (!value.is_empty()).then(|| value.to_owned());
            }
            _ if key == "options" || key.starts_with("options[") => {
                // A `+` for a space has always worked here, and could mean nothing else.
                self.url.query_pairs_mut().append_pair(key, &value.replace('+', " "));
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
        use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};

        if self.root.as_deref() == Some("system") {
            let VerifyFull = self.mode.get_or_insert(VerifyFull) else {
                return Err(Diagnostic::new("`sslrootcert=system` needs `sslmode=verify-full`")
                    .help("anyone can get a certificate from those authorities for a name of their own"));
            };
            return Ok(());
        }
        let mode = self.mode.unwrap_or(Prefer);
        if matches!(mode, Disable | Allow | Prefer) {
            if self.root.is_some() && !matches!(mode, Disable) {
                return Err(weak(
                    &self.setting,
                    "`sslrootcert` protects nothing while plain text is allowed",
                ));
            }
            // The driver's `allow` would never use TLS, not even for a server that demands it.
            self.mode = Some(if matches!(mode, Disable) { Disable } else { Prefer });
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

    fn options(url: &PostgresUrl) -> PgConnectOptions {
        url.expose_url().parse().unwrap()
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
            assert_eq!(format!("{:?}", options(&url).get_ssl_mode()), mode, "{query}");
            assert!(url.ignored.is_empty(), "{query}");
            assert_eq!(url.authorities().is_some(), query.contains("ca.pem"), "{query}");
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
        let url = read("connect_timeout=5&application_name=a+b&options=-c+x%3D1&s3cr3t").unwrap();
        let advice = Vec::from_iter(url.ignored.iter().map(Diagnostic::message));
        assert_eq!(
            advice,
            [
                "`audit.store` has the key `connect_timeout`, which has no effect",
                "`audit.store` has a key, which has no effect"
            ]
        );
        let options = options(&url);
        assert_eq!(
            (options.get_application_name(), options.get_options()),
            (Some("a+b"), Some("-c x=1"))
        );
    }
}
