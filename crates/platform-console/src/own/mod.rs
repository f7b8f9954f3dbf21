//! A person's own page: what they may call, their requests, and their recent refusals.
//!
//! It takes no permission, so it says nothing of a tool that is hidden from them.

mod history;
mod tools;

use maud::html;

use crate::{context::Viewer, layout, response::Answer, tab::Tab};
use history::History;
use tools::Callable;

pub(crate) async fn page(viewer: &Viewer<'_>) -> Answer {
    let callable = Callable::of(viewer).await?;
    let history = History::of(viewer).await?;
    let content = html! {
        (layout::heading(html! { "You" }, "What your AI clients may do here, and what has become of their calls."))
        section.own #own-requests { h2.section { "Your requests" } (history.requests(viewer, &callable)) }
        section.own #own-refusals { h2.section { "Refused in the last day" } (history.refusals(&callable)) }
        section.own #own-tools { h2.section { "What you may call" } (callable.show(viewer)) }
    };
    Ok(viewer.show(Tab::Own, "You", content))
}
