use serde_json::json;

use crate::{
    Cli,
    arguments::Format,
    output::{Failure, Outcome, counted, print, tell_warnings},
};

pub(super) async fn run(cli: Cli, format: Format, deny_warnings: bool) -> Outcome {
    let checked = async {
        let config = cli.config()?;
        let (host, mcp) = cli.into_host(config);
        host.prepare().await.map(|host| (host.warnings().to_vec(), mcp.catalogue().len()))
    };
    let checked = checked.await;
    let (faults, warnings) = match &checked {
        Ok((warnings, _)) => (&[][..], &warnings[..]),
        Err(failure) => (failure.faults(), failure.warnings()),
    };
    let denied = deny_warnings && !warnings.is_empty();
    let verdict = if faults.is_empty() && !denied { Ok(()) } else { Err(Failure::Reported) };
    if format == Format::Json {
        return verdict
            .and(print(format_args!("{:#}", json!({ "faults": faults, "warnings": warnings }))));
    }
    let (warnings, exposed) = checked?;
    tell_warnings(&warnings);
    let summary =
        format!("{} exposed, {}", counted(exposed, "tool"), counted(warnings.len(), "warning"));
    if denied {
        Err(format!("{summary}, and `--deny-warnings` is set").into())
    } else {
        print(format_args!("ok: {summary}"))
    }
}
