use humantime::format_rfc3339_seconds;
use platform_hosting::memory::Holder;
use platform_mcp::{ApprovalError, Memories, Remembrance, duration_in_words, visible_json};
use serde_json::{Value, json};

use crate::{
    Cli,
    caller::issuer_and_subject,
    output::{Failure, Format, Outcome, for_terminal, print, tell},
};

const PAGE: usize = 500;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print what each has read and spent; as JSON, one on each line
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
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

fn unavailable(_: ApprovalError) -> Failure {
    Failure::Error("the store of marks and charges did not answer; try again".to_owned())
}

pub(crate) async fn run(mut cli: Cli, command: Command) -> Outcome {
    let config = cli.config()?;
    cli.mcp = cli.mcp.only_backends_of(None::<String>);
    let (host, mcp) = cli.into_host(config);
    let host = host.without_http().start().await?;
    let memories = mcp.approvals().expect("the host has started").memories();
    if !memories.is_in_use() {
        host.shutdown().await;
        let problem = "this configuration has no flow rule and no budget, so it remembers nothing; give the server's own with `--config`";
        return Err(problem.to_owned().into());
    }
    let work = async {
        match command {
            Command::List { format } => list(&memories, format).await,
            Command::Clear { caller, tenant } => clear(&memories, caller, tenant).await,
        }
    };
    host.run_until(work).await.unwrap_or_else(|| Err("it was interrupted".to_owned().into()))
}

async fn for_each(memories: &Memories, mut take: impl FnMut(Remembrance) -> Outcome) -> Outcome {
    let mut after = None;
    loop {
        let page = memories.all(after.as_deref(), PAGE).await.map_err(unavailable)?;
        page.holders.into_iter().try_for_each(&mut take)?;
        after = page.next;
        if after.is_none() {
            return Ok(());
        }
    }
}

async fn list(memories: &Memories, format: Format) -> Outcome {
    let mut is_empty = true;
    let show = |one: Remembrance| {
        is_empty = false;
        print(if format == Format::Json { visible_json(&as_json(&one)) } else { as_text(&one) })
    };
    for_each(memories, show).await?;
    if is_empty && format == Format::Text {
        tell("Nobody has a mark or a charge that counts.");
    }
    Ok(())
}

async fn clear(
    memories: &Memories,
    (issuer, subject): (String, String),
    tenant: Option<String>,
) -> Outcome {
    let named =
        |tenant| Holder::Caller { issuer: issuer.clone(), subject: subject.clone(), tenant };
    let mut marked = Vec::new();
    let sought = named(tenant.clone());
    if !memories.of(&sought).await.map_err(unavailable)?.marks.is_empty() {
        marked.push(sought.clone());
    } else if tenant.is_none() {
        let take = |one: Remembrance| {
            let is_namesake = one.holder == named(one.holder.tenant().map(str::to_owned));
            marked.extend((is_namesake && !one.marks.is_empty()).then_some(one.holder));
            Ok(())
        };
        for_each(memories, take).await?;
    }
    match &marked[..] {
        [] => Err(format!("{sought} has no marks; `callers list` shows who has").into()),
        [holder] => {
            memories.clear_all(holder).await.map_err(unavailable)?;
            print(format_args!("Cleared the marks of {holder}"))
        }
        _ => Err(Failure::Usage(format!(
            "{sought} has marks in several tenants; name one with `--tenant`"
        ))),
    }
}

fn as_json(Remembrance { holder, marks, flows, spent, .. }: &Remembrance) -> Value {
    let mut line = match holder {
        Holder::Caller { issuer, subject, .. } => {
            json!({ "of": "caller", "issuer": issuer, "subject": subject })
        }
        Holder::Tenant(_) => json!({ "of": "tenant" }),
        _ => json!({ "of": "everyone" }),
    };
    if let Some(tenant) = holder.tenant() {
        line["tenant"] = tenant.into();
    }
    let marks = marks.iter().map(|(label, mark)| {
        json!({ "label": label, "tool": mark.tool(), "at": format_rfc3339_seconds(mark.at()).to_string() })
    });
    let budgets = spent.iter().map(|(budget, sum)| {
        json!({ "name": budget.name(), "spent": sum, "limit": budget.limit().to_string(), "within": duration_in_words(budget.window()) })
    });
    line["marks"] = marks.collect();
    line["flows"] = flows.iter().map(|flow| flow.name()).collect();
    line["budgets"] = budgets.collect();
    line
}

fn as_text(Remembrance { holder, marks, flows, spent, .. }: &Remembrance) -> String {
    let mut text = format!("{holder}\n");
    for (label, mark) in marks {
        text += &format!(
            "  read   {label}, with {} at {}\n",
            mark.tool(),
            format_rfc3339_seconds(mark.at())
        );
    }
    for flow in flows {
        text += &format!("  meets  the flow rule `{}`\n", flow.name());
    }
    for (budget, sum) in spent {
        let window = duration_in_words(budget.window());
        text += &format!(
            "  spent  {sum} of {} in {window}, of the budget `{}`\n",
            budget.limit(),
            budget.name()
        );
    }
    for_terminal(&text)
}
