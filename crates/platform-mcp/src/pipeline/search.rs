//! Answers `find_tools`.

use platform_hosting::Principal;
use serde_json::{Value, json};

use super::{Ending, Pipeline, approach::invalid};
use crate::{ToolResult, ToolView, catalogue::search::Query, policy::Undecided};

impl Pipeline {
    pub(super) async fn find_tools(
        &self,
        view: &ToolView,
        caller: &Principal,
        arguments: &Value,
    ) -> Result<ToolResult, Ending> {
        self.admit(caller).await?;
        let Query { words, limit } = Query::read(arguments).map_err(|problem| invalid(&problem))?;
        let _slot = self.take_slot(caller)?;
        let tools =
            self.gate.tools_of(caller, Some(view)).await.map_err(|Undecided| Ending::Undecided)?;
        let index = view.index.clone().ok_or(Ending::Unknown)?;
        let searching = tokio::task::spawn_blocking(move || {
            let best = index.rank(&words, &tools.places()).into_iter().take(limit);
            Vec::from_iter(best.filter_map(|place| tools.definition(place)))
        });
        let found = searching.await.map_err(|_| Ending::Panicked)?;
        let mut result = json!({ "tools": found });
        if found.is_empty() {
            result["hint"] =
                "No tool matches. Try other words for the action or its object.".into();
        }
        Ok(ToolResult::json(result))
    }
}
