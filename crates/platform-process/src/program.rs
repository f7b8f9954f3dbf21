use std::{
    env,
    ffi::OsStr,
    io,
    process::{Command, Stdio},
    sync::Arc,
};

use process_wrap::tokio::{CommandWrap, KillOnDrop};
use tokio::runtime::Handle;

use crate::{Child, Confinement, confinement::Cell, kernel, orphans::Awaited};

/// A program that can be started, again and again. Its output is piped.
pub struct Program {
    command: CommandWrap,
    is_watched: bool,
    confinement: Option<Arc<Confinement>>,
    /// The variables that are to name each child's private folder.
    private: Vec<&'static str>,
}

impl Program {
    /// One that has no input, and is not confined. It inherits the whole environment unless `command` clears that.
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = CommandWrap::from(tokio::process::Command::from(command));
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        Self { command, is_watched: false, confinement: None, private: Vec::new() }
    }

    /// Pipes its input too.
    #[must_use]
    pub fn with_input(mut self) -> Self {
        self.command.command_mut().stdin(Stdio::piped());
        self
    }

    /// Has its group ended even if this process is killed. That takes a shell beside each child,
    /// so it is for a program that runs for long.
    #[must_use]
    pub fn watched(self) -> Self {
        Self { is_watched: true, ..self }
    }

    /// Confines each child. `TMPDIR` is then a private folder, and in a sandbox `HOME` is that too,
    /// unless the command gives either another value than this process has.
    #[must_use]
    pub fn confined(self, confinement: Arc<Confinement>) -> Self {
        let mut private = vec!["TMPDIR"];
        if confinement.sandbox().is_some() {
            private.push("HOME");
        }
        for (name, value) in self.command.command().as_std().get_envs() {
            private.retain(|private| name != *private || value == env::var_os(name).as_deref());
        }
        Self { confinement: Some(confinement), private, ..self }
    }

    /// Its name or its path, for messages.
    pub fn name(&self) -> &OsStr {
        self.command.command().as_std().get_program()
    }

    /// Starts it, in a process group of its own.
    pub fn start(&mut self) -> io::Result<Child> {
        let cell = match &self.confinement {
            Some(confinement) => confinement.cell_for(self.command.command().as_std())?,
            None => None,
        };
        let (group, awaited) = Awaited::start(|| match &cell {
            Some(cell) => self.start_in(cell),
            None => self.command.spawn(),
        })?;
        Ok(Child::new(group, awaited, cell, self.is_watched))
    }

    fn start_in(&mut self, cell: &Cell) -> io::Result<Box<dyn process_wrap::tokio::ChildWrapper>> {
        let command = self.command.command_mut();
        for name in &self.private {
            match &cell.scratch {
                Some(scratch) => command.env(name, scratch.path()),
                None => command.env_remove(name),
            };
        }
        if let Some(proxy) = &cell.proxy {
            command.envs(proxy.variables());
        }
        let runtime = Handle::current();
        kernel::launch(&cell.rules, cell.confinement.sandbox(), || {
            let _entered = runtime.enter();
            self.command.spawn()
        })
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Program").field(&self.name()).finish()
    }
}
