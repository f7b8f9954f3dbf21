//! Where a program is and what it starts with, for a tool's command and a server's alike.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location},
};

use crate::reader::Reader;

/// One that has no variable of ours but `PATH` and `HOME`.
pub(crate) fn clean_command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    // Windows programs cannot load their libraries without `SystemRoot`.
    let inherited = ["PATH", "HOME"].into_iter().chain(cfg!(windows).then_some("SystemRoot"));
    let inherited = inherited.filter_map(|name| Some((name, env::var_os(name)?)));
    command.current_dir(dir).env_clear().envs(inherited);
    command
}

/// A name stays a name, and a path is taken from `dir`.
pub(crate) fn resolve(written: &str, dir: &Path) -> PathBuf {
    let written = Path::new(written);
    if written.components().count() > 1 { dir.join(written) } else { written.to_owned() }
}

/// Resolves a program from the manifest's folder, and advises if it is not there.
pub(super) fn find(
    written: &str,
    has_own_path: bool,
    at: Location,
    reader: &mut Reader<'_, '_>,
) -> PathBuf {
    let program = resolve(written, &reader.dir);
    let is_path = program.components().count() > 1;
    let is_found =
        if is_path { is_executable(&program) } else { has_own_path || on_path(&program).is_some() };
    if !is_found {
        let missing = Diagnostic::new(format!("the program `{written}` is not on this machine, or is not executable"))
            .at(at)
            .help("give a name on `PATH` or a path from the manifest's folder, and put its arguments in `args`");
        reader.report(Finding::advice("missing_path", missing));
    }
    program
}

fn is_executable(file: &Path) -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        file.metadata()
            .is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0)
    }
    #[cfg(not(unix))]
    file.is_file()
}

pub(crate) fn on_path(name: &Path) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| {
        file.is_file() || file.with_added_extension(env::consts::EXE_EXTENSION).is_file()
    })
}

pub(super) fn check_variable(name: &str, at: &Location, reader: &mut Reader<'_, '_>) {
    if name.is_empty() || name.contains(['=', '\0']) {
        reader.fault(at.clone().key(), "not a variable's name", "leave out the `=`");
    }
}

pub(super) fn folder(dir: Option<&str>, at: Location, reader: &mut Reader<'_, '_>) -> PathBuf {
    let written = dir.and_then(|dir| reader.plain(dir, &at));
    let folder = reader.dir.join(written.as_deref().unwrap_or_default());
    if written.is_some() && !folder.is_dir() {
        let missing = Diagnostic::new("`dir` is not a folder on this machine")
            .at(at)
            .help("it is relative to the manifest");
        reader.report(Finding::advice("missing_path", missing));
    }
    folder
}
