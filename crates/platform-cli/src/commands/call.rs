use std::io::{self, IsTerminal};

use platform_hosting::{Principal, diagnostics::closest};
use platform_mcp::{CallError, McpHandle, ToolKind, ToolResult};
use serde_json::{Value, json};

use crate::{
    Cli,
    output::{Failure, Format, Outcome, for_terminal, print},
};

pub(crate) async fn run(mut cli: Cli, name: &str, arguments: Value, format: Format) -> Outcome {
    let config = cli.config()?;
    cli.mcp = cli.mcp.only_backends_of([name]);
    let (host, mcp) = cli.into_host(config);
    let host = host.without_http().start().await?;
    let caller = Principal::local();
    // Whoever presses Ctrl-C is the caller, so that cancels the call and does not drain it.
    let call = async {
        tokio::select! {
            result = mcp.call(&caller, name, arguments) => Some(result),
            Ok(()) = tokio::signal::ctrl_c() => None,
        }
    };
    let result = match host.run_until(call).await.flatten() {
        Some(Ok(result)) => result,
        Some(Err(CallError::UnknownTool)) => {
            if format == Format::Json {
                print(json!({ "error": { "code": -32602, "message": "Unknown tool" } }))?;
            }
            return Err(unknown(name, &mcp).into());
        }
        Some(Err(error)) => return Err(error.to_string().into()),
        None => {
            return Err("the call was interrupted, and may have had its effect".to_owned().into());
        }
    };
    let verdict = if result.is_error() { Err(Failure::Reported) } else { Ok(()) };
    verdict.and(if format == Format::Json {
        print(format_args!("{:#}", json!(result)))
    } else {
        show(&result)
    })
}

pub(crate) fn arguments(json: Option<String>) -> Result<Value, Failure> {
    object(json).map_err(|why| {
        Failure::Usage(format!(
            "the arguments must be a JSON object, such as '{{\"limit\": 5}}': {why}"
        ))
    })
}

fn object(json: Option<String>) -> Result<Value, String> {
    let text = match json {
        Some(json) if json == "-" => {
            io::read_to_string(io::stdin()).map_err(|error| error.to_string())?
        }
        given => given.unwrap_or("{}".to_owned()),
    };
    let value = platform_mcp::read_arguments(text.trim_start_matches('\u{feff}'))
        .map_err(|error| error.to_string())?;
    if value.is_object() { Ok(value) } else { Err("this is another kind of value".to_owned()) }
}

/// A client is told none of this, but the operator can read the configuration anyway.
pub(super) fn unknown(name: &str, mcp: &McpHandle) -> String {
    let catalogue = mcp.catalogue();
    if let Some(tool) = catalogue.get(name) {
        return format!(
            "tool `{name}` needs the permission `{}`, which is not granted to issuer \"local\". Add it to a grant for that issuer; `RUST_LOG=debug` shows who denies it.",
            tool.permission()
        );
    }
    let unexposed = Vec::from_iter(
        mcp.unexposed().iter().map(|tool| tool.kind().qualify(tool.name().as_str())),
    );
    if unexposed.iter().any(|other| other == name) {
        let (kind, name) = ToolKind::split(name);
        return format!(
            "{} `{name}` is registered, but not exposed. Add it to `[mcp] {}`.",
            kind.as_str(),
            kind.exposed_by()
        );
    }
    let registered = || {
        catalogue
            .all()
            .map(|tool| tool.qualified_name())
            .chain(unexposed.iter().map(String::as_str))
    };
    let suggestion = registered()
        .find(|other| ToolKind::split(other).1 == name)
        .or_else(|| closest(name, registered()))
        .map(|meant| format!(" Did you mean `{meant}`?"))
        .unwrap_or_default();
    format!(
        "unknown tool: none is registered as `{name}`.{suggestion} `tools --all` lists those that are."
    )
}

fn show(result: &ToolResult) -> Outcome {
    result.content().iter().try_for_each(|content| {
        match content.as_text().map(|text| text.strip_suffix('\n').unwrap_or(text)) {
            // A pipe gets the text exactly.
            Some(text) if io::stdout().is_terminal() => {
                print(for_terminal(&text.replace("\r\n", "\n")))
            }
            Some(text) => print(text),
            None => print(format_args!(
                "[{} content; `--format json` shows it]",
                json!(content)["type"].as_str().unwrap_or("other")
            )),
        }
    })
}
