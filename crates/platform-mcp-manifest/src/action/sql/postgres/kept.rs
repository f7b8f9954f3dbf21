//! The statements that one session has parsed and planned, which is most of the work of a small one.

use std::collections::HashMap;

use platform_store::postgres::{Argument, Error, Form, Pipeline};
use tokio::time::Instant;

/// A session that has so many is replaced, since some are of tools that have changed.
const MAX_KEPT: usize = 1000;

/// One statement of a pipeline.
pub(super) struct Step<'a> {
    pub(super) text: &'a str,
    pub(super) arguments: &'a [Argument],
    pub(super) form: Form,
    pub(super) keeping: Keeping,
}

/// For how long a session may go on with what it has parsed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keeping {
    Not,
    /// For as long as the description lasts that was made then. The server does not notice all that
    /// changes a statement's meaning, such as a renamed label of an enum.
    AsDescribedAt(Instant),
    Always,
}

impl<'a> Step<'a> {
    /// One of our own, whose rows come as text.
    pub(super) fn own(text: &'a str, arguments: &'a [Argument]) -> Self {
        Self { text, arguments, form: Form::Text, keeping: Keeping::Always }
    }
}

struct Parsed {
    name: String,
    keeping: Keeping,
}

#[derive(Default)]
pub(super) struct Kept {
    /// By text.
    parsed: HashMap<String, Parsed>,
    /// Those of the last pipeline, which the server has not reached if an earlier step failed.
    unconfirmed: Vec<String>,
}

impl Kept {
    /// Adds `step` to `pipeline`, and parses it only if the session lacks it.
    pub(super) fn add(&mut self, step: &Step<'_>, pipeline: &mut Pipeline) -> Result<(), Error> {
        let name = match self.parsed.get(step.text) {
            _ if step.keeping == Keeping::Not => String::new(),
            Some(known) if known.keeping == step.keeping => {
                return pipeline.execute(&known.name, step.arguments, step.form);
            }
            Some(outdated) => outdated.name.clone(),
            None => format!("platform_{}", self.parsed.len()),
        };
        pipeline.parse(&name, step.text, step.arguments)?;
        pipeline.execute(&name, step.arguments, step.form)?;
        if step.keeping != Keeping::Not {
            self.parsed.insert(step.text.to_owned(), Parsed { name, keeping: step.keeping });
            self.unconfirmed.push(step.text.to_owned());
        }
        Ok(())
    }

    /// After a pipeline, which `has_run` to its end or else has failed somewhere.
    pub(super) fn settle(&mut self, has_run: bool) {
        for text in self.unconfirmed.drain(..) {
            if !has_run && let Some(doubtful) = self.parsed.get_mut(&text) {
                doubtful.keeping = Keeping::Not;
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.parsed.len() >= MAX_KEPT
    }
}
