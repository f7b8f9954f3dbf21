use std::{
    ffi::OsStr,
    io,
    process::{Command, Stdio},
};

use process_wrap::tokio::{CommandWrap, KillOnDrop};

use crate::Child;

/// A program that can be started, again and again. Its output is piped.
pub struct Program {
    command: CommandWrap,
    is_watched: bool,
}

impl Program {
    /// One that has no input. It inherits the whole environment unless `command` clears that.
    pub fn new(mut command: Command) -> Self {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = CommandWrap::from(tokio::process::Command::from(command));
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        Self { command, is_watched: false }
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

    /// Its name or its path, for messages.
    pub fn name(&self) -> &OsStr {
        self.command.command().as_std().get_program()
    }

    /// Starts it, in a process group of its own.
    pub fn start(&mut self) -> io::Result<Child> {
        Ok(Child::new(self.command.spawn()?, self.is_watched))
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Program").field(&self.name()).finish()
    }
}
