//! `find_tools` and `call_tool`, in a view with `search`.

use std::sync::Arc;

use platform_hosting::Principal;
use serde_json::{Value, json};

use super::{Ending, Pipeline, Target};
use crate::{
    ToolError, ToolKind, ToolResult, ToolView,
    catalogue::search::{CALL_TOOL, FIND_TOOLS, Query, inner_call},
    policy::Undecided,
};

/// What a request has to do with those two.
pub(super) enum Approach {
    /// Nothing.
    Plain,
    Finding(Arc<ToolView>),
    /// It has come as `call_tool`, and is now a call of the tool that it names.
    Unwrapped,
    /// It has come so, with arguments of which this is wrong.
    Malformed(String),
}

impl Approach {
    pub(super) fn of(
        view: Option<&Arc<ToolView>>,
        target: &mut Target,
        arguments: &mut Value,
    ) -> Self {
        let (Some(view), Target::Named(ToolKind::Tool, name)) =
            (view.filter(|view| view.is_searched()), target)
        else {
            return Self::Plain;
        };
        match name.as_str() {
            FIND_TOOLS => Self::Finding(view.clone()),
            CALL_TOOL => match inner_call(arguments.take()) {
                Ok(inner) => {
                    (*name, *arguments) = inner;
                    Self::Unwrapped
                }
                Err(problem) => Self::Malformed(problem),
            },
            _ => Self::Plain,
        }
    }

    /// `call_tool` itself is known, and its model can do better. A hidden tool still answers as an unknown one.
    pub(super) fn reworded(&self, ending: Ending) -> Ending {
        match (self, ending) {
            (Self::Unwrapped, Ending::Unknown | Ending::Denied(_)) => {
                Ending::NotFound("Unknown tool. Use a name that `find_tools` has given.".to_owned())
            }
            (_, ending) => ending,
        }
    }
}

pub(super) fn invalid(problem: &str) -> Ending {
    Ending::of_error(ToolError::invalid_arguments(problem))
}

impl Pipeline {
    pub(super) async fn find_tools(
        &self,
        view: &ToolView,
        caller: &Principal,
        arguments: &Value,
    ) -> Result<ToolResult, Ending> {
        self.admit(caller)?;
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
