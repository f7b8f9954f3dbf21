//! One version of a package, in a folder beside the manifest.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use platform_hosting::FilesRead;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Launch, Manager, Package, Runner, manager::Settings};

const PACKAGES: &str = ".packages";

#[derive(Clone)]
pub(crate) struct Installation {
    package: Package,
    launch: Launch,
    pub(crate) folder: PathBuf,
}

impl Installation {
    /// Where it is, or would be, below `home`.
    pub(crate) fn new(package: Package, launch: &Launch, home: &Path) -> Self {
        let Package { runner, executable, options, .. } = &package;
        let all = format!(
            "{runner:?} {} {} {}",
            package.requirement(),
            executable.as_deref().unwrap_or_default(),
            options.join(" ")
        );
        let version = package.version.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "");
        let name = format!(
            "{}-{version}-{}",
            package.short_name(),
            hex::encode(&Sha256::digest(all)[..4])
        );
        Self { folder: home.join(PACKAGES).join(name), package, launch: launch.clone() }
    }

    /// A link to the package's own. It is made last, so it is there only if all else is.
    pub(crate) fn program(&self) -> PathBuf {
        self.folder.join("run")
    }

    pub(crate) fn is_there(&self) -> bool {
        self.program().exists()
    }

    /// Does nothing if it is there.
    pub(crate) async fn make(&self, files: &FilesRead) -> Result<(), String> {
        if self.is_there() {
            return Ok(());
        }
        let at_folder =
            |error: io::Error| format!("cannot install into {}: {error}", self.folder.display());
        self.make_empty_folder().map_err(at_folder)?;
        let manager = Manager { package: &self.package, launch: &self.launch, files };
        let installed = match self.package.runner {
            Runner::Npx => self.install_with_npm(&manager).await,
            Runner::Uvx => self.install_with_uv(&manager).await,
        };
        let linked =
            installed.and_then(|program| link(&program, self.program()).map_err(at_folder));
        if linked.is_err() {
            let _ = fs::remove_dir_all(&self.folder);
        }
        linked
    }

    fn make_empty_folder(&self) -> io::Result<()> {
        if self.folder.exists() {
            fs::remove_dir_all(&self.folder)?;
        }
        fs::create_dir_all(&self.folder)?;
        fs::write(self.folder.with_file_name(".gitignore"), "*\n")
    }

    /// Gives its program, from the folder.
    async fn install_with_npm(&self, manager: &Manager<'_>) -> Result<PathBuf, String> {
        let requirement = self.package.requirement();
        let step = [
            "install",
            "--prefix=.",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--save-exact",
            &requirement,
        ];
        let mut install = manager.command(&step, &self.folder);
        install.args(&self.package.options);
        manager.run(install, Settings::Users).await?;
        // The scripts of packages run only now, and see no token.
        manager
            .run(manager.command(&["rebuild", "--prefix=."], &self.folder), Settings::None)
            .await?;
        let name = match &self.package.executable {
            Some(name) => name.clone(),
            None => self.program_of_npm_package(),
        };
        self.found(Path::new("node_modules/.bin").join(name))
    }

    /// As `npx` chooses: its only one, or else the one of its own name.
    fn program_of_npm_package(&self) -> String {
        let described =
            self.folder.join("node_modules").join(&self.package.name).join("package.json");
        let described = fs::read(described).unwrap_or_default();
        let described = serde_json::from_slice::<Value>(&described).unwrap_or_default();
        match described["bin"].as_object().and_then(|all| Some((all, all.iter().next()?))) {
            Some((all, (name, file))) if all.values().all(|other| other == file) => name.clone(),
            _ => self.package.short_name().to_owned(),
        }
    }

    async fn install_with_uv(&self, manager: &Manager<'_>) -> Result<PathBuf, String> {
        let step = [
            "tool",
            "install",
            "--compile-bytecode",
            "--link-mode=copy",
            &self.package.requirement(),
        ];
        let folders = [
            ("UV_TOOL_DIR", "tool"),
            ("UV_TOOL_BIN_DIR", "bin"),
            ("UV_PYTHON_INSTALL_DIR", "python"),
        ];
        let install = || {
            let mut install = manager.command(&step, &self.folder);
            install.args(&self.package.options);
            install.envs(folders.map(|(name, part)| (name, self.folder.join(part))));
            install
        };
        manager.run_uv(install).await?;
        let name = self.package.executable.as_deref().unwrap_or(self.package.short_name());
        self.found(Path::new("bin").join(name))
    }

    fn found(&self, program: PathBuf) -> Result<PathBuf, String> {
        if self.folder.join(&program).is_file() {
            return Ok(program);
        }
        let name = program.file_name().unwrap_or_default().display();
        Err(format!("`{}` has no program called `{name}`", self.package.requirement()))
    }
}

impl std::fmt::Debug for Installation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Installation").field(&self.folder).finish()
    }
}

#[cfg(unix)]
use std::os::unix::fs::symlink as link;

#[cfg(not(unix))]
fn link(_: &Path, _: PathBuf) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
