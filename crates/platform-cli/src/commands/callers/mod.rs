mod list;
mod marks;
mod opener;
mod suspend;

use crate::{
    Cli,
    caller::issuer_and_subject,
    output::{Format, Outcome},
};
use opener::Opener;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print who is signed in, suspended or marked, and what they have spent; as JSON, one on each line
    ///
    /// A line has `of`, `marks`, `flows` and `budgets`, and any `issuer`, `subject` and `tenant`. Sums are text, so
    /// they stay exact.
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Refuse one caller on every replica, whatever their credential. It ends their sign-ins, their held
    /// calls, and the unused approvals that they gave
    Suspend {
        #[command(flatten)]
        whom: suspend::Whom,
        /// Why, for the trail and for other operators. The caller is not told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Let a suspended caller back in
    Resume {
        #[command(flatten)]
        whom: suspend::Whom,
    },
    /// Drop a caller's marks, so that flow rules no longer stop them. What they have spent stays
    Clear {
        /// The caller
        #[arg(value_name = "ISSUER:SUBJECT", value_parser = issuer_and_subject)]
        caller: (String, String),
        /// Their tenant, if callers of that name have marks in several
        #[arg(long, value_name = "NAME")]
        tenant: Option<String>,
    },
}

pub(crate) async fn run(mut cli: Cli, command: Command) -> Outcome {
    let config = cli.config()?;
    cli.mcp = cli.mcp.only_backends_of(None::<String>);
    let (opener, opened) = Opener::new();
    let (host, mcp) = cli.module(opener).into_host(config);
    let host = host.without_http().start().await?;
    let store = opened.await.expect("the host has started");
    let approvals = mcp.approvals().expect("the host has started");
    let review = mcp.review().expect("the host has started");
    let work = async {
        match command {
            Command::List { format } => list::run(&approvals, &store, format).await,
            Command::Suspend { whom, reason } => {
                suspend::suspend(&approvals, &review, &store, whom, reason).await
            }
            Command::Resume { whom } => suspend::resume(&approvals, whom).await,
            Command::Clear { caller, tenant } => {
                marks::clear(&approvals.memories(), caller, tenant).await
            }
        }
    };
    host.run_until(work).await.unwrap_or_else(|| Err("it was interrupted".to_owned().into()))
}
