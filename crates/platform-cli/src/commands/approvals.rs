use humantime::format_rfc3339_seconds;
use platform_hosting::Principal;
use platform_mcp::{ApprovalError, Approvals, HeldCall, HeldStatus, Preview, visible_json};
use serde_json::{Value, json};

use crate::{
    Cli,
    output::{Failure, Format, Outcome, for_terminal, print, tell},
};

const PAGE: usize = 100;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print every call that is waiting; as JSON, one on each line
    ///
    /// It needs only the store. A line has `id`, `issuer`, `subject`, `tool`, `arguments`, `expires`, `rule` and
    /// `approved_by`, and any `tenant`, `attributes` and `needs`.
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Let the next repeat of a call run
    Approve {
        /// The request
        id: String,
    },
    /// Refuse a call, or withdraw an approval that is not used yet
    Decline {
        /// The request
        id: String,
        /// What the model is told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

impl From<ApprovalError> for Failure {
    fn from(error: ApprovalError) -> Self {
        Self::Error(match error {
            ApprovalError::NotWaiting(held) => match (held.status(), held.decided_by()) {
                (HeldStatus::Declined, Some(by)) => {
                    format!("the request was already declined by {by}")
                }
                (HeldStatus::Approved | HeldStatus::Used, Some(by)) => {
                    format!("the request was already approved by {by}")
                }
                (HeldStatus::Waiting, _) => {
                    format!("that part is already decided; it still needs {}", still_needed(&held))
                }
                (HeldStatus::Void, _) => {
                    "the request is void; the caller can repeat the call to ask again".to_owned()
                }
                _ => "the request has expired; the caller can repeat the call to ask again"
                    .to_owned(),
            },
            ApprovalError::NotFound => {
                "no such request is waiting; give a whole id from `approvals list`".to_owned()
            }
            other => other.to_string(),
        })
    }
}

pub(crate) async fn run(mut cli: Cli, command: Command) -> Outcome {
    let config = cli.config()?;
    // Whatever else the configuration has or lacks, the store knows what is waiting.
    #[cfg(feature = "audit")]
    if let Command::List { format } = command
        && platform_audit::AuditStore::is_configured(&config)?
    {
        return list_stored(&config, format).await;
    }
    cli.mcp = cli.mcp.only_backends_of(None::<String>);
    let (host, mcp) = cli.into_host(config);
    let host = host.without_http().start().await?;
    let approvals = mcp.approvals().expect("the host has started");
    if !approvals.holds_calls() {
        host.shutdown().await;
        let problem = "no grant or rule of this configuration has `approved_by` or `confirm`, so it decides nothing; give the server's own with `--config`";
        return Err(problem.to_owned().into());
    }
    let interrupted = || Err("it was interrupted".to_owned().into());
    host.run_until(carry_out(&approvals, command)).await.unwrap_or_else(interrupted)
}

async fn carry_out(approvals: &Approvals, command: Command) -> Outcome {
    let person = Principal::local();
    match command {
        Command::List { format } => {
            let page = async |after: Option<String>| {
                let page = approvals.all_waiting(after.as_deref(), PAGE).await?;
                Ok((page.calls, page.next))
            };
            list(page, format).await
        }
        Command::Approve { id } => {
            let held = explained(approvals, &id, approvals.approve(&person, &id).await).await?;
            let until = format_rfc3339_seconds(held.expires());
            if held.status() == HeldStatus::Waiting {
                let needed = for_terminal(&still_needed(&held));
                return print(format_args!(
                    "Approved {} in part. It still needs {needed}, by {until}",
                    call(&held)
                ));
            }
            print(format_args!(
                "Approved {}. It runs once, if it is repeated before {until}",
                call(&held)
            ))
        }
        Command::Decline { id, reason } => {
            let declined = approvals.decline(&person, &id, reason.as_deref()).await;
            let held = explained(approvals, &id, declined).await?;
            print(format_args!("Declined {}", call(&held)))
        }
    }
}

/// The operator can list every request, so they are told why one is not theirs to decide.
async fn explained(
    approvals: &Approvals,
    id: &str,
    decided: Result<HeldCall, ApprovalError>,
) -> Result<HeldCall, Failure> {
    if !matches!(decided, Err(ApprovalError::NotFound)) {
        return Ok(decided?);
    }
    // Ids are in order, so the one sought follows its own beginning.
    let beginning = id.get(..id.len().saturating_sub(1));
    let following = approvals.all_waiting(beginning, PAGE).await?.calls;
    let held = following.iter().find(|held| held.id() == id).ok_or(ApprovalError::NotFound)?;
    Err(Failure::Error(if held.is_confirmation() {
        "only its caller may confirm this call, in their client or in the console".to_owned()
    } else {
        let permissions = Vec::from_iter(held.approver_permissions()).join("` or `");
        format!(
            "this command acts as `local`, which may not decide this call. Decide it in the console, \
            or give issuer \"local\" a grant of `{permissions}` that admits its arguments"
        )
    }))
}

fn still_needed(held: &HeldCall) -> String {
    let unmet = held.needs().filter(|need| need.met_by().is_none());
    let each = unmet.map(|need| match need.permissions() {
        [] => "the caller's confirmation".to_owned(),
        permissions => format!("somebody else with {}", permissions.join(" or ")),
    });
    Vec::from_iter(each).join(", and ")
}

fn call(held: &HeldCall) -> String {
    format!("{} for {}", held.tool().escape_debug(), Principal::new(held.issuer(), held.subject()))
}

#[cfg(feature = "audit")]
async fn list_stored(config: &platform_hosting::Config, format: Format) -> Outcome {
    let mut store = platform_audit::AuditStore::open(config).await?;
    let page = async |after: Option<String>| {
        let stored = store.waiting(after, PAGE).await?;
        let next = stored.last().map(|hold| hold.id.clone());
        let calls: Result<Vec<_>, _> = stored.into_iter().map(HeldCall::read).collect();
        Ok((calls.map_err(|error| error.to_string())?, next))
    };
    let outcome = list(page, format).await;
    store.close().await;
    outcome
}

/// `page` gives the calls that follow an id, and the id to go on from.
async fn list(
    mut page: impl AsyncFnMut(Option<String>) -> Result<(Vec<HeldCall>, Option<String>), Failure>,
    format: Format,
) -> Outcome {
    let mut after = None;
    let mut is_empty = true;
    loop {
        let (calls, next) = page(after).await?;
        is_empty &= calls.is_empty();
        for held in &calls {
            print(if format == Format::Json {
                visible_json(&as_json(held))
            } else {
                as_text(held)
            })?;
        }
        after = next;
        if after.is_none() {
            break;
        }
    }
    if is_empty && format == Format::Text {
        tell("No call is waiting.");
    }
    Ok(())
}

fn as_json(held: &HeldCall) -> Value {
    let mut line = json!({
        "id": held.id(),
        "issuer": held.issuer(),
        "subject": held.subject(),
        "tool": held.tool(),
        "arguments": held.arguments(),
        "expires": format_rfc3339_seconds(held.expires()).to_string(),
        "rule": held.rule(),
        "approved_by": Vec::from_iter(held.approver_permissions()),
    });
    if held.needs().count() > 1 {
        line["needs"] = held
            .needs()
            .map(|need| json!({ "approved_by": need.permissions(), "met_by": need.met_by() }))
            .collect();
    }
    if let Some(tenant) = held.tenant() {
        line["tenant"] = tenant.into();
    }
    for (name, value) in held.attributes() {
        line["attributes"][name] = value.into();
    }
    for (path, value) in held.defaults() {
        line["defaults"][path] = value.clone();
    }
    if let Some(preview) = held.preview() {
        line["preview"] = json!(preview);
    }
    line
}

fn as_text(held: &HeldCall) -> String {
    let mut text = format!("{}  {}", held.id(), call(held));
    if let Some(tenant) = held.tenant() {
        text += &format!(" of tenant {}", tenant.escape_debug());
    }
    let needs = still_needed(held);
    text += &format!("\n  with   {}", visible_json(held.arguments().unwrap_or_default()));
    for (name, value) in held.attributes() {
        text += &format!("\n  and    caller.{name} = {}", visible_json(&value.into()));
    }
    for (path, value) in held.defaults() {
        text += &format!("\n  and    {path} = {}, by default", visible_json(value));
    }
    match held.preview() {
        Some(Preview::Shown { tool, arguments, text: result, is_cut }) => {
            let given = visible_json(&arguments.clone().into());
            let shown = visible_json(&result.parse().unwrap_or(Value::from(result.as_str())));
            text += &format!(
                "\n  on     {shown}{}, as {tool} gave it for {given}",
                if *is_cut { "…" } else { "" }
            );
        }
        Some(Preview::Missing(why)) => {
            text += &format!("\n  on     no preview: {}", why.escape_debug())
        }
        _ => {}
    }
    text += &format!("\n  needs  {needs}, by {}", format_rfc3339_seconds(held.expires()));
    text += &format!("\n  under  {}\n", held.rule());
    for_terminal(&text)
}
