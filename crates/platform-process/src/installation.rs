//! Which files belong to a program: itself, its libraries, and the same of its interpreter.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use crate::guarded::Way;

/// Beside a `bin`. `share` is not among them, since `~/.local/share` holds a person's data.
const OF_A_PREFIX: [&str; 8] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
];
const MAX_INTERPRETERS: usize = 4;

/// Those of the program that `command` starts, as its `PATH` and its folder find it.
pub(crate) fn of_command(command: &Command) -> Vec<PathBuf> {
    let own_path = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
    let path = own_path.map(OsStr::to_owned).or_else(|| env::var_os("PATH")).unwrap_or_default();
    let dir = command.get_current_dir().unwrap_or(Path::new(""));
    let mut paths = Vec::new();
    let mut next = Some(PathBuf::from(command.get_program()));
    for _ in 0..MAX_INTERPRETERS {
        let Some(program) = next.and_then(|name| find(&name, dir, &path)) else { break };
        paths.extend(installation_of(&program));
        next = interpreter_of(&program);
    }
    paths
}

/// The files and folders that belong to a program or a script, as far as they exist.
#[doc(hidden)]
pub fn installation_of(program: &Path) -> Vec<PathBuf> {
    let Way { real, links } = Way::to(program);
    let mut paths = Vec::new();
    // A virtual environment's `python` is a link, and both of its ends are needed.
    for file in links.iter().filter(|link| link.is_file()).chain([&real]) {
        let is_modules = |folder: &&Path| folder.ends_with("node_modules");
        if let Some(modules) = file.ancestors().filter(is_modules).last() {
            paths.push(modules.to_owned());
            paths.extend(beside(modules, &["package.json"]));
        } else if let Some(bin) = file.parent().filter(|folder| folder.ends_with("bin")) {
            paths.extend(beside(bin, &OF_A_PREFIX));
        } else {
            paths.push(file.clone());
            paths.extend(file.parent().into_iter().flat_map(versions_behind));
        }
    }
    paths.retain(|path| path.exists());
    paths.dedup();
    paths
}

/// A version manager such as pyenv or asdf starts a program through a script in `shims`.
fn versions_behind(folder: &Path) -> Vec<PathBuf> {
    const OF_A_MANAGER: [&str; 9] =
        ["bin", "installs", "lib", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"];
    if !folder.ends_with("shims") {
        return Vec::new();
    }
    beside(folder, &OF_A_MANAGER)
}

/// A package has made these itself, so none may be a link that leads out of their folder.
fn beside(real: &Path, parts: &[&str]) -> Vec<PathBuf> {
    let Some(folder) = real.parent() else { return Vec::new() };
    let paths = parts.iter().map(|part| folder.join(part));
    paths.filter(|path| path.canonicalize().is_ok_and(|real| real.starts_with(folder))).collect()
}

fn find(name: &Path, dir: &Path, path: &OsStr) -> Option<PathBuf> {
    if name.components().count() > 1 {
        return Some(dir.join(name)).filter(|file| is_executable(file));
    }
    env::split_paths(path)
        .map(|folder| dir.join(folder).join(name))
        .find(|file| is_executable(file))
}

/// A script chooses its interpreter, and must not be given any file that it names so.
fn is_executable(file: &Path) -> bool {
    let Ok(about) = fs::metadata(file) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&about) & 0o111 == 0 {
        return false;
    }
    about.is_file()
}

/// What its `#!` line names, past `env`.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(512).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    let mut lines = start.lines();
    let mut words = lines.next()?.split_whitespace();
    // Where Python's path is too long for that line, its installers have a shell start it.
    if let Some(rest) = lines.next().and_then(|line| line.strip_prefix("'''exec' ")) {
        return rest.split(['\'', '"']).find(|part| part.starts_with('/')).map(PathBuf::from);
    }
    let first = words.next()?;
    if Path::new(first).ends_with("env") {
        return words.find(|word| !word.starts_with('-') && !word.contains('=')).map(PathBuf::from);
    }
    Some(first.into())
}
