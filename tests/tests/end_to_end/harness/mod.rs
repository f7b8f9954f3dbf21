//! A folder with a configuration in it, and the programs that run there.

mod api;
mod browser;
mod case;
mod client;
mod desk;
mod issuer;
mod library;
mod mock;
mod person;
mod pooler;
mod probe;
mod provider;
mod psql;
mod server;
mod shop;
mod store;
mod web_server;
mod writer;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Once},
    time::{Duration, Instant},
};

pub(crate) use api::{Api, Received, Reply};
pub(crate) use browser::{Browser, query_of};
pub(crate) use case::Case;
pub(crate) use client::{Client, ERAS, LATEST, Pipe, Wire, request};
pub(crate) use desk::{Desk, held};
pub(crate) use issuer::{Issuer, Key, PUBLIC_URL};
pub(crate) use mock::{Mock, is_running};
pub(crate) use person::{Page, Person};
pub(crate) use pooler::Pooler;
pub(crate) use probe::PROBES;
pub(crate) use provider::Provider;
pub(crate) use psql::psql;
use serde_json::{Value, json};
pub(crate) use server::{Process, Server};
use sha2::{Digest, Sha256};
pub(crate) use shop::{Shop, budget, flow};
pub(crate) use store::{Store, on_both_stores};
use tempfile::TempDir;
pub(crate) use writer::Writer;

/// The user for programs that must not run as root.
pub(crate) const NOBODY: u32 = 65534;

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A program of this workspace, built from the current source.
pub(crate) fn binary(name: &str) -> PathBuf {
    static BUILD: Once = Once::new();
    let fixture = Path::new(env!("CARGO_BIN_EXE_fixture"));
    // Cargo builds only this package's programs for its tests. With `--tests` the features are
    // those of `cargo test --workspace`, so that nothing is compiled twice.
    BUILD.call_once(|| {
        let mut build = Command::new(env!("CARGO"));
        build
            .args(["build", "--quiet", "--workspace", "--bins", "--tests", "--target-dir"])
            .arg(fixture.ancestors().nth(2).unwrap());
        build.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(repository());
        for (name, _) in std::env::vars().filter(|(name, _)| {
            name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_")
                || name == "OUT_DIR"
        }) {
            build.env_remove(name);
        }
        assert!(build.status().unwrap().success());
    });
    fixture.with_file_name(name)
}

/// Waits for something that another process does. The deadline only keeps a failure from hanging.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// The text parts of a tool's result.
pub(crate) fn text(result: &Value) -> String {
    let parts = result["content"].as_array().unwrap_or_else(|| panic!("no result: {result}"));
    Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str())).join("\n")
}

/// The text of a result that must be a success.
#[track_caller]
pub(crate) fn ok(result: Value) -> String {
    assert_eq!(result["isError"], false, "{result}");
    text(&result)
}

/// The text of a result that must be an error.
#[track_caller]
pub(crate) fn refused(result: Value) -> String {
    assert_eq!(result["isError"], true, "{result}");
    text(&result)
}

pub(crate) fn grant(to: &str, permissions: &[&str]) -> String {
    format!("[[permissions.grants]]\n{to}\npermissions = {}\n", json!(permissions))
}

/// An entry for the key `key-of-SUBJECT`, and a grant to it.
pub(crate) fn api_key(subject: &str, permissions: &[&str]) -> String {
    let grant = grant(&format!("issuer = 'api-key'\nsubject = '{subject}'"), permissions);
    key_entry(subject, subject) + &grant
}

/// The entry of the key `key-of-NAME`, with no grant.
pub(crate) fn key_entry(name: &str, subject: &str) -> String {
    let hash = hex::encode(Sha256::digest(format!("key-of-{name}")));
    format!("[[identity.api_keys]]\nsubject = '{subject}'\nsha256 = '{hash}'\n")
}

pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap_or_else(|| panic!("it crashed: {stderr}")),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }

    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }
}

pub(crate) struct Project {
    dir: Arc<TempDir>,
    program: PathBuf,
    environment: BTreeMap<String, String>,
}

impl Project {
    pub(crate) fn of(program: &str) -> Self {
        Self {
            dir: Arc::new(TempDir::new().unwrap()),
            program: binary(program),
            environment: BTreeMap::new(),
        }
    }

    /// The same folder and environment, for another program.
    pub(crate) fn run_by(&self, program: PathBuf) -> Self {
        Self { dir: self.dir.clone(), program, environment: self.environment.clone() }
    }

    /// The fixture product with these tools exposed, and granted to `local` and `anonymous`.
    /// `more` continues the `[mcp]` section.
    pub(crate) fn fixture(exposed: &[&str], more: &str) -> Self {
        let grants = ["local", "anonymous"]
            .map(|issuer| grant(&format!("issuer = '{issuer}'"), &["read", "write"]))
            .concat();
        Self::of("fixture").with(
            "platform.toml",
            &format!("[mcp]\nexposed = {}\n{more}\n{grants}", json!(exposed)),
        )
    }

    /// `platform` with a manifest that continues after its `version` and `permissions`. Every tool
    /// in it is exposed, and `use` is granted to `local` and `anonymous`.
    pub(crate) fn manifest(rest: &str) -> Self {
        let names =
            rest.split("name: ").skip(1).filter_map(|rest| rest.split([',', '\n', ' ']).next());
        let exposed =
            json!(Vec::from_iter(names.filter(|name| name.starts_with(char::is_alphabetic))));
        let grants = ["local", "anonymous"]
            .map(|issuer| grant(&format!("issuer = '{issuer}'"), &["use"]))
            .concat();
        let config =
            format!("[manifest]\nfiles = ['tools.yaml']\n[mcp]\nexposed = {exposed}\n{grants}");
        Self::of("platform")
            .with("tools.yaml", &format!("version: 1\npermissions: {{ use: Use }}\n{rest}"))
            .with("platform.toml", &config)
    }

    pub(crate) fn with(self, file: &str, text: &str) -> Self {
        self.write(file, text);
        self
    }

    /// Adds to the configuration.
    pub(crate) fn configured(self, more: &str) -> Self {
        let config = self.read("platform.toml") + more;
        self.with("platform.toml", &config)
    }

    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.to_owned(), value.to_owned());
        self
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn replace(&self, file: &str, old: &str, new: &str) {
        assert_has(&self.read(file), &[old]);
        self.write(file, &self.read(file).replace(old, new));
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .current_dir(self.dir.path())
            .env_remove("RUST_LOG")
            .envs(&self.environment);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    /// The report of `check`.
    pub(crate) fn check(&self) -> Value {
        let ran = self.run(&["check", "--format", "json"]);
        assert_eq!(ran.code, i32::from(ran.json()["faults"] != json!([])));
        ran.json()
    }

    /// The codes of its `faults` or its `warnings`.
    pub(crate) fn codes(&self, kind: &str) -> Vec<String> {
        self.check()[kind]
            .as_array()
            .unwrap()
            .iter()
            .map(|finding| finding["code"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub(crate) fn call(&self, tool: &str, arguments: Value) -> Value {
        self.run(&["call", tool, &arguments.to_string(), "--format", "json"]).json()
    }

    /// The entry of an exposed tool in `tools/list`.
    pub(crate) fn tool(&self, name: &str) -> Value {
        let listing = self.run(&["tools", "--format", "json"]).json();
        listing["tools"]
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap()
            .clone()
    }

    pub(crate) fn records(&self, filters: &[&str]) -> Vec<Value> {
        let lines = self.run(&[&["audit", "list", "--format", "json"], filters].concat()).success();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The `config.reload` records, once there are so many.
    #[track_caller]
    pub(crate) fn reload_records(&self, count: usize) -> Vec<Value> {
        let mut records = Vec::new();
        eventually(|| {
            records = self.records(&[]);
            records.retain(|record| record["action"] == "config.reload");
            records.len() >= count
        });
        records
    }

    pub(crate) fn outcomes(&self, filters: &[&str]) -> Vec<String> {
        self.records(filters)
            .iter()
            .map(|record| record["outcome"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Makes `audit.key`, and seals with it. The configuration must have an `[audit]` section.
    pub(crate) fn sealed(self) -> Self {
        self.run(&["audit", "keygen", "audit.key"]).success();
        self.replace("platform.toml", "[audit]\n", "[audit]\nsigning_key = '${file:audit.key}'\n");
        self
    }

    pub(crate) fn verify(&self, more: &[&str]) -> Ran {
        self.run(&[&["audit", "verify", "--key", "audit.key.pub"], more].concat())
    }

    pub(crate) fn serve(&self) -> Server {
        Server::start(self.command(&["serve", "--listen", "127.0.0.1:0"]))
    }

    pub(crate) fn stdio(&self, revision: &'static str) -> Pipe {
        Pipe::start(self.command(&["serve", "--stdio"]), revision)
    }
}
