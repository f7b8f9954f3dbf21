//! `list_tickets` names its tenant, so a rule holds it. The others name only an id, so they look
//! up whose ticket that is.

use platform_hosting::{Principal, permissions::Verdict};
use platform_mcp::{
    Answer, Items, Progress, Question, Structured, Tool, ToolBuilder, ToolCall, ToolError,
    ToolTable,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::desk::{Desk, DeskError, Ticket};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Search {
    pub(crate) account: String,
    #[serde(default)]
    pub(crate) filter: Filter,
}

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Filter {
    state: Option<State>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum State {
    Open,
    Closed { containing: String },
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ById {
    pub(crate) id: u32,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Resolution {
    /// What the customer will read.
    text: String,
}

pub(crate) const HOW: Question<Resolution> = Question::new("how");

pub(crate) async fn list(
    desk: Desk,
    call: ToolCall,
    search: Search,
) -> Result<Items<Ticket>, ToolError> {
    let all = desk.of_tenant(&search.account);
    let mut found = Vec::new();
    for (index, ticket) in all.iter().enumerate() {
        if call.is_cancelled() || found.len() == desk.page_size {
            break;
        }
        let matches = match (&search.filter.state, &ticket.resolution) {
            (None, _) | (Some(State::Open), None) => true,
            (Some(State::Closed { containing }), Some(text)) => text.contains(containing),
            _ => false,
        };
        if matches {
            found.push(ticket.clone());
        }
        call.report(Progress::new(index + 1).of(all.len())).await;
    }
    Ok(Items(found))
}

async fn read(desk: Desk, _: ToolCall, ById { id }: ById) -> Result<Structured<Ticket>, ToolError> {
    Ok(Structured(desk.ticket(id)?))
}

/// It runs again from its start once the user has answered, so it asks before it changes anything.
pub(crate) async fn close(
    desk: Desk,
    call: ToolCall,
    ById { id }: ById,
) -> Result<String, ToolError> {
    let Answer::Given(resolution) = call.ask(HOW, "How was it resolved?").await? else {
        return Ok(format!("Ticket {id} stays open"));
    };
    desk.close(id, resolution.text)?;
    Ok(format!("Closed ticket {id}"))
}

/// Another tenant's ticket answers as a missing one does, so that ids cannot be probed.
async fn is_own(desk: Desk, call: ToolCall, ById { id }: ById) -> Result<Verdict, ToolError> {
    if Some(&*desk.ticket(id)?.tenant) != call.caller().tenant() {
        return Err(ToolError::denied(DeskError::NoTicket(id).to_string()));
    }
    Ok(Verdict::abstain())
}

pub(crate) fn table(desk: Desk) -> ToolTable {
    let on_own_ticket = |tool: ToolBuilder| {
        tool.permission("tickets.work")
            .record(["id"])
            .needs_attribute(Principal::TENANT)
            .authorize_with(desk.clone(), is_own)
    };
    let listing = Tool::builder("list_tickets", "List an account's tickets.");
    let reading = Tool::builder("read_ticket", "Read one ticket.");
    let closing = Tool::builder("close_ticket", "Close one ticket.");
    ToolTable::new("helpdesk")
        .tool(listing.permission("tickets.list").read_only(true).handler_with(desk.clone(), list))
        .tool(on_own_ticket(reading).read_only(true).handler_with(desk.clone(), read))
        .tool(on_own_ticket(closing).asks(HOW).handler_with(desk.clone(), close))
        // Said once, for each `?` on a `DeskError`.
        .explain(|error: &DeskError| Some(ToolError::new(error.to_string())))
}
