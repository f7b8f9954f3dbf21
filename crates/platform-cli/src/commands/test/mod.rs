mod compare;
mod format;
mod slips;

use std::path::PathBuf;

use platform_hosting::{HostStartupError, Principal, diagnostics::Location};
use platform_mcp::Review;
use serde_json::{Value, json};

use super::dry_run::make_earlier;
use crate::{
    Cli,
    output::{Failure, Format, Outcome, for_terminal, print, tell},
};
use compare::{Mismatch, first_mismatch};
use format::Case;
pub(super) use format::schema;

/// What became of one case.
struct Tried {
    title: String,
    at: Location,
    reason: String,
    mismatch: Option<Mismatch>,
}

pub(crate) async fn run(cli: Cli, files: &[PathBuf], format: Format) -> Outcome {
    let mut problems = Vec::new();
    let cases = Vec::from_iter(files.iter().flat_map(|file| format::read(file, &mut problems)));
    if !problems.is_empty() {
        for problem in problems {
            tell(format_args!("{}\n", HostStartupError::custom("invalid_test", None, problem)));
        }
        return Err(Failure::Reported);
    }
    let (review, _) = super::reviewed(cli).await?;
    let mut all = Vec::new();
    for (case, at) in cases {
        all.push(attempt(&review, &case, at).await);
    }
    let failed = all.iter().filter(|tried| tried.mismatch.is_some()).count();
    let passed = all.len() - failed;
    let report = match format {
        Format::Json => format!(
            "{:#}",
            json!({ "passed": passed, "failed": failed, "cases": Value::from_iter(all.iter().map(as_json)) })
        ),
        Format::Text => for_terminal(&format!(
            "{}{passed} passed, {failed} failed",
            String::from_iter(all.iter().filter_map(failure_as_text))
        )),
    };
    let verdict = if failed == 0 { Ok(()) } else { Err(Failure::Reported) };
    verdict.and(print(report))
}

async fn attempt(review: &Review, case: &Case, at: Location) -> Tried {
    let caller =
        case.caller.as_ref().map_or_else(Principal::local, |caller| caller.principal(review));
    if let Some(doubt) = case
        .caller
        .as_ref()
        .and_then(|caller| caller.doubt(review).or_else(|| caller.obstacle(review)))
    {
        tell(for_terminal(&format!("warning: {at}: {doubt}")));
    }
    let title = case
        .name
        .clone()
        .unwrap_or_else(|| format!("{caller} calls `{}` with {}", case.call, json!(case.with)));
    let mut rehearsal = review.rehearsal(&caller);
    for earlier in &case.after {
        if let Err(reason) =
            make_earlier(&mut rehearsal, &earlier.call, earlier.with.clone().into()).await
        {
            let mismatch = Mismatch {
                key: "after",
                expected: "calls that can run".into(),
                actual: earlier.call.as_str().into(),
            };
            return Tried { title, at, reason, mismatch: Some(mismatch) };
        }
    }
    let run = rehearsal.call(&case.call, case.with.clone().into()).await;
    let mismatch = first_mismatch(case, &run).or_else(|| {
        let slip = slips::find(review, case, &caller, &run)?;
        Some(Mismatch {
            key: "expect",
            expected: "a refusal that a change of policy could end".into(),
            actual: format!(
                "{slip} (if the case is meant so, add `because:` and a part of what decided)"
            )
            .into(),
        })
    });
    Tried { title, at, reason: run.reason().to_owned(), mismatch }
}

fn failure_as_text(tried: &Tried) -> Option<String> {
    let Mismatch { key, expected, actual } = tried.mismatch.as_ref()?;
    let [expected, actual] =
        [expected, actual].map(|value| match value.as_str().filter(|_| *key == "expect") {
            Some(decision) => decision.to_owned(),
            None => format!("{key} {value}"),
        });
    Some(format!(
        "FAILED {}: {}\n  expected: {expected}\n  happened: {actual}\n  decided:  {}\n\n",
        tried.at, tried.title, tried.reason
    ))
}

fn as_json(Tried { title, at, reason, mismatch }: &Tried) -> Value {
    let mut case = json!({ "name": title, "file": at.file(), "line": at.line_and_column().0, "passed": mismatch.is_none(), "reason": reason });
    if let Some(Mismatch { key, expected, actual }) = mismatch {
        case["key"] = json!(key);
        case["expected"] = expected.clone();
        case["actual"] = actual.clone();
    }
    case
}
