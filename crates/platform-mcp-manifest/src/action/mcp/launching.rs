//! From a server's entry to its command line, and from that to what is run.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use platform_hosting::{
    Finding,
    diagnostics::{Diagnostic, Location},
};
use platform_process::Sandbox;

use super::{
    Launch,
    package::{Installation, Package, Runner},
};
use crate::{action::program, format::ServerCommandEntry, reader::Reader};

impl Launch {
    pub(super) fn read(
        entry: &ServerCommandEntry,
        at: &Location,
        reader: &mut Reader<'_, '_>,
    ) -> Self {
        let dir = program::folder(entry.dir.as_deref(), at.child("dir"), reader);
        let program = match reader.plain(&entry.program, &at.child("program")) {
            Some(name) => {
                program::find(&name, entry.env.contains_key("PATH"), at.child("program"), reader)
            }
            None => entry.program.clone().into(),
        };
        let args = arguments(entry, &at.child("args"), reader);
        let mut env = Vec::new();
        for (name, value) in &entry.env {
            let at = at.child("env").child(name);
            program::check_variable(name, &at, reader);
            env.extend(
                for_all_callers(name, &value.0, &at, reader).map(|value| (name.clone(), value)),
            );
        }
        // An option's name, as in `--token=…`, is not expanded, and a program is looked for anew.
        for part in
            [&program, &dir].map(PathBuf::as_path).into_iter().chain(args.iter().map(Path::new))
        {
            reader.settings.add(part.as_os_str().as_encoded_bytes());
        }
        let launch = Self { program, args, env, dir };
        launch.warn_of_unfixed_version(&at.child("args"), reader);
        launch
    }

    fn warn_of_unfixed_version(&self, at: &Location, reader: &mut Reader<'_, '_>) {
        if let Some(place) = Runner::of(self).and_then(|runner| runner.unknown_option(&self.args)) {
            let unknown = Diagnostic::new("with this option it is not known which package is run, or whether its version is fixed")
                .at(at.child(place))
                .help("remove it, or install the package and name its program");
            reader.report(Finding::warning("unfixed_version", unknown));
        }
        let Some(package) = Package::run_by(self).filter(|package| !package.is_fixed()) else {
            return;
        };
        let unfixed = Diagnostic::new(
            "this package has no fixed version, so its code can change under the same pin",
        )
        .at(at.child(package.place))
        .help(format!("write it like `{}`", package.at_version("1.2.3").argument()));
        reader.report(Finding::warning("unfixed_version", unfixed));
    }

    /// In a sandbox, `npx` and `uvx` could fetch nothing. So their package is run from where it is
    /// installed below `home`, and that is added to the sandbox.
    pub(crate) fn command_in(
        &self,
        sandbox: Option<&mut Sandbox>,
        home: &Path,
    ) -> (Command, Option<Installation>) {
        let (mut program, mut args) = (self.program.clone(), &self.args[..]);
        let mut installed = None;
        if let Some((package, sandbox)) = Package::run_by(self).zip(sandbox) {
            args = &args[package.own_arguments..];
            let installation = Installation::new(package, self, home);
            program = installation.program();
            sandbox.read.push(installation.folder.clone());
            installed = Some(installation);
        }
        let mut command = program::clean_command(&program, &self.dir);
        command.args(args).envs(self.env.iter().cloned());
        (command, installed)
    }
}

/// One that waits for a variable stays as it is written.
fn arguments(
    entry: &ServerCommandEntry,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Vec<String> {
    let mut filled = Vec::new();
    let mut option = "";
    for (index, argument) in entry.args.iter().enumerate() {
        // The value of `--token`, or what follows `--token=`, is a secret.
        let (key, value) = match argument.0.split_once('=').filter(|(key, _)| key.starts_with('-'))
        {
            Some((key, value)) => (key, value),
            None if argument.0.starts_with('-') => ("", &*argument.0),
            None => (option, &*argument.0),
        };
        let before_value = &argument.0[..argument.0.len() - value.len()];
        let expanded = for_all_callers(key, value, &at.child(index), reader);
        filled.push(format!("{before_value}{}", expanded.as_deref().unwrap_or(value)));
        option = if argument.0.starts_with('-') && before_value.is_empty() { value } else { "" };
    }
    filled
}

/// A setting that is the same for every caller.
pub(super) fn for_all_callers(
    key: &str,
    text: &str,
    at: &Location,
    reader: &mut Reader<'_, '_>,
) -> Option<String> {
    if text.contains("{caller.") {
        let message = "this setting is the same for all callers, so nothing of one can stand here";
        let help = "send it as an argument, with a tool's `fixed`, or in the `headers` of a server with a `url`";
        reader.fault(at.clone(), message, help);
    }
    reader.setting(key, text, at)
}
