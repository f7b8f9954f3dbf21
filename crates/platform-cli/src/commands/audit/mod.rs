mod evidence;
mod list;
mod prune;
mod words;

use std::{path::PathBuf, time::SystemTime};

use platform_audit::{AuditStore, StoreError};
use platform_hosting::Principal;

use crate::{
    Cli,
    output::{Failure, Outcome, print},
    progress::Progress,
};
use words::{date, records};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    OnStore(OnStore),
    /// Write a new key to seal the trail with, and its public half to FILE.pub
    Keygen {
        /// Where the private key goes; it must not exist
        file: PathBuf,
    },
    /// Create or extend the store's tables, for servers whose role may not
    Migrate,
}

/// The commands that need the store to exist.
#[derive(clap::Subcommand)]
pub(crate) enum OnStore {
    /// Print records, oldest first; as JSON, one on each line
    ///
    /// `--since` and `--until` cost only what they touch. Other filters read the whole range, so give a time too on
    /// a large trail.
    List(Box<list::Arguments>),
    /// Check that no record was changed, inserted or removed
    ///
    /// It needs only the right to read, and servers may write meanwhile. It exits 1 at the first thing that is
    /// wrong, and names it.
    ///
    /// `changed_record`, `missing_record`, `unsealed_record` and `unlisted_record` say that a record was edited,
    /// removed or inserted. `missing_seal`, `forged_seal`, `misplaced_seal` and `forged_mark` say that of a seal or
    /// a prune's mark. `cut_tail`, `missing_chain` and `rewritten_chain` say that the store lacks what a checkpoint
    /// saw, and `forged_checkpoint` that this was edited. `unknown_key` says that a key was not given.
    Verify {
        /// A public key that the trail is sealed with; may be repeated
        #[arg(long, required = true, value_name = "FILE.pub")]
        key: Vec<PathBuf>,
        /// What `audit checkpoint` printed earlier; may be repeated
        #[arg(long, value_name = "FILE")]
        checkpoint: Vec<PathBuf>,
    },
    /// Print the signed head of every chain, to keep elsewhere
    Checkpoint,
    /// Seal the records that were written without a key, as they now are
    Adopt,
    /// Drop old records, and record that
    ///
    /// It works in short transactions beside running servers. On a sealed trail it needs `signing_key`, and leaves
    /// a signed mark in each chain that it shortens. Verify first: a prune also drops an old record that was
    /// tampered with.
    Prune {
        /// Such as 2026-01-31 (midnight, UTC) or 2026-01-31T12:00:00+01:00, or `now`. It cannot be in the future
        #[arg(long, value_name = "DATE", value_parser = date)]
        before: SystemTime,
        /// Only say how many records would be dropped
        #[arg(long)]
        dry_run: bool,
    },
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Error(error.to_string())
    }
}

pub(crate) async fn run(cli: &Cli, command: Command) -> Outcome {
    match command {
        Command::Keygen { file } => evidence::keygen(&file),
        Command::Migrate => {
            AuditStore::migrate(&cli.config()?).await?;
            print("The audit trail is up to date")
        }
        Command::OnStore(command) => {
            let mut store = AuditStore::open(&cli.config()?).await?;
            let outcome = run_on(&mut store, command).await;
            store.close().await;
            outcome
        }
    }
}

async fn run_on(store: &mut AuditStore, command: OnStore) -> Outcome {
    match command {
        OnStore::List(arguments) => list::run(store, *arguments).await,
        OnStore::Verify { key, checkpoint } => evidence::verify(store, &key, &checkpoint).await,
        OnStore::Checkpoint => print(store.checkpoint().await?),
        OnStore::Adopt => {
            let progress = Progress::through(store, "Adopting");
            let adopted = store.adopt(&Principal::local()).await?;
            drop(progress);
            print(format_args!("Adopted {}", records(adopted)))
        }
        OnStore::Prune { before, dry_run } => prune::run(store, before, dry_run).await,
    }
}
