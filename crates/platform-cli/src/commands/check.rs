use platform_hosting::{PreparedHost, StartupFailure};
use platform_mcp::McpHandle;
use serde_json::json;

use crate::{
    Cli,
    output::{Failure, Format, Outcome, counted, print, tell_findings},
};

type Checked = Result<(PreparedHost, McpHandle), StartupFailure>;

pub(crate) async fn run(cli: Cli, format: Format, deny_warnings: bool) -> Outcome {
    let checked = check(cli).await;
    if format == Format::Json {
        as_json(&checked, deny_warnings)
    } else {
        as_text(checked, deny_warnings)
    }
}

async fn check(cli: Cli) -> Checked {
    let config = cli.config()?;
    let (host, mcp) = cli.into_host(config);
    Ok((host.prepare().await?, mcp))
}

fn as_json(checked: &Checked, deny_warnings: bool) -> Outcome {
    let (faults, warnings, advice) = match checked {
        Ok((host, _)) => (&[][..], host.warnings(), host.advice()),
        Err(failure) => (failure.faults(), failure.warnings(), failure.advice()),
    };
    let report = json!({ "faults": faults, "warnings": warnings, "advice": advice });
    let printed = print(format_args!("{report:#}"));
    let denied = deny_warnings && !warnings.is_empty();
    if faults.is_empty() && !denied { printed } else { Err(Failure::Reported) }
}

fn as_text(checked: Checked, deny_warnings: bool) -> Outcome {
    let (host, mcp) = checked?;
    tell_findings(host.advice());
    tell_findings(host.warnings());
    let exposed = super::exposed_in_words(&mcp.catalogue());
    let summary = format!("{exposed} exposed, {}", counted(host.warnings().len(), "warning"));
    if deny_warnings && !host.warnings().is_empty() {
        Err(format!("{summary}, and `--deny-warnings` is set").into())
    } else {
        print(format_args!("ok: {summary}"))
    }
}
