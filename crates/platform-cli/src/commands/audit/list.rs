use std::time::SystemTime;

use jiff::Timestamp;
use platform_audit::{AuditFilter, AuditStore};
use platform_hosting::{AuditOutcome, AuditRecord, Principal};
use serde_json::{Value, json};

use super::words::date;
use crate::output::{Format, Outcome, for_terminal, print, tell};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Only callers of this issuer
    #[arg(long)]
    issuer: Option<String>,
    /// Only this caller: a subject, or ISSUER:SUBJECT as it is printed
    #[arg(long, visible_alias = "caller")]
    subject: Option<String>,
    /// Only callers of this tenant
    #[arg(long)]
    tenant: Option<String>,
    /// Only calls of this tool, or of `resource:NAME` or `prompt:NAME`
    #[arg(long)]
    tool: Option<String>,
    /// Only calls with this recorded argument; if repeated, with all of them
    #[arg(long, value_name = "K=V", value_parser = argument)]
    argument: Vec<(String, String)>,
    /// Only the records of one call, or of one request for approval
    #[arg(long, value_name = "ID")]
    correlation: Option<String>,
    /// Only this outcome, such as denied; if repeated, any of them
    #[arg(long)]
    outcome: Vec<String>,
    /// Only from this date or time on, in UTC unless it has an offset; or an age, such as 1h
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<SystemTime>,
    /// Only before this date, time or age
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<SystemTime>,
    /// Only the latest N of those that match
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

fn argument(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it like index=42")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn moment(text: &str) -> Result<SystemTime, &'static str> {
    let ago = |_| {
        let age = humantime::parse_duration(text).map_err(drop)?;
        Ok(SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH))
    };
    let remedy = |()| "write it like 2026-01-31, 2026-01-31T12:00:00Z, 30m, 1h or 7d";
    date(text).or_else(ago).map_err(remedy)
}

pub(crate) async fn run(store: &mut AuditStore, arguments: Arguments) -> Outcome {
    // The set is open, so another name is no error. But an empty list must not pass for "no denials".
    let known = Vec::from_iter(AuditOutcome::KNOWN.iter().map(AuditOutcome::as_str));
    for outcome in arguments.outcome.iter().filter(|name| !known.contains(&name.as_str())) {
        tell(format_args!(
            "warning: this release writes no outcome {outcome:?}, only {}",
            known.join(", ")
        ));
    }
    let Arguments { format, last, .. } = arguments;
    let by_argument = !arguments.argument.is_empty();
    let mut is_empty = true;
    let mut show = |record: &AuditRecord| {
        is_empty = false;
        print(if format == Format::Json { json!(record).to_string() } else { line(record) })
    };
    if let Some(count) = last {
        for record in store.latest(filter(arguments), count).await?.iter().rev() {
            show(record)?;
        }
    } else {
        let mut records = store.records(filter(arguments));
        while let Some(record) = records.next().await? {
            show(&record)?;
        }
    }
    if is_empty && format == Format::Text {
        let why = " A record holds only the arguments that its tool lists under `record`.";
        tell(format_args!("No record matches.{}", if by_argument { why } else { "" }));
    }
    Ok(())
}

fn filter(arguments: Arguments) -> AuditFilter {
    let mut filter = AuditFilter::new();
    if let Some(issuer) = arguments.issuer {
        filter = filter.issuer(issuer);
    }
    if let Some(caller) = arguments.subject {
        filter = filter.caller(caller);
    }
    if let Some(tenant) = arguments.tenant {
        filter = filter.tenant(tenant);
    }
    if let Some(tool) = arguments.tool {
        filter = match tool.split_once(':') {
            Some(("resource", name)) => filter.action("resource.read").target(name),
            Some(("prompt", name)) => filter.action("prompt.get").target(name),
            _ => filter.target(tool),
        };
    }
    for (name, value) in arguments.argument {
        filter = filter.argument(name, value);
    }
    if let Some(correlation) = arguments.correlation {
        filter = filter.correlation(correlation);
    }
    if !arguments.outcome.is_empty() {
        filter = filter.outcomes(arguments.outcome.into_iter().map(AuditOutcome::new));
    }
    if let Some(since) = arguments.since {
        filter = filter.since(since);
    }
    if let Some(until) = arguments.until {
        filter = filter.until(until);
    }
    filter
}

fn line(record: &AuditRecord) -> String {
    let time = Timestamp::try_from(record.time()).unwrap_or_default();
    let outcome = record.outcome().as_str().escape_debug().to_string();
    let caller = Principal::new(record.issuer(), record.subject());
    let action = record.action().escape_debug();
    let target = record.target().unwrap_or("-").escape_debug();
    let mut line = format!("{time:.3}  {outcome:17}  {caller}  {action} {target}");
    for (name, value) in record.arguments().into_iter().flatten() {
        line += &match value {
            Value::String(text) => format!(" {}={text:?}", name.escape_debug()),
            other => format!(" {}={other}", name.escape_debug()),
        };
    }
    if let Some(ms) = record.duration_ms() {
        line += &format!("  {ms} ms");
    }
    if let Some(tenant) = record.tenant() {
        line += &format!("  tenant {}", tenant.escape_debug());
    }
    if !record.groups().is_empty() {
        line += &format!("  in {}", record.groups().join(", ").escape_debug());
    }
    if let Some(approver) = record.approver() {
        line += &format!("  approved by {}", approver.escape_debug());
    }
    if let Some(reason) = record.reason() {
        line += &format!("  because {}", for_terminal(&reason.replace('\n', " ")));
    }
    if let Some(grant) = record.grant() {
        line += &format!("  under {}", for_terminal(&grant.replace('\n', " ")));
    }
    line
}
