use platform_hosting::{AuditOutcome, Principal};
use platform_mcp::{DryRun, Rehearsal};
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
    after: &[String],
    caller: Option<Described>,
    format: Format,
) -> Outcome {
    #[cfg(feature = "audit")]
    let config = cli.config()?;
    let (review, mcp) = super::reviewed(cli).await?;
    if let Some(obstacle) = caller.as_ref().and_then(|caller| caller.obstacle(&review)) {
        return Err(obstacle.into());
    }
    if let Some(doubt) = caller.as_ref().and_then(|caller| caller.doubt(&review)) {
        tell(for_terminal(&format!("warning: {doubt}")));
    }
    let caller = caller.map_or_else(Principal::local, |caller| caller.principal(&review));
    let mut rehearsal = review.rehearsal(&caller);
    #[cfg(feature = "audit")]
    if review.rules().flows().next().is_some() || review.rules().budgets().next().is_some() {
        match stored_past(&config, &rehearsal).await {
            Ok(past) => rehearsal = rehearsal.after(past),
            Err(error) => tell(for_terminal(&format!(
                "note: the caller is taken to have no past, since the store was not read: {error}"
            ))),
        }
    }
    for earlier in after {
        let (name, json) = earlier.split_once('=').unwrap_or((earlier, "{}"));
        make_earlier(&mut rehearsal, name, super::call::arguments(Some(json.to_owned()))?).await?;
    }
    let run = rehearsal.call(name, arguments).await;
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

#[cfg(feature = "audit")]
async fn stored_past(
    config: &platform_hosting::Config,
    rehearsal: &Rehearsal,
) -> Result<platform_hosting::memory::Sheets, platform_audit::StoreError> {
    let mut store = platform_audit::AuditStore::open(config).await?;
    let past = store.sheets(&Vec::from_iter(&rehearsal.holders())).await;
    store.close().await;
    past
}

/// An earlier call that would be refused leaves no past, so nothing could be learnt from it.
pub(super) async fn make_earlier(
    rehearsal: &mut Rehearsal,
    name: &str,
    arguments: Value,
) -> Result<(), String> {
    let run = rehearsal.call(name, arguments).await;
    if run.is_allowed() || run.outcome() == Some(&AuditOutcome::APPROVAL_REQUIRED) {
        return Ok(());
    }
    Err(format!("the earlier call of `{name}` would end as {}: {}", decision(&run), run.reason()))
}

/// `allowed`, or else the outcome that the trail would have.
pub(super) fn decision(run: &DryRun) -> String {
    run.outcome().map_or("allowed".to_owned(), |outcome| outcome.as_str().to_owned())
}
