//! One module for each command.

#[cfg(feature = "audit")]
pub(crate) mod audit;
mod call;
mod check;
#[cfg(feature = "manifest")]
pub(crate) mod import;
mod init;
#[cfg(feature = "identity")]
pub(crate) mod key;
mod lock;
mod schema;
mod serve;
mod tools;

use crate::{Cli, arguments::Command, output::Outcome};

pub(crate) async fn run(cli: Cli, command: Command) -> Outcome {
    match command {
        Command::Init { dir } => init::run(&cli, dir),
        Command::Check { format, deny_warnings } => check::run(cli, format, deny_warnings).await,
        Command::Serve { stdio, listen } => serve::run(cli, stdio, listen).await,
        Command::Tools { format } => tools::run(cli, format).await,
        Command::Call { name, json, format } => call::run(cli, &name, json, format).await,
        #[cfg(feature = "manifest")]
        Command::Import(arguments) => import::run(&cli, arguments),
        Command::Lock => lock::run(cli).await,
        #[cfg(feature = "identity")]
        Command::Key(command) => key::run(command),
        #[cfg(feature = "audit")]
        Command::Audit(command) => audit::run(&cli, command).await,
        Command::Schema { file } => schema::run(file),
    }
}
