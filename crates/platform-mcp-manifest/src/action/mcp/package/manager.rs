//! Runs `npm` or `uv`. A package's own code may run as it is installed, so they are confined too.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use platform_hosting::FilesRead;
use platform_process::{Confinement, Network, Program, Sandbox, installation_of};
use serde_json::Value;
use tokio::{io::AsyncReadExt, time::timeout};

use super::{Launch, Package, Runner};
use crate::action::program::{clean_command, on_path};

const LONGEST_STEP: Duration = Duration::from_secs(600);
const MAX_OUTPUT: u64 = 4 << 20;
const MAX_SHOWN: usize = 600;
/// The variables that lead to a registry. Those that name a file or a folder let it read that.
const OF_THE_WAY: [&str; 8] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
/// They name places outside the sandbox.
const OF_OTHER_PLACES: [&str; 4] =
    ["NPM_CONFIG_CACHE", "NPM_CONFIG_PREFIX", "UV_CACHE_DIR", "UV_PROJECT"];

/// The package manager that goes with a server's runner.
pub(crate) struct Manager<'a> {
    pub(crate) package: &'a Package,
    pub(crate) launch: &'a Launch,
    pub(crate) files: &'a FilesRead,
}

/// Whether a step has the user's settings of the manager, which may hold a registry's token.
#[derive(PartialEq)]
pub(super) enum Settings {
    Users,
    None,
}

impl Manager<'_> {
    /// The one that the runner would fetch now.
    pub(crate) async fn newest_version(&self) -> Result<String, String> {
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let requirement = self.package.requirement();
        let version = match self.package.runner {
            Runner::Npx => {
                let mut view =
                    self.command(&["view", "--json", &requirement, "version"], folder.path());
                view.args(&self.package.options);
                let printed = self.run(view, Settings::Users).await?;
                let versions = serde_json::from_str::<Value>(&printed).unwrap_or_default();
                let newest = versions.as_array().and_then(|all| all.last()).unwrap_or(&versions);
                newest.as_str().map(str::to_owned)
            }
            Runner::Uvx => {
                fs::write(folder.path().join("wanted.in"), requirement)
                    .map_err(|error| error.to_string())?;
                let step =
                    ["pip", "compile", "--no-deps", "--no-header", "--no-annotate", "wanted.in"];
                let compile = || {
                    let mut compile = self.command(&step, folder.path());
                    compile.args(
                        self.package.options.chunks(2).filter(|pair| pair[0] != "--with").flatten(),
                    );
                    compile
                };
                let printed = self.run_uv(compile).await?;
                printed.trim().split_once("==").map(|(_, version)| version.to_owned())
            }
        };
        let version = version.filter(|version| self.package.at_version(version).is_fixed());
        version.ok_or_else(|| {
            format!("its registry names no version for `{}`", self.package.requirement())
        })
    }

    /// `folder` is the one place in which it may write.
    pub(super) fn command(&self, arguments: &[&str], folder: &Path) -> Command {
        let name = if self.package.runner == Runner::Npx { "npm" } else { "uv" };
        let runner = &self.launch.program;
        let manager =
            runner.with_file_name(name).with_extension(runner.extension().unwrap_or_default());
        let mut command = clean_command(&manager, folder);
        command.args(arguments);
        command.envs(self.launch.env.iter().filter(|(name, _)| name == "PATH").cloned());
        command
    }

    /// A package with no wheel runs its own code as it is built, and that must see no token.
    pub(super) async fn run_uv(&self, command: impl Fn() -> Command) -> Result<String, String> {
        let mut of_wheels = command();
        of_wheels.arg("--no-build");
        match self.run(of_wheels, Settings::Users).await {
            Err(said) if said.contains("--no-build") => self.run(command(), Settings::None).await,
            ended => ended,
        }
    }

    /// Gives what it has printed.
    pub(super) async fn run(
        &self,
        mut command: Command,
        settings: Settings,
    ) -> Result<String, String> {
        let mut sandbox = Sandbox { network: Network::Any, ..Sandbox::default() };
        sandbox.write.extend(command.get_current_dir().map(Path::to_owned));
        sandbox.read.extend(
            ["python3", "python"]
                .iter()
                .filter_map(|name| on_path(name.as_ref()))
                .flat_map(|python| installation_of(&python)),
        );
        // `uv` asks the kernel which C library this is, and how many cores it may use.
        sandbox.read.extend(["/sys/fs/cgroup", "/usr/include"].map(PathBuf::from));
        if settings == Settings::Users {
            self.add_settings(&mut command, &mut sandbox);
        }
        self.add_variables(&settings, &mut command, &mut sandbox);
        let mut confinement = Confinement::new(Some(sandbox), self.files);
        if confinement.obstacle().is_some() {
            // No package is installed on such a machine. This only asks for a version.
            confinement = Confinement::new(None, self.files);
            confinement.waive_if_unavailable();
        }
        let mut program = Program::new(command).confined(Arc::new(confinement));
        let name = program.name().display().to_string();
        match timeout(LONGEST_STEP, output_of(&mut program)).await {
            Ok(Ok(Ok(printed))) => Ok(printed),
            Ok(Ok(Err(said))) => Err(format!("`{name}` has failed: {said}")),
            Ok(Err(error)) => Err(format!("cannot run {name}: {error}")),
            Err(_) => Err(format!("`{name}` has not ended in {} s", LONGEST_STEP.as_secs())),
        }
    }

    fn add_settings(&self, command: &mut Command, sandbox: &mut Sandbox) {
        let home = env::home_dir().unwrap_or_default();
        match self.package.runner {
            Runner::Npx => {
                command.env("NPM_CONFIG_USERCONFIG", home.join(".npmrc"));
                sandbox.read.push(home.join(".npmrc"));
                sandbox.read.extend(
                    ["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"].map(PathBuf::from),
                );
            }
            Runner::Uvx => {
                let folder =
                    env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
                sandbox.read.extend([folder.join("uv"), "/etc/uv".into()]);
                command.env("XDG_CONFIG_HOME", folder);
            }
        }
    }

    /// Ours, and then the server's. What the command has already stays.
    fn add_variables(&self, settings: &Settings, command: &mut Command, sandbox: &mut Sandbox) {
        let prefix = if self.package.runner == Runner::Npx { "NPM_CONFIG_" } else { "UV_" };
        let ours = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut fixed = Vec::from_iter(command.get_envs().map(|(name, _)| name.to_owned()));
        fixed.retain(|name| name != "NPM_CONFIG_USERCONFIG");
        for (name, value) in ours.chain(self.launch.env.iter().cloned()) {
            let upper = name.to_ascii_uppercase();
            let is_setting = upper.starts_with(prefix) && !OF_OTHER_PLACES.contains(&&*upper);
            let is_wanted =
                OF_THE_WAY.contains(&&*upper) || is_setting && *settings == Settings::Users;
            if is_wanted && fixed.iter().all(|other| *other != *name) {
                if value.starts_with('/') {
                    sandbox.read.push(value.clone().into());
                }
                command.env(name, value);
            }
        }
    }
}

/// The inner error is the end of what a program that has failed has said.
async fn output_of(program: &mut Program) -> std::io::Result<Result<String, String>> {
    let mut child = program.start()?;
    let (mut printed, mut said) = (Vec::new(), Vec::new());
    let mut stdout = child.stdout.take().expect("it is piped").take(MAX_OUTPUT);
    let mut stderr = child.stderr.take().expect("it is piped").take(MAX_OUTPUT);
    tokio::try_join!(stdout.read_to_end(&mut printed), stderr.read_to_end(&mut said))?;
    if child.wait().await?.success() {
        return Ok(Ok(String::from_utf8_lossy(&printed).into_owned()));
    }
    let said = Vec::from_iter(String::from_utf8_lossy(&said).split_whitespace()).join(" ");
    Ok(Err(said[said.ceil_char_boundary(said.len().saturating_sub(MAX_SHOWN))..].to_owned()))
}
