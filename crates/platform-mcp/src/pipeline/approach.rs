//! Whether a request is for `find_tools` or `call_tool`, in a view with `search`.

use std::sync::Arc;

use serde_json::Value;

use super::{Ending, Target};
use crate::{
    ToolError, ToolKind, ToolView,
    catalogue::search::{CALL_TOOL, FIND_TOOLS, inner_call},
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
