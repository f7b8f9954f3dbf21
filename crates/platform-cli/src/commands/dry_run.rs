use platform_hosting::Principal;
use platform_mcp::DryRun;
use serde_json::{Value, json};

use crate::{
    Cli,
    caller::Described,
    output::{Failure, Format, Outcome, for_terminal, print, tell},
};

pub(crate) async fn run(
    cli: Cli,
    name: &str,
    arguments: Value,
    caller: Option<Described>,
    format: Format,
) -> Outcome {
    let (review, mcp) = super::reviewed(cli).await?;
    if let Some(doubt) = caller.as_ref().and_then(|caller| caller.doubt(&review)) {
        tell(for_terminal(&format!("warning: {doubt}")));
    }
    let caller = caller.map_or_else(Principal::local, |caller| caller.principal(&review));
    let run = review.dry_run(&caller, name, arguments).await;
    let reason = if review.catalogue().get(name).is_some() {
        run.reason().to_owned()
    } else {
        super::call::unknown(name, &mcp)
    };
    let verdict = if run.is_allowed() { Ok(()) } else { Err(Failure::Reported) };
    if format == Format::Json {
        let report = json!({ "decision": decision(&run), "reason": reason, "message": run.message(), "sends": run.sends() });
        return verdict.and(print(format_args!("{report:#}")));
    }
    let mut report = format!("{}: {reason}", decision(&run));
    if let Some(message) = run.message().filter(|message| *message != reason) {
        report += &format!("\n\nThe model would be told: {message}");
    }
    if let Some(sends) = run.sends() {
        report += &format!("\n\nIt would send: {sends:#}");
    }
    verdict.and(print(for_terminal(&report)))
}

/// `allowed`, or else the outcome that the trail would have.
pub(super) fn decision(run: &DryRun) -> String {
    run.outcome().map_or("allowed".to_owned(), |outcome| outcome.as_str().to_owned())
}
