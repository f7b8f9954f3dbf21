//! From the command line to one command.

use std::{process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches};

use crate::{
    Cli,
    arguments::{Arguments, Command},
    commands::{
        access, approvals, call, check, completions, dry_run, explain, init, lock, schema, serve,
        test, tools,
    },
    output::{self, Failure, Outcome},
};

impl Cli {
    /// Runs the command that the process was started with, on a runtime of its own. Call it from a
    /// plain `main`; in an async one, await [`run_async`](Self::run_async).
    pub fn run(self) -> ExitCode {
        match tokio::runtime::Runtime::new() {
            Ok(runtime) => {
                let code = runtime.block_on(self.run_async());
                // A handler that blocks for ever must not keep the process alive.
                runtime.shutdown_timeout(Duration::from_secs(1));
                code
            }
            Err(error) => output::exit(Err(format!("cannot start: {error}").into())),
        }
    }

    /// Runs the command that the process was started with, on the current runtime.
    pub async fn run_async(mut self) -> ExitCode {
        let matches = self.parser().get_matches();
        let Arguments { config, command } =
            Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        self.config_file = config;
        output::exit(
            dispatch(
                self,
                command.unwrap_or(Command::Serve {
                    stdio: false,
                    listen: None,
                    watch: false,
                    view: None,
                }),
            )
            .await,
        )
    }

    pub(crate) fn parser(&self) -> clap::Command {
        let mut parser = Arguments::command().name(&self.name).version(&self.version);
        if let Some(about) = &self.about {
            parser = parser.about(about.clone());
        }
        let needs_command = self.built_in_config.is_none();
        parser.subcommand_required(needs_command).arg_required_else_help(needs_command)
    }
}

async fn dispatch(cli: Cli, command: Command) -> Outcome {
    match command {
        Command::Init { dir } => init::run(&cli, dir),
        Command::Check { format, deny_warnings } => check::run(cli, format, deny_warnings).await,
        Command::Serve { stdio, listen, watch, view } => {
            serve::run(cli, stdio, listen, watch, view).await
        }
        Command::Tools { all, view, caller, format } => {
            tools::run(cli, all, view, caller.described(), format).await
        }
        Command::Access { format } => access::run(cli, format).await,
        Command::Test { files, format } => test::run(cli, &files, format).await,
        Command::Call { name, json, dry_run, after, caller, format } => {
            match (dry_run, caller.described()) {
                (true, caller) => {
                    dry_run::run(cli, &name, call::arguments(json)?, &after, caller, format).await
                }
                (false, None) => call::run(cli, &name, call::arguments(json)?, format).await,
                (false, Some(_)) => Err(Failure::Usage(
                    "`--as` needs `--dry-run`: nobody acts under another's name".to_owned(),
                )),
            }
        }
        #[cfg(feature = "manifest")]
        Command::Import(arguments) => crate::commands::import::run(cli, arguments).await,
        #[cfg(feature = "servers")]
        Command::Pin { server, redirect_port } => {
            crate::commands::pin::run(cli, server, redirect_port).await
        }
        Command::Approvals(command) => approvals::run(cli, command).await,
        Command::Callers(command) => crate::commands::callers::run(cli, command).await,
        Command::Lock => lock::run(cli).await,
        #[cfg(feature = "identity")]
        Command::Key(command) => crate::commands::key::run(cli, command).await,
        #[cfg(feature = "audit")]
        Command::Audit(command) => crate::commands::audit::run(&cli, command).await,
        Command::Explain { code, format } => explain::run(code.as_deref(), format),
        Command::Schema { file } => schema::run(cli, file),
        Command::Completions { shell } => completions::run(&cli, shell),
    }
}
