mod list;
mod new;
#[cfg(feature = "oauth")]
mod reseal;
mod revoke;

use std::path::PathBuf;

use crate::{
    Cli,
    output::{Format, Outcome},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a new API key, once, and its configuration entry
    ///
    /// As JSON it prints `key`, `sha256`, the entry's other fields and `file`.
    New {
        #[command(flatten)]
        holder: new::Holder,
        /// Add the entry to `[identity] api_keys_file`, or to this file of keys
        #[arg(long, value_name = "FILE", num_args = 0..=1)]
        append: Option<Option<PathBuf>>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Print who holds a key, and whether it works; as JSON, one on each line
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Mark every key of a subject in `[identity] api_keys_file` as revoked
    Revoke {
        /// Who holds them
        subject: String,
    },
    /// Encrypt the stored sign-ins and accounts with `state_key`, so that `previous_state_keys` can go
    #[cfg(feature = "oauth")]
    Reseal,
}

pub(crate) async fn run(cli: Cli, command: Command) -> Outcome {
    match command {
        Command::New { holder, append, format } => new::run(&cli, &holder, append, format),
        Command::List { format } => list::run(&cli, format),
        Command::Revoke { subject } => revoke::run(&cli, &subject),
        #[cfg(feature = "oauth")]
        Command::Reseal => reseal::run(cli).await,
    }
}
