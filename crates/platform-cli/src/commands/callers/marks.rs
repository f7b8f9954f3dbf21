//! What flow rules and budgets remember.

use platform_hosting::memory::Holder;
use platform_mcp::{ApprovalError, Memories, Remembrance};

use crate::output::{Failure, Outcome, print};

const PAGE: usize = 500;

fn unavailable(_: ApprovalError) -> Failure {
    Failure::Error("the store of marks and charges did not answer; try again".to_owned())
}

pub(super) async fn for_each(
    memories: &Memories,
    mut take: impl FnMut(Remembrance) -> Outcome,
) -> Outcome {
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

pub(super) async fn clear(
    memories: &Memories,
    (issuer, subject): (String, String),
    tenant: Option<String>,
) -> Outcome {
    if !memories.is_in_use() {
        let problem = "this configuration has no flow rule and no budget, so it remembers nothing; give the server's own with `--config`";
        return Err(problem.to_owned().into());
    }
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
