//! Fixes the version of a server's package, and drafts a sandbox from what its command names.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use platform_hosting::Protection;
use platform_process::{Confinement, Network, Program, Sandbox, installation_of};
use platform_upstream::Endpoint;
use serde_json::{Value, json};
use url::Url;

use super::{ServerImport, entry::relative};
use crate::{
    action::mcp::{Launch, Manager, Package, RunnersCache},
    document::folder_of,
};

/// Each fetches, builds or chooses what it runs, or has a daemon run it. No sandbox could be guessed for that.
const LAUNCHERS: [&str; 17] = [
    "bash", "bunx", "cargo", "deno", "dnx", "docker", "env", "go", "npm", "npx", "pipx", "pnpm",
    "podman", "sh", "uv", "uvx", "zsh",
];
/// A server that is given one makes a journal or a new copy beside it.
const OF_A_STORE: [&str; 5] = ["db", "duckdb", "jsonl", "sqlite", "sqlite3"];
const OF_CODE: [&str; 10] = ["cjs", "dll", "jar", "js", "mjs", "mts", "php", "py", "rb", "ts"];
const OF_A_PROJECT: [&str; 2] = ["package.json", "pyproject.toml"];

/// A sandbox, and the same as the manifest is to have it.
#[derive(Default)]
struct Draft {
    sandbox: Sandbox,
    read: Vec<String>,
    write: Vec<String>,
    hosts: Vec<String>,
}

/// The way to a server as its entry will have it, with what its operator should know of that.
pub(super) struct Confined {
    pub(super) endpoint: Endpoint,
    pub(super) note: Option<String>,
}

impl ServerImport {
    /// It changes `entry`, which has the `command` of `launch`.
    pub(super) async fn confine(
        &self,
        mut launch: Launch,
        entry: &mut Value,
    ) -> Result<Confined, String> {
        let home = folder_of(&self.manifest);
        // The client's file has the credentials of other servers.
        let files = self.protected.for_reload();
        files.protect(&self.file, Protection::Secret);
        if let Some(package) = Package::run_by(&launch).filter(|package| !package.is_fixed()) {
            let version = Manager { package: &package, launch: &launch, files: &files }
                .newest_version()
                .await?;
            launch.args[package.place] = package.at_version(&version).argument();
            entry["command"]["args"][package.place] = launch.args[package.place].clone().into();
        }
        let mut draft = Draft::of(&launch, &entry["command"], &home);
        let (mut sandbox, mut note) = (None, None);
        match self.obstacle(&launch, &draft.sandbox) {
            _ if !self.drafts_sandboxes => {}
            Some(why) => {
                note = Some(format!(
                    "has no `sandbox`, and keeps your access except to the gate: {why}"
                ))
            }
            None => {
                let credentials = self.file.canonicalize().unwrap_or_default();
                draft.read_around(&credentials, &home);
                entry["sandbox"] = draft.written();
                if draft.sandbox.network == Network::None {
                    note = Some(
                        "has no network. If it needs a host, list that under `network`".to_owned(),
                    );
                }
                if draft.sandbox.write.iter().any(|folder| holds(folder, &credentials)) {
                    let file = self.file.display();
                    note = Some(format!(
                        "may read and change {file}, which is in a folder that it is given. Move that file, or take the credentials out of it"
                    ));
                }
                sandbox = Some(draft.sandbox);
            }
        }
        if let Some(cache) = RunnersCache::of(&launch).filter(|_| sandbox.is_none()) {
            cache.make();
        }
        let (command, installation) = launch.command_in(sandbox.as_mut(), &home);
        if let Some(installation) = installation {
            installation.make(&files).await?;
        }
        let confinement = Confinement::new(sandbox, &files);
        confinement.waive_if_unavailable();
        let endpoint = Endpoint::program(Program::new(command).confined(Arc::new(confinement)));
        Ok(Confined { endpoint, note })
    }

    /// Why it cannot have this sandbox. Nothing that a server says or does leads to that.
    fn obstacle(&self, launch: &Launch, sandbox: &Sandbox) -> Option<String> {
        let name = launch.program.file_stem().unwrap_or_default().to_string_lossy();
        if LAUNCHERS.contains(&&*name) && Package::run_by(launch).is_none() {
            return Some(format!("it is not known what `{name}` needs to start it"));
        }
        let confinement = Confinement::new(Some(sandbox.clone()), &self.protected);
        if let Some(why) = confinement.obstacle() {
            return Some(format!("this machine cannot enforce one, since {why}"));
        }
        let overreach = confinement.overreaches(&self.protected).into_iter().next()?;
        Some(format!("a folder that it needs holds {}", overreach.file.display()))
    }
}

impl Draft {
    /// `written` is the `command` of its entry, and `home` the manifest's folder.
    fn of(launch: &Launch, written: &Value, home: &Path) -> Self {
        let mut draft = Self::default();
        if written.get("dir").is_some() {
            draft.allow_reading(&launch.dir, home);
        }
        let own = Package::run_by(launch).map_or(0, |package| package.own_arguments);
        for (index, argument) in launch.args.iter().enumerate().skip(own) {
            let drafted = written["args"][index].as_str().unwrap_or_default();
            let option = argument
                .split_once('=')
                .map(|(option, _)| option)
                .filter(|option| option.starts_with('-'));
            let lead = option.map(|option| format!("{option}=")).unwrap_or_default();
            let drafted = drafted.strip_prefix(&lead).unwrap_or(drafted);
            draft.allow(&argument[lead.len()..], drafted, &launch.dir, home);
        }
        for (name, value) in launch.env.iter().filter(|(name, _)| name != "PATH" && name != "HOME")
        {
            // A word such as `test` is a setting, though a folder may be called so.
            if value.contains('/') {
                draft.allow(
                    value,
                    written["env"][name].as_str().unwrap_or_default(),
                    &launch.dir,
                    home,
                );
            }
        }
        draft
    }

    /// What `value` names, if that is a place. The manifest has it as `drafted`.
    fn allow(&mut self, value: &str, drafted: &str, dir: &Path, home: &Path) {
        if let Some(url) = Url::parse(value).ok().filter(|url| url.has_host()) {
            return self.allow_host(&url);
        }
        let path = PathBuf::from_iter(dir.join(value).components());
        let ends_in = |endings: &[&str]| {
            path.extension().is_some_and(|own| endings.iter().any(|ending| own == *ending))
        };
        // As it is drafted, it keeps its variables.
        let written =
            if Path::new(value).is_absolute() { drafted.to_owned() } else { literal(&path, home) };
        if path.is_file() && ends_in(&OF_CODE) {
            for part in project_of(&path) {
                self.allow_reading(&part, home);
            }
        } else if path.is_file() && !ends_in(&OF_A_STORE) {
            if !self.sandbox.read.contains(&path) {
                self.read.push(written);
                self.sandbox.read.push(path);
            }
        } else if !value.is_empty() && path.exists() && !path.is_file() {
            add(&mut self.write, written);
            add(&mut self.sandbox.write, path);
        } else if let Some(folder) =
            path.parent().filter(|folder| (value.contains('/') || path.is_file()) && is_own(folder))
        {
            // It is to make that file, or others beside it.
            add(&mut self.write, literal(folder, home));
            add(&mut self.sandbox.write, folder.to_owned());
        }
    }

    fn allow_reading(&mut self, path: &Path, home: &Path) {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if !self.sandbox.read.iter().any(|known| holds(known, &real)) {
            self.read.push(literal(path, home));
            self.sandbox.read.push(path.to_owned());
        }
    }

    /// Lists, in place of each folder that it may read and that holds `real`, all else that is there.
    fn read_around(&mut self, real: &Path, home: &Path) {
        while let Some(place) = self.sandbox.read.iter().position(|known| holds(known, real)) {
            self.read.remove(place);
            let entries =
                self.sandbox.read.remove(place).read_dir().into_iter().flatten().flatten();
            // A link could lead back to the folder.
            let plain =
                entries.filter(|entry| !entry.path().is_symlink() || !holds(&entry.path(), real));
            for entry in BTreeSet::from_iter(plain.map(|entry| entry.path())) {
                self.allow_reading(&entry, home);
            }
        }
    }

    fn allow_host(&mut self, url: &Url) {
        let host = format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or(0)
        );
        match (host.parse(), &mut self.sandbox.network) {
            (_, Network::Any) => {}
            // The client of a database knows no proxy.
            _ if !url.scheme().starts_with("http") => self.sandbox.network = Network::Any,
            (Ok(parsed), Network::Hosts(hosts)) => add(hosts, parsed),
            (Ok(parsed), network) => *network = Network::Hosts(vec![parsed]),
            (Err(_), _) => return,
        }
        add(&mut self.hosts, host);
    }

    fn written(&self) -> Value {
        let network = match self.sandbox.network {
            Network::None => json!(false),
            Network::Hosts(_) => json!(self.hosts),
            Network::Any => json!(true),
        };
        json!({ "read": self.read, "write": self.write, "network": network })
    }
}

fn holds(folder: &Path, real: &Path) -> bool {
    folder.canonicalize().is_ok_and(|folder| real.starts_with(folder))
}

fn add<T: PartialEq>(all: &mut Vec<T>, one: T) {
    if !all.contains(&one) {
        all.push(one);
    }
}

fn literal(path: &Path, home: &Path) -> String {
    let text = relative(path, home, "").replace("${", "$${");
    if text.is_empty() { ".".to_owned() } else { text }
}

/// Whether it is there, and is none that holds everything of a person or of the machine.
fn is_own(folder: &Path) -> bool {
    let is_above = |wide: PathBuf| wide.starts_with(folder);
    folder.is_dir()
        && !std::env::home_dir().is_some_and(is_above)
        && !is_above(std::env::temp_dir())
}

/// What a script may import: its package, or else its project, or else what is beside it.
fn project_of(script: &Path) -> Vec<PathBuf> {
    let installation = installation_of(script);
    if installation.iter().any(|part| part.is_dir()) {
        return installation;
    }
    let mut folders = script.ancestors().skip(1).take_while(|folder| is_own(folder));
    let project =
        folders.clone().find(|folder| OF_A_PROJECT.iter().any(|file| folder.join(file).is_file()));
    vec![project.or(folders.next()).unwrap_or(script).to_owned()]
}
